"""The main job: train on a table, report an honest error, and save the model."""

import time
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from neurode import catalog
from neurode.data.splits import Deck, identical_rows
from neurode.data.tables import Sheet, read_sheet
from neurode.engine.cpu import Array
from neurode.errors import InputError, unknown
from neurode.files import check_output
from neurode.formats.nrd import save
from neurode.workflows.scoring import Metrics, constant_guess, score
from neurode.workflows.task import Task, find_targets, useful_inputs, with_targets
from neurode.workflows.using import labelled_rows

TEST_SHARE = 0.2
FEWEST_TO_SPLIT = 20  # distinct rows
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
    check_output(out or _free_name(path), inputs=[path, request.test])
    model, outcome = train_sheet(sheet, request)
    out = out or _free_name(path)
    save(model, out, notes=vars(outcome))
    outcome.model_file = str(out)
    return outcome


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.stem}{f'-{number}' if number > 1 else ''}.nrd") for number in count(1))
    return next(name for name in names if not (name.exists() or name.is_symlink()))


def train_sheet(sheet: Sheet, request: Request) -> tuple[Any, Outcome]:
    started, remarks = time.monotonic(), list[str]()
    targets, ignored = find_targets(sheet, request.targets), sheet.find(request.ignore)
    group = sheet.find([request.group]) if request.group else []
    wanted = [name for name in sheet.cells if name in targets or name not in ignored + group]
    frame = with_targets(sheet.typed(wanted), targets, remarks)
    task = Task.choose(frame[targets], request.task)
    X, y = frame[useful_inputs(frame.drop(columns=targets), remarks)], task.truth(frame)
    groups = (
        pd.factorize(sheet.typed(group, text=group).loc[frame.index, group[0]], use_na_sentinel=False)[0]
        if group
        else None
    )
    blank = _estimator(request, task)

    def fit(rows: Array) -> Any:
        return clone(blank).fit(X.iloc[rows], y.iloc[rows], groups=None if groups is None else groups[rows])

    everything = np.arange(len(X))
    if request.test:
        kept, measured_on = everything, "test file"
        text = list(X.select_dtypes(exclude="number"))
        X_test, y_test = labelled_rows(read_sheet(request.test), list(X), text, task, remarks)
        if repeats := np.isin(_hashes(X_test), _hashes(X)).sum():
            remarks.append(
                f"{repeats:,} of the test rows have the same inputs as a training row, which flatters the error."
            )
    else:
        kept, held = _split(X, y, task, groups, request.seed)
        X_test, y_test, measured_on = (
            X.iloc[held],
            y.iloc[held],
            "held-out rows" if len(kept) < len(X) else "training rows",
        )

    model = measured = fit(kept)
    refitted = False
    if len(kept) < len(X) and measured.stop_reason_ != "interrupted":
        model = fit(everything)
        refitted = model.stop_reason_ != "interrupted"
        model = model if refitted else measured
    if model.stop_reason_ == "interrupted" or (len(kept) < len(X) and not refitted):
        remarks.append("Training was interrupted. The saved model is the one that these figures describe.")
    outcome = Outcome(
        task=task.kind,
        task_reason=task.reason,
        targets=targets,
        one_hot=task.one_hot,
        rows=len(X),
        features=X.shape[1],
        inputs=list(X),
        measured_on=measured_on,
        measured_rows=len(X_test),
        metrics=score(measured, X_test, y_test),
        baselines=_baselines(task, X.iloc[kept], y.iloc[kept], X_test, y_test),
        importances=dict(sorted(zip(X, measured.importances(X_test).tolist(), strict=True), key=lambda pair: -pair[1])),
        choice=model.choice_,
        refitted=refitted,
        remarks=remarks,
        seconds=time.monotonic() - started,
    )
    return model.set_params(verbose=False), outcome


def _estimator(request: Request, task: Task) -> Any:
    model = catalog.find(request.model, task.kind).load()(random_state=request.seed, verbose=request.verbose)
    for name in request.settings:
        if name not in model.get_params():
            raise InputError(unknown(f"setting of {type(model).__name__}", name, model.get_params()))
    return model.set_params(**request.settings)


def _hashes(frame: Any) -> Array:
    numbers = frame.select_dtypes("number").astype(np.float64) + 0.0  # adding zero turns -0.0 into 0.0
    text = frame.select_dtypes(exclude="number").astype(object)
    return pd.util.hash_pandas_object(pd.concat([numbers, text], axis=1), index=False).to_numpy()


def _split(X: Any, y: Any, task: Task, groups: Array | None, seed: int) -> tuple[Array, Array]:
    """The rows to train on and those to measure on: all of them for both, if too few are distinct."""
    everything = np.arange(len(X))
    strata = pd.factorize(y)[0] if task.kind == "classification" and y.ndim == 1 else None
    if groups is None:
        groups = identical_rows(_hashes(X), _hashes(pd.DataFrame(y))[:, None])
        if groups.max() + 1 < FEWEST_TO_SPLIT:
            return everything, everything
    elif not groups.any():
        raise InputError(
            "The --group column has one value in every row, so no group can be held out. Name another column."
        )
    kept, held = Deck.deal(groups, strata, seed).split(TEST_SHARE)
    if strata is not None and len(set(strata)) > 1 == len(set(strata[kept])):
        raise InputError("Holding groups out leaves only one class to train on. Add groups, or leave out --group.")
    return kept, held


def _baselines(task: Task, X: Any, y: Any, X_test: Any, y_test: Any) -> dict[str, Metrics]:
    classify = task.kind == "classification"
    linear = catalog.find("mlp", task.kind).load()(
        (), solver="lbfgs", alpha=1.0 if classify else 0.01, max_iter=200, early_stopping=False, random_state=0
    )
    weights = np.random.default_rng(0).random(len(X)) < BASELINE_ROWS / len(X)
    linear.fit(X, y, sample_weight=weights)
    return {"linear": score(linear, X_test, y_test), "constant": constant_guess(classify, y, y_test)}
