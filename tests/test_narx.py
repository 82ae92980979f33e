import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import neurode as nd
from neurode.data.signals import Runs, Signals
from neurode.engine.threads import Team
from neurode.models.dynamics import building
from neurode.models.dynamics.designs import Portfolio, Wishes
from neurode.models.dynamics.predictor import consensus
from neurode.models.dynamics.smoothing import Section, Smoother
from neurode.models.dynamics.structure import find_delays, find_seasons
from neurode.models.dynamics.training import saturation
from neurode.network.closed_loop import loop_layers
from neurode.training.control import Control
from neurode.training.free_run import FreeRun, Wiring
from neurode.training.member import Member
from neurode.training.settings import Settings

rng = np.random.default_rng
U = rng(0).uniform(-1, 1, 150).repeat(4)
LINEAR = lfilter([0, 0.1, 0.05], [1, -1.5, 0.65], U)
WIENER = np.tanh(2 * LINEAR)
NOISY = WIENER + rng(1).normal(0, 0.02, 600)
MONTH = np.arange(132)
SALES = 100 * np.exp(0.01 * MONTH + 0.2 * np.sin(MONTH * np.pi / 6) + rng(2).normal(0, 0.02, 132))


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def signals(y, x=None):
    return Signals.of([(y.reshape(len(y), -1), np.zeros((len(y), 0)) if x is None else x.reshape(len(y), -1))])


@pytest.fixture(scope="module")
def plant():
    return nd.NARX(random_state=0).fit(NOISY[:380], U[:380])


@pytest.fixture(scope="module")
def series():
    return nd.NARX(random_state=0).fit(SALES[:120])


@given(st.integers(0, 11), st.integers(1, 3), st.integers(1, 12), st.integers(0, 99))
def test_the_free_run_and_its_derivatives_match_a_plain_loop(units, outputs, horizon, seed):
    random, taps = rng(seed), 5
    table, columns = random.normal(size=(30, outputs + 1)), random.integers(outputs + 1, size=taps)
    maps = random.normal(size=(taps, 4)), random.normal(0, 0.2, (taps, outputs)), random.uniform(0.2, 1, outputs)
    wiring = Wiring(
        random.integers(3, size=taps) + (columns < outputs), columns, *maps, np.outer([-2, 3], [1.0] * outputs)
    )
    network, runs = nd.Network(loop_layers(units, outputs), 4, random_state=seed), Runs.of([3, 9], horizon)
    emphasis, start = random.integers(3, size=(len(runs), outputs)) / 2, network.weights.copy()

    def errors(weights):
        network.weights, result = weights, []
        for row, step in zip(runs.rows, runs.steps, strict=True):
            if not step:
                own = table.copy()
            line = own[row - wiring.lags, columns]
            own[row, :outputs] = np.clip(line @ wiring.carried + wiring.gains * network(line @ wiring.basis), -2, 3)
            result.append(own[row, :outputs] - table[row, :outputs])
        return (result * emphasis).ravel()

    problem = FreeRun(Member.of(network, 0), Settings("lm"), wiring, table, emphasis, runs, Control())
    (losses, gradient), square = problem.sums(start), np.zeros((len(start),) * 2)
    problem.curvature(np.float64)(start, square)
    direction = random.normal(size=len(start))
    slope = (errors(start + 1e-7 * direction) - errors(start - 1e-7 * direction)) / 2e-7
    assert 2 * losses.sum() == pytest.approx((errors(start) ** 2).sum())
    assert gradient @ direction == pytest.approx(slope @ errors(start), rel=1e-4, abs=1e-6)
    assert direction @ (np.triu(square) + np.triu(square, 1).T) @ direction == pytest.approx(slope @ slope, rel=1e-4)


def test_a_level_smoother_is_exponential_smoothing():
    y, smoother, level = SALES[:30, None], Smoother.of([Section(1, 1, 0.7)]), SALES[0]
    for value in SALES[1:20]:
        level += 0.3 * (value - level)
    residuals = smoother.residuals(y, Runs.of([1], 29))
    np.testing.assert_allclose(smoother.restore(np.zeros((5, 1)), y, residuals, Runs.of([20], 5)), level)
    np.testing.assert_allclose(smoother.restore(residuals[20:], y, residuals, Runs.of([20], 10)), y[20:])


def test_the_consensus_is_a_trimmed_mean():
    answers = rng(0).standard_cauchy((10, 50, 2))
    np.testing.assert_allclose(consensus(answers, np.ones(10)), np.sort(answers, axis=0)[2:-2].mean(axis=0))


