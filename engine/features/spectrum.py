"""Causal framing and gain-free log mel spectra: the first half of every front end."""

from functools import cache

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.kernels.alignment import aligned_rows
from stentor.engine.kernels.fft import SIGNALS, plan, power_spectra
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.kernels.lanes import load, spread, store

BANDS = {8000: 32, 16000: 64}  # at each rate that models use; stored enrolments depend on every constant here
FRAME_STEP = 0.01
WINDOW_LENGTH = 0.03
LOWEST_HZ = 60.0
PRE_EMPHASIS = 0.97
LEVEL_DECAY = 0.01  # nats a frame, or 4.3 dB a second
SILENT_LEVEL = -30.0  # the log energy given to digital silence, far under one bit of 24-bit audio
BAND_FLOOR = 1e-7  # relative to the level
LARGEST_RISE = 5.0


class Framer:
    """Cuts a stream into windows. Frame i ends at sample (i + 1) * hop, and zeros precede the stream."""

    def __init__(self, length: int, hop: int) -> None:
        self._length, self._hop = length, hop
        self._held: Floats = np.zeros(length - hop, np.float32)

    def push(self, samples: Floats) -> Floats:
        """The windows that `samples` complete, as an overlapping view: [frames, length]."""
        held, count = self.gather(samples)
        return np.ndarray((count, self._length), np.float32, held, strides=(4 * self._hop, 4))

    def gather(self, samples: Floats) -> tuple[Floats, int]:
        """The same windows, as the samples from the start of the first, and their number."""
        held = np.concatenate((self._held, samples))
        count = (len(held) - self._length) // self._hop + 1
        self._held = held[count * self._hop :].copy()
        return held, count


def fft_size(rate: int) -> int:
    return 1 << round(rate * WINDOW_LENGTH).bit_length()


@cache
def taper(rate: int) -> Floats:
    return np.hanning(round(rate * WINDOW_LENGTH) + 2)[1:-1].astype(np.float32)


@cache
def mel_weights(rate: int, bands: int) -> Floats:
    """Triangular mel filters with the pre-emphasis folded in: [bands, fft_size / 2 + 1]."""
    hertz = np.fft.rfftfreq(fft_size(rate), 1 / rate)
    corners = np.linspace(np.log1p(LOWEST_HZ / 700), np.log1p(0.475 * rate / 700), bands + 2)
    distance = np.abs(np.log1p(hertz / 700) - corners[1:-1, None]) / (corners[1] - corners[0])
    emphasis = np.abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * hertz / rate)) ** 2
    return np.asarray(np.maximum(0, 1 - distance) * emphasis, np.float32)


@cache
def _band_edges(rate: int, bands: int) -> Ints:
    return np.array([np.flatnonzero(band)[[0, -1]] for band in mel_weights(rate, bands)], np.int32)


class MelSpectrum:
    """Log mel bands relative to a decaying peak of the frame energy, so that microphone gain cancels exactly.

    level[t]   = max(log sum_b mel[t, b], level[t - 1] - LEVEL_DECAY, SILENT_LEVEL)
    band[t, b] = log(mel[t, b] / exp(level[t]) + BAND_FLOOR)
    rise[t]    = min(level[t] - level[t - 1], LARGEST_RISE), which keeps the onsets that the level hides
    """

    def __init__(self, rate: int, bands: int) -> None:
        hop = round(rate * FRAME_STEP)
        self._framer, self._columns = Framer(len(taper(rate)), hop), bands + 1
        self._analysis = hop, taper(rate), *plan(fft_size(rate)), mel_weights(rate, bands), _band_edges(rate, bands)
        self._level: Doubles = np.array([SILENT_LEVEL])

    def push(self, samples: Floats) -> Floats:
        """One row for each finished frame: [frames, bands + 1], with the rise last."""
        held, count = self._framer.gather(samples)
        rows = np.empty((count, self._columns), np.float32)
        _analyse(held, *self._analysis, self._level, rows)
        return np.log(rows, out=rows)  # numpy's logarithm is vectorised, and numba's is not


@kernel
def _analyse(
    samples: Floats,
    hop: int,
    taper: Floats,
    order: Ints,
    twiddles: Floats,
    weights: Floats,
    edges: Ints,
    level: Doubles,
    rows: Floats,
) -> None:
    """Fills `rows` with the exponential of MelSpectrum's. Frames go through side by side, one in each lane."""
    windows, power = aligned_rows(len(order), SIGNALS), aligned_rows(len(twiddles), SIGNALS)
    energies = aligned_rows(len(weights), SIGNALS)
    for first in range(0, len(rows), SIGNALS):
        count = min(SIGNALS, len(rows) - first)
        _cut_windows(samples[first * hop :], hop, count, taper, order, windows)
        power_spectra(windows, twiddles, power)
        for band in range(len(weights)):
            energy = load(power[edges[band, 0]], 0, SIGNALS) * weights[band, edges[band, 0]]
            for i in range(np.uint32(edges[band, 0] + 1), np.uint32(edges[band, 1] + 1)):
                energy = energy + load(power[i], 0, SIGNALS) * weights[band, i]
            store(energies[band], 0, energy)
        for lane in range(count):
            _relative_bands(energies, lane, level, rows[first + lane])


@inner_kernel
def _cut_windows(samples: Floats, hop: int, count: int, taper: Floats, order: Ints, windows: Floats) -> None:
    """Each without its mean, tapered, and padded with zeros."""
    total = spread(0, load(windows, 0, SIGNALS))
    for row in range(len(windows)):
        store(windows, row * SIGNALS, total)
    for lane in range(count):
        window = samples[lane * hop :]
        for i in range(len(taper)):
            windows[np.uint32(order[i]), lane] = window[i]
    for i in range(len(taper)):
        total = total + load(windows, order[i] * SIGNALS, SIGNALS)
    mean = total * np.float32(1 / len(taper))
    for i in range(len(taper)):
        store(windows, order[i] * SIGNALS, (load(windows, order[i] * SIGNALS, SIGNALS) - mean) * taper[i])


@inner_kernel
def _relative_bands(energies: Floats, lane: int, level: Doubles, row: Floats) -> None:
    bands, total = len(energies), 0.0
    for band in range(bands):
        row[band] = energies[band, lane]
    for band in range(bands):
        total += np.float64(row[band])
    now = max(np.log(total), level[0] - LEVEL_DECAY, SILENT_LEVEL)
    scale = np.float32(np.exp(-now))
    for band in range(bands):
        row[band] = row[band] * scale + np.float32(BAND_FLOOR)
    row[bands] = np.exp(min(now - level[0], LARGEST_RISE))
    level[0] = now
