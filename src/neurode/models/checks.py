"""Checking an estimator's parameters and sample weights."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np

from neurode.data.arrays import numbers
from neurode.engine.cpu import Array
from neurode.errors import InputError, listing

Auto: TypeAlias = Literal["auto"]


@dataclass(frozen=True)
class Allowed:
    """A set of values, and the words for it. Join sets with ``|``."""

    words: str
    holds: Callable[[Any], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(f"{self.words}, or {other.words}", lambda value: self.holds(value) or other.holds(value))


def _real(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def one_of(choices: Iterable[str]) -> Allowed:
    names = list(choices)
    return Allowed(listing(names), lambda value: isinstance(value, str) and value in names)


def whole(least: int, most: float = math.inf) -> Allowed:
    words = f"a whole number from {least} " + ("up" if most == math.inf else f"to {most:,}")
    return Allowed(words, lambda value: _real(value) and isinstance(value, Integral) and least <= int(value) <= most)


AUTO = one_of(["auto"])
NONE = Allowed("None", lambda value: value is None)
FLAG = Allowed("True or False", lambda value: isinstance(value, Integral | np.bool_) and value in (0, 1))
POSITIVE = Allowed("a number above 0", lambda value: _real(value) and 0 < value < math.inf)
NOT_NEGATIVE = Allowed("a number from 0 up", lambda value: _real(value) and 0 <= value < math.inf)
SHARE = Allowed("a number from 0 up to, but not including, 1", lambda value: _real(value) and 0 <= value < 1)
FRACTION = Allowed("a number from 0 to 1", lambda value: _real(value) and 0 <= value <= 1)
POSITIVE_FRACTION = Allowed("a number above 0, up to 1", lambda value: _real(value) and 0 < value <= 1)
TABLE = Allowed("an array", lambda value: isinstance(value, list | tuple) or hasattr(value, "shape"))
PRECISION = (
    Allowed("'float32', 'float64'", lambda value: value in ("float32", "float64", np.float32, np.float64)) | AUTO
)
FUNCTION = Allowed("a function", callable)
THREADS = Allowed("a whole number other than 0", lambda value: isinstance(value, Integral) and value != 0) | NONE
SEED = (
    whole(0)
    | NONE
    | Allowed("a NumPy generator", lambda value: isinstance(value, np.random.RandomState | np.random.Generator))
)


COMMON = {  # these mean the same in every model that has them
    "random_state": SEED,
    "n_jobs": THREADS,
    "max_time": POSITIVE | NONE,
    "callback": FUNCTION | NONE,
    "verbose": FLAG | whole(0),  # scikit-learn's scripts give levels
}


@cache
def _allowed_in(kind: type) -> dict[str, Allowed]:
    allowed: dict[str, Allowed] = {}
    for owner in reversed(kind.__mro__):
        allowed |= vars(owner).get("_allowed", {})
    return allowed | {name: values for name, values in COMMON.items() if hasattr(kind, name)}


def check_parameters(model: object) -> None:
    """Each class lists the values that its own parameters may have in `_allowed`. A subclass adds to that list."""
    kind: type = type(model)
    for name, values in _allowed_in(kind).items():
        if not values.holds(value := getattr(model, name)):
            raise InputError(
                f"The {name!r} parameter of {kind.__name__} must be {values.words}. Got {value!r} instead."
            )


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def draw_seed(random_state: Any) -> int:
    """A seed for one fit. NumPy's global generator is neither used nor moved."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(1 << 31))
    return int(np.random.default_rng(random_state).integers(1 << 31))


def check_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = numbers(sample_weight, "sample_weight")
    if weights.shape not in ((), (rows,)):
        raise InputError(
            f"sample_weight must have one number for each of the {rows} rows, but its shape is {weights.shape}."
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise InputError("sample_weight must be finite and not negative. Give a row weight 0 to leave it out.")
    return np.broadcast_to(weights, rows).astype(np.float64)
