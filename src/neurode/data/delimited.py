"""CSV and its kin. Arrow parses stretches of the text side by side, and Python's reader the rows that it will not."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from neurode.data import fann
from neurode.data.layout import SAMPLE_LINES, Line, SheetLayout, check_width, is_empty
from neurode.data.numerals import GAPS, looks_numeric, plain_numbers
from neurode.data.sheets import Sheet, habits_in
from neurode.data.sources import Source, checked
from neurode.engine.cpu import Array
from neurode.engine.threads import in_order
from neurode.errors import InputError
from neurode.reading import SEPARATOR_NAMES, Reading

MAX_LINE = 1 << 20  # characters
STRETCH = 1 << 20  # characters that one thread parses at a time
COLUMN_BYTES = 1 << 14  # in a part of a wide table, since each column of each part has a cost of its own


def read_delimited(source: Source, reading: Reading, verbatim: bool) -> Sheet:
    """Unless `verbatim`, columns of plain numbers are converted on the way, so that their text is never all held."""
    encoding, start = _opening(source, reading)
    if sheet := _fann_data(source, encoding, start, reading):
        return sheet
    parser, blank = _prepare(source, encoding, start, reading)
    if parser.mark and not verbatim and parser.separator != " ":
        columns = enumerate(zip(*parser.layout.sample, strict=True))
        plain = (at for at, cells in columns if plain_numbers(pa.array(cells), parser.mark) is not None and any(cells))
        parser = replace(parser, numeric=frozenset(plain))
    while isinstance(cells := parser.read(parser.blocks(_stretches(source, encoding, STRETCH))), frozenset):
        parser = replace(parser, numeric=parser.numeric - cells)
    return replace(blank, cells=cells)


def delimited_parts(source: Source, reading: Reading, size: int) -> Iterator[Sheet]:
    """The same, verbatim, about `size` characters at a time. The first part settles which columns there are."""
    encoding, start = _opening(source, reading)
    if sheet := _fann_data(source, encoding, start, reading):
        yield sheet
        return
    parser, blank = _prepare(source, encoding, start, reading)
    blocks = (block for block in parser.blocks(_stretches(source, encoding, STRETCH)) if len(block.rows))
    count = min(max(size, parser.width * COLUMN_BYTES) // STRETCH, 64) or 1
    while some := list(islice(blocks, count)):
        parser = replace(parser, expected=sum(len(block.rows) for block in some))
        yield replace(blank, cells=parser.read(some))


def _opening(source: Source, reading: Reading) -> tuple[str, str]:
    """The text's encoding, and its start."""
    encoding = reading.encoding or source.encoding()
    return encoding, next(_stretches(source, encoding, MAX_LINE))


def _fann_data(source: Source, encoding: str, start: str, reading: Reading) -> Sheet | None:
    if fann.may_be(start) and fann.recognise(text := "".join(_stretches(source, encoding, STRETCH))):
        cells, targets = fann.read_cells(text)
        return Sheet(cells, habits_in([[""]], " ", reading, "."), ("FANN data",), targets)
    return None


def _prepare(source: Source, encoding: str, start: str, reading: Reading) -> tuple["_Parser", Sheet]:
    """What the start of the text shows: how to parse it, and its sheet without the cells."""
    lines = list(islice(io.StringIO(start, newline=""), 20 * SAMPLE_LINES))
    separator = reading.separator or _separator([line for line in lines if line.strip()][:SAMPLE_LINES])
    padded = f'{separator} "' in start or (separator == " " and bool(re.search(r"(?m)^ |  | \r?$", start)))
    grid = _split(lines, separator, padded)
    layout = SheetLayout.find(grid, reading.header)
    habits = habits_in(layout.sample, separator, reading)
    width = Counter(map(len, filter(None, grid[layout.start :]))).most_common(1)[0][0]
    parser = _Parser(
        layout, separator, padded, width, habits.quick_mark, source.size * len(lines) // len("".join(lines))
    )
    notes = f"{SEPARATOR_NAMES.get(separator, repr(separator))}-separated text in {encoding.replace('_', '-')}"
    return parser, Sheet(None, habits, (notes, *layout.notes))


