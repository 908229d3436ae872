"""Short vectors for kernels.

Numba vectorises long loops only. The search works on a handful of channels at a time, where scalar code wastes
most of the processor, so these few operations hand LLVM its own portable vectors. Floats also take +, - and *,
with another vector or with one number for every lane. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_WORD = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.width))


register_model(Lanes)(_LanesModel)


def _operation(typing: Callable[..., Any]) -> Callable[..., Any]:
    operation: Callable[..., Any] = intrinsic(prefer_literal=True)(typing)
    return operation


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, lanes: Lanes) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def picked(builder: Any, vector: Any, places: list[int], more: Any = None) -> Any:
    """Writes a shuffle. Places past the end of `vector` lie in `more`."""
    return builder.shuffle_vector(vector, more or vector, ir.VectorType(_WORD, len(places))(places))


def fetch_line(builder: Any, address: Any) -> None:
    """Writes a prefetch into the nearest cache. Any address is safe."""
    pointer = ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [pointer, _WORD, _WORD, _WORD])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(address, pointer), *map(_WORD, (0, 3, 1))])


@_operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    def code(context: Any, builder: Any, _: Any, values: Any) -> None:
        fetch_line(builder, _address(context, builder, array, values[0], values[1], Lanes(array.dtype, 1)))

    return types.void(array, types.intp), code


@_operation
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`width` elements of a contiguous array, from a flat index. The width is a constant."""
    lanes = Lanes(array.dtype, width.literal_value)

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], lanes), align=4)

    return lanes(array, types.intp, width), code


@_operation
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def code(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], lanes), align=4)

    return types.void(array, types.intp, lanes), code


def _spread(builder: Any, value: Any, like: Any) -> Any:
    return picked(builder, builder.insert_element(like, value, _WORD(0)), [0] * like.type.count)


@_operation
def spread(_: Any, value: Any, like: Any) -> Any:
    """One value in every lane, of the type that `like` has."""
    return like(like.dtype, like), lambda context, builder, _, values: _spread(builder, *values)


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    def result_type(first: Any, second: Any) -> Any:
        is_floats = isinstance(first, Lanes) and first.dtype == types.float32
        return first if is_floats and second in (first, types.float32) else None

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = values
        second = second if second.type == first.type else _spread(builder, second, first)
        return getattr(builder, instruction)(first, second)

    type_callable(symbol)(lambda context: result_type)
    lower_builtin(symbol, Lanes, Lanes)(lower_builtin(symbol, Lanes, types.float32)(code))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@_operation
def as_floats(_: Any, integers: Any) -> Any:
    floats = Lanes(types.float32, integers.width)
    return floats(integers), lambda context, builder, _, values: builder.sitofp(*values, context.get_value_type(floats))


@_operation
def where_greater(_: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], values[1]), values[2], values[3])

    return then(first, first, then, then), code


@_operation
def at_least(_: Any, lanes: Any, least: Any) -> Any:
    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        floor = _spread(builder, values[1], values[0])
        return builder.select(builder.fcmp_ordered(">", values[0], floor), values[0], floor)

    return lanes(lanes, lanes.dtype), code


@_operation
def largest(_: Any, lanes: Any) -> Any:
    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) > 0:
            low, high = (picked(builder, vector, list(range(first, first + half))) for first in (0, half))
            vector = builder.select(builder.fcmp_ordered(">", low, high), low, high)
        return builder.extract_element(vector, _WORD(0))

    return lanes.dtype(lanes), code
