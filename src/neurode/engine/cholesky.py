"""Solving positive definite systems with LAPACK, without the GIL and with the same result on any number of threads.

BLAS's own threads change the order of sums. So BLAS is held to one thread, and a large matrix is cut into fixed tiles
that our threads share.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from numba.extending import get_cython_function_address
from threadpoolctl import ThreadpoolController

from neurode.engine.cpu import Array, address
from neurode.engine.threads import Team

TILE = 256
WHOLE = 3 * TILE  # up to this size, one call to LAPACK is faster than tiles


@cache
def _routine(name: str, arity: int) -> Any:
    library = "lapack" if name in {"dpotrf", "dtrtri"} else "blas"
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arity)(
        get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    )


def _fortran(name: str, *arguments: Array | bytes | int | float) -> int:
    """Call a routine, and return its last argument, where LAPACK leaves its status.

    A matrix stands for its address and leading dimension. Fortran sees it transposed, so its upper triangle is "L".
    """
    words: list[Any] = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            words += [address(value), ctypes.pointer(ctypes.c_int(value.strides[0] // value.itemsize))]
        elif isinstance(value, bytes):
            words.append(value)
        else:
            words.append(ctypes.pointer(ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value)))
    _routine(name, len(words))(*words)
    return words[-1][0]


class _Limit:
    lock = threading.Lock()
    holders = 0
    undo: ClassVar[list[Any]] = []


@cache
def _controller() -> Any:
    _routine("dpotrf", 5)  # loads SciPy's BLAS, so that the controller finds it
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread until the last of any overlapping callers has left."""
    with _Limit.lock:
        _Limit.holders += 1
        if _Limit.holders == 1:
            _Limit.undo.append(_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _Limit.lock:
            _Limit.holders -= 1
            if not _Limit.holders:
                _Limit.undo.pop().restore_original_limits()


class Cholesky:
    """Factors `matrix`, of float64 with contiguous rows, as UᵀU in place. Only its upper triangle is read.

    Raises `numpy.linalg.LinAlgError` if it is not positive definite.
    """

    def __init__(self, matrix: Array, team: Team) -> None:
        self._u, self._team, self._size = matrix, team, len(matrix)
        self._tile = self._size if self._size <= WHOLE else TILE
        for start in range(0, self._size, self._tile):
            pivot = slice(start, min(start + self._tile, self._size))
            if _fortran("dpotrf", b"L", pivot.stop - start, matrix[pivot, pivot], 0):
                raise np.linalg.LinAlgError("The matrix is not positive definite.")
            if later := range(pivot.stop, self._size, self._tile):
                team.map(partial(self._divide, pivot), later)
                team.map(partial(self._eliminate, pivot), later)

    def _divide(self, pivot: slice, left: int) -> None:
        tile = self._u[pivot, left : left + self._tile]
        _fortran("dtrsm", b"R", b"L", b"T", b"N", tile.shape[1], len(tile), 1.0, self._u[pivot, pivot], tile)

    def _eliminate(self, pivot: slice, top: int) -> None:
        strip, above = self._u[top : top + self._tile, top:], self._u[pivot, top:]
        _fortran("dgemm", b"N", b"T", strip.shape[1], len(strip), len(above), -1.0, above, above, 1.0, strip)

    def solve(self, vector: Array) -> Array:
        result = vector.astype(np.float64)
        for transpose in (b"N", b"T"):
            _fortran("dtrsv", b"L", transpose, b"N", self._size, self._u, result[:, None])
        return result

    def inverse_factor(self) -> Array:
        """V = U⁻¹, so that the matrix's inverse is VVᵀ. This uses up the factor."""
        if self._size <= WHOLE:
            _fortran("dtrtri", b"L", b"N", self._size, self._u, 0)
            return np.triu(self._u)
        inverse = np.eye(self._size)

        def solve_strip(top: int) -> None:
            strip = inverse[top : top + self._tile, top:]
            _fortran("dtrsm", b"L", b"L", b"N", b"N", strip.shape[1], len(strip), 1.0, self._u[top:, top:], strip)

        self._team.map(solve_strip, range(0, self._size, self._tile))
        return inverse
