import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from stentor.engine.directed import master_features
from stentor.engine.directed.master_features import MasterFrontEnd, log_areas
from stentor.engine.directed.partition import piece_statistics
from stentor.engine.features import teager
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.models.data.synthetic import say


def frames(samples, rate=8000, cuts=()):
    spectrum, front_end = MelSpectrum(rate, BANDS[rate]), MasterFrontEnd(rate)
    return np.concatenate([front_end.push(piece, spectrum.push(piece)) for piece in np.split(samples, cuts)])


def test_areas_follow_the_normal_equations():
    sound = lfilter([1], [1, -1.2, 0.8], np.random.default_rng(0).normal(size=400))
    lags = np.correlate(sound, sound, "full")[399:410].copy()
    loaded = np.append(lags[0] * (1 + master_features.WHITE_NOISE), lags[1:])
    reflections = np.array([solve_toeplitz(loaded[:order], loaded[1 : order + 1])[-1] for order in range(1, 11)])
    expected = np.cumsum(np.log((1 - reflections) / (1 + reflections)))
    assert log_areas(lags[None])[0] == pytest.approx(expected - expected.mean(), abs=1e-5)


@pytest.mark.parametrize("rate", BANDS)
def test_neither_cuts_nor_gain_matter(rate):
    samples = say("left go", rate=rate).samples
    cuts = np.sort([0, 1, 1, *np.random.default_rng(0).integers(len(samples), size=60)])
    assert frames(samples / 1024, rate, cuts) == pytest.approx(frames(samples, rate), abs=2e-3)


def test_the_areas_are_in_step_with_the_other_features():
    samples = np.zeros(8000, np.float32)
    samples[4030:4050] = np.random.default_rng(0).normal(size=20)
    rows = frames(samples)
    assert np.flatnonzero(rows[:, master_features.AREAS].any(axis=1)).tolist() == [49, 50, 51]
    assert rows[:, master_features.ENERGY[0]].argmax() == 50


def test_a_piece_has_its_mean_deviation_slope_and_length():
    first, second = piece_statistics(np.array([[1], [3], [5], [7]], np.float32), np.array([0, 3]))
    assert first == pytest.approx([3, np.std([1, 3, 5]), 2, np.log(3)])
    assert second.tolist() == [7, 0, 0, 0]


def test_the_teager_energy_of_a_sinusoid_is_constant():
    assert teager.teager_energy(2 * np.cos(0.3 * np.arange(50) + 1)) == pytest.approx((2 * np.sin(0.3)) ** 2)


@pytest.mark.parametrize("rate", BANDS)
def test_one_harmonic_is_more_regular_than_noise(rate):
    tone, noise = np.sin(2 * np.pi * 1500 * np.arange(rate) / rate), np.random.default_rng(0).normal(size=rate)
    steady, rough = (teager.TeagerTracker(rate, 0).push(x.astype(np.float32))[10:, 1] for x in (tone, noise))
    assert steady == pytest.approx(0.75, abs=0.01)
    assert rough.mean() < 0.55
