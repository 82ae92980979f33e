"""Each step rule against an independent judge, and what every solver must do."""

import copy

import numpy as np
import pytest
from judges import curve, differences, forward, parity, rmse, sectors
from scipy import optimize
from sklearn import neural_network

import neurode as nd
from neurode.data.rows import Rows
from neurode.engine import lockstep
from neurode.engine.threads import Team
from neurode.training import systems
from neurode.training.control import Control
from neurode.training.member import Member
from neurode.training.problem import Problem
from neurode.training.settings import Settings
from neurode.training.solvers import SOLVERS

every_solver = pytest.mark.parametrize("solver", SOLVERS)
FIXED = {"early_stopping": False, "tol": 0, "random_state": 0}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (100, {"solver": "adam", "batch_size": 37, "alpha": 0.5}),
        (5000, {"solver": "adam", "batch_size": 3000, "alpha": 0}),
        (100, {"solver": "sgd", "batch_size": 1, "momentum": 0, "alpha": 0}),
        (300, {"solver": "sgd", "batch_size": 200, "nesterovs_momentum": False, "alpha": 0.1}),
        (100, {"solver": "sgd", "batch_size": 16, "learning_rate": "invscaling", "alpha": 0}),
    ],
)
def test_sgd_and_adam_take_the_same_steps_as_scikit_learn(classify, rows, settings):
    X, y = sectors(rows) if classify else curve(rows)
    settings = settings | {"learning_rate_init": 0.01, "shuffle": False, "tol": 0}
    network = nd.Network(
        f"dense(7, tanh) {'dense(3, softmax)' if classify else 'dense(1)'}", X.shape[1], random_state=0
    )

    class Peer(neural_network.MLPClassifier if classify else neural_network.MLPRegressor):
        def _init_coef(self, fan_in, fan_out, dtype):
            part = network[int(fan_in == 7)]
            return part.weights.copy(), part.bias.copy()

    peer = Peer(hidden_layer_sizes=(7,), activation="tanh", max_iter=3, **settings).fit(X, y)
    kind = nd.NetworkClassifier if classify else nd.NetworkRegressor
    ours = kind(network, max_iter=3, scale=False, early_stopping=False, dtype="float64", **settings).fit(X, y)
    for mine, theirs in zip(ours.coefs_ + ours.intercepts_, peer.coefs_ + peer.intercepts_, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-10)
    if not settings["alpha"]:
        np.testing.assert_allclose(ours.loss_curve_, peer.loss_curve_)


def test_rprop_matches_a_plain_version():
    (X, y), network = curve(50), nd.Network("input(3) dense(4, tanh) dense(1)", random_state=0)
    model = nd.NetworkRegressor(network, solver="rprop", max_iter=15, scale=False, dtype="float64", **FIXED).fit(X, y)
    sizes, before = np.full(network.weights.size, 0.01), 0
    for _ in range(15):
        signs = np.sign(network.gradient(X, y))
        sizes *= np.select([signs * before > 0, signs * before < 0], [1.2, 0.5], 1)
        before = np.where(signs * before < 0, 0, signs)
        network.weights -= before * sizes
    assert model.history_.training[-1] == pytest.approx(network.error(X, y))


@pytest.mark.parametrize("solver", ["lbfgs", "lm"])
def test_second_order_solvers_find_scipys_minimum(solver):
    (X, y), network = sectors(80), nd.Network("input(2) dense(3, softmax)", random_state=0)
    model = nd.NetworkClassifier(network, solver=solver, alpha=2.0, scale=False, **FIXED).fit(X, y)

    def cost(weights):
        network.weights = weights
        return -np.log(forward(network, X)[np.arange(80), y]).sum() + (network[0].weights ** 2).sum()

    assert cost(model.networks_[0].weights) == pytest.approx(optimize.minimize(cost, np.zeros(9)).fun, rel=1e-8)
    assert model.stop_reason_ == "converged"


