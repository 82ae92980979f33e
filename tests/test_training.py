"""The loop: when it stops, what it keeps, and what it tells."""

import _thread
import signal
import threading

import numpy as np
import pytest
from judges import curve, rmse

import neurode as nd
from neurode.training.solvers import SOLVERS


def regressor(**settings):
    return nd.MLPRegressor(
        **{"hidden_layer_sizes": (16,), "activation": "tanh", "solver": "adam", "random_state": 0} | settings
    )


@pytest.mark.parametrize("solver", ["sgd", "adam", "rprop"])
def test_without_a_reason_to_stop_every_epoch_runs(solver):
    model = regressor(solver=solver, max_iter=150, early_stopping=False, tol=0, n_iter_no_change=1).fit(
        *curve(30, noise=1)
    )
    assert (model.n_iter_, model.stop_reason_, model.t_) == (150, "max_iter", 4500)


def test_the_goal_is_in_the_targets_units():
    X, y = curve()
    model = regressor(solver="lm", goal=25.0).fit(X, 1000 * y)
    assert model.stop_reason_ == "goal"
    assert (
        model.history_.training[-2] > 25 >= model.history_.training[-1] == pytest.approx(rmse(model, X, 1000 * y) ** 2)
    )


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"n_iter_no_change": 5}, "held_out"), ({"n_iter_no_change": 99, "max_iter": 40}, "max_iter")],
)
def test_the_best_weights_are_kept_on_every_exit(settings, reason):
    (X, y), (X_val, y_val) = curve(80, noise=0.5), curve(200, noise=0.5, seed=1)
    model = regressor(solver="lm", **settings).fit(X, y, X_val=X_val, y_val=y_val)
    history = model.history_
    assert model.stop_reason_ == reason
    assert history.best_epoch == np.argmin(history.held_out) + 1 < history.epochs
    assert rmse(model, X_val, y_val) ** 2 == pytest.approx(min(history.held_out))
    assert model.score(X_val, y_val) == pytest.approx(model.best_validation_score_)


@pytest.mark.parametrize("solver", [*SOLVERS, "auto"])
def test_a_time_limit_still_gives_a_model(solver):
    model = regressor(solver=solver, max_time=1e-9, max_iter=10**7).fit(*curve(400))
    assert model.stop_reason_ == "max_time"
    assert np.isfinite(model.predict(curve()[0])).all()


def test_the_callback_sees_each_epoch_and_can_stop():
    seen = []

    def watch(progress):
        seen.append((progress.error, progress.held_out_error, progress.network.weights))
        return progress.epoch == 3

    model = regressor(callback=watch, early_stopping=True).fit(*curve())
    assert model.stop_reason_ == "callback"
    assert [row[:2] for row in seen] == list(zip(model.history_.training, model.history_.held_out, strict=True))
    assert (seen[0][2] != seen[2][2]).any()


@pytest.mark.parametrize("solver", [*SOLVERS, "auto"])
def test_ctrl_c_keeps_the_best_so_far(solver):
    def press(progress):
        if progress.epoch == 3 and not pressed:
            pressed.append(signal.raise_signal(signal.SIGINT))

    (X, y), pressed = curve(), []
    model = regressor(solver=solver, callback=press, n_jobs=1).fit(X, y)
    assert (model.stop_reason_, model.n_iter_) == ("interrupted", 3)
    assert np.isfinite(model.predict(X)).all()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_reaches_threads_in_compiled_code():
    timer = threading.Timer(0.05, _thread.interrupt_main)
    model = regressor(hidden_layer_sizes=(200, 200), max_iter=10**6, early_stopping=False, tol=0, n_jobs=2)
    model.set_params(callback=lambda progress: progress.epoch == 1 and timer.start())
    assert model.fit(*curve(5000)).stop_reason_ == "interrupted"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("activation", "epochs"), [("relu", 50), ("tanh", 2)])
def test_divergence_is_an_error_that_keeps_the_earlier_model(dtype, activation, epochs):
    X, y = curve()
    model = regressor(solver="sgd", activation=activation, max_iter=epochs, batch_size=50, dtype=dtype).fit(X, y)
    before = model.predict(X)
    with pytest.raises(nd.DivergenceError, match=r"diverged.*Lower learning_rate_init"):
        model.set_params(learning_rate_init=5.0).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize(
    ("schedule", "factor"),
    [
        ("constant", lambda done: 1),
        ("exponential", lambda done: 0.01**done),
        ("cosine", lambda done: np.minimum(10 * done, 1) * np.cos(np.pi * done / 2) ** 2),
    ],
)
def test_schedules_and_weight_decay(schedule, factor):
    # With an input of 0 the gradient is 0, so the weight only shrinks, by the rate times the decay.
    network = nd.Network("input(1) dense(1, bias=false)")
    network.weights = 1
    settings = {"solver": "sgd", "learning_rate_init": 0.1, "weight_decay": 0.5, "batch_size": 1, "max_iter": 5}
    model = nd.NetworkRegressor(network, learning_rate=schedule, scale=False, **settings).fit(
        np.zeros((4, 1)), np.zeros(4)
    )
    assert model.coefs_[0].item() == pytest.approx(
        np.prod(1 - 0.05 * np.ones(20) * factor((np.arange(20) + 0.5) / 20)), rel=1e-5
    )


def test_the_adaptive_schedule_slows_down_before_it_stops():
    settings = {"solver": "sgd", "batch_size": 8, "n_iter_no_change": 3, "max_iter": 2000, "learning_rate_init": 0.02}
    constant, adaptive = (
        regressor(learning_rate=name, tol=1e-4, **settings).fit(*curve(noise=0.1)) for name in ("constant", "adaptive")
    )
    assert adaptive.stop_reason_ == constant.stop_reason_ == "stalled"
    assert adaptive.loss_ < 0.9 * constant.best_loss_


@pytest.mark.parametrize("batch", [1, 100, 4000])
def test_dropout_silences_its_share_in_training_only(batch):
    # The output is 0 with probability 1/4, and otherwise 4/3, so its MSE against 1 is 1/3.
    network = nd.Network("input(1) dropout(0.25) dense(1, bias=false)")
    network.weights = 1
    model = nd.NetworkRegressor(
        network, solver="sgd", learning_rate_init=1e-12, batch_size=batch, max_iter=2, scale=False, early_stopping=False
    )
    errors = model.fit(np.ones((20_000, 1)), np.ones(20_000)).history_.training
    assert errors == pytest.approx([1 / 3, 1 / 3], abs=0.012)
    assert errors[0] != errors[1]
    assert model.predict([[1.0]]) == pytest.approx(1)


def test_verbose_shows_a_bar_and_the_reason(capsys):
    regressor(verbose=True, max_iter=3).fit(*curve())
    printed = capsys.readouterr()
    assert not printed.out
    assert "100%" in printed.err
    assert "ran all its epochs" in printed.err
