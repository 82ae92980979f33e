"""Training on rows that lie in pages. Each page gets the very sums and batches that a table in memory does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from neurode.data.cluster import Call
from neurode.data.paged_rows import PagedRows
from neurode.data.rows import Rows
from neurode.engine.cpu import Array, aligned_copy
from neurode.engine.threads import Team
from neurode.network.curvature import Curvature
from neurode.network.losses import Loss
from neurode.network.network import Network
from neurode.network.sums import Sums
from neurode.training.batches import SLICE_WORK, Batches, Rates, Rule
from neurode.training.control import Control, Halt
from neurode.training.member import Member
from neurode.training.problem import Problem
from neurode.training.settings import Settings

# Workers that go their own ways for long end up with networks whose mean is worse than each. That is most so at first.
FEWEST_LOCAL_STEPS, MOST_LOCAL_STEPS = 256, 16_384
LOCAL_GROWTH = 3  # times the steps so far
MOST_ABREAST = 16  # the mean of more networks is hardly better, and each of them takes fewer steps in an epoch


def _at(network: Network, weights: Array) -> Network:
    """A network travels as its description and its weights."""
    twin = network.copy()
    twin.weights[...] = weights
    return twin


def _page_sums(network: Network, loss: Loss, first: int | None, smoothing: float, rows: Rows, team: Team) -> Array:
    sums = Sums(network.architecture, network.weights, loss, rows, team, first=first, smoothing=smoothing)
    return np.concatenate(sums())


def _page_products(
    network: Network,
    loss: Loss,
    first: int,
    dtype: type,
    rows: Rows,
    team: Team | None = None,
    turns: tuple[int, int] = (0, 1),
) -> Array:
    return Curvature(network.architecture, loss, rows, first, dtype, team or Team()).products(network.weights, *turns)


class PagedProblem(Problem):
    rows: PagedRows

    def _total(self, task: Callable[..., Array], weights: Array, *how: object) -> Array:
        """Added up in the order of the pages, whichever is ready first."""
        work = self.architecture.size**2 // 16 if task is _page_products else self.architecture.work
        task = partial(task, _at(self.member.network, weights), self.loss, *how)
        return reduce(np.add, self.rows.map(task, self.team, light=work * max(self.rows.sizes) <= SLICE_WORK))

    def losses(self, weights: Array) -> Array:
        return self._total(_page_sums, weights, None, self.settings.smoothing) / self.rows.total_weight

    def sums(self, weights: Array) -> tuple[Array, Array]:
        total = self._total(_page_sums, weights, self.first, self.settings.smoothing)
        return total[: self.architecture.outputs], total[self.architecture.outputs :]

    def curvature(self, dtype: type) -> Callable[[Array, Array], None]:
        dtype = np.float64 if self.settings.exact else dtype
        layout = Curvature(self.architecture, self.loss, self.rows.sample, self.first, dtype, self.team)
        cluster = self.control.cluster
        if not self.rows.at_hand:
            return lambda weights, out: layout.spread(self._total(_page_products, weights, self.first, dtype), out)
        if not cluster:
            return layout
        # A step magnifies the rounding of float32, so a table that fits the sample is summed in one machine's blocks.
        sent, takers = cluster.send(lambda: self.rows.sample), cluster.threads

        def fill(weights: Array, out: Array) -> None:
            task = partial(_page_products, _at(self.member.network, weights), self.loss, self.first, dtype)
            calls = [Call(partial(task, turns=(turn, takers)), (sent,), turn) for turn in range(takers)]
            layout.spread(reduce(np.add, cluster.run(calls, self.team.check_stop)), out)

        return fill


@dataclass(frozen=True)
class _Pass:
    """Some steps on one page, from given weights."""

    network: Network
    rule: Rule
    settings: Settings
    seed: int
    step: int
    rates: tuple[Array, Array]  # one of each for every step
    start: int  # the first row

    def __call__(self, rows: Rows, team: Team) -> tuple[list[Array], Array, float]:
        """The weights and the rule's state after them, the summed losses, and the weight of the rows."""
        rows = rows.take(np.s_[self.start : self.start + len(self.rates[0]) * self.settings.batch_size])
        problem = Problem(Member.of(self.network, self.seed), self.settings, rows, team, Control())
        rule = replace(self.rule, state=[aligned_copy(array) for array in self.rule.state])
        used = 0

        def rates(count: int) -> tuple[Array, Array]:
            nonlocal used
            team.check_stop()
            used += count
            return self.rates[0][used - count : used], self.rates[1][used - count : used]

        losses = Batches(problem, rule).epoch(rates, self.step)
        return [problem.weights, *rule.state], losses * rows.total_weight, rows.total_weight


