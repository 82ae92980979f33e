"""Identifying a plant from a file, and running the saved model on others."""

import time
from dataclasses import dataclass, replace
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
from neurode.errors import InputError
from neurode.files import check_output
from neurode.formats.nrd import save
from neurode.reading import Reading
from neurode.workflows.matching import columns_of, like_training, select
from neurode.workflows.predicting import Predictions
from neurode.workflows.request import Request
from neurode.workflows.sampling import whole_sheet
from neurode.workflows.scoring import constant_guess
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
from neurode.workflows.training import configured, fit_and_refit, free_name, new_model

HELD_OUT = 0.2
FEWEST_TO_SPLIT = 40  # steps
SETTLING = 1_000  # steps in which a plant whose output is not given comes to rest


@dataclass(frozen=True)
class Trial:
    """A model, and a recording that it runs through freely from the step `start`."""

    recording: Recording
    start: int = 0  # or as soon after as its lags allow

    def begins(self, model: Any) -> int:
        return max(self.start, model.max_lag_)

    def free_run(self, model: Any, start: int, coverage: float | None = None) -> Any:
        before, ahead = self.recording.between(0, start), self.recording.between(start, None)
        X = None if ahead.X is None else self.recording.X.ffill().iloc[start:]
        given = {"y_past": before.y, "X_past": before.X}
        if coverage is None:
            return model.forecast(len(ahead), X, **given)
        return model.forecast_interval(len(ahead), X, coverage, **given)


@dataclass(frozen=True)
class _Parts:
    parts: list[Recording]

    def fit(self, blank: Any) -> Any:
        X = None if self.parts[0].X is None else [part.X for part in self.parts]
        return clone(blank).fit([part.y for part in self.parts], X)


@dataclass(frozen=True)
class Identified:
    facts: dict[str, Any]
    measured: Any  # the model that the figures describe,
    trial: Trial  # and the longest of the runs that they come from
    inputs: Any


def _figures(model: Any, trials: list[Trial], linear: Any = None) -> tuple[dict[str, Any], Any]:
    """The free-run and one-step errors, and the true outputs. A `linear` model runs on the same steps."""
    others = [] if linear is None else [linear]
    starts = {trial: max(trial.begins(each) for each in (model, *others)) for trial in trials}
    if not (starts := {trial: start for trial, start in starts.items() if start < len(trial.recording)}):
        longest, needed = max(len(trial.recording) for trial in trials), model.max_lag_ + 1
        raise InputError(
            f"The recording is too short: it has {longest:,} steps, and the model needs at least {needed:,}."
        )
    truth = pd.concat([trial.recording.y.iloc[start:] for trial, start in starts.items()])
    runs = [
        np.vstack([np.reshape(trial.free_run(each, start), (-1, truth.shape[1])) for trial, start in starts.items()])
        for each in (model, *others)
    ]
    steps = [model.predict_one_step(trial.recording.y, trial.recording.X)[start:] for trial, start in starts.items()]
    figures = {
        "metrics": scored(truth, runs[0]),
        "one_step": scored(truth, np.concatenate(steps)),
        "measured_rows": len(truth.dropna()),
        "baselines": {"linear": scored(truth, runs[1])} if others else {},
    }
    return figures, truth.dropna()


