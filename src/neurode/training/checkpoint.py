"""Saving a fit as it goes.

A fit is a function of its rows, its settings and its seed. So all that is saved is how far each member has come. To go
on, the same fit is run again, and each member starts from there: those that were finished take no time at all.
"""

import json
import threading
import time
import zipfile
import zlib
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurode import __version__
from neurode.engine.cpu import Array
from neurode.errors import InputError
from neurode.files import PathLike, check_writable, reading, writing
from neurode.training.member import CUT_SHORT, History, Member

INTERVAL = 1.0  # seconds between saves of a member, at least
COST = 0.02  # the share of the time that saving may take
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, TypeError, RuntimeError


@dataclass(frozen=True)
class _Stage:
    facts: dict[str, Any]
    arrays: dict[str, Array]


class Checkpoint:
    """A file of members. It may hold several fits with the same settings, such as those on a part and on all rows."""

    def __init__(self, path: PathLike, settings: str, seed: int) -> None:
        self._path, self._settings, self.seed = Path(path), f"{__version__} {settings}", seed
        self._stages: dict[str, _Stage] = {}
        self._lock, self._interval = threading.Lock(), INTERVAL
        self._saved: dict[str, float] = {}
        check_writable(self._path)
        if self._path.exists():
            self._load()

    def _load(self) -> None:
        with reading(self._path) as file:
            try:
                if zipfile.ZipFile(file).testzip():  # NumPy believes an array's header before it reaches the checksum
                    raise zipfile.BadZipFile
                with np.lib.npyio.NpzFile(file) as archive:
                    document = json.loads(archive["neurode checkpoint"].tobytes())
                    for key, (facts, names) in document["members"].items():
                        self._stages[key] = _Stage(facts, {name: archive[f"{key} {name}"] for name in names})
                    self.seed, settings = int(document["seed"]), document["settings"]
            except _DAMAGE:
                raise InputError(f"{self._path} is not a checkpoint, or is damaged. Name another file.") from None
        if settings != self._settings:
            raise InputError(
                f"The checkpoint {self._path} is of a fit with other settings or columns, or of another version of "
                "neurode. Repeat that fit to go on with it, or delete the file to start afresh."
            )

    def restore(self, key: str, member: Member) -> tuple[int, bool]:
        """Bring a member to where it was. Tells how many epochs of its job that is, and whether it is all of them."""
        if not (stage := self._stages.get(key)):
            return 0, False
        facts, state = stage.facts, dict(stage.arrays)
        member.network.weights[...] = state.pop("best")
        member.live[...] = state.pop("live")
        member.state = state
        member.solver, member.best_loss, member.stale_epochs = facts["solver"], facts["best_loss"], facts["stale"]
        member.history = History(**deepcopy(facts["history"]))
        return facts["done"], facts["finished"]

    def keep(self, key: str, member: Member, done: int) -> None:
        """Call it between epochs. It saves if that is due."""
        if time.monotonic() >= self._saved.get(key, -np.inf) + self._interval * len(self._saved):
            self._save(key, member, done, False)
            self._saved[key] = time.monotonic()

    def finish(self, key: str, member: Member) -> None:
        """A member that was stopped in the middle of an epoch stays as it was last saved."""
        self._saved.pop(key, None)
        if member.history.stop_reason not in {"", *CUT_SHORT}:
            self._save(key, member, 0, True)

    def _save(self, key: str, member: Member, done: int, finished: bool) -> None:
        facts: dict[str, Any] = {"solver": member.solver, "best_loss": member.best_loss, "stale": member.stale_epochs}
        facts |= {"history": asdict(member.history), "done": done, "finished": finished}
        arrays = member.state | {"best": member.network.weights, "live": member.live}
        with self._lock:
            started = time.monotonic()
            self._stages[key] = _Stage(facts, {name: array.copy() for name, array in arrays.items()})
            self._write()
            self._interval = max(INTERVAL / max(len(self._saved), 1), (time.monotonic() - started) / COST)

    def _write(self) -> None:
        members = {key: (stage.facts, list(stage.arrays)) for key, stage in self._stages.items()}
        document = json.dumps({"settings": self._settings, "seed": self.seed, "members": members})
        arrays: dict[str, Any] = {"neurode checkpoint": np.frombuffer(document.encode(), np.uint8)}
        for key, stage in self._stages.items():
            arrays |= {f"{key} {name}": array for name, array in stage.arrays.items()}
        with writing(self._path) as file:
            np.savez(file, **arrays)
