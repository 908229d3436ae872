"""A layer whose inputs are mostly zero, as after a ReLU: only the weights of the others are gathered and multiplied.

The sums are `linear`'s. Gathering pays where products are dear, which is on processors with no product of bytes.
"""

from typing import Any, Final

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from stentor.engine.arrays import Floats, Ints
from stentor.engine.kernels.jit import inner_kernel
from stentor.engine.kernels.lanes import load, picked, prefetch, store
from stentor.engine.kernels.linear import NO_FLOOR, Levels, Scratch, dequantise, quantise, tile_height
from stentor.engine.kernels.tile import DEPTH, PRODUCT, TILE_COLUMNS, multiply_tile

GATHERING_PAYS: Final = PRODUCT.level_bytes > 1
_SHUFFLED_BYTES: Final = 16  # processors interleave within so many at a time


def lay_out_by_input(weights: NDArray[np.int8], layer: np.void) -> None:
    """In place, so that each input's weights in a tile fill one cache line, in the order that `_gather` undoes."""
    own = weights[layer["weights"] :][: layer["inputs"] * layer["outputs"]]
    own[:] = own.reshape(-1, 4, 4, 4, DEPTH).transpose(0, 4, 2, 1, 3).ravel()


@inner_kernel
def add_sparse_linear(
    rows: Floats,
    count: int,
    layer: np.void,
    weights: NDArray[np.int8],
    columns: Floats,
    scratch: Scratch,
    room: tuple[Ints, NDArray[np.int8]],
    out: Floats,
) -> None:
    """out += rows @ weights + bias. `room` holds an index for each input, and a tile."""
    (levels, ranges, sums), (used, tile), inputs = scratch, room, layer["inputs"]
    for t in range(count):
        ranges[t, 0], ranges[t, 1] = quantise(rows[t], inputs, levels[t])
    height = tile_height(count)
    for top in range(0, count, height):
        stop = min(count, top + height)
        kept = _drop_zeros(levels[top:stop], inputs, used)
        for column in range(0, layer["outputs"], TILE_COLUMNS):
            _gather(weights[layer["weights"] + column * inputs :], inputs, used[:kept], tile)
            multiply_tile(levels[top:], stop - top, tile, kept, sums)
            for t in range(top, stop):
                dequantise(
                    sums[t - top], ranges[t], columns, layer["columns"] + column, out[t, column:], NO_FLOOR, True
                )


@inner_kernel
def _drop_zeros(levels: Levels, inputs: int, used: Ints) -> int:
    """Moves up the inputs that any row has, and lists them in `used`. Returns their number, padded to DEPTH."""
    for i in range(inputs):
        used[i] = 0
    for t in range(len(levels)):
        for i in range(inputs):
            used[i] |= levels[t, i]
    kept = np.uint32(0)
    for i in range(inputs):
        is_used, used[kept] = used[i] != 0, i
        kept = np.uint32(kept + is_used)
    padded = int(kept) + -int(kept) % DEPTH
    for t in range(len(levels)):
        for i in range(kept):
            levels[t, i] = levels[t, np.uint32(used[i])]
        for i in range(kept, padded):
            levels[t, i], used[i] = 0, 0
    return padded


@inner_kernel
def _gather(weights: NDArray[np.int8], inputs: int, used: Ints, tile: NDArray[np.int8]) -> None:
    for i in range(0, len(used), DEPTH):
        for n in range(DEPTH):
            prefetch(weights, (inputs + used[i + n]) * TILE_COLUMNS)  # for the next tile
        low_ab, high_ab = _interleaved(_line(weights, used[i]), _line(weights, used[i + 1]), 1)
        low_cd, high_cd = _interleaved(_line(weights, used[i + 2]), _line(weights, used[i + 3]), 1)
        a, b = _interleaved(low_ab, low_cd, 2)
        c, d = _interleaved(high_ab, high_cd, 2)
        store(tile, i * TILE_COLUMNS, a)
        store(tile, (i + 1) * TILE_COLUMNS, b)
        store(tile, (i + 2) * TILE_COLUMNS, c)
        store(tile, (i + 3) * TILE_COLUMNS, d)


@inner_kernel
def _line(weights: NDArray[np.int8], number: int) -> Any:
    return load(weights, number * TILE_COLUMNS, TILE_COLUMNS)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _interleaved(_: Any, first: Any, second: Any, size: Any) -> Any:
    """`size` bytes from each vector in turn: from the low half of every 16 bytes, and from the high half."""
    result = types.UniTuple(first, 2)
    places = np.arange(2 * first.width).reshape(2, first.width // _SHUFFLED_BYTES, 2, -1, size.literal_value)

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        halves = places.transpose(2, 1, 3, 0, 4).reshape(2, -1).tolist()
        return context.make_tuple(builder, result, [picked(builder, values[0], half, values[1]) for half in halves])

    return result(first, second, size), code
