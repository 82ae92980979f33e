"""Whatever a file or a parameter holds, the answer is a result or one of our errors. `.ci/full` tries far more."""

import random

import mangling
import numpy as np
import pytest
from caging import FULL, caged, fault  # noqa: F401
from forging import STORED, attempt, forgeries

import neurode as nd
from neurode.catalog import KINDS


def some(cases, count):
    return cases if FULL else random.Random(0).sample(cases, count)


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_forged_model_file_is_refused_or_works(cage, stored, tmp_path):
    found = {
        (*place, str(wrong)[:30]): cage(attempt, stored, path, wrong, tmp_path)
        for place, path, wrong in some(forgeries(stored), 6)
    }
    assert {case: fault for case, fault in found.items() if fault} == {}


def fann_networks(folder):
    X = np.random.default_rng(0).normal(size=(20, 2))
    for model in (
        nd.Network("input(2) shortcut(2, tanh) dense(1)", random_state=0),
        nd.Network("input(2) dense(3, logistic) dense(2, tanh)", random_state=0).pruned(0.3),
        nd.MLPRegressor((2,), activation="tanh", solver="lm", max_iter=1, random_state=0).fit(X, X[:, 0]),
    ):
        nd.export(model, folder / "true.net")
        lines = (folder / "true.net").read_text().splitlines(keepends=True)
        yield "".join(line for line in lines if not line.startswith(("cascade", "rprop", "quickprop", "learning")))


@pytest.mark.parametrize(
    ("read", "texts"),
    [
        (mangling.description, mangling.DESCRIPTIONS),
        (mangling.fann_network, None),
        (mangling.fann_data, mangling.FANN_DATA),
        (mangling.patterns, mangling.PATTERNS),
    ],
    ids=["description", "fann_network", "fann_data", "patterns"],
)
def test_a_mangled_text_is_refused_or_works(cage, read, texts, tmp_path):
    texts = texts or list(fann_networks(tmp_path))
    found = {seed: cage(mangling.read_mangled, read, texts, seed, tmp_path) for seed in range(2000 if FULL else 50)}
    assert {seed: fault for seed, fault in found.items() if fault} == {}


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_an_absurd_parameter_is_refused_or_works(cage, kind):
    cases = [(name, value) for name in kind.load()().get_params() for value in mangling.ABSURD]
    found = {case: cage(mangling.fit_with, kind, *case) for case in some(cases, 3)}
    assert {case: fault for case, fault in found.items() if fault} == {}


@pytest.mark.parametrize(("kind", "name"), [("Adaline", "normalize"), ("FuzzyART", "max_categories")])
def test_a_huge_number_never_reaches_a_kernel(cage, kind, name):
    assert cage(mangling.fit_with, next(each for each in KINDS if each.name == kind), name, 10**30) is None


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (mangling.description, "input(2) jordan(2, 99999)"),
        (mangling.description, "input(2) jordan(99999, 2)"),
        (mangling.patterns, "1," + "x" * 200_000),
        (mangling.patterns, "\f"),
    ],
    ids=range(4),
)
def test_a_hard_text_is_refused_or_works(cage, read, text, tmp_path):
    assert cage(fault, read, text, tmp_path / "hard") is None


@pytest.mark.parametrize(
    ("kind", "name"), [("Adaline", "activation"), ("BAM", "max_iter"), ("AdaptiveFilter", "forgetting")]
)
def test_a_forged_parameter_is_named_when_it_is_used(cage, kind, name, tmp_path):
    stored = next(path for path in STORED if path.stem.endswith(f"-{kind}"))
    assert not cage(attempt, stored, ("model", "parameters", name), [], tmp_path)
