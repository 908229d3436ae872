"""Causal framing and gain-free log mel spectra: the first half of every front end."""

from functools import cache

import numpy as np
import scipy.fft

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.kernels.jit import kernel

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
        held = np.concatenate((self._held, samples))
        count = (len(held) - self._length) // self._hop + 1
        self._held = held[count * self._hop :].copy()
        return np.ndarray((count, self._length), np.float32, held, strides=(4 * self._hop, 4))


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
        self._framer = Framer(round(rate * WINDOW_LENGTH), round(rate * FRAME_STEP))
        self._taper, self._fft_size = taper(rate), fft_size(rate)
        self._weights, self._edges = mel_weights(rate, bands), _band_edges(rate, bands)
        self._level: Doubles = np.array([SILENT_LEVEL])

    def push(self, samples: Floats) -> Floats:
        """One row for each finished frame: [frames, bands + 1], with the rise last."""
        spectra = scipy.fft.rfft(_tapered(self._framer.push(samples), self._taper, self._fft_size))
        rows = _relative_bands(spectra.view(np.float32), self._weights, self._edges, self._level)
        np.log(rows, out=rows)  # numpy's logarithm is vectorised, and numba's is not
        return rows


@kernel
def _tapered(windows: Floats, taper: Floats, size: int) -> Floats:
    padded = np.zeros((len(windows), size), np.float32)
    for t in range(len(windows)):
        row = padded[t]
        total = np.float32(0)
        for i in range(len(taper)):
            row[i] = windows[t, i]
        for i in range(len(taper)):
            total += row[i]
        offset = total / np.float32(len(taper))
        for i in range(len(taper)):
            row[i] = (row[i] - offset) * taper[i]
    return padded


@kernel
def _relative_bands(spectra: Floats, weights: Floats, edges: Ints, level: Doubles) -> Floats:
    """The exponential of MelSpectrum's rows, from interleaved real and imaginary parts."""
    bands, bins = weights.shape
    rows = np.empty((len(spectra), bands + 1), np.float32)
    power = np.empty(bins, np.float32)
    for t in range(len(spectra)):
        for i in range(bins):
            power[i] = spectra[t, 2 * i] ** 2 + spectra[t, 2 * i + 1] ** 2
        total = 0.0
        for band in range(bands):
            energy = np.float32(0)
            for i in range(np.uint32(edges[band, 0]), np.uint32(edges[band, 1] + 1)):
                energy += weights[band, i] * power[i]
            rows[t, band] = energy
            total += float(energy)
        now = max(np.log(total), level[0] - LEVEL_DECAY, SILENT_LEVEL)
        scale = np.float32(np.exp(-now))
        for band in range(bands):
            rows[t, band] = rows[t, band] * scale + np.float32(BAND_FLOOR)
        rows[t, bands] = np.exp(min(now - level[0], LARGEST_RISE))
        level[0] = now
    return rows