class PagedBatches:
    """An epoch takes the pages in a random order.

    On a cluster, several pages are taken abreast. Each worker steps on alone for a while, and then their weights and
    their solvers' states are averaged (local SGD: Stich, 2019).
    """

    def __init__(self, problem: Problem, rule: Rule) -> None:
        assert isinstance(problem, PagedProblem)
        self._problem, self._rows, self._rule = problem, problem.rows, rule
        self._settings = replace(problem.settings, passes=1, epochs_per_pass=1)
        self._steps = [-(-size // problem.settings.batch_size) for size in self._rows.sizes]
        used = [number for number, steps in enumerate(self._steps) if steps]
        self._abreast = min(problem.abreast, MOST_ABREAST)
        self._groups = [used[at : at + self._abreast] for at in range(0, len(used), self._abreast)]

    @cached_property
    def _per_pass(self) -> int:
        return sum(max(self._steps[page] for page in group) for group in self._groups)

    @property
    def per_epoch(self) -> int:
        return -(-self._per_pass * self._problem.settings.passes // self._problem.settings.epochs_per_pass)

    def _stretches(self) -> Iterator[tuple[list[int], int, int]]:
        """This epoch's groups of pages, each with the steps on them that it begins and ends with."""
        settings, member = self._problem.settings, self._problem.member
        cycle, turn = divmod(member.history.epochs, settings.epochs_per_pass)
        order = np.tile(np.arange(len(self._groups)), settings.passes)
        done = -turn * self.per_epoch
        if settings.shuffle:
            np.random.default_rng([member.seed, cycle]).shuffle(order)
        for group in (self._groups[at] for at in np.tile(order, 2)):  # the last epoch of a pass may run over its end
            steps = max(self._steps[page] for page in group)
            if max(-done, 0) < min(self.per_epoch - done, steps):
                yield group, max(-done, 0), min(self.per_epoch - done, steps)
            done += steps

    def _rounds(self, step: int) -> Iterator[tuple[list[int], int, int]]:
        """The same, cut where the workers must meet."""
        for group, start, stop in self._stretches():
            while start < stop:
                apart = min(max(LOCAL_GROWTH * step, FEWEST_LOCAL_STEPS), MOST_LOCAL_STEPS)
                count = min(apart, stop - start) if len(group) > 1 else stop - start
                yield [page for page in group if self._steps[page] > start], start, count
                start, step = start + count, step + count

    def epoch(self, rates: Rates, step: int) -> Array:
        problem, moving = self._problem, [self._problem.weights, *self._rule.state]
        losses, seen = np.zeros(problem.architecture.outputs), 0.0
        for pages, start, count in self._rounds(step):
            try:
                ends, more, weights = zip(*self._round(pages, start, step, _for_each(rates(count), count)), strict=True)
            except Halt:
                if not seen:
                    raise
                break
            for array, *others in zip(moving, *ends, strict=True):
                array[...] = np.average(others, axis=0, weights=weights) if len(ends) > 1 else others[0]
            problem.weights[~problem.free] = ends[0][0][~problem.free]  # a mean of equal numbers may still round
            losses, seen, step = losses + sum(more), seen + sum(weights), step + count
            if problem.watch.reason():
                break
        return losses / seen

    def _round(
        self, pages: list[int], start: int, step: int, rates: tuple[Array, Array]
    ) -> list[tuple[list[Array], Array, float]]:
        problem, first = self._problem, start * self._settings.batch_size
        network = _at(problem.member.network, problem.weights)

        def on(page: int) -> _Pass:
            seed = int(np.random.SeedSequence([problem.member.seed, step, page]).generate_state(1)[0])
            return _Pass(network, self._rule, self._settings, seed, step, rates, first)

        return list(self._rows.each(((page, on(page)) for page in pages), problem.team))


def _for_each(rates: tuple[Array, Array], count: int) -> tuple[Array, Array]:
    """A constant schedule gives one number for all steps."""
    return np.broadcast_to(rates[0], count), np.broadcast_to(rates[1], count)