def identify_file(path: Path, request: Request, out: Path | None) -> Identified:
    started, remarks = time.monotonic(), list[str]()
    if request.task not in (None, "regression") or request.split not in (None, "end"):
        raise InputError("The model narx predicts numbers, and is measured on the end. Leave out --task and --split.")
    sheet = observations(whole_sheet(path, request), remarks)
    check_output(out or free_name(path), inputs=[path, request.test])
    targets = find_targets(sheet, request.targets)
    group = sheet.find(filter(None, [request.group]))
    clock = find_clock(sheet, targets + named(sheet, request.ignore + request.keep), group)
    X, left_out = read_inputs(sheet, request, [*targets, *group, *filter(None, [clock])], remarks)
    notes = {
        "targets": targets,
        "clock": clock,
        "group": group,
        "reading": account_of(sheet, X, left_out) | {"ordered_by": clock},
    }
    whole = _Parts([measured(part) for part in _read(sheet, notes, remarks)])
    remarks += suspects.missing_codes(pd.concat([sheet.typed(targets, numbers=targets), X], axis=1))
    gaps = remark_on_gaps(whole.parts, remarks)
    kept, trials, measured_on = _split(whole, request, notes, remarks)

    blank = configured(new_model(catalog.find(request.model, "series"), request), request.settings)
    model, final = fit_and_refit(blank, kept, whole, remarks)
    linear = kept.fit(clone(blank).set_params(hidden_layer_sizes=0, log=False, verbose=False))
    figures, truth = _figures(model, trials, linear)
    figures["baselines"]["constant"] = constant_guess(False, pd.concat([part.y for part in kept.parts]), truth)
    facts = (
        notes
        | figures
        | {
            "task": "identification",
            "rows": sum(map(len, whole.parts)) - gaps,
            "recordings": len(whole.parts),
            "gaps": gaps,
            "inputs": list(X),
            "measured_on": measured_on,
            "max_lag": final.max_lag_,
            "dead_time": list(final.dead_time_),
            "choice": model.choice_,
            "refitted": final is not model,
            "remarks": remarks,
            "seconds": time.monotonic() - started,
        }
    )
    save(final, out := out or free_name(path), notes=facts)
    return Identified(
        facts | {"model_file": str(out)}, model, max(trials, key=lambda each: len(each.recording) - each.start), X
    )


def _split(
    whole: _Parts, request: Request, notes: dict[str, Any], remarks: list[str]
) -> tuple[_Parts, list[Trial], str]:
    """The recordings to train on, the runs to measure on, and what those are."""
    if request.test:
        sheet = observations(like_training(read_sheet(request.test, request.reading), notes["reading"]), remarks)
        return whole, [Trial(measured(part)) for part in _read(sheet, notes, remarks)], "test file"
    edges = np.cumsum([0, *map(len, whole.parts)])
    if edges[-1] < FEWEST_TO_SPLIT:
        return whole, list(map(Trial, whole.parts)), "training rows"
    cuts = np.maximum(round((1 - HELD_OUT) * edges[-1]) - edges[:-1], 0).tolist()
    pairs = list(zip(whole.parts, cuts, strict=True))
    kept = _Parts([part.between(0, cut) for part, cut in pairs if cut])
    return kept, [Trial(part, cut) for part, cut in pairs if cut < len(part)], "last rows"


def _read(sheet: Sheet, notes: dict[str, Any], remarks: list[str], needs_targets: bool = True) -> list[Recording]:
    """The file's recordings, with the columns that `notes` names. It need not have the clock or the group."""

    def present(names: list[str]) -> list[str]:
        return sheet.find(filter(sheet.has, names))

    targets = notes["targets"]
    clock = present([notes["clock"] or ""])
    group = present(notes["group"])
    y = pd.DataFrame(np.nan, sheet.cells.index, targets)
    if needs_targets or present(targets):
        y = select(sheet, dict.fromkeys(targets, "number"))
    times = read_clock(sheet, clock[0]) if clock else None
    groups = sheet.typed(group, text=group)[group[0]] if group else None
    return recordings(y, select(sheet, notes["reading"]["columns"]), times, groups, remarks)


