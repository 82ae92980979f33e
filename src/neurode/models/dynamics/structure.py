"""What the data shows before any network is trained: its seasons, and each input's dead time."""

import math
from dataclasses import replace

import numpy as np
from scipy import fft

from neurode.data.signals import Signals
from neurode.engine.algebra import matmul
from neurode.engine.cpu import Array
from neurode.engine.threads import Team
from neurode.models.dynamics.predictor import Units
from neurode.models.dynamics.smoothing import Section, Smoother, seasonal

LONGEST_SEASON = 2_100  # a week of five-minute steps
LONGEST_DELAY = 200
MOST_ROWS = 20_000
PEAKS = 4  # of each autocorrelation, that are tried as a season
OWN_LAGS, BLOCK = 8, 4  # of the outputs and of an input, in the linear models that find the dead time


def autocorrelation(signal: Array, lags: int) -> Array:
    """At lags 0 to `lags`, averaged over the columns."""
    size = fft.next_fast_len(len(signal) + lags + 1)
    sums = fft.irfft(abs(fft.rfft(signal - signal.mean(axis=0), size, axis=0)) ** 2, size, axis=0)[: lags + 1]
    return (sums / (sums[0] + 1e-300)).mean(axis=1)


def _peaks(signal: Array, longest: int) -> list[int]:
    """The lags at which the signal is most like itself, beyond chance."""
    alike = autocorrelation(np.clip(signal, *np.quantile(signal, [0.01, 0.99], axis=0)), longest + 1)
    lags = np.arange(2, longest + 1)
    rise = alike[lags] - np.maximum(np.minimum.accumulate(alike)[lags], 0)
    peak = (alike[lags] >= np.maximum(alike[lags - 1], alike[lags + 1])) & (rise > 2 / math.sqrt(len(signal)))
    best = lags[peak][np.argsort(-alike[lags[peak]], kind="stable")[:PEAKS]].tolist()
    return best + lags[peak][:1].tolist()


def find_seasons(data: Signals, delays: list[int] | int = 0) -> tuple[int, ...]:
    """Up to two lengths of season, the second a multiple of the first, that help to foresee the outputs."""
    data = data.between(max(len(data) - MOST_ROWS, 0), len(data))
    return _seasons_in(data) or (_seasons_in(_less_inputs(data, np.array(delays))) if data.inputs else ())


def _less_inputs(data: Signals, delays: Array) -> Signals:
    """With the inputs' linear effect taken off the outputs, since a strong one hides a season.

    It is fitted at each dead time and one row later, to changes from row to row, so that a trend does not pass for it.
    """
    rows = data.whole(delays.max() + 2).rows
    rows = rows[(data.known[rows] & data.known[rows - 1]).all(axis=1)]
    steps, columns = np.arange(len(data))[:, None], data.outputs + np.arange(data.inputs)
    x = np.hstack([data.values[np.maximum(steps - delays - lag, 0), columns] for lag in (0, 1)])
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)
    effect = np.linalg.lstsq(x[rows] - x[rows - 1], data.y[rows] - data.y[rows - 1])[0]
    return replace(data, values=np.hstack([data.y - x @ effect, data.values[:, data.outputs :]]))


