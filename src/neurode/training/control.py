"""What all the networks of one fit share: the clock, Ctrl-C, the callback, the progress bar and the checkpoint."""

import math
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

from neurode.data.cluster import Cluster
from neurode.engine.cache import clock
from neurode.engine.cpu import Array
from neurode.network.network import Network
from neurode.training.checkpoint import Checkpoint
from neurode.training.member import Member


class Halt(Exception):
    """Abandons an epoch, because training was told to stop."""


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each epoch."""

    epoch: int
    error: float
    held_out_error: float | None
    seconds: float
    _best: Network = field(repr=False)
    _live: Array = field(repr=False)

    @property
    def network(self) -> Network:
        """A copy of the network as it is now. Ask for it during the callback."""
        network = self._best.copy()
        network.weights = self._live
        return network


Callback = Callable[[Progress], object]


class Control:
    """A context in which the first Ctrl-C asks training to stop, and a second one raises as usual."""

    def __init__(self, max_time: float | None = None, callback: Callback | None = None, verbose: bool = False) -> None:
        self.started = clock()
        self.deadline = self.started + (math.inf if max_time is None else max_time)
        self._request = [""]  # in a list, so that a quiet twin shares it
        self._callback, self._verbose = callback, verbose
        self._lock, self._exits = threading.Lock(), ExitStack()
        self._bar: Any = None
        self._expected = self._done = 0.0
        self.checkpoint: Checkpoint | None = None
        self.cluster: Cluster | None = None

    @property
    def has_callback(self) -> bool:
        return self._callback is not None

    @property
    def request(self) -> str:
        """Why everything should stop now, if it should."""
        return self._request[0]

    @request.setter
    def request(self, reason: str) -> None:
        self._request[0] = reason

    def __enter__(self) -> Self:
        on_main = threading.current_thread() is threading.main_thread()
        if on_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._exits.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, self._interrupt))
        if self._verbose:
            from rich.console import Console
            from rich.progress import Progress as Bar

            self._bar = self._exits.enter_context(Bar(console=Console(stderr=True), redirect_stdout=False))
            self._task = self._bar.add_task("Training", total=1)
            self._exits.callback(self._bar.update, self._task, completed=1)
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()

    def _interrupt(self, *_: object) -> None:
        if self.request == "interrupted":
            raise KeyboardInterrupt
        self.request = "interrupted"

    def reason(self, deadline: float = math.inf) -> str:
        """Why training should stop now, or an empty string."""
        return self.request or ("max_time" if clock() >= min(self.deadline, deadline) else "")

    def quiet(self) -> "Control":
        """For work on the side, which stops with this but is not reported."""
        twin = copy(self)
        twin._callback = twin._bar = None
        return twin

    def expect(self, networks: float) -> None:
        """Tell the progress bar how many more networks will be trained."""
        self._expected = self._done + networks

    def advance(self, share: float) -> None:
        self._done += share

    def report(self, epoch: int, error: float, held_out: float | None, best: Network, live: Array) -> None:
        if self._bar:
            text = f"Training error {error:<9.4g}" + ("" if held_out is None else f" held-out {held_out:<9.4g}")
            self._bar.update(self._task, description=text, completed=min(self._done / (self._expected or 1), 0.99))
        if self._callback:
            with self._lock:
                progress = Progress(epoch, error, held_out, clock() - self.started, best, live)
                if not self.request and self._callback(progress):
                    self.request = "callback"


class Watch:
    """The clock for one member, which may take up to `seconds`."""

    def __init__(self, control: Control, member: Member, seconds: float) -> None:
        self._control, self._history, self._started = control, member.history, clock()
        self._deadline = min(self._started + seconds, control.deadline)

    def time_used(self) -> float:
        """The share of the allowed time that has gone by: 0 without a limit."""
        return min((clock() - self._started) / max(self._deadline - self._started, 1e-9), 0.99)

    def reason(self) -> str:
        return self._control.reason(self._deadline)

    def check_stop(self) -> None:
        """Abandon the epoch if training should stop. Running out of time never cuts the very first epoch short."""
        if self._control.request or (self._history.epochs and self.reason()):
            raise Halt
