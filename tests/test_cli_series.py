import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.signal import lfilter

import neurode as nd
from neurode.data.timeline import timeline

rng = np.random.default_rng
QUICK = "--set hidden_layer_sizes=0"


def hours(start, count, zone="Europe/Berlin", freq="h"):
    return pd.date_range(start, periods=count, freq=freq, tz=zone).tz_localize(None)


def trading(days):
    return pd.DatetimeIndex([day + pd.Timedelta(hours=hour) for day in days for hour in range(9, 17)])


CALENDARS = {
    "monthly": (pd.date_range("2020-01-01", periods=40, freq="MS"), 12),
    "month ends": (pd.date_range("2020-01-31", periods=40, freq="ME"), 12),
    "last business days": (pd.date_range("2020-01-31", periods=40, freq="BME"), 12),
    "the 15th": (pd.date_range("2020-01-01", periods=40, freq="MS") + pd.Timedelta(days=14), 12),
    "quarterly": (pd.date_range("2020-03-31", periods=40, freq="QE"), 4),
    "yearly": (pd.date_range("1700-01-01", periods=40, freq="YS"), 0),
    "four weeks": (pd.date_range("2020-01-01", periods=40, freq="28D"), 0),
    "weekly": (pd.date_range("2020-01-01", periods=40, freq="W"), 52),
    "daily": (pd.date_range("2020-02-01", periods=40), 7),
    "every other day": (pd.date_range("2020-02-01", periods=40, freq="2D"), 0),
    "business days": (pd.bdate_range("2020-01-01", periods=40), 5),
    "Sunday to Thursday": (pd.bdate_range("2020-01-01", periods=40, freq="C", weekmask="Sun Mon Tue Wed Thu"), 5),
    "trading hours": (trading(pd.bdate_range("2020-01-01", periods=18)), 8),
    "spring": (hours("2021-03-27", 60), 24),
    "autumn": (hours("2021-10-30", 60), 24),
    "autumn in America": (hours("2021-11-06", 200, "America/Chicago", "15min"), 96),
    "a whole year": (hours("2021-01-01", 9000, "Australia/Sydney"), 24),
    "zoned": (pd.date_range("2021-10-30", periods=60, freq="h", tz="Europe/Berlin").tz_convert("UTC"), 24),
    "zoned days": (pd.date_range("2021-10-10", periods=40, tz="Europe/Berlin").tz_convert("UTC"), 7),
    "years as numbers": (pd.Index(np.arange(1900.0, 1940)), 0),
    "seconds": (pd.Index(np.arange(40) / 10), 0),
}


@pytest.mark.parametrize("name", CALENDARS)
@pytest.mark.parametrize("way", [1, -1])
def test_calendars_are_found_and_continued_across_a_gap(name, way):
    times, season = CALENDARS[name]
    kept = np.delete(np.arange(len(times) - 6), 9)[::way]
    line = timeline(pd.Series(times[kept], name="when"))
    np.testing.assert_array_equal(line.places, kept)
    assert list(line.times(np.arange(len(times) - 6, len(times)))) == list(times[-6:])
    assert line.season == season


def test_a_loggers_jitter_is_no_gap():
    times = pd.date_range("2020-01-01", periods=500, freq="min") + pd.to_timedelta(rng(0).uniform(0, 4, 500), "s")
    line = timeline(pd.Series(times, name="when"))
    assert (line.spacing, line.places.tolist()) == ("every minute", list(range(500)))


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (pd.date_range("2020-01-01", periods=30).repeat(2), "rows 0 and 1 are both at 2020-01-01"),
        (hours("2021-06-05", 60).insert(26, pd.Timestamp("2021-06-06 02:00")), "both at 2021-06-06 02:00"),
        (pd.date_range("2020-01-01", periods=30, freq="MS")[[0, *range(30)]], "repeats"),
        (pd.bdate_range("2020-01-01", periods=30)[[0, *range(30)]], "repeats"),
        (pd.date_range("2020-01-01", periods=30).insert(0, pd.Timestamp(0)), "far more gaps"),
        (pd.Timestamp(0) + pd.to_timedelta(rng(0).exponential(1, 99).cumsum(), "h"), "not evenly spaced"),
    ],
)
def test_other_repeats_and_uneven_dates_are_refused(times, cause):
    with pytest.raises(nd.InputError, match=cause):
        timeline(pd.Series(times, name="when"))


