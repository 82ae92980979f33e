"""A table in parts, which are looked at one by one, wherever they lie: in a mapped file, on disk, or on a cluster."""

import mmap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, Self, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd

from neurode.data.arrays import cuts
from neurode.data.cluster import Call, Cluster
from neurode.data.encoding import SAMPLE_CELLS
from neurode.data.frames import take_rows
from neurode.data.pages import DISK_PAGE, ClusterPages, DiskPages, Page, Pages, shuffled, stacked
from neurode.data.scratch import Scratch, Spool, give_back_memory
from neurode.engine.cpu import Array
from neurode.engine.threads import in_order
from neurode.errors import InputError

LARGE_BYTES = 128 << 20  # a file or a mapped array above this size is taken in parts
MOST_SAMPLED, ENOUGH_SAMPLED, FEWEST_SAMPLED = 200_000, 20_000, 2_000  # rows
PART_CELLS = 1 << 20
AT_ONCE = 16  # parts in memory, however many cores there are

Item = TypeVar("Item")
Part: TypeAlias = tuple[Any, ...]  # some rows of each of a few arrays or data frames, such as X and y; any may be None
Task: TypeAlias = Callable[[Part, int], Item]  # of a part, and the number of its first row


def tracked(items: Iterable[Item], title: str, shown: bool, total: float | None = None) -> Iterable[Item]:
    """With a progress bar on standard error, if that is to be `shown`."""
    if not shown:
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, title, total, console=Console(stderr=True), transient=True)


def worked_through(task: Callable[[Any], Item], parts: Iterable[Any]) -> Iterator[Item]:
    """`task` of each part in turn, on all cores, in memory that grows with neither the parts nor the cores."""
    parts, more = iter(parts), True
    while more:
        more = False
        for result in in_order(task, islice(parts, AT_ONCE)):
            more = True
            yield result
        give_back_memory()


