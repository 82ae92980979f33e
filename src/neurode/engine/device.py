"""Where sums over rows are taken and linear systems are solved. This class is the CPU, and `cuda.Cuda` a GPU."""

from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from neurode.engine.algebra import Cholesky, matmul
from neurode.engine.cpu import Array, aligned_zeros
from neurode.engine.tape import Tape
from neurode.engine.threads import Team
from neurode.errors import InputError


class Device:
    name = "the CPU"
    threaded = True  # whether work is cut into many small jobs, for threads to share
    tile = 384, 256  # of JᵀJ, in pairs of inputs by pairs of deltas: with both factors it fits the second-level cache
    round_rows = 1 << 16  # rows that are summed in the working precision before the sums move to float64

    def max_unknowns(self) -> int:
        return 12_000  # such a system takes about 5 GB

    def panel_rows(self, lines: int, pairs: bool = False) -> int:
        """How many rows to work on at once, if each needs so many numbers."""
        return 2 * Tape.panel_rows if pairs else Tape.panel_rows

    def single_precision(self, rows: int) -> float:
        """JᵀJ in float32 serves while the ridge is at least this share of its largest element."""
        return 3e-7

    def exclusive(self) -> AbstractContextManager[Any]:
        """Held while one network trains."""
        return nullcontext()

    def tape(self, dtype: DTypeLike) -> Tape:
        return Tape(dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
        return aligned_zeros(shape, dtype)

    def put(self, array: Array) -> Array:
        """An array of the host, on this device."""
        return array

    def get(self, array: Array) -> Array:
        """An array of this device, on the host."""
        return array

    def matmul(self, a: Array, b: Array, team: Team) -> Array:
        return matmul(a, b, team)

    def cholesky(self, matrix: Array, team: Team) -> Any:
        return Cholesky(matrix, team)


CPU = Device()


def find_device(name: str) -> Device:
    if name == "cpu":
        return CPU
    try:
        return import_module("neurode.engine.cuda").Cuda()
    except ImportError as error:
        raise InputError(
            f"device='cuda' needs CuPy, which cannot be imported ({str(error).strip()}). Install neurode's cuda12 or "
            "cuda13 extra, whichever matches the CUDA version that nvidia-smi shows, or set device='cpu'."
        ) from error
    except RuntimeError as error:
        raise InputError(
            f"device='cuda' found no usable NVIDIA GPU ({error}). Check nvidia-smi, or set device='cpu'."
        ) from error
