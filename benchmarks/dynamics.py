"""NARX, forecasts and adaptive filters beside SysIdentPy, a linear ARX model, statsmodels' ETS and padasip.

python benchmarks/dynamics.py PART... [--data FOLDER], where a part is recorded, plants, rolling, series, simulation or
filters.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import dynamics_cases as cases
import dynamics_peers as peers
import numpy as np
import pandas as pd
from common import best_time, machine, once, print_header, print_row

import neurode as nd


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - b) ** 2)))


def column(folder, name):
    return pd.read_csv(folder / f"{name}.csv")["target"].to_numpy(float)


def fitted(y, X=None, seed=0, **settings):
    return nd.NARX(random_state=seed, **settings).fit(y, X)


def compare_free_runs(name, train, test, given, seeds=(0,)):
    errors, seconds = [], []
    for seed in seeds:
        spent, model = once(partial(fitted, train[:, 1], train[:, 0], seed))
        errors.append(peers.free_run_error(model.simulate, test, given))
        seconds.append(spent)
    others = [
        peers.free_run_error(peers.tuned(*peer, train, 20), test, given)
        for peer in [(peers.polynomial, peers.POLYNOMIALS), (peers.arx, peers.ARX_ORDERS)]
    ]
    print_row(
        name, ", ".join(f"{error:.4g}" for error in errors), *(f"{each:.4g}" for each in others), f"{max(seconds):.1f}"
    )


def recorded(folder):
    print_header("Free-run RMSE", "Plant", "neurode", "SysIdentPy", "linear ARX", "fit, s")
    for name, (train, test) in cases.recorded_plants(folder).items():
        compare_free_runs(name, train, test, 50 if len(test) > 200 else 20, range(5 if "tanks" in name else 1))


def plants(folder):
    """The test record has no noise beyond its first 50 outputs. The defaults were set on another seed."""
    print_header("Free-run RMSE", "Plant", "neurode", "SysIdentPy", "linear ARX", "fit, s")
    for name, (u, y, clean) in cases.plants(seed=1).items():
        if u.ndim == 1:
            test = np.column_stack([u[1000:], np.r_[y[1000:1050], clean[1050:]]])
            compare_free_runs(name, np.column_stack([u, y])[:1000], test, 50)


def roll(y, season, horizon, starts, refit=True):
    """RMSE of neurode, ETS, the seasonal naive and the naive forecast, and the coverage of neurode's 90% interval."""
    truth, ours, model = np.array([y[start : start + horizon] for start in starts]), [], None
    for start in starts:
        model = fitted(y[:start]) if refit or model is None else model
        ours.append([model.forecast(horizon, y_past=y[:start]), *model.forecast_interval(horizon, y_past=y[:start])])
    middle, low, high = np.swapaxes(ours, 0, 1)
    naive = [[peers.seasonal_naive(y[:start], period, horizon) for start in starts] for period in (season, 1)]
    errors = [rmse(each, truth) for each in (middle, peers.ets(y, season, horizon, starts), *naive)]
    return errors, np.mean((low <= truth) & (truth <= high))


def rolling(folder):
    print_header("Rolling RMSE", "Series", "steps", "neurode", "ETS", "seasonal naive", "naive", "inside 90%")
    for name, count, refit in [("airline_passengers", 12, True), ("sunspots_monthly", 60, False)]:
        y = column(folder, name)
        for horizon in (1, 12, 24):
            errors, inside = roll(y, 12, horizon, peers.origins(len(y), horizon, count), refit)
            print_row(name, horizon, *(f"{error:.1f}" for error in errors), f"{inside:.0%}")

    y, starts = column(folder, "mackey_glass"), range(5000, 9900, 200)
    seconds, model = once(partial(fitted, y[:5000]))
    print_header(f"Mackey-Glass, RMSE (fitted in {seconds:.1f} s)", "Steps", "neurode", "SysIdentPy", "linear AR")
    polynomials = [peers.polynomial(y[:5000, None], each) for each in [(5, 3), (10, 2), (20, 2), (35, 2)]]
    linear = [peers.arx(np.column_stack([0 * y, y])[:5000], (order, 1, 0)) for order in (5, 10, 20, 35, 50)]
    for horizon in (1, 10, 84):
        truth = np.array([y[start : start + horizon] for start in starts])
        ours = rmse([model.forecast(horizon, y_past=y[:start]) for start in starts], truth)
        errors = [
            np.nanmin(
                [rmse([run(np.zeros(50 + horizon), y[at - 50 : at])[50:] for at in starts], truth) for run in runs]
            )
            for runs in (polynomials, linear)
        ]
        print_row(horizon, *(f"{error:.2g}" for error in (ours, *errors)))


