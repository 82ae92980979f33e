"""The card that shows how a table was read."""

import math
from typing import Any

import numpy as np

from neurode.errors import listing
from neurode.studio.controls import button, card, row
from neurode.studio.pages.table.question import Question, in_page_terms
from neurode.studio.readouts import Table, Text
from neurode.studio.worker import Action
from neurode.views.reports import values_of
from neurode.workflows.study import account_of

FIRST_ROWS, MOST_COLUMNS, MOST_LETTERS = 6, 100, 200
BINS = 12


class Preview:
    def __init__(self, download: Action) -> None:
        with card("How it was read") as reading:
            self._summary, self._remarks = Text().classes("lead"), Text().classes("remark")
            self._columns = Table(numeric=False).classes("columns")
        with card("Its first rows") as rows:
            self._rows = Table()
            with row():
                button("Download the table", download, icon="download")
        self.cards = [reading, rows]

    def show(self, question: Question) -> None:
        targets = question.request.targets
        if question.forecasts:
            series, clock = question.series, question.series.clock
            plan = f"{listing(targets)} will be forecast, in the order of {repr(clock) if clock else 'the rows'}."
            uses = dict.fromkeys(question.columns, "left out") | dict.fromkeys(series.inputs, "input")
            uses |= _left_out(series.account) | {str(clock): "time"}
            self._show(question, plan, series.remarks, uses | dict.fromkeys(targets, "target"))
            return
        study = question.study
        plan = f"Predicting {listing(targets, most=3)} is {study.task.kind}: {study.task.reason}."
        self._show(question, plan, study.remarks, _left_out(study.account) | dict.fromkeys(targets, "target"))

    def show_problem(self, question: Question, problem: str) -> None:
        self._describe(question, "", [problem])
        self._columns.show([], [])

    def _show(self, question: Question, plan: str, remarks: list[str], uses: dict[str, str]) -> None:
        names, labels = question.columns, question.request.categorical
        listed = sorted(names, key=lambda name: uses.get(name) != "target")[:MOST_COLUMNS]
        readable = [name for name in listed if not uses.get(name, "").startswith("left out")]
        frame = question.sheet.without_footer().typed(readable, text=labels)
        kinds = account_of(question.sheet, frame, {})["columns"]
        rows = [[name, uses.get(name, "input"), kinds.get(name, ""), *_content(frame.get(name))] for name in listed]
        rows += [[f"and {len(names) - len(listed):,} more", *[""] * 5]] * (len(names) > len(listed))
        marked = [at for at, name in enumerate(listed) if uses.get(name) == "target"]
        self._columns.show(["Column", "Use", "Kind", "Values", "Spread", "Gaps"], rows, marked)
        self._describe(question, plan, remarks)

    def _describe(self, question: Question, plan: str, remarks: list[str]) -> None:
        cells = question.sheet.cells
        how = account_of(question.sheet, cells.iloc[:, :0], {})["how"]
        size = f"{len(cells):,} rows and {cells.shape[1]:,} column{'s' * (cells.shape[1] != 1)}"
        self._summary.show(f"{question.upload.name} has {size}{f' ({how})' * bool(how)}. {plan}")
        self._remarks.show("\n".join(map(in_page_terms, remarks)))
        first = cells.iloc[:FIRST_ROWS, :MOST_COLUMNS].astype(object)
        rows = first.where(first.notna(), "").itertuples()
        self._rows.show([cells.index.name, *first], ([str(cell)[:MOST_LETTERS] for cell in row] for row in rows))


def _left_out(account: dict[str, Any]) -> dict[str, str]:
    return {name: f"left out: {why}" for name, why in account["left_out"].items()}


def _content(column: Any) -> list[str]:
    if column is None or (known := column.dropna()).empty:
        return ["", "", ""]
    return [values_of(column)[:MOST_LETTERS], _spread(known), f"{len(column) - len(known):,}"]


def _spread(known: Any) -> str:
    """A histogram in block letters."""
    if known.dtype.kind in "fmM":
        places = ((known - known.min()) / (known.max() - known.min())).fillna(0.5).to_numpy(float)
        counts = np.histogram(places, BINS, (0, 1))[0]
    else:
        counts = known.value_counts().to_numpy()[:BINS]
    return "".join("▁▂▃▄▅▆▇"[math.ceil(6 * count / counts.max())] for count in counts)
