"""Learning-rate schedules. Each gives the factor on the rate for a run of steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neurode.engine.cpu import Array

WARM_UP = 0.1  # the share of the cosine schedule in which the rate rises


class Clock(NamedTuple):
    steps: Array  # counted from 1 in this fit
    planned: int  # steps in `max_iter` epochs
    seen: int  # rows for SGD, as in scikit-learn, and epochs for Adam
    power: float


def _cosine(clock: Clock) -> Array:
    done = (clock.steps - 0.5) / clock.planned
    return np.minimum(done / WARM_UP, 1) * 0.5 * (1 + np.cos(np.pi * done))


SCHEDULES: dict[str, Callable[[Clock], Any]] = {
    "constant": lambda clock: 1.0,
    "adaptive": lambda clock: 1.0,  # the loop divides it by 5 whenever progress stalls
    "invscaling": lambda clock: (clock.seen + 1) ** -clock.power,
    "exponential": lambda clock: 0.01 ** ((clock.steps - 1) / clock.planned),
    "cosine": _cosine,
}
