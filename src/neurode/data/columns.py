"""What a column of a data frame holds: numbers, or categories."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from neurode.engine.cpu import Array
from neurode.errors import InputError, listing

GAP_WORDS = frozenset({"", "-", "--", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing", "<na>"})
MOSTLY = 0.8  # a column with this share of numbers is numeric, and its other cells are damaged


def tidy(name: object) -> str:
    """A name or a label, without the differences that people do not mean: letter case and stray spaces."""
    return " ".join(str(name).split()).casefold()


def label(value: object) -> str:
    """A category as text. 3 and 3.0 are the same category."""
    return (
        str(int(value)) if isinstance(value, float | np.floating) and float(value).is_integer() else str(value).strip()
    )


def _seconds(column: Any) -> Any:
    """Dates, however they are stored, as seconds since 1970, durations as seconds, and None for anything else."""
    kind = column.dtype.kind
    if kind not in "mMO" or isinstance(column.dtype, pd.StringDtype):
        return None
    cells = column if isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype) else column.astype(object)
    match types.infer_dtype(cells):
        case "timedelta" | "timedelta64":
            return pd.to_timedelta(cells).dt.total_seconds()
        case "period":
            return _seconds(cells.map(lambda period: period.start_time, na_action="ignore"))
        case "date" | "datetime" | "datetime64":
            return (pd.to_datetime(cells, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
    return None


def parse_numbers(column: Any) -> tuple[Array, Array]:
    """A column as float64 with NaN for gaps, and the positions of the cells that are neither numbers nor gaps."""
    nothing = np.zeros(0, np.int64)
    if (seconds := _seconds(column)) is not None:
        return seconds.to_numpy(np.float64, na_value=np.nan), nothing
    if types.is_complex_dtype(column):
        raise InputError(f"Complex data not supported: split column {column.name!r} into its real and imaginary parts.")
    if types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan), nothing
    codes, cells = factorise(column)
    values = np.asarray(pd.to_numeric(cells, errors="coerce"), np.float64)
    damaged = np.isnan(values)
    damaged[damaged] = [tidy(cell) not in GAP_WORDS for cell in cells[damaged]]
    return np.append(values, np.nan)[codes], np.flatnonzero(np.append(damaged, False)[codes])


def factorise(column: Any) -> tuple[Array, Array]:
    """A code for each cell, -1 for a gap, and the distinct cells."""
    try:
        codes, cells = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"In column {column.name!r}, each argument must be a string or a real number: {error}."
        ) from None
    return codes, np.asarray(cells, object)


def is_numeric(column: Any) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    values, damaged = parse_numbers(column)
    if not len(damaged):
        return True
    # Levels such as 1, 2, 3, "5+" are categories. A measurement has many distinct numbers, or hardly any other cells.
    numbers = values[~np.isnan(values)]
    distinct, mostly = len(np.unique(numbers)), len(numbers) >= MOSTLY * (len(numbers) + len(damaged))
    few_others = len(damaged) <= max(0.01 * len(numbers), 1)
    return distinct > 10 * column.iloc[damaged].nunique() or (mostly and (few_others or distinct > 10))


def as_numbers(column: Any) -> Array:
    values, damaged = parse_numbers(column)
    if len(damaged):
        others = f" and in {len(damaged) - 1} more" if len(damaged) > 1 else ""
        raise InputError(
            f"Column {column.name!r} should hold numbers, but has {column.iloc[damaged[0]]!r} in "
            f"{column.index.name or 'row'} {column.index[damaged[0]]}{others}. Correct or empty the cell, or leave "
            "the column out."
        )
    return values


def match_columns(wanted: list[str], frame: Any) -> list[int]:
    """The position in `frame` of each wanted column. Letter case and spaces matter only where they must."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, name in enumerate(frame.columns):
        exact.setdefault(str(name), []).append(position)
        if str(name) not in wanted:
            loose.setdefault(tidy(name), []).append(position)
    found = [exact.get(name) or loose.get(tidy(name), []) for name in wanted]
    if missing := [name for name, positions in zip(wanted, found, strict=True) if not positions]:
        raise InputError(f"The table has no column {listing(missing)}. Its columns are {listing(frame.columns)}.")
    if repeated := [name for name, positions in zip(wanted, found, strict=True) if len(positions) > 1]:
        raise InputError(f"The table has more than one column named {listing(repeated)}. Rename or remove the others.")
    return [positions[0] for positions in found]
