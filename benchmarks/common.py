"""What the speed benchmarks share: the tasks, the clock and the table."""

import os
import platform
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROWS = 8192


@dataclass(frozen=True)
class Case:
    sizes: tuple[int, ...]
    batch: int = 0
    classify: bool = False
    rows: int = ROWS

    def __str__(self):
        return "-".join(map(str, self.sizes)) + (f", batch {self.batch}" if self.batch else "")

    @property
    def activation(self):
        return "relu" if self.classify else "tanh"

    def data(self):
        """Standard normal inputs, and targets from a random teacher network. Neither needs scaling."""
        random = np.random.default_rng(0)
        X = random.standard_normal((self.rows, self.sizes[0]), np.float32)
        hidden = np.tanh(X @ random.normal(0, 1.5 / np.sqrt(self.sizes[0]), (self.sizes[0], 24)))
        y = hidden @ random.normal(size=(24, self.sizes[-1]))
        if self.classify:
            return X, y.argmax(axis=1)
        y += 0.1 * y.std(axis=0) * random.normal(size=y.shape)
        return X, ((y - y.mean(axis=0)) / y.std(axis=0)).astype(np.float32)


def once(run):
    """The time of one call with no warm-up, and its result."""
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def best_time(run, repeats=5):
    """The least of several times after a warm-up, and the last result."""
    time.sleep(0.3)  # lets the threads of the last library stop spinning
    result, times = run(), []
    while len(times) < repeats and sum(times) < 4:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.processor())
    from neurode.engine.cpu import VECTOR_BYTES

    return f"{name}, {os.cpu_count()} cores, {8 * VECTOR_BYTES}-bit vectors"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))
