"""A Dask cluster, as far as we use it: calls go out, results come back in order, and a lost worker loses nothing."""

import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from neurode import __version__
from neurode.errors import InputError

PATIENCE = 5.0  # seconds for a scheduler to answer
WORKER_PATIENCE = 30.0  # seconds without any worker, after which a job is given up
POLL = 0.1  # seconds between looks at Ctrl-C
ATTEMPTS = 4


class Call(NamedTuple):
    task: Callable[..., Any]
    data: tuple[Any, ...] = ()  # its arguments: futures, or what `Cluster.send` gave
    seat: int | None = None  # the thread whose worker should run it, while it lives. Otherwise it goes to its data


class Sent:
    """Data from this machine. Dask cannot work that out again, so it is sent again if its worker dies."""

    def __init__(self, cluster: "Cluster", fetch: Callable[[], Any], seat: int | None) -> None:
        self._cluster, self._fetch, self._seat = cluster, fetch, seat
        self._lock, self._future = threading.Lock(), self._scatter()

    def _scatter(self) -> Any:
        cluster = self._cluster
        alive = cluster.alive()
        workers = [worker for worker in cluster.worker_at(self._seat) if worker in alive] or None
        return cluster.client.scatter([self._fetch()], workers=workers, hash=False, timeout=WORKER_PATIENCE)[0]

    @property
    def future(self) -> Any:
        with self._lock:
            if self._future.status != "finished":
                self._future = self._scatter()
            return self._future


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client, self.address = client, client.scheduler.address
        workers = self.alive(PATIENCE)
        # The first thread of every worker comes first, so that a few calls go to as many machines.
        self._seats = [
            name for turn in range(max(workers.values())) for name in sorted(workers) if turn < workers[name]
        ]
        self._check_versions()

    @property
    def threads(self) -> int:
        """As they were at the start, so that losing a worker changes nothing but the speed."""
        return len(self._seats)

    def worker_at(self, seat: int | None) -> list[str]:
        return [] if seat is None else [self._seats[seat % self.threads]]

    def alive(self, patience: float = WORKER_PATIENCE) -> dict[str, int]:
        """The threads of each worker, once there is one."""
        end = time.monotonic() + patience
        while not (workers := self._ask(self.client.nthreads)):
            if time.monotonic() > end:
                raise InputError(
                    f"The scheduler at {self.address} has no workers. Start some with: dask worker {self.address}"
                )
            time.sleep(POLL)
        return workers

    def _ask(self, question: Callable[..., Any]) -> Any:
        while self.client.status == "connecting":  # Dask tries again for as long as it did at first
            time.sleep(POLL)
        try:
            if self.client.status != "running":
                raise ConnectionError
            return question(callback_timeout=WORKER_PATIENCE)
        except (OSError, CancelledError):
            raise InputError(
                f"The scheduler at {self.address} no longer answers. Start it again. With a checkpoint, training then "
                "goes on from where it was."
            ) from None

    def _check_versions(self) -> None:
        def version() -> str:  # a local function travels whole, so it also runs where neurode is missing
            try:
                import neurode
            except ImportError:
                return "no neurode"
            return f"neurode {neurode.__version__}"

        for worker, found in self.client.run(version, on_error="ignore").items():
            if found != f"neurode {__version__}":
                raise InputError(f"The worker at {worker} has {found}. Install neurode {__version__} on every worker.")

    def send(self, fetch: Callable[[], Any], seat: int | None = None) -> Sent:
        return Sent(self, fetch, seat)

    def start(self, calls: Sequence[Call]) -> list[Any]:
        """Futures. Their results stay on the workers, where Dask works them out again if they are lost."""
        tasks = [call.task for call in calls]
        data = [[each.future if isinstance(each, Sent) else each for each in call.data] for call in calls]
        if all(call.seat is None for call in calls):
            return self.client.map(_apply, tasks, data, pure=False)  # one message, where several would each wait 10 ms
        return [
            self.client.submit(
                _apply, task, own, pure=False, workers=self.worker_at(call.seat), allow_other_workers=True
            )
            for call, task, own in zip(calls, tasks, data, strict=True)
        ]

    def run(self, calls: Sequence[Call], check_stop: Callable[[], None] = lambda: None) -> list[Any]:
        """The results of these calls. `check_stop` is called while waiting, and may raise to abandon them."""
        from distributed import KilledWorker

        for _ in range(ATTEMPTS):
            try:
                futures = self.start(calls)
                self._wait(futures, check_stop)
                return self.client.gather(futures)
            except KilledWorker:
                break
            except (CancelledError, ConnectionError):  # what was sent is lost, or the scheduler is
                self.alive()
                time.sleep(POLL)
            except Exception:
                self.alive()  # Dask's own words for a scheduler that is gone are of no help
                raise
        raise InputError(
            f"The workers of {self.address} keep dying, most likely for lack of memory. Give them more, or add workers."
        )

    def _wait(self, futures: Sequence[Any], check_stop: Callable[[], None]) -> None:
        """Dask's own `wait` needs a default client, and making ours one would change a setting of the whole process."""
        finished, looked = threading.Semaphore(0), time.monotonic()
        for future in futures:
            future.add_done_callback(lambda _: finished.release())
        for _ in futures:
            while not finished.acquire(timeout=POLL):
                check_stop()
                if time.monotonic() > looked + PATIENCE:
                    self.alive()
                    looked = time.monotonic()
        check_stop()


def _apply(task: Callable[..., Any], data: list[Any]) -> Any:
    return task(*data)


def _current_client() -> Any:
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].default_client()
    return None


def _await_greeting(address: str) -> None:
    """Dask limits the time to connect, but waits for ever if whatever listens there then says nothing."""
    place = urlsplit(address if "://" in address else f"tcp://{address}")
    if place.scheme == "tcp" and place.port:
        # A scheduler that is only just starting refuses at first, and Dask will try it again.
        with suppress(ConnectionRefusedError), socket.create_connection((place.hostname, place.port), PATIENCE) as line:
            line.recv(1)


def _new_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs Dask. Install it with: pip install 'neurode[dask]'") from None
    try:
        _await_greeting(address)
        return Client(address, timeout=PATIENCE, set_as_default=False)
    except OSError:
        raise InputError(
            f"No Dask scheduler answered at {address} within {PATIENCE:g} s. Check the address, or start one there "
            "with: dask scheduler"
        ) from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{address!r} is not a scheduler's address, such as tcp://HOST:8786: {error}.") from None


@contextmanager
def connected(address: str | None, or_current: bool = False) -> Iterator[Cluster | None]:
    """The cluster at `address`. Without one, there is none or, with `or_current`, that of the user's own client."""
    with ExitStack() as exits:
        client = _current_client() if address or or_current else None
        if address and not (client and client.scheduler.address in (address, f"tcp://{address}")):
            client = _new_client(address)
            exits.callback(client.close)
        yield Cluster(client) if client else None
