"""Encoded rows, ready for a network."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from neurode.engine.cpu import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of one shared table. A split is another `index`, never a copy."""

    inputs: Any  # (table rows, features): a C-ordered array, or compressed sparse rows
    targets: Array  # (table rows, outputs), or one column of class numbers
    weights: Array | None  # (table rows,), scaled to a mean of 1
    index: Array  # which rows of the table these are
    classes: int = 0  # if not 0, the targets are class numbers that stand for this many outputs
    unit: float = 1.0  # the user's sample weight that a weight of 1 stands for
    base: Array | None = None  # what an encoded zero is in each column; sparse inputs hold the difference from it

    def __len__(self) -> int:
        return len(self.index)

    @property
    def outputs(self) -> int:
        return self.classes or self.targets.shape[1]

    @cached_property
    def total_weight(self) -> float:
        return len(self) if self.weights is None else float(self.weights[self.index].sum(dtype=np.float64))

    def take(self, positions: Array) -> Self:
        return replace(self, index=self.index[positions])
