"""The frozen encoder of Moonshine (Jeffries et al., 2024), in this engine's 8-bit kernels.

    x = gelu(conv3(gelu(conv2(group_norm(tanh(conv1(samples)))))))          one row every 24 ms
    x = x + attention(norm(x)), then x = x + fc2(gelu(fc1(norm(x))))        for each layer

It attends to a whole segment at once, so its rows depend on where the segment starts and ends.
"""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import lru_cache
from typing import Final

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stentor.engine.arrays import Floats
from stentor.engine.kernels.jit import kernel
from stentor.engine.kernels.linear import apply_layer, pack_layers, quantise_rows
from stentor.engine.kernels.product import in_strips, product
from stentor.engine.model import Turn
from stentor.engine.neural.attention import attend

WIDTH: Final = 416
HEADS: Final = 8
HEAD_WIDTH: Final = WIDTH // HEADS
ROTARY_PAIRS: Final = 16
TAPS: Final = (127, 7, 3)
STRIDES: Final = (64, 3, 2)
HOP: Final = 384  # samples between rows
RECEPTIVE_FIELD: Final = 895  # samples behind one row
EPSILON: Final = 1e-5
CONVOLUTIONS, QKV, ATTENTION_OUT, UP, DOWN, PER_LAYER = 2, 0, 1, 2, 3, 4


def in_eight_bits(tensors: Mapping[str, Floats], depth: int) -> dict[str, np.ndarray]:
    """From floats under the checkpoint's names, with matrices as [outputs, inputs], to what an `Encoder` takes."""
    parts = [(tensors[f"conv{n}.weight"].transpose(0, 2, 1), tensors[f"conv{n}.bias"]) for n in (2, 3)]
    gains = []
    for number in range(depth):
        own = {name.split(".", 2)[2]: tensors[name] for name in tensors if name.startswith(f"layers.{number}.")}
        qkv = np.concatenate([own[f"self_attn.{part}_proj.weight"] for part in "qkv"])
        parts += [
            (qkv, np.zeros(3 * WIDTH, np.float32)),
            (own["self_attn.dense.weight"], np.zeros(WIDTH, np.float32)),
            (own["mlp.fc1.weight"], own["mlp.fc1.bias"]),
            (own["mlp.fc2.weight"], own["mlp.fc2.bias"]),
        ]
        gains.append((own["input_layernorm.weight"], own["post_attention_layernorm.weight"]))
    made: dict[str, np.ndarray] = {
        "filters": tensors["conv1.weight"][:, 0].T,
        "group_norm": np.stack((tensors["groupnorm.weight"].ravel(), tensors["groupnorm.bias"].ravel())),
        "gains": np.array(gains),
        "last_gain": tensors["layer_norm.weight"],
    }
    for number, (weight, bias) in enumerate(parts):
        levels, scale = quantise_rows(weight.reshape(len(weight), -1))
        made[f"{number}.weight"], made[f"{number}.columns"] = np.ascontiguousarray(levels), np.stack((scale, bias))
    return made


