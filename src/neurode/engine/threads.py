"""Threads. Kernels release the GIL, so ordinary Python threads run them side by side."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from numbers import Integral
from typing import Self, TypeVar

from joblib import cpu_count

from neurode.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES: int = cpu_count()  # honours CPU affinity and container quotas


def thread_count(n_jobs: int | None) -> int:
    """Threads for scikit-learn's `n_jobs`. None is all cores, or a worker's share of them under joblib."""
    if n_jobs is None:
        share = os.environ.get("NUMBA_NUM_THREADS", "")  # joblib sets this in its workers
        return min(int(share), CORES) if share.isdecimal() and int(share) else CORES
    if not isinstance(n_jobs, Integral):
        raise InputError(f"n_jobs must be a whole number or None, not {n_jobs!r}.")
    return n_jobs if n_jobs > 0 else max(CORES + 1 + n_jobs, 1)


class Team:
    """Threads that last for one job, so that none outlives it or is inherited by a fork. They start on demand."""

    def __init__(self, size: int = 1) -> None:
        self.size = size
        self.check_stop: Callable[[], None] = lambda: None
        self._pool = ThreadPoolExecutor(max(size - 1, 1), "neurode")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()

    def watched(self, check_stop: Callable[[], None]) -> Self:
        """The same threads, with `map` calling `check_stop` before each item. It raises to abandon the work."""
        twin = copy(self)
        twin.check_stop = check_stop
        return twin

    def each(self, task: Callable[[int], Result], count: int) -> list[Result]:
        """Run ``task(0)`` to ``task(count - 1)`` at the same time, the first on this thread."""
        if count == 1:
            return [task(0)]
        others = [self._pool.submit(task, index) for index in range(1, count)]
        return [task(0), *(other.result() for other in others)]

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply `task` to each item, on whichever thread is free. The first failure cancels the items not yet begun."""
        waiting = list(enumerate(items))[::-1]
        results: dict[int, Result] = {}

        def work(_: int) -> None:
            try:
                for index, item in iter(lambda: _pop(waiting), None):
                    self.check_stop()
                    results[index] = task(item)
            finally:
                waiting.clear()

        self.each(work, max(min(self.size, len(waiting)), 1))
        return [results[index] for index in range(len(results))]


def in_order(task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`task` of each item in turn, worked out a few items ahead on other threads. Memory is bounded however many."""
    threads = thread_count(None)
    with ThreadPoolExecutor(threads, "neurode") as pool:
        ahead: deque[Future[Result]] = deque()
        for item in items:
            ahead.append(pool.submit(task, item))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def _pop(items: list[Item]) -> Item | None:
    try:
        return items.pop()
    except IndexError:
        return None
