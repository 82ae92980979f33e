"""Changing one import must be enough."""

import inspect

import numpy as np
import pytest
from judges import curve, sectors
from scipy import special
from sklearn import neural_network
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import neurode as nd

QUICK = {"solver": "lbfgs", "max_iter": 30, "early_stopping": False, "alpha": 1.0}
ESTIMATORS = [
    nd.MLPRegressor(),
    nd.MLPClassifier(),
    nd.NetworkRegressor("dense(8, tanh)", **QUICK),
    nd.NetworkClassifier("dense(8, tanh)", **QUICK),
]


def expected_failures(estimator):
    reason = "batches and held-out rows are drawn by row, so weights equal repeats only on average"
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names if estimator.solver == "auto" else [], reason)


@pytest.mark.filterwarnings("default")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("name", "task"), [("MLPRegressor", curve), ("MLPClassifier", sectors)])
def test_every_parameter_and_attribute_is_there(name, task):
    peer = getattr(neural_network, name)(early_stopping=True, max_iter=3, random_state=0).fit(*task())
    ours = getattr(nd, name)(**peer.get_params()).fit(*task())
    for attribute in (name for name in vars(peer) if name.endswith("_") and getattr(peer, name) is not None):
        mine, theirs = getattr(ours, attribute), getattr(peer, attribute)
        if attribute in {"coefs_", "intercepts_"}:
            assert [array.shape for array in mine] == [array.shape for array in theirs]
        elif isinstance(theirs, int | str):
            assert mine == theirs, attribute
        else:
            assert np.shape(mine) == np.shape(theirs), attribute
    for method in ("fit", "partial_fit"):
        wanted = list(inspect.signature(getattr(peer, method)).parameters)
        assert list(inspect.signature(getattr(ours, method)).parameters)[: len(wanted)] == wanted


def by_hand(model, X):
    for weights, bias in zip(model.coefs_[:-1], model.intercepts_, strict=False):
        X = np.tanh(X @ weights + bias)
    return X @ model.coefs_[-1] + model.intercepts_[-1]


@pytest.mark.parametrize("solver", ["auto", "adam"])
def test_weights_read_out_reproduce_predict(solver):
    settings = {"hidden_layer_sizes": (6, 5), "activation": "tanh", "solver": solver, "max_iter": 20, "random_state": 0}
    X, y = curve(400)
    X, y = X * [1, 1000, 0.01] + [5, -3000, 0], np.column_stack([50 * y + 200, y**2])
    model = nd.MLPRegressor(**settings).fit(X, y)
    np.testing.assert_allclose(by_hand(model, X), model.predict(X), atol=1e-3)
    model = nd.MLPRegressor(loss="poisson", **settings).fit(X, y[:, 1])
    np.testing.assert_allclose(np.exp(by_hand(model, X))[:, 0], model.predict(X), rtol=1e-4)
    X, y = sectors(400)
    model = nd.MLPClassifier(**settings).fit(X, np.array(["c", "a", "b"])[y])
    np.testing.assert_allclose(special.softmax(by_hand(model, X), axis=1), model.predict_proba(X), atol=1e-5)
    for labels in (y == 0, y != 0):
        model = nd.MLPClassifier(**settings).fit(X, labels)
        np.testing.assert_allclose(special.expit(by_hand(model, X))[:, 0], model.predict_proba(X)[:, 1], atol=1e-5)


def test_a_committee_says_how_to_get_plain_weights():
    with pytest.raises(AttributeError, match="name hidden_layer_sizes"):
        nd.MLPRegressor(max_iter=2).fit(*curve()).coefs_  # noqa: B018


def test_grid_search_over_a_pipeline_in_two_processes():
    pipeline = make_pipeline(StandardScaler(), nd.MLPRegressor(solver="lm", max_iter=30, random_state=0))
    search = GridSearchCV(pipeline, {"mlpregressor__hidden_layer_sizes": [(1,), (8,)]}, cv=2, n_jobs=2).fit(*curve())
    assert search.best_params_ == {"mlpregressor__hidden_layer_sizes": (8,)}
    assert search.best_score_ > 0.99
