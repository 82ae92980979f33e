"""The tables that estimators take, whatever their form: arrays, sparse matrices and data frames."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from neurode.data.arrays import cuts
from neurode.engine.cpu import Array
from neurode.errors import InputError

Table: TypeAlias = Any  # a matrix of numbers, compressed sparse rows, or a data frame

BLOCK_CELLS = 1 << 20


def as_table(X: Any, allow_empty: bool = False) -> Table:
    """Check the shape of `X`, and copy it only if it has a form that nothing here reads."""
    if not (isinstance(X, pd.DataFrame) or sparse.issparse(X) or type(X) is np.ndarray):
        if hasattr(X, "to_delayed"):  # Dask, for a model that needs all the rows at once
            return as_table(X.compute(), allow_empty)
        if hasattr(X, "columns") and hasattr(X, "to_pandas"):  # Polars and Arrow
            X = X.to_pandas()
        else:
            X = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else _as_array(X)
    if X.ndim != 2 or X.shape[1] == 0 or not (X.shape[0] or allow_empty):
        try:
            check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False)
        except ValueError as error:
            raise InputError(f"X must have rows and columns. {error}") from None
        raise InputError(f"X must have rows and columns, but its shape is {X.shape}.")
    if isinstance(X, pd.DataFrame):
        return X
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported: split each column into its real and imaginary parts.")
    if sparse.issparse(X):
        return X.tocsr()
    return X if X.dtype.kind in "fiub" else pd.DataFrame(X)


def _as_array(X: Any) -> Array:
    try:
        array = np.asarray(X)
    except ValueError:
        raise InputError("The rows of X have different lengths. Give each row the same number of values.") from None
    return np.asarray(X, object) if array.dtype.kind in "US" else array


def float_type(table: Table) -> type:
    """Results are float32 for a table of float32, and float64 for any other."""
    kinds = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
    return np.float32 if kinds == {np.dtype(np.float32)} else np.float64


def column_names(table: Table) -> list[str] | None:
    names = list(getattr(table, "columns", ()))
    return [str(name) for name in names] if any(isinstance(name, str) for name in names) else None


def take_rows(table: Table, rows: slice | Array) -> Table:
    return table.iloc[rows] if isinstance(table, pd.DataFrame | pd.Series) else table[rows]


def spans(rows: int, columns: int) -> list[slice]:
    """Blocks of rows with a bounded number of cells."""
    return cuts(rows, max(BLOCK_CELLS // max(columns, 1), 1))
