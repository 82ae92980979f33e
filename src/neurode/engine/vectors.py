"""Python objects whose arithmetic writes LLVM IR, so that vector kernels read as ordinary loops and formulas.

The IR is generic: LLVM turns it into AVX-512, AVX2 or NEON. No other module spells out vector instructions.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from neurode.engine.cpu import VECTOR_BYTES
from neurode.engine.jit import Kernel

INT32, INT64 = ir.IntType(32), ir.IntType(64)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic or a C function."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _suffix(vector_type: Any) -> str:
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


class Word:
    """A single number, or a pointer that counts in elements."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _apply(self, operation: Callable[[Any, Any], Any], other: "Word | int") -> "Word":
        return Word(self.builder, operation(self.value, other.value if isinstance(other, Word) else INT64(other)))

    def __add__(self, other: "Word | int") -> "Word":
        if isinstance(self.value.type, ir.PointerType):
            return self._apply(lambda pointer, offset: self.builder.gep(pointer, [offset]), other)
        return self._apply(self.builder.add, other)

    def __sub__(self, other: "Word | int") -> "Word":
        return self._apply(self.builder.sub, other)

    def __mul__(self, other: "Word | int") -> "Word":
        return self._apply(self.builder.mul, other)

    def __and__(self, other: "Word | int") -> "Word":
        return self._apply(self.builder.and_, other)

    def __gt__(self, other: "Word | int") -> "Word":
        return self._apply(lambda left, right: self.builder.icmp_signed(">", left, right), other)

    def at_most(self, other: "Word") -> "Word":
        return Word(self.builder, self.builder.select((self > other).value, other.value, self.value))

    def read(self) -> "Word":
        return Word(self.builder, self.builder.load(self.value))