def _seasons_in(data: Signals) -> tuple[int, ...]:
    longest = min(data.usual_length * 10 // (40 if data.inputs else 21), LONGEST_SEASON)
    if longest < 2 or len(data) < 8:
        return ()
    table = Units.fit(data, log=bool(data.y.min() > 0)).encode(data.values)
    low, high = np.quantile(table, [0.02, 0.98], axis=0)
    spare = np.where(high > low, (high - low) / 2, np.inf)
    table = np.clip(table, low - spare, high + spare)  # wild values would favour a long season, which echoes less
    y, time = table[:, : data.outputs], np.linspace(-1, 1, len(table))[:, None]
    straightened = y - time * (time * y).sum(axis=0) / (time * time).sum()
    peaks = {*_peaks(np.diff(y, axis=0), longest), *_peaks(straightened, longest)}
    near = {peak + shift for peak in peaks for shift in ((-2, -1, 0, 1, 2) if peak > 15 else (0,))}
    lengths = sorted(lag for lag in near if lag <= longest)
    if any(_repeats(table[:, data.outputs :], lag) for lag in lengths):
        return ()
    scaled = replace(data, values=table)
    first = _best_season(scaled, (), lengths)
    multiples = {*lengths, *(7 * season for season in first)}
    lengths = sorted(
        lag for season in first for lag in multiples if season < lag <= longest - season and not lag % season
    )
    return first + _best_season(scaled, first, lengths)


def _repeats(inputs: Array, lag: int) -> bool:
    """Whether the inputs repeat, as a test signal does. The outputs then repeat too, but not of their own accord."""
    return bool(inputs.any() and ((inputs[lag:] - inputs[:-lag]) ** 2).sum() < 0.001 * (inputs[lag:] ** 2).sum())


def _best_season(data: Signals, found: tuple[int, ...], lengths: list[int]) -> tuple[int, ...]:
    """The season that most lowers a smoother's error. A longer one must do clearly better than a shorter."""

    def residuals(seasons: tuple[int, ...], rows: Array) -> Array:
        smoothers = (Smoother.of((*seasonal(seasons), Section(1, 1, zero))) for zero in (0, 0.5, 0.9))
        options = (each.residuals(data.y, data.whole(each.reach))[rows] * data.known[rows] for each in smoothers)
        return min(options, key=_size)

    best: tuple[int, ...] = ()
    for length in lengths:
        rows = data.whole(sum(found) + length + 1).rows
        if len(rows) < 2:
            continue
        without = residuals(found + best, rows)
        ratio = _size(residuals((*found, length), rows)) / _size(without)
        # The smoother pays about a tenth more error for learning each phase, so a faint season may not lower it.
        faint = not (best or found or data.inputs) and autocorrelation(without, length)[-1] > 3 / math.sqrt(len(rows))
        if ratio < (1.08 if faint else 0.85 if data.inputs else 0.92 if best else 0.95):
            best = (length,)
    return best


def _size(errors: Array) -> float:
    return float(abs(errors).mean()) + 1e-9


def find_pace(data: Signals) -> int:
    """Over how many rows every input is nearly a straight line: 1, unless they are smooth and oversampled."""
    x = data.values[-MOST_ROWS:, data.outputs :]
    changes, bends = (np.linalg.norm(np.diff(x, order, axis=0), axis=0) for order in (1, 2))
    paces = 0.7 * changes[changes > 0] / np.maximum(bends, 0.01 * changes)[changes > 0]
    return int(np.clip(paces.min(), 1, 12)) if len(paces) else 1


def find_delays(data: Signals) -> list[int]:
    """For each input, the first lag at which it tells something about the outputs that their own past does not."""
    if not data.inputs:
        return []
    data = data.between(max(len(data) - MOST_ROWS, 0), len(data))
    own = min(OWN_LAGS, max(data.usual_length // 20, 1))
    table = Units.fit(data, log=False).encode(data.values)
    longest = min(
        data.usual_length // 8,
        max(data.excitation - BLOCK, 1),
        LONGEST_DELAY,
        max(4 * LONGEST_DELAY // data.inputs, 12),
    )
    rows = data.whole(max(own, longest + BLOCK)).rows
    rows = rows[data.known[rows].all(axis=1)]
    delays = [0] * data.inputs
    if len(rows) < 4 * (own * data.outputs + 2 * BLOCK):
        return delays
    past = [table[rows - lag, : data.outputs] for lag in range(1, own + 1)]
    affordable = data.inputs * BLOCK <= min(len(rows) // 8, 40)
    for turn in range(data.inputs * (1 + (affordable and data.inputs > 1))):
        at, x = turn % data.inputs, table[:, data.outputs :]
        others = [other for other in range(min(turn, data.inputs) * affordable) if other != at]
        fixed = past + [x[rows - delays[other] - lag, other] for other in others for lag in range(BLOCK)]
        delays[at] = _delay(table[rows, : data.outputs], fixed, x[rows[:, None] - np.arange(longest + BLOCK), at])
    return delays


def _delay(y: Array, fixed: list[Array], lagged: Array) -> int:
    """Find the block of lags that explains most, then its earliest lag that counts. Squares catch an even response."""
    (rows, outputs), lags = y.shape, lagged.shape[1]
    columns = np.column_stack([lagged, lagged**2, *fixed, np.ones(rows), y])
    with Team() as team:
        gram = matmul(columns.T, columns, team) + 1e-9 * rows * np.eye(columns.shape[1])
    always = np.arange(2 * lags, len(gram) - outputs)

    def misfit(start: int, stop: int) -> float:
        """The Bayesian information criterion, with or without the squares."""
        scores = []
        for used in (np.r_[always, start:stop], np.r_[always, start:stop, lags + start : lags + stop]):
            shared = gram[used, -outputs:]
            left = gram.diagonal()[-outputs:] - (shared * np.linalg.solve(gram[np.ix_(used, used)], shared)).sum(axis=0)
            scores.append(rows * np.log(np.maximum(left, 1e-12)).sum() + outputs * len(used) * math.log(rows))
        return min(scores)

    misfits = [misfit(start, start + BLOCK) for start in range(lags - BLOCK + 1)]
    peak = int(np.argmin(misfits))
    starts = range(max(peak - 3 * BLOCK, 0), peak + BLOCK)
    misfits = [misfit(start, peak + BLOCK) for start in starts]
    return starts[int(np.argmin(misfits))] if min(misfits) < misfit(0, 0) - math.log(lags) else 0
