"""Memories of pairs, which recall either side from the other (Kosko, 1988 and 1992)."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from neurode.data.arrays import cuts, numbers, read_only, shaped
from neurode.data.patterns import Form, as_texts, by_name, read_patterns
from neurode.engine.algebra import matmul
from neurode.engine.cpu import Array
from neurode.engine.neurons import compose
from neurode.engine.threads import Team, thread_count
from neurode.errors import InputError, require
from neurode.models.base import Model
from neurode.models.checks import POSITIVE, Allowed, check_parameters, draw_seed, one_of, whole
from neurode.models.classic import RANGE, starting_weights
from neurode.models.memories import rules

SLICE_WORK = 1 << 26  # comparisons between returns to Python, where Ctrl-C is seen


@dataclass(frozen=True)
class PairState:
    """Each list has the side of X and then the side of Y."""

    forms: list[Form]
    patterns: list[Array]
    weights: list[Array]  # from that side to the other
    held: list[Array]  # whether that side of each pair recalls the other
    seed: int
    choice: str = ""

    @property
    def size(self) -> int:
        return self.weights[0].size

    def check(self) -> None:
        first, second = (int(np.prod(form.shape)) for form in self.forms)
        count = len(self.patterns[0])
        require([each.shape for each in self.weights] == [(first, second), (second, first)], "weights")
        require([each.shape for each in self.patterns] == [(count, first), (count, second)], "patterns")
        require([each.shape for each in self.held] == [(count,)] * 2, "pairs")


class _Pairs(Model, ABC):
    rule: str
    random_state: Any
    _better_rule: ClassVar[str]

    @abstractmethod
    def _read(self, given: Any, like: Form | None) -> tuple[Array, Form]: ...

    @abstractmethod
    def _learn(self, a: Array, b: Array, seed: int) -> list[Array]: ...

    @abstractmethod
    def _holds(self, state: PairState, side: int) -> Array: ...

    def fit(self, X: Any, Y: Any) -> Self:
        """Store these pairs, and no others."""
        return self._store(X, Y, None)

    def partial_fit(self, X: Any, Y: Any) -> Self:
        """Store these pairs as well."""
        return self._store(X, Y, getattr(self, "fitted_", None))

    def _store(self, X: Any, Y: Any, before: PairState | None) -> Self:
        check_parameters(self)
        a, a_form = self._read(X, before.forms[0] if before else None)
        b, b_form = self._read(Y, before.forms[1] if before else None)
        if len(a) != len(b):
            raise InputError(f"X has {len(a)} patterns but Y has {len(b)}. Give them in pairs.")
        if before:
            (old_a, old_b), (old_a_form, old_b_form) = before.patterns, before.forms
            a, a_form = np.vstack([old_a, a]), old_a_form.settled(old_a, a_form)
            b, b_form = np.vstack([old_b, b]), old_b_form.settled(old_b, b_form)
        seed = before.seed if before else draw_seed(self.random_state)
        state = PairState([a_form, b_form], [a, b], self._learn(a, b, seed), [], seed)
        state = replace(state, held=[self._holds(state, side) for side in (0, 1)])

        held = self._held(state)
        choice = f"A {type(self).__name__} that holds {held.sum()} of {len(held)} pairs, by the {self.rule} rule."
        self.fitted_ = replace(state, choice=choice)
        direction = "from Y to X" if state.held[0].all() else "from X to Y"
        rules.warn_unless_held(held, f"pairs are not held {direction}", self._remedy)
        return self

    @property
    def _remedy(self) -> str:
        if self.rule == self._better_rule:
            return "The pairs conflict, or are too many."
        return f"Try rule={self._better_rule!r}."

    def _held(self, state: PairState) -> Array:
        """A Y that several pairs share cannot be expected to recall each of their Xs."""
        _, which, counts = np.unique(state.patterns[1], axis=0, return_inverse=True, return_counts=True)
        return state.held[0] & (state.held[1] | (counts[which] > 1))

    @property
    def weights_(self) -> Array:
        """The matrix M, with a row for each unit of X and a column for each unit of Y."""
        return read_only(self._fitted.weights[0])

    @property
    def held_(self) -> Array:
        """Which of the stored pairs the memory really holds."""
        return self._held(self._fitted)


@dataclass(eq=False, repr=False)
class BAM(_Pairs):
    """``BAM().fit(["101010", "111000"], ["1100", "1010"]).recall("101010")`` gives "1100".

    The bidirectional associative memory passes a probe to and fro until neither side changes. A unit whose net input
    is 0 keeps its state. Patterns take the forms that `Hopfield`'s do. A pair that is not held gives a warning.

    Parameters
    ----------
    rule : {"hebb", "projection"}
        Hebb's M = Σaᵀb, or a matrix for each direction that holds any pairs whose probes are linearly independent.
        With those, a recall is a single pass, so many Xs may share a Y.
    rate : float, default 1
    bias : pair of floats or arrays, optional
        Added to the net inputs of the units of X and of Y.
    initial_weights : array of shape (units of X, units of Y), optional
        By default zero, or drawn from `weight_range`.

    Examples
    --------
    >>> memory = BAM().fit(["101010", "111000"], ["1100", "1010"])
    >>> memory.recall("101010"), memory.recall("1010", reverse=True)
    ('1100', '111000')
    """

    rule: str = "hebb"
    _: KW_ONLY
    rate: float = 1.0
    bias: Any = None
    initial_weights: Any = None
    weight_range: tuple[float, float] | None = None
    max_iter: int = 100
    random_state: Any = None

    _better_rule: ClassVar[str] = "projection"
    _allowed: ClassVar = {
        "rule": one_of(rules.PAIRING),
        "rate": POSITIVE,
        "bias": Allowed(
            "None, or a pair", lambda value: value is None or (isinstance(value, list | tuple) and len(value) == 2)
        ),
        "weight_range": RANGE,
        "max_iter": whole(1),
    }

    def _read(self, given: Any, like: Form | None) -> tuple[Array, Form]:
        patterns = read_patterns(given, like)
        return patterns.signs, patterns.form

    def _learn(self, a: Array, b: Array, seed: int) -> list[Array]:
        shape = a.shape[1], b.shape[1]
        forward = starting_weights(shape, self.initial_weights, self.weight_range, seed, rules.precision(*shape))
        backward = forward.T.copy()
        with Team(thread_count(None)) as team:
            rules.PAIRING[self.rule](forward, a, b, self.rate, team)
            rules.PAIRING[self.rule](backward, b, a, self.rate, team)
        return [forward, backward]

    def _nets(self, state: PairState, side: int, signs: Array) -> Array:
        """The other side's net inputs."""
        weights = state.weights[side]
        bias = 0 if self.bias is None else shaped(self.bias[1 - side], weights.shape[1:], "The bias")
        return matmul(signs.astype(weights.dtype), weights, Team()) + bias

    def _settle(
        self, state: PairState, side: int, signs: Array, log: list[Any] | None = None
    ) -> tuple[list[Array], Array]:
        """Both sides' last states, the probe's side first, and which probes settled."""
        check_parameters(self)
        now = [signs, np.zeros((len(signs), state.weights[side].shape[1]), np.int8)]
        moving = np.ones(len(signs), bool)
        for _ in range(self.max_iter):
            before = list(now)
            for source in (0,) if self.rule == "projection" else (0, 1):
                nets = self._nets(state, side ^ source, now[source])
                undecided = abs(nets) <= rules.slack(self.rule, self.rate)
                now[1 - source] = np.where(undecided, now[1 - source], np.sign(nets)).astype(np.int8)
                if log is not None:
                    log.append(("YX"[side ^ source], nets[0].tolist(), now[1 - source][0].tolist()))
            moving = ((before[0] != now[0]).any(axis=1) | (before[1] != now[1]).any(axis=1)) & (self.rule == "hebb")
            if not moving.any():
                break
        return [np.where(each < 0, -1, 1).astype(np.int8) for each in now], ~moving

    def _holds(self, state: PairState, side: int) -> Array:
        return (self._settle(state, side, state.patterns[side])[0][1] == state.patterns[1 - side]).all(axis=1)

    def recall(self, X: Any, reverse: bool = False, report: bool = False) -> Any:
        """The other side of each probe's pair, in the form that it was stored in. With `reverse`, the probes are Ys.

        With `report`, also a data frame with each recall's `outcome` and the number of the `pair`, or -1.
        """
        state, side = self._fitted, int(bool(reverse))
        probes = read_patterns(X, state.forms[side], unknown=True)
        now, settled = self._settle(state, side, probes.signs)
        answers = state.forms[1 - side].write(now[1], probes.single)
        if not report:
            return answers
        own, other = state.patterns[side], state.patterns[1 - side]
        ends = rules.outcomes(now[1], other, np.where(settled, "", "unsettled"))
        for number, (outcome, pair) in enumerate(ends):
            if outcome == "stored":  # of the pairs with this answer, the one nearest to the probe
                alike = np.flatnonzero((other == other[pair]).all(axis=1))
                nearest = (own[alike] == probes.signs[number]).sum(axis=1).argmax()
                ends[number] = outcome, int(alike[nearest])
        return answers, pd.DataFrame(ends, columns=["outcome", "pair"])

    def steps(self, probe: Any, reverse: bool = False) -> Any:
        """A data frame of the half steps of one recall: the `side` that was set, its `net` and its `state`."""
        state, side, log = self._fitted, int(bool(reverse)), list[Any]()
        self._settle(state, side, read_patterns(probe, state.forms[side], unknown=True).signs[:1], log)
        return pd.DataFrame(log, columns=["side", "net", "state"])


