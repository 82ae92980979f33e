"""An NVIDIA GPU, through CuPy. The layers and sums are the CPU's; only the tape that they are recorded on differs.

Importing this module needs CuPy.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import cupy
import cupyx
import numpy as np
from cupy import cublas
from cupy_backends.cuda.libs import cublas as raw_cublas
from cupyx.scipy.linalg import solve_triangular
from numpy.typing import ArrayLike, DTypeLike

from neurode.engine.cpu import Array
from neurode.engine.device import Device
from neurode.engine.expressions import expressions
from neurode.engine.formulas import Formula
from neurode.engine.tape import Tape
from neurode.engine.threads import Team
from neurode.errors import InputError

TABLE_SHARE, PANEL_SHARE, SYSTEM_SHARE = 0.3, 0.05, 0.5  # of the free memory
BYTES_PER_ELEMENT = 56  # of JᵀJ: itself, its sums, its factor, its inverse and their temporaries
TF32_MATH = 3  # CUBLAS_TF32_TENSOR_OP_MATH

_gather = cupy.ElementwiseKernel(
    "raw S table, raw int64 rows, int64 count, int64 width",
    "T out",
    "out = table[rows[i % count] * width + i / count]",
    "gather",
)
_pick = cupy.ElementwiseKernel(
    "raw int64 order, int64 first, int64 real",
    "int64 row, T weight",
    "row = order[first + (i < real ? i : 0)]; weight = i < real",
    "pick",
)
_PAIRS = """
// Tensor cores keep 10 bits of a float's mantissa and drop the rest. Rounding first keeps the sums unbiased.
__device__ float rounded(float x) { return __uint_as_float((__float_as_uint(x) + 0x1000u) & 0xFFFFE000u); }
__device__ double rounded(double x) { return x; }
template <typename T> struct alignas(16) Pack { T lane[16 / sizeof(T)]; };

