"""The few instructions that Python has no words for: indirect calls, atomics, and the floating-point mode."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from neurode.engine.cpu import X86
from neurode.engine.vectors import INT32, INT64, call

FLUSH_DENORMALS = 0x8040  # the "flush to zero" and "denormals are zero" bits of MXCSR


def instruction(write: Callable[..., Any]) -> Any:
    """Make ``write(builder, *values)`` callable from a kernel. It returns an integer, or nothing."""

    def typer(typing_context: Any, *kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return write(builder, *cgutils.unpack_tuple(builder, arguments[0])) or INT64(0)

        return types.int64(types.StarArgTuple.from_types([types.unliteral(kind) for kind in kinds])), generate

    return intrinsic(typer)


@instruction
def invoke(builder: Any, program: Any, at: Any) -> None:
    """Call the kernel whose address is ``program[at]``. Its arguments start two words on."""
    signature = ir.FunctionType(ir.VoidType(), [program.type])
    code = builder.inttoptr(builder.load(builder.gep(program, [at])), signature.as_pointer())
    builder.call(code, [builder.gep(program, [builder.add(at, INT64(2))])])


@instruction
def increment(builder: Any, counter: Any) -> Any:
    """Add 1 atomically, and return the value before."""
    return builder.atomic_rmw("add", counter, INT64(1), "acq_rel")


@instruction
def observe(builder: Any, counter: Any) -> Any:
    """Read a counter that other threads change, after a short rest."""
    if X86:
        call(builder, "llvm.x86.sse2.pause", ir.VoidType())
    return builder.load_atomic(counter, "acquire", 8)


@instruction
def give_way(builder: Any) -> None:
    """Let the system run another thread."""
    call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32)


@instruction
def float_mode(builder: Any) -> Any:
    """This thread's floating-point mode. Only x86 needs it changed: Arm is not slowed by denormal numbers."""
    slot = cgutils.alloca_once_value(builder, INT32(0))
    if X86:
        call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))
    return builder.zext(builder.load(slot), INT64)


@instruction
def set_float_mode(builder: Any, mode: Any) -> None:
    slot = cgutils.alloca_once_value(builder, builder.trunc(mode, INT32))
    if X86:
        call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))
