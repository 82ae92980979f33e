"""What a column of a data frame holds: numbers, or categories."""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api import types

from neurode.engine.cpu import Array
from neurode.errors import InputError, listing

GAP_WORDS = frozenset(
    {"", "-", "--", "–", "—", "?", "."}
    | {"na", "n/a", "n.a.", "n.d.", "nan", "nat", "<na>", "null", "none", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}  # a spreadsheet's errors
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
MOSTLY = 0.8  # a column with this share of numbers is numeric, and its other cells are damaged


def tidy(name: object) -> str:
    """A name or a label, without the differences that people do not mean: letter case and stray spaces."""
    return " ".join(normalize("NFKC", str(name)).split()).casefold()


def label(value: object) -> str:
    """A category as text. 3 and 3.0 are the same category."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def numbered(stem: str, count: int) -> list[str]:
    """Names for columns that have none: x1, x2, ..."""
    return [f"{stem}{number + 1}" for number in range(count)]


def _as_times(column: Any) -> Any:
    """Dates, however they are stored, in UTC, or durations, or None. As text, only dates such as 2024-12-31 count."""
    if column.dtype.kind not in "mMOU":
        return None
    first = column.head(100).dropna().head(1).tolist()
    if first and isinstance(first[0], str):
        dates = _ISO_DATE.match(first[0]) and pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
        unread = dates is None or any(tidy(cell) not in GAP_WORDS for cell in column[dates.isna()].dropna().unique())
        return None if unread else dates
    cells = column if isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype) else column.astype(object)
    match types.infer_dtype(cells):
        case "timedelta" | "timedelta64":
            return pd.to_timedelta(cells)
        case "period":
            return _as_times(cells.map(lambda period: period.start_time, na_action="ignore"))
        case "date" | "datetime" | "datetime64":
            return pd.to_datetime(cells, utc=True, cache=False)
    return None


def time_kind(column: Any) -> str:
    """NumPy's letter for dates or for durations, or "" for a column of anything else."""
    return "" if (times := _as_times(column)) is None else times.dtype.kind


def parse_numbers(column: Any) -> tuple[Array, Array]:
    """A column as float64, with dates as seconds since 1970 and NaN for gaps, and the positions of any other cells."""
    nothing = np.zeros(0, np.int64)
    if (times := _as_times(column)) is not None:
        elapsed = times - pd.Timestamp(0, unit="s", tz="UTC") if times.dtype.kind == "M" else times
        return elapsed.dt.total_seconds().to_numpy(np.float64, na_value=np.nan), nothing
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
    return mostly_numbers(values, column.iloc[damaged])


def mostly_numbers(values: Array, others: Any) -> bool:
    """Whether a column with these numbers, and the `others` cells that are none, is a damaged column of numbers."""
    if not len(others):
        return True
    # Levels such as 1, 2, 3, "5+" are categories. A measurement has many distinct numbers, or hardly any other cells.
    numbers = values[~np.isnan(values)]
    distinct = len(np.unique(numbers))
    mostly = len(numbers) >= MOSTLY * (len(numbers) + len(others))
    few_others = len(others) <= max(0.01 * len(numbers), 1)
    return distinct > 10 * others.nunique() or (mostly and (few_others or distinct > 10 or others.is_unique))


def as_numbers(column: Any) -> Array:
    values, damaged = parse_numbers(column)
    refuse_damaged(column, damaged, "numbers")
    return values


def refuse_damaged(column: Any, damaged: Array, wanted: str) -> None:
    if len(damaged):
        place = column.index.name or "row"
        shown = [f"{str(column.iloc[at])[:60]!r} in {place} {column.index[at]}" for at in damaged[:5]]
        raise InputError(
            f"Column {column.name!r} should hold {wanted}, but has {', '.join(shown)}"
            f"{f' and {len(damaged) - 5:,} more' if len(damaged) > 5 else ''}. Correct or empty such cells. In a file, "
            "--missing TEXT reads a text as a gap, --categorical takes the column as labels, "
            "and --ignore leaves it out."
        )


def _loosely(name: object) -> str:
    return tidy(str(name).replace("_", " "))


def has_column(name: str, frame: Any) -> bool:
    """Whether `match_columns` would find it."""
    return _loosely(name) in map(_loosely, frame.columns)


def match_columns(wanted: list[str], frame: Any) -> list[int]:
    """The position in `frame` of each wanted column. Case, spaces and underscores matter only where they must."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, name in enumerate(frame.columns):
        exact.setdefault(str(name), []).append(position)
        if str(name) not in wanted:
            loose.setdefault(_loosely(name), []).append(position)
    found = [exact.get(name) or loose.get(_loosely(name), []) for name in wanted]
    if missing := [name for name, positions in zip(wanted, found, strict=True) if not positions]:
        raise InputError(f"The table has no column {listing(missing)}. Its columns are {listing(frame.columns)}.")
    if repeated := [name for name, positions in zip(wanted, found, strict=True) if len(positions) > 1]:
        raise InputError(f"The table has more than one column named {listing(repeated)}. Rename or remove the others.")
    return [positions[0] for positions in found]
