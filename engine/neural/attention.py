"""Attention of every row to every row, a few queries at a time, so that the weights never leave the cache."""

from typing import Final

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.kernels.alignment import aligned_rows
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.kernels.lanes import largest, load, where_greater
from stentor.engine.kernels.product import STRIP, multiply

QUERIES: Final = 16
FAINTEST: Final = -30.0  # a logit, under the largest: short of slow denormals


@kernel
def attend(queries: Floats, keys: Floats, values: Floats) -> Floats:
    """softmax(queries @ keys.T) @ values for each head, side by side: [rows, heads * width].

    All three are [heads, rows, width], but that each value ends in a further 1, which sums its weights.
    """
    heads, count, width = keys.shape
    key_strips, value_strips = -(-count // STRIP), -(-(width + 1) // STRIP)
    across = aligned_rows(key_strips * width, STRIP).reshape(key_strips, width, STRIP)
    along = aligned_rows(value_strips * count, STRIP).reshape(value_strips, count, STRIP)
    weights, sums = aligned_rows(QUERIES, key_strips * STRIP), aligned_rows(QUERIES, value_strips * STRIP)
    out = np.empty((count, heads * width), np.float32)
    for head in range(heads):
        _lay_out(keys[head], values[head], across, along)
        for first in range(0, count, QUERIES):
            some = queries[head, first : first + QUERIES]
            multiply(some, across, weights[: len(some)])
            for t in range(len(some)):
                _exponentiate(weights[t])
            multiply(weights[: len(some)], along, sums[: len(some)])
            for t in range(len(some)):
                row, scale = out[first + t, head * width :], np.float32(1) / sums[t, width]
                for i in range(width):
                    row[i] = sums[t, i] * scale
    return out


@inner_kernel
def _lay_out(keys: Floats, values: Floats, across: Floats, along: Floats) -> None:
    """The transposed keys and the values, in strips. The last key pads them, so no padding has the largest logit."""
    for t in range(len(across) * STRIP):
        key, strip = keys[min(t, len(keys) - 1)], across[t // STRIP]
        for i in range(len(key)):
            strip[i, t % STRIP] = key[i]
    for number in range(len(along)):
        for t in range(len(values)):
            value, row = values[t, number * STRIP :], along[number, t]
            for i in range(STRIP):
                row[i] = value[i] if i < len(value) else np.float32(0)


@inner_kernel
def _exponentiate(logits: Floats) -> None:
    """Less their largest, in place. exp(x) is a Taylor series in x / 64, squared six times: numba's own is scalar."""
    tops, f = load(logits, 0, STRIP), np.float32
    for first in range(STRIP, len(logits), STRIP):
        some = load(logits, first, STRIP)
        tops = where_greater(some, tops, some, tops)
    top = largest(tops)
    for i in range(len(logits)):
        x = max(logits[i] - top, f(FAINTEST)) * f(1 / 64)
        power = f(1) + x * (f(1) + x * (f(1 / 2) + x * (f(1 / 6) + x * (f(1 / 24) + x * f(1 / 120)))))
        for _ in range(6):
            power *= power
        logits[i] = power