@pytest.mark.parametrize("space", [systems.WeightSpace, systems.RowSpace])
@pytest.mark.parametrize(
    ("output", "loss"), [("dense(1)", "squared"), ("dense(3, tanh)", "squared"), ("dense(3, softmax)", "cross_entropy")]
)
@pytest.mark.parametrize("partly", [False, True])
def test_the_linear_systems_match_an_explicit_jacobian(space, output, loss, partly):
    random = np.random.default_rng(0)
    network = nd.Network(
        f"input(3) dense(2, silu) dense(24, tanh, bias=false) dense(17, tanh) {output}", random_state=0
    )
    network = network.pruned(0.3).freeze(0) if partly else network
    X, weights = random.normal(size=(150, 3)), random.uniform(0.5, 2, 150)
    jacobian = differences(network, lambda: forward(network, X))[..., network.free]
    scale = weights[:, None] / (forward(network, X) if loss == "cross_entropy" else np.ones(network.outputs))
    expected = np.einsum("rki,rk,rkj->ij", jacobian, scale, jacobian, optimize=True)
    rows = Rows(X, np.zeros((150, network.outputs)), weights, np.arange(150))
    with Team(2) as team:
        problem = Problem(Member.of(network, 0), Settings("lm", loss), rows, team, Control())
        system = space(problem, lines := systems.Lines(problem))
        ridge, gradient = random.uniform(0.5, 2, lines.count), random.normal(size=len(expected))
        system.linearise(ridge)
        inverse = np.linalg.inv(expected + np.diag(ridge[lines.of_free]))
        np.testing.assert_allclose(system.solve(ridge, gradient), inverse @ gradient, atol=5e-4)
        np.testing.assert_allclose(system.determined(ridge), lines.total(np.diag(inverse @ expected)), atol=5e-4)


def test_marquardt_reaches_rounding_error_where_the_network_can():
    X, teacher = curve(200)[0], nd.Network("input(3) dense(2, tanh) dense(1)", random_state=3)
    model = nd.MLPRegressor((3,), solver="lm", n_restarts=2, max_iter=500, **FIXED).fit(X, y := teacher(X)[:, 0])
    assert rmse(model, X, y) < 1e-7


def test_marquardt_takes_far_more_weights_than_rows_and_singular_matrices():
    X, y = curve(20)
    X = np.hstack([X, X, np.ones((20, 1))])
    assert rmse(nd.MLPRegressor((200, 200), solver="lm", max_iter=30, **FIXED).fit(X, y), X, y) < 1e-6


def test_marquardt_refuses_a_network_too_large():
    with pytest.raises(nd.InputError, match=r"too large.*solver='adam'"):
        nd.MLPRegressor((400, 400), solver="lm", **FIXED).fit(*curve(20_000))


def test_bayes_counts_the_weights_that_the_data_determines():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 4))
    linear = nd.MLPRegressor((), solver="bayes", **FIXED).fit(X, X @ [1, 2, -1, 3] + 0.1 * random.normal(size=400))
    assert 3.9 < linear.n_effective_weights_ <= 5
    train, test = curve(100, noise=0.3), curve(1000, seed=1)
    bayes, plain = (nd.MLPRegressor((30,), solver=solver, **FIXED).fit(*train) for solver in ("bayes", "lm"))
    assert bayes.n_effective_weights_ < 50
    assert rmse(bayes, *test) < 0.3 < rmse(plain, *test)


@every_solver
def test_every_solver_learns_both_tasks(solver):
    X, y = curve()
    assert nd.MLPRegressor((8,), "tanh", solver=solver, random_state=0).fit(X, y).score(*curve(seed=1)) > 0.85
    X, y = sectors()
    assert nd.MLPClassifier((8,), "tanh", solver=solver, random_state=0).fit(X, y).score(*sectors(seed=1)) > 0.9


@every_solver
def test_rows_of_tiny_weight_hardly_count(solver):
    X = np.tile(np.linspace(-1, 1, 40), 2)[:, None]
    y, weights = np.repeat([1, -1], 40) * X[:, 0], np.repeat([1, 1e-3], 40)
    model = nd.MLPRegressor((), solver=solver, early_stopping=False, random_state=0).fit(X, y, sample_weight=weights)
    assert model.coefs_[0].item() == pytest.approx(0.998, abs=0.02)


@pytest.mark.parametrize("solver", ["rprop", "lbfgs", "lm", "bayes"])
def test_weights_equal_repeated_rows_for_full_batch_solvers(solver):
    (X, y), counts = curve(60), np.random.default_rng(0).integers(0, 4, 60)
    model = nd.MLPRegressor((4,), solver=solver, max_iter=10, alpha=0.1, dtype="float64", **FIXED)
    weighted = model.fit(X, y, sample_weight=counts).predict(X)
    np.testing.assert_allclose(model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(X), weighted, atol=1e-3)


@every_solver
def test_masks_and_frozen_weights_are_kept(solver):
    network = (
        nd.Network("input(3) dense(5, tanh) dense(4, tanh) dense(1)", random_state=0, dtype=np.float32)
        .pruned(0.4)
        .freeze(1)
    )
    model = nd.NetworkRegressor(network, solver=solver, max_iter=10, alpha=0.1, weight_decay=0.1, **FIXED).fit(*curve())
    moved = model.networks_[0].weights != network.weights
    assert moved[network.free].any()
    assert not moved[~network.free].any()


