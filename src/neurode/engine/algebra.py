"""Linear algebra on the engine's own product.

BLAS gives different sums on different numbers of threads, and its thread count is a setting of the whole process that
no library can reliably hold. So nothing that decides a weight goes through it.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import product

import numpy as np

from neurode.engine.cpu import Array, aligned_zeros, round_up
from neurode.engine.jit import Pointer, kernel
from neurode.engine.lockstep import Lockstep
from neurode.engine.tape import Tape
from neurode.engine.threads import Team

THREAD_SIZE = 400  # rows of a matrix for each thread that factors it
SLICE_WORK = 1 << 30  # multiplications in a factorisation between returns to Python, where Ctrl-C is seen
STRIP = 96  # rows or columns of a result that one task works out


def dot(a: Array, b: Array) -> float:
    return float(np.einsum("i,i", a, b))


def matmul(a: Array, b: Array, team: Team, out: Array | None = None, accumulate: bool = False) -> Array:
    """``a @ b`` for matrices of one type and any layout, written or added to `out` if that is given."""
    b, c = np.ascontiguousarray(b), aligned_zeros((len(a), b.shape[1]), a.dtype) if out is None else out
    height, width = (len(a), 512) if len(a) < 4 * STRIP else (2 * STRIP, b.shape[1])
    if a.size * b.shape[1] < 1 << 24:
        height, width = c.shape

    def part(corner: tuple[int, int]) -> None:
        tape, rows, columns = Tape(c.dtype), slice(corner[0], corner[0] + height), slice(corner[1], corner[1] + width)
        tape.product(c[rows, columns], a[rows], b[:, columns], accumulate)
        tape.run()

    team.map(part, product(range(0, len(a), height), range(0, b.shape[1], width)))
    return c


@kernel
def _invert_pivot(out: Pointer, block: Pointer, size: int, down: int, ridge: Pointer, failed: Pointer) -> None:
    """Given −A in `block`, set `out` to −U⁻ᵀ, where UᵀU = A + diag(ridge). It reduces [A | I] to [U | U⁻ᵀ]."""
    for row in range(size):
        for column in range(size):
            out[row * size + column] = -1.0 if row == column else 0.0
        block[row * down + row] -= ridge[row]
    for row in range(size):
        line, done = row * down, row * size
        if not block[line + row] < 0:
            failed[0] = 1
            return
        scale = 1 / math.sqrt(-block[line + row])
        for column in range(row, size):
            block[line + column] *= -scale
        for column in range(row + 1):
            out[done + column] *= scale
        for below in range(row + 1, size):
            factor = block[line + below]
            for column in range(below, size):
                block[below * down + column] += factor * block[line + column]
            for column in range(row + 1):
                out[below * size + column] -= factor * out[done + column]


@kernel
def _substitute(x: Pointer, u: Pointer, size: int, down: int) -> None:
    """Solve UᵀUx = b in place."""
    for row in range(size):
        x[row] = value = x[row] / u[row * down + row]
        for column in range(row + 1, size):
            x[column] -= value * u[row * down + column]
    for row in range(size - 1, -1, -1):
        value = x[row]
        for column in range(size - 1, row, -1):
            value -= u[row * down + column] * x[column]
        x[row] = value / u[row * down + row]


class Cholesky:
    """Factors ``matrix + diag(ridge)`` as UᵀU, again and again as the two change. Only the upper triangle is read.

    Each band of rows of U is (pivot)⁻ᵀ·(A − UᵀU of the bands above). Threads share a band's columns.
    """

    def __init__(self, matrix: Array, team: Team) -> None:
        self._size = size = len(matrix)
        self._team, self._band = team, 24 if size < 1000 else 48 if size < 4000 else 192
        self._u, self._ridge, self._failed = self._padded(size), np.zeros(size), np.zeros(1, np.int64)
        self._slices, self._pivots = list[Lockstep](), []
        u, rest, work = self._u, self._padded(self._band), math.inf
        for top, bottom in self._bands(0):
            if work > SLICE_WORK:
                lockstep, work = Lockstep(np.float64, min(team.size, max(size // THREAD_SIZE, 1)), team), 0
                self._slices.append(lockstep)
            height = bottom - top
            work += height * top * (size - top)
            self._pivots.append(aligned_zeros((height, height), np.float64))
            for tape, columns in self._shares(lockstep.tapes, top):
                tape.apply(lambda a: -a, rest[:height, columns], matrix[top:bottom, columns])
                if top:
                    tape.product(rest[:height, columns], u[:top, top:bottom].T, u[:top, columns], accumulate=True)
            lockstep.meet()
            arguments = u[top:, top:], height, u.strides[0] // 8, self._ridge[top:], self._failed
            lockstep.tapes[0].copy(u[top:bottom, top:bottom], rest[:height, top:bottom])
            lockstep.tapes[0].call(_invert_pivot, self._pivots[-1], *arguments)
            lockstep.meet()
            for tape, columns in self._shares(lockstep.tapes, bottom):
                tape.product(u[top:bottom, columns], self._pivots[-1], rest[:height, columns])
            lockstep.meet()

    def _padded(self, rows: int) -> Array:
        """Rows an odd number of cache lines apart, so that a column does not crowd into a few sets of the cache."""
        return aligned_zeros((rows, round_up(self._size, 16) + 8), np.float64)[:, : self._size]

    def _bands(self, start: int) -> Iterator[tuple[int, int]]:
        return ((top, min(top + self._band, self._size)) for top in range(start, self._size, self._band))

    def _shares(self, tapes: list[Tape], left: int) -> Iterator[tuple[Tape, slice]]:
        width = round_up(max(math.ceil((self._size - left) / len(tapes)), 1), 32)
        starts = range(left, self._size, width)
        return zip(tapes, (slice(start, start + width) for start in starts), strict=False)

    def factor(self, ridge: Array | float) -> None:
        """Raises `numpy.linalg.LinAlgError` if the sum is not positive definite."""
        self._ridge[...], self._failed[0] = ridge, 0
        for lockstep in self._slices:
            self._team.check_stop()
            lockstep.run()
        if self._failed[0]:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")

    def solve(self, vector: Array) -> Array:
        result = np.array(np.reshape(vector, self._size), np.float64)
        _substitute(result, self._u, self._size, self._u.strides[0] // 8)
        return result

    def inverse_factor(self) -> Array:
        """Y = U⁻ᵀ, so that the inverse of the sum is YᵀY. The next call overwrites it."""
        inverse, tapes = self._inversion
        self._team.map(Tape.run, tapes)
        return inverse

    @cached_property
    def _inversion(self) -> tuple[Array, list[Tape]]:
        """Strips of columns of Y do not depend on each other."""
        y, width, tapes = self._padded(self._size), round_up(STRIP, self._band), list[Tape]()
        for left in range(0, self._size, width):
            if len(self._slices[0].tapes) > 1 or not left:
                tapes.append(Tape(np.float64))
            tape, sums = tapes[-1], aligned_zeros((self._band, width), np.float64)
            for top, bottom in self._bands(left):
                pivot, columns = self._pivots[top // self._band], slice(left, min(left + width, top))
                if top < left + width:
                    tape.apply(lambda a: -a, y[top:bottom, top:bottom], pivot)
                if top > left:
                    part = sums[: bottom - top, : columns.stop - left]
                    tape.product(part, self._u[left:top, top:bottom].T, y[left:top, columns])
                    tape.product(y[top:bottom, columns], pivot, part)
        return y, tapes