def test_it_identifies_a_nonlinear_plant_below_the_noise(plant):
    simulated = plant.simulate(U[380:], WIENER[380:400])
    np.testing.assert_array_equal(simulated[:20], WIENER[380:400])
    assert rmse(simulated, WIENER[380:]) < 0.03
    assert rmse(plant.forecast(220, U[380:]), WIENER[380:]) < 0.03
    assert (plant.dead_time_, plant.seasons_) == ((1,), ())
    assert rmse(plant.simulate(U, 0.0), WIENER) < 0.04


def test_a_linear_plant_is_found_exactly_and_extrapolates():
    model = nd.NARX(2, 2, dead_time=1, hidden_layer_sizes=()).fit(LINEAR, U)
    np.testing.assert_allclose(model.simulate(5 * U, 5 * LINEAR[:2]), 5 * LINEAR, atol=1e-5)
    assert (model.max_lag_, list(map(str, model.networks_))) == (2, ["input(4) dense(1)"])


def test_the_three_verbs_agree(plant):
    one_step = plant.predict_one_step(NOISY, U)
    onward = plant.forecast(5, U[100:105], y_past=NOISY[:100], X_past=U[:100])
    assert one_step[100] == onward[0]
    np.testing.assert_array_equal(plant.simulate(U[:105], NOISY[:100])[100:], onward)


def test_no_prediction_sees_its_own_or_a_later_value(plant, series):
    for model, y, x in [(plant, NOISY, U), (series, SALES, None)]:
        changed, gappy = np.r_[y[:100], y[100:] + 5], np.where(np.arange(len(y)) % 7 == 1, np.nan, 1)
        for gaps in (1, gappy):
            ours, theirs = (model.predict_one_step(each * gaps, x) for each in (y, changed))
            np.testing.assert_array_equal(ours[:101], theirs[:101])


def test_the_held_out_rows_do_not_reach_the_scouts():
    def scouts(y):
        builder = building.Builder(
            Portfolio(Wishes(units=0, log=False), signals(y)), None, 4, None, 0, Control(), Team()
        )
        members = [member for own in builder._choose().scouts.values() for member in own]
        return {each.name: (each.units.spread.tolist(), each.loop.network.weights.tolist()) for each in members}

    ours, theirs = scouts(SALES), scouts(np.r_[SALES[:99], 3 * SALES[99:]])
    assert len(ours) > 3
    assert ours == theirs


def test_it_forecasts_a_growing_season_with_honest_intervals(series):
    low, high = series.forecast_interval(12)
    assert series.seasons_ == (12,)
    assert abs(series.forecast(12) / SALES[120:] - 1).mean() < 0.03
    assert ((low < SALES[120:]) & (SALES[120:] < high)).sum() >= 9
    assert (high / low).max() < 1.25
    assert (series.forecast_interval(12, coverage=0.5)[0] > low).all()
    np.testing.assert_allclose(series.simulate(132, SALES[:120])[120:], series.forecast(12))


def test_a_random_walk_stays_put_and_its_interval_grows_as_the_root():
    walk = rng(3).normal(size=400).cumsum()
    model = nd.NARX(random_state=0).fit(walk)
    low, high = model.forecast_interval(25)
    assert abs(model.forecast(10) - walk[-1]).max() < 1.5
    np.testing.assert_allclose(((high - low) / 2 / 1.645)[[0, 8, 24]], [1, 3, 5], rtol=0.35)


def test_a_long_free_run_stays_finite(plant, series):
    assert abs(plant.simulate(np.tile(1e6 * U, 100), WIENER[:20])).max() < 100
    assert np.isfinite([series.forecast(200_000), *series.forecast_interval(200_000)]).all()
    assert np.isfinite(series.predict_one_step(-SALES)).all()


@pytest.mark.parametrize("delay", [0, 1, 7, 30])
def test_dead_time_is_found(delay):
    y = lfilter([0] * delay + [0.3], [1, -0.7], U) + rng(0).normal(0, 0.02, 600)
    assert find_delays(signals(y, np.column_stack([U, rng(1).normal(size=600)])))[0] == delay


@pytest.mark.parametrize("seasons", [(), (4,), (7,), (50,), (24, 168)])
def test_seasons_are_found(seasons):
    y = rng(0).normal(size=1500) + 0.2 * rng(1).normal(size=1500).cumsum()
    y += sum(np.resize(rng(season).normal(0, 2, season), 1500) for season in seasons)
    assert find_seasons(signals(y)) in {seasons, seasons[-1:]}


