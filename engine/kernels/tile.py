"""One tile of an 8-bit matrix product, in the processor's own instructions. Every set gives the same exact sums.

LLVM does not find these instructions from plain loops, so the tile is spelled out in its vectors.
"""

from typing import Any, Final, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stentor.engine.kernels.alignment import CACHE_LINE
from stentor.engine.kernels.lanes import fetch_line, picked
from stentor.engine.kernels.processor import Instructions, best_instructions

TILE_ROWS: Final = 6
TILE_COLUMNS: Final = 64
DEPTH: Final = 4  # inputs that lie together for each column
AHEAD: Final = 2048  # bytes of weights fetched before they are needed

_BYTE, _WORD = ir.IntType(8), ir.IntType(32)


class Product(NamedTuple):
    """How an instruction set adds levels times weights to a vector of 32-bit sums."""

    intrinsic: str | None
    lanes: int
    registers: int  # that are free for sums and operands
    level: type[np.integer[Any]]  # weights are widened to its size
    zero_point: int = 0  # taken from each level, for an instruction whose operands are both signed

    @property
    def level_bytes(self) -> int:
        return np.dtype(self.level).itemsize

    @property
    def columns(self) -> int:
        """In a vector. Sums of 16-bit products come in pairs, so that each column takes two lanes."""
        return self.lanes // self.level_bytes


# AVX2's product of bytes saturates, so it multiplies 16-bit integers.
PRODUCT: Final = {
    Instructions.AVX512_VNNI: Product("llvm.x86.avx512.vpdpbusd.512", 16, 32, np.uint8),
    Instructions.AVX_VNNI: Product("llvm.x86.avx512.vpdpbusd.256", 8, 16, np.uint8),
    Instructions.AVX2: Product("llvm.x86.avx2.pmadd.wd", 8, 15, np.int16),
    Instructions.ARM_DOT: Product("llvm.aarch64.neon.sdot.v4i32.v16i8", 4, 32, np.int8, 128),
    Instructions.PORTABLE: Product(None, 4, 15, np.int16),
}[best_instructions()]
LEVEL: Final = PRODUCT.level
ZERO_POINT: Final = PRODUCT.zero_point


