"""The Gauss-Newton matrix JᵀJ, without the Jacobian J.

A dense layer's row of J is the outer product of its inputs x and its deltas δ. So the element of JᵀJ for the weights
(a → i) and (b → j) is the sum over rows of (xₐxᵦ)(δᵢδⱼ): a matrix product of pairs of inputs with pairs of deltas.
Within one layer both kinds of pair are symmetric, which saves three quarters of the work. The deltas of several
outputs are summed inside δᵢδⱼ, so more outputs add almost nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np

from neurode.data.rows import Rows
from neurode.engine.cpu import Array, aligned_zeros
from neurode.engine.formulas import Value
from neurode.engine.tape import Tape
from neurode.engine.threads import Team
from neurode.network.architecture import Architecture
from neurode.network.losses import Loss, root_curvature
from neurode.network.panel import Panel
from neurode.network.sums import blocks

PANEL_ROWS = 128
TILE = 384, 256  # pairs of inputs by pairs of deltas: the sums and both factors fit the second-level cache
ROUND_ROWS = 1 << 15  # rows that are summed in the working precision before the sums move to float64


def _class_seed(probability: Value, marked: Value, root: Value) -> Value:
    return root * (marked - probability)


def record_factors(panel: Panel, loss: Loss, first: int) -> dict[int, tuple[Array, Array]]:
    """Record the passes that give each layer's inputs (lines, rows) and deltas (outputs, units, rows).

    The deltas are scaled by the root of the loss's curvature and the row's weight, so JᵀJ needs no other factor.
    """
    tape, last, outputs = panel.tape, panel.last, len(panel.targets)
    panel.forward()
    terms, parameter = loss.terms(panel.last_layer.activation)
    roots = tape.zeros(outputs, panel.size)
    tape.apply(root_curvature(terms), roots, panel.row_weights, last.net, last.output, panel.targets, parameter)
    sites = {index: site for index, (_, site) in panel.sites.items() if index >= first}
    deltas = {index: tape.zeros(outputs, *site.delta.shape) for index, site in sites.items()}
    for output in range(outputs):
        marked, root = tape.array(np.eye(outputs, 1, -output)), roots[output : output + 1]
        if loss.by_net and panel.last_layer.activation.name == "softmax":  # diag(p) - ppᵀ = Σₖ pₖ(eₖ - p)(eₖ - p)ᵀ
            tape.apply(_class_seed, last.delta, last.output, marked, root)
        else:
            tape.apply(lambda marked, root: marked * root, last.delta, marked, root)
        panel.backward(loss, first, for_gradient=False)
        for index, site in sites.items():
            tape.copy(deltas[index][output], site.delta)
    return {index: (site.padded_inputs[: len(site.weights)], deltas[index]) for index, site in sites.items()}


class _Pairs:
    """Every pair from two ranges. Of one range with itself, (a, b) and (b, a) are the same pair."""

    def __init__(self, first: int, second: int, symmetric: bool) -> None:
        wanted = np.triu(np.ones((first, second), bool), 0 if symmetric else -first)
        self.left, self.right = (np.ascontiguousarray(side) for side in np.nonzero(wanted))
        self.number = np.zeros((first, second), np.int64)
        self.number[wanted] = np.arange(len(self.left))
        if symmetric:
            self.number.T[wanted] = self.number[wanted]

    def pieces(self, most: int) -> list[slice]:
        return [slice(start, min(start + most, len(self.left))) for start in range(0, len(self.left), most)]


@dataclass(frozen=True)
class _Tile:
    layers: tuple[int, int]
    inputs: slice
    deltas: slice

    @property
    def shape(self) -> tuple[int, int]:
        return self.inputs.stop - self.inputs.start, self.deltas.stop - self.deltas.start


class Curvature:
    """JᵀJ over `rows` for the layers from `first` on, worked out in `dtype`. Its memory does not depend on the rows.

    The work is cut two ways: into blocks of rows, and for a large network also into groups of tiles of the result.
    """

    def __init__(self, architecture: Architecture, loss: Loss, rows: Rows, team: Team, first: int, dtype: type) -> None:
        self._architecture, self._loss, self._rows, self._team, self._first = architecture, loss, rows, team, first
        self._weights = aligned_zeros((architecture.size,), dtype)
        self._pairs: dict[tuple[int, int], tuple[_Pairs, _Pairs]] = {}
        for one, other in combinations_with_replacement(range(first, len(architecture.layers)), 2):
            (lines, units), (other_lines, other_units) = architecture.shapes[one], architecture.shapes[other]
            self._pairs[one, other] = _Pairs(lines, other_lines, one == other), _Pairs(units, other_units, one == other)
        self._sums = {layers: np.zeros((len(x.left), len(d.left))) for layers, (x, d) in self._pairs.items()}
        self._groups = list(self._group_tiles())
        self._idle: list[list[tuple[Panel, list[Array]]]] = [[] for _ in self._groups]

    def _group_tiles(self) -> Iterator[list[_Tile]]:
        """Each group repeats the passes through the network, so it is made large enough to dwarf them."""
        enough = 20 * (1 + self._architecture.outputs) * self._architecture.size + 100_000
        group, size = list[_Tile](), 0
        for layers, (inputs, deltas) in self._pairs.items():
            for delta_piece, input_piece in product(deltas.pieces(TILE[1]), inputs.pieces(TILE[0])):
                if size >= enough:
                    yield group
                    group, size = [], 0
                group.append(_Tile(layers, input_piece, delta_piece))
                size += group[-1].shape[0] * group[-1].shape[1]
        yield group

    def _record(self, tiles: list[_Tile]) -> tuple[Panel, list[Array]]:
        tape = Tape(self._weights.dtype)
        panel = Panel(tape, self._architecture, self._weights, min(max(len(self._rows), 2), PANEL_ROWS))
        panel.load(self._rows, self._rows.index)
        factors = record_factors(panel, self._loss, self._first)
        input_pairs, delta_pairs = (tape.zeros(max(tile.shape[side] for tile in tiles), panel.size) for side in (0, 1))
        sums, before = [tape.zeros(*tile.shape) for tile in tiles], None
        for tile, total in zip(tiles, sums, strict=True):
            (x, delta), (other_x, other_delta) = (factors[layer] for layer in tile.layers)
            (inputs, deltas), (height, width) = self._pairs[tile.layers], tile.shape
            if not before or (before.layers, before.deltas) != (tile.layers, tile.deltas):
                tape.pair_products(
                    delta_pairs[:width], delta, other_delta, deltas.left[tile.deltas], deltas.right[tile.deltas]
                )
                by_row = tape.transposed(delta_pairs[:width])
            tape.pair_products(
                input_pairs[:height], x[None], other_x[None], inputs.left[tile.inputs], inputs.right[tile.inputs]
            )
            tape.product(total, input_pairs[:height], by_row, accumulate=True)
            before = tile
        return panel, sums

    def _block(self, job: tuple[int, tuple[int, int]]) -> list[Array]:
        group, span = job
        try:
            panel, sums = self._idle[group].pop()
        except IndexError:
            panel, sums = self._record(self._groups[group])
        panel.tape.run(*span, panel.used)
        copies = [total.copy() for total in sums]
        for total in sums:
            total.fill(0)
        self._idle[group].append((panel, sums))
        return copies

    def __call__(self, weights: Array, out: Array) -> None:
        """Fill the blocks of `out` on and above its diagonal."""
        self._weights[...] = weights
        for total in self._sums.values():
            total.fill(0)
        size = sum(total.size for total in self._sums.values())
        for start in range(0, len(self._rows), ROUND_ROWS):
            spans = blocks(start, min(start + ROUND_ROWS, len(self._rows)), size // 16, 2 * size, PANEL_ROWS)
            jobs = list(product(range(len(self._groups)), spans))
            for (group, _), sums in zip(jobs, self._team.map(self._block, jobs), strict=True):
                for tile, total in zip(self._groups[group], sums, strict=True):
                    self._sums[tile.layers][tile.inputs, tile.deltas] += total
        offsets = [offset - self._architecture.offsets[self._first] for offset in self._architecture.offsets]
        for (one, other), (inputs, deltas) in self._pairs.items():
            block = out[offsets[one] : offsets[one + 1], offsets[other] : offsets[other + 1]]
            spread = self._sums[one, other].take(deltas.number, axis=1).take(inputs.number, axis=0)  # (a, b, i, j)
            block.reshape(spread.swapaxes(1, 2).shape)[...] = spread.swapaxes(1, 2)
