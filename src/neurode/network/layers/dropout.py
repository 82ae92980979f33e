"""Dropout (Srivastava and others, 2014)."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from neurode.engine.cpu import Array
from neurode.engine.formulas import Value
from neurode.engine.tape import Tape
from neurode.errors import InputError
from neurode.network.layers.base import Layer, Site
from neurode.network.notation import spell


def _drop(x: Value, draw: Value, rate: Value) -> Value:
    return np.where(draw < rate, 0, x * (1 / (1 - rate)))


@dataclass(unsafe_hash=True)
class Dropout(Layer):
    """While training, silences each input with probability `rate` and scales up the rest. Otherwise does nothing."""

    training_only = True
    rate: float

    def __post_init__(self) -> None:
        if not isinstance(self.rate, Real) or not 0 <= self.rate < 1:
            raise InputError("A dropout rate must be a number from 0 up to, but not including, 1.")

    def __str__(self) -> str:
        return f"dropout({spell(self.rate)})"

    def forward(self, tape: Tape, site: Site) -> None:
        site.kept["draws"] = tape.zeros(*site.net.shape)
        tape.uniform(site.kept["draws"], site.seed)
        tape.apply(_drop, site.net, site.inputs, site.kept["draws"], self.rate)

    def backward(self, tape: Tape, site: Site, input_delta: Array | None) -> None:
        if input_delta is not None:
            tape.apply(_drop, input_delta, site.delta, site.kept["draws"], self.rate)
