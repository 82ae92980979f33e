"""Finding weights from a score alone."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from neurode.data.cluster import Call, connected
from neurode.data.rows import Rows
from neurode.engine.cpu import Array
from neurode.engine.threads import Team
from neurode.errors import InputError, unknown
from neurode.network.layers.base import count
from neurode.network.network import Network
from neurode.training.control import Callback, Control
from neurode.training.loop import run
from neurode.training.member import Member
from neurode.training.problem import Problem
from neurode.training.settings import Settings

WORST = 1e300  # the cost of a score of NaN
_NO_ROWS = Rows(np.zeros((0, 0)), np.zeros((0, 0)), None, np.zeros(0, np.int64))


class _Trial(Problem):
    """A problem whose loss is minus the user's score."""

    noisy = True

    def __init__(
        self, fitness: Callable[[Network], float], member: Member, settings: Settings, control: Control
    ) -> None:
        super().__init__(member, settings, _NO_ROWS, Team(), control)
        self._fitness = fitness
        self._candidate = member.network.copy()
        self._errors = np.geterr()
        self._sent = control.cluster and control.cluster.send(lambda: partial(fitness))

    def cost(self, weights: Array) -> float:
        with np.errstate(**self._errors):
            return _costs(self._candidate, weights[None], self._fitness)[0]

    def costs(self, candidates: Array) -> Array:
        if not (cluster := self.control.cluster):
            return super().costs(candidates)
        shares = np.array_split(candidates, min(cluster.threads, len(candidates)))
        calls = [
            Call(partial(_costs, self._candidate.copy(), share), (self._sent,), at) for at, share in enumerate(shares)
        ]
        return np.concatenate(cluster.run(calls, self.watch.check_stop))

    def losses(self, weights: Array) -> Array:
        return np.array([self.cost(weights)])


def _costs(network: Network, candidates: Array, fitness: Callable[[Network], Any]) -> list[float]:
    costs = []
    for weights in candidates:
        network.weights[...] = weights
        score = fitness(network)
        if np.size(score) != 1 or not isinstance(number := np.asarray(score).item(), Real) or number == math.inf:
            raise InputError(f"The fitness function must return one number below infinity, but it returned {score!r}.")
        costs.append(-float(number) if math.isfinite(number) else WORST)
    return costs


def evolve(
    network: Network,
    fitness: Callable[[Network], float],
    *,
    generations: int = 100,
    population: int = 64,
    goal: float | None = None,
    max_time: float | None = None,
    solver: str = "genetic",
    random_state: Any = None,
    callback: Callback | None = None,
    verbose: bool = False,
    scheduler: str | None = None,
) -> Network:
    """Find weights that make ``fitness(network)`` high. Sets them in `network`, and returns it.

    Parameters
    ----------
    network : Network
        Any network, also one of step or sign units. Its mask and frozen weights are kept.
    fitness : callable
        Takes a network and returns its score, which may be noisy. NaN counts as the worst score.
    generations, population : int, default 100 and 64
        How many rounds to run, and how many networks each one tries.
    goal : float, optional
        Stop once the best network's score, averaged over its trials, is this high.
    max_time : float, optional
        Stop after this many seconds. Ctrl-C also stops it and keeps the best so far.
    solver : {"genetic", "anneal"}
    callback : callable, optional
        Called with a `Progress` after each generation, whose `error` is minus the best score. Return True to stop.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then share each generation of the genetic algorithm.

    Examples
    --------
    >>> network = Network("input(2) dense(4, step) dense(1, step)", random_state=0)
    >>> corners, xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]
    >>> evolve(network, lambda trial: (trial(corners) == xor).sum(), goal=4, random_state=0)(corners).ravel().tolist()
    [0.0, 1.0, 1.0, 0.0]
    """
    if not isinstance(network, Network) or not callable(fitness):
        raise InputError("evolve takes a Network, and then a function that gives a network's score.")
    if solver not in {"genetic", "anneal"}:
        raise InputError(unknown("solver for evolve", solver, ["genetic", "anneal"]))
    if scheduler and solver == "anneal":
        raise InputError("Annealing tries one network after another, so a cluster cannot help. Use solver='genetic'.")
    good_time = max_time is None or (isinstance(max_time, Real) and max_time > 0)
    if not (good_time and isinstance(goal, Real | None)):
        raise InputError(f"goal must be a score and max_time seconds above 0, or None. Got {goal!r} and {max_time!r}.")
    settings = Settings(solver, max_iter=count("generations", generations), goal=None if goal is None else -goal)
    settings = replace(settings, population=max(count("population", population), 2))
    member = Member.of(network, int(np.random.default_rng(random_state).integers(1 << 31)))
    with connected(scheduler) as cluster, Control(max_time, callback, verbose) as control:
        control.cluster = cluster
        run(_Trial(fitness, member, settings, control), units=np.ones(1))
    if member.history.training and min(member.history.training) >= WORST / 2:
        raise InputError("The fitness function gave no network a finite score. Look for a NaN in it.")
    return network
