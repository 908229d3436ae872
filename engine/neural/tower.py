"""A streaming network of residual convolution blocks, in 8-bit arithmetic.

    x = input(step * 0.25 + 2)
    x = x[t - lookahead] + down(relu(up(rms(sum_k taps[k] * x[t - K + 1 + k]))))      for each block
    y = head(rms(x)) + probe(step)                                                    few towers have a probe

A tower can also show some of its states to another: rms(x) * 4 - 8, which the input layer's scaling undoes.

Each frame is quantised by its own range, and integer sums are exact, so results do not depend on how a stream is
cut. At one byte a weight the network stays in the processor's cache, and a single stream's few frames run nearly as
fast as a large batch: streams need not wait for each other.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from stentor.engine.arrays import Floats, Ints, Records
from stentor.engine.kernels.alignment import aligned, aligned_rows
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.kernels.lanes import load, store
from stentor.engine.kernels.linear import NO_FLOOR, linear, pack_layers, quantise_rows, scratch_for
from stentor.engine.kernels.sparse import GATHERING_PAYS, add_sparse_linear, lay_out_by_input
from stentor.engine.kernels.tile import TILE_COLUMNS

Tensors = Mapping[str, np.ndarray]

BLOCK = np.dtype([("taps", "i8"), ("length", "i8"), ("lookahead", "i8"), ("gathers", "i8")])
NO_DEPTHS, NOT_SHOWN = np.zeros(0, np.int32), np.zeros((0, 0), np.float32)


def quantised(tensors: Tensors) -> dict[str, np.ndarray]:
    """A trained tower as it is stored: each float `NAME.weight` becomes int8, with a `NAME.scale` for each row."""
    stored = dict(tensors)
    for name, weight in tensors.items():
        if name.endswith(".weight") and weight.dtype != np.int8:
            stored[name], stored[name.removesuffix("weight") + "scale"] = quantise_rows(weight)
    return stored


class Tower:
    """Immutable weights, laid out for the kernel. Raises KeyError or ValueError if the tensors do not fit together."""

    def __init__(self, tensors: Tensors, gathers: bool = GATHERING_PAYS) -> None:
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

        self._layers = pack_layers(
            [[self.tensors[f"{name}.{part}"] for part in ("weight", "scale", "bias")] for name in names]
        )
        for down in self._layers.layers[2:-1:2] if gathers else ():
            lay_out_by_input(self._layers.weights, down)
        self._taps = aligned((sum(map(len, taps)), self.width), np.float32)
        np.concatenate(taps, out=self._taps)
        firsts = np.cumsum([0, *map(len, taps)])
        self._probe = self.tensors.get("probe", np.zeros((0, 1), np.float32))  # on the last inputs, then a bias
        rows, width = self._probe.shape
        if self._probe.dtype != np.float32 or rows > self.outputs or not 0 < width <= self.inputs + 1:
            raise ValueError("the network's probe does not fit it")
        self._blocks = np.array(
            [(*own, gathers) for own in zip(firsts, map(len, taps), lookaheads, strict=False)], BLOCK
        )
        self._network = *self._layers, self._taps, self._blocks, self._probe, self.outputs
        self.reach = len(self._taps) - len(taps)  # how many earlier steps an output depends on

    def __reduce__(self) -> tuple[type["Tower"], tuple[Tensors]]:
        return Tower, (self.tensors,)  # a copy made by pickle would lose its alignment

    def memory(self) -> Floats:
        """A new stream's past: zeros."""
        return aligned(self._taps.shape, np.float32)

    def run(self, steps: Floats, memory: Floats, first: int) -> Floats:
        """[steps, outputs] for the steps from number `first`. Output t describes step t - `delay`."""
        out = np.empty((len(steps), self.outputs), np.float32)
        self.write(steps, memory, first, out, 0)
        return out

    def write(
        self,
        steps: Floats,
        memory: Floats,
        first: int,
        out: Floats,
        column: int,
        depths: Ints = NO_DEPTHS,
        shown: Floats = NOT_SHOWN,
    ) -> None:
        """As `run`, into `out` from this column on.

        The rows of `shown` take each step, followed by the states after `depths` blocks, which must rise from 1.
        """
        _forward(steps, first, memory, *self._network, out, column, depths, shown)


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
    out: Floats,
    column: int,
    depths: Ints,
    shown: Floats,
) -> None:
    count, widest = len(steps), 0
    for layer in layers:
        widest = max(widest, layer["inputs"], layer["outputs"])
    widest += -widest % TILE_COLUMNS  # so that every row lies on cache lines as the first does
    x, work = aligned_rows(count, taps.shape[1]), aligned_rows(count, widest)
    scratch = scratch_for(count, widest)
    room = np.empty(widest, np.int32), aligned_rows(widest, TILE_COLUMNS // 4).ravel().view(np.int8)
    width, inputs, showing = taps.shape[1], steps.shape[1], 0

    for t in range(count):
        for i in range(inputs):
            work[t, i] = steps[t, i] * np.float32(0.25) + np.float32(2)
        for i in range(inputs, layers[0]["inputs"]):
            work[t, i] = 0
    for t in range(len(shown)):
        for i in range(inputs):
            shown[t, i] = steps[t, i]
    linear(work, count, layers[0], weights, columns, scratch, x, NO_FLOOR, False)
    for number, block in enumerate(blocks):
        for t in range(count):
            _convolve(x[t], first + t, block, taps, memory, work[t])
            _normalise(work[t], width)
        linear(work, count, layers[1 + 2 * number], weights, columns, scratch, work, np.float32(0), False)
        if block["gathers"]:
            add_sparse_linear(work, count, layers[2 + 2 * number], weights, columns, scratch, room, x)
        else:
            linear(work, count, layers[2 + 2 * number], weights, columns, scratch, x, NO_FLOOR, True)
        if showing < len(depths) and depths[showing] == number + 1:
            for t in range(count):
                state, place, scale = x[t], shown[t, inputs + showing * width :], 4 * _inverse_rms(x[t], width)
                for i in range(width):
                    place[i] = state[i] * np.float32(scale) - np.float32(8)
            showing += 1
    for t in range(count):
        _normalise(x[t], width)
    linear(x, count, layers[-1], weights, columns, scratch, work, NO_FLOOR, False)
    for t in range(count):
        _add_probe(probe, steps[t, inputs + 1 - probe.shape[1] :], work[t])
        row = out[t, column:]
        for i in range(outputs):
            row[i] = work[t, i]


@inner_kernel
def _convolve(x: Floats, step: int, block: np.void, taps: Floats, memory: Floats, out: Floats) -> None:
    """Also swaps x for the delayed x that the block's result is added to. `memory` holds a ring for each block."""
    base, length, width = block["taps"], block["length"], taps.shape[1]
    slot = step % length
    newest, delayed = memory[base + slot], memory[base + (slot + length - block["lookahead"]) % length]
    for i in range(0, width, TILE_COLUMNS):
        now = load(x, i, TILE_COLUMNS)
        store(newest, i, now)
        store(x, i, load(delayed, i, TILE_COLUMNS))
        total, past = load(taps[base + length - 1], i, TILE_COLUMNS) * now, slot
        for k in range(length - 1):
            past = past + 1 if past + 1 < length else 0
            total = total + load(taps[base + k], i, TILE_COLUMNS) * load(memory[base + past], i, TILE_COLUMNS)
        store(out, i, total)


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
