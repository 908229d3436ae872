"""A streaming network of residual convolution blocks, in 8-bit arithmetic.

    x = input(step * 0.25 + 2)
    x = x[t - lookahead] + down(relu(up(rms(sum_k taps[k] * x[t - K + 1 + k]))))      for each block
    y = head(rms(x)) + probe(step)                                                    few towers have a probe

A tower can also show some of its states to another: rms(x) * 4 - 8, which the input layer's scaling undoes.

Each frame is quantised by its own range, and integer sums are exact, so results do not depend on how a stream is
cut. At one byte a weight the network stays in the processor's cache, and a single stream's few frames run nearly as
fast as a large batch: streams need not wait for each other.
"""

import math
from collections.abc import Mapping
from itertools import pairwise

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

Tensors = Mapping[str, np.ndarray]

LAYER = np.dtype([("weights", "i8"), ("columns", "i8"), ("inputs", "i8"), ("outputs", "i8")])
BLOCK = np.dtype([("taps", "i8"), ("length", "i8"), ("lookahead", "i8")])
SCALE, TOTAL, BIAS = 0, 1, 2
NO_DEPTHS = np.zeros(0, np.int32)


def quantised(tensors: Tensors) -> dict[str, np.ndarray]:
    """A trained tower as it is stored: each float `NAME.weight` becomes int8, with a `NAME.scale` for each row."""
    stored = dict(tensors)
    for name, weight in tensors.items():
        if name.endswith(".weight") and weight.dtype != np.int8:
            scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / 127
            stored[name] = np.round(weight / scale[:, None]).astype(np.int8)
            stored[name.removesuffix("weight") + "scale"] = scale.astype(np.float32)
    return stored


