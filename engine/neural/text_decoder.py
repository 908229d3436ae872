"""Moonshine's text decoder, in this engine's 8-bit kernels. Each step gives the next token's logits.

    x = x + attention(norm(x))                 over the tokens so far
    x = x + attention(norm(x), encoder rows)
    x = x + down(a * silu(b))                  where a, b = up(norm(x))

A step reads 38 MB of weights, and that takes as long for one row as for a tile of them. So a beam is nearly free.
"""

from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from stentor.engine.arrays import Floats, Ints, Records
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.kernels.linear import apply_layer, pack_layers, quantise_rows
from stentor.engine.neural.encoder import HEAD_WIDTH, HEADS, WIDTH, layer_norm, rotations, split_heads

BEAM: Final = 4
MOST_TOKENS: Final = 256
QKV, SELF_OUT, CROSS_KV, CROSS_Q, CROSS_OUT, UP, DOWN, PER_LAYER = range(8)
_MATRICES = (
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.dense",),
    ("encoder_attn.k_proj", "encoder_attn.v_proj"),
    ("encoder_attn.q_proj",),
    ("encoder_attn.dense",),
    ("mlp.up_proj",),
    ("mlp.down_proj",),
)
_NORMS = ("input_layernorm", "post_attention_layernorm", "final_layernorm")


class TextDecoder:
    """Immutable. `tensors` are floats under the checkpoint's names, with matrices as [outputs, inputs]."""

    def __init__(self, tensors: Mapping[str, Floats], depth: int) -> None:
        def layer(names: Sequence[str]) -> tuple[np.ndarray, ...]:
            weight = np.concatenate([tensors[f"{name}.weight"] for name in names])
            return *quantise_rows(weight), tensors.get(f"{names[0]}.bias", np.zeros(len(weight), np.float32))

        parts = [layer([f"layers.{n}.{name}" for name in names]) for n in range(depth) for names in _MATRICES]
        parts.append(layer(["embed_tokens"]))  # it serves as the output layer too
        self.depth, self.layers = depth, pack_layers(parts)
        self._levels, self._scales, _ = parts[-1]
        norms = [*(f"layers.{n}.{name}" for n in range(depth) for name in _NORMS), "norm"]
        self.gains = np.stack([tensors[f"{name}.weight"] for name in norms])

    def embedded(self, tokens: Sequence[int]) -> Floats:
        return np.asarray(self._levels[list(tokens)] * self._scales[list(tokens), None])


class DecoderState:
    """The keys and values of one utterance, and of up to BEAM texts of it."""

    def __init__(self, decoder: TextDecoder, rows: Floats) -> None:
        self._decoder, self._position = decoder, 0
        self._heard = np.empty((decoder.depth, 2 * WIDTH, len(rows)), np.float32)
        for number, heard in enumerate(self._heard):
            heard[:] = apply_layer(rows, *decoder.layers, PER_LAYER * number + CROSS_KV).T
        self._past = np.empty((MOST_TOKENS, decoder.depth, BEAM, 2, HEADS, HEAD_WIDTH), np.float32)
        self._ancestors = np.zeros((1, MOST_TOKENS), np.int32)  # each text's row of `_past`, at each position

    def step(self, parents: Sequence[int], tokens: Sequence[int]) -> Floats:
        """[texts, vocabulary] logits, where each text is a row of the last step and one more token."""
        decoder, position = self._decoder, self._position
        self._ancestors, self._position = self._ancestors[list(parents)], position + 1
        self._ancestors[:, position] = range(len(tokens))
        x, rotation = decoder.embedded(tokens), rotations(MOST_TOKENS)[[position] * len(tokens)]
        return _step(
            x, rotation, self._past[: position + 1], self._ancestors, self._heard, decoder.gains, *decoder.layers
        )


def warm_up() -> None:
    """Compiles the kernels on a decoder with no layers, so that it need not wait for the download."""
    tensors = {"embed_tokens.weight": np.ones((1, WIDTH), np.float32), "norm.weight": np.ones(WIDTH, np.float32)}
    DecoderState(TextDecoder(tensors, 0), tensors["embed_tokens.weight"]).step([0], [0])


