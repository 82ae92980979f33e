"""What a solver is given."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from neurode.data.rows import Rows
from neurode.engine.cpu import Array, aligned_copy
from neurode.engine.threads import Team
from neurode.errors import InputError
from neurode.network.curvature import Curvature
from neurode.network.losses import Loss
from neurode.network.panel import first_learning
from neurode.network.sums import Sums
from neurode.network.through_time import sums_for
from neurode.training.control import Control, Watch
from neurode.training.member import Member
from neurode.training.settings import Settings


class Problem:
    """A member's loss on some rows. The solver moves `weights`, and after each epoch they are what the loop judges."""

    noisy = False  # whether the same weights may get another loss next time
    feeds_back = False  # whether a row depends on the outputs for earlier rows
    abreast = 1  # threads of a cluster that may share its batches
    done = 0  # epochs of this job that were run before, by a process that has handed it on

    def __init__(
        self, member: Member, settings: Settings, rows: Rows, team: Team, control: Control, seconds: float = math.inf
    ) -> None:
        self.member, self.settings, self.rows, self.control = member, settings, rows, control
        self.watch = Watch(control, member, seconds)
        self.team = team.watched(self.watch.check_stop)
        self.architecture, self.free = member.network.architecture, member.network.free
        if not self.free.any():
            raise InputError("Every weight of the network is frozen or masked, so there is nothing to train.")
        self.first = first_learning(self.architecture, self.free)
        self.weights = aligned_copy(member.live)
        self.loss = Loss.of(settings.loss)

    def state(self, name: str, start: ArrayLike) -> Array:
        """One of the solver's arrays, which is saved with the member. A new one begins as `start`."""
        start = np.asarray(start)
        kept = self.member.state.get(name, start)
        self.member.state[name] = aligned_copy(kept if kept.shape == start.shape else start, start.dtype)
        return self.member.state[name]

    def random(self) -> np.random.Generator:
        """A generator for this epoch."""
        return np.random.default_rng([self.member.seed, self.member.history.epochs])

    @cached_property
    def ridge(self) -> Array:
        """Each weight's factor in the penalty ½Σ ridge·w², which is added to the loss summed over the rows."""
        return self.architecture.connections() * (self.settings.alpha / self.rows.unit)

    def _summer(self, first: int | None) -> Sums:
        trial = aligned_copy(self.weights)
        return sums_for(self.rows)(
            self.architecture, trial, self.loss, self.rows, self.team, first=first, smoothing=self.settings.smoothing
        )

    @cached_property
    def _forward(self) -> Sums:
        return self._summer(None)

    @cached_property
    def _backward(self) -> Sums:
        return self._summer(self.first)

    def losses(self, weights: Array) -> Array:
        """Each output's mean loss."""
        self._forward.weights[...] = weights
        return self._forward()[0] / self.rows.total_weight

    def cost(self, weights: Array) -> float:
        """The mean loss with its penalty, and infinity in place of NaN."""
        cost = float(self.losses(weights).sum() + 0.5 * (self.ridge * weights * weights).sum() / self.rows.total_weight)
        return math.inf if math.isnan(cost) else cost

    def costs(self, candidates: Array) -> Array:
        costs = np.empty(len(candidates))
        for index, weights in enumerate(candidates):
            self.watch.check_stop()
            costs[index] = self.cost(weights)
        return costs

    def sums(self, weights: Array) -> tuple[Array, Array]:
        """Each output's loss, and the gradient, summed over the rows and without the penalty."""
        self._backward.weights[...] = weights
        return self._backward()

    def curvature(self, dtype: type) -> Callable[[Array, Array], None]:
        """A function of the weights that writes JᵀJ, at least as precisely as `dtype`, on and above a diagonal."""
        return Curvature(
            self.architecture, self.loss, self.rows, self.first, np.float64 if self.settings.exact else dtype, self.team
        )

    @cached_property
    def observations(self) -> float:
        """A repeated measurement that agrees to the last digit is a copy, and no further evidence."""
        return len(self.rows) if self.loss.by_net else self.rows.distinct

    def noise(self, loss: float, determined: float) -> float:
        """The variance of the errors, given their summed loss and how many weights the data has determined."""
        targets = self.observations * self.rows.outputs
        return 2 * loss / max(targets - determined, 0.05 * targets)

    def own_priors(self, starts: Array) -> slice:
        """The lines of weights that may fade out one by one, given each layer's first line: those of the inputs."""
        return slice(starts[self.first], starts[self.first] + self.architecture.widths[self.first])
