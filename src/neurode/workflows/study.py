"""A table made ready for learning: which columns go in, which are left out and why, and what to look out for."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from neurode.data import suspects
from neurode.data.dates import moments
from neurode.data.encoding import MAX_CATEGORIES
from neurode.data.sheets import Sheet
from neurode.engine.cpu import Array
from neurode.errors import InputError, listing, unknown
from neurode.workflows.examples import Examples
from neurode.workflows.request import Request
from neurode.workflows.task import Task, find_targets, observations, paired

MAX_LABELS = 10_000  # in one input column
IN_ORDER = 0.98  # the share of steps that must go one way in a table that is sorted by time
_KINDS = {"f": "number", "M": "date", "m": "time"}


@dataclass(frozen=True)
class Study:
    task: Task
    examples: Examples
    account: dict[str, Any]  # how the file was read, as JSON
    remarks: list[str]

    @classmethod
    def of(cls, sheet: Sheet, request: Request, numbers: Array | None = None) -> Self:
        """If the sheet is a sample of a file, `numbers` tells which rows it has."""
        remarks: list[str] = []
        sheet = observations(sheet, remarks)
        targets = find_targets(sheet, request.targets)
        labels = set(targets) & set(named(sheet, request.categorical))
        task = Task.choose(sheet, targets, request.task or ("classification" if labels else None))
        y, group = task.truth(sheet), sheet.find([request.group] if request.group else [])
        X, left_out = inputs_of(sheet, request, [*targets, *group], remarks, numbers)
        X = paired(X, y, remarks)
        remarks += suspects.missing_codes(pd.concat([X, y], axis=1) if task.kind == "regression" else X)
        for name in suspects.giveaways(X, y, task.kind == "classification") if y.ndim == 1 else ():
            remarks.append(
                f"The column {name!r} alone gives the target away. If it is not known before the target is, the error "
                "below is too good to be true: leave it out with --ignore."
            )
        remarks += [] if group or request.test else suspects.owners(X)
        groups = pd.factorize(sheet.typed(group, text=group).loc[y.index, group[0]])[0] + 1 if group else None
        clock, times = _time_order(X, request)
        account = account_of(sheet, X, left_out | dict.fromkeys(group, "the --group")) | {"ordered_by": clock}
        return cls(task, Examples(X, y, groups, times), account, remarks)


def named(sheet: Sheet, asked: list[str]) -> list[str]:
    """The columns that an option names. One name may list several, with commas."""
    return find_targets(sheet, asked) if asked else []


def inputs_of(
    sheet: Sheet, request: Request, others: list[str], remarks: list[str], numbers: Array | None = None
) -> tuple[Any, dict[str, str]]:
    """The `usable_columns`, of which there must be one at least."""
    frame, left_out = usable_columns(sheet, request, others, remarks, numbers)
    if frame.columns.empty:
        raise InputError(" ".join(["No column is left to learn from.", *remarks, "Add columns of numbers or labels."]))
    return frame, left_out


def usable_columns(
    sheet: Sheet, request: Request, others: list[str], remarks: list[str], numbers: Array | None = None
) -> tuple[Any, dict[str, str]]:
    """The columns to learn from, and the reason for each that is neither among them nor among the `others`."""
    labels = named(sheet, request.categorical)
    left_out = dict.fromkeys(named(sheet, request.ignore), "as asked")
    kept = {*labels, *named(sheet, request.keep)}
    unused = {*others, *sheet.targets, *left_out}
    frame = sheet.typed([name for name in sheet.cells if name not in unused], text=set(labels))
    empty = list(frame.columns[frame.isna().all()])
    alone = frame.shape[1] - len(empty) == 1
    unique = [
        name for name in frame if name not in kept and suspects.is_identifier(_unsampled(frame[name], numbers), alone)
    ]
    if empty:
        remarks.append(f"Left out as empty: {listing(empty)}.")
    if unique:
        remarks.append(f"Left out as identifiers or free text: {listing(unique)}. --keep overrules.")
    frame = frame.drop(columns=empty + unique)
    for name, count in frame.select_dtypes("string").nunique().items():
        if count > MAX_LABELS:
            raise InputError(
                f"Column {name!r} has {count:,} categories, and the limit is {MAX_LABELS:,}. Leave it out with "
                "--ignore, or name it in --group if it says whose row it is."
            )
        if count > MAX_CATEGORIES:
            remarks.append(f"{name!r} has {count:,} categories. All but the {MAX_CATEGORIES} commonest count as one.")
    return frame, left_out | dict.fromkeys(empty, "empty") | dict.fromkeys(unique, "an identifier or free text")


def _unsampled(column: Any, numbers: Array | None) -> Any:
    """A column that counts the rows of a file, as if it counted those of the sample."""
    if numbers is None or column.dtype.kind != "f" or np.ptp(column.to_numpy() - numbers) != 0:
        return column
    return column - numbers + np.arange(len(numbers))


def clock_of(X: Any, name: str) -> Any:
    """Each row's time, by a column or by its line."""
    if name not in X:
        return X.index.to_series()
    return (moments(X, name) if X[name].dtype.kind == "M" else X[name]).ffill().bfill()


def account_of(sheet: Sheet, inputs: Any, left_out: dict[str, str]) -> dict[str, Any]:
    habits = sheet.habits
    how = [*sheet.notes, *["decimal comma"] * (habits.mark == ","), *[f"dates {habits.order}"] * bool(habits.order)]
    how += [f"{listing(habits.missing)} as missing"] * bool(habits.missing)
    return {
        "how": ", ".join(how),
        "columns": {name: _KINDS.get(kind.kind, "category") for name, kind in inputs.dtypes.items()},
        "left_out": left_out,
        "habits": {"mark": habits.mark, "order": habits.order, "missing": list(habits.missing)},
    }


def _time_order(X: Any, request: Request) -> tuple[str | None, Array | None]:
    """What shows that the rows are in time order, if anything does, and each row's rank in time."""
    if request.split not in (None, "random", "end"):
        raise InputError(unknown("split", request.split, ["random", "end"]))
    if request.split == "end" and request.group:
        raise InputError("--split end holds out the last rows, and --group whole groups. Give one of the two.")
    if request.split == "random" or request.group:
        return None, None
    dated = [name for name, kind in X.dtypes.items() if kind.kind == "M"]
    timed = [
        name for name, kind in X.dtypes.items() if kind.kind == "m" or (kind.kind == "f" and suspects.names_time(name))
    ]
    for name in dated + timed if X.shape[1] > 1 or dated or request.split else ():
        ranks = clock_of(X, name).rank(method="dense")
        steps = ranks.diff().dropna()
        steps = steps[steps != 0]
        fewest = 3 if name in timed and suspects.counts_years(X[name]) else 9
        in_order = len(steps) >= fewest and max((steps > 0).mean(), (steps < 0).mean()) >= IN_ORDER
        # Hours of the day also rise step by step, but they come round again.
        if (in_order and abs(ranks.corr(ranks.index.to_series().rank())) > 0.95) or (request.split and name in dated):
            return name, ranks.to_numpy(int)
    return ("line", pd.RangeIndex(len(X)).to_numpy()) if request.split else (None, None)
