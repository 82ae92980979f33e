"""Using a saved model: predicting, evaluating and describing it."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from neurode import catalog
from neurode.data.cells import looks_numeric
from neurode.data.tables import Sheet, distinct_names, read_sheet
from neurode.errors import InputError
from neurode.formats.nrd import load_with_notes
from neurode.network.network import Network
from neurode.workflows.scoring import score
from neurode.workflows.task import TASKS, Task, examples, find_targets, paired


@dataclass(frozen=True)
class Predictions:
    table: Any  # the input's cells, then the new columns
    remarks: list[str]

    def csv(self) -> str:
        """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
        table = self.table.copy()
        for name in table.select_dtypes(exclude=["number", "bool"]):
            risky = table[name].astype(str).str.match(r"\s*[-=+@]|[\t\r]")
            table.loc[risky, name] = table.loc[risky, name].map(_inert)
        return table.to_csv(index=False, header=[_inert(name) for name in table], lineterminator="\n")


def _inert(text: str) -> str:
    runs = text.startswith(("\t", "\r")) or (text.lstrip().startswith(("=", "+", "-", "@")) and len(text.strip()) > 1)
    return f"'{text}" if runs and not looks_numeric(text) else text


def _estimator(path: Path) -> tuple[Any, dict[str, Any]]:
    model, notes = load_with_notes(path)
    if catalog.task_of(model) not in TASKS:
        remedy = "Use neurode recall." if hasattr(model, "recall") else "Use it from Python, after neurode.load."
        raise InputError(f"{path} holds a {type(model).__name__}, which does not predict a column. {remedy}")
    return model, notes


def _columns(model: Any, sheet: Sheet, targets: list[str]) -> tuple[list[str], list[str]]:
    """The model's inputs, and those of them that are text. A model without names takes the columns in order."""
    encoding = model.fitted_.encoding
    names = encoding.names or [name for name in sheet.cells if name not in targets]
    if len(names) != len(encoding.categories):
        raise InputError(
            f"The model has no column names and takes {len(encoding.categories)} inputs in order, but the file has "
            f"{len(names)}."
        )
    return names, [name for name, levels in zip(names, encoding.categories, strict=True) if levels]


def _select(sheet: Sheet, names: list[str], text: list[str]) -> Any:
    """These columns under the model's names for them, read as the types that it was trained on."""
    own = dict(zip(names, sheet.find(names), strict=True))
    return sheet.typed(own.values(), text={own[name] for name in text}).set_axis(list(own), axis="columns")


def labelled_rows(sheet: Sheet, inputs: list[str], text: list[str], task: Task, remarks: list[str]) -> tuple[Any, Any]:
    sheet = examples(sheet, remarks)
    cells = sheet.cells.rename(columns=dict(zip(sheet.find(task.targets), task.targets, strict=True)))
    y = task.truth(replace(sheet, cells=cells))
    return paired(_select(sheet, inputs, text), y, remarks), y


def predict_file(
    model_path: Path, path: Path, interval: float | None = None, probabilities: bool = False
) -> Predictions:
    (model, _), sheet = _estimator(model_path), read_sheet(path)
    for option, method in {
        "--probabilities": probabilities and "predict_proba",
        "--interval": interval is not None and "predict_interval",
    }.items():
        if method and not hasattr(model, method):
            raise InputError(
                f"This {type(model).__name__} has no {option}. The model mlp has probabilities for classes, and "
                "intervals for numbers."
            )
    X = _select(sheet, *_columns(model, sheet, list(sheet.targets)))
    results = {"prediction": model.predict(X)}
    if interval is not None:
        results["low"], results["high"] = model.predict_interval(X, interval)
    if probabilities:
        results["probability"] = model.predict_proba(X)
    new = {}
    for name, values in results.items():
        if values.ndim == 1:
            new[name] = values
        else:
            by_class = name == "probability" and results["prediction"].ndim == 1
            parts = model.classes_ if by_class else model.fitted_.targets.names or range(1, values.shape[1] + 1)
            new |= {f"{name}_{part}": column for part, column in zip(parts, values.T, strict=True)}
    names = distinct_names([*sheet.cells.columns, *new])
    remarks = [
        f"The file already has a column {old!r}, so the new one is {name!r}."
        for old, name in zip(new, names[-len(new) :], strict=True)
        if old != name
    ]
    if outside := int(model.outside_range(X).sum()):
        remarks.append(
            f"{outside:,} of {len(X):,} rows lie outside the training range, so their predictions are less certain."
        )
    return Predictions(
        pd.concat([sheet.cells, pd.DataFrame(new, sheet.cells.index)], axis=1).set_axis(names, axis="columns"), remarks
    )


def evaluate_file(model_path: Path, path: Path, targets: list[str]) -> dict[str, Any]:
    (model, notes), sheet = _estimator(model_path), read_sheet(path)
    known = notes.get("targets") or model.fitted_.targets.names
    found = find_targets(sheet, targets or known or [])
    one_hot, one_label = bool(notes.get("one_hot")), is_classifier(model) and not model.fitted_.targets.several
    task = Task(
        "classification" if is_classifier(model) else "regression", known if one_hot and not targets else found, one_hot
    )
    if len(found) != (expected := len(known) if known else 1 if one_label else model.fitted_.targets.outputs):
        raise InputError(f"The model has {expected} targets, but {len(found)} are named. Give --target once for each.")
    remarks: list[str] = []
    X, y = labelled_rows(sheet, *_columns(model, sheet, found), task, remarks)
    return {"task": task.kind, "rows": len(X), "metrics": score(model, X, y), "remarks": remarks}


def describe_file(path: Path) -> dict[str, Any]:
    model, notes = load_with_notes(path)
    networks = [model] if isinstance(model, Network) else getattr(model, "networks_", ())
    facts: dict[str, Any] = {
        "kind": type(model).__name__,
        "networks": dict(Counter(map(str, networks))),
        "weights": int(model.mask.sum()) if isinstance(model, Network) else model.n_weights_,
        "choice": getattr(model, "choice_", None),
    }
    if catalog.task_of(model) in TASKS:
        encoding, scaling = model.fitted_.encoding, model.fitted_.encoding.scaling
        ranges = (
            [low, high] if low <= high else [] for low, high in np.column_stack([scaling.low, scaling.high]).tolist()
        )
        columns = [{"categories": levels} if levels else {"range": next(ranges)} for levels in encoding.categories]
        facts |= {
            "inputs": dict(zip(encoding.names or map(str, range(1, len(columns) + 1)), columns, strict=True)),
            "targets": notes.get("targets") or model.fitted_.targets.names,
            "classes": model.classes_.tolist() if is_classifier(model) else None,
            "training": notes or None,
        }
    return facts
