"""Holding rows out honestly: identical rows and groups stay on one side, and classes keep their shares."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from neurode.engine.cpu import Array
from neurode.engine.jit import Pointer, kernel

ENOUGH_INPUTS = 40  # with fewer distinct inputs than this, rows count as identical only if their targets are too


@kernel
def _hash_rows(hashes: Pointer, words: Pointer, height: int, width: int) -> None:
    for row in range(height):
        bits = hashes[row]
        for column in range(width):
            bits = (bits ^ np.uint64(words[row * width + column])) * np.uint64(0x9E3779B97F4A7C15)
            bits ^= bits >> np.uint64(29)
        hashes[row] = bits


def fingerprints(table: Any, start: Array | None = None) -> Array:
    """A 64-bit hash of each row of a C-ordered or sparse table, chained on from `start`."""
    if not isinstance(table, np.ndarray):
        table = np.asarray(table @ np.random.default_rng(0).normal(size=(table.shape[1], 2)))
    hashes, words = np.zeros(len(table), np.uint64) if start is None else start.copy(), table.view(np.uint32)
    _hash_rows(hashes, words, *words.shape)
    return hashes


def identical_rows(inputs: Array, targets: Array) -> Array:
    """Number rows so that identical ones share a number, given a hash of each row's inputs.

    Rows with the same inputs count as identical, as a model could look the answer up. In a table of only a few
    settings, each measured many times, that would leave nothing to hold out, so there the targets must agree as well.
    """
    numbers, distinct = pd.factorize(inputs)
    return numbers if len(distinct) >= ENOUGH_INPUTS else pd.factorize(fingerprints(targets, inputs))[0]


@dataclass(frozen=True)
class Deck:
    """Rows shuffled onto the interval [0, 1), such that any stretch of it is a fair sample to hold out."""

    places: Array
    groups: int

    @classmethod
    def deal(cls, groups: Array, strata: Array | None, seed: int) -> Self:
        """`groups` and `strata` number the rows. A group lies at one place, and each stratum is spread evenly."""
        _, first, groups, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
        random = np.random.default_rng(seed)
        stratum = np.zeros(len(sizes), np.int64) if strata is None else strata[first].astype(np.int64)
        order = np.lexsort((random.random(len(sizes)), stratum))
        totals = np.bincount(stratum, sizes)
        before = (np.cumsum(totals) - totals)[stratum[order]]
        places = np.empty(len(sizes))
        places[order] = (np.cumsum(sizes[order]) - before - sizes[order] / 2) / totals[stratum[order]]
        places += random.random(len(sizes)) * 1e-9  # no two groups at one place
        return cls(places[groups], len(sizes))

    def split(self, share: float, fold: int = 0) -> tuple[Array, Array]:
        """The rows kept and the rows held out. With two groups or more, neither is empty."""
        held = (self.places >= fold * share) & (self.places < (fold + 1) * share)
        if held.all() or not held.any():
            levels = np.unique(self.places)
            held = self.places == levels[fold % len(levels)]
        return np.flatnonzero(~held), np.flatnonzero(held)
