"""Causal pitch and voicing, from the normalised cross-correlation of the band under 1 kHz."""

from functools import cache

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.features.context import Context
from stentor.engine.features.spectrum import FRAME_STEP, Framer
from stentor.engine.kernels.jit import kernel

WORKING_RATE = 4000
SHORTEST_LAG, LONGEST_LAG = 7, 64  # 571 Hz to 62 Hz
WINDOW = 96  # 24 ms
OCTAVE_COST = 0.06  # a period's multiples correlate as well as it does
RESTING_HZ = 160.0  # what the contour reads when nothing near is voiced
BACK, AHEAD = 30, 9  # frames around the one described
SIZE = 3


class PitchTracker:
    """Rows of [octaves above RESTING_HZ, their slope, voicing], one for each frame, AHEAD frames late."""

    def __init__(self, rate: int) -> None:
        self._stride, self._taps = rate // WORKING_RATE, _low_pass(rate)
        self._framer = Framer((WINDOW + LONGEST_LAG + 1) * self._stride + len(self._taps), round(rate * FRAME_STEP))
        self._context = Context(BACK + AHEAD, np.zeros(3, np.float32))

    def push(self, samples: Floats) -> Floats:
        windows = np.ascontiguousarray(self._framer.push(samples))
        return _contour(self._context.push(_periods(windows, self._taps, self._stride)))


@cache
def _low_pass(rate: int) -> Floats:
    offsets = np.arange(-(rate // 1000), rate // 1000 + 1)
    taps = np.sinc(offsets * 2000 / rate) * np.hamming(len(offsets))
    return np.asarray(taps / taps.sum(), np.float32)


@kernel
def _periods(windows: Floats, taps: Floats, stride: int) -> Floats:
    """Each window's best period: [octaves, correlation, root mean square]."""
    found = np.zeros((len(windows), 3), np.float32)
    low = np.empty(WINDOW + LONGEST_LAG + 1, np.float32)
    energies, products = np.zeros(len(low) + 1), np.empty(LONGEST_LAG + 2, np.float32)
    for t in range(len(windows)):
        for i in range(len(low)):
            total, part = np.float32(0), windows[t, i * stride :]
            for k in range(len(taps)):
                total += taps[k] * part[k]
            low[i] = total
        low -= low.mean()
        loudest = max(low.max(), -low.min())
        if not loudest > 1e-12:
            continue
        low /= loudest
        for i in range(len(low)):
            energies[i + 1] = energies[i] + low[i] * low[i]
        for lag in range(2, LONGEST_LAG + 2):
            first = (LONGEST_LAG + 1 - lag) // 2  # every lag is centred on the same instant
            early, late, total = low[first:], low[first + lag :], np.float32(0)
            for i in range(WINDOW):
                total += early[i] * late[i]
            both = energies[first + WINDOW] - energies[first] + energies[first + lag + WINDOW] - energies[first + lag]
            products[lag] = 2 * total / (both + 1e-6)
        best, trough = 0.0, 1.0
        for lag in range(SHORTEST_LAG, LONGEST_LAG + 1):
            before, here, after = products[lag - 1], products[lag], products[lag + 1]
            trough = min(trough, products[lag // 2], before)
            if here > before and here >= after:
                shift = 0.5 * (after - before) / (2 * here - before - after)
                # Rumble correlates at every short lag, but without a trough before the peak.
                height = min(here + 0.25 * (after - before) * shift, 1.0) - max(trough, 0.0)
                octaves = np.log2(WORKING_RATE / RESTING_HZ / (lag + shift))
                if height + OCTAVE_COST * octaves > best:
                    best = height + OCTAVE_COST * octaves
                    found[t, 0], found[t, 1] = octaves, max(height, 0.0)
        found[t, 2] = loudest * np.sqrt(energies[-1] / len(low))
    return found


@kernel
def _contour(periods: Floats) -> Floats:
    """Bridges unvoiced frames with the loud, voiced ones nearby, and leaves out those an octave off."""
    rows = np.zeros((len(periods) - BACK - AHEAD, SIZE), np.float32)
    offsets = np.arange(-BACK, AHEAD + 1)
    nearness, weights = 1 / (1 + (offsets / 3) ** 2), np.empty(len(offsets))
    for t in range(len(rows)):
        near = periods[t : t + len(offsets)]
        loudest = near[:, 2].max()
        if loudest == 0:
            continue
        total, centre = 1e-4, 0.0
        for i in range(len(near)):
            weights[i] = nearness[i] * max(near[i, 1] - 0.4, 0.0) ** 2 * near[i, 2] / loudest
            total += weights[i]
            centre += weights[i] * near[i, 0]
        centre /= total
        total, pitch, slope = 1e-4, 0.0, 0.0
        for i in range(len(near)):
            weight = weights[i] * nearness[i] / (1 + ((near[i, 0] - centre) / 0.3) ** 4)
            total += weight
            pitch += weight * near[i, 0]
        for i in range(BACK - 2, BACK + 2):
            step = near[i + 1, 0] - near[i, 0]
            if abs(step) < 0.15:
                slope += step * min(near[i, 1], near[i + 1, 1]) ** 2
        rows[t, 0] = (pitch + 1e-4 * centre) / total
        rows[t, 1] = np.arcsinh(20 * slope)
        rows[t, 2] = -np.log(1.02 - near[BACK, 1])
    return rows