@pytest.mark.parametrize(("season", "delay"), [(12, 0), (7, 2)])
def test_a_strong_input_hides_no_season(season, delay):
    step, offer = np.arange(132), (rng(1).random((132, 1)) < 0.3) * 1.0
    truth = 200 + step + 30 * np.sin(2 * np.pi * step / season) + 90 * np.roll(offer[:, 0], delay)
    model = nd.NARX(horizon=12, random_state=0).fit(truth[:120] + rng(2).normal(0, 4, 120), offer[:120])
    assert model.seasons_ == (season,)
    assert np.sqrt(np.mean((model.forecast(12, offer[120:]) - truth[120:]) ** 2)) < 8


def test_a_repeated_test_signal_is_no_season():
    u = np.tile(U[:60], 10)
    assert find_seasons(signals(lfilter([0, 1], [1, -0.5], u) ** 2, u)) == ()


def test_a_full_tank_is_a_limit_and_a_steady_level_is_not():
    np.testing.assert_array_equal(saturation(signals(np.minimum(LINEAR, 0.5))), [[-np.inf], [0.5]])
    settling = lfilter([0.3], [1, -0.7], np.repeat([0, 1, 0.2, 1, 0.6], 100)).round(4)
    assert np.isinf(saturation(signals(settling, settling))).all()


def test_no_run_crosses_from_one_recording_to_the_next():
    inputs = [rng(seed).normal(size=length) for seed, length in enumerate([40, 25, 2, 60, 33])]
    outputs = [
        lfilter([0, 1], [1, -0.9], u) + 50 * number * 0.9 ** np.arange(len(u)) for number, u in enumerate(inputs)
    ]
    model = nd.NARX(1, [1], hidden_layer_sizes=0).fit(outputs, inputs)
    for predicted, y in zip(model.predict_one_step(outputs, inputs), outputs, strict=True):
        np.testing.assert_allclose(predicted, y, atol=1e-4)


def test_frames_text_gaps_and_several_outputs():
    X = pd.DataFrame({"ток": U, "valve": np.where(rng(1).random(600) < 0.5, "open", "shut"), "fixed": 3.0})
    y = pd.DataFrame({"a": LINEAR, "b": lfilter([1], [1, -0.5], (X["valve"] == "open") - U)})
    gappy = y.mask(rng(2).random(y.shape) < 0.03)
    model = nd.NARX(2, 3, hidden_layer_sizes=0).fit(gappy, X)
    assert rmse(model.simulate(X.iloc[:, ::-1], y.iloc[:5, ::-1]), y.to_numpy()) < 0.03


@pytest.mark.parametrize(("offset", "size"), [(1e9, 1), (0, 1e-30), (0, 1e60)])
def test_units_do_not_matter(offset, size):
    model = nd.NARX(2, 2, dead_time=1, hidden_layer_sizes=4, random_state=0).fit(offset + size * NOISY, offset + U)
    assert rmse((model.simulate(offset + U, offset + size * WIENER[:2]) - offset) / size, WIENER) < 0.08


@pytest.mark.parametrize(
    ("y", "expected"),
    [([7] * 30, [7, 7]), ([0] * 9, [0, 0]), (range(12), [12, 13]), (range(100), [100, 101]), ([1, 5] * 9, [1, 5])],
)
def test_plain_and_short_series(y, expected):
    forecast = nd.NARX(random_state=0).fit(y).forecast(2)
    assert forecast.dtype == np.float64
    np.testing.assert_allclose(forecast, expected, atol=0.2)


def test_threads_saving_and_predicting_change_nothing(plant, series, tmp_path):
    for model, y, x in [(plant, NOISY[:380], U[:380]), (series, SALES[:120], None)]:
        before, expected = pickle.dumps(model), model.predict_one_step(y, x)
        nd.save(model, tmp_path / "m.nrd")
        twins = [model, model, nd.load(tmp_path / "m.nrd"), pickle.loads(before)]
        with ThreadPoolExecutor(4) as pool:
            for answers in pool.map(lambda twin, y=y, x=x: twin.predict_one_step(y, x), twins):
                np.testing.assert_array_equal(answers, expected)
        assert pickle.dumps(model) == before
    np.testing.assert_array_equal(clone(series).set_params(n_jobs=3).fit(y).forecast(9), series.forecast(9))


