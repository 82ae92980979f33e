"""Encoded rows that lie on disk or on a cluster, in pages that are each a fair sample of the whole table.

All that is ever done with them is to call a function on a page, so threads, a disk and a cluster feed the same sums.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neurode.data.cluster import Call, Cluster
from neurode.data.scratch import Scratch, give_back_memory
from neurode.data.splits import fingerprints
from neurode.engine import chance
from neurode.engine.cpu import Array, round_up
from neurode.engine.threads import Team

DISK_PAGE, CLUSTER_PAGE = 8 << 20, 128 << 20  # bytes
RUNS = 256  # of neighbouring rows in a page on disk, from places evenly spread through the table
SKIMMED = 16  # pages in memory at a time, at most
PIECES = 32  # the same for a page on a cluster, where each is a task


class Page(NamedTuple):
    values: Array  # a line for each row
    tags: Array  # (rows, 2): each row's number in the table, and a hash that it shares with its copies or its group


class Visit(NamedTuple):
    """Stands for ``task(page, shared, team)``."""

    number: int
    task: Callable[[Page, Any, Team], Any]
    shared: Any = None  # from `Pages.share`


class Pages(ABC):
    count: int

    @abstractmethod
    def visit(self, visits: Sequence[Visit], team: Team, tagged: bool = False) -> Iterator[Any]:
        """The results, in order. A page may come without its tags unless it is to be `tagged`."""

    def skim(self, visits: Sequence[Visit], team: Team) -> Iterator[Any]:
        """The same for tasks that are over quickly and have small results."""
        return self.visit(visits, team)

    def share(self, number: int, value: Any) -> Any:
        """Keep something that many visits to a page will need."""
        return value


class DiskPages(Pages):
    """The rows are written once, in the order that they come. Page p is every `count`-th run of them, from the p-th."""

    def __init__(self, blocks: Iterable[Page], files: tuple[Scratch, Scratch], seats: int = 0) -> None:
        """With `seats`, the pages are cut for so many threads of a cluster."""
        self._files, self._rows = files, 0
        for block in blocks:
            for file, array in zip(files, block, strict=True):
                file.append(array)
            self._rows = self._rows + len(block.tags)
            self._blank = Page(*(array[:0].copy() for array in block))
        self.count = _cluster_pages(files[0].size, seats) if seats else -(-files[0].size // DISK_PAGE)
        self._runs = self.count * RUNS

    def read(self, number: int, tagged: bool = True) -> Page:
        firsts = np.arange(number, self._runs, self.count)
        starts, stops = (edges * self._rows // self._runs for edges in (firsts, firsts + 1))
        page = list(self._blank)
        for at, file in enumerate(self._files[: 1 + tagged]):
            page[at] = out = np.empty(((stops - starts).sum(), page[at].shape[1]), page[at].dtype)
            line = out.shape[1] * out.itemsize
            file.read((starts * line).tolist(), ((stops - starts) * line).tolist(), out)
        return Page(*page)

    def visit(self, visits: Sequence[Visit], team: Team, tagged: bool = False) -> Iterator[Any]:
        with ThreadPoolExecutor(1, "neurode") as reader:  # reads the next page while this one is worked on
            coming = (reader.submit(self.read, visit.number, tagged) for visit in visits)
            ahead = next(coming)
            for visit in visits:
                page, ahead = ahead.result(), next(coming, ahead)
                team.check_stop()
                yield visit.task(page, visit.shared, team)
        if tagged:
            give_back_memory()

    def skim(self, visits: Sequence[Visit], team: Team) -> Iterator[Any]:
        """Each thread reads a page of its own, which is then in its cache."""
        for start in range(0, len(visits), SKIMMED):
            yield from team.map(
                lambda visit: _alone(visit.task, self.read(visit.number, False), visit.shared),
                visits[start : start + SKIMMED],
            )


class ClusterPages(Pages):
    """Each thread of the cluster holds equally many."""

    def __init__(self, cluster: Cluster, pages: list[Any]) -> None:
        self._cluster, self._pages = cluster, pages
        self.count = len(pages)

    @classmethod
    def uploaded(cls, cluster: Cluster, disk: DiskPages) -> "ClusterPages":
        return cls(cluster, [cluster.send(partial(disk.read, number), number) for number in range(disk.count)])

    @classmethod
    def dealt(cls, cluster: Cluster, blocks: list[Any], size: int) -> "ClusterPages":
        """From futures of blocks of rows, `size` bytes in all. Rows pass between the workers this once."""
        count = _cluster_pages(size, cluster.threads)
        cuts = min(count, -(-PIECES * count // len(blocks)))
        pieces = cluster.start([Call(partial(_piece, cut, cuts), (block,)) for block in blocks for cut in range(cuts)])
        return cls(cluster, cluster.start([Call(_joined, tuple(pieces[at::count]), at) for at in range(count)]))

    def visit(self, visits: Sequence[Visit], team: Team, tagged: bool = False) -> Iterator[Any]:
        calls = [Call(partial(_alone, task), (self._pages[number], shared)) for number, task, shared in visits]
        return iter(self._cluster.run(calls, team.check_stop))

    def share(self, number: int, value: Any) -> Any:
        return self._cluster.start([Call(partial(np.array, value), seat=number)])[0]


def _cluster_pages(size: int, threads: int) -> int:
    return round_up(-(-size // CLUSTER_PAGE), threads)


def _piece(cut: int, cuts: int, block: Page) -> Page:
    """By a hash of the row's number, since a table may repeat with any period."""
    rows = np.flatnonzero((fingerprints(block.tags[:, :1].copy()) >> 32) * cuts >> 32 == cut)
    return Page(*(array.take(rows, axis=0) for array in block))


def _joined(*pieces: Page) -> Page:
    """Shuffled, so that any stretch of the page is a fair sample too."""
    return shuffled(stacked(pieces), 0)


def stacked(pages: Sequence[Page]) -> Page:
    return pages[0] if len(pages) == 1 else Page(*(np.concatenate(arrays) for arrays in zip(*pages, strict=True)))


def shuffled(page: Page, seed: int) -> Page:
    order = np.empty(len(page.tags), np.int64)
    chance.shuffle(order, np.arange(len(order)), len(order), seed, 0)
    return Page(*(array.take(order, axis=0) for array in page))


def _alone(task: Callable[[Page, Any, Team], Any], page: Page, shared: Any) -> Any:
    """On a worker, a task has one thread."""
    return task(page, shared, Team())
