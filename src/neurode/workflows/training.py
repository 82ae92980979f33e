"""The main job: train on a table, report an honest error, and save the model."""

import math
import time
import warnings
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from neurode import catalog
from neurode.data.splits import FEWEST_TO_SPLIT, Deck, identical_rows, joined
from neurode.data.tables import Sheet, read_sheet
from neurode.engine.cpu import Array
from neurode.errors import InputError, LearningWarning, unknown
from neurode.files import check_output
from neurode.formats.nrd import save
from neurode.workflows.scoring import Metrics, constant_guess, score
from neurode.workflows.task import Task, examples, find_targets, paired, useful_inputs
from neurode.workflows.using import labelled_rows

TEST_SHARE = 0.2
BASELINE_ROWS = 50_000


@dataclass(frozen=True)
class Request:
    targets: list[str] = field(default_factory=list)
    model: str = "mlp"
    task: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    test: Path | None = None
    group: str | None = None
    ignore: list[str] = field(default_factory=list)
    seed: int = 0
    verbose: bool = False


@dataclass
class Outcome:
    """What `neurode train` reports, and keeps in the model file."""

    task: str
    task_reason: str
    targets: list[str]
    one_hot: bool
    rows: int
    features: int
    inputs: list[str]
    measured_on: str  # "held-out rows", "test file" or "training rows"
    measured_rows: int
    metrics: Metrics
    baselines: dict[str, Metrics]
    importances: dict[str, float]
    choice: str
    refitted: bool
    remarks: list[str]
    seconds: float
    model_file: str | None = None


def train_file(path: Path, request: Request, out: Path | None) -> Outcome:
    """Without `out`, the model goes beside the input under a name that is not taken."""
    sheet = read_sheet(path)
    check_output(out or free_name(path), inputs=[path, request.test])
    model, outcome = train_sheet(sheet, request)
    out = out or free_name(path)
    save(model, out, notes=vars(outcome))
    outcome.model_file = str(out)
    return outcome


def free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.stem}{f'-{number}' if number > 1 else ''}.nrd") for number in count(1))
    return next(name for name in names if not (name.exists() or name.is_symlink()))


