"""A table's cells as the file has them, and the columns that they stand for."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from neurode.data import numerals
from neurode.data.cells import Habits, Kind, as_text, interpret, proven_order
from neurode.data.columns import has_column, match_columns, tidy
from neurode.engine.threads import Team, thread_count
from neurode.reading import Reading

TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "average", "mean", "итого"}
SAMPLE_CELLS = 6_000
MOST_FOOTER_LINES = 20


@dataclass(frozen=True)
class Sheet:
    cells: Any  # a data frame, indexed by line number. Its columns are text, unless the file has types
    habits: Habits = field(default_factory=Habits)
    notes: tuple[str, ...] = ()  # how it was read
    targets: tuple[str, ...] = ()  # the columns that the file itself marks as outputs
    partial: bool = False  # the file has more rows than these
    closing: bool = True  # these are its last
    settled: dict[str, Habits] = field(default_factory=dict)  # what other rows of the file have shown of a column

    def typed(
        self,
        names: Iterable[str] | None = None,
        text: Container[str] = (),
        numbers: Container[str] = (),
        times: Container[str] = (),
    ) -> Any:
        """The named columns, or all: numbers and dates as such, gaps as NaN, and one spelling for each label.

        Columns in `text`, `numbers` and `times` are of that kind, whatever they look like.
        """
        columns = [self.cells[name] for name in (self.cells.columns if names is None else names)]
        kinds: dict[Kind, Container[str]] = {"labels": text, "numbers": numbers, "times": times}

        def typed(cells: Any) -> Any:
            habits = self.settled.get(cells.name, self.habits)
            return interpret(cells, habits, next((kind for kind in kinds if cells.name in kinds[kind]), None))

        with Team(thread_count(None) if len(self.cells) > 10_000 and not self.partial else 1) as team:
            results = team.map(typed, columns)
        named = {cells.name: result for cells, result in zip(columns, results, strict=True)}
        return pd.DataFrame(named, index=self.cells.index, copy=False)

    def has(self, name: str) -> bool:
        return has_column(name, self.cells)

    def find(self, wanted: Iterable[str]) -> list[str]:
        """The file's own spelling of these column names."""
        return [self.cells.columns[at] for at in match_columns(list(wanted), self.cells)]

    def without_footer(self) -> Self:
        """Less any last rows that sum the others up, or hold only a remark under a column of numbers."""
        end = len(self.cells)
        while self.closing and end > max(2, len(self.cells) - MOST_FOOTER_LINES) and self._is_footer(end - 1):
            end -= 1
        return replace(self, cells=self.cells.iloc[:end]) if end < len(self.cells) else self

    def _is_footer(self, row: int) -> bool:
        filled = [(name, cell) for name, cell in self.cells.iloc[row].dropna().items() if str(cell).strip()]
        if not filled or not isinstance(word := filled[0][1], str):
            return False
        column = self.cells[filled[0][0]]
        if tidy(word).rstrip(":") in TOTALS:
            return bool((column == word).sum() == 1)
        remark = len(filled) == 1 < self.cells.shape[1] and " " in word.strip() and not word.strip()[0].isdigit()
        return remark and all(str(cell).strip()[:1] in "+-0123456789" for cell in column.head(min(row, 5)))

    def assuming(self, mark: str, order: str, missing: Sequence[str]) -> Self:
        """With the habits of another file wherever this one shows none."""
        own = self.habits
        habits = replace(own, mark=own.mark or mark, order=own.order or order, missing=(*own.missing, *missing))
        return replace(self, habits=habits)


def habits_in(sample: Sequence[Sequence[str]], separator: str, reading: Reading, mark: str = "") -> Habits:
    """What the first rows of a table show. `mark` is the one that its format always uses, if any."""
    columns = [set(column) for column in zip(*sample[: max(SAMPLE_CELLS // len(sample[0]), 3)], strict=True)]
    mark = reading.decimal or mark or numerals.proven_mark(columns)
    return Habits(separator, mark, reading.dates or "", reading.missing, bool(reading.decimal), bool(reading.dates))


def with_date_order(sheet: Sheet) -> Sheet:
    """A column whose days are all below 13 may follow another that shows their order."""
    first = sheet.cells.head(20).select_dtypes(exclude=["number", "datetime", "timedelta"])
    columns = zip(first.columns, first.astype(str).to_numpy().T, strict=True)
    dated = [name for name, cells in columns if any(map(_has_slashes, cells))]
    order = sheet.habits.order or proven_order([as_text(sheet.cells[name]) for name in dated])
    return replace(sheet, habits=replace(sheet.habits, order=order))


def _has_slashes(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip()[1:6].replace("-", "/").count("/") == 2