def series(folder):
    print_header("Rolling RMSE, relative to neurode's", "Series", "ETS", "the better naive", "inside 90%")
    results = []
    for name, (y, season) in cases.series(seed=1).items():
        horizon = max(season, 8)
        (ours, ets, *naive), inside = roll(y, season, horizon, peers.origins(len(y), horizon, 4))
        results.append((ets / ours, min(naive) / ours, inside))
        print_row(name, *(f"{value:.2f}" for value in results[-1]))
    for name, summary in [
        ("geometric mean", lambda v: np.exp(np.log(v).mean(0))),
        ("median", partial(np.median, axis=0)),
    ]:
        print_row(name, *(f"{value:.2f}" for value in summary(np.array(results))))


def simulation(folder):
    train, test = cases.recorded_plants(folder)["cascaded tanks"]
    models = {
        "neurode, the default committee": fitted(train[:, 1], train[:, 0]).simulate,
        "neurode, n_networks=1": fitted(train[:, 1], train[:, 0], n_networks=1).simulate,
        "SysIdentPy, 3 lags, degree 2": peers.polynomial(train, (3, 2)),
    }
    lengths = 1_024, 10_000, 100_000, 1_000_000
    print_header("Free run, ns a step", "Model", *(f"{length:,} steps" for length in lengths), "test RMSE")
    for name, simulate in models.items():
        runs = [partial(simulate, np.resize(test[:, 0], length), test[:50, 1]) for length in lengths]
        times = [
            f"{best_time(run, 3)[0] / length * 1e9:,.0f}"
            for run, length in zip(runs, lengths, strict=True)
            if length < 1e6 or "neurode" in name
        ]
        print_row(name, *[*times, "-"][:4], f"{peers.free_run_error(simulate, test, 50):.3f}")


def filters(folder):
    """padasip is handed its matrix of taps ready-made, outside the timing."""
    import padasip

    print_header(
        "Adaptive filters, ns a sample", "Rule", "taps", "neurode", "padasip", "times faster", "largest difference"
    )
    x = np.random.default_rng(0).normal(size=50_000)
    desired = np.convolve(x, [0.5, -0.3, 0.1])[: len(x)] + 0.01 * np.roll(x, 100)
    rules = {
        "lms": ({"rate": 0.005}, partial(padasip.filters.FilterLMS, mu=0.005)),
        "nlms": ({"rate": 0.1, "epsilon": 0.001}, partial(padasip.filters.FilterNLMS, mu=0.1, eps=0.001)),
        "rls": ({"forgetting": 0.999, "epsilon": 0.001}, partial(padasip.filters.FilterRLS, mu=0.999, eps=0.001)),
    }
    for rule, (settings, peer) in rules.items():
        for taps in (4, 16, 64):
            rows = 10_000 if rule == "rls" else len(x)
            lines = np.lib.stride_tricks.sliding_window_view(np.r_[np.zeros(taps - 1), x[:rows]], taps).copy()
            ours, out = best_time(lambda: nd.AdaptiveFilter(taps, rule, **settings).filter(x[:rows], desired[:rows]))  # noqa: B023
            theirs, (expected, *_) = best_time(lambda: peer(taps, w="zeros").run(desired[:rows], lines), 2)  # noqa: B023
            times = (f"{each / rows * 1e9:,.0f}" for each in (ours, theirs))
            print_row(rule, taps, *times, f"{theirs / ours:.0f}", f"{abs(out - expected).max():.0e}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recorded, plants, rolling, series, simulation, filters)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data" / "series")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' unstable models overflow
    print(machine())
    for name in options.parts:
        parts[name](options.data)
