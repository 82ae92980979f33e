"""Plots of forecasts and of identified plants."""

from typing import Any

import numpy as np
import pandas as pd

from neurode.data.timeline import timeline
from neurode.errors import InputError
from neurode.views.plot.canvas import axes, bare, need, plain

BANDS = 0.5, 0.8, 0.95
MOST_INPUTS = 5
HEADROOM = 0.12  # of the curves' range


def _begin(model: Any, output: int, ax: Any) -> tuple[Any, Any]:
    need(model, "a NARX model", "max_lag_")
    channels = model.fitted_.channels
    if output not in range(channels.outputs):
        raise InputError(f"output must be a number from 0 to {channels.outputs - 1}, not {output!r}.")
    return channels, bare(axes(ax, (8, 3.6)), ylabel=plain(channels.names[output]) if channels.names else "")


def _column(values: Any, output: int) -> Any:
    return np.reshape(values, (len(values), -1))[:, output]


def date_ticks(ax: Any, **counts: int) -> None:
    """Short labels for the dates along the bottom."""
    from matplotlib import dates

    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(**counts))
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def against_time(ax: Any, times: Any) -> Any:
    """The times as Matplotlib takes them."""
    times = pd.Index(times)
    if times.dtype.kind == "M":
        date_ticks(ax)
        return times.tz_localize(None).to_numpy()
    return (times.total_seconds() if times.dtype.kind == "m" else times).to_numpy()


def legend(ax: Any) -> Any:
    """In a band over the curves, but inside the axes, since a title may follow."""
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + HEADROOM * (high - low))
    ax.legend(frameon=False, ncols=6, loc="upper left", borderaxespad=0.1, columnspacing=1.2, handlelength=1.4)
    return ax


def forecast(model: Any, y: Any, steps: int, X: Any = None, times: Any = None, output: int = 0, ax: Any = None) -> Any:
    """A fan chart: the end of the series `y` that the model was fitted on, then its forecast and intervals.

    `X` holds the future inputs. `times` has an entry for each row of `y` and each step; by default the dates of a
    pandas index are continued.
    """
    channels, ax = _begin(model, output, ax)
    middle = _column(model.forecast(steps, X), output)
    past = channels.read_outputs(y)[:, output]
    index = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if times is None and isinstance(index, pd.DatetimeIndex):
        line = timeline(pd.Series(index, name="index"))
        times = index.append(line.times(line.places.max() + 1 + np.arange(steps)))
    times = against_time(ax, np.arange(len(past) + steps) if times is None else times)
    if len(times) != len(past) + steps:
        raise InputError(f"times needs {len(past) + steps:,} entries, for y and the forecast, but has {len(times):,}.")
    first = max(len(past) - max(6 * steps, 3 * max(model.seasons_, default=0), 60), 0)
    joined = times[len(past) - 1 :]
    ax.plot(times[first : len(past)], past[first:], color="0.2", linewidth=1.1, label="measured")
    ax.plot(joined, np.r_[past[-1], middle], color="C0", linewidth=1.6, label="forecast")
    for band, shade in zip(BANDS, (0.4, 0.22, 0.12), strict=True):
        low, high = (np.r_[past[-1], _column(end, output)] for end in model.forecast_interval(steps, X, band))
        ax.fill_between(joined, low, high, color="C0", alpha=shade, linewidth=0, label=f"{band:.0%}")
    return legend(ax)


def free_run(model: Any, y: Any, X: Any = None, start: int = 0, output: int = 0, ax: Any = None) -> Any:
    """A recording beside its simulation, which is given the outputs before `start`, or the first that it needs."""
    channels, ax = _begin(model, output, ax)
    truth, start = channels.read_outputs(y), max(start, model.max_lag_)
    simulated = _column(model.simulate(len(truth) if X is None else X, truth[:start]), output)
    steps = np.arange(len(truth))
    shown = slice(max(start - (len(truth) - start) // 3, 0), None)
    ax.plot(steps[shown], truth[shown, output], color="0.2", linewidth=1.1, label="measured")
    ax.plot(steps[start:], simulated[start:], color="C1", linewidth=1.3, label="free run")
    ax.set_xlabel("step")
    return legend(ax)


def correlations(model: Any, y: Any, X: Any = None, lags: int = 25, output: int = 0, ax: Any = None) -> Any:
    """How the one-step errors correlate with earlier errors and with earlier inputs. Chance stays in the grey band.

    A correlation with an input is an effect that the model has missed. One with earlier errors may be the noise's own.
    """
    channels, ax = _begin(model, output, ax)
    errors = (channels.read_outputs(y)[:, output] - _column(model.predict_one_step(y, X), output))[model.max_lag_ :]
    inputs = channels.read_inputs(X, len(errors) + model.max_lag_, "a row for each step")[model.max_lag_ :]
    names = channels.encoding.input_names() if channels.encoding else []
    ours, shifts = _standard(errors), np.arange(min(lags, len(errors) - 1) + 1)
    earlier = {"earlier errors": ours}
    earlier |= {plain(name): _standard(x) for name, x in zip(names[:MOST_INPUTS], inputs.T, strict=False)}
    band = 1.96 / np.sqrt(max(np.isfinite(errors).sum(), 1))
    ax.axhspan(-band, band, color="0.88", linewidth=0)
    for name, signal in earlier.items():
        own = shifts[1:] if signal is ours else shifts
        values = [(ours[lag:] * signal[: len(ours) - lag]).sum() for lag in own]
        ax.plot(own, values, marker=".", linewidth=1, label=f" {name}")  # a label that begins with _ would be hidden
    ax.axhline(0, color="0.5", linewidth=0.6)
    ax.set(xlabel="lag", ylabel="correlation with the error")
    ax.locator_params(axis="x", integer=True)
    return legend(ax)


def _standard(signal: Any) -> Any:
    """With mean 0 and length 1. A gap counts for nothing."""
    known = np.isfinite(signal)
    centred = np.where(known, signal - signal[known].sum() / max(known.sum(), 1), 0)
    return centred / (np.linalg.norm(centred) or 1)
