"""Exports of NARX, the adaptive filter and the controller, stepped beside the Python that they come from."""

import subprocess

import numpy as np
import pytest
from runtimes import C, agree, compile_c, run_onnx

import neurode as nd

random = np.random.default_rng(0)
U = random.uniform(0, 1, (80, 2)).repeat(5, axis=0).astype(np.float32).astype(float)


def plant(y, u):
    return np.array([0.8 * y[0] + 0.5 * np.tanh(2 * u[0]), 0.6 * y[1] + 0.1 * y[0] + u[-1]])


def recording():
    y = np.ones((len(U), 2))
    for step in range(1, len(U)):
        y[step] = plant(y[step - 1], U[step - 1])
    return (y + 0.003 * random.normal(size=y.shape)).astype(np.float32).astype(float)


Y = recording()
SALES = np.exp(np.arange(120) / 80 + 0.2 * np.sin(np.arange(120) * np.pi / 3) + 0.02 * random.normal(size=120))
QUICK = {"max_iter": 6, "random_state": 0}


@pytest.fixture(scope="module")
def committee():
    return nd.NARX(**QUICK).fit(Y, U)


@pytest.mark.parametrize(
    "named", [None, {"trend": True}, {"output_lags": [1, 3], "input_lags": 2, "hidden_layer_sizes": 3}]
)
def test_a_plant_in_an_open_and_a_closed_loop(committee, named, tmp_path):
    model = nd.NARX(**named, **QUICK).fit(Y, U) if named else committee
    code, first = C(model, tmp_path), model.max_lag_
    agree(code.steps(U, Y)[first:], model.predict_one_step(Y, U)[first:])
    for known in (first, first + 5) if named and "output_lags" in named else (1, first + 5):
        expected, measured = (
            model.simulate(U, Y[:known])[known:],
            np.where(np.arange(len(Y))[:, None] < known, Y, np.nan),
        )
        agree(code.steps(U, [*Y[:known], *[None] * (len(Y) - known)])[known:], expected)
        agree(run_onnx(model, tmp_path, U[None], measured=measured[None])[0, known:], expected)
    agree(code.steps(U[:50], [None] * 50), model.forecast(50, U[:50]))


@pytest.mark.parametrize("series", [SALES, SALES + 1e9])
def test_a_forecast_goes_on_from_the_end_of_training(series, tmp_path):
    model = nd.NARX(**QUICK).fit(series)
    code, expected = C(model, tmp_path), model.forecast(30)
    agree(code.steps([None] * 30, [None] * 30), expected)
    agree(run_onnx(model, tmp_path, None, measured=np.full((1, 30, 1), np.nan))[0], expected)
    agree(code.steps([None] * 120, series[:, None])[model.max_lag_ :], model.predict_one_step(series)[model.max_lag_ :])


@pytest.mark.parametrize("rule", ["lms", "nlms", "rls"])
@pytest.mark.parametrize("epsilon", ["auto", 0.1])
def test_a_filter_goes_on_adapting(rule, epsilon, tmp_path):
    x = np.random.default_rng(1).normal(size=(600, 2)) * (np.arange(600)[:, None] < [999, 100])
    desired = np.where(np.arange(600) % 50 == 9, np.nan, np.convolve(x[:, 0], [1, -0.5])[:600] + x[:, 1])
    model = nd.AdaptiveFilter(3, rule, epsilon=epsilon, forgetting=0.9).fit(x[:5], desired[:5])
    outputs = [
        C(model, tmp_path, precision=precision).steps(x[5:], desired[5:, None]) for precision in ("auto", "float")
    ]
    expected = model.filter(x[5:], desired[5:])
    agree(outputs[0], expected)
    agree(outputs[1], expected)


def test_a_new_filter_starts_from_nothing(tmp_path):
    agree(
        C(nd.AdaptiveFilter(4, "rls"), tmp_path).steps(U[:, :1], Y[:, :1]),
        nd.AdaptiveFilter(4, "rls").filter(U[:, 0], Y[:, 0]),
    )


@pytest.mark.parametrize("case", ["committee", "one input", "no dead time"])
def test_the_controller_makes_the_same_moves(committee, case, tmp_path):
    lags = [1] if case == "one input" else [0, 1]
    model = committee if case == "committee" else nd.NARX(2, lags, hidden_layer_sizes=3, **QUICK).fit(Y[:, 0], U[:, 0])
    count = 2 if case == "committee" else 1
    controller = nd.PredictiveController(model, limits=(0.1, 0.9), max_rate=0.15)
    code, y, measured, wanted, moves = C(controller, tmp_path), np.ones(2), [], [], []
    for step in range(90):
        measured.append(y[:count] * (np.nan if step == 20 else 1))
        wanted.append(np.array([[1.5, 1.6], [9, 9], [1, np.nan]][step // 30])[:count])
        moves.append(np.ravel(controller.step(measured[-1], wanted[-1])))
        y = plant(y, moves[-1]) - 0.02
    assert np.max(moves) == 0.9
    np.testing.assert_allclose(code.steps(measured, wanted), moves, atol=1e-5)


@pytest.mark.parametrize("kind", ["narx", "series", "filter", "controller"])
def test_each_passes_its_own_main_and_builds_as_cpp_and_for_a_cortex_m(committee, kind, tmp_path):
    models = {
        "narx": lambda: committee,
        "series": lambda: nd.NARX(2, hidden_layer_sizes=2, **QUICK).fit(SALES),
        "filter": lambda: nd.AdaptiveFilter(4, "rls").fit(U, Y[:, 0]),
        "controller": lambda: nd.PredictiveController(committee),
    }
    exported = nd.export(models[kind](), source := tmp_path / "m.c", main=True)
    compile_c(source, "-o", tmp_path / "m", "-lm", "-fsanitize=undefined,address", compiler="g++", standard="c++11")
    # The address sanitiser refuses to start after the library that .ci/full preloads.
    assert subprocess.run(tmp_path / "m", capture_output=True, check=True, env={}).stderr == b""
    compile_c("-mcpu=cortex-m4", "-mthumb", "-c", source, "-o", tmp_path / "m.o", compiler="arm-none-eabi-gcc")
    assert exported.flash > 0
    if kind in {"filter", "controller"}:
        with pytest.raises(nd.InputError, match="only C can do"):
            nd.export(models[kind](), tmp_path / "m.onnx")