@pytest.fixture
def sales():
    month, promotion = np.arange(102), (rng(1).random(102) < 0.3) * 1
    values = 100 + month + 20 * np.sin(month * np.pi / 6) + 30 * promotion + rng(0).normal(size=102)
    dates = pd.date_range("2015-01-01", periods=102, freq="MS").strftime("%Y-%m")
    return pd.DataFrame({"month": dates, "promotion": promotion, "=$sales$": values})


def test_forecast_sorts_fills_gaps_and_uses_future_rows(run, sales, tmp_path):
    given = sales.assign(**{"=$sales$": sales["=$sales$"].mask((sales.index >= 96) | (sales.index == 90))})
    given.drop(index=20).sample(frac=1, random_state=0).to_csv("sales.csv", index=False)
    facts = run("forecast sales.csv --target '=$sales$' --out f.csv --plot f.png --report f.html --json")
    table = pd.read_csv("f.csv")
    assert list(table) == ["month", "prediction", "low", "high"]
    assert table["month"].str[:7].tolist() == sales["month"][96:].tolist()
    np.testing.assert_allclose(table["prediction"], sales["=$sales$"][96:], atol=6)
    assert (facts["gaps"], facts["spacing"], facts["inputs"]) == (2, "monthly", ["promotion"])
    assert facts["backtest"]["beats"] == {"naive": True, "seasonal_naive": True}
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")
    assert "beats the naive" in (tmp_path / "f.html").read_text()


def test_forecast_takes_a_file_of_future_inputs(run, sales):
    sales[:96].to_csv("past.csv", index=False)
    command = f"forecast past.csv --target '=$sales$' {QUICK} --future next.csv"
    sales.iloc[96:, :2].to_csv("next.csv", index=False)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(run(command)))["prediction"], sales["=$sales$"][96:], atol=8)
    run(f"{command} --steps 9", status=2)
    assert "needs 9 rows of future inputs ('promotion'), but there are 6" in run.errors
    sales.iloc[97:, :2].to_csv("next.csv", index=False)
    run(command, status=2)
    assert "2023-01-01 is needed" in run.errors


def test_an_underscore_for_a_space_loses_no_column_of_a_series(run, sales):
    sales = sales.set_axis(["the month", "on offer", "units sold"], axis="columns")
    sales[:96].to_csv("past.csv", index=False)
    run(f"train past.csv --target 'units sold' --model narx {QUICK}")
    answers = []
    for names in (sales.columns, sales.columns.str.replace(" ", "_")):
        sales.set_axis(names, axis="columns").iloc[96:, :2].to_csv("next.csv", index=False)
        sales.set_axis(names, axis="columns")[::-1].to_csv("all.csv", index=False)
        commands = f"forecast past.csv --target 'units sold' {QUICK} --future next.csv", "predict past.nrd all.csv"
        answers.append(np.concatenate([pd.read_csv(io.StringIO(run(each)))["prediction"] for each in commands]))
    np.testing.assert_array_equal(*answers)


def test_the_backtest_scores_no_gap_and_says_when_it_loses(run):
    y = pd.Series(np.r_[np.arange(80.0), [79] * 20]).mask(lambda y: y.index == 90)
    pd.DataFrame({"y": y, "other": rng(0).random(100)}).to_csv("ramp.csv", index=False)
    facts = run(f"forecast ramp.csv --target y --steps 3 {QUICK} --json")
    assert facts["backtest"]["baselines"]["naive"]["rmse"] == 0
    assert "does not beat the naive" in facts["verdict"]
    assert [row["step"] for row in facts["forecast"]] == [101, 102, 103]
    assert "Not used, as their future is not known: 'other'" in run.errors


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (5, "--steps 2", "needs at least 8"),
        (1, "--steps 2", "needs at least 8"),
        (50, "", "--steps N"),
        (50, "--steps 2 --interval 90", "between 0 and 1"),
        (50, "--steps 2 --plot f.bmp", ".png"),
        (50, "--steps 2 --out s.csv", "overwrite"),
        (50, "--steps 2 --date promotion", "repeats"),
        (50, "--steps 2 --set lags=3", "Unknown setting"),
    ],
)
def test_mistakes_in_a_forecast_are_named(run, sales, rows, options, cause):
    sales[:rows].to_csv("s.csv", index=False)
    run(f"forecast s.csv --target '=$sales$' {options}", status=2)
    assert cause in run.errors


