"""The level of each recent frame of a stream. It needs no lookahead, so it is known before the frame's scores are."""

import math

import numpy as np

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.kernels.jit import kernel

LOWEST_HZ = 150.0  # hum and rumble lie below
MEMORY = 0.02  # seconds


class Levels:
    """Decibels, in rings that hold at least so many seconds. Their length is a power of two."""

    def __init__(self, rate: int, step: float, first_frame: int, seconds: float) -> None:
        self.raw, self.smoothed = np.full((2, 1 << round(seconds / step - 1).bit_length()), -np.inf, np.float32)
        pole, decay = math.exp(-2 * math.pi * LOWEST_HZ / rate), math.exp(-step / MEMORY)
        self._filter = np.array([pole, decay, round(rate * step), first_frame, 0, 0, 0, 0, 0])

    def hear(self, samples: Floats) -> None:
        _measure(samples, self._filter, self.raw, self.smoothed)


@kernel
def _measure(samples: Floats, state: Doubles, raw: Floats, smoothed: Floats) -> None:
    """Each frame's energy, after a high-pass filter."""
    pole, decay, length = state[0], state[1], int(state[2])
    frame, count, before, output, total, energy = int(state[3]), int(state[4]), state[5], state[6], state[7], state[8]
    for sample in samples:
        output = pole * output + (sample - before + 1e-15)  # the constant keeps digital silence from going denormal
        before, total, count = sample, total + output * output, count + 1
        if count == length:
            energy = decay * energy + total
            raw[frame % len(raw)] = 10 * np.log10(total + 1e-30)
            smoothed[frame % len(raw)] = 10 * np.log10(energy + 1e-30)
            frame, count, total = frame + 1, 0, 0.0
    state[3], state[4], state[5], state[6], state[7], state[8] = frame, count, before, output, total, energy
