import io

import numpy as np
import pandas as pd
import pytest
from judges import curve
from matplotlib.figure import Figure

import neurode as nd

ART = ["####\n#...\n#...\n####", "#..#\n####\n#..#\n#..#"]
PROBE = "###.\n#.#.\n#.??\n####"


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.savefig(io.BytesIO())


def test_the_decision_line_is_where_the_net_input_is_zero(ax):
    X, y = pd.DataFrame([[-1, -1], [-1, 1], [1, -1], [1, 1]], columns=["$a_$", "b"]), ["$^$"] * 3 + ["yes"]
    assert nd.plot.decision_line(nd.HebbNet().fit(X, y), X, y, ax) is ax
    line = ax.collections[1].get_paths()[0].vertices
    np.testing.assert_allclose(line[:, 1], -(2 * line[:, 0] - 2) / 2, atol=1e-9)


def test_weights_as_pictures(ax):
    model = nd.Perceptron().fit(np.eye(3, 6), ["a", "b", "c"])
    nd.plot.weights(model, (2, 3), ax)
    np.testing.assert_array_equal([image.get_array().ravel() for image in ax.images], model.coef_)
    assert [text.get_text() for text in ax.texts] == ["a", "b", "c"]


def test_a_memorys_matrix(ax):
    memory = nd.Hopfield().fit(ART)
    np.testing.assert_array_equal(nd.plot.weights(memory, ax=ax).images[0].get_array(), memory.weights_)


def test_a_recall_runs_from_the_probe_to_the_pattern(ax):
    first, *_, last = (image.get_array() for image in nd.plot.recall(nd.Hopfield().fit(ART), PROBE, ax=ax).images)
    assert first[2].tolist() == [1, -1, 0, 0]
    assert last.tolist() == [[1, 1, 1, 1], [1, -1, -1, -1], [1, -1, -1, -1], [1, 1, 1, 1]]


def test_the_energy_ends_at_the_patterns(ax):
    memory = nd.Hopfield().fit(ART)
    assert nd.plot.energy(memory, PROBE, ax).lines[0].get_ydata()[-1] == pytest.approx(memory.energy(ART[0]))


def test_the_history_has_both_errors(ax):
    model = nd.MLPRegressor((4,), solver="adam", max_iter=5, early_stopping=True).fit(*curve())
    assert [list(line.get_ydata()) for line in nd.plot.history(model, ax).lines] == [
        model.history_.training,
        model.history_.held_out,
    ]