@kernel
def _step(
    x: Floats,
    rotation: Floats,
    past: Floats,
    ancestors: Ints,
    heard: Floats,
    gains: Floats,
    weights: NDArray[np.int8],
    columns: Floats,
    layers: Records,
) -> Floats:
    """One kernel for the whole step, so that it does not take the GIL from live streams a hundred times."""
    for number in range(len(heard)):
        first = PER_LAYER * number
        rows = apply_layer(layer_norm(x, gains[3 * number]), weights, columns, layers, first + QKV)
        queries, keys, values = split_heads(rows, rotation)
        rows = _attend_to_past(queries, keys, values, past, number, ancestors)
        _add(x, apply_layer(rows, weights, columns, layers, first + SELF_OUT))
        rows = apply_layer(layer_norm(x, gains[3 * number + 1]), weights, columns, layers, first + CROSS_Q)
        _add(x, apply_layer(_attend_to_audio(rows, heard[number]), weights, columns, layers, first + CROSS_OUT))
        rows = apply_layer(layer_norm(x, gains[3 * number + 2]), weights, columns, layers, first + UP)
        _add(x, apply_layer(_gated(rows), weights, columns, layers, first + DOWN))
    return apply_layer(layer_norm(x, gains[-1]), weights, columns, layers, len(layers) - 1)


@kernel
def _attend_to_past(
    queries: Floats, keys: Floats, values: Floats, past: Floats, number: int, ancestors: Ints
) -> Floats:
    out, shares = np.zeros((len(ancestors), WIDTH), np.float32), np.empty(len(past), np.float32)
    for text in range(len(ancestors)):
        for head in range(HEADS):
            for i in range(HEAD_WIDTH):
                past[-1, number, text, 0, head, i] = keys[head, text, i]
                past[-1, number, text, 1, head, i] = values[head, text, i]
            query, mixed = queries[head, text], out[text, head * HEAD_WIDTH :]
            for t in range(len(past)):
                shares[t] = _dot(query, past[t, number, ancestors[text, t], 0, head])
            _softmax(shares)
            for t in range(len(past)):
                value, share = past[t, number, ancestors[text, t], 1, head], shares[t]
                for i in range(HEAD_WIDTH):
                    mixed[i] += share * value[i]
    return out


@kernel
def _attend_to_audio(queries: Floats, heard: Floats) -> Floats:
    """`heard` has a row for each dimension of the keys and then of the values, so that the long loops run over time."""
    out, shares = np.empty((len(queries), WIDTH), np.float32), np.empty(heard.shape[1], np.float32)
    scale = np.float32(HEAD_WIDTH**-0.5)
    for first in range(0, WIDTH, HEAD_WIDTH):
        for text in range(len(queries)):
            shares[:] = 0
            for i in range(first, first + HEAD_WIDTH):
                query, keys = queries[text, i] * scale, heard[i]
                for t in range(len(shares)):
                    shares[t] += query * keys[t]
            _softmax(shares)
            for i in range(first, first + HEAD_WIDTH):
                out[text, i] = _dot(shares, heard[WIDTH + i])
    return out


@kernel
def _gated(rows: Floats) -> Floats:
    width = rows.shape[1] // 2
    out = np.empty((len(rows), width), np.float32)
    for t in range(len(rows)):
        values, gates, row = rows[t], rows[t, width:], out[t]
        for i in range(width):
            row[i] = values[i] * gates[i] / (np.float32(1) + _exp(-gates[i]))
    return out


@inner_kernel
def _add(x: Floats, padded: Floats) -> None:
    for t in range(len(x)):
        for i in range(WIDTH):
            x[t, i] += padded[t, i]


@inner_kernel
def _dot(a: Floats, b: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner_kernel
def _softmax(x: Floats) -> None:
    top, total = x[0], np.float32(0)
    for i in range(len(x)):
        top = max(top, x[i])
    for i in range(len(x)):
        x[i] = _exp(x[i] - top)
        total += x[i]
    for i in range(len(x)):
        x[i] /= total


@inner_kernel
def _exp(x: np.float32) -> np.float32:
    """To one part in 10,000, as a power of two times a polynomial: numba's own exponential is not vectorised."""
    f = np.float32
    exponent = min(max(x, f(-30)), f(30)) * f(1.442695)
    whole = np.floor(exponent + f(0.5))
    rest = (exponent - whole) * f(0.6931472)
    series = f(1) + rest * (f(1) + rest * (f(1 / 2) + rest * (f(1 / 6) + rest * f(1 / 24))))
    return f(series * np.int32((np.int32(whole) + 127) << 23).view(np.float32))
