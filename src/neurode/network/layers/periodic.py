"""Periodic embeddings of numbers (Gorishniy, Rubachev and Babenko, 2022)."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from neurode.engine.cpu import Array
from neurode.engine.formulas import Value
from neurode.engine.tape import Tape
from neurode.errors import InputError
from neurode.network.layers.base import Layer, Site, count
from neurode.network.notation import spell


def _wave_deltas(delta: Value, x: Value, frequency: Value, phase: Value) -> tuple[Value, Value]:
    by_phase = delta * np.cos(frequency * x + phase)
    return by_phase * x, by_phase


@dataclass(unsafe_hash=True)
class Periodic(Layer):
    """Passes each input x on, with `waves` sines of it: sin(frequency·x + phase), all learned.

    This lets a network follow sharp changes along single columns, as trees do. The frequencies start normally
    distributed with deviation `spread`. The weights are a line of frequencies and a line of phases, and the outputs
    are the inputs, then the first wave of every input, then the second, and so on.
    """

    waves: int
    spread: float = 1.0

    def __post_init__(self) -> None:
        self.waves = count("A periodic layer's number of waves", self.waves, most=256)
        if not isinstance(self.spread, Real) or not 0 < self.spread < math.inf:
            raise InputError("A periodic layer's spread must be a number above 0.")

    def __str__(self) -> str:
        return f"periodic({self.waves}{'' if self.spread == 1 else f', {spell(self.spread)}'})"

    def outputs(self, inputs: int) -> int:
        return inputs * (1 + self.waves)

    def weight_shape(self, inputs: int) -> tuple[int, int]:
        return 2, inputs * self.waves

    def initial_weights(self, inputs: int, random: np.random.Generator) -> Array:
        size = inputs * self.waves
        return np.stack([random.normal(0, self.spread, size), random.uniform(-math.pi, math.pi, size)])

    def _waves(self, site: Site) -> list[slice]:
        inputs = len(site.inputs)
        return [slice(wave * inputs, (wave + 1) * inputs) for wave in range(self.waves)]

    def forward(self, tape: Tape, site: Site) -> None:
        x, (frequencies, phases) = site.inputs, site.weights[:, :, None]
        tape.apply(lambda x: x, site.net[: len(x)], x)
        for wave in self._waves(site):
            tape.apply(lambda x, f, p: np.sin(f * x + p), site.net[len(x) :][wave], x, frequencies[wave], phases[wave])

    def backward(self, tape: Tape, site: Site, input_delta: Array | None) -> None:
        x, (frequencies, phases) = site.inputs, site.weights[:, :, None]
        by_frequency, by_phase = site.kept["terms"] = tape.zeros(2, len(phases), x.shape[1])
        if input_delta is not None:
            tape.apply(lambda delta: delta, input_delta, site.delta[: len(x)])
        for wave in self._waves(site):
            results = by_frequency[wave], by_phase[wave]
            tape.apply(_wave_deltas, results, site.delta[len(x) :][wave], x, frequencies[wave], phases[wave])
            if input_delta is not None:
                tape.apply(lambda total, d, f: total + d * f, input_delta, input_delta, by_phase[wave], frequencies[wave])

    def gradient(self, tape: Tape, site: Site, out: Array, lines: slice, accumulate: bool) -> None:
        ones = site.padded_inputs[-1:]
        for line, terms in zip(out, site.kept["terms"][lines], strict=True):
            tape.product(line[:, None], terms, ones.T, accumulate)