@dataclass(frozen=True)
class _Examples:
    X: Any
    y: Any
    groups: Array | None = None

    def take(self, rows: Array) -> "_Examples":
        return _Examples(self.X.iloc[rows], self.y.iloc[rows], None if self.groups is None else self.groups[rows])

    def fit(self, blank: Any) -> Any:
        groups = {"groups": self.groups} if has_fit_parameter(blank, "groups") else {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", LearningWarning)  # its `choice_` says the same, and is reported
            return clone(blank).fit(self.X, self.y, **groups)


def _read(sheet: Sheet, request: Request, remarks: list[str]) -> tuple[Task, _Examples]:
    sheet = examples(sheet, remarks)
    task = Task.choose(sheet, find_targets(sheet, request.targets), request.task)
    group = sheet.find([request.group]) if request.group else []
    unused = {*task.targets, *sheet.targets, *sheet.find(request.ignore), *group}
    y = task.truth(sheet)
    X = paired(sheet.typed([name for name in sheet.cells if name not in unused]), y, remarks)
    labels = sheet.typed(group, text=group).loc[y.index]
    groups = pd.factorize(labels[group[0]], use_na_sentinel=False)[0] if group else None
    return task, _Examples(X[useful_inputs(X, remarks)], y, groups)


def train_sheet(sheet: Sheet, request: Request) -> tuple[Any, Outcome]:
    started, remarks = time.monotonic(), list[str]()
    task, whole = _read(sheet, request, remarks)
    blank = _showing_progress(catalog.find(request.model, task.kind).load()(random_state=request.seed), request.verbose)
    blank, inputs = configured(blank, request.settings), list(whole.X)
    if request.test:
        text = list(whole.X.select_dtypes(exclude="number"))
        kept, test = whole, _Examples(*labelled_rows(read_sheet(request.test), inputs, text, task, remarks))
    else:
        kept, test = _split(whole, task, request.seed)
    if test is not whole and (repeats := np.isin(_hashes(test.X), _hashes(kept.X)).sum()):
        remarks.append(
            f"{repeats:,} of the test rows have the same inputs as a training row. The error on wholly new inputs may "
            "be larger."
        )

    model = measured = kept.fit(blank)
    if kept is not whole and measured.stop_reason_ != "interrupted":
        model = whole.fit(blank)
    if model.stop_reason_ == "interrupted":
        model = measured
        remarks.append("Training was interrupted. The saved model is the one that these figures describe.")
    importances = zip(inputs, measured.importances(test.X).tolist(), strict=True)
    outcome = Outcome(
        task=task.kind,
        task_reason=task.reason,
        targets=task.targets,
        one_hot=task.one_hot,
        rows=len(whole.X),
        features=len(inputs),
        inputs=inputs,
        measured_on="test file" if request.test else "training rows" if test is whole else "held-out rows",
        measured_rows=len(test.X),
        metrics=score(measured, test.X, test.y),
        baselines=_baselines(task, kept.X, kept.y, test.X, test.y),
        importances=dict(sorted(importances, key=lambda pair: -pair[1])),
        choice=measured.choice_,
        refitted=model is not measured,
        remarks=remarks,
        seconds=time.monotonic() - started,
    )
    return _showing_progress(model, False), outcome


def configured(model: Any, settings: dict[str, Any]) -> Any:
    for name in settings:
        if name not in model.get_params():
            raise InputError(unknown(f"setting of {type(model).__name__}", name, model.get_params()))
    return model.set_params(**settings)


def _showing_progress(model: Any, verbose: bool) -> Any:
    return model.set_params(verbose=verbose) if "verbose" in model.get_params() else model


def _hashes(frame: Any) -> Array:
    numbers = frame.select_dtypes("number").astype(np.float64) + 0.0  # adding zero turns -0.0 into 0.0
    text = frame.select_dtypes(exclude="number").astype(object)
    return pd.util.hash_pandas_object(pd.concat([numbers, text], axis=1), index=False).to_numpy()


def _split(whole: _Examples, task: Task, seed: int) -> tuple[_Examples, _Examples]:
    """The rows to train on and those to measure on: all of them for both, if too few are distinct."""
    X, y = whole.X, whole.y
    strata = pd.factorize(y)[0] if task.kind == "classification" and y.ndim == 1 else None
    groups = identical_rows(
        _hashes(X), _hashes(pd.DataFrame(y))[:, None], lambda _: math.prod(map(float, X.nunique(dropna=False)))
    )
    if whole.groups is None:
        if groups.max() + 1 < FEWEST_TO_SPLIT:
            return whole, whole
    elif whole.groups.any():
        groups = joined(whole.groups, groups)
    else:
        raise InputError("The --group column has one value in every row, so no group can be held out. Name another.")
    kept, held = Deck.deal(groups, strata, seed).split(TEST_SHARE)
    if strata is not None and len(set(strata)) > 1 == len(set(strata[kept])):
        raise InputError("Holding rows out leaves only one class to train on. Add rows or groups of the others.")
    return whole.take(kept), whole.take(held)


def _baselines(task: Task, X: Any, y: Any, X_test: Any, y_test: Any) -> dict[str, Metrics]:
    classify = task.kind == "classification"
    linear = catalog.find("mlp", task.kind).load()(
        (), solver="lbfgs", alpha=1.0 if classify else 0.01, max_iter=200, early_stopping=False, random_state=0
    )
    weights = np.random.default_rng(0).random(len(X)) < BASELINE_ROWS / len(X)
    linear.fit(X, y, sample_weight=weights)
    return {"linear": score(linear, X_test, y_test), "constant": constant_guess(classify, y, y_test)}
