"""Forecasting a column of a file, with a backtest beside the naive forecasts."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from neurode import catalog
from neurode.data import suspects
from neurode.data.sheets import Sheet
from neurode.data.tables import read_sheet
from neurode.engine.cpu import Array
from neurode.errors import InputError, listing
from neurode.workflows.matching import like_training, select
from neurode.workflows.request import Request
from neurode.workflows.sampling import whole_sheet
from neurode.workflows.scoring import Metrics
from neurode.workflows.series import (
    Recording,
    find_clock,
    measured,
    read_clock,
    read_inputs,
    recordings,
    remark_on_gaps,
    scored,
)
from neurode.workflows.study import account_of, named
from neurode.workflows.task import find_targets, observations
from neurode.workflows.training import configured, new_model

MAX_STEPS = 1_000_000
ORIGINS = 24  # forecasts in a backtest
FEWEST_TO_TEST = 12  # measured steps


@dataclass(frozen=True)
class ForecastQuestion:
    request: Request
    steps: int | None = None
    date: str | None = None
    future: Path | None = None
    coverage: float = 0.9


@dataclass(frozen=True)
class Series:
    """What a table holds for a forecast."""

    past: Recording
    future: Any  # the inputs, or None
    steps: int
    clock: str | None
    inputs: list[str]
    account: dict[str, Any]
    remarks: list[str]


@dataclass(frozen=True)
class Backtest:
    origins: list[int]
    forecasts: Array  # (origins, steps, targets)
    facts: dict[str, Any]


@dataclass(frozen=True)
class Forecast:
    model: Any
    past: Recording
    future: Any  # the inputs, or None
    table: Any
    backtest: Backtest | None
    facts: dict[str, Any] = field(repr=False)


def read_series(sheet: Sheet, question: ForecastQuestion) -> Series:
    request, remarks = question.request, list[str]()
    sheet = observations(sheet, remarks)
    targets, ignored = find_targets(sheet, request.targets), named(sheet, request.ignore)
    clock = sheet.find([question.date])[0] if question.date else find_clock(sheet, targets + ignored, [])
    y = sheet.typed(targets, numbers=targets)
    X, left_out = read_inputs(sheet, request, [*targets, *filter(None, [clock])], remarks)
    (whole,) = recordings(y, X, read_clock(sheet, clock) if clock else None, None, remarks)
    future, steps = _future(whole, question, sheet, clock, remarks)
    past = measured(replace(whole, X=None if future is None else whole.X[list(future)]))
    remarks += suspects.missing_codes(pd.concat([past.y, past.X], axis=1))
    remark_on_gaps([past], remarks)
    used = X[[] if future is None else list(future)]
    left_out |= {name: "its future is not known" for name in X if name not in used}
    return Series(past, future, steps, clock, list(used), account_of(sheet, used, left_out), remarks)


def forecast_file(path: Path, question: ForecastQuestion) -> Forecast:
    started = time.monotonic()
    if not 0 < question.coverage < 1:
        raise InputError(f"--interval must lie between 0 and 1, as in 0.9, not {question.coverage:g}.")
    series = read_series(whole_sheet(path, replace(question.request, model="narx")), question)
    return forecast_series(series, question, started)


def forecast_series(series: Series, question: ForecastQuestion, started: float) -> Forecast:
    request = question.request
    past, future, steps, clock, targets = series.past, series.future, series.steps, series.clock, list(series.past.y)

    blank = configured(new_model(catalog.find("narx", "series"), request).set_params(horizon=steps), request.settings)
    model = _fit(blank, past)
    backtest = None if model.stop_reason_ == "interrupted" else _backtest(blank, past, steps, question.coverage)
    ends = model.forecast_interval(steps, future, question.coverage)
    answers = dict(zip(("prediction", "low", "high"), (model.forecast(steps, future), *ends), strict=True))
    table = pd.DataFrame({clock or "step": _written(past.times(len(past), len(past) + steps))})
    for name, values in answers.items():
        for target, column in zip(targets, values.T, strict=True):
            title = name if len(targets) == 1 else f"{name}_{target}"
            table.insert(table.shape[1], title, column, allow_duplicates=True)
    facts = {
        "targets": targets,
        "rows": len(past) - past.gaps,
        "gaps": past.gaps,
        "date": clock,
        "spacing": past.line.spacing if past.line else None,
        "seasons": list(model.seasons_),
        "inputs": series.inputs,
        "steps": steps,
        "coverage": question.coverage,
        "choice": model.choice_,
        "backtest": backtest and backtest.facts,
        "verdict": _verdict(backtest.facts if backtest else None),
        "reading": series.account,
        "remarks": series.remarks,
        "seconds": time.monotonic() - started,
    }
    return Forecast(model, past, future, table, backtest, facts)


def _fit(blank: Any, past: Recording) -> Any:
    return clone(blank).fit(past.y, past.X)


def _written(times: Any) -> Any:
    """Dates as ISO 8601 text, without a time of day if none has one."""
    return times.astype(str) if times.dtype.kind in "mM" else times


def _future(
    whole: Recording, question: ForecastQuestion, sheet: Sheet, clock: str | None, remarks: list[str]
) -> tuple[Any, int]:
    """The inputs whose future is known, from a file or from the rows after the last target, and the steps ahead."""
    later = whole.between(whole.end, None)
    if question.future:
        future = _read_future(whole, question, sheet, clock)
    else:
        future = None if later.X is None else later.X.dropna(axis="columns", how="all")
        future = None if future is None or future.empty else future
    known = len(later) if future is None else len(future)
    steps = question.steps or known
    if not 1 <= steps <= MAX_STEPS:
        raise InputError(f"Say how far ahead to forecast, with --steps N, from 1 to {MAX_STEPS:,}.")
    if future is not None:
        complete = int(future.notna().all(axis=1).cummin().sum())
        if complete < steps or (question.future and known > steps):
            raise InputError(
                f"A forecast of {steps:,} steps needs {steps:,} rows of future inputs ({listing(future, most=6)}), but "
                f"there are {complete:,}. Give one complete row for each step, change --steps, or --ignore the columns."
            )
    if unused := [name for name in (() if whole.X is None else whole.X) if future is None or name not in future]:
        remarks.append(
            f"Not used, as their future is not known: {listing(unused, most=6)}. To use them, add rows for the coming "
            "steps with the target left empty, or give --future FILE."
        )
    return None if future is None else future.iloc[:steps], steps


def _read_future(whole: Recording, question: ForecastQuestion, sheet: Sheet, clock: str | None) -> Any:
    assert question.future
    account = account_of(sheet, whole.y.iloc[:, :0] if whole.X is None else whole.X, {})
    other = like_training(read_sheet(question.future, replace(question.request.reading, sheet=None)), account)
    columns = {name: kind for name, kind in account["columns"].items() if other.has(name)}
    if not columns:
        raise InputError(
            f"{question.future} has none of the inputs. Its columns are {listing(other.cells)}, and the series has "
            f"{listing(account['columns']) or 'only its target'}."
        )
    future = select(other, columns)
    if clock and other.has(clock):
        given = read_clock(other, other.find([clock])[0]).sort_values(kind="stable")
        wanted = whole.times(whole.end, whole.end + len(given))
        if len(wrong := np.flatnonzero(given.to_numpy() != wanted.to_numpy())):
            raise InputError(
                f"{question.future} must go on where the series ends, step by step. Line {given.index[wrong[0]]} has "
                f"{_written(pd.Index(given))[wrong[0]]}, where {_written(wanted)[wrong[0]]} is needed."
            )
        future = future.loc[given.index]
    return future


def _backtest(blank: Any, past: Recording, steps: int, coverage: float) -> Backtest | None:
    """Train on the first part alone, and forecast from origins through the rest."""
    held = min(max(2 * steps, len(past) // 5), len(past) // 3)
    cut, steps, y = len(past) - held, min(steps, held), past.y.to_numpy(np.float64)
    if len(past) - past.gaps < FEWEST_TO_TEST:
        return None
    try:
        model = _fit(blank, past.between(0, cut))
    except InputError:  # the first part is too short for what the user has named
        return None
    if model.stop_reason_ == "interrupted":
        return None
    origins = np.unique(np.linspace(cut, len(past) - steps, ORIGINS).round().astype(int)).tolist()
    answers = []
    for origin in origins:
        before, ahead = past.between(0, origin), past.between(origin, origin + steps)
        given = {"y_past": before.y, "X_past": before.X}
        answers.append(
            [model.forecast(steps, ahead.X, **given), *model.forecast_interval(steps, ahead.X, coverage, **given)]
        )
    forecasts, low, high = np.swapaxes(answers, 0, 1)
    rows = np.add.outer(origins, np.arange(steps))
    truth = past.y.iloc[rows.ravel()]
    if not truth.notna().all(axis=1).any():
        return None
    seasons = [each for each in (past.line.season if past.line else 0, *model.seasons_) if 1 < each <= cut]
    periods = {"naive": 1} | ({"seasonal_naive": seasons[0]} if seasons else {})
    figures: dict[str, Metrics] = {
        name: scored(truth, _repeating(past.y, rows, period)) for name, period in periods.items()
    }
    metrics = scored(truth, forecasts)
    inside = ((low <= y[rows]) & (y[rows] <= high))[~np.isnan(y[rows])]
    facts = {
        "rows": held,
        "origins": len(origins),
        "steps": steps,
        "season": periods.get("seasonal_naive"),
        "metrics": metrics,
        "baselines": figures,
        "beats": {name: metrics["rmse"] < each["rmse"] for name, each in figures.items()},
        "inside_interval": float(inside.mean()),
    }
    return Backtest(origins, forecasts, facts)


def _repeating(y: Any, rows: Array, period: int) -> Array:
    """For each origin's rows, the last value before the origin that was measured at the same phase of the period."""
    latest = y.groupby(np.arange(len(y)) % period).ffill().fillna(y.ffill()).to_numpy(np.float64)
    return latest[rows - period * (1 + np.arange(rows.shape[1]) // period)]


def _verdict(backtest: dict[str, Any] | None) -> str:
    if not backtest:
        return (
            "There was no backtest, as the series is too short or the run was cut off. Treat the forecast as a guess."
        )
    names = {name: name.replace("_", " ") for name in backtest["beats"]}
    if lost := [names[name] for name, beats in backtest["beats"].items() if not beats]:
        return f"The model does not beat the {' or the '.join(lost)} forecast, which is at least as good a guess here."
    best = min(backtest["baselines"], key=lambda name: backtest["baselines"][name]["rmse"])
    gain = 1 - backtest["metrics"]["rmse"] / backtest["baselines"][best]["rmse"]
    if gain < 0.03:
        return f"The model is level with the {names[best]} forecast: it is ahead by too little to rely on."
    return (
        f"The model beats the {' and the '.join(names.values())} forecast: "
        f"its error is {gain:.0%} below the {names[best]} one's."
    )