def _composed(a: Array, b: Array, start: Array, implication: bool = False) -> Array:
    if a.shape[1] != len(b) or start.shape != (len(a), b.shape[1]):
        raise ValueError(f"Cannot compose {a.shape} with {b.shape} into {start.shape}.")
    a, b = np.ascontiguousarray(a, np.float64), np.ascontiguousarray(b, np.float64)
    for cut in cuts(len(a), max(SLICE_WORK // b.size, 1)):
        compose(start[cut], a[cut], b, *a[cut].shape, b.shape[1], int(implication))
    return start


@dataclass(eq=False, repr=False)
class FAM(_Pairs):
    """``FAM().fit([0.3, 0.4, 0.8, 1], [0.8, 0.4, 0.5]).recall([0.3, 0.4, 0.8, 1])`` gives (0.8, 0.4, 0.5).

    The fuzzy associative memory stores memberships between 0 and 1, and recalls by max-min composition. A pair whose X
    does not recall its Y gives a warning. `held_in_reverse_` tells the same of the other direction, where a recall can
    never exceed the probe's largest membership.

    Parameters
    ----------
    rule : {"minimum", "implication"}
        Mᵢⱼ = min(aᵢ, bⱼ), with the largest over the pairs; or Gödel's implication, with a matrix for each direction,
        which holds the pairs if any matrix can.
    initial_weights : array of shape (units of X, units of Y), optional
        What the memory holds before the first pair. By default nothing, or drawn from `weight_range`.

    Examples
    --------
    >>> FAM().fit([0.3, 0.4, 0.8, 1], [0.8, 0.4, 0.5]).recall([0.8, 0.4, 0.5], reverse=True).tolist()
    [0.3, 0.4, 0.8, 0.8]
    """

    rule: str = "minimum"
    _: KW_ONLY
    initial_weights: Any = None
    weight_range: tuple[float, float] | None = None
    random_state: Any = None

    _better_rule: ClassVar[str] = "implication"
    _allowed: ClassVar = {
        "rule": one_of(["minimum", "implication"]),
        "weight_range": RANGE,
    }

    def _read(self, given: Any, like: Form | None) -> tuple[Array, Form]:
        given, names = by_name(given, like)
        if as_texts(given) is not None:
            given = read_patterns(given, like).signs > 0
        values = np.atleast_2d(numbers(given, "The memberships")).astype(np.float64)
        if values.ndim > 2 or not values.size or (like and values.shape[1:] != like.shape):
            raise InputError(
                f"Memberships come in rows{f' of {like.shape[0]} units' if like else ''}, but the shape is "
                f"{values.shape}."
            )
        if len(strange := values[~((values >= 0) & (values <= 1))]):
            raise InputError(f"A membership must lie between 0 and 1, but there is {strange[0]}.")
        return values, Form(values.shape[1:], 0, 1, "float64", names)

    def _learn(self, a: Array, b: Array, seed: int) -> list[Array]:
        start = starting_weights((a.shape[1], b.shape[1]), self.initial_weights, self.weight_range, seed)
        implication = self.rule == "implication"
        if implication and self.initial_weights is None and self.weight_range is None:
            start += 1  # this rule only lowers weights
        self._read(start, None)  # refuses weights that are no memberships
        return [_composed(a.T, b, start.copy(), implication), _composed(b.T, a, start.T.copy(), implication)]

    def _passed(self, state: PairState, side: int, values: Array) -> Array:
        return _composed(values, state.weights[side], np.zeros((len(values), state.weights[side].shape[1])))

    def _holds(self, state: PairState, side: int) -> Array:
        return (self._passed(state, side, state.patterns[side]) == state.patterns[1 - side]).all(axis=1)

    def _held(self, state: PairState) -> Array:
        return state.held[0].copy()

    @property
    def held_in_reverse_(self) -> Array:
        """For each stored pair, whether its Y recalls its X."""
        return read_only(self._fitted.held[1])

    def recall(self, X: Any, reverse: bool = False) -> Array:
        """Yⱼ = maxᵢ min(Xᵢ, Mᵢⱼ) for each probe. With `reverse`, the probes are Ys."""
        state, side = self._fitted, int(bool(reverse))
        return self._passed(state, side, self._read(X, state.forms[side])[0])[0 if np.ndim(X) < 2 else ...]

    def steps(self, probe: Any, reverse: bool = False) -> Any:
        """A data frame of min(Xᵢ, Mᵢⱼ) for one probe, with a last line of the maxima, which are the answer."""
        state, side = self._fitted, int(bool(reverse))
        terms = pd.DataFrame(np.minimum(self._read(probe, state.forms[side])[0][:1].T, state.weights[side]))
        return pd.concat([terms, terms.max().to_frame("max").T])