class Vector:
    """Several floats in a register. Multiplications and additions may fuse, but NaN and infinity keep their meaning."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    @property
    def single(self) -> bool:
        return isinstance(self.value.type.element, ir.FloatType)

    def _new(self, value: Any) -> Self:
        return type(self)(self.builder, value)

    def like(self, other: "Vector | float") -> Self:
        """`other` as a vector of this type."""
        return self._new(other.value if isinstance(other, Vector) else ir.Constant(self.value.type, float(other)))

    def _arithmetic(self, name: str, left: "Vector | float", right: "Vector | float") -> Self:
        return self._new(getattr(self.builder, name)(self.like(left).value, self.like(right).value, flags=["contract"]))

    def __add__(self, other: "Vector | float") -> Self:
        return self._arithmetic("fadd", self, other)

    def __sub__(self, other: "Vector | float") -> Self:
        return self._arithmetic("fsub", self, other)

    def __rsub__(self, other: float) -> Self:
        return self._arithmetic("fsub", other, self)

    def __mul__(self, other: "Vector | float") -> Self:
        return self._arithmetic("fmul", self, other)

    def __truediv__(self, other: "Vector | float") -> Self:
        return self._arithmetic("fdiv", self, other)

    def __rtruediv__(self, other: float) -> Self:
        return self._arithmetic("fdiv", other, self)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Self:
        return self._new(self.builder.fneg(self.value))

    def __abs__(self) -> Self:
        return self.intrinsic("fabs")

    def _compare(self, relation: str, other: "Vector | float") -> Self:
        return self._new(self.builder.fcmp_ordered(relation, self.value, self.like(other).value))

    def __lt__(self, other: "Vector | float") -> Self:
        return self._compare("<", other)

    def __gt__(self, other: "Vector | float") -> Self:
        return self._compare(">", other)

    def __ge__(self, other: "Vector | float") -> Self:
        return self._compare(">=", other)

    def where(self, condition: "Vector", otherwise: "Vector | float") -> Self:
        return self._new(self.builder.select(condition.value, self.value, self.like(otherwise).value))

    def intrinsic(self, name: str, *others: "Vector | float") -> Self:
        values = [self.value, *(self.like(other).value for other in others)]
        return self._new(call(self.builder, f"llvm.{name}.{_suffix(self.value.type)}", self.value.type, *values))

    def bitwise(self, *operations: tuple[str, int]) -> Self:
        """Apply integer operations such as ``("shl", 23)`` to the bits of each lane."""
        integers = ir.VectorType(INT32 if self.single else INT64, self.value.type.count)
        bits = self.builder.bitcast(self.value, integers)
        for name, operand in operations:
            bits = getattr(self.builder, name)(bits, ir.Constant(integers, operand))
        return self._new(self.builder.bitcast(bits, self.value.type))

    def shuffle(self, other: "Vector", order: Sequence[int]) -> Self:
        """Lanes picked from this vector followed by `other`."""
        picks = ir.Constant(ir.VectorType(INT32, len(order)), list(order))
        return self._new(self.builder.shuffle_vector(self.value, other.value, picks))

    def first(self) -> Word:
        return Word(self.builder, self.builder.extract_element(self.value, INT32(0)))

    def total(self) -> Self:
        """The sum of the lanes, as a vector of one."""
        half = self.value.type.count // 2
        return (self.shuffle(self, range(half)) + self.shuffle(self, range(half, 2 * half))).total() if half else self


class Variable:
    """A vector that a loop carries along. LLVM keeps it in a register."""

    def __init__(self, start: Vector) -> None:
        self._start, self._slot = start, cgutils.alloca_once(start.builder, start.value.type)
        self.set(start)

    def get(self) -> Vector:
        return Vector(self._start.builder, self._start.builder.load(self._slot))

    def set(self, vector: Vector) -> None:
        vector.builder.store(vector.value, self._slot)

    def add_product(self, left: Vector, right: Vector) -> None:
        self.set(left.intrinsic("fmuladd", right, self.get()))


class Code:
    """Control flow and memory access for a kernel on floats of one type.

    Where a load or a store takes a `count`, only that many leading lanes touch memory.
    """

    def __init__(self, builder: Any, element: Any) -> None:
        self.builder, self._element = builder, element
        self.bytes = 4 if isinstance(element, ir.FloatType) else 8
        self.lanes = VECTOR_BYTES // self.bytes

    def _value(self, word: Word | int) -> Any:
        return word.value if isinstance(word, Word) else INT64(word)

    @contextmanager
    def loop(self, start: Word | int, stop: Word, step: Word | int = 1) -> Iterator[Word]:
        with cgutils.for_range_slice(self.builder, self._value(start), stop.value, self._value(step)) as (index, _):
            yield Word(self.builder, index)
            latch = self.builder.block
        # The loops are unrolled by hand. LLVM's own unrolling would only add set-up cost and compile time.
        module = self.builder.module
        hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
        identity = module.add_metadata([ir.MetaDataString(module, module.get_unique_name("loop"))])
        identity.operands = (identity, hint)
        latch.terminator.set_metadata("llvm.loop", identity)

    def when(self, condition: Word) -> Any:
        return self.builder.if_then(condition.value)

    def cases(self, selector: Word, count: int) -> Iterator[int]:
        """A switch: the body of a `for` over this runs for the one number that equals `selector`."""
        end = self.builder.append_basic_block()
        switch = self.builder.switch(selector.value, end)
        for number in range(count):
            block = self.builder.append_basic_block()
            switch.add_case(INT64(number), block)
            self.builder.position_at_end(block)
            yield number
            self.builder.branch(end)
        self.builder.position_at_end(end)

    def zeros(self) -> Vector:
        return Vector(self.builder, ir.Constant(ir.VectorType(self._element, self.lanes), 0.0))

    def _spread(self, scalar: Any, lanes: int) -> Vector:
        empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
        first = Vector(self.builder, self.builder.insert_element(empty, scalar, INT32(0)))
        return first.shuffle(first, [0] * lanes)

    def broadcast(self, pointer: Word, lanes: int | None = None) -> Vector:
        """The number at `pointer` in every lane."""
        return self._spread(pointer.read().value, lanes or self.lanes)

    def spread(self, number: Word) -> Vector:
        """A float64 in every lane."""
        return self._spread(self.builder.fptrunc(number.value, self._element), self.lanes)

    def _mask(self, count: Word) -> Any:
        limit = self._spread(self.builder.trunc(count.value, INT32), self.lanes).value
        return self.builder.icmp_signed("<", ir.Constant(limit.type, list(range(self.lanes))), limit)

    def load(self, pointer: Word, count: Word | None = None, lanes: int | None = None) -> Vector:
        kind = ir.VectorType(self._element, lanes or self.lanes)
        source = self.builder.bitcast(pointer.value, kind.as_pointer())
        if count is None:
            return Vector(self.builder, self.builder.load(source, align=self.bytes))
        arguments = source, INT32(self.bytes), self._mask(count), self.zeros().value
        return Vector(self.builder, call(self.builder, f"llvm.masked.load.{_suffix(kind)}.p0", kind, *arguments))

    def store(self, pointer: Word, vector: Vector, count: Word | None = None) -> None:
        target = self.builder.bitcast(pointer.value, vector.value.type.as_pointer())
        if count is None:
            self.builder.store(vector.value, target, align=self.bytes)
        else:
            arguments = vector.value, target, INT32(self.bytes), self._mask(count)
            call(self.builder, f"llvm.masked.store.{_suffix(vector.value.type)}.p0", ir.VoidType(), *arguments)

    def prefetch(self, pointer: Word) -> None:
        """Start loading a cache line. The address need not be valid."""
        line = self.builder.bitcast(pointer.value, cgutils.voidptr_t)
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), line, INT32(0), INT32(3), INT32(1))


def vector_kernel(write: Callable[..., None], source: Callable[..., Any] | None = None, variant: str = "") -> Kernel:
    """Make a kernel of ``write(code, *words)``. Its first argument is an array of the floats that it works on."""

    def emit(context: Any, builder: Any, values: list[Any], kinds: list[Any]) -> None:
        write(Code(builder, context.get_value_type(kinds[0].dtype)), *(Word(builder, value) for value in values))

    return Kernel(emit, source or write, variant)


def vector_function(write: Callable[..., Word | None]) -> Any:
    """Like `vector_kernel`, but inlined into a kernel that is written in Python. It returns a float, or nothing."""

    def typer(typing_context: Any, *kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            element = context.get_value_type(kinds[0].dtype)
            words = (Word(builder, value) for value in cgutils.unpack_tuple(builder, arguments[0]))
            result = write(Code(builder, element), *words)
            return element(0) if result is None else result.value

        return kinds[0].dtype(types.StarArgTuple.from_types([types.unliteral(kind) for kind in kinds])), generate

    return intrinsic(typer)
