import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import neurode as nd

TEXTBOOK = [[0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 1]]
quiet = pytest.mark.filterwarnings("ignore::neurode.errors.LearningWarning")


def signs(count, size, seed=0):
    return np.random.default_rng(seed).choice([-1, 1], (count, size))


def test_the_textbook_hopfield_network():
    memory = nd.Hopfield("hebb", states="binary").fit(TEXTBOOK)
    assert memory.weights_.tolist() == [[0, -1, -1, -1], [-1, 0, -1, 3], [-1, -1, 0, -1], [-1, 3, -1, 0]]
    assert memory.net_input(TEXTBOOK).tolist() == [[-1, -1, 0, -1], [0, -1, -1, -1], [-2, 3, -2, 3]]
    assert memory.net_input([0, 1, 1, 1]).tolist() == [-3, 2, -2, 2]
    assert memory.recall([*TEXTBOOK, [0, 1, 1, 1]]).tolist() == [*TEXTBOOK, [0, 1, 0, 1]]
    assert memory.path("0111") == ["0111", "0101"]
    assert memory.steps("0111").iloc[1].to_dict() == {"unit": 2, "net": -2, "energy": -3, "state": "0101"}


def test_the_same_weights_do_not_hold_the_patterns_with_bipolar_states():
    with pytest.warns(nd.LearningWarning, match="2 of 3 patterns are not stable.*numbers 0, 1") as caught:
        memory = nd.Hopfield("hebb").fit(TEXTBOOK)
    assert caught[0].filename == __file__
    assert memory.net_input([0, 0, 1, 0]).tolist() == [1, -3, 3, -3]
    assert memory.stable_.tolist() == [False, False, True]


def plain_storkey(patterns):
    size = patterns.shape[1]
    w = np.zeros((size, size))
    for p in patterns:
        h = np.array(
            [[sum(w[i, k] * p[k] for k in range(size) if k not in (i, j)) for j in range(size)] for i in range(size)]
        )
        w += (np.outer(p, p) - p[:, None] * h.T - h * p) / size * (1 - np.eye(size))
    return w


@quiet
@pytest.mark.parametrize(
    ("rule", "plain"),
    [("hebb", lambda p: p.T @ p), ("storkey", plain_storkey), ("projection", lambda p: np.linalg.pinv(p) @ p)],
)
def test_each_rule_matches_its_formula_and_adds_patterns(rule, plain):
    patterns = signs(6, 21)
    memory = nd.Hopfield(rule).fit(patterns[:2]).partial_fit(patterns[2:5]).partial_fit(patterns[5])
    np.testing.assert_allclose(memory.weights_, plain(patterns) * (1 - np.eye(21)), atol=1e-7)
    np.testing.assert_array_equal(memory.patterns_, patterns)


@quiet
@given(st.integers(1, 40), st.integers(1, 30), st.sampled_from(["binary", "bipolar"]))
def test_the_default_rule_holds_any_set(count, size, states):
    patterns = signs(count, size, count)
    patterns[-1, 1:] = patterns[0, 1:]
    np.testing.assert_array_equal(nd.Hopfield(states=states).fit(patterns).recall(patterns), patterns)


@quiet
@given(st.integers(0, 999), st.sampled_from(["binary", "bipolar"]), st.booleans())
def test_recall_matches_a_plain_loop_and_never_raises_the_energy(seed, states, shuffle):
    memory = nd.Hopfield("hebb", states=states, bias=0.5, shuffle=shuffle, random_state=0).fit(signs(5, 24, seed))
    probe, off = signs(1, 24, seed + 1)[0], -1 if states == "bipolar" else 0
    energies, end = memory.steps(probe)["energy"], memory.recall(probe)
    assert energies.is_monotonic_decreasing
    np.testing.assert_allclose(energies, memory.energy(memory.path(probe)))
    np.testing.assert_array_equal(memory.recall(end), end)
    state = np.maximum(probe, off)
    for unit in list(range(24)) * 30:
        state[unit] = 1 if memory.weights_[unit] @ state + 0.5 >= 0 else off
    assert shuffle or (np.maximum(end, off) == state).all()


def test_a_recall_tells_how_it_ended():
    patterns = signs(3, 300)
    probes = [patterns[1] * np.where(np.arange(300) < 40, -1, 1), -patterns[2], np.sign(patterns.sum(axis=0))]
    report = nd.Hopfield("hebb").fit(patterns).recall(probes, report=True)[1]
    assert report[["outcome", "pattern"]].to_numpy().tolist() == [["stored", 1], ["inverted", 2], ["spurious", -1]]
    flipping = nd.Hopfield("hebb", update="synchronous").fit([1, -1])
    assert flipping.recall([[1, 1], [1, -1]], report=True)[1]["outcome"].tolist() == ["cycle", "stored"]
    assert flipping.path([1, 1]).tolist() == [[1, 1], [-1, -1], [1, 1]]


