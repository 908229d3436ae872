"""Power spectra of several real signals at once, one in each lane of a vector.

A live stream transforms ten windows at a time, which costs less here than the call into a library does.
"""

from functools import cache
from typing import Final, NamedTuple

import numpy as np

from stentor.engine.arrays import Floats, Ints
from stentor.engine.kernels.jit import inner_kernel
from stentor.engine.kernels.lanes import load, store

SIGNALS: Final = 16


class Plan(NamedTuple):
    """For N real samples, taken in pairs as N / 2 complex ones."""

    rows: Ints  # [N]: where each sample goes, with the pairs in bit-reversed order
    twiddles: Floats  # [N / 2 + 1, real or imaginary]: exp(-2 pi i k / N)


@cache
def plan(size: int) -> Plan:
    """`size` is a power of two."""
    rows = np.arange(size, dtype=np.int32).reshape((2,) * (size.bit_length() - 1))
    twiddles = np.exp(-2j * np.pi * np.arange(size // 2 + 1) / size).astype(np.complex64)
    return Plan(np.moveaxis(rows.T, 0, -1).ravel(), twiddles.view(np.float32).reshape(-1, 2))


@inner_kernel
def power_spectra(signals: Floats, twiddles: Floats, power: Floats) -> None:
    """From `signals` [N, SIGNALS], in the order of `Plan.rows`, to `power` [N / 2 + 1, SIGNALS]. Spoils `signals`."""
    half = len(signals) // 2
    _transform(signals, twiddles)
    for k in range(half + 1):  # parts the even samples' spectrum from the odd ones', and joins them
        own, mirror = 2 * (k & (half - 1)), 2 * (-k & (half - 1))
        a, b = load(signals[own], 0, SIGNALS), load(signals[own + 1], 0, SIGNALS)
        c, d = load(signals[mirror], 0, SIGNALS), load(signals[mirror + 1], 0, SIGNALS)
        real = (a + c) + (b + d) * twiddles[k, 0] - (c - a) * twiddles[k, 1]
        imaginary = (b - d) + (b + d) * twiddles[k, 1] + (c - a) * twiddles[k, 0]
        store(power[k], 0, (real * real + imaginary * imaginary) * np.float32(0.25))


@inner_kernel
def _transform(signals: Floats, twiddles: Floats) -> None:
    """Radix-2 decimation in time, in place. Real parts are the even rows."""
    size, span = len(signals), 2
    while span < size:
        for place in range(0, span, 2):
            cosine, sine = twiddles[place * size // (2 * span), 0], twiddles[place * size // (2 * span), 1]
            for low in range(place * SIGNALS, size * SIGNALS, 2 * span * SIGNALS):
                high = low + span * SIGNALS
                a, b = load(signals, low, SIGNALS), load(signals, low + SIGNALS, SIGNALS)
                c, d = load(signals, high, SIGNALS), load(signals, high + SIGNALS, SIGNALS)
                real, imaginary = c * cosine - d * sine, c * sine + d * cosine
                store(signals, low, a + real)
                store(signals, low + SIGNALS, b + imaginary)
                store(signals, high, a - real)
                store(signals, high + SIGNALS, b - imaginary)
        span *= 2
