"""Fully connected layers in 8-bit arithmetic.

Each row is quantised by its own range, and integer sums are exact, so a row's result depends on no other row.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stentor.engine.arrays import Floats, Ints, Records
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.kernels.tile import (
    DEPTH,
    TILE_COLUMNS,
    TILE_ROWS,
    multiply_three_rows,
    multiply_tile,
    multiply_two_rows,
)

LAYER = np.dtype([("weights", "i8"), ("columns", "i8"), ("inputs", "i8"), ("outputs", "i8")])
SCALE, TOTAL, BIAS = 0, 1, 2
NO_FLOOR = np.float32(-1e30)

Scratch = tuple[NDArray[np.uint8], Floats, Ints]


class Layers(NamedTuple):
    """Several layers' weights, laid out for `linear`. Outputs are padded to whole tiles."""

    weights: NDArray[np.int8]
    columns: Floats  # [SCALE, TOTAL or BIAS, every layer's outputs]
    layers: Records  # LAYER


def quantise_rows(weight: np.ndarray) -> tuple[NDArray[np.int8], Floats]:
    """weight = levels * scale[:, None], to the nearest level."""
    scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / 127
    return np.round(weight / scale[:, None]).astype(np.int8), scale.astype(np.float32)


def pack_layers(parts: Sequence[Sequence[np.ndarray]]) -> Layers:
    """From each layer's int8 weight [outputs, inputs], scale and bias."""
    packed, columns, layers, at = [], [], [], (0, 0)
    for part in parts:
        weights, by_column = _packed(*part)
        layers.append((*at, weights.size // by_column.shape[1], by_column.shape[1]))
        at = (at[0] + weights.size, at[1] + by_column.shape[1])
        packed.append(weights)
        columns.append(by_column)
    joined = np.concatenate(packed, out=aligned((at[0],), np.int8))
    return Layers(joined, np.concatenate(columns, axis=1), np.array(layers, LAYER))


def _packed(weight: np.ndarray, scale: np.ndarray, bias: np.ndarray) -> tuple[NDArray[np.int8], Floats]:
    """Weights in the order that a tile reads them, and SCALE, TOTAL and BIAS for each column."""
    spare = -len(weight) % TILE_COLUMNS
    by_column = np.pad(np.stack([scale, scale * weight.sum(axis=1), bias]), ((0, 0), (0, spare)))
    weight = np.pad(weight, ((0, spare), (0, -weight.shape[1] % DEPTH)))
    tiles = weight.reshape(-1, TILE_COLUMNS, weight.shape[1] // DEPTH, DEPTH).transpose(0, 2, 1, 3)
    return tiles.ravel(), by_column.astype(np.float32)


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % 64)


@kernel
def scratch_for(count: int, width: int) -> Scratch:
    """Room for `linear` to work on `count` rows of up to `width` inputs."""
    rows = -(-count // TILE_ROWS) * TILE_ROWS
    levels, ranges = np.zeros((rows, width), np.uint8), np.zeros((rows, 2), np.float32)
    return levels, ranges, np.empty((TILE_ROWS, TILE_COLUMNS), np.int32)


@kernel
def apply_layer(rows: Floats, weights: NDArray[np.int8], columns: Floats, layers: Records, number: int) -> Floats:
    """rows @ weights + bias, for one of the `Layers`."""
    layer = layers[number]
    out = np.empty((len(rows), layer["outputs"]), np.float32)
    linear(rows, len(rows), layer, weights, columns, scratch_for(len(rows), layer["inputs"]), out, NO_FLOOR, False)
    return out


@inner_kernel
def linear(
    rows: Floats,
    count: int,
    layer: np.void,
    weights: NDArray[np.int8],
    columns: Floats,
    scratch: Scratch,
    out: Floats,
    least: np.float32,
    add: bool,
) -> None:
    """out = max(least, rows @ weights + bias), or out += that. `out` may be `rows`."""
    levels, ranges, sums = scratch
    inputs = layer["inputs"]
    for t in range(count):
        ranges[t, 0], ranges[t, 1] = _quantise(rows[t], inputs, levels[t])
    for column in range(0, layer["outputs"], TILE_COLUMNS):
        tile, at = weights[layer["weights"] + column * inputs :], layer["columns"] + column
        scale, total, bias = columns[SCALE, at:], columns[TOTAL, at:], columns[BIAS, at:]
        for top in range(0, count, TILE_ROWS):
            if count - top > 3:
                multiply_tile(levels[top:], tile, inputs, sums)
            elif count - top == 3:
                multiply_three_rows(levels[top:], tile, inputs, sums)
            else:
                multiply_two_rows(levels[top:], tile, inputs, sums)
            for t in range(top, min(count, top + TILE_ROWS)):
                low, step, row, row_sums = ranges[t, 0], ranges[t, 1], out[t, column:], sums[t - top]
                for i in range(TILE_COLUMNS):
                    value = max(least, np.float32(row_sums[i]) * step * scale[i] + low * total[i] + bias[i])
                    row[i] = row[i] + value if add else value


@inner_kernel
def _quantise(row: Floats, width: int, levels: NDArray[np.uint8]) -> tuple[np.float32, np.float32]:
    """row = low + step * levels, to the nearest level. Returns low and step."""
    least = most = _ordered(np.float32(row[0]).view(np.int32))
    for i in range(width):  # LLVM vectorises the extremes of integers, but not of floats
        bits = _ordered(np.float32(row[i]).view(np.int32))
        least, most = min(least, bits), max(most, bits)
    low, high = np.int32(_ordered(least)).view(np.float32), np.int32(_ordered(most)).view(np.float32)
    step = (high - low) / np.float32(255) + np.float32(1e-20)
    inverse = np.float32(1) / step
    for i in range(width):
        levels[i] = np.int32((row[i] - low) * inverse + np.float32(0.5))
    return low, step


@inner_kernel
def _ordered(bits: np.int32) -> np.int32:
    """Between a float's bits and an integer that sorts as the float does, either way."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))
