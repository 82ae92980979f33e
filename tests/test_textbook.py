"""Values that textbooks print, through the public API."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import neurode as nd


def test_a_threshold_neuron():
    neuron = nd.Network("input(4) dense(1, step(5), bias=false)")
    neuron[0].weights = [5, 4, 1, 1]
    for x, net, output in [((1, 0, 0, 1), 6, 1), ((0, 0, 1, 1), 2, 0), ((1, 0, 0, 0), 5, 1)]:
        assert neuron.trace(x).nets[0] == [net]
        assert neuron(x) == [output]


def test_a_decision_line_separates_bipolar_and():
    neuron = nd.Network("input(2) dense(1, sign)")
    neuron[0].weights, neuron[0].bias = [1, 1], -1
    assert neuron([[-1, -1], [-1, 1], [1, -1], [1, 1]]).ravel().tolist() == [-1, -1, -1, 1]


@pytest.fixture
def network():
    network = nd.Network("input(2) dense(2, logistic, bias=false) dense(1, logistic, bias=false)")
    network[0].weights = [[0.45, 0.78], [-0.12, 0.13]]
    network[1].weights = [1.5, -2.3]
    return network


def near(values):
    return approx(values, abs=1e-6)


def test_the_forward_pass_and_the_error_measures(network):
    trace = network.trace([1, 0], 1)
    assert trace.outputs[0] == near([0.610639, 0.685680])
    assert trace.nets[1] == near([-0.661105])
    assert trace.outputs[1] == near([0.340491])
    assert trace.deltas[1] == near([(1 - 0.340491) ** 2 * 0.340491])
    assert "-0.661105" in str(trace)
    for measure, value in {"mse": 0.434952, "sse": 0.434952, "rmse": 0.659509, "arctan": 0.339925}.items():
        assert network.error([1, 0], 1, measure) == near(value)
    assert network.error([[1, 0]] * 3, [1, 1, 1], "sse") == approx(3 * 0.434952, abs=1e-5)


def check_after_one_step(network):
    assert network[1].weights.ravel() == near([1.563304, -2.228917])
    assert network[0].weights == near(np.array([[0.486972, 0.728611], [-0.12, 0.13]]))


def test_one_step_by_hand(network):
    network.step([1, 0], 1, rate=0.7)
    check_after_one_step(network)


def test_one_step_in_the_training_loop(network):
    model = nd.NetworkRegressor(
        network, solver="sgd", learning_rate_init=0.7, momentum=0, max_iter=1, scale=False, dtype="float64"
    )
    check_after_one_step(model.fit([[1, 0]], [1]).networks_[0])
    assert network[1].weights[0] == 1.5


def test_colour_naming_with_one_layer_of_logistic_neurons():
    colours = np.random.default_rng(0).random((2000, 3))
    corners = (colours > 0.5) @ [1, 2, 4]
    model = nd.NetworkClassifier(nd.Network("input(3) dense(8, logistic)", random_state=0), random_state=0)
    assert model.fit(colours[:1000], corners[:1000]).score(colours[1000:], corners[1000:]) > 0.9
