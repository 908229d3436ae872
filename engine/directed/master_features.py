"""The 1996 paper's master feature set, frame by frame: cepstra, excitation and the vocal tract's areas."""

import numpy as np

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.features import pitch
from stentor.engine.features.cepstra import DELAY, FeatureSet, FrontEnd
from stentor.engine.features.context import Context
from stentor.engine.features.spectrum import FRAME_STEP, PRE_EMPHASIS, Framer, fft_size, taper
from stentor.engine.kernels.jit import kernel

LAYOUT = FeatureSet(10, 5, 3, 10, 2, 0, pitch.SIZE)
SECTIONS = 10  # of the tube, which is fitted to the band under 4 kHz at either rate
SIZE = sum(LAYOUT) + SECTIONS
WHITE_NOISE = 1e-4  # of the frame's energy: it keeps the tube stable

C_MEL, DC_MEL, D2C_MEL, AC_MEL, ENERGY, _, PITCH, AREAS = np.split(np.arange(SIZE), np.cumsum(LAYOUT))


class MasterFrontEnd:
    """Rows of LAYOUT's features and then the log areas, in step with those of any `FrontEnd`."""

    def __init__(self, rate: int) -> None:
        self._front_end, self._taper, self._fft_size = FrontEnd(rate, LAYOUT), taper(rate), fft_size(rate)
        self._framer = Framer(len(self._taper) + 1, round(rate * FRAME_STEP))
        self._waiting = Context(DELAY - 1, np.zeros(SECTIONS, np.float32))

    def push(self, samples: Floats, spectrum: Floats) -> Floats:
        features, windows = self._front_end.push(samples, spectrum), self._framer.push(samples).astype(np.float64)
        spectra = np.fft.rfft((windows[:, 1:] - PRE_EMPHASIS * windows[:, :-1]) * self._taper, self._fft_size)
        lags = np.fft.irfft(np.abs(spectra[:, : fft_size(8000) // 2 + 1]) ** 2)
        areas = self._waiting.push(log_areas(lags[:, : SECTIONS + 1].copy()))
        return np.hstack((features, areas[len(windows) - len(features) : len(windows)]))


@kernel
def log_areas(autocorrelations: Doubles) -> Floats:
    """The lossless tube of linear prediction: each section's log area from the lips back, less their mean.

    Levinson's recursion gives the reflection coefficients k, and area[i + 1] = area[i] (1 - k[i]) / (1 + k[i]).
    """
    order = autocorrelations.shape[1] - 1
    areas = np.zeros((len(autocorrelations), order), np.float32)
    predictor, before = np.zeros(order), np.zeros(order)
    for t, lags in enumerate(autocorrelations):
        error, area, total = lags[0] * (1 + WHITE_NOISE) + 1e-30, 0.0, 0.0
        for i in range(order):
            residue = lags[i + 1]
            for j in range(i):
                residue -= predictor[j] * lags[i - j]
                before[j] = predictor[j]
            reflection = predictor[i] = residue / error
            for j in range(i):
                predictor[j] -= reflection * before[i - 1 - j]
            error *= 1 - reflection**2
            area += np.log((1 - reflection) / (1 + reflection))
            areas[t, i] = area
            total += area
        for i in range(order):
            areas[t, i] -= total / order
    return areas