FORMS = {
    "bits": lambda on: on.astype(np.uint8),
    "signs": lambda on: np.where(on, 1.0, -1.0),
    "booleans": lambda on: on,
    "bytes": lambda on: on.astype(np.uint8) * 255,
    "art": lambda on: "\n".join("".join(np.where(row, "#", ".")) for row in on),
    "flat": lambda on: on.ravel().astype(np.uint16),
}


@pytest.mark.parametrize("stored", FORMS)
@pytest.mark.parametrize("asked", FORMS)
def test_patterns_go_back_in_the_form_of_the_probe(stored, asked):
    pictures = signs(3, 48).reshape(3, 8, 6) > 0
    damaged = pictures[1] ^ np.eye(8, 6, dtype=bool) & (np.arange(6) < 3)
    memory = nd.Hopfield().fit([FORMS[stored](picture) for picture in pictures])
    answer, expected = memory.recall([FORMS[asked](damaged)])[0], FORMS[asked](pictures[1])
    np.testing.assert_array_equal(answer, expected, strict=True)
    np.testing.assert_array_equal(memory.recall(FORMS[asked](damaged)), expected, strict=True)


def test_images_and_unknown_bits():
    pictures = signs(3, 48).reshape(3, 8, 6) > 0
    memory = nd.Hopfield().fit([Image.fromarray(picture) for picture in pictures])
    np.testing.assert_array_equal(memory.recall(Image.fromarray(pictures[0])), pictures[0])
    for unknown, known in [(np.nan, pictures[2]), (0, np.where(pictures[2], 1, -1))]:
        np.testing.assert_array_equal(memory.recall(np.where(np.arange(6) < 3, unknown, known)), known)
    art = FORMS["art"](pictures[2])
    assert memory.recall("??????\n" * 4 + art[28:]) == art


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ([0, 1, 1], "must have 4 units.*has 3"),
        ([0, 1, 2, 1], "holds 2"),
        ([0, 1, -1, 1], "unknown bit"),
        ("#.o#", "not with 'o'"),
        ("##\n#", "2 lines of 2 marks"),
        ([[0, 1, 0, 1], [1]], "same length"),
        ("#  #", "Write '.'"),
        ([], "no patterns"),
    ],
)
def test_a_bad_pattern_is_named_and_changes_nothing(pattern, cause):
    memory = nd.Hopfield().fit(TEXTBOOK)
    before = pickle.dumps(memory)
    with pytest.raises(nd.InputError, match=cause):
        memory.partial_fit(pattern)
    assert pickle.dumps(memory) == before


def test_a_memory_too_large_is_refused():
    with pytest.raises(nd.InputError, match="1,000,000 x 1,000,000 weights"):
        nd.Hopfield().fit(np.ones((1, 1000, 1000)))


def test_hamming_and_orthogonality():
    assert (nd.hamming("000", "001"), nd.hamming([0, 1, 0], [1, 0, 0])) == (1, 2)
    assert nd.hamming(["001", "010"], ["001", "111", "100"]).tolist() == [[0, 2, 2], [2, 2, 2]]
    assert nd.orthogonality(["001", "010", "100"]) == nd.orthogonality([[1, 1], [1, -1]]) == 1
    assert nd.orthogonality([[1, 1, 0], [1, 1, 1]]) == pytest.approx(1 - 2 / 6**0.5)


def test_the_textbook_bam():
    a, b = ["101010", "111000"], ["1100", "1010"]
    memory = nd.BAM().fit(a[0], b[0]).partial_fit(a[1], b[1])
    assert memory.weights_.tolist() == [
        [2, 0, 0, -2],
        [0, -2, 2, 0],
        [2, 0, 0, -2],
        [-2, 0, 0, 2],
        [0, 2, -2, 0],
        [-2, 0, 0, 2],
    ]
    assert (memory.recall(a), memory.recall(b, reverse=True)) == (b, a)
    assert memory.recall(["1?1?10", "010101"], report=True)[1].to_numpy().tolist() == [["stored", 0], ["inverted", 0]]
    assert memory.steps(a[0]).iloc[0].tolist() == ["Y", [8, 4, -4, -8], [1, 1, -1, -1]]


