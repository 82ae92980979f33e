"""The recurrent estimators, as a user meets them."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import signal, sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import neurode as nd
from neurode.data import tokens
from neurode.models.recurrent.batch import SequenceBuilder
from neurode.training.sequence_batches import SequenceBatches

QUICK = {"hidden_layer_sizes": 6, "solver": "adam", "max_iter": 3, "random_state": 0}
EXACT = {"early_stopping": False, "tol": 0, "dtype": "float64", "scale": False}


def ragged(count=200, shortest=3, longest=12, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=(length, 2)) for length in random.integers(shortest, longest + 1, count)]


def faded(x):
    return signal.lfilter([1], [1, -0.7], x[:, 0])


def reviews(count, seed=0):
    random, texts, labels = np.random.default_rng(seed), [], []
    for good, denied in random.integers(2, size=(count, 2)):
        words = list(random.choice(["the", "film", "was", "very", "plot", "and"], random.integers(2, 9)))
        words.insert(random.integers(len(words)), "not " * denied + ["bad", "good"][good])
        texts.append(" ".join(words))
        labels.append(["нет", "да"][good ^ denied])
    return texts, labels


X, NEW = ragged(), ragged(seed=1)
LAST, STEPS = [faded(x)[-1] for x in X], [faded(x) for x in X]


@pytest.fixture(scope="module")
def follower():
    return nd.RecurrentRegressor(hidden_layer_sizes=8, n_networks=2, random_state=0).fit(X, STEPS)


@pytest.fixture(scope="module")
def reader():
    return nd.RecurrentClassifier(attention=True, random_state=0).fit(*reviews(300))


@pytest.mark.parametrize("cell", ["elman", "jordan", "gru", "lstm"])
def test_every_cell_learns_from_unequal_lengths_with_a_large_offset(cell):
    model = nd.RecurrentRegressor(cell, (8, 8), solver="adam", random_state=0)
    model.fit([1e9 + x for x in X], 1e9 + np.array(LAST))
    assert sum(type(layer).__name__.lower() == cell for layer in model.networks_[0].layers) == 2
    assert model.score([1e9 + x for x in NEW], [1e9 + faded(x)[-1] for x in NEW]) > 0.98


@pytest.mark.parametrize("solver", ["sgd", "rprop", "lbfgs"])
def test_other_solvers_learn(solver):
    model = nd.RecurrentRegressor("gru", 4, solver=solver, max_iter=60, early_stopping=False, random_state=0)
    assert model.fit(X, STEPS).score(NEW, [faded(x) for x in NEW]) > 0.95


def test_the_default_remembers_across_many_steps():
    X = np.random.default_rng(0).normal(size=(700, 30, 1))
    y = np.where(X[:, 0, 0] > 0, "up", "down")
    assert nd.RecurrentClassifier(random_state=0).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.93


def test_truncation_cuts_the_gradient_but_not_the_state():
    """A switch is set about every 40 steps and must be held, so most windows of 8 see nothing but their state."""
    random = np.random.default_rng(0)
    pulses = (random.random((2, 4000)) < 1 / 40) * random.choice([-1.0, 1.0], (2, 4000))
    held = pd.DataFrame(np.where(pulses, pulses, np.nan).T).ffill().fillna(-1).to_numpy().T
    model = nd.RecurrentClassifier("gru", 8, truncate=8, solver="adam", random_state=0).fit([pulses[0]], held[:1])
    assert model.score([pulses[1]], held[1:]) > 0.97


def test_answers_take_the_form_of_the_input(follower):
    cube = np.random.default_rng(0).normal(size=(40, 5, 2)).astype(np.float32)
    assert [len(answers) for answers in follower.predict(NEW)] == [len(x) for x in NEW]
    assert (follower.predict(cube).shape, follower.predict(cube).dtype) == ((40, 5), np.float32)
    for y in cube[:, 0, 0], cube[:, 0], cube[..., 0], cube:
        assert nd.RecurrentRegressor(**QUICK).fit(cube, y).predict(cube).shape == y.shape
    several = nd.RecurrentRegressor(per_step=False, **QUICK).fit(cube, cube[..., 0])
    assert (several.per_step_, several.n_outputs_) == (False, 5)
    tagger = nd.RecurrentClassifier(**QUICK).fit(cube, np.digitize(cube[..., 0], [-1, 1]))
    assert tagger.predict(cube).shape == (40, 5)
    np.testing.assert_allclose(np.exp(tagger.predict_log_proba(list(cube))), tagger.predict_proba(cube), rtol=1e-5)
    assert nd.RecurrentClassifier(**QUICK).fit(cube, cube > 0).predict(cube).shape == cube.shape


def test_steps_of_a_live_signal_are_answered_as_in_a_whole_one(follower):
    before, states, answers = pickle.dumps(follower), [None, None], [[], []]
    signals = ragged(2, 9, 9)
    for steps in zip(*signals, strict=True):
        for at, step in enumerate(steps):
            answer, states[at] = follower.step(step, states[at])
            answers[at].append(answer)
    np.testing.assert_allclose(answers, follower.predict(signals), atol=1e-5)
    state = follower.step(signals[0][:4])[1]
    np.testing.assert_array_equal(follower.step(signals[0][4:], state)[0], answers[0][4:])
    assert pickle.dumps(follower) == before


def test_many_and_long_sequences_are_answered_as_each_alone(follower):
    many = [*ragged(50), *ragged(2, 70_000, 70_000), *ragged(50, seed=1)]
    for at, answers in list(enumerate(follower.predict(many)))[49:53]:
        np.testing.assert_array_equal(answers, follower.predict([many[at]])[0])


def test_intervals_cover_new_targets():
    random = np.random.default_rng(0)
    noisy, new = ([faded(x) + 0.3 * random.normal(size=len(x)) for x in each] for each in (X, NEW))
    low, high = nd.RecurrentRegressor("gru", 6, solver="adam", random_state=0).fit(X, noisy).predict_interval(NEW, 0.8)
    assert 0.72 < np.mean((np.hstack(low) <= np.hstack(new)) & (np.hstack(new) <= np.hstack(high))) < 0.88


def test_texts_are_classified_and_attention_can_be_read(reader, tmp_path):
    texts, labels = reviews(200, seed=1)
    assert reader.score(pd.Series(texts), labels) > 0.97
    weights = reader.attention_weights(texts)
    assert [len(each) for each in weights] == [len(reader.tokenize(text)) for text in texts]
    np.testing.assert_allclose([each.sum() for each in weights], 1)
    nd.save(reader, tmp_path / "m.nrd")
    np.testing.assert_array_equal(nd.load(tmp_path / "m.nrd").predict_proba(texts), reader.predict_proba(texts))
    state = None
    for word in ["The", "film", "was", "NOT", "zebra", "good"]:
        probabilities, state = reader.step_proba(word, state)
    np.testing.assert_allclose(probabilities, reader.predict_proba(["the film was not giraffe good"])[0], atol=1e-5)
    assert reader.outside_range(["not good", "a zebra"]).tolist() == [False, True]


@pytest.mark.parametrize("ragged", [False, True])
def test_each_step_is_marked_from_the_first_that_lies_outside_the_range(ragged):
    X = np.random.default_rng(0).uniform(-1, 1, (60, 6, 2))
    model = nd.RecurrentRegressor(hidden_layer_sizes=4, solver="adam", random_state=0).fit(X, X[..., 0])
    new = X[:2] / 2
    new[1, 3, 1] = 9
    marks = model.outside_range([new[0, :4], new[1]] if ragged else new)
    assert [each.tolist() for each in marks] == [[False] * (4 if ragged else 6), [False] * 3 + [True] * 3]


def test_attention_finds_the_marked_step():
    random = np.random.default_rng(0)
    X, marked = np.zeros((400, 20, 2)), random.integers(20, size=400)
    X[..., 0], X[np.arange(400), marked, 1] = random.normal(size=(400, 20)), 1
    model = nd.RecurrentRegressor(layers="attention(8, focused=true)", solver="adam", random_state=0).fit(
        X, X.prod(axis=2).sum(axis=1)
    )
    weights = model.attention_weights(X)
    assert weights[np.arange(400), marked].mean() > 0.5
    network, scaling = model.networks_[0], model.fitted_.encoding.scaling
    scaled = (X - scaling.centre) / scaling.spread
    np.testing.assert_allclose(np.einsum("ns,nsf->nf", weights, scaled), network.front(1)(scaled), atol=1e-5)
    ax = nd.plot.attention(model, X, Figure().subplots())
    np.testing.assert_allclose(ax.images[3].get_array()[0], weights[3] / weights[3].max())


def test_attention_behind_a_cell_rests_on_the_word_that_decides():
    random = np.random.default_rng(0)
    words, at, y = random.integers(2, 30, (400, 15)), random.integers(15, size=400), random.integers(2, size=400)
    words[np.arange(400), at] = y
    model = nd.RecurrentClassifier(attention=True, embedding=16, random_state=0).fit(words[:300], y[:300])
    assert np.mean(model.attention_weights(words[300:]).argmax(axis=1) == at[300:]) > 0.9


def test_the_plot_shades_words_and_keeps_them_text(reader):
    text = r"the film $\frac$ was not good"
    ax = nd.plot.attention(reader, [text, "plot " * 300], Figure().subplots())
    ax.figure.draw_without_rendering()
    weights = reader.attention_weights([text])[0]
    assert np.argmin([bar.get_facecolor()[2] for bar in ax.patches[: len(weights)]]) == weights.argmax()
    assert ax.get_yticklabels()[0].get_text() == reader.predict([text])[0]


def test_tokens_in_every_form_give_the_same_model():
    texts, labels = reviews(60)
    lists, numbers = [text.split() for text in texts], {}
    numbered = [np.array([numbers.setdefault(word, 10**12 - len(numbers)) for word in words]) for words in lists]
    models = [(nd.RecurrentClassifier(embedding=4, **QUICK).fit(X, labels), X) for X in (texts, lists, numbered)]
    assert models[0][0].vocabulary_ == list(numbers)
    for model, X in models[1:]:
        np.testing.assert_array_equal(model.predict_proba(X), models[0][0].predict_proba(texts))


def test_words_are_tagged_by_what_came_before():
    texts = [text.split() for text in reviews(100)[0]]
    tags = [["denied" if before == "not" else "plain" for before in ["", *words[:-1]]] for words in texts]
    model = nd.RecurrentClassifier("elman", 6, solver="adam", random_state=0).fit(texts, tags)
    assert model.predict([["the", "not", "good", "film"]])[0].tolist() == ["plain", "plain", "denied", "plain"]


def test_texts_are_cut_in_any_script():
    assert tokens.cut("यह अच्छी है। 很好👍", "words") == ["यह", "अच्छी", "है", "।", "很", "好", "👍"]
    genes = ["".join(letters) for letters in np.random.default_rng(0).choice(list("ACGT"), (40, 9))]
    model = nd.RecurrentClassifier(**QUICK).fit(genes, [gene[0] == "A" for gene in genes])
    assert sorted(model.vocabulary_) == list("ACGT")


def test_frames_with_categories_and_gaps_are_matched_by_name():
    frames = [pd.DataFrame({"a": x[:, 0], "gear": np.where(x[:, 1] > 0, "high", "low"), "still": 3.0}) for x in X]
    frames[0].loc[1, "a"] = np.nan
    y = [(frame.gear == "high").sum() for frame in frames]
    model = nd.RecurrentRegressor("gru", 8, solver="adam", random_state=0).fit(frames, y)
    turned = [frame.iloc[:, ::-1] if at % 2 else frame for at, frame in enumerate(frames)]
    np.testing.assert_array_equal(model.predict(turned[1:]), model.predict(frames)[1:])
    assert model.score(frames, y) > 0.98
    assert model.importances(frames)[1] > 0.95
    state = None
    for step in frames[0].to_dict("records"):
        answer, state = model.step(step, state)
    assert answer == pytest.approx(model.predict(frames)[0], abs=1e-4)


def one_step(X, y, weights=None, **settings):
    """How one full-batch step of plain gradient descent, at rate 1, moves a network."""
    network = nd.Network("input(2) gru(3) dense(1)", random_state=0)
    how = {"solver": "sgd", "momentum": 0, "learning_rate_init": 1, "max_iter": 1, "batch_size": 10**6, "clip": None}
    model = nd.RecurrentRegressor(layers=network, **how | EXACT | settings).fit(X, y, weights)
    return network, network.weights - model.networks_[0].weights


@pytest.mark.parametrize("count", [1, 40, 400])
@pytest.mark.parametrize("truncate", [None, 4])
def test_a_step_follows_the_gradient_and_clipping_only_shortens_it(count, truncate):
    X = ragged(count, seed=2)
    y = [faded(x) for x in X]
    network, moved = one_step(X, y, truncate=truncate)
    gradient = network.gradient(X, y, truncate=truncate)
    np.testing.assert_allclose(moved, gradient, atol=1e-12)
    clipped = one_step(X, y, truncate=truncate, clip=0.01)[1]
    np.testing.assert_allclose(clipped, 0.01 * gradient / np.linalg.norm(gradient), atol=1e-12)


@pytest.mark.parametrize("size", [20, 300])
def test_batches_are_steps_taken_one_after_another(size):
    X = ragged(2 * size + size // 3, seed=2)  # a smaller last batch would take a shortened step
    y = [faded(x)[-1] for x in X]
    network, moved = one_step(X, y, batch_size=size, shuffle=False)
    before = network.weights.copy()
    for start in range(0, len(X), size):
        step = min(4 * (len(X) - start) / size, 1)  # less for a few that are left over
        network.weights -= step * network.gradient(X[start : start + size], y[start : start + size])
    np.testing.assert_allclose(moved, before - network.weights, atol=1e-12)


def test_weights_count_as_repeats_and_gaps_in_the_targets_as_nothing():
    weights = np.arange(20) % 3
    repeated = np.repeat(np.arange(20), weights)
    for y in LAST, STEPS:
        wanted = one_step([X[at] for at in repeated], [y[at] for at in repeated])[1]
        np.testing.assert_allclose(one_step(X[:20], y[:20], weights)[1], wanted, atol=1e-12)
    gaps = [np.append(np.full(len(y) - 1, np.nan), y[-1]) for y in STEPS]
    np.testing.assert_allclose(one_step(X, gaps)[1], one_step(X, LAST)[1], atol=1e-12)
    last_only = [1 * np.isfinite(y) for y in gaps]
    np.testing.assert_allclose(one_step(X, STEPS, last_only)[1], one_step(X, LAST)[1], atol=1e-12)


def test_threads_and_pauses_change_nothing(tmp_path):
    X = ragged(100, 20, 90)
    y, how = [faded(x) for x in X], {"dropout": 0.2, "truncate": 40, "batch_size": 48, "learning_rate": "constant"}
    model = nd.RecurrentRegressor("lstm", 16, solver="adam", max_iter=4, random_state=0, n_jobs=1, **how)
    wanted = model.fit(X, y).networks_[0].weights
    np.testing.assert_array_equal(clone(model).set_params(n_jobs=3).fit(X, y).networks_[0].weights, wanted)
    nd.save(clone(model).set_params(max_iter=2, warm_start=True).fit(X, y), tmp_path / "m.nrd")
    np.testing.assert_array_equal(nd.load(tmp_path / "m.nrd").fit(X, y).networks_[0].weights, wanted)


def test_batches_hold_like_lengths_and_every_sequence_once(monkeypatch):
    orders, shuffle = [], SequenceBatches._shuffle
    monkeypatch.setattr(SequenceBatches, "_shuffle", lambda self: (shuffle(self), orders.append(self._order.copy())))
    lengths = np.ceil(np.random.default_rng(0).lognormal(1.5, 1, 1600)).astype(int)
    nd.RecurrentRegressor(early_stopping=False, **QUICK).fit([np.ones(length) for length in lengths], lengths)
    assert sorted(orders[0]) == list(range(1600))
    assert (orders[0] != orders[1]).any()
    assert 32 * lengths[orders[0]].reshape(-1, 32).max(axis=1).sum() < 1.5 * lengths.sum()


def held_out(monkeypatch, X, y, **extra):
    """The answers that a fit trains on, and those that it holds out."""
    folds, build = [], SequenceBuilder.build
    monkeypatch.setattr(SequenceBuilder, "build", lambda self: (folds.append(self.held_out("adam")), build(self))[1])
    nd.RecurrentRegressor(early_stopping=True, validation_fraction=0.25, **QUICK).fit(X, y, **extra)
    return (rows.chosen for rows in folds[0])


@pytest.mark.parametrize("y", [LAST, STEPS], ids=["per sequence", "per step"])
def test_copies_and_groups_are_held_out_together(monkeypatch, y):
    twice = X[:40] * 2
    origins = np.cumsum([0, *map(len, twice)])
    for groups, size in (None, 40), (np.arange(80) % 8, 8):
        parts = held_out(monkeypatch, twice, y[:40] * 2, groups=groups)
        kept, held = (set(np.searchsorted(origins, part.origins) % size) for part in parts)
        assert held
        assert not kept & held


def test_of_a_few_recordings_the_ends_are_held_out(monkeypatch):
    X = ragged(2, 400, 400)
    kept, held = held_out(monkeypatch, X, [faded(x) for x in X])
    assert (kept.spans.tolist(), held.ends.tolist()) == ([[0, 300], [400, 700]], [*range(300, 400), *range(700, 800)])


def test_given_validation_sequences_are_what_the_history_measures():
    wanted = [faded(x) for x in NEW]
    model = nd.RecurrentRegressor(**QUICK).fit(X, STEPS, X_val=NEW, y_val=wanted)
    assert model.best_validation_score_ == pytest.approx(model.score(NEW, wanted), abs=1e-5)


def test_batches_can_be_streamed_and_a_new_fit_starts_afresh():
    texts, labels = reviews(200)
    model = nd.RecurrentClassifier(random_state=0)
    for _ in range(40):
        model.partial_fit(texts[:100], labels[:100], classes=["да", "нет"]).partial_fit(texts[100:], labels[100:])
    assert model.partial_fit(["a new word"], ["да"]).score(texts, labels) > 0.9
    assert model.set_params(**QUICK).fit(X, [x[:, 0] > 0 for x in X]).per_step_


def test_a_grid_search_takes_lists_of_sequences():
    search = GridSearchCV(nd.RecurrentRegressor(**QUICK), {"max_iter": [1, 30]}, cv=2).fit(X, STEPS)
    assert search.best_params_ == {"max_iter": 30}


def test_a_time_limit_is_kept_and_a_damaged_record_is_refused(tmp_path, reader):
    model = nd.RecurrentRegressor(max_iter=10**9, max_time=0.05, solver="adam", early_stopping=False, tol=0)
    assert model.fit(X, LAST).stop_reason_ == "max_time"
    damaged = pickle.loads(pickle.dumps(reader))
    damaged.fitted_.encoding = replace(reader.fitted_.encoding, categories=[["a"] * 99])
    nd.save(damaged, tmp_path / "m.nrd")
    with pytest.raises(nd.ModelFileError, match="vocabulary"):
        nd.load(tmp_path / "m.nrd")


@pytest.mark.parametrize(
    ("X", "y", "settings", "cause"),
    [
        ([], [], {}, "no sequences"),
        ([X[0], X[1][:0]], [1, 2], {}, "Sequence 1 is empty.*at least 1 step"),
        (np.zeros((3, 0, 2)), [1, 2, 3], {}, "Sequence 0 is empty, as are 2 more"),
        (np.zeros((3, 2, 0)), [1, 2, 3], {}, "0 feature"),
        (["a b", " "], [1, 2], {}, "Sequence 1 is empty"),
        (["a b", None], [1, 2], {}, "Sequence 1 is None"),
        ("a text", [1], {}, "in a list"),
        (np.arange(5.0), np.arange(5), {}, r"pass \[X\]"),
        (np.zeros((2, 2, 2, 2)), [1, 2], {}, r"shape is \(2, 2, 2, 2\)"),
        (pd.DataFrame(X[0]), STEPS[0], {}, r"Pass \[X\]"),
        (sparse.eye(3), [1, 2, 3], {}, "must be an array"),
        ([X[0], X[1][:, :1]], [1, 2], {}, "Sequence 1 has 1 features, but the first has 2"),
        ([[[1, 2], [3]]], [1], {}, "steps of sequence 0 have different lengths"),
        ([X[0], X[1] * np.inf], [1, 2], {}, "infinity"),
        (X, LAST[1:], {}, "200 rows but y has 199"),
        (X, None, {}, "y is None"),
        (X[:2], [1, np.nan], {}, "NaN"),
        (X, STEPS[1:], {}, "200 sequences"),
        (X, [STEPS[0][1:], *STEPS[1:]], {}, f"Sequence 0 has {len(X[0])} steps, but y has"),
        (X, [y * np.nan for y in STEPS], {}, "At least 1 step"),
        (X, LAST, {"per_step": True}, "y has 1 values"),
        (X, LAST, {"cell": "rnn"}, "'cell'.*'elman'"),
        (X, LAST, {"solver": "lm"}, "'solver'"),
        (X, LAST, {"truncate": 0}, "'truncate'"),
        (X, LAST, {"clip": -1}, "'clip'"),
        (X, LAST, {"hidden_layer_sizes": ()}, "at least one recurrent layer"),
        (X, LAST, {"layers": "dense(4)"}, "no layer with memory"),
        (X, LAST, {"layers": "gru(4)", "attention": True}, "leave cell"),
        (X, LAST, {"embedding": 4}, "one word or one whole number"),
        ([[0.5, 1]], [1], {"embedding": 4}, "not 0.5"),
        ([[0, 9]], [1], {"layers": "embedding(9, 2) gru(2)"}, "tokens 0 to 8, but X holds numbers from 0 to 9"),
        (["a b"], [1], {"layers": "embedding(9, 2) gru(2)"}, "added for you"),
        (X, LAST, {"warm_start": True, "hidden_layer_sizes": 8, "cell": "lstm"}, "y has 1 values"),
        (X, STEPS, {"warm_start": True, "hidden_layer_sizes": 8, "cell": "lstm"}, "cell is lstm.*has gru"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(follower, X, y, settings, cause):
    model = nd.RecurrentRegressor(**settings)
    model.fitted_ = follower.fitted_
    with pytest.raises(nd.InputError, match=cause):
        model.fit(X, y)
    assert model.fitted_ is follower.fitted_


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.predict(X[0]), r"Pass \[X\] if it is one sequence"),
        (lambda model: model.predict(list(X[0])), r"1 features.*\(steps, features\)"),
        (lambda model: model.predict(["a text"]), "holds texts"),
        (lambda model: model.step([1, 2, 3]), "3 features"),
        (lambda model: model.step([1, np.inf]), "infinity"),
        (lambda model: model.step(["a", "b"]), "should hold numbers"),
        (lambda model: model.step([1, 2], np.zeros(3)), r"state must have shape \(16,\)"),
        (lambda model: model.attention_weights(X), "attention=True"),
        (lambda model: model.tokenize("a text"), "no tokens"),
        (lambda model: nd.plot.attention(clone(model), X), "not fitted"),
    ],
)
def test_bad_questions_are_named(follower, call, cause):
    with pytest.raises(nd.InputError, match=cause):
        call(follower)
