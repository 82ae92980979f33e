"""A network on a tapped delay line, with its outputs fed back."""

import math
from dataclasses import dataclass

import numpy as np

from neurode.data.arrays import cuts
from neurode.data.signals import Runs
from neurode.engine.cpu import Array, aligned_zeros, round_up
from neurode.engine.loops import LANES, run_loop
from neurode.errors import InputError
from neurode.network.layers import Dense, Layer, Shortcut
from neurode.network.network import Network

SLICE_WORK = 1 << 28  # steps times weights between returns to Python: about 50 ms


def loop_layers(units: int, outputs: int) -> tuple[Layer, ...]:
    return (Shortcut(units), Dense(outputs)) if units else (Dense(outputs),)


@dataclass(frozen=True, eq=False)
class ClosedLoop:
    """``table[t, :outputs] = clip(network(table[t − lags, columns]), *limits)``."""

    network: Network  # of `loop_layers`
    lags: Array
    columns: Array
    limits: Array  # (2, outputs)

    @property
    def units(self) -> int:
        return getattr(self.network.layers[0], "units", 0) if len(self.network) > 1 else 0

    @property
    def reach(self) -> int:
        return int(self.lags.max())

    def check(self, width: int) -> None:
        network, outputs = self.network, self.network.outputs
        if network.layers != loop_layers(self.units, outputs) or network.dtype != np.float64:
            raise InputError(f"{network!r} cannot run in a closed loop.")
        if any(taps.shape != (network.inputs,) or taps.dtype != np.int64 for taps in (self.lags, self.columns)):
            raise InputError(f"The delay line does not have the {network.inputs} taps of {network!r}.")
        if (self.lags < (self.columns < outputs)).any() or not 0 <= self.columns.min() <= self.columns.max() < width:
            raise InputError("The delay line has a tap outside the signals.")
        if self.limits.shape != (2, outputs) or self.limits.dtype != np.float64:
            raise InputError(f"The limits are not those of {outputs} outputs.")

    def scratch(self, *steps: int) -> Array:
        """Room for the taps and the hidden units of one step, or of so many."""
        return np.zeros((*steps, len(self.lags) + round_up(self.units, LANES)))

    def _packed(self, shift: Array | float) -> tuple[Array, int, Array]:
        """The weights as the kernel takes them."""
        *hidden, last = self.network.architecture.split(self.network.weights)
        taps = len(self.lags)
        units = self.units
        width = round_up(units + last.shape[1], LANES)
        weights, mixing = np.vsplit(aligned_zeros((taps + 1 + last.shape[1], width), np.float64), [taps + 1])
        linear = weights[:, units : units + last.shape[1]]
        linear[:-1], linear[-1], mixing[:, :units] = last[:taps], last[-1] + shift, last[taps:-1].T
        weights[:, :units] = hidden[0] if hidden else 0
        return weights, width, mixing

    def run(self, table: Array, runs: Runs, lines: Array | None = None, shift: Array | float = 0.0) -> Array:
        """The outputs along `runs`. `lines`, from `scratch`, keeps what each step saw. `shift` adds to the biases."""
        runs.check(self.reach, len(table))
        table = np.ascontiguousarray(table, np.float64)
        out = np.empty((len(runs), self.network.outputs))
        kept = (self.scratch(), 0) if lines is None else (lines, lines.shape[1])
        packed = self._packed(shift)
        signals = table, table.copy(), table.shape[1], runs.rows, runs.steps
        network = self.lags * table.shape[1] - self.columns, len(self.lags), *packed, self.units, np.zeros(packed[1])
        for span in cuts(len(runs), math.ceil(SLICE_WORK / (packed[0].size + 256))):
            run_loop(out, out.shape[1], *kept, *signals, *network, self.limits, span.start, span.stop)
        return out
