"""A table as a series: its rows put in time order, on even steps."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from neurode.data import suspects
from neurode.data.dates import moments
from neurode.data.sheets import Sheet
from neurode.data.timeline import Timeline, timeline
from neurode.engine.cpu import Array
from neurode.errors import InputError
from neurode.workflows.request import Request
from neurode.workflows.scoring import Metrics, regression
from neurode.workflows.study import usable_columns
from neurode.workflows.task import finite


@dataclass(frozen=True, eq=False)
class Recording:
    """Data frames with a row for each step. A step that the file lacks is all gaps."""

    y: Any
    X: Any  # None without inputs
    lines: Any  # the file's line for each step, or a gap
    line: Timeline | None = None

    def __len__(self) -> int:
        return len(self.y)

    def between(self, start: int, stop: int | None) -> Self:
        X = None if self.X is None else self.X.iloc[start:stop]
        return replace(self, y=self.y.iloc[start:stop], X=X, lines=self.lines.iloc[start:stop])

    @property
    def first(self) -> int:
        """The first step by which every signal has had a value. Filling gaps before that would draw on the future."""
        return int(np.max(pd.concat([self.y, self.X], axis=1).notna().to_numpy().argmax(axis=0), initial=0))

    @property
    def end(self) -> int:
        """The step after the last measured output."""
        return int(np.flatnonzero(self.y.notna().any(axis=1)).max(initial=-1)) + 1

    @property
    def gaps(self) -> int:
        return int(self.y.isna().any(axis=1).sum())

    def times(self, start: int, stop: int) -> Any:
        """Of these steps, which may lie beyond the end. Without a clock they are counted from 1."""
        places = self.y.index[0] + np.arange(start, stop)
        return self.line.times(places) if self.line else pd.Index(places + 1)


def find_clock(sheet: Sheet, others: list[str], group: list[str]) -> str | None:
    """The first column of dates, or else one of times, or of numbers named for time, that does not come round again."""
    frame = sheet.typed([name for name in sheet.cells if name not in others + group])
    kinds = {name: kind.kind for name, kind in frame.dtypes.items() if frame[name].notna().any()}
    for name in (name for name, kind in kinds.items() if kind == "M"):
        return name
    for name, kind in kinds.items():
        if kind == "m" or (kind == "f" and suspects.names_time(name)):
            column = frame[name].dropna()
            steps = (column.groupby(sheet.cells[group[0]]).diff() if group else column.diff()).dropna()
            steps = steps.to_numpy(np.float64) if kind == "f" else steps.dt.total_seconds().to_numpy()
            if (
                len(steps)
                and max((steps > 0).mean(), (steps < 0).mean()) > 0.98
                and abs(np.sign(steps).sum()) >= len(steps) - 2
            ):
                return name
            if column.is_unique and not group and len(steps):
                return name
    return None


def read_clock(sheet: Sheet, clock: str) -> Any:
    """With the times of day, if the next column has them."""
    at = sheet.cells.columns.get_loc(clock)
    frame = sheet.typed(sheet.cells.columns[at : at + 2])
    if frame[clock].dtype.kind not in "fiMm":
        raise InputError(f"Column {clock!r} holds neither dates nor numbers. Name another with --date.")
    if frame[clock].dtype.kind in "fi":
        return finite(frame[[clock]].astype(np.float64))[clock]
    return moments(frame, clock) if frame[clock].dtype.kind == "M" else frame[clock]


def read_inputs(sheet: Sheet, request: Request, others: list[str], remarks: list[str]) -> tuple[Any, dict[str, str]]:
    """The columns that may drive the outputs, of which there may be none, and why others are left out."""
    frame = sheet.typed([name for name in sheet.cells if name not in others])
    timed = [name for name, kind in frame.dtypes.items() if kind.kind in "mM"]
    X, left_out = usable_columns(sheet, request, [*others, *timed], remarks)
    return (frame[[]], {}) if X.columns.empty else (X, left_out)


def recordings(y: Any, X: Any, clock: Any, groups: Any, remarks: list[str]) -> list[Recording]:
    """`y`, `X`, and `clock` and `groups` unless they are None, all have the file's lines as their index."""
    lines = y.index if clock is None else clock.dropna().index
    if len(lines) < len(y):
        remarks.append(f"{len(y) - len(lines):,} rows have no {clock.name!r}, and are left out.")
    for frame in (y, X):
        finite(frame)
    result = []
    for own in [lines] if groups is None else lines.groupby(pd.factorize(groups[lines])[0]).values():
        line = None if clock is None else timeline(clock[own])
        places = line.places if line else np.arange(len(own))
        parts = [
            each.set_axis(places).reindex(range(places.max() + 1))
            for each in (y.loc[own], X.loc[own], pd.Series(own, dtype="Int64"))
        ]
        result.append(Recording(parts[0], parts[1] if X.shape[1] else None, parts[2], line))
    return result


def measured(recording: Recording) -> Recording:
    """From where every signal has begun to the last measured output."""
    if recording.y.isna().all().any():
        empty = recording.y.columns[recording.y.isna().all()][0]
        raise InputError(f"Column {empty!r} has no values in a recording. Name another target, or remove those rows.")
    return recording.between(recording.first, max(recording.end, recording.first + 1))


def remark_on_gaps(parts: list[Recording], remarks: list[str]) -> int:
    if gaps := sum(part.gaps for part in parts):
        remarks.append(
            f"{gaps:,} of {sum(map(len, parts)):,} steps are gaps. They are filled from the past, and never scored."
        )
    if holes := sum(
        int((part.X.isna().any(axis=1) & part.lines.notna()).sum()) for part in parts if part.X is not None
    ):
        remarks.append(f"{holes:,} rows lack an input, and keep its last value.")
    return gaps


def scored(truth: Any, predicted: Array) -> Metrics:
    """The figures over the steps at which every output was measured."""
    known = truth.notna().all(axis=1).to_numpy()
    if not known.any():
        raise InputError("No measured step is left to score, after those that the model needs for a start. Give more.")
    return regression(truth[known], predicted.reshape(truth.shape)[known])
