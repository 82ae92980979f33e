"""What a table asks for: which columns are inputs and targets, and whether to regress or to classify."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from neurode.data.columns import GAP_WORDS, as_numbers, label, refuse_damaged, tidy
from neurode.data.sheets import Sheet
from neurode.engine.cpu import Array
from neurode.errors import InputError, listing, unknown

TASKS = ("regression", "classification")
FEW_CODES, MANY_CODES = 10, 50  # whole numbers are classes up to the first count, or the second if evenly spread
NO_TARGET = "rows have no target, and are left out."
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})([.,]0{1,2})?")


@dataclass(frozen=True)
class Task:
    kind: str
    targets: list[str]
    one_hot: bool = False  # the targets are one class, marked by a 1 in its column
    reason: str = ""

    @classmethod
    def choose(cls, sheet: Sheet, names: list[str], asked: str | None) -> Self:
        if asked not in (None, *TASKS):
            raise InputError(unknown("task", asked, TASKS))
        targets = _known(sheet.typed(names, text=names if asked == "classification" and len(names) == 1 else ()))
        if dated := [name for name, kind in targets.dtypes.items() if kind.kind in "mM"]:
            raise InputError(
                f"The target {listing(dated)} holds dates or times. Give it as a number, such as days or seconds, or "
                "use --task classification."
            )
        numeric = all(map(is_numeric_dtype, targets.dtypes))
        if asked == "regression":
            return cls(asked, names, reason="as asked")
        if len(names) == 1:
            kind, reason = _kind_of(targets.iloc[:, 0]) if numeric else ("classification", "the target is text")
            return cls(asked or kind, names, reason="as asked" if asked else reason)
        if numeric and targets.isin([0, 1]).all(axis=None):
            one_hot = bool((targets.sum(axis=1) == 1).all())
            return cls(
                "classification",
                names,
                one_hot,
                "each row has a 1 in one target" if one_hot else "the targets are 0 or 1",
            )
        if asked or not numeric:
            raise InputError(
                "Several targets must all be numbers to regress, or all 0 or 1 to classify. Train a model for each."
            )
        return cls("regression", names, reason="the targets are numbers")

    def truth(self, sheet: Sheet, like: Any = None) -> Any:
        """The targets in the form that an estimator takes, for the rows that have them.

        For a part of a file, `like` is the targets of a sample of it, whose labels are spelled as these will be.
        """
        if self.kind == "classification" and len(self.targets) == 1:
            cells = _known(sheet.typed(self.targets, text=self.targets), sheet.partial).iloc[:, 0]
            return _labels(cells) if like is None else _labels_like(cells, like)
        targets = _known(sheet.typed(self.targets, numbers=self.targets if sheet.partial else ()), sheet.partial)
        targets = finite(pd.DataFrame({name: as_numbers(targets[name]) for name in targets}, targets.index))
        return targets.idxmax(axis=1).astype(object) if self.one_hot else targets.squeeze(axis="columns")


def _known(targets: Any, may_be_none: bool = False) -> Any:
    if (known := targets.dropna()).empty and not may_be_none:
        raise InputError(f"No row has a value for {listing(targets.columns)}. Name another target.")
    return known


def _labels(cells: Any) -> Any:
    """Whole numbers if that loses nothing of how they are spelled, and otherwise the text."""
    distinct = [cell for cell in cells.unique() if tidy(cell) not in GAP_WORDS]
    if not distinct or not all(map(_WHOLE.fullmatch, distinct)):
        return cells.astype(object)
    return _whole_numbers(cells)


def _whole_numbers(cells: Any) -> Any:
    codes, distinct = pd.factorize(cells)
    gaps = np.array([tidy(cell) in GAP_WORDS for cell in distinct], bool)
    whole = np.array([bool(_WHOLE.fullmatch(cell)) for cell in distinct], bool)
    refuse_damaged(cells, np.flatnonzero(~(gaps | whole)[codes]), "whole numbers")
    numbers = [int(re.split("[.,]", cell)[0]) if fits else 0 for cell, fits in zip(distinct, whole, strict=True)]
    return pd.Series(np.array(numbers, np.int64)[codes], cells.index, name=cells.name)[whole[codes]]


def _labels_like(cells: Any, like: Any) -> Any:
    if like.dtype.kind == "i":
        return _whole_numbers(cells)
    return pd.Series(as_known(cells, like), cells.index, object, cells.name)


def _kind_of(target: Any) -> tuple[str, str]:
    counts = target.value_counts()
    if (target % 1 == 0).all() and len(counts) >= 2:
        even = counts.min() >= counts.max() / 4 and target.max() - target.min() < len(counts)
        codes = len(counts) <= (MANY_CODES if even else FEW_CODES) and len(target) >= 5 * len(counts)
        if codes or len(counts) == 2 < len(target):
            return "classification", f"the target has only {len(counts)} whole values"
    return "regression", f"the target is a number with {len(counts):,} values"


def find_targets(sheet: Sheet, asked: list[str]) -> list[str]:
    """The target columns. One name may list several, with commas."""
    names = [part.strip() for name in asked for part in ([name] if sheet.has(name) else name.split(","))]
    if not names and not sheet.targets:
        raise InputError(
            f"Name the column to predict with --target. The columns are {listing(sheet.cells.columns)}. The models "
            "som, fuzzy-art and autoencoder need none."
        )
    return list(dict.fromkeys(sheet.find(names or list(sheet.targets))))


def observations(sheet: Sheet, remarks: list[str]) -> Sheet:
    """The rows that are observations."""
    kept = sheet.without_footer()
    if len(kept.cells) < len(sheet.cells):
        remarks.append(
            f"Line {sheet.cells.index[len(kept.cells)]} and any after it are totals or remarks, and are left out."
        )
    return kept


def paired(X: Any, y: Any, remarks: list[str]) -> Any:
    """The rows of `X` that have a target."""
    if len(y) < len(X):
        remarks.append(f"{len(X) - len(y):,} {NO_TARGET}")
    return finite(X.loc[y.index] if len(y) < len(X) else X)


def finite(frame: Any) -> Any:
    numbers = frame.select_dtypes("floating")
    if len(places := np.argwhere(np.isinf(numbers.to_numpy(np.float64)))):
        name, line = numbers.columns[places[0, 1]], f"{frame.index.name} {frame.index[places[0, 0]]}"
        raise InputError(f"Column {name!r} is infinite in {line}. Correct the cell, or leave it empty.")
    return frame


def as_known(labels: Any, classes: Array) -> Array:
    """Labels as text, in the model's spelling where it knows them."""
    exact = {label(name): label(name) for name in classes}
    loose = {tidy(name): name for name in exact}
    codes, distinct = pd.factorize(np.asarray(labels, object))
    return np.array([exact.get(text) or loose.get(tidy(text), text) for text in map(label, distinct)], object)[codes]
