"""One tile of an 8-bit matrix product.

LLVM does not find the byte dot-product instructions from plain loops, so this one is spelled out in its own vectors.
"""

from functools import partial
from typing import Any, Final

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE_ROWS: Final = 4
TILE_COLUMNS: Final = 64
LANES: Final = 16  # columns that one vector instruction serves
AHEAD: Final = 2048  # bytes of weights fetched before they are needed
DEPTH: Final = 4  # inputs that it sums for each


def _tile_code(rows: int, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """sums[r, c] = sum over i < inputs of levels[r, i] * tile[i // DEPTH, c, i % DEPTH]."""
    levels, tile, sums = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 1, 3))
    stride, groups = builder.extract_value(levels.strides, 0), TILE_COLUMNS // LANES
    byte, word, index = ir.IntType(8), ir.IntType(32), context.get_value_type(types.intp)
    lanes, flat = ir.VectorType(word, LANES), LANES * DEPTH

    def at(array: Any, offset: Any, kind: Any) -> Any:
        return builder.bitcast(builder.gep(builder.bitcast(array.data, byte.as_pointer()), [offset]), kind.as_pointer())

    def pick(vector: Any, places: Any) -> Any:
        places = list(places)
        return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(word, len(places)), places))

    def add_pairs(vector: Any) -> Any:
        return builder.add(*(pick(vector, range(odd, vector.type.count, 2)) for odd in (0, 1)))

    def widen(extend: Any, vector: Any) -> Any:
        return extend(builder.bitcast(vector, ir.VectorType(byte, flat)), ir.VectorType(word, flat))

    fused = "+avx512vnni" in context.codegen().magic_tuple()[2]
    hint = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), word, word, word])
    prefetch = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")
    dot = ir.FunctionType(lanes, [lanes] * 3)
    # Without the fused instruction, sums stay in pairs until the end, and fewer of them fit in registers.
    total_type = lanes if fused else ir.VectorType(word, 2 * LANES)
    for together in [range(groups)] if fused else [[group] for group in range(groups)]:
        zero = ir.Constant(total_type, None)
        totals = {(r, g): cgutils.alloca_once_value(builder, zero) for r in range(rows) for g in together}
        with cgutils.for_range_slice(builder, index(0), arguments[2], index(DEPTH)) as (i, _):
            first = builder.mul(i, index(TILE_COLUMNS))
            loaded = {g: builder.load(at(tile, builder.add(first, index(g * flat)), lanes), align=1) for g in together}
            for g in together:  # the processor's own prefetching stops at the end of each page
                builder.call(
                    prefetch, [at(tile, builder.add(first, index(g * flat + AHEAD)), byte), *map(word, (0, 3, 1))]
                )
            for r in range(rows):
                four = builder.load(at(levels, builder.add(i, builder.mul(stride, index(r))), word), align=1)
                spread = pick(builder.insert_element(ir.Constant(lanes, None), four, word(0)), [0] * LANES)
                for g in together:
                    total = builder.load(totals[r, g])
                    if fused:
                        function = cgutils.get_or_insert_function(builder.module, dot, "llvm.x86.avx512.vpdpbusd.512")
                        total = builder.call(function, [total, spread, loaded[g]])
                    else:
                        products = builder.mul(widen(builder.zext, spread), widen(builder.sext, loaded[g]))
                        total = builder.add(total, add_pairs(products))
                    builder.store(total, totals[r, g])
        for (r, g), total in totals.items():
            result = builder.load(total) if fused else add_pairs(builder.load(total))
            builder.store(result, at(sums, index(4 * (r * TILE_COLUMNS + g * LANES)), lanes), align=4)


def _tile(rows: int) -> Any:
    def typing(_: Any, levels: Any, tile: Any, inputs: Any, sums: Any) -> Any:
        return types.void(levels, tile, types.intp, sums), partial(_tile_code, rows)

    return intrinsic(typing)


# A live stream's few frames seldom fill their last tile.
multiply_two_rows, multiply_three_rows, multiply_tile = _tile(2), _tile(3), _tile(TILE_ROWS)
