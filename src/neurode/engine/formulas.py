"""Element-wise kernels, compiled from formulas written for NumPy.

A formula is a function of arrays that uses arithmetic, comparisons, `np.where` and the ufuncs in `functions.UFUNCS`.
Called with vectors in place of arrays, it writes its own machine code. So each activation, loss and update rule is
written once, and that one definition also runs on NumPy arrays.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from neurode.engine.cpu import REGISTERS, Array
from neurode.engine.functions import UFUNCS
from neurode.engine.jit import Argument, Kernel
from neurode.engine.vectors import Code, Vector, Word, vector_kernel

Formula: TypeAlias = Callable[..., Any]
Value: TypeAlias = Any  # what a formula works on: an array, or a vector while it is compiled
Layout: TypeAlias = tuple[tuple[int, ...], tuple[int, ...], np.dtype[Any]]  # an array's shape, strides and type

INTERLEAVE = REGISTERS // 8  # vectors in flight at once, to hide the latency of a long formula
_kernels: dict[tuple[Any, ...], Kernel] = {}


class Symbol(Vector):
    """A vector that NumPy's functions accept. It carries a sample, to give `np.where` of two constants a type."""

    sample: Vector

    def _new(self, value: Any) -> Any:
        symbol = Symbol(self.builder, value)
        symbol.sample = self.sample
        return symbol

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any) -> Vector:
        return UFUNCS[ufunc](*(self.like(operand) for operand in operands))  # type: ignore[operator]

    def __array_function__(self, function: Any, kinds: Any, arguments: Any, options: Any) -> Vector:
        if function is not np.where:
            return NotImplemented
        condition, chosen, otherwise = arguments
        return self._new(self.sample.like(chosen).value).where(condition, otherwise)


def _symbol(vector: Vector) -> Symbol:
    symbol = Symbol(vector.builder, vector.value)
    symbol.sample = vector
    return symbol


def _new_kernel(formula: Formula, outputs: int, constant: tuple[bool, ...]) -> Kernel:
    """The kernel for `formula`, where `constant` marks the inputs that do not change along a line."""

    def write(code: Code, *words: Word) -> None:
        *operands, height, width = words

        def span(lines: list[Word], at: Word, lanes: int, count: Word | None = None) -> None:
            values = [
                _symbol(code.broadcast(line, lanes) if fixed else code.load(line + at, count, lanes))
                for line, fixed in zip(lines[outputs:], constant, strict=True)
            ]
            results = formula(*values)
            for line, result in zip(lines[:outputs], results if outputs > 1 else [results], strict=True):
                code.store(line + at, result, count)

        wide = INTERLEAVE * code.lanes
        wide_end, whole_end = width & -wide, width & -code.lanes
        with code.loop(0, height) as row:
            lines = [start + row * stride for start, stride in zip(operands[::2], operands[1::2], strict=True)]
            with code.loop(0, wide_end, wide) as at:
                span(lines, at, wide)
            with code.loop(wide_end, whole_end, code.lanes) as at:
                span(lines, at, code.lanes)
            with code.when(width > whole_end):
                span(lines, whole_end, code.lanes, width - whole_end)

    return vector_kernel(write, formula, f"{outputs} {constant}")


def plan_formula(formula: Formula, outputs: Sequence[Array], inputs: Sequence[Array]) -> tuple[Kernel, list[Argument]]:
    """The call that sets ``outputs = formula(*inputs)``. Arrays have one or two axes, and inputs broadcast."""
    arrays = [*outputs, *inputs]
    size, downs, constant = _walk(len(outputs), *[(array.shape, array.strides, array.dtype) for array in arrays])
    operands = [word for array, down in zip(arrays, downs, strict=True) for word in (array, down)]
    # A lambda is a new object each time that its line runs, so it is known by its code and what it encloses.
    key = formula.__code__, *(cell.cell_contents for cell in formula.__closure__ or ()), len(outputs), constant
    if key not in _kernels:
        _kernels.setdefault(key, _new_kernel(formula, len(outputs), constant))
    return _kernels[key], [*operands, *size]


@lru_cache(maxsize=1024)
def _walk(outputs: int, *layouts: Layout) -> tuple[tuple[int, int], tuple[int, ...], tuple[bool, ...]]:
    """The height and width to go through, each array's step from line to line, and which inputs are constant in one."""
    shapes = [shape for shape, _, _ in layouts]
    height, width = shape = (1, *shapes[0])[-2:]
    strides = [_broadcast_strides(layout, shape, layouts[0][2]) for layout in layouts]
    if width == 1 and all(down == 1 for down, _ in strides[:outputs]):
        height, width, strides = 1, height, [(0, down) for down, _ in strides]
    elif all(down == along * width for down, along in strides):
        height, width = 1, height * width
    if width == 1:
        strides = [(down, int(len(axes) > 0)) for axes, (down, _) in zip(shapes, strides, strict=True)]
    if any(along not in (0, 1) for _, along in strides) or len(set(shapes[:outputs])) > 1:
        raise ValueError("A formula needs outputs of one shape, and arrays that are contiguous along their last axis.")
    return (height, width), tuple(down for down, _ in strides), tuple(along == 0 for _, along in strides[outputs:])


def _broadcast_strides(layout: Layout, shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, int]:
    """Strides in elements, 0 along an axis that is repeated."""
    axes, strides, kind = layout
    (height, width), (down, along) = (1, 1, *axes)[-2:], (0, 0, *strides)[-2:]
    if len(axes) > 2 or height not in (1, shape[0]) or width not in (1, shape[1]) or kind != dtype:
        raise ValueError(f"A {kind} array of shape {axes} does not broadcast to {dtype} {shape}.")
    return down // kind.itemsize * (height > 1), along // kind.itemsize * (width > 1)
