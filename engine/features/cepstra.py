"""The whole-word models' features. Each depends on under half a second of audio, and none on its gain."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.features import pitch, teager
from stentor.engine.features.context import Context
from stentor.engine.features.spectrum import BAND_FLOOR, BANDS, FRAME_STEP
from stentor.engine.kernels.jit import kernel


class FeatureSet(NamedTuple):
    """How many of each. A row holds them in this order."""

    cepstra: int  # C-Mel
    deltas: int  # DC-Mel
    accelerations: int  # D2C-Mel
    autocorrelations: int  # AC-Mel
    energies: int  # log energy, then its slope, then its curvature
    teagers: int  # none, or all of TeagerTracker's
    pitches: int  # none, or all of PitchTracker's


FeatureSetName = Literal["full", "teager", "table-1", "table-2"]
FEATURE_SETS: dict[FeatureSetName, FeatureSet] = {
    "full": FeatureSet(10, 10, 6, 0, 3, 0, pitch.SIZE),
    "teager": FeatureSet(10, 10, 6, 0, 3, teager.SIZE, pitch.SIZE),
    "table-1": FeatureSet(5, 3, 3, 3, 0, 0, 0),
    "table-2": FeatureSet(12, 5, 5, 5, 1, 0, 0),
}

# Stored models depend on every constant here.
PEAK_BACK, PEAK_AHEAD = 25, 6  # frames in which the local peak of the energy is sought
REACH = 4  # frames on each side that the dynamic features see
MASK = 3e-5  # added to each band, relative to the local peak: it hides how quiet the room is
DELAY = PEAK_AHEAD + REACH + 1  # the last one centres a 30 ms window on its frame
LOOKAHEAD = DELAY * FRAME_STEP

_SLOPE = np.arange(-2, 3) / 10
_FILTERS = np.array([np.pad(_SLOPE, 2), np.convolve(_SLOPE, _SLOPE)], np.float32)
_EMPTY_BAND = np.float32(BAND_FLOOR * 1.001)


@cache
def cosine_basis(bands: int, count: int) -> Floats:
    """[bands, count]: takes log mel bands to C-Mel 1 to `count`, none of which depends on gain."""
    angles = np.outer(np.arange(bands) + 0.5, np.arange(1, count + 1)) * np.pi / bands
    return np.asarray(np.sqrt(2 / bands) * np.cos(angles), np.float32)


class FrontEnd:
    """One stream's features. Row i describes the audio from i * FRAME_STEP, and comes DELAY frames later."""

    def __init__(self, rate: int, features: FeatureSet) -> None:
        self._counts = np.array(features)
        self._basis = np.ascontiguousarray(cosine_basis(BANDS[rate], features.cepstra).T)
        self._powers = Context(PEAK_BACK + PEAK_AHEAD, _blank(rate)[0])
        self._statics = Context(2 * REACH, _statics(self._powers.push(_blank(rate)), self._basis)[0])
        self._pitch = pitch.PitchTracker(rate) if features.pitches else None
        self._teager = teager.TeagerTracker(rate, DELAY - 1) if features.teagers else None
        self._teager_columns = slice(sum(features[:5]), sum(features[:6]))
        self._early = DELAY

    def push(self, samples: Floats, spectrum: Floats) -> Floats:
        """[frames, sum(features)], given the samples and the `MelSpectrum` rows that they completed."""
        statics = _statics(self._powers.push(np.exp(spectrum)), self._basis)
        rows = _dynamics(self._statics.push(statics), self._counts)
        if self._teager:
            rows[:, self._teager_columns] = self._teager.push(samples)
        if self._pitch:
            rows[:, -pitch.SIZE :] = self._pitch.push(samples)
        early = min(self._early, len(rows))
        self._early -= early
        return rows[early:]


def _blank(rate: int) -> Floats:
    return np.array([[0] * BANDS[rate] + [1]], np.float32)


@kernel
def _statics(powers: Floats, basis: Floats) -> Floats:
    """[C-Mel..., log energy, its slope, its curvature], from the exponential of MelSpectrum's rows.

    MelSpectrum's level remembers earlier utterances for many seconds, so the local peak takes its place.
    """
    count, bands = basis.shape
    levels, energies, level = np.empty(len(powers)), np.empty(len(powers)), 0.0
    for t in range(len(powers)):
        total = np.float32(0)
        for band in range(bands):
            total += max(powers[t, band] - _EMPTY_BAND, np.float32(0))
        level += np.log(np.float64(powers[t, bands]))
        levels[t], energies[t] = level, level + np.log(np.float64(total))
    rows = np.zeros((len(powers) - PEAK_BACK - PEAK_AHEAD, count + 3), np.float32)
    logs = np.empty(bands, np.float32)
    for row in range(len(rows)):
        t = row + PEAK_BACK
        peak = max(energies[row : t + PEAK_AHEAD + 1].max(), levels[t] - 30)
        scale = np.float32(np.exp(levels[t] - peak))
        for band in range(bands):
            logs[band] = np.log(max(powers[t, band] - _EMPTY_BAND, np.float32(0)) * scale + np.float32(MASK))
        for k in range(count):
            total = np.float32(0)
            for band in range(bands):
                total += basis[k, band] * logs[band]
            rows[row, k] = total
        for i in range(2 * REACH + 1):
            energy = np.log(np.exp(energies[t + i - REACH] - peak) + bands * MASK)
            rows[row, count] += energy * (i == REACH)
            rows[row, count + 1] += energy * _FILTERS[0, i]
            rows[row, count + 2] += energy * _FILTERS[1, i]
    return rows


@kernel
def _dynamics(statics: Floats, counts: np.typing.NDArray[np.int64]) -> Floats:
    """Whole rows, but for the trackers'. AC-Mel is a coefficient's autocorrelation at lag 1, about its local mean."""
    width = 2 * REACH + 1
    rows = np.zeros((len(statics) - width + 1, counts.sum()), np.float32)
    for t in range(len(rows)):
        column = counts[0]
        for k in range(column):
            rows[t, k] = statics[t + REACH, k]
        for order in range(2):
            for k in range(counts[1 + order]):
                for i in range(width):
                    rows[t, column] += _FILTERS[order, i] * statics[t + i, k]
                column += 1
        for k in range(counts[3]):
            mean, product, energy = statics[t : t + width, k].mean(), 0.0, 0.01
            for i in range(width):
                energy += (statics[t + i, k] - mean) ** 2
                if i:
                    product += (statics[t + i, k] - mean) * (statics[t + i - 1, k] - mean)
            rows[t, column] = product / energy
            column += 1
        for k in range(counts[4]):
            rows[t, column + k] = statics[t + REACH, counts[0] + k]
    return rows
