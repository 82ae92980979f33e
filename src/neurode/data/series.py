"""Reading the forms in which users give a series or a plant's recordings."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from neurode.data.columns import as_numbers
from neurode.data.encoding import Encoding
from neurode.data.frames import Table, as_table
from neurode.data.signals import Signals, from_the_past
from neurode.data.targets import in_order, target_names
from neurode.engine.cpu import Array
from neurode.errors import InputError

LARGEST = 1e100  # so that squares and their sums stay finite


def several(y: Any) -> bool:
    """Whether `y` is a list of recordings. A list of short lists of one length is the rows of one recording."""
    if not isinstance(y, list | tuple):
        return isinstance(y, np.ndarray) and y.ndim == 3
    if not y or not all(hasattr(each, "__len__") and not isinstance(each, str) for each in y):
        return False
    plain = all(isinstance(each, list | tuple) and len(each) == len(y[0]) for each in y)
    return not plain or np.ndim(y[0]) > 1 or len(y[0]) > max(len(y), 7)


def _table(signal: Any, name: str) -> Table:
    """A column for each signal."""
    if isinstance(signal, pd.Series):
        signal = signal.to_frame()
    elif not hasattr(signal, "columns"):
        try:
            signal = signal if np.ma.isMaskedArray(signal) else np.asarray(signal)
        except ValueError:
            raise InputError(
                f"The rows of {name} have different lengths. Give each the same number of values."
            ) from None
        signal = signal[:, None] if signal.ndim == 1 else signal
    if len(signal.shape) != 2 or not signal.shape[1]:
        raise InputError(f"{name} must have shape (steps,) or (steps, signals), not {signal.shape}.")
    return as_table(signal, allow_empty=True)


@dataclass(frozen=True)
class Channels:
    """The signals that a model was fitted on."""

    outputs: int
    names: list[str] | None  # of the outputs
    flat: bool  # y had one axis
    encoding: Encoding | None  # of the inputs: it turns text into columns of 0 and 1, and scales nothing

    @classmethod
    def fit(cls, y: Any, X: Any) -> Self:
        """From lists of recordings."""
        encoding = None
        if X is not None:
            tables = [from_the_past(_table(each, "X")) for each in X]
            if not sum(map(len, tables)):
                raise InputError("X is empty. Give it a row for each step of y.")
            encoding = first = Encoding.fit(next(table for table in tables if len(table)))
            if len(tables) > 1:
                aligned = [
                    pd.DataFrame(first.align(table, "NARX")).set_axis(first.names or range(table.shape[1]), axis=1)
                    for table in tables
                ]
                encoding = Encoding.fit(pd.concat(aligned, ignore_index=True))
            encoding = replace(encoding, scaling=encoding.scaling.unscaled(), flagged=[], times={}, dates=[])
        return cls(_table(y[0], "y").shape[1], target_names(y[0]), np.ndim(y[0]) == 1, encoding)

    @property
    def inputs(self) -> int:
        return self.encoding.width if self.encoding else 0

    def read_outputs(self, y: Any, name: str = "y") -> Array:
        """As float64, with NaN for gaps."""
        table = _table(y, name)
        if isinstance(table, pd.DataFrame):
            columns = [as_numbers(table.iloc[:, at]) for at in range(table.shape[1])]
            table = in_order(np.column_stack(columns), target_names(table), self.names)
        if table.shape[1] != self.outputs:
            raise InputError(f"The model has {self.outputs} outputs, but {name} has {table.shape[1]} columns.")
        if (huge := abs(values := table.astype(np.float64)) > LARGEST).any():
            raise InputError(
                f"{name} contains infinity or a value too large to use, in row {huge.any(axis=1).argmax()}. "
                "Mark a gap with NaN."
            )
        return values

    def read_inputs(self, X: Any, rows: int | None, need: str, name: str = "X") -> Array:
        """`need` says which rows `X` must have."""
        if self.encoding is None:
            if X is not None:
                raise InputError(f"The model was fitted without inputs, so it takes no {name}. Leave that out.")
            return np.zeros((rows or 0, 0))
        if X is None:
            raise InputError(f"The model was fitted with inputs, so it needs {name}, with {need}.")
        table = self.encoding.align(_table(X, name), "NARX")
        if rows not in (None, len(table)) or not len(table):
            raise InputError(f"{name} has {len(table):,} rows, but needs {need}.")
        return self.encoding.encoded(from_the_past(table), np.float64)

    def read(self, y: Any, X: Any, names: tuple[str, str] = ("y", "X")) -> Signals:
        """From lists of recordings."""
        if X is not None and len(X) != len(y):
            raise InputError(f"y has {len(y)} recordings but X has {len(X)}. Give both as lists of the same length.")
        parts = []
        for number, each in enumerate(y):
            own, other = (f"{name}[{number}]" if len(y) > 1 else name for name in names)
            outputs = self.read_outputs(each, own)
            if np.isnan(outputs).all(axis=0).any():
                raise InputError(f"{own} is empty, or has an output with no values. Each needs at least 1 value.")
            need = f"a row for each of the {len(outputs):,} steps of {own}"
            parts.append((outputs, self.read_inputs(None if X is None else X[number], len(outputs), need, other)))
        return Signals.of(parts)

    def written(self, outputs: Array) -> Array:
        return outputs[:, 0] if self.flat else outputs


def as_lists(y: Any, X: Any) -> tuple[Any, Any]:
    """Both as lists of recordings."""
    if y is None:
        raise InputError("y is missing. The outputs come first, and then any inputs: fit(y, X).")
    if not several(y):
        return [y], None if X is None else [X]
    if X is not None and not isinstance(X, list | tuple | np.ndarray):
        raise InputError(f"y is a list of {len(y)} recordings, so X must be one too.")
    return y, X