@every_solver
@pytest.mark.parametrize("early_stopping", [False, True])
def test_warm_starts_add_up_to_one_fit(solver, early_stopping, tmp_path):
    X, y = curve(noise=0.1)
    settings = {"solver": solver, "batch_size": 16, "random_state": 0, "early_stopping": early_stopping}
    settings |= {"dropout": 0.2} if solver == "adam" else {}
    whole, parts = (
        nd.MLPRegressor((5,), max_iter=9, **settings).fit(X, y),
        nd.MLPRegressor((5,), max_iter=1, warm_start=True, **settings),
    )
    for _ in range(9):
        nd.save(parts.fit(X, y), tmp_path / "m.nrd")
        parts = nd.load(tmp_path / "m.nrd")
    assert parts.history_ == whole.history_
    np.testing.assert_array_equal(parts.predict(X), whole.predict(X))


@pytest.mark.parametrize(
    ("sizes", "settings"),
    [
        ((200, 100), {"solver": "adam", "batch_size": 200, "dropout": 0.1}),
        ((300, 300), {"solver": "sgd", "batch_size": 50}),
        ((100, 50), {"solver": "adam", "batch_size": 2500, "dropout": 0.1}),
        ((200, 100), {"solver": "rprop"}),
        ((200, 100), {"solver": "lbfgs"}),
        ((30, 30), {"solver": "lm"}),
    ],
)
def test_the_thread_count_changes_nothing(sizes, settings):
    X, y = curve(3001)
    one, *others = (
        nd.MLPRegressor(sizes, max_iter=2, n_jobs=threads, **settings, **FIXED).fit(X, y) for threads in (1, 2, 3)
    )
    for other in others:
        assert other.history_ == one.history_
        np.testing.assert_array_equal(other.networks_[0].weights, one.networks_[0].weights)


@pytest.mark.parametrize(("sizes", "solver"), [((200, 100), "adam"), ((30, 30), "lm")])
def test_a_busy_machine_changes_nothing(sizes, solver, monkeypatch):
    monkeypatch.setattr(lockstep, "STARVED", 1e9)
    monkeypatch.setattr(lockstep, "WATCH", 0)
    settings = FIXED | {"solver": solver, "max_iter": 3, "dropout": 0.1 * (solver == "adam"), "learning_rate": "cosine"}
    one, two = (nd.MLPRegressor(sizes, n_jobs=threads, **settings).fit(*curve(5001)) for threads in (1, 2))
    assert one.history_ == two.history_


@pytest.mark.parametrize("solver", ["anneal", "genetic", "auto"])
@pytest.mark.parametrize("activation", ["step", "sign"])
def test_threshold_units_learn_xor_without_gradients(solver, activation):
    X, y = parity(2)
    assert nd.MLPClassifier((4,), activation, solver=solver, goal=0.05, random_state=0).fit(X, y).score(X, y) == 1


def test_threshold_units_refuse_a_gradient_solver():
    with pytest.raises(nd.InputError, match=r"no gradient.*anneal"):
        nd.MLPClassifier((4,), "step", solver="adam").fit(*parity(2))


def test_restarts_keep_the_best():
    X, y = curve()
    errors = [
        rmse(nd.MLPRegressor((3,), solver="lm", max_iter=15, n_restarts=count, **FIXED).fit(X, y), X, y)
        for count in (0, 2, 8)
    ]
    assert errors[0] >= errors[1] >= errors[2] < errors[0]


def test_training_goes_on_with_another_solver_and_a_grown_network():
    X, y = curve()
    model = nd.MLPRegressor((3,), "tanh", solver="adam", max_iter=50, warm_start=True, **FIXED).fit(X, y)
    rough = rmse(model, X, y)
    polished = rmse(model.set_params(solver="lm").fit(X, y), X, y)
    before = model.predict(X)
    model.networks_ = [model.networks_[0].widened(0, 7, random_state=0)]
    np.testing.assert_allclose(model.predict(X), before, atol=1e-12)
    with pytest.raises(nd.InputError, match=r"model has \(10,\)"):
        copy.deepcopy(model).fit(X, y)
    assert rmse(model.set_params(hidden_layer_sizes=(10,)).fit(X, y), X, y) < polished / 10 < rough / 10


@pytest.mark.parametrize("solver", ["genetic", "anneal"])
def test_evolve_climbs_a_noisy_score(solver):
    random, network = np.random.default_rng(0), nd.Network("input(2) dense(1)", random_state=0)
    network[0].mask = [1, 0]

    def fitness(trial):
        return -((trial.weights - [2, 0, -1]) ** 2).sum() + 0.01 * random.normal()

    assert nd.evolve(network, fitness, solver=solver, generations=40, random_state=0) is network
    np.testing.assert_allclose(network.weights, [2, 0, -1], atol=0.2)
    assert network.weights[1] == 0


def test_evolve_names_a_bad_score():
    with pytest.raises(nd.InputError, match="returned None"):
        nd.evolve(nd.Network("input(2) dense(1)"), lambda network: None)