def _stretches(source: Source, encoding: str, size: int) -> Iterator[str]:
    """The text in pieces that end with a row, which a line break inside quotes does not."""
    with source.unpacked() as file, io.TextIOWrapper(file, encoding, newline="") as stream:
        text = checked(stream.read(size))
        while text:
            parts, quotes, extra = [text], text.count('"') if '"' in text else 0, 0
            while (not extra or quotes % 2) and extra < MAX_LINE and (line := stream.readline(MAX_LINE)):
                parts.append(line)
                quotes, extra = quotes + line.count('"'), extra + len(line)
            if len(parts[-1]) >= MAX_LINE and len(parts) > 1:
                raise InputError(f"a line is longer than the limit of {MAX_LINE:,} characters. Is it a table?")
            yield "".join(parts)
            text = stream.read(size)


def _separator(lines: list[str]) -> str:
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0].strip("\r\n")):  # Excel's hint
        return declared[1]
    # With semicolons or tabs on every line, commas are decimal marks or text.
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
    top, body = bare[: len(bare) // 3 + 1], bare[len(bare) // 3 :]
    for separator in ";\t":
        if sum(separator in line for line in body) > 0.8 * len(body) and any(separator in line for line in top):
            return separator
    if (
        "," not in lines[0]
        and not looks_numeric(lines[0])
        and all(re.fullmatch(r"\S+", line.strip()) and looks_numeric(line.strip()) for line in lines[1:])
    ):
        return ";" if any("," in line for line in lines) else ","  # one column, perhaps with decimal commas
    present = [sign for sign in SEPARATOR_NAMES if 2 * sum(sign in line.strip() for line in body) > len(body)]
    if " " in present and not any(" " in line.strip() for line in top[:1] + top[-1:]):
        present.remove(" ")
    if len(present) < 2:
        return present[0] if present else ","
    from clevercsv import Detector  # slow to import, and seldom needed

    dialect = Detector().detect("".join(line[:2000] for line in lines[-20:]), delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter.strip() else present[0]


def _split(lines: Sequence[str], separator: str, padded: bool) -> list[Line]:
    if separator == " ":
        lines = [line.strip().removeprefix("#").lstrip() + "\n" for line in lines]  # NumPy puts a # before the header
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=padded or separator == " "))
    except csv.Error:
        raise InputError(
            f"a cell is longer than the limit of {csv.field_size_limit():,} characters, or a quote is never closed."
        ) from None


@dataclass(frozen=True)
class _Block:
    columns: list[Any]  # of Arrow text or numbers
    rows: Array  # which rows of its stretch these are or, once it is numbered, which lines of the file
    count: int  # of all rows in the stretch
    open_quote: bool

    def column(self, at: int) -> Any:
        return self.columns[at] if at < len(self.columns) else pa.repeat("", len(self.rows))


