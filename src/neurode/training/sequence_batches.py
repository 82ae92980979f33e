"""An epoch of batches of sequences, with the gradient clipped before each update.

Each panel goes forwards and back through its own sequences and sums a gradient of its own. Threads share the panels,
and then one of them adds the gradients up in a fixed order, clips the sum and updates the weights.
"""

from collections.abc import Callable

import numpy as np

from neurode.data.sequences import SequenceRows
from neurode.engine.cpu import Array
from neurode.engine.formulas import Value
from neurode.engine.lockstep import Lockstep
from neurode.engine.tape import Tape
from neurode.network.through_time import TimeWindows
from neurode.network.unrolled import LANES
from neurode.training.batches import THREAD_WORK, Batches, Rule
from neurode.training.problem import Problem

JITTER = 0.25  # of the logarithm of a length, before sorting by it: neighbours change, and few steps are padding


def _clipped(share: Value, squares: Value, per_answer: Value, limit: Value) -> Value:
    """The factor that makes a summed gradient a mean over answers, of length at most `limit`."""
    return np.minimum(share * per_answer, limit / np.sqrt(squares))


class SequenceBatches(Batches):
    """What is batched is windows: whole sequences or, if the gradient is truncated, stretches of them."""

    large_batch = 16 * LANES

    def __init__(self, problem: Problem, rule: Rule) -> None:
        assert isinstance(problem.rows, SequenceRows)
        self._windows = TimeWindows(problem.architecture, problem.weights, problem.rows)
        work = self._windows.work + problem.architecture.size  # with a large embedding, the update takes longest
        super().__init__(problem, rule, np.arange(len(self._windows.spans)), work)

    def _shuffle(self) -> None:
        """Put windows of like length in one batch, since a panel runs for as long as its longest."""
        super()._shuffle()
        lengths, random = self._windows.lengths, self._problem.random()
        if lengths.sum() > (1 - JITTER) * lengths.max() * len(lengths):
            return
        whole = self._order[: len(self._order) // self._size * self._size]
        keys = np.log(lengths[whole]) + random.uniform(-JITTER, JITTER, len(whole))
        whole[...] = random.permutation(whole[np.argsort(keys)].reshape(-1, self._size)).ravel()

    def _record_update(self, tape: Tape, span: slice, gradient: Array, numbers: Array) -> None:
        squares, own = tape.zeros(1, 1), tape.zeros(3)
        per_answer = len(self._windows.spans) / len(self._problem.rows)
        tape.product(squares, gradient[None], gradient[:, None])
        tape.copy(own, numbers)
        tape.apply(_clipped, own[:1], own[:1], squares[0], per_answer, self._problem.settings.clip)
        super()._record_update(tape, span, gradient, own)

    def _record_small(self) -> Callable[[int, int, int], Array]:
        problem, windows = self._problem, self._windows
        cuts = [(start, min(start + LANES, self._size)) for start in range(0, self._size, LANES)]
        threads = max(min(problem.team.size, len(cuts), self._size * windows.work // THREAD_WORK), 1)
        lockstep = Lockstep(problem.weights.dtype, threads, problem.team)
        how = (problem.settings.smoothing, problem.first)
        panels, gradients = [], []
        for number, cut in enumerate(cuts):
            tape, seed = lockstep.tapes[number % threads], problem.member.seed + (number << 32)
            panel, gradient = windows.record(tape, self._order, cut, problem.loss, *how, seed)
            panels.append(panel)
            gradients.append(gradient)
        lockstep.meet()
        self._record_step(lockstep.tapes[0], gradients)
        lockstep.meet()
        size = self._size  # `run` must not hold on to self

        def run(start: int, stop: int, step: int) -> Array:
            if not start:
                windows.refresh(problem.team)
            lockstep.run(start, stop, size, step)
            return sum((panel.take_losses() for panel in panels[1:]), panels[0].take_losses())

        return run

    def _record_step(self, tape: Tape, gradients: list[Array]) -> None:
        (total, *others), numbers = gradients, tape.zeros(3)
        for other in others:
            tape.apply(lambda total, more, zero: (total + more, zero), (total, other), total, other, 0.0)
        tape.look_up(numbers, self._table)
        self._record_update(tape, slice(None), total, numbers)
        tape.clear(total)