def recording(seed, rows=300):
    u = rng(seed).uniform(0, 1, rows).repeat(4)[:rows]
    y = lfilter([0, 0.3], [1, -0.7], u - u[0]) + u[0] + rng(seed).normal(0, 0.003, rows)
    return pd.DataFrame({"time": np.arange(rows) * 0.5, "u": u, "y": y})


def test_a_plant_is_identified_evaluated_and_simulated_from_files(run, tmp_path):
    recording(0).to_csv("a.csv", index=False)
    (new := recording(1)).to_csv("b.csv", index=False)
    facts = run("train a.csv --target y --model narx --report r.html --json")
    assert (facts["inputs"], facts["measured_on"], facts["measured_rows"]) == (["u"], "last rows", 60)
    assert facts["metrics"]["rmse"] < 0.01 < facts["baselines"]["constant"]["rmse"]
    assert "free-run RMSE" in (tmp_path / "r.html").read_text()
    assert "NARX" in run("info a.nrd")

    text, evaluated = run("evaluate a.nrd b.csv --plot e.svg"), run("evaluate a.nrd b.csv --json")
    assert text.index("  free run") < text.index("one step")
    model = nd.load("a.nrd")
    simulated = model.simulate(new[["u"]], new["y"][: model.max_lag_])[:, 0]
    assert evaluated["metrics"]["rmse"] == pytest.approx(
        np.sqrt(((simulated - new["y"])[model.max_lag_ :] ** 2).mean())
    )
    np.testing.assert_allclose(pd.read_csv(io.StringIO(run("predict a.nrd b.csv")))["prediction"], simulated)

    for given in (new[["time", "u"]][::-1], new.assign(y=new["y"][:100]), new.assign(y=new["y"][:1])):
        given.to_csv("c.csv", index=False)
        table = pd.read_csv(io.StringIO(run("predict a.nrd c.csv --interval 0.9")))
        np.testing.assert_allclose(table["prediction"], new["y"][given.index], atol=0.03)
        assert (table["low"] < table["high"])[150]
    new[:1].to_csv("c.csv", index=False)
    run("evaluate a.nrd c.csv", status=2)
    assert "needs at least" in run.errors


def test_recordings_stay_apart_and_a_model_from_python_runs_on_a_file(run):
    pd.concat([recording(seed, 60).assign(batch=f"b{seed}") for seed in range(6)]).to_csv("a.csv", index=False)
    facts = run(f"train a.csv --target y --model narx --group batch --test a.csv {QUICK} --json")
    assert (facts["recordings"], facts["inputs"]) == (6, ["u"])
    assert facts["metrics"]["rmse"] < 0.01
    (new := recording(9)).to_csv("b.csv", index=False)
    nd.save(nd.NARX(1, [1], hidden_layer_sizes=0).fit(new["y"].to_numpy(), new["u"].to_numpy()), "m.nrd")
    assert run("evaluate m.nrd b.csv --json")["metrics"]["rmse"] < 0.01


def test_the_plots_show_the_forecast_and_a_missed_effect():
    y = pd.Series(rng(0).normal(size=60).cumsum(), pd.period_range("2020-01", periods=60, freq="M"))
    model = nd.NARX(hidden_layer_sizes=0).fit(y)
    line = nd.plot.forecast(model, y, 5, ax=Figure().subplots()).lines[1]
    np.testing.assert_array_equal(line.get_ydata()[1:], model.forecast(5))
    assert line.get_xdata()[-1] == np.datetime64("2025-05-01")

    u = rng(1).normal(size=500)
    y = lfilter([0, 1, 0, 0, 0, 0, 0.5], 1, u)
    model = nd.NARX([20], [1], hidden_layer_sizes=0).fit(y, u)
    assert np.argmax(nd.plot.correlations(model, y, u, ax=Figure().subplots()).lines[1].get_ydata()) == 6
    with pytest.raises(nd.InputError, match="NARX"):
        nd.plot.free_run(nd.NARX(), y, u)
