"""Reading a table from a file. Libraries decode and parse; this decides where the table is and what its cells mean."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd

from neurode.data import fann
from neurode.data.cells import decimal_mark, interpret, looks_numeric
from neurode.data.columns import GAP_WORDS, match_columns, tidy
from neurode.errors import InputError
from neurode.files import PathLike, reading

ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1250", "cp1251"]
SEPARATORS = [",", ";", "\t", "|", " "]
TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "average", "mean", "итого"}
SAMPLE_LINES = 60
MAX_COLUMNS = 20_000


@dataclass(frozen=True)
class Sheet:
    """A file's cells as text, indexed by their line numbers."""

    cells: Any
    separator: str = ","
    targets: tuple[str, ...] = ()  # the columns that the file itself marks as outputs

    def typed(self, names: Iterable[str] | None = None, text: Container[str] = ()) -> Any:
        """The named columns, or all: numbers as numbers, gaps as NaN, and one spelling for each label.

        Columns in `text` are labels, whatever they look like.
        """
        names = self.cells.columns if names is None else names
        columns = {name: interpret(self.cells[name], self.separator, self._mark, name in text) for name in names}
        return pd.DataFrame(columns, index=self.cells.index)

    @cached_property
    def _mark(self) -> str:
        return decimal_mark(self.cells)

    def without_totals(self) -> "Sheet":
        """Less any last rows that sum the others up."""
        end = len(self.cells)
        while end > 2 and (words := [cell for cell in self.cells.iloc[end - 1] if cell.strip()]):
            if tidy(words[0]).rstrip(":") not in TOTALS or self.cells.eq(words[0]).to_numpy().sum() > 1:
                break
            end -= 1
        return replace(self, cells=self.cells.iloc[:end])

    def find(self, wanted: list[str]) -> list[str]:
        """The file's own spelling of these column names."""
        return [self.cells.columns[at] for at in match_columns(wanted, self.cells)]


def read_table(path: PathLike) -> Any:
    """Read a CSV or FANN data file as a pandas data frame.

    The encoding, separator and decimal mark are found from the file. Titles above the header and empty rows are
    skipped. A numeric column with a few damaged cells is an error that names the line.
    """
    return read_sheet(path).typed().reset_index(drop=True)