class Encoder:
    """Immutable."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        self._filters, (self._gain, self._shift) = in_strips(tensors["filters"]), tensors["group_norm"]
        self._gains, self._last_gain = tensors["gains"], tensors["last_gain"]
        layers = range(CONVOLUTIONS + PER_LAYER * len(self._gains))
        self._layers = pack_layers([(tensors[f"{n}.weight"], *tensors[f"{n}.columns"]) for n in layers])

    def states(self, samples: Floats, depths: Sequence[int], turn: Turn = nullcontext) -> list[Floats]:
        """The normalised rows [rows, WIDTH] after so many layers, for at least RECEPTIVE_FIELD samples at 16 kHz."""
        with turn():
            x, found = self._convolve(samples), []
        for number in range(max(depths)):
            with turn():
                self._transform(x, number)
            if number + 1 in depths:
                found.append(layer_norm(x, np.ones(WIDTH, np.float32)))
        return found

    def output(self, samples: Floats, turn: Turn = nullcontext) -> Floats:
        """The rows that the text decoder attends to."""
        return np.asarray(self.states(samples, [len(self._gains)], turn)[0] * self._last_gain)

    def _transform(self, x: Floats, number: int) -> None:
        first, gains = CONVOLUTIONS + PER_LAYER * number, self._gains[number]
        rotation = rotations(1 << (len(x) - 1).bit_length())
        attended = attend(*split_heads(self._apply(layer_norm(x, gains[0]), first + QKV), rotation))
        x += self._apply(attended, first + ATTENTION_OUT)[:, :WIDTH]
        x += self._apply(_gelu(self._apply(layer_norm(x, gains[1]), first + UP)), first + DOWN)[:, :WIDTH]

    def _convolve(self, samples: Floats) -> Floats:
        x = product(_windows(samples[:, None], TAPS[0], STRIDES[0]), self._filters, WIDTH)
        _group_norm(np.tanh(x, out=x), self._gain, self._shift)
        for number in range(CONVOLUTIONS):
            x = _gelu(self._apply(_windows(x, TAPS[1 + number], STRIDES[1 + number]), number))
        return np.ascontiguousarray(x[:, :WIDTH])

    def _apply(self, rows: Floats, layer: int) -> Floats:
        return apply_layer(rows, *self._layers, layer)


def _windows(rows: Floats, taps: int, stride: int) -> Floats:
    width = rows.shape[1]
    return sliding_window_view(rows.ravel(), taps * width)[:: stride * width].copy()


@lru_cache(16)
def rotations(rows: int) -> Floats:
    """[rows, ROTARY_PAIRS, cosine or sine]."""
    angles = np.arange(rows)[:, None] * 10_000.0 ** (-np.arange(ROTARY_PAIRS) / ROTARY_PAIRS)
    return np.stack((np.cos(angles), np.sin(angles)), axis=2, dtype=np.float32)


@kernel
def _group_norm(x: Floats, gain: Floats, shift: Floats) -> None:
    """One mean and variance for the whole segment, in place."""
    total, power = 0.0, 0.0
    for t in range(len(x)):
        row_total, row_power = np.float32(0), np.float32(0)
        for i in range(WIDTH):
            row_total, row_power = row_total + x[t, i], row_power + x[t, i] * x[t, i]
        total, power = total + float(row_total), power + float(row_power)
    mean = np.float32(total / x.size)
    scale = np.float32(1 / np.sqrt(power / x.size - mean * mean + EPSILON))
    for t in range(len(x)):
        for i in range(WIDTH):
            x[t, i] = (x[t, i] - mean) * scale * gain[i] + shift[i]


@kernel
def layer_norm(x: Floats, gain: Floats) -> Floats:
    out = np.empty_like(x)
    for t in range(len(x)):
        total, power = np.float32(0), np.float32(0)
        for i in range(WIDTH):
            total += x[t, i]
        mean = total / np.float32(WIDTH)
        for i in range(WIDTH):
            power += (x[t, i] - mean) * (x[t, i] - mean)
        scale = np.float32(1 / np.sqrt(power / WIDTH + EPSILON))
        for i in range(WIDTH):
            out[t, i] = (x[t, i] - mean) * scale * gain[i]
    return out


@kernel
def _gelu(x: Floats) -> Floats:
    """In place, by the usual tanh form, with tanh as its [7/6] Pade approximant so that the loop vectorises."""
    flat, f = x.ravel(), np.float32
    for i in range(len(flat)):
        value = flat[i]
        y = min(max(value * (f(0.7978846) + f(0.0356774) * value * value), f(-4.97)), f(4.97))
        s = y * y
        tanh = (
            y
            * (f(135135) + s * (f(17325) + s * (f(378) + s)))
            / (f(135135) + s * (f(62370) + s * (f(3150) + f(28) * s)))
        )
        flat[i] = f(0.5) * value * (f(1) + tanh)
    return x


@kernel
def split_heads(qkv: Floats, rotation: Floats) -> tuple[Floats, Floats, Floats]:
    """Scaled queries, keys and values, each [HEADS, rows, ...]. Each value ends in a 1, which sums its weights."""
    out = np.empty((2, HEADS, len(qkv), HEAD_WIDTH), np.float32)
    values = np.ones((HEADS, len(qkv), HEAD_WIDTH + 1), np.float32)
    for t in range(len(qkv)):
        for head in range(HEADS):
            for part in range(2):
                source, target = qkv[t, part * WIDTH + head * HEAD_WIDTH :], out[part, head, t]
                scale = np.float32(1 if part else HEAD_WIDTH**-0.5)
                for i in range(ROTARY_PAIRS):
                    even, odd, cosine, sine = source[2 * i], source[2 * i + 1], rotation[t, i, 0], rotation[t, i, 1]
                    target[2 * i] = (even * cosine - odd * sine) * scale
                    target[2 * i + 1] = (odd * cosine + even * sine) * scale
                for i in range(2 * ROTARY_PAIRS, HEAD_WIDTH):
                    target[i] = source[i] * scale
            source, target = qkv[t, 2 * WIDTH + head * HEAD_WIDTH :], values[head, t]
            for i in range(HEAD_WIDTH):
                target[i] = source[i]
    return out[0], out[1], values