@intrinsic  # type: ignore[untyped-decorator]
def multiply_tile(_: Any, levels: Any, rows: Any, tile: Any, inputs: Any, sums: Any) -> Any:
    """sums[r, c] = sum over i < inputs of levels[r, i] * tile[i // DEPTH, c, i % DEPTH], for r < rows <= TILE_ROWS."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        levels, tile, sums = (context.make_array(signature.args[n])(context, builder, values[n]) for n in (0, 2, 4))
        stride = builder.extract_value(levels.strides, 0)
        writer = _TileWriter(builder, levels.data, stride, tile.data, values[3], sums.data)
        for count in range(1, TILE_ROWS + 1):  # a live stream's few frames seldom fill a tile
            with builder.if_then(builder.icmp_signed("==", values[1], values[1].type(count))):
                writer.write(count)

    return types.void(levels, types.intp, tile, types.intp, sums), code


class _TileWriter:
    """Writes LLVM code that sweeps the inputs once for each strip of columns whose sums fit in registers."""

    def __init__(self, builder: Any, levels: Any, stride: Any, tile: Any, inputs: Any, sums: Any) -> None:
        self._builder, self._index, self._inputs, self._stride = builder, inputs.type, inputs, stride
        self._levels, self._tile, self._sums = levels, tile, sums
        self._sum_type = ir.VectorType(_WORD, PRODUCT.lanes)
        self._operand_type = ir.VectorType(ir.IntType(8 * PRODUCT.level_bytes), PRODUCT.columns * DEPTH)

    def write(self, rows: int) -> None:
        builder, index = self._builder, self._index
        vectors = next(n for n in (4, 2, 1) if rows * n + min(rows, n) < PRODUCT.registers)
        strip = vectors * PRODUCT.columns
        # The shorter side is the inner one, so that its operands stay in registers.
        cells = sorted(np.ndindex(rows, vectors), key=lambda cell: cell[rows < vectors])
        with cgutils.for_range_slice(builder, index(0), index(TILE_COLUMNS), index(strip)) as (column, _):
            totals = {cell: cgutils.alloca_once_value(builder, self._sum_type(None)) for cell in cells}
            with cgutils.for_range_slice(builder, index(0), self._inputs, index(DEPTH)) as (i, _):
                self._prefetch(column, i, strip)
                for (row, vector), total in totals.items():  # LLVM merges the repeated loads
                    operands = self._spread_levels(row, i), self._weights(column, vector, i)
                    builder.store(self._added(builder.load(total), *operands), total)
            for (row, vector), total in totals.items():
                sums = builder.load(total) if PRODUCT.level_bytes == 1 else self._in_pairs(builder.load(total))
                first = (column, 4), (index(row * TILE_COLUMNS + vector * PRODUCT.columns), 4)
                builder.store(sums, self._at(self._sums, sums.type, *first), align=4)

    def _prefetch(self, column: Any, i: Any, strip: int) -> None:
        """In order, at the pace at which weights are used: the processor's own prefetching stops at each page.

        The first of several strips already needs the end of its tile, so then the next tile is fetched.
        """
        done = self._builder.mul(column, self._inputs)
        ahead = (self._inputs, TILE_COLUMNS) if strip < TILE_COLUMNS else (self._index(AHEAD), 1)
        for line in range(0, strip * DEPTH, CACHE_LINE):
            place = ahead, (done, 1), (i, strip), (self._index(line), 1)
            fetch_line(self._builder, self._at(self._tile, _BYTE, *place))

    def _spread_levels(self, row: int, i: Any) -> Any:
        builder, group = self._builder, ir.IntType(8 * DEPTH * PRODUCT.level_bytes)
        levels = builder.load(self._at(self._levels, group, (self._stride, row), (i, PRODUCT.level_bytes)), align=1)
        alone = builder.insert_element(ir.VectorType(group, PRODUCT.columns)(None), levels, _WORD(0))
        return builder.bitcast(picked(self._builder, alone, [0] * PRODUCT.columns), self._operand_type)

    def _weights(self, column: Any, vector: int, i: Any) -> Any:
        place = (i, TILE_COLUMNS), (column, DEPTH), (self._index(vector * PRODUCT.columns), DEPTH)
        address = self._at(self._tile, ir.VectorType(_BYTE, self._operand_type.count), *place)
        return self._builder.sext(self._builder.load(address, align=1), self._operand_type)

    def _added(self, total: Any, levels: Any, weights: Any) -> Any:
        builder, name = self._builder, PRODUCT.intrinsic
        if name is None:
            wide = ir.VectorType(_WORD, self._operand_type.count)
            products = builder.mul(builder.sext(levels, wide), builder.sext(weights, wide))
            return builder.add(total, self._in_pairs(products))
        if PRODUCT.level_bytes == 2:
            return builder.add(total, self._call(name, total.type, levels, weights))
        if name.startswith("llvm.x86"):  # the form that every version of LLVM reads
            levels, weights = (builder.bitcast(operand, total.type) for operand in (levels, weights))
        return self._call(name, total.type, total, levels, weights)

    def _in_pairs(self, vector: Any) -> Any:
        return self._builder.add(
            *(picked(self._builder, vector, list(range(odd, vector.type.count, 2))) for odd in (0, 1))
        )

    def _at(self, array: Any, kind: Any, *terms: tuple[Any, int]) -> Any:
        """The address that lies a sum of products, in bytes, into the array."""
        builder = self._builder
        address = builder.bitcast(array, _BYTE.as_pointer())
        for value, factor in terms:
            address = builder.gep(address, [builder.mul(value, self._index(factor))])
        return builder.bitcast(address, kind.as_pointer())

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self._builder.call(cgutils.get_or_insert_function(self._builder.module, signature, name), arguments)