def read_sheet(path: PathLike) -> Sheet:
    text = read_text(path)
    try:
        if fann.recognise(text):
            cells, targets = fann.read_cells(text)
            return Sheet(cells, " ", targets)
        return _read_csv(text)
    except (InputError, csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def read_text(path: PathLike) -> str:
    with reading(path) as file:
        matches = charset_normalizer.from_bytes(file.read(), cp_isolation=ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if match is None or "\0" in (text := str(match).removeprefix("\ufeff")):
        raise InputError(f"{path} is not a text file. Save the table as CSV.")
    if not text.strip():
        raise InputError(f"{path} is empty. It needs a header line and rows of data.")
    return text


def _separator(lines: list[str]) -> str:
    if declared := re.fullmatch(r"sep=(.)", lines[0].strip("\r\n")):  # Excel's hint
        return declared[1]
    # With semicolons or tabs on every line, commas are decimal marks or text.
    body = [re.sub(r'"[^"]*"', "", line) for line in lines[len(lines) // 4 :]]
    for separator in ";\t":
        if all(separator in line for line in body) and any(separator in line for line in lines[: len(lines) // 4 + 1]):
            return separator
    if (
        "," not in lines[0]
        and not looks_numeric(lines[0])
        and all(looks_numeric(line.strip()) and " " not in line.strip() for line in lines[1:])
    ):
        return ";"  # one column, perhaps with decimal commas
    present = [separator for separator in SEPARATORS if 2 * sum(separator in line.strip() for line in body) > len(body)]
    if len(present) < 2:
        return present[0] if present else ","
    dialect = clevercsv.Detector().detect("".join(line[:2000] for line in lines[-20:]), delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter.strip() else present[0]


def _read_csv(text: str) -> Sheet:
    separator = _separator(list(islice(filter(str.strip, io.StringIO(text, newline=None)), SAMPLE_LINES)))
    if separator == " ":
        text = re.sub(r"(?m)^[ #]+| +(?=\r?$)", "", text)  # NumPy puts a # before the header
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    sample = list(islice(reader, 1000))
    width = max(map(len, sample))
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    grid = pd.read_csv(
        io.StringIO(text),
        sep=separator,
        header=None,
        names=range(width),
        index_col=False,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=separator == " " or f'{separator} "' in text[:100_000],
    ).fillna("")
    grid.index = pd.RangeIndex(1, len(grid) + 1, name="line")
    return Sheet(_table_in(grid, separator), separator)


def _table_in(grid: Any, separator: str) -> Any:
    """Drop what surrounds the table, and name its columns."""
    filled = np.column_stack([grid[column].str.strip(" \t\xa0,;").ne("").to_numpy(bool) for column in grid])
    grid, filled = grid[filled.any(axis=1)], filled[filled.any(axis=1)]
    if grid.empty:
        raise InputError("it holds only separators, and no rows.")
    top = _first_line(filled[:SAMPLE_LINES].sum(axis=1))
    names = grid.iloc[top].str.strip().str.removeprefix("# ").where(filled[top], "").tolist()
    rows = np.arange(len(grid)) >= top
    if _is_header(names, grid.iloc[top + 1 : top + SAMPLE_LINES]):
        rows[top] = False
        if not all(map(looks_numeric, names)):
            rows &= ~grid.eq(grid.iloc[top]).all(axis=1).to_numpy()  # the header again, further down
        names = _aligned(names, grid[rows], filled[rows], separator)
    else:
        names = [""] * len(names)
    if not rows.any():
        raise InputError("it has a header but no rows of data.")
    used = [at for at, name in enumerate(names) if name or filled[rows, at].any()]
    if not any(names):  # columns are known by their places alone
        used = list(range(used[0], used[-1] + 1))
    return grid.iloc[rows, used].set_axis(
        distinct_names([names[at] or f"column {number}" for number, at in enumerate(used, 1)]), axis="columns"
    )


def _aligned(names: list[str], rows: Any, filled: Any, separator: str) -> list[str]:
    """The names over the cells that they belong to. A row that does not fit them is an error."""
    width = max(at for at, name in enumerate(names, 1) if name)
    lengths = filled.shape[1] - filled[:, ::-1].argmax(axis=1)
    one_more = len(rows) and lengths.max() == np.median(lengths) == width + 1
    named_rows = not all(map(looks_numeric, rows[0].head(SAMPLE_LINES))) or rows[0].head(2).tolist() == ["1", "2"]
    if one_more and named_rows and names[0] and rows[0].is_unique:
        return ["rownames", *names[:-1]]  # as R writes a table
    if (wrong := lengths != width if separator == " " else lengths > width).any():
        raise InputError(
            f"line {rows.index[wrong][0]} has {lengths[wrong][0]} cells, but the header has {width} names. Name every "
            "column, and quote any cell that holds the separator."
        )
    return names


def _first_line(counts: Any) -> int:
    """Where the table begins, given how many cells of each line are filled. A title fills far fewer than a row."""
    usual = np.median(counts)
    top = int(np.argmax(counts > usual / 2))
    return top + next((skip for skip, count in enumerate(counts[top : top + 3]) if count >= usual - 1), 0)


def _is_header(cells: list[str], below: Any) -> bool:
    """A line is data only if it has numbers, and each of its cells looks like those below it."""
    if cells == [str(at) for at in range(max(len(cells), 3))] or not any(map(looks_numeric, cells)):
        return True
    if _is_series(cells) and len(below) and not _is_series(below.iloc[0].tolist()):
        return True
    for cell, column in zip(cells, below, strict=True):
        if tidy(cell) not in GAP_WORDS and not looks_numeric(cell):
            others = below[column].str.strip().tolist()
            if 2 * sum(map(looks_numeric, others)) > len(others) or (
                cell not in others and 4 * len(set(others)) < len(others)
            ):
                return True
    return False


def _is_series(cells: list[str]) -> bool:
    """Whether a line is a name and then evenly rising whole numbers, such as years or wavelengths."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    steps = set(np.diff(numbers).tolist())
    return 2 <= len(numbers) < len(cells) and len(steps) == 1 and min(steps) > 0 and min(numbers) >= 100


def distinct_names(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    taken, result = set(names), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result
