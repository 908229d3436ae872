"""How regular the Teager energy is in four bands: a nonlinear measure of the excitation, free of gain."""

from functools import cache

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.features.context import Context
from stentor.engine.features.spectrum import FRAME_STEP, WINDOW_LENGTH, Framer

SIZE = 4  # bands, from 0 Hz up
BAND_WIDTH = 1000.0
HALF_FILTER = 0.002  # seconds


def teager_energy(samples: Floats) -> Floats:
    """x[n]^2 - x[n-1] x[n+1] along the last axis, which for a sinusoid is (amplitude * sin(frequency))^2."""
    return samples[..., 1:-1] ** 2 - samples[..., :-2] * samples[..., 2:]


class TeagerTracker:
    """For each band, the mean envelope of its Teager energy's normalised autocorrelation over half a window.

    One steady harmonic gives 0.75; beating harmonics and noise give less, and silence 0. Rows come `delay` frames late.
    """

    def __init__(self, rate: int, delay: int) -> None:
        self._filters, self._taps = _band_passes(rate), 2 * round(HALF_FILTER * rate) + 1
        self._window = round(WINDOW_LENGTH * rate)
        self._framer = Framer(self._window + self._taps + 1, round(FRAME_STEP * rate))
        self._waiting = Context(delay, np.zeros(SIZE, np.float32))

    def push(self, samples: Floats) -> Floats:
        windows, size = self._framer.push(samples), 2 * (self._filters.shape[1] - 1)
        windows = windows / np.maximum(np.abs(windows).max(axis=1, keepdims=True), 1e-12)
        bands = np.asarray(np.fft.irfft(np.fft.rfft(windows, size)[:, None] * self._filters), np.float32)
        spectra = np.fft.rfft(teager_energy(bands[..., self._taps - 1 : windows.shape[1]]), size)
        lags = np.fft.irfft(spectra.real**2 + spectra.imag**2)[..., : self._window // 2]
        envelope = np.maximum.accumulate(lags[..., ::-1], axis=2)
        rows = envelope.mean(axis=2) / (lags[..., 0] + 1e-14)
        return self._waiting.push(rows.astype(np.float32))[: len(rows)]


@cache
def _band_passes(rate: int) -> np.typing.NDArray[np.complex64]:
    """[SIZE, bins], on a transform long enough that neither a window's filtering nor its lags wrap around."""
    half = round(HALF_FILTER * rate)
    edges = 2 * BAND_WIDTH * np.arange(SIZE + 1)[:, None] / rate
    low_passes = edges * np.sinc(edges * np.arange(-half, half + 1)) * np.hamming(2 * half + 1)
    return np.fft.rfft(np.diff(low_passes, axis=0), round(1.6 * WINDOW_LENGTH * rate)).astype(np.complex64)
