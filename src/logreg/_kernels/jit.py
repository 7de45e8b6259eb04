"""How loops are compiled and cached, and the few machine operations that numba lacks."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Full fastmath would assume that no value is NaN, and a NaN in X must reach the result.
EXACT_ORDER = {"fastmath": {"contract"}, "error_model": "numpy", "forceinline": True, "_nrt": False}
ANY_ORDER = {"fastmath": {"contract", "reassoc"}, "error_model": "numpy"}
_KERNEL = {**ANY_ORDER, "nogil": True, "_nrt": True}  # even when an inner loop is the first to call it
_NO_REFERENCE_COUNTS = {**ANY_ORDER, "_nrt": False}

_MATHS = Path(__file__).parents[1] / "_maths"
_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), _MATHS / "binary.py", _MATHS / "schedule.py"]
_SOURCE_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))

# An unsigned index spares numba's test for a negative one, which would stop vectorisation.
unsigned: Callable[[Any], Any] = numba.uintp


def kernel(function: F) -> F:
    """Compile a loop that Python calls."""
    # numba's cache watches only the caller's file. The name ties it to the callees' files too.
    function.__qualname__ += f"_{_SOURCE_DIGEST:08x}"
    try:
        return cast(F, numba.njit(function, cache=True, **_KERNEL))
    except RuntimeError:  # no folder is writable
        return cast(F, numba.njit(function, **_KERNEL))


def formula(function: F) -> F:
    """Let kernels inline a function, keeping the order of its arithmetic."""
    return cast(F, register_jitable(**EXACT_ORDER)(function))


def inner_loop(function: F) -> F:
    """Let kernels call a loop that allocates nothing."""
    return cast(F, register_jitable(**_NO_REFERENCE_COUNTS)(function))


def compiled_as(generic: Callable[..., Any]) -> Callable[[F], F]:
    """Have kernels call the decorated formula wherever the source says `generic`."""

    def register(function: F) -> F:
        overload(generic, jit_options=EXACT_ORDER, strict=False)(lambda *_: function)
        return function

    return register


def for_storage(generic: Callable[..., Any], storage: type) -> Callable[[F], F]:
    """Have kernels call the decorated loop for `generic` when its first argument is a `storage`."""

    def register(function: F) -> F:
        def choose(first: Any, *_: Any) -> F | None:
            return function if first.instance_class is storage else None

        overload(generic, jit_options=_NO_REFERENCE_COUNTS, strict=False)(choose)
        return function

    return register


@intrinsic  # type: ignore[untyped-decorator]
def float_from_bits(_context: Any, bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return numba.float64(numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the cache. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        instruction = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(instruction, [address, flag(0), flag(2), flag(1)])
        return context.get_dummy_value()

    return numba.void(array, index), generate
