"""The categories of an adaptive resonance network, and the search among them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from neurode.data.targets import Classes
from neurode.engine.competition import SLICE_WORK, from_panels, resonate, scratch_for, to_panels
from neurode.engine.cpu import Array
from neurode.engine.distances import Measure, all_sums, best_matches
from neurode.errors import InputError, require
from neurode.models.prototypes.base import Codebook
from neurode.models.prototypes.source import RowSource

MAX_WEIGHTS = 1 << 27
SLACK = 1e-12  # rounding must not fail a match that is exact by hand
STEP_ROWS = 1024


@dataclass
class Categories(Codebook):
    """`prototypes` are the weights: with complement coding, a box's low corner and then 1 less its high corner."""

    complement: bool
    vigilance: float
    alpha: float
    owners: Array  # each category's class, or zeros
    targets: Classes | None = None
    labels: Array | None = None  # of the rows of the last call, without targets
    rows_seen: int = 0
    epochs: int = 0  # in the last call

    @property
    def width(self) -> int:
        return self.encoding.width * (1 + self.complement)

    def check(self) -> None:
        super().check()
        require(self.prototypes.dtype == np.float64 and self.owners.shape == self.prototypes.shape[:1], "categories")
        require(self.labels is None or self.labels.ndim == 1, "labels")
        if self.targets:
            self.check_owners(self.owners, self.targets)

    @property
    def sizes(self) -> Array:
        """α + |w|, added in the order that the kernels use."""
        return self.alpha + np.cumsum(self.prototypes, axis=1)[:, -1]

    def coded(self, x: Array) -> Array:
        return np.hstack([x, 1 - x]) if self.complement else x

    def needs(self, x: Array) -> Array:
        """The overlap that each uncoded row demands. Without complement coding, a row of zeros can match nothing."""
        if self.complement:
            return np.full(len(x), (self.vigilance - SLACK) * x.shape[1])
        totals = x.sum(axis=1)
        return np.where(totals > 0, (self.vigilance - SLACK) * totals, np.inf)

    def best(self, x: Array, sizes: Array, strict: bool) -> Array:
        """Each row's category. If `strict`, it must pass the vigilance test, and −1 marks a row for which none does."""
        return best_matches(
            self.coded(x), self.prototypes, sizes, self.needs(x) if strict else np.full(len(x), -np.inf)
        )

    def choices(self, x: Array, sizes: Array) -> Array:
        return all_sums(self.coded(x), self.prototypes, Measure.OVERLAP) / sizes

    def corners(self) -> tuple[Array, Array]:
        """Each box's low and high corner. Without complement coding a box reaches up to 1."""
        low, rest = np.split(self.prototypes, [self.encoding.width], axis=1)
        return low, 1 - rest if self.complement else np.ones_like(low)

    def restated(self, centre: Array, gain: Array) -> Self:
        """The same boxes after the map of the numeric columns has changed from ``(x − centre)·gain``."""
        scaling = self.encoding.scaling
        low, high = (np.array(corner) for corner in self.corners())
        for corner in (low[:, : len(centre)], high[:, : len(centre)]):
            before = np.divide(corner, gain, out=np.zeros_like(corner), where=gain > 0)
            corner[...] = (before + (centre - scaling.centre)) * scaling.gain
        return replace(self, prototypes=np.hstack([low, 1 - high]) if self.complement else low)


class Learner:
    """Categories while they learn, in panels that grow."""

    def __init__(self, state: Categories, most: int | None, rate: float, tracking: float) -> None:
        self._state = state
        self._most = int(min(most or np.inf, np.iinfo(np.int32).max))
        self._rule = float(state.alpha), float(rate), float(tracking) * state.encoding.width
        self._counts = np.array([len(state.prototypes), 0])
        self._arrange(state.prototypes, state.sizes, state.owners)

    def _arrange(self, weights: Array, sizes: Array, owners: Array) -> None:
        if weights.size > MAX_WEIGHTS:
            raise InputError(
                f"The {len(weights):,} categories have more than {MAX_WEIGHTS:,} weights. Lower the vigilance, or set "
                "max_categories."
            )
        self._panels = to_panels(weights, room=len(weights) * 3 // 2 + STEP_ROWS)
        self._scratch = scratch_for(self._panels)
        self._sizes, self._owners = (np.pad(each, (0, self._scratch.shape[1] - len(each))) for each in (sizes, owners))

    def _present(self, x: Array, classes: Array, chosen: Array) -> None:
        count = int(self._counts[0])
        if count + len(x) > len(self._sizes):
            self._arrange(from_panels(self._panels, count), self._sizes[:count], self._owners[:count])
        coded, needs = np.ascontiguousarray(self._state.coded(x)), self._state.needs(x)
        layer = self._panels, self._scratch, len(self._sizes), self._panels.shape[2], self._sizes, self._owners
        resonate(*layer, self._counts, self._most, coded, *coded.shape, needs, classes, chosen, *self._rule)

    def epoch(self, source: RowSource, classes: Array) -> tuple[Array, bool]:
        """Each row's category, and whether any weight changed."""
        chosen, done, self._counts[1] = np.empty(source.count, np.int64), 0, 0
        for block in source.blocks():
            start = 0
            while start < len(block):
                size = min(SLICE_WORK // ((int(self._counts[0]) + 128) * self._state.width) + 1, STEP_ROWS)
                x = block[start : start + size]
                self._present(x, classes[done:], chosen[done:])
                start, done = start + len(x), done + len(x)
        return chosen, bool(self._counts[1])

    def result(self) -> Categories:
        count = int(self._counts[0])
        return replace(self._state, prototypes=from_panels(self._panels, count), owners=self._owners[:count].copy())
