"""Learning-rate schedules. Each gives the factor on the rate for a run of steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neurode.engine.cpu import Array

WARM_UP = 0.1  # the share of the cosine schedule in which the rate rises


class Clock(NamedTuple):
    done: Array  # for each step, the share of this fit's steps, or of its time, that has gone by
    seen: int  # rows for SGD, as in scikit-learn, and epochs for Adam
    power: float


def _cosine(clock: Clock) -> Array:
    return np.minimum(clock.done / WARM_UP, 1) * 0.5 * (1 + np.cos(np.pi * clock.done))


SCHEDULES: dict[str, Callable[[Clock], Any]] = {
    "constant": lambda clock: 1.0,
    "adaptive": lambda clock: 1.0,  # the loop divides it by 5 whenever progress stalls
    "invscaling": lambda clock: (clock.seen + 1) ** -clock.power,
    "exponential": lambda clock: 0.01**clock.done,
    "cosine": _cosine,
}