def test_a_bam_says_which_pairs_it_does_not_hold():
    a, b = signs(15, 40), signs(15, 30, seed=1)
    with pytest.warns(nd.LearningWarning, match="pairs are not held.*rule='projection'"):
        memory = nd.BAM().fit(a, b)
    np.testing.assert_array_equal(
        memory.held_, (memory.recall(a) == b).all(axis=1) & (memory.recall(b, reverse=True) == a).all(axis=1)
    )
    np.testing.assert_array_equal(nd.BAM("projection").fit(a, b).recall(b, reverse=True), a)
    with pytest.raises(nd.InputError, match="15 patterns but Y has 14"):
        memory.fit(a, b[1:])


def test_the_textbook_fam():
    a, b = [0.3, 0.4, 0.8, 1], [0.8, 0.4, 0.5]
    memory = nd.FAM().fit(a, b)
    np.testing.assert_array_equal(memory.weights_, np.minimum.outer(a, b))
    assert memory.recall(a).tolist() == memory.steps(a).loc["max"].tolist() == b
    assert memory.recall(b, reverse=True).tolist() == [0.3, 0.4, 0.8, 0.8]
    assert (memory.held_[0], memory.held_in_reverse_[0]) == (True, False)
    with pytest.raises(nd.InputError, match=r"between 0 and 1, but there is 1\.5"):
        memory.partial_fit([0, 0, 0, 1.5], b)


def test_implication_holds_fuzzy_pairs_that_the_minimum_mixes_up():
    random = np.random.default_rng(0)
    a = random.random((8, 6))
    b = np.minimum(a[:, :, None], random.random((6, 5))).max(axis=1)
    with pytest.warns(nd.LearningWarning, match="rule='implication'"):
        assert not nd.FAM().fit(a, b).held_.all()
    np.testing.assert_array_equal(nd.FAM("implication").fit(a, b).recall(a), b)


@pytest.mark.parametrize("layout", [np.asfortranarray, pd.DataFrame, lambda rows: pd.DataFrame(rows, dtype="Int64")])
def test_the_memory_layout_of_probes_does_not_matter(layout):
    patterns = signs(5, 64)
    np.testing.assert_array_equal(nd.Hopfield().fit(layout(patterns)).recall(layout(patterns)), patterns)


def test_named_units_are_matched_by_name():
    memory = nd.FAM().fit(pd.DataFrame({"hot": [1, 0], "cold": [0, 1]}), np.eye(2))
    assert memory.recall(pd.DataFrame({"cold": [0], "hot": [1]})).tolist() == [[1, 0]]


def test_zero_is_unknown_to_a_memory_of_signs():
    patterns = [[1, 1, 1, 1, -1, -1], [1, -1, -1, -1, 1, -1]]
    assert nd.Hopfield().fit(patterns).recall([1, 1, 0, 0, 0, 0]).tolist() == patterns[0]
    memory = nd.BAM().partial_fit([1, -1, 1, -1], [1, 1]).partial_fit([1, 1, -1, -1], [1, -1])
    assert memory.recall([1, 1, -1, -1]).tolist() == [1, -1]


@quiet
def test_a_decimal_rate_does_not_break_ties():
    whole, tenth = (nd.Hopfield("hebb", rate=rate).fit(signs(4, 9)).recall(signs(300, 9, 1)) for rate in (1, 0.1))
    np.testing.assert_array_equal(tenth, whole)


def test_patterns_that_span_every_unit_give_a_warning():
    with pytest.warns(nd.LearningWarning, match="none is restored"):
        nd.Hopfield().fit(signs(30, 25))


def test_the_report_tells_apart_pairs_that_share_an_answer():
    memory = nd.BAM("projection").fit(["110010", "011011", "010100"], ["100", "100", "010"])
    assert memory.recall(["011011", "110010"], report=True)[1]["pair"].tolist() == [1, 0]


@pytest.mark.parametrize("rule", ["hebb", "storkey", "projection"])
def test_large_memories_work_in_single_precision(rule):
    patterns, flips = signs(20, 700), np.where(np.arange(700) % 10, 1, -1)
    memory = nd.Hopfield(rule).fit(patterns)
    assert memory.weights_.dtype == np.float32
    np.testing.assert_array_equal(memory.recall(patterns * flips), patterns)
    pairs = nd.BAM("hebb" if rule == "hebb" else "projection").fit(patterns, patterns[::-1, :400])
    np.testing.assert_array_equal(pairs.recall(patterns * flips), patterns[::-1, :400])