@dataclass(frozen=True)
class SavedPlant:
    model: Any
    notes: dict[str, Any]

    def _sheet(self, path: Path, reading: Reading, targets: list[str]) -> tuple[Sheet, dict[str, Any]]:
        """The file, and the notes to read it by. A model saved from Python has none, so they come from its names."""
        sheet = like_training(read_sheet(path, reading), self.notes.get("reading", {}))
        channels = self.model.fitted_.channels
        known = self.notes.get("targets") or channels.names
        found = find_targets(sheet, targets) if targets else known or list(sheet.cells.columns[-channels.outputs :])
        if len(found) != channels.outputs:
            raise InputError(
                f"The model has {channels.outputs} targets, but {len(found)} are named. Give --target for each."
            )
        if "clock" in self.notes:
            return sheet, self.notes | {"targets": found}
        clock = find_clock(sheet, found + list(getattr(channels.encoding, "names", None) or ()), [])
        columns = columns_of(channels.encoding, sheet, [*found, clock or ""]) if channels.encoding else {}
        return sheet, {"targets": found, "clock": clock, "group": [], "reading": {"columns": columns}}

    def _own_names(self, part: Recording) -> Recording:
        return replace(part, y=part.y.set_axis(self.model.fitted_.channels.names or part.y.columns, axis="columns"))

    def evaluate(self, path: Path, reading: Reading, targets: list[str]) -> tuple[dict[str, Any], Trial]:
        (sheet, notes), remarks = self._sheet(path, reading, targets), list[str]()
        parts = [self._own_names(measured(part)) for part in _read(observations(sheet, remarks), notes, remarks)]
        gaps = remark_on_gaps(parts, remarks)
        figures, _ = _figures(self.model, list(map(Trial, parts)))
        facts = {"task": "identification", "rows": figures["measured_rows"], "gaps": gaps, "given": self.model.max_lag_}
        facts |= {"metrics": figures["metrics"], "one_step": figures["one_step"], "remarks": remarks}
        return facts, Trial(max(parts, key=len))

    def predict(self, path: Path, reading: Reading, interval: float | None, probabilities: bool) -> Predictions:
        if probabilities:
            raise InputError("A NARX model predicts numbers, so it has no --probabilities.")
        (sheet, notes), remarks, frames = self._sheet(path, reading, []), list[str](), []
        kinds, targets = ["prediction", *["low", "high"] * (interval is not None)], notes["targets"]
        names = [kind if len(targets) == 1 else f"{kind}_{target}" for kind in kinds for target in targets]
        for part in _read(sheet.without_footer(), notes, remarks, needs_targets=not self.model.fitted_.channels.inputs):
            answers = self._answers(self._own_names(part), interval, remarks)
            rows = part.lines.notna().to_numpy()
            frames.append(pd.DataFrame(answers[rows], part.lines[rows].to_numpy(np.int64), names))
        return Predictions.beside(sheet, pd.concat(frames).reindex(sheet.cells.index), list(dict.fromkeys(remarks)))

    def _answers(self, part: Recording, interval: float | None, remarks: list[str]) -> Array:
        """One step ahead for as long as the outputs are given to the model, and a free run after that."""
        model, rows, start = self.model, len(part), part.end
        if start < model.max_lag_ and part.X is not None:
            remarks.append("This is a free run, with the plant taken to have been at rest before the first row.")
            part = self._after_rest(part)
            start += len(part) - rows
        elif start == rows and part.X is not None:
            remarks.append(
                f"This is a free run. Only the first {model.max_lag_} measured outputs are used, and repeated."
            )
            start = model.max_lag_
        else:
            remarks.append(
                "Rows with a measured output are predicted one step ahead, and those after them by a free run."
            )
        outputs, trial, before = part.y.shape[1], Trial(part), part.between(0, start)
        answers = np.full((len(part), outputs * (1 if interval is None else 3)), np.nan)
        first = model.predict_one_step(before.y, before.X) if start > model.max_lag_ else before.y.ffill()
        answers[:start, :outputs] = np.reshape(first, (start, outputs))
        if start < len(part):
            ends = () if interval is None else trial.free_run(model, start, interval)
            answers[start:] = np.column_stack([trial.free_run(model, start), *ends])
        return answers[-rows:]

    def _after_rest(self, part: Recording) -> Recording:
        """With steps in front at the first inputs, and at the first outputs or those that the model settles to."""
        model, lead = self.model, self.model.max_lag_
        X = part.X.bfill().iloc[np.zeros(lead + SETTLING, int)]
        level = part.y.bfill().iloc[0].to_numpy()
        if np.isnan(level).any():
            level = np.ravel(model.simulate(X, np.tile(model.fitted_.means, (lead, 1)))[-1])
        y = pd.DataFrame(np.tile(level, (lead, 1)), columns=part.y.columns)
        return replace(part, y=pd.concat([y, part.y]), X=pd.concat([X.iloc[:lead], part.X]))
