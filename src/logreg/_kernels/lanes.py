"""Explicit vectors, for rows so short that the compiler's own loops would spend their time on the remainder.

A vector has as many *lanes* as fill one of the processor's registers. Nothing here checks an index.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from .._types import Array

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32
DOUBLES = REGISTER_BYTES // 8
_POSITION = ir.IntType(32)


def aligned(make: Callable[..., Array], size: int, dtype: Any = np.float64) -> Array:
    """A flat array from `np.zeros` or `np.empty`. A vector that straddles two cache lines is twice as slow to load."""
    array = make(size + REGISTER_BYTES, dtype)
    return array[-array.ctypes.data % REGISTER_BYTES // array.itemsize :][:size]


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * REGISTER_BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.count))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    """Of `count` entries of the array that is the first argument, from the index that is the second."""
    array = signature.args[0]
    entry = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
    return builder.bitcast(entry, ir.VectorType(context.get_data_type(array.dtype), count).as_pointer())


def _spread(builder: Any, scalar: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _POSITION(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_POSITION, count)(None))


@intrinsic  # type: ignore[untyped-decorator]
def load(_context: Any, array: Any, index: Any) -> Any:
    """A whole vector of the array's own type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, signature.return_type.count), align=1)

    return _Vector(array.dtype)(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def doubles(_context: Any, array: Any, index: Any, count: Any) -> Any:
    """Up to `count` entries as doubles, and 0 in the other lanes, whose memory is not touched."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, lanes = _address(context, builder, signature, arguments, DOUBLES), list(range(DOUBLES))
        limits, stored = _spread(builder, arguments[2], DOUBLES), address.type.pointee
        given = [address, _POSITION(1), builder.icmp_signed("<", limits.type(lanes), limits), stored(None)]
        kind, wanted = "f" if array.dtype in types.real_domain else "i", ir.VectorType(ir.DoubleType(), DOUBLES)
        shape = ir.FunctionType(stored, [each.type for each in given])
        name = f"llvm.masked.load.v{DOUBLES}{kind}{array.dtype.bitwidth}.p0"
        values = builder.call(cgutils.get_or_insert_function(builder.module, shape, name), given)
        return builder.fpext(values, wanted) if kind == "f" else builder.sitofp(values, wanted)

    return _Vector(types.float64)(array, types.intp, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """All lanes, rounded to the array's type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, vector.count)
        builder.store(builder.fptrunc(arguments[2], address.type.pointee), address, align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, vector), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Between two vectors, or a vector and then a number."""

    @intrinsic  # type: ignore[untyped-decorator]
    def apply(_context: Any, left: Any, right: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            other = arguments[1] if right == left else _spread(builder, arguments[1], left.count)
            return getattr(builder, instruction)(arguments[0], other, flags=["contract"])

        return left(left, left if right == left else left.dtype), generate

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if isinstance(left, _Vector) else None

    overload(operation, strict=False, jit_options={"forceinline": True})(choose)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
