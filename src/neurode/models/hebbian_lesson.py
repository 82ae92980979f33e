"""The unsupervised Hebbian rules, recorded on a tape that takes one row at a time."""

import numpy as np

from neurode.data.arrays import cuts, shaped
from neurode.data.columns import numbered
from neurode.engine.cpu import Array
from neurode.engine.formulas import Value
from neurode.engine.tape import Tape
from neurode.network.layers.base import Site
from neurode.network.network import Network
from neurode.network.panel import Panel

BOUNDED = ("oja", "sanger")
SLICE_WORK = 1 << 26  # rows times weights between returns to Python


def signal_sizes(network: Network) -> list[int]:
    """Of each layer's inputs, with the bias's, and of its outputs."""
    return [size for shape in network.architecture.shapes for size in shape]


def step_names(network: Network, bias: bool) -> list[str]:
    """The columns of what `HebbianLesson.recorded_epoch` gives."""
    names = ["epoch", "row"]
    for layer, (lines, units) in enumerate(network.architecture.shapes, 1):
        if len(network) > 1:
            tags = [f"[{layer}.{unit}]" for unit in range(1, units + 1)]
        else:
            tags = [f"[{unit}]" for unit in range(1, units + 1)] if units > 1 else [""]
        weights = [*numbered("w", lines - 1), "b"] if bias else numbered("w", lines)
        names += [name + tag for name in ("net", "output") for tag in tags]
        names += [name + tag for tag in tags for name in weights]
    return names


def _updated(w: Value, x: Value, y: Value, explained: Value, rate: Value, kept: Value) -> Value:
    return kept * w + rate * y * (x - explained)


class HebbianLesson:
    """Passes of one rule over the rows `x`, which change the network's weights in place.

    Before a pass, set `rates`, which has one for each layer, and if wanted the `order` of the rows. `previous` holds
    each layer's last inputs and outputs, which the differential rule goes on from.
    """

    def __init__(self, network: Network, x: Array, rule: str, forgetting: float, previous: list[Array]) -> None:
        self._tape = tape = Tape(np.float64)
        self._rule, self._kept = rule, 1 - forgetting
        self._slice_rows = max(SLICE_WORK // network.weights.size, 1)
        self.order = np.arange(len(x))
        self.rates = tape.zeros(len(network))
        self.previous = [
            tape.array(shaped(values, (size, 1), "The last signals"))
            for values, size in zip(previous, signal_sizes(network), strict=True)
        ]
        panel = Panel(tape, network.architecture, network.weights, 1, keep_nets=True)
        panel.load_inputs(x, self.order)
        panel.forward()
        self._sites = [site for _, site in panel.sites.values()]
        for layer, site in enumerate(self._sites):
            self._record_rule(site, self.rates[layer, ...], self.previous[2 * layer : 2 * layer + 2])

    def _record_rule(self, site: Site, rate: Array, previous: list[Array]) -> None:
        tape, weights = self._tape, site.weights
        x, y = site.padded_inputs[: len(weights)], site.output
        if self._rule == "differential":
            changes = tape.zeros(*x.shape), tape.zeros(*y.shape)
            for change, now, before in zip(changes, (x, y), previous, strict=True):
                tape.apply(lambda now, before: (now - before, now), (change, before), now, before)
            x, y = changes
        # Each unit learns from the input less what is explained: nothing, its own part, or earlier units' too.
        explained = tape.zeros(*weights.shape)
        if self._rule in BOUNDED:
            tape.apply(lambda w, y: w * y, explained, weights, y.T)
        if self._rule == "sanger":
            own, explained = explained, tape.zeros(*weights.shape)
            tape.product(explained, own, tape.array(np.triu(np.ones((len(y), len(y))))))
        tape.apply(_updated, weights, weights, x, y.T, explained, rate, self._kept)

    def epoch(self) -> None:
        for cut in cuts(len(self.order), self._slice_rows):
            self._tape.run(cut.start, cut.stop)

    def recorded_epoch(self, number: int) -> list[Array]:
        """An epoch, with a line for each row: its net inputs and outputs, and the weights after it."""
        lines = []
        for place, row in enumerate(self.order):
            self._tape.run(place, place + 1)
            parts = [part.ravel() for site in self._sites for part in (site.net, site.output, site.weights.T)]
            lines.append(np.concatenate([[number, row], *parts]))
        return lines