class _Growing:
    """An array that is added to. Room that is never written takes no memory."""

    def __init__(self, expected: int, dtype: type) -> None:
        self._room: Array = np.empty(expected * 5 // 4, dtype)
        self.count = 0

    @property
    def values(self) -> Array:
        return self._room[: self.count]

    def extend(self, more: Array) -> None:
        end = self.count + len(more)
        if end > len(self._room):
            values, self._room = self.values, np.empty(2 * end, self._room.dtype)
            self._room[: self.count] = values
        self._room[self.count : end], self.count = more, end


@dataclass(frozen=True)
class _Parser:
    layout: SheetLayout
    separator: str
    padded: bool  # spaces after a separator mean nothing, which Arrow cannot be told
    width: int  # of most rows
    mark: str
    expected: int  # rows
    numeric: frozenset[int] = frozenset()
    names: dict[int, str] = field(default_factory=dict)  # of the columns, once some rows have been read

    def blocks(self, stretches: Iterator[str]) -> Iterator[_Block]:
        line = 1
        for block in in_order(
            lambda item: self._block(item[1], 0 if item[0] else self.layout.start), enumerate(stretches)
        ):
            if block.open_quote:
                raise InputError(f"a quote in line {line + block.count - 1} is never closed. Close it, or remove it.")
            yield replace(block, rows=block.rows + line)
            line += block.count

    def read(self, blocks: Iterable[_Block]) -> Any:
        """The cells as a data frame, or else the set of `numeric` columns that turned out to hold something else."""
        numbers = {at: _Growing(self.expected, float) for at in self.numeric}
        lines = _Growing(self.expected, int)
        texts: dict[int, list[Any]] = {}
        failed = set[int]()
        for block in blocks:
            for at in range(max(len(block.columns), len(self.layout.names), max([0, *texts, *self.names]) + 1)):
                if at not in numbers:
                    texts[at] = texts.get(at) or [pa.repeat("", lines.count)]
                    texts[at].append(block.column(at))
                elif isinstance(column := block.column(at), np.ndarray):
                    numbers[at].extend(column)
                else:
                    failed.add(at)
            lines.extend(block.rows)
        columns = {at: each.values for at, each in numbers.items()}
        columns |= {at: pa.chunked_array(chunks) for at, chunks in texts.items()}
        return frozenset(failed) or self._named(columns, lines.values)

    def _named(self, columns: dict[int, Any], lines: Array) -> Any:
        def filled(at: int) -> Array:
            return np.flatnonzero(~(np.isnan(columns[at]) if at in self.numeric else np.asarray(is_empty(columns[at]))))

        if not len(lines):
            raise InputError("it has a header but no rows of data.")
        names = self._names(filled, len(columns), lines)
        if self.separator == " " and len(short := np.setdiff1d(np.arange(len(lines)), filled(max(names)))):
            raise InputError(
                f"line {lines[short[0]]} has fewer than {len(names)} cells, and spaces do not show which are missing. "
                "Write NA for each gap."
            )
        cells = {
            name: columns[at] if at in self.numeric else pd.arrays.ArrowExtensionArray(columns[at])
            for at, name in names.items()
        }
        return pd.DataFrame(cells, pd.Index(lines, name="line", copy=False), copy=False)

    def _names(self, filled: Callable[[int], Array], width: int, lines: Array) -> dict[int, str]:
        if not self.names:
            self.names.update(self.layout.name_columns(filled, width, lines))
        for at in (at for at in range(width) if at not in self.names):
            if len(rows := filled(at)):
                self.layout.name_columns(filled, width, lines)  # has its own words for a cell beyond the header
                raise InputError(
                    f"line {lines[rows[0]]} has a cell in column {at + 1}, which has no name and was empty until then. "
                    "Name every column, and quote any cell that holds the separator."
                )
        return self.names

    def _block(self, text: str, skip: int) -> _Block:
        text += "" if text.endswith(("\n", "\r")) else "\n"
        columns, marks = self._columns(text, skip)
        last = (column[-1].as_py() for column in columns if column.type == pa.string())
        open_quote = any(cell.endswith(("\n", "\r")) for cell in last) and text.count('"') % 2 == 1
        columns = columns if marks.all() else [column.filter(marks) for column in columns]
        columns += [pa.repeat("", marks.sum())] * (max(self.numeric, default=0) + 1 - len(columns))
        for at in self.numeric:
            numbers = plain_numbers(columns[at], self.mark) if columns[at].type == pa.string() else columns[at]
            columns[at] = columns[at] if numbers is None else numbers.to_numpy(zero_copy_only=False)
        return _Block(columns, np.flatnonzero(marks), len(marks), open_quote)

    def _columns(self, text: str, skip: int) -> tuple[list[Any], Array]:
        """The columns of a stretch, and marks on the rows that are data. Most stretches need never be held as text."""
        if self.numeric and not (skip or self.padded):
            with suppress(pa.ArrowInvalid):
                columns = self._parse(text, self.numeric)
                if (marks := self.layout.data_rows(columns)).all():
                    return columns, marks
        lines = list(io.StringIO(text, newline="")) if self.padded else []
        columns = _by_column(_split(lines, self.separator, True)) if self.padded else self._parse(text, frozenset())
        return columns, self.layout.data_rows(columns, skip)

    def _parse(self, text: str, numeric: frozenset[int]) -> list[Any]:
        misfits: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            misfits[row.number - 1] = row.text
            return "skip"

        names, content = [str(at) for at in range(self.width)], text.encode()
        kinds = {name: pa.float64() if at in numeric else pa.string() for at, name in enumerate(names)}
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, ignore_empty_lines=False, invalid_row_handler=None if numeric else set_aside
            ),
            pyarrow.csv.ConvertOptions(
                column_types=kinds, check_utf8=False, null_values=GAPS, decimal_point=self.mark or "."
            ),
        )
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        if not misfits:
            return columns
        others = _by_column(_split(list(misfits.values()), self.separator, False))
        odd = np.isin(np.arange(len(table) + len(misfits)), list(misfits))
        order = np.where(odd, len(table) + np.cumsum(odd), np.cumsum(~odd)) - 1
        blanks = pa.repeat("", len(table)), pa.repeat("", len(misfits))
        pairs = zip_longest(columns, others)
        return [
            pa.concat_arrays([blanks[0] if a is None else a, blanks[1] if b is None else b]).take(order)
            for a, b in pairs
        ]


def _by_column(rows: list[Line]) -> list[Any]:
    check_width(max(map(len, rows)))
    return [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")] or [pa.repeat("", len(rows))]
