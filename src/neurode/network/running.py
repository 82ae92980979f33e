"""Running a network, on one row or on many."""

from collections.abc import Callable

import numpy as np

from neurode.data.arrays import cuts
from neurode.engine.cpu import Array, lanes, round_up
from neurode.engine.tape import Tape
from neurode.engine.threads import Team, thread_count
from neurode.network.architecture import Architecture
from neurode.network.panel import Panel

BLOCK_NUMBERS = 1 << 18  # a block of inputs stays in the second-level cache
BLOCK_WORK = 1 << 26  # multiplications: about half a millisecond

Recorded = tuple[Array, Tape, Array]  # a pass, between its inputs and its outputs


def block_rows(architecture: Architecture) -> int:
    """How many rows to run at a time."""
    rows = min(BLOCK_NUMBERS // (architecture.inputs + architecture.outputs), BLOCK_WORK // architecture.work)
    return round_up(max(rows, 1), architecture.panel_rows)


def in_blocks(task: Callable[[slice], object], rows: int, size: int, n_jobs: int | None) -> None:
    """Call `task` on each block of `size` rows, on several threads."""
    if rows <= size:
        task(slice(0, rows))
        return
    with Team(thread_count(n_jobs)) as team:
        team.map(task, cuts(rows, size))


class Runner:
    """Recorded forward passes. Each call borrows one with its scratch space, so threads can share a network."""

    def __init__(self, architecture: Architecture, weights: Array) -> None:
        self._architecture, self._weights = architecture, weights
        self._for_one: list[tuple[Array, Callable[[], None], Array]] = []
        self.capacity, vector = block_rows(architecture), lanes(weights.dtype)
        # The idle passes, the rows in their panel, and the rows that they have room for.
        self._for_few = list[Recorded](), vector, vector
        self._for_many = list[Recorded](), architecture.panel_rows, self.capacity

    def one(self, x: Array) -> Array:
        try:
            recorded = inputs, replay, outputs = self._for_one.pop()
        except IndexError:
            panel = Panel(Tape(self._weights.dtype), self._architecture, self._weights, 1)
            panel.forward()
            recorded = inputs, replay, outputs = panel.inputs[:, 0], panel.tape.replay, panel.last.output[:, 0]
        inputs[...] = x
        replay()
        result = outputs.copy()
        self._for_one.append(recorded)
        return result

    def many(self, X: Array, out: Array) -> None:
        """A row's result does not depend on where it stands, or on how many others there are."""
        idle, size, capacity = self._for_few if len(X) <= self._for_few[1] else self._for_many
        try:
            recorded = inputs, tape, outputs = idle.pop()
        except IndexError:
            recorded = inputs, tape, outputs = self._record(size, capacity)
        for start in range(0, len(X), capacity):
            block = X[start : start + capacity]
            inputs[: len(block)] = block
            tape.run(0, len(block), size)
            out[start : start + len(block)] = outputs[: len(block)]
        idle.append(recorded)

    def _record(self, size: int, capacity: int) -> Recorded:
        architecture, tape = self._architecture, Tape(self._weights.dtype)
        inputs = tape.zeros(capacity, architecture.inputs)
        outputs = tape.zeros(capacity, architecture.outputs)
        panel = Panel(tape, architecture, self._weights, size)
        panel.load_inputs(inputs, np.arange(capacity))
        panel.forward()
        tape.scatter(outputs, panel.last.output)
        return inputs, tape, outputs