@dataclass(frozen=True)
class Parts:
    sizes: list[int]
    load: Callable[[int], Part]
    leave: Callable[[], None] = field(default=lambda: None, kw_only=True)  # called after each part
    verbose: bool = field(default=False, kw_only=True)

    @classmethod
    def spooled(cls, parts: Iterable[Part], exits: ExitStack, verbose: bool = False) -> Self:
        """Kept on disk until `exits` is closed."""
        spool, sizes = exits.enter_context(Spool()), []
        for part in parts:
            if count := part[0].shape[0]:
                spool.add(part)
                sizes.append(count)
        return cls(sizes, spool.__getitem__, verbose=verbose)

    @classmethod
    def sliced(cls, *arrays: Any) -> Self:
        """Of arrays or data frames that are at hand. The first decides the cuts."""
        count, width = arrays[0].shape
        slices = cuts(count, max(PART_CELLS // max(width, 1), 1))
        maps = [each for each in map(mapping_of, arrays) if each is not None]

        def load(number: int) -> Part:
            return rows_of(arrays, slices[number])

        def leave() -> None:
            """Pages of a file that have been touched count as this process's memory until they are given back."""
            for mapping in maps if hasattr(mmap, "MADV_DONTNEED") else ():
                mapping.madvise(mmap.MADV_DONTNEED)

        return cls([rows.stop - rows.start for rows in slices], load, leave=leave)

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> list[int]:
        return np.cumsum([0, *self.sizes[:-1]]).tolist()

    def map(self, task: Task[Item], title: str = "") -> Iterable[Item]:
        """The task's result for each part in turn."""
        return self.each([task] * len(self.sizes), title)

    def each(self, tasks: Sequence[Task[Item]], title: str = "") -> Iterable[Item]:
        """The same, with a task of its own for each of the first parts."""

        def work(place: tuple[int, int]) -> Item:
            try:
                return tasks[place[0]](self.load(place[0]), place[1])
            finally:
                self.leave()

        places = list(enumerate(self.starts[: len(tasks)]))
        return tracked(worked_through(work, places), title, self.verbose and bool(title), len(tasks))

    def rows(self, numbers: Array, title: str = "") -> Part:
        """The rows with these rising numbers, as one part."""
        return joined(list(self.each([partial(_picked, own) for own in self.dealt(numbers)], title)))

    def dealt(self, numbers: Array) -> list[Array]:
        """For each part, which of these rising numbers are of its rows."""
        return np.split(numbers, np.searchsorted(numbers, self.starts[1:]))

    def on(self, cluster: Cluster | None) -> "Parts":
        """The same parts, sent to the cluster if there is one."""
        if cluster is None:
            return self
        sent = [cluster.send(partial(self._fetch, number), number) for number in range(len(self.sizes))]
        return ClusterParts(self.sizes, cast(Any, sent).__getitem__, cluster)

    def _fetch(self, number: int) -> Part:
        self.leave()
        return self.load(number)

    def paged(self, encode: Task[Iterator[Page]], row_bytes: int, cluster: Cluster | None, exits: ExitStack) -> Pages:
        """Encode every part, and keep the pages on the cluster or else on disk, until `exits` is closed."""
        files = exits.enter_context(Scratch()), exits.enter_context(Scratch())

        def mixed(part: Part, start: int) -> Iterable[Page]:
            """A part that its categories make much wider is encoded only as it is written, a span at a time."""
            pages = (shuffled(page, start) for page in encode(part, start))
            return list(pages) if part[0].shape[0] * row_bytes <= 2 * DISK_PAGE else pages

        blocks = self.map(mixed, "Encoding")
        disk = DiskPages((page for pages in blocks for page in pages), files, cluster.threads if cluster else 0)
        self.leave()
        return ClusterPages.uploaded(cluster, disk) if cluster else disk


@dataclass(frozen=True)
class ClusterParts(Parts):
    """`load` gives futures."""

    cluster: Cluster

    def on(self, cluster: Cluster | None) -> Parts:
        return self

    def _calls(self, tasks: Sequence[Task[Any]]) -> list[Call]:
        places = enumerate(zip(tasks, self.starts, strict=False))
        return [Call(partial(_at, task, start), (self.load(number),)) for number, (task, start) in places]

    def each(self, tasks: Sequence[Task[Item]], title: str = "") -> Iterable[Item]:
        return self.cluster.run(self._calls(tasks))

    def paged(self, encode: Task[Iterator[Page]], row_bytes: int, cluster: Cluster | None, exits: ExitStack) -> Pages:
        blocks = self.cluster.start(self._calls([partial(_at_once, encode)] * len(self.sizes)))
        return ClusterPages.dealt(self.cluster, blocks, len(self) * row_bytes)


def _at(task: Task[Item], start: int, part: Part) -> Item:
    return task(part, start)


def _at_once(encode: Task[Iterator[Page]], part: Part, start: int) -> Page:
    return stacked(list(encode(part, start)))


def rows_of(part: Part, rows: slice | Array) -> Part:
    return tuple(None if array is None else take_rows(array, rows) for array in part)


def _picked(numbers: Array, part: Part, start: int) -> Part:
    return rows_of(part, numbers - start)


def joined(parts: Sequence[Part]) -> Part:
    return tuple(None if pieces[0] is None else _stacked(pieces) for pieces in zip(*parts, strict=True))


def _stacked(pieces: Sequence[Any]) -> Any:
    if not isinstance(pieces[0], pd.DataFrame | pd.Series):
        return np.concatenate(pieces)
    whole = pd.concat(pieces)
    if isinstance(whole, pd.Series):
        return whole
    # Where the parts list different categories, pandas would make them plain values, and 1, 2, 3 would be numbers.
    listed = [name for name, kind in pieces[0].dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
    return whole.astype(dict.fromkeys(listed, "category")) if listed else whole


def sample_size(columns: int, cells: int = SAMPLE_CELLS) -> int:
    """A wide table gets up to three times the cells, so that there are enough rows to measure an error on."""
    rows = cells // max(columns, 1)
    return min(max(rows, min(3 * rows, ENOUGH_SAMPLED), FEWEST_SAMPLED), MOST_SAMPLED)


def spread_evenly(rows: int, most: int) -> Array:
    """The numbers of up to `most` rows: one by chance from each of so many equal stretches of the table."""
    edges = np.arange(min(rows, most) + 1) * rows // min(rows, most)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def mapping_of(array: Any) -> mmap.mmap | None:
    """The mapped file behind an array, unless the array has changes that only memory holds."""
    while isinstance(array, np.ndarray):
        if isinstance(array.base, mmap.mmap):
            return array.base if isinstance(array, np.memmap) and array.mode != "c" else None
        array = array.base
    return None


def is_large_map(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.nbytes > LARGE_BYTES and mapping_of(X) is not None


def beside(name: str, values: Any, rows: int) -> Any:
    """`values` in a form that can be cut into parts, once it is sure that there is one for each row of X."""
    if values is None:
        return None
    values = values if isinstance(values, np.ndarray | pd.Series | pd.DataFrame) else np.asarray(values)
    values = np.broadcast_to(values, rows) if name == "sample_weight" and not values.ndim else values
    check_count(name, len(values) if values.ndim else 1, rows)
    return values


def check_count(name: str, count: int, rows: int) -> None:
    if count != rows:
        raise InputError(f"X has {rows:,} rows but {name} has {count:,}: these are inconsistent numbers of samples.")