def test_a_file_whose_taps_leave_the_signals_is_refused(plant, tmp_path):
    first, *others = plant.fitted_.members
    for wrong in ({"columns": first.loop.columns + 5}, {"lags": -first.loop.lags}, {"lags": first.loop.lags[1:]}):
        twin = clone(plant)
        twin.fitted_ = replace(plant.fitted_, members=[replace(first, loop=replace(first.loop, **wrong)), *others])
        nd.save(twin, tmp_path / "m.nrd")
        with pytest.raises(nd.ModelFileError, match="delay line"):
            nd.load(tmp_path / "m.nrd")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"max_time": 1e-3}, "max_time"),
        ({"callback": lambda progress: progress.epoch > 30}, "callback"),
        ({"callback": lambda progress: progress.epoch == 9 and os.kill(os.getpid(), signal.SIGINT)}, "interrupted"),
    ],
)
def test_a_fit_that_is_stopped_keeps_a_model(settings, reason):
    model = nd.NARX(random_state=0, n_jobs=1, **settings).fit(NOISY, U)
    assert model.stop_reason_ == reason
    assert np.isfinite(model.forecast(50, U[:50])).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.fit([1.0, 2, 3]), "has 3 values.*at least 8"),
        (lambda m: nd.NARX(20).fit(SALES[:20]), "looking 20 back needs at least 27"),
        (lambda m: nd.NARX(season=12).fit(SALES[:15]), "at least 20"),
        (lambda m: m.fit([]), "empty.*at least 1"),
        (lambda m: m.fit([SALES, np.array([])]), r"y\[1\] is empty"),
        (lambda m: m.fit(NOISY, U[1:]), "599 rows.*each of the 600 steps"),
        (lambda m: m.fit([NOISY, NOISY], [U]), "2 recordings but X has 1"),
        (lambda m: m.fit(np.r_[NOISY, np.inf]), "infinity.*row 600"),
        (lambda m: m.fit(NOISY, U + np.inf), "infinity"),
        (lambda m: m.fit(list("abcdefghij")), "should hold numbers"),
        (lambda m: m.fit(None), "y is missing"),
        (lambda m: nd.NARX(0).fit(SALES), "output_lags"),
        (lambda m: nd.NARX(hidden_layer_sizes=(4, 4)).fit(SALES), "hidden_layer_sizes"),
        (lambda m: nd.NARX(100, hidden_layer_sizes=100).fit(NOISY), "the limit is 3,000"),
        (lambda m: nd.NARX(dead_time=[1, 2]).fit(NOISY, U), "2 entries"),
        (lambda m: nd.NARX(log=True).fit(NOISY), "above 0"),
        (lambda m: m.forecast(5), "needs X, with 5"),
        (lambda m: m.forecast(5, U[:4]), "has 4 rows, but needs 5"),
        (lambda m: m.forecast(0, U[:0]), "steps must be"),
        (lambda m: m.forecast(2, np.ones((2, 3))), "3 features"),
        (lambda m: m.forecast(2, U[:2], y_past=U[:1], X_past=U[:1]), "y_past is too short"),
        (lambda m: m.forecast_interval(2, U[:2], coverage=90), "between 0 and 1"),
        (lambda m: m.simulate(U, []), "at least 1"),
        (lambda m: m.simulate(U[:3], NOISY[:9]), "X has 3 rows"),
        (lambda m: m.predict_one_step(NOISY[:1], U[:1]), "y is too short"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(plant, call, cause):
    before = plant.fitted_
    with pytest.raises(nd.InputError, match=cause):
        call(plant)
    assert plant.fitted_ is before
    with pytest.raises(NotFittedError):
        nd.NARX().forecast(1)


def test_cascaded_tanks(shared_data):
    train, test = (pd.read_csv(shared_data / "series" / f"cascaded_tanks_{part}.csv") for part in ("train", "test"))
    model = nd.NARX(random_state=0).fit(train["target"], train[["u"]])
    assert rmse(model.simulate(test[["u"]], test["target"][:50])[50:], test["target"][50:]) < 0.36


def test_a_chaotic_map_is_followed():
    x = [0.3]
    for _ in range(305):
        x.append(3.9 * x[-1] * (1 - x[-1]))
    np.testing.assert_allclose(nd.NARX(random_state=0).fit(x[:300]).forecast(4), x[300:304], atol=0.02)


def test_one_early_step_is_enough_to_learn_from():
    u = np.r_[[0] * 10, [1] * 190, [2] * 40]
    y = lfilter([0, 0, 0.1], [1, -0.9], u)
    np.testing.assert_allclose(
        nd.NARX(hidden_layer_sizes=0).fit(y[:200], u[:200]).forecast(40, u[200:]), y[200:], atol=0.05
    )


def test_counts_stay_above_zero_and_every_other_value_may_be_missing():
    assert nd.NARX(hidden_layer_sizes=0).fit(rng(0).poisson(0.4, 100)).forecast_interval(5)[0].min() == 0
    halved = np.where(MONTH % 2, SALES, np.nan)
    assert nd.NARX(hidden_layer_sizes=0).fit(halved[:120]).forecast(2)[1] == pytest.approx(SALES[121], rel=0.1)
