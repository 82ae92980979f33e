import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from judges import parity

import neurode as nd


def two_inputs():
    return nd.McCullochPitts(["a", "b"])


def test_the_textbook_gates():
    gates = two_inputs().add("and", {"a": 1, "b": 1}, 2).add("or", {"a": 1, "b": 1}, 1)
    assert gates.truth_table().to_dict("list") == {
        "a": [0, 0, 1, 1],
        "b": [0, 1, 0, 1],
        "and": [0, 0, 0, 1],
        "or": [0, 1, 1, 1],
    }


def test_xor_answers_after_two_steps():
    xor = two_inputs().add("xor", {"p": 1, "q": 1}, 1).add("p", {"a": 1, "b": -1}, 1).add("q", {"a": -1, "b": 1}, 1)
    assert (first := xor.step([1, 0])) == {"xor": 0, "p": 1, "q": 0}
    assert xor.step([1, 0], first)["xor"] == 1
    assert xor.truth_table()["xor"].tolist() == [0, 1, 1, 0]


def test_a_loop_holds_state_and_an_inhibitor_always_wins():
    latch = two_inputs().add("bit", {"a": 100, "bit": 1}, 1, inhibitors=["b"])
    assert latch.run([[0, 0], [1, 0], [0, 0], [1, 1], [0, 0]])["bit"].tolist() == [0, 1, 1, 0, 0]


def test_decimal_weights_add_up_as_by_hand():
    assert two_inputs().add("u", {"a": 0.7, "b": 0.1}, 0.8).truth_table()["u"].tolist() == [0, 0, 0, 1]


def test_an_oscillator_has_no_truth_table():
    clock = nd.McCullochPitts(["on"]).add("tick", {"on": 1}, 1, inhibitors="tick")
    assert clock.run([[1]] * 4)["tick"].tolist() == [1, 0, 1, 0]
    with pytest.raises(nd.InputError, match=r"does not settle for the inputs \[1\]"):
        clock.truth_table()


@given(st.integers(1, 5), st.integers(0, 999))
def test_any_truth_table_gives_a_circuit_that_answers_in_two_steps(bits, seed):
    X, y = parity(bits)[0], np.random.default_rng(seed).integers(2, size=(2**bits, 2))
    circuit = nd.McCullochPitts().fit(X[:1], y[:1]).partial_fit(X[1:], y[1:])
    np.testing.assert_array_equal(circuit.predict(X), y)
    np.testing.assert_array_equal(circuit.run([*X, X[0]])[["y1", "y2"]][1:], y)


def test_names_come_from_a_data_frame():
    table = pd.DataFrame({"rain": [0, 0, 1, 1], "roof": [0, 1, 0, 1], "wet": [0, 0, 1, 0]})
    circuit = nd.McCullochPitts().fit(table[["rain", "roof"]], table["wet"])
    pd.testing.assert_frame_equal(circuit.truth_table(), table)
    assert circuit.predict(table[["roof", "rain"]]).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: two_inputs().add("u", {"c": 1}, 1).step([0, 0]), "Unknown input or unit 'c'"),
        (lambda: two_inputs().add("a", {"b": 1}, 1), "'a' is taken"),
        (lambda: two_inputs().add("u", [1, 1], 1), "takes a dict"),
        (lambda: two_inputs().add("u", {"a": 1}, 1).step([0, 2]), "must be 0 or 1"),
        (lambda: two_inputs().add("u", {"a": 1}, 1).step([0]), "needs the 2 inputs"),
        (lambda: two_inputs().fit([[0, 1], [0, 1]], [0, 1]), "two different outputs"),
    ],
)
def test_mistakes_are_named(mistake, cause):
    with pytest.raises(nd.InputError, match=cause):
        mistake()
