"""A fit that dies goes on from its checkpoint. The judge is the same fit left alone."""

import errno
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from judges import curve

import neurode as nd
from neurode.data import pages, parts
from neurode.errors import InputError
from neurode.training import checkpoint

X, y = curve(1500, noise=0.05)


class Death(BaseException):
    """Nothing in a fit catches this, so nothing is tidied up or saved on the way out."""


@pytest.fixture(autouse=True)
def every_epoch(monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL", 0)
    monkeypatch.setattr(checkpoint, "COST", np.inf)


def dying_after(epochs, seen):
    def callback(progress):
        seen.append(progress.epoch)
        if len(seen) == epochs:
            raise Death

    return callback


def survives(model, path, X, epochs):
    left_alone, after = [], []
    expected = model.set_params(callback=dying_after(None, left_alone)).fit(X, y).predict_interval(X)
    history = model.history_
    with pytest.raises(Death):
        model.set_params(checkpoint=path, callback=dying_after(epochs, [])).fit(X, y)
    model.set_params(callback=dying_after(None, after)).fit(X, y)
    np.testing.assert_array_equal(model.predict_interval(X), expected)
    assert model.history_ == history
    assert len(after) == len(left_alone) - (epochs - 1)


@pytest.mark.parametrize("solver", ["sgd", "adam", "rprop", "lbfgs", "lm", "bayes", "anneal", "genetic"])
def test_every_solver_goes_on_to_the_same_result(tmp_path, solver):
    schedule = {"learning_rate": "cosine", "dropout": 0.1} if solver in {"sgd", "adam"} else {"max_fun": 12}
    survives(nd.MLPRegressor((4,), solver=solver, max_iter=12, random_state=0, **schedule), tmp_path / "c", X, 7)


@pytest.mark.parametrize("epochs", [5, 20])
def test_the_search_goes_on_among_its_scouts_or_its_members(tmp_path, epochs):
    survives(nd.MLPRegressor((4,), max_iter=3, n_networks=4, n_jobs=1, random_state=0), tmp_path / "c", X, epochs)


def test_a_fit_from_disk_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "LARGE_BYTES", 0)
    monkeypatch.setattr(pages, "DISK_PAGE", 1 << 13)
    np.save(tmp_path / "X.npy", X)
    model = nd.MLPRegressor((4,), solver="adam", learning_rate="cosine", max_iter=6, random_state=0)
    survives(model, tmp_path / "c", np.load(tmp_path / "X.npy", mmap_mode="r"), 4)


def test_without_a_seed_it_keeps_the_one_drawn_and_other_rows_start_afresh(tmp_path):
    model = nd.MLPRegressor((4,), solver="lm", max_iter=3, checkpoint=tmp_path / "c")
    first, epochs = model.fit(X, y).predict(X), []
    np.testing.assert_array_equal(model.set_params(callback=epochs.append).fit(X, y).predict(X), first)
    assert not epochs
    changed = X.copy()
    changed[[700, 701], 0] = changed[[701, 700], 0]
    model.fit(changed, y)
    assert len(epochs) == 3
    nd.save(model, tmp_path / "m.nrd")
    assert nd.load(tmp_path / "m.nrd").checkpoint is None


def test_a_file_that_is_not_this_fits_checkpoint_is_left_alone(tmp_path):
    path = tmp_path / "c"
    model = nd.MLPRegressor((4,), solver="lm", max_iter=3, checkpoint=path).fit(X, y)
    good = path.read_bytes()
    with pytest.raises(InputError, match="other settings"):
        model.set_params(alpha=1.0).fit(X, y)
    flipped = good[:400] + bytes([good[400] ^ 1]) + good[401:]
    for content in (b"a,b\n1,2\n", b"", good[: len(good) // 2], flipped):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a checkpoint, or is damaged"):
            model.fit(X, y)
        assert path.read_bytes() == content


def test_a_flipped_bit_is_refused_or_changes_nothing(tmp_path):
    path = tmp_path / "c"
    model = nd.MLPRegressor((300,), solver="adam", max_iter=1, early_stopping=False, checkpoint=path).fit(X, y)
    good, expected = path.read_bytes(), model.predict(X)
    types = [found.start() for found in re.finditer(rb"<f4", good)]  # each begins the type and shape of an array
    directory = good.index(b"PK\1\2")
    places = [at + offset for at in types for offset in range(48)] + [*range(directory, directory + 46)]
    for at in [*places, *range(len(good) - 22, len(good))]:
        path.write_bytes(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :])
        try:
            np.testing.assert_array_equal(model.fit(X, y).predict(X), expected)
        except InputError as error:
            assert "is damaged" in str(error)  # noqa: PT017


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    model = nd.MLPRegressor((4,), solver="lm", max_iter=8, random_state=0)
    expected, saves, epochs = model.fit(X, y).predict(X), [], []

    def sync(descriptor):
        saves.append(descriptor)
        if len(saves) > 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(InputError, match="No space left on device"):
            model.set_params(checkpoint=tmp_path / "c").fit(X, y)
    assert [path.name for path in tmp_path.iterdir()] == ["c"]
    np.testing.assert_array_equal(model.set_params(callback=epochs.append).fit(X, y).predict(X), expected)
    assert epochs[0].epoch == 4


def test_a_command_that_is_killed_goes_on_to_the_same_model(run, monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL", 10)
    command = "train curve.csv -t y --set hidden_layer_sizes=8 --set solver=adam --set learning_rate=cosine"
    command += " --set max_iter=2000 --set early_stopping=False --set tol=0 --set batch_size=8"
    run(f"{command} --out alone.nrd")
    command += " --checkpoint c --out resumed.nrd"
    with subprocess.Popen([sys.executable, "-m", "neurode", *command.split()]) as process:
        while not Path("c").exists() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert not Path("resumed.nrd").exists()
    run(command)
    assert run("predict resumed.nrd curve.csv") == run("predict alone.nrd curve.csv")
    assert not Path("c").exists()
    run("train curve.csv -t y --checkpoint curve.csv", status=2)
    assert "would overwrite an input" in run.errors
    run("train curve.csv -t y --model adaline --checkpoint c", status=2)
    assert "takes no --checkpoint" in run.errors
