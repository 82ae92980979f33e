"""The pictures and pages for a forecast and for an identified plant."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from neurode.errors import listing
from neurode.files import writing
from neurode.views import plot
from neurode.views.page import STYLE, WHOLE, Page, Picture
from neurode.views.plot.canvas import bare, plain
from neurode.views.plot.dynamics import against_time, legend
from neurode.views.reports import MOST_TARGETS, add_figures, add_quality, add_reading, add_recipe
from neurode.views.series_words import about_backtest, about_series, backtest_rows, free_run_rows
from neurode.views.words import figure
from neurode.workflows.forecasting import Forecast
from neurode.workflows.identifying import Identified, Trial
from neurode.workflows.request import Request

MOST_ROWS = 60


def write_pictures(pictures: Sequence[Picture], path: Path) -> None:
    """One above the other, in the format of the path's suffix."""
    with matplotlib.style.context(["default", STYLE]), writing(path) as file:
        canvas = Figure((WHOLE, sum(picture.size[1] for picture in pictures)), layout="constrained")
        for picture, ax in zip(pictures, canvas.subplots(len(pictures), squeeze=False)[:, 0], strict=True):
            picture.draw(ax)
        canvas.savefig(file, format=path.suffix[1:].lower(), dpi=130)


def _each_target(caption: str, draw: Callable[..., Any], targets: int, height: float = 3.3) -> list[Picture]:
    return [Picture(caption, partial(draw, output), (WHOLE, height)) for output in range(min(targets, MOST_TARGETS))]


def fan_charts(result: Forecast) -> list[Picture]:
    past, steps = result.past, result.facts["steps"]
    draw = partial(plot.forecast, result.model, past.y, steps, result.future, past.times(0, len(past) + steps))
    caption = "The forecast, and the bands that should hold such shares of the outcomes."
    return _each_target(caption, draw, past.y.shape[1])


def _backtest(result: Forecast, output: int, ax: Any) -> None:
    assert result.backtest
    past, origins, forecasts = result.past, result.backtest.origins, result.backtest.forecasts
    times = against_time(ax, past.times(0, len(past)))
    first = max(2 * origins[0] - len(past), 0)
    ax.plot(times[first:], past.y.iloc[first:, output], color="0.2", linewidth=1.1, label="measured")
    free = 0
    for origin, values in zip(origins, forecasts[:, :, output], strict=True):
        if origin >= free:  # forecasts that overlap would hide each other
            label = None if free else "forecasts"
            free = origin + len(values)
            ax.plot(times[origin:free], values, color="C1", marker="o", markersize=4, markevery=[0], label=label)
    bare(ax, ylabel=plain(past.y.columns[output]))
    legend(ax)


def forecast_page(result: Forecast, path: Path, command: str) -> Page:
    facts = result.facts
    page = Page(f"Forecast of {listing(facts['targets'], most=3)} from {path.name}", facts["verdict"])
    page.notes(facts["remarks"])
    page.pictures(*fan_charts(result))
    if facts["backtest"]:
        page.heading("How good it is")
        page.text(f"Backtest: {about_backtest(facts)}")
        add_figures(page, backtest_rows(facts["backtest"]))
        caption = "Some of the backtest's forecasts. Each begins at a dot, and knows only what came before."
        page.pictures(*_each_target(caption, partial(_backtest, result), len(facts["targets"]), 2.8))
    page.heading("The forecast")
    page.text(
        f"low and high should hold {100 * facts['coverage']:g}% of the outcomes."
        + f" These are the first {MOST_ROWS} steps." * (facts["steps"] > MOST_ROWS)
    )
    rows = result.table.head(MOST_ROWS).itertuples(index=False)
    page.table(
        list(result.table),
        (
            [str(when), *(np.format_float_positional(value, 6, fractional=False, trim="-") for value in values)]
            for when, *values in rows
        ),
    )
    page.heading("The model")
    page.text(f"{about_series(facts)} {facts['choice']}")
    if facts["inputs"]:
        add_reading(page, facts["reading"], result.past.X)
    add_recipe(page, command, path)
    return page


def plant_pictures(model: Any, trial: Trial) -> list[Picture]:
    whole, targets = trial.recording, trial.recording.y.shape[1]
    unseen = whole.between(max(trial.start - model.max_lag_, 0), None)
    caption = (
        "How the one-step errors correlate with what came before. Chance stays in the grey band. A correlation with an "
        "input is an effect that the model has missed; one with earlier errors may be the noise's own."
    )
    run = partial(plot.free_run, model, whole.y, whole.X, trial.start)
    return [
        *_each_target("The model runs on the inputs and its own outputs alone.", run, targets),
        *_each_target(caption, partial(plot.correlations, model, unseen.y, unseen.X, 25), targets, 2.8),
    ]


def plant_page(result: Identified, path: Path, request: Request) -> Page:
    facts = result.facts
    ours, linear = (figure("rmse", each["rmse"]) for each in (facts["metrics"], facts["baselines"]["linear"]))
    title = f"Identifying {listing(facts['targets'], most=3)} from {path.name}"
    page = Page(title, f"The model's free-run RMSE is {ours}. A linear model's is {linear}.")
    page.notes(facts["remarks"])
    add_quality(page, facts, free_run_rows(facts))
    page.pictures(*plant_pictures(result.measured, result.trial))
    page.heading("The model")
    page.text(f"{facts['choice']} It looks {result.measured.max_lag_} steps back.")
    add_reading(page, facts["reading"], result.inputs)
    add_recipe(page, request.command(path), path)
    return page
