import gc
import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsing import chromium, studio, studio_server  # noqa: F401
from hypothesis import HealthCheck, settings
from judges import curve, sectors

from neurode.cli import main

settings.register_profile(
    "quick", max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def thawed():
    """A command freezes the objects of its process, and Hypothesis then takes its own generator for garbage."""
    gc.unfreeze()


@pytest.fixture
def shared_data():
    """The folder of real tables, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real tables are absent")
    return folder


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command line in a folder that has curve.csv and sectors.csv."""
    monkeypatch.chdir(tmp_path)
    X, y = curve(300, noise=0.05)
    pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y).to_csv("curve.csv", index=False)
    X, y = sectors(300)
    pd.DataFrame(X, columns=["a", "b"]).assign(y=np.array(["x", "y", "z"])[y]).to_csv("sectors.csv", index=False)

    def run(command, status=0):
        monkeypatch.setattr(sys, "argv", ["neurode", *shlex.split(command)])
        with pytest.raises(SystemExit) as caught:
            main()
        out, run.errors = capsys.readouterr()
        assert caught.value.code == status, run.errors
        return json.loads(out) if "--json" in command else out

    return run
