"""One training run, which other threads may watch and stop, and its live curves."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from neurode.engine.cpu import Array
from neurode.studio import charts
from neurode.studio.pages.table.question import Question
from neurode.studio.pages.table.results import Forecaster, Predictor, Result
from neurode.studio.palette import BLUE, GREY, ORANGE
from neurode.studio.scene import Scene
from neurode.training.control import Progress
from neurode.workflows.forecasting import ForecastQuestion, forecast_series
from neurode.workflows.training import train_sheet

MOST_CURVES, POINTS = 7, 60


@dataclass(eq=False)
class Curve:
    """One network's epochs, each with its training error and its held-out error or NaN."""

    epochs: list[tuple[int, float, float]] = field(default_factory=list)

    def points(self) -> Array:
        count = len(self.epochs)
        return np.array([self.epochs[at] for at in np.linspace(0, count - 1, min(count, POINTS)).astype(int)])


def _unwatched(outcome: Any) -> Any:
    """So that the model can be saved."""
    if "callback" in outcome.model.get_params():
        outcome.model.set_params(callback=None)
    return outcome


class Run:
    def __init__(self, question: Question, wanted: Callable[[], bool]) -> None:
        """It stops, as for Ctrl-C, once it is told to or is no longer `wanted`."""
        self.question, self._wanted = question, wanted
        self._latest = deque[Curve](maxlen=MOST_CURVES)
        self._judged = deque[Curve](maxlen=MOST_CURVES)  # the latest with held-out rows
        self.networks, self._fits = 0, 1
        self.stopping = self._interrupted = False
        self._on_thread: dict[int, Curve] = {}
        self._started, self._last = time.monotonic(), 0.0
        self.ended: float | None = None

    @property
    def seconds(self) -> float:
        return (self.ended or time.monotonic()) - self._started

    def work(self) -> Result:
        question, request = self.question, self.question.request
        if question.forecasts or request.model == "mlp":  # a function, since cloning a model would copy a method's self
            request = replace(request, settings=request.settings | {"callback": lambda progress: self._watch(progress)})
        if not question.forecasts:
            return Predictor(question, _unwatched(train_sheet(question.sheet, request)))
        forecast = forecast_series(question.series, ForecastQuestion(request, question.steps), self._started)
        return Forecaster(question, _unwatched(forecast))

    def end(self) -> None:
        self.ended = time.monotonic()

    def _watch(self, progress: Progress) -> None:
        """A thread trains one network after another, and the clock of each fit starts at 0."""
        self._fits += progress.seconds < self._last
        self._last, curve = progress.seconds, self._on_thread.get(threading.get_ident())
        held_out = np.nan if progress.held_out_error is None else progress.held_out_error
        if curve is None or progress.epoch <= curve.epochs[-1][0]:
            self._on_thread[threading.get_ident()] = curve = Curve([(progress.epoch, progress.error, held_out)])
            self._latest.append(curve)
            if progress.held_out_error is not None:
                self._judged.append(curve)
            self.networks += 1
        else:
            curve.epochs.append((progress.epoch, progress.error, held_out))
        if self.stopping or not self._wanted():
            self.stopping = self._interrupted = True
            raise KeyboardInterrupt

    def status(self) -> str:
        if self.ended:
            count = f"{self.networks:,} network{'s' * (self.networks != 1)} " * (self.networks > 0)
            return f"{'Stopped after training' if self._interrupted else 'Trained'} {count}in {self.seconds:.1f} s."
        if self.stopping:
            return "Stopping…"
        if self._fits == 1:
            return "Trying designs…" if self.networks else "Training…"
        return "Training again for the backtest…" if self.question.forecasts else "Training again, on all rows…"

    def picture(self) -> Scene:
        """The networks that are training now, over some earlier ones."""
        if not self.networks:
            return Scene().text((0.5, 0.5), "This family reports no learning curve." * bool(self.ended), GREY)
        shown = dict.fromkeys([*self._judged.copy(), *self._latest.copy()])
        curves, live = [curve.points() for curve in shown], [*self._latest.copy()]
        every = np.vstack(curves)
        longest = int(every[:, 0].max(initial=10))
        low, high = charts.span(every[:, 1:], log=True)
        scene = Scene((0, longest), (max(low, high / 1e5), high), axes=("epoch", "error"), log=True)
        for curve, points in zip(shown, curves, strict=True):
            bold = curve in live[-2:] and not self.ended
            for column, colour in [(1, BLUE), (2, ORANGE)]:
                scene.line(points[:, [0, column]], colour, 2.4 if bold else 1.3, alpha=1 if bold else 0.45)
        scene.key("Training", BLUE)
        return scene.key("Rows set aside to choose by", ORANGE) if self._judged else scene