class Tower:
    """Immutable weights, laid out for the kernel. Raises KeyError or ValueError if the tensors do not fit together."""

    def __init__(self, tensors: Tensors) -> None:
        self.tensors = quantised(tensors)
        lookaheads = self.tensors["lookaheads"].tolist()
        names = ["input", *(f"blocks.{n}.{part}" for n in range(len(lookaheads)) for part in ("up", "down")), "head"]
        taps = [self.tensors[f"blocks.{n}.taps"] for n in range(len(lookaheads))]
        shapes = [self.tensors[f"{name}.weight"].shape for name in names]
        (self.width, self.inputs), self.outputs, self.delay = shapes[0], shapes[-1][0], sum(lookaheads)
        if (
            any(before[0] != after[1] or before[0] % TILE_COLUMNS for before, after in pairwise(shapes))
            or any(shape[0] != self.width for shape in shapes[:-1:2])
            or any(tap.shape[1] != self.width or not 0 <= a < len(tap) for tap, a in zip(taps, lookaheads, strict=True))
        ):
            raise ValueError("the network's layers do not fit together")

        packed, columns, layers, at = [], [], [], (0, 0)
        for name in names:
            weights, by_column = _packed(*(self.tensors[f"{name}.{part}"] for part in ("weight", "scale", "bias")))
            layers.append((*at, weights.size // by_column.shape[1], by_column.shape[1]))
            at = (at[0] + weights.size, at[1] + by_column.shape[1])
            packed.append(weights)
            columns.append(by_column)
        self._weights = _aligned((at[0],), np.int8)
        np.concatenate(packed, out=self._weights)
        self._columns, self._layers = np.concatenate(columns, axis=1), np.array(layers, LAYER)
        self._taps = _aligned((sum(map(len, taps)), self.width), np.float32)
        np.concatenate(taps, out=self._taps)
        firsts = np.cumsum([0, *map(len, taps)])
        self._probe = self.tensors.get("probe", np.zeros((0, 1), np.float32))  # on the last inputs, then a bias
        rows, width = self._probe.shape
        if self._probe.dtype != np.float32 or rows > self.outputs or not 0 < width <= self.inputs + 1:
            raise ValueError("the network's probe does not fit it")
        self._blocks = np.array(list(zip(firsts[:-1], map(len, taps), lookaheads, strict=True)), BLOCK)

    def __reduce__(self) -> tuple[type["Tower"], tuple[Tensors]]:
        return Tower, (self.tensors,)  # a copy made by pickle would lose its alignment

    def memory(self) -> Floats:
        """A new stream's past: zeros."""
        return _aligned(self._taps.shape, np.float32)

    def run(self, steps: Floats, memory: Floats, first: int) -> Floats:
        """[steps, outputs] for the steps from number `first`. Output t describes step t - `delay`."""
        return self.show(steps, memory, first, NO_DEPTHS)[0]

    def show(self, steps: Floats, memory: Floats, first: int, depths: Ints) -> tuple[Floats, Floats]:
        """The outputs, and each step followed by the states after `depths` blocks, which must rise from 1."""
        network = self._weights, self._columns, self._layers, self._taps, self._blocks, self._probe
        return _forward(steps, first, memory, *network, self.outputs, depths)


def _packed(weight: np.ndarray, scale: np.ndarray, bias: np.ndarray) -> tuple[NDArray[np.int8], Floats]:
    """Weights in the order that a tile reads them, and SCALE, TOTAL and BIAS for each column."""
    spare = -len(weight) % TILE_COLUMNS
    by_column = np.pad(np.stack([scale, scale * weight.sum(axis=1), bias]), ((0, 0), (0, spare)))
    weight = np.pad(weight, ((0, spare), (0, -weight.shape[1] % DEPTH)))
    tiles = weight.reshape(-1, TILE_COLUMNS, weight.shape[1] // DEPTH, DEPTH).transpose(0, 2, 1, 3)
    return tiles.ravel(), by_column.astype(np.float32)


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % 64)


@kernel
def _forward(
    steps: Floats,
    first: int,
    memory: Floats,
    weights: NDArray[np.int8],
    columns: Floats,
    layers: Records,
    taps: Floats,
    blocks: Records,
    probe: Floats,
    outputs: int,
    depths: Ints,
) -> tuple[Floats, Floats]:
    count, widest = len(steps), 0
    for layer in layers:
        widest = max(widest, layer["inputs"], layer["outputs"])
    widest += -widest % TILE_COLUMNS  # so that every row lies on cache lines as the first does
    rows = -(-count // TILE_ROWS) * TILE_ROWS
    x, work = np.empty((rows, taps.shape[1]), np.float32), np.zeros((rows, widest), np.float32)
    levels, ranges = np.zeros((rows, widest), np.uint8), np.zeros((rows, 2), np.float32)
    scratch = (levels, ranges, np.empty((TILE_ROWS, TILE_COLUMNS), np.int32))
    width, inputs, showing = taps.shape[1], steps.shape[1], 0
    shown = np.empty((count, inputs + len(depths) * width), np.float32)

    for t in range(count):
        for i in range(inputs):
            work[t, i] = steps[t, i] * np.float32(0.25) + np.float32(2)
        for i in range(inputs):
            shown[t, i] = steps[t, i]
    _linear(work, count, layers[0], weights, columns, scratch, x, -_HUGE, False)
    for number, block in enumerate(blocks):
        for t in range(count):
            _convolve(x[t], first + t, block, taps, memory, work[t])
            _normalise(work[t], width)
        _linear(work, count, layers[1 + 2 * number], weights, columns, scratch, work, np.float32(0), False)
        _linear(work, count, layers[2 + 2 * number], weights, columns, scratch, x, -_HUGE, True)
        if showing < len(depths) and depths[showing] == number + 1:
            for t in range(count):
                state, out, scale = x[t], shown[t, inputs + showing * width :], 4 * _inverse_rms(x[t], width)
                for i in range(width):
                    out[i] = state[i] * np.float32(scale) - np.float32(8)
            showing += 1
    for t in range(count):
        _normalise(x[t], width)
    _linear(x, count, layers[-1], weights, columns, scratch, work, -_HUGE, False)
    for t in range(count):
        _add_probe(probe, steps[t, inputs + 1 - probe.shape[1] :], work[t])
    return np.ascontiguousarray(work[:count, :outputs]), shown


_HUGE = np.float32(1e30)


@inner_kernel
def _convolve(x: Floats, step: int, block: np.void, taps: Floats, memory: Floats, out: Floats) -> None:
    """Also swaps x for the delayed x that the block's result is added to. `memory` holds a ring for each block."""
    base, length, width = block["taps"], block["length"], taps.shape[1]
    slot = step % length
    newest, delayed = memory[base + slot], memory[base + (slot + length - block["lookahead"]) % length]
    for i in range(width):
        newest[i] = x[i]
    for i in range(width):
        x[i], out[i] = delayed[i], 0
    for k in range(length):
        slot = slot + 1 if slot + 1 < length else 0
        tap, past = taps[base + k], memory[base + slot]
        for i in range(width):
            out[i] += tap[i] * past[i]


@inner_kernel
def _add_probe(probe: Floats, step: Floats, out: Floats) -> None:
    for output in range(len(probe)):  # iterating over the rows themselves would keep the sum from being vectorised
        weights, total = probe[output], np.float32(0)
        for i in range(len(step)):
            total += weights[i] * step[i]
        out[output] += total + weights[-1]


@inner_kernel
def _inverse_rms(row: Floats, width: int) -> np.float32:
    power = np.float32(0)
    for i in range(width):
        power += row[i] * row[i]
    return np.float32(np.float32(1) / np.sqrt(power / np.float32(width) + np.float32(1e-5)))


@inner_kernel
def _normalise(row: Floats, width: int) -> None:
    scale = _inverse_rms(row, width)
    for i in range(width):
        row[i] *= scale


@inner_kernel
def _linear(
    rows: Floats,
    count: int,
    layer: np.void,
    weights: NDArray[np.int8],
    columns: Floats,
    scratch: tuple[NDArray[np.uint8], Floats, Ints],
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
