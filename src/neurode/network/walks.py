"""Running a network with memory forwards: over many sequences, or over one that is still coming in."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from neurode.data.arrays import numbers, shaped
from neurode.data.sequences import Sequences, lengths_of
from neurode.engine.cpu import Array
from neurode.engine.tape import Tape
from neurode.engine.threads import Team
from neurode.errors import InputError
from neurode.network.architecture import Architecture
from neurode.network.layers.attention import MOST_SCORE, Attention
from neurode.network.layers.embedding import Embedding
from neurode.network.unrolled import LANES, Unrolled

JOB_WORK = 1 << 26  # multiplications between returns to Python: about a millisecond
LONG = 4096  # steps, beyond which a sequence has a panel of one lane to itself
SCAN_ROWS = 256
STEP_OVERHEAD = 1000  # what a step's calls cost, in multiplications


def step_work(architecture: Architecture) -> int:
    """Multiplications for one step of one sequence. An embedding only looks a line up."""
    looked_up = sum(layer.tokens * layer.size for layer in architecture.layers if isinstance(layer, Embedding))
    return architecture.work - looked_up + STEP_OVERHEAD


class Walk:
    """A forward pass over whole sequences, which can be repeated as the weights change.

    `at_answer` records what a panel does where an answer is due. Sequences of like length share a panel. Those of more
    than `lone` steps run alone, so how one is worked out depends on nothing but itself.
    """

    def __init__(
        self,
        architecture: Architecture,
        weights: Array,
        sequences: Sequences,
        at_answer: Callable[[Unrolled], None],
        lone: int = LONG,
    ) -> None:
        self._architecture, self._weights, self._sequences = architecture, weights, sequences
        self._at_answer = at_answer
        self._idle = {1: list[Unrolled](), LANES: list[Unrolled]()}
        spans, job_steps = sequences.spans, max(JOB_WORK // step_work(architecture), 1)
        spans = spans[np.argsort(-lengths_of(spans), kind="stable")]
        long, short = np.split(spans, [np.count_nonzero(lengths_of(spans) > lone)])
        pieces = [_cut(start, stop, job_steps) for start, stop in long]
        self._spans = np.concatenate([*pieces, short])
        edges = np.cumsum([0, *map(len, pieces)])
        jobs = np.cumsum(LANES * lengths_of(short[::LANES])) // job_steps
        cuts = edges[-1] + np.append(LANES * np.flatnonzero(np.diff(jobs, prepend=-1)), len(short))
        self._jobs = [(lanes, *pair) for lanes, ends in [(1, edges), (LANES, cuts)] for pair in pairwise(ends.tolist())]

    def __call__(self, team: Team) -> Array:
        """Returns each output's summed loss, if the panels measure one."""

        def work(job: tuple[int, int, int]) -> Array:
            lanes, start, stop = job
            try:
                panel = self._idle[lanes].pop()
            except IndexError:
                panel = self._record(lanes)
            for state in panel.states:
                state.fill(0)
            losses = np.zeros(self._architecture.outputs)
            for piece in pairwise(range(start, stop + 1) if lanes == 1 else (start, stop)):
                team.check_stop()
                panel.tape.run(*piece, lanes)
                losses += panel.take_losses()
            self._idle[lanes].append(panel)
            return losses

        return sum(team.map(work, self._jobs), np.zeros(self._architecture.outputs))

    def _record(self, lanes: int) -> Unrolled:
        panel = Unrolled(Tape(self._weights.dtype), self._architecture, self._weights, lanes)
        panel.begin(self._spans, np.arange(len(self._spans)))
        if lanes > 1:  # a lone sequence's state goes on from one piece to the next
            panel.set_states(None)
        panel.go_forwards(self._sequences, lambda: self._at_answer(panel))
        return panel


def _cut(start: int, stop: int, size: int) -> Array:
    starts = np.arange(start, stop, size)
    return np.column_stack([starts, np.minimum(starts + size, stop)])


def answers(architecture: Architecture, weights: Array, sequences: Sequences, team: Team) -> Array:
    """The network's outputs wherever an answer is due."""
    out = np.empty((len(sequences), architecture.outputs), weights.dtype)

    def answer(panel: Unrolled) -> None:
        panel.forward(panel.head)
        panel.hand_in(out, panel.last.output)

    Walk(architecture, weights, sequences, answer)(team)
    return out


def attention(architecture: Architecture, weights: Array, sequences: Sequences, team: Team) -> Array:
    """Each step's share in the last attention layer's mean at the end of its sequence. Every step must be due."""
    layers = [index for index, layer in enumerate(architecture.layers) if isinstance(layer, Attention)]
    if not layers:
        raise InputError("A network of the model has no attention layer. Fit it with attention=True.")
    scores = np.empty((len(sequences), 1), weights.dtype)

    def note(panel: Unrolled) -> None:
        panel.hand_in(scores, panel.sites[layers[-1]][1].kept["score"])

    Walk(architecture, weights, sequences, note)(team)
    shares = np.exp(np.clip(scores[:, 0], -MOST_SCORE, MOST_SCORE), dtype=np.float64)
    return shares / np.bincount(sequences.numbers, shares)[sequences.numbers]


class Scanner:
    """Recorded passes over one sequence from a given state. Each call borrows one, so threads can share a network."""

    def __init__(self, architecture: Architecture, weights: Array) -> None:
        self._architecture, self._weights = architecture, weights
        self._idle: list[tuple[Tape, Array, Array, Array]] = []

    def __call__(self, X: Any, state: Any) -> tuple[Array, Array]:
        architecture, X = self._architecture, numbers(X, "The inputs")
        if not architecture.memory:
            raise InputError("This network has no layer with memory, so there is no state. Call it on the rows.")
        if X.ndim > 2 or X.shape[-1:] != (architecture.inputs,):
            raise InputError(
                f"scan takes shape ({architecture.inputs},) or (steps, {architecture.inputs}), not {X.shape}."
            )
        try:
            recorded = tape, inputs, live, outputs = self._idle.pop()
        except IndexError:
            recorded = tape, inputs, live, outputs = self._record()
        live[...] = 0 if state is None else shaped(state, live.shape, "The state")
        rows = X.reshape(-1, architecture.inputs)
        out = np.empty((len(rows), architecture.outputs), live.dtype)
        for start in range(0, len(rows), SCAN_ROWS):
            count = min(SCAN_ROWS, len(rows) - start)
            inputs[:count] = rows[start : start + count]
            tape.run(0, count)
            out[start : start + count] = outputs[:count]
        state = live.copy()
        self._idle.append(recorded)
        return out if X.ndim == 2 else out[0], state

    def _record(self) -> tuple[Tape, Array, Array, Array]:
        architecture, tape = self._architecture, Tape(self._weights.dtype)
        inputs = tape.zeros(SCAN_ROWS, architecture.inputs)
        outputs = tape.zeros(SCAN_ROWS, architecture.outputs)
        panel = Unrolled(tape, architecture, self._weights, 1)
        live = tape.zeros(architecture.memory)
        panel.load_inputs(inputs, np.arange(SCAN_ROWS))
        for state, part in panel.columns(live):
            tape.copy(state[:, 0], part)
        panel.forward()
        for state, part in panel.columns(live):
            tape.copy(part, state[:, 0])
        tape.scatter(outputs, panel.last.output)
        return tape, inputs, live, outputs