template <typename T> __global__ void pairs(
        Pack<T>* out, const Pack<T>* u, const Pack<T>* v, const long long* left, const long long* right,
        long long packs, long long stack, long long u_size, long long v_size) {
    const long long at = blockIdx.y * blockDim.x + threadIdx.x, pair = blockIdx.x;
    if (at >= packs) return;
    Pack<T> sum = {};
    for (long long k = 0; k < stack; k++) {
        const Pack<T> a = u[k * u_size + left[pair] * packs + at], b = v[k * v_size + right[pair] * packs + at];
        for (int lane = 0; lane < 16 / sizeof(T); lane++) sum.lane[lane] += a.lane[lane] * b.lane[lane];
    }
    for (int lane = 0; lane < 16 / sizeof(T); lane++) sum.lane[lane] = rounded(sum.lane[lane]);
    out[pair * packs + at] = sum;
}
"""


@cache
def _pair_kernel(dtype: np.dtype[Any]) -> Any:
    name = f"pairs<{'float' if dtype == np.float32 else 'double'}>"
    return cupy.RawModule(code=_PAIRS, name_expressions=[name]).get_function(name)


@cache
def _elementwise(inputs: int, results: tuple[str, ...]) -> Any:
    """All results are worked out before any is stored, since an output may also be an input."""
    body = [f"const T r{at} = {result};" for at, result in enumerate(results)] + [
        f"y{at} = r{at};" for at in range(len(results))
    ]
    takes, gives = (
        ", ".join(f"T {letter}{at}" for at in range(count)) for letter, count in (("x", inputs), ("y", len(results)))
    )
    return cupy.ElementwiseKernel(takes, gives, " ".join(body), "formula")


class CudaTape(Tape):
    """Records Python calls that launch kernels. A panel has thousands of rows, so their cost hardly shows."""

    def __init__(self, dtype: DTypeLike, device: "Cuda") -> None:
        self.dtype, self.lanes, self._device = np.dtype(dtype), 32, device
        self._calls: list[Callable[[], object]] = []
        self._position = self._end = 0

    def zeros(self, *shape: int, dtype: DTypeLike | None = None) -> Array:
        return cupy.zeros(shape, self.dtype if dtype is None else dtype)

    def array(self, values: ArrayLike) -> Array:
        return cupy.asarray(values, self.dtype)

    def run(self, start: int = 0, stop: int = 1, step: int = 1, passes_before: int = 0, first_pass: int = 0) -> None:
        self._end = stop
        for self._position in range(start, stop, step):
            for call in self._calls:
                call()
        cupy.cuda.get_current_stream().synchronize()

    def product(self, c: Array, a: Array, b: Array, accumulate: bool = False) -> None:
        self._calls.append(partial(cublas.gemm, "N", "N", a, b, out=c, beta=float(accumulate)))

    def add_pair_sums(self, total: Array, left: Array, right: Array) -> None:
        """In float32 this runs on the tensor cores."""

        def call() -> None:
            handle = cupy.cuda.device.get_cublas_handle()
            usual = raw_cublas.getMathMode(handle)
            raw_cublas.setMathMode(handle, TF32_MATH)
            try:
                cublas.gemm("N", "N", left, right, out=total, beta=1.0)
            finally:
                raw_cublas.setMathMode(handle, usual)

        self._calls.append(call)

    def apply(self, formula: Formula, outputs: Array | tuple[Array, ...], *inputs: Array | float) -> None:
        results = expressions(formula, [f"x{at}" for at in range(len(inputs))])
        values = [value if isinstance(value, cupy.ndarray) else np.array(value, self.dtype)[()] for value in inputs]
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        self._calls.append(partial(_elementwise(len(inputs), tuple(results)), *values, *outputs))

    def column_maxima(self, maxima: Array, panel: Array) -> None:
        self._calls.append(partial(panel.max, axis=0, out=maxima[0]))

    def pair_products(self, out: Array, u: Array, v: Array, left: Array, right: Array) -> None:
        pack = 16 // self.dtype.itemsize
        packs, sizes = out.shape[1] // pack, (len(u), u[0].size // pack, v[0].size // pack)
        arguments = (out, u, v, cupy.asarray(left), cupy.asarray(right), *map(np.int64, (packs, *sizes)))
        self._calls.append(partial(_pair_kernel(self.dtype), (len(out), -(-packs // 256)), (256,), arguments))

    def transposed(self, panel: Array) -> Array:
        return panel.T

    def pick(self, rows: Array, weights: Array, order: Array, table: Array | None, offset: int, used: int) -> None:
        order, table = cupy.asarray(order), None if table is None else cupy.asarray(table)

        def call() -> None:
            first = self._position + offset
            _pick(order, first, min(used, self._end - first), rows, weights[0])
            if table is not None:
                weights[0] *= table[rows]

        self._calls.append(call)

    def gather(self, panel: Array, table: Any, rows: Array) -> None:
        width, count = panel.shape
        if (resident := self._device.resident(table)) is not None:
            self._calls.append(partial(_gather, resident, rows, count, width, panel))
        else:
            self._calls.append(lambda: cupy.copyto(panel, cupy.asarray(_dense(table[cupy.asnumpy(rows)])).T))

    def scatter(self, table: Array, panel: Array) -> None:
        def call() -> None:
            rows = table[self._position : self._end][: panel.shape[1]]
            rows[...] = panel.T[: len(rows)]

        self._calls.append(call)


def _dense(rows: Any) -> Array:
    return rows if isinstance(rows, np.ndarray) else rows.toarray()


class CudaCholesky:
    """`algebra.Cholesky` through cuSOLVER. Vectors come from the host and go back to it."""

    def __init__(self, matrix: Array) -> None:
        self._matrix, self._lower = matrix, matrix

    def factor(self, ridge: Array | float) -> None:
        self._lower = work = self._matrix.T.copy()  # CuPy reads the lower triangle
        work.reshape(-1)[:: len(work) + 1] += cupy.asarray(ridge)
        with cupyx.errstate(linalg="raise"):
            self._lower = cupy.linalg.cholesky(work)

    def solve(self, vector: Array) -> Array:
        half = solve_triangular(self._lower.T, cupy.asarray(vector, np.float64), trans="T")
        return cupy.asnumpy(solve_triangular(self._lower.T, half))

    def inverse_factor(self) -> Array:
        return solve_triangular(self._lower.T, cupy.eye(len(self._lower), order="F"), trans="T", overwrite_b=True)


class Cuda(Device):
    """The first visible GPU, for one fit. Its memory comes from a pool of its own, which goes with it."""

    threaded = False
    tile = 8192, 8192
    round_rows = 1 << 18

    def __init__(self) -> None:
        self.name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
        self.free = cupy.cuda.runtime.memGetInfo()[0]
        self._pool, self._lock = cupy.cuda.MemoryPool(), threading.Lock()
        self._tables: dict[int, tuple[Any, Array | None]] = {}
        self._table_room = TABLE_SHARE * self.free

    def max_unknowns(self) -> int:
        return math.isqrt(int(SYSTEM_SHARE * self.free / BYTES_PER_ELEMENT))

    def panel_rows(self, lines: int, pairs: bool = False) -> int:
        fitting = int(PANEL_SHARE * self.free / (8 * lines))
        return min(1 << max(fitting.bit_length() - 1, 5), 1 << 15 if pairs else 1 << 18)

    def single_precision(self, rows: int) -> float:
        """Tensor cores round each factor to 11 bits, but those errors average out over the rows."""
        return 1e-6 + 1e-3 / math.sqrt(rows)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._lock, cupy.cuda.using_allocator(self._pool.malloc):
            try:
                yield
            except cupy.cuda.memory.OutOfMemoryError as error:
                raise InputError(
                    f"{self.name} ran out of memory. Free some, use fewer units, or set device='cpu'."
                ) from error

    def resident(self, table: Any) -> Array | None:
        """A dense copy of a table of rows, made once, or None if its rows must be sent a panel at a time."""
        if id(table) not in self._tables:
            size, copy = math.prod(table.shape) * table.dtype.itemsize, None
            if size <= self._table_room:
                self._table_room -= size
                copy, step = cupy.empty(table.shape, table.dtype), max((1 << 24) // table.shape[1], 1)
                for start in range(0, len(copy), step):
                    copy[start : start + step].set(_dense(table[start : start + step]))
            self._tables[id(table)] = table, copy
        return self._tables[id(table)][1]

    def tape(self, dtype: DTypeLike) -> Tape:
        return CudaTape(dtype, self)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
        return cupy.zeros(shape, dtype)

    def put(self, array: Array) -> Array:
        return cupy.asarray(array)

    def get(self, array: Array) -> Array:
        return cupy.asnumpy(array)

    def matmul(self, a: Array, b: Array, team: Team) -> Array:
        return a @ b

    def cholesky(self, matrix: Array, team: Team) -> Any:
        return CudaCholesky(matrix)
