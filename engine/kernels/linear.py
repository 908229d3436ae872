"""Fully connected layers in 8-bit arithmetic.

Each row is quantised by its own range, and integer sums are exact, so a row's result depends on no other row.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stentor.engine.arrays import Floats, Ints, Records
from stentor.engine.kernels.alignment import LINE_FLOATS, aligned, aligned_rows
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.kernels.lanes import as_floats, at_least, load, store
from stentor.engine.kernels.tile import DEPTH, LEVEL, TILE_COLUMNS, TILE_ROWS, ZERO_POINT, multiply_tile

LAYER = np.dtype([("weights", "i8"), ("columns", "i8"), ("inputs", "i8"), ("outputs", "i8")])
SCALE, TOTAL, BIAS = 0, 1, 2
NO_FLOOR = np.float32(-1e30)

Levels = NDArray[np.integer[Any]]
Scratch = tuple[Levels, Floats, Ints]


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
    by_column = np.pad(np.stack([scale, scale * weight.sum(axis=1, dtype=np.int32), bias]), ((0, 0), (0, spare)))
    weight = np.ascontiguousarray(np.pad(weight, ((0, spare), (0, -weight.shape[1] % DEPTH))))
    tiles = weight.view(f"i{DEPTH}").reshape(-1, TILE_COLUMNS, weight.shape[1] // DEPTH).swapaxes(1, 2)
    return tiles.ravel().view(np.int8), by_column.astype(np.float32)


@kernel
def scratch_for(count: int, width: int) -> Scratch:
    """Room for `linear` to work on `count` rows of up to `width` inputs."""
    levels, ranges = np.empty((count, width), LEVEL), np.empty((count, 2), np.float32)
    return levels, ranges, aligned_rows(TILE_ROWS, TILE_COLUMNS).view(np.int32)


@kernel
def apply_layer(rows: Floats, weights: NDArray[np.int8], columns: Floats, layers: Records, number: int) -> Floats:
    """rows @ weights + bias, for one of the `Layers`."""
    layer = layers[number]
    out = aligned_rows(len(rows), layer["outputs"])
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
    adds: bool,
) -> None:
    """out = max(least, rows @ weights + bias), or out += that. `out` may be `rows`."""
    levels, ranges, sums = scratch
    inputs = layer["inputs"]
    for t in range(count):
        ranges[t, 0], ranges[t, 1] = quantise(rows[t], inputs, levels[t])
    height = tile_height(count)
    for column in range(0, layer["outputs"], TILE_COLUMNS):
        tile, at = weights[layer["weights"] + column * inputs :], layer["columns"] + column
        for top in range(0, count, height):
            stop = min(count, top + height)
            multiply_tile(levels[top:], stop - top, tile, inputs, sums)
            for t in range(top, stop):
                dequantise(sums[t - top], ranges[t], columns, at, out[t, column:], least, adds)


@inner_kernel
def tile_height(count: int) -> int:
    """Rows are shared evenly, since a tile of one or two leaves the multipliers waiting."""
    tiles = -(-count // TILE_ROWS)
    return -(-count // tiles) if count else 1


@inner_kernel
def dequantise(sums: Ints, span: Floats, columns: Floats, at: int, out: Floats, least: np.float32, adds: bool) -> None:
    zero, step = span[0], span[1]
    for i in range(0, TILE_COLUMNS, LINE_FLOATS):
        offset = load(columns[TOTAL], at + i, LINE_FLOATS) * zero + load(columns[BIAS], at + i, LINE_FLOATS)
        scale = load(columns[SCALE], at + i, LINE_FLOATS) * step
        value = at_least(as_floats(load(sums, i, LINE_FLOATS)) * scale + offset, least)
        store(out, i, load(out, i, LINE_FLOATS) + value if adds else value)


@inner_kernel
def quantise(row: Floats, width: int, levels: Levels) -> tuple[np.float32, np.float32]:
    """row = zero + step * levels, to the nearest of 256 levels. Returns zero and step."""
    least = most = _ordered(np.float32(row[0]).view(np.int32))
    for i in range(width):  # LLVM vectorises the extremes of integers, but not of floats
        bits = _ordered(np.float32(row[i]).view(np.int32))
        least, most = min(least, bits), max(most, bits)
    low, high = np.int32(_ordered(least)).view(np.float32), np.int32(_ordered(most)).view(np.float32)
    step = (high - low) / np.float32(255) + np.float32(1e-20)
    inverse = np.float32(1) / step
    for i in range(width):
        levels[i] = np.int32((row[i] - low) * inverse + np.float32(0.5)) - ZERO_POINT
    return low + np.float32(ZERO_POINT) * step, step


@inner_kernel
def _ordered(bits: np.int32) -> np.int32:
    """Between a float's bits and an integer that sorts as the float does, either way."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))
