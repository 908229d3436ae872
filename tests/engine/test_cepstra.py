import numpy as np
import pytest
import scipy.fft

from stentor.engine.features import pitch
from stentor.engine.features.cepstra import DELAY, FEATURE_SETS, FrontEnd, cosine_basis
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.models.data.synthetic import say

EVERY_SET = pytest.mark.parametrize("name", FEATURE_SETS)


def features(samples, name="full", rate=8000, cuts=()):
    spectrum, front_end = MelSpectrum(rate, BANDS[rate]), FrontEnd(rate, FEATURE_SETS[name])
    return np.concatenate([front_end.push(piece, spectrum.push(piece)) for piece in np.split(samples, cuts)])


def test_the_papers_sets_have_their_sizes():
    samples = say("left").samples
    assert features(samples, "table-1").shape == (len(samples) // 80 - DELAY, 14)
    assert features(samples, "table-2").shape[1] == 28


def test_the_basis_is_the_orthonormal_cosine_transform():
    assert cosine_basis(32, 12) == pytest.approx(scipy.fft.dct(np.eye(32), norm="ortho")[:, 1:13], abs=1e-6)


@EVERY_SET
@pytest.mark.parametrize("rate", BANDS)
def test_cuts_do_not_matter(name, rate):
    samples = say("left go", rate=rate).samples
    cuts = np.sort([0, 1, 1, *np.random.default_rng(0).integers(len(samples), size=60)])
    assert features(samples, name, rate, cuts) == pytest.approx(features(samples, name, rate), abs=1e-4)


@EVERY_SET
@pytest.mark.parametrize("gain", [1 / 1024, 32768])
def test_gain_does_not_matter(name, gain):
    samples = say("left go").samples
    assert features(samples * np.float32(gain), name) == pytest.approx(features(samples, name), abs=2e-3)


@EVERY_SET
def test_leading_digital_silence_does_not_matter(name):
    samples = say("stop", pause=0).samples
    assert features(np.pad(samples, (8000, 0)), name)[100:] == pytest.approx(features(samples, name), abs=1e-4)


def test_a_louder_utterance_just_before_does_not_matter():
    samples, earlier = say("stop", pause=0.4).samples, 10 * say("go", "angry", pause=0).samples[:3200]
    samples = samples + np.random.default_rng(0).normal(0, 0.003, len(samples)).astype(np.float32)
    after = features(np.concatenate((earlier, samples)))[40:]
    assert after[36:] == pytest.approx(features(samples)[36:], abs=0.05)


def test_a_row_describes_its_own_ten_milliseconds():
    samples = np.zeros(8000, np.float32)
    samples[4030:4050] = np.random.default_rng(0).normal(size=20)
    assert features(samples, "table-2")[:, -1].argmax() == 50


@pytest.mark.parametrize("rate", BANDS)
@pytest.mark.parametrize("hertz", [70, 110, 220, 440])
def test_pitch_is_found_without_its_fundamental(rate, hertz):
    harmonics = np.arange(2, 8)[:, None]
    samples = np.sum(np.sin(2 * np.pi * hertz * harmonics * np.arange(rate) / rate) / harmonics, axis=0)
    octaves, slope, voicing = pitch.PitchTracker(rate).push(samples.astype(np.float32))[60]
    assert pitch.RESTING_HZ * 2**octaves == pytest.approx(hertz, rel=0.02)
    assert abs(slope) < 0.1
    assert voicing > 2


def test_noise_is_unvoiced():
    noise = np.random.default_rng(0).normal(size=8000).astype(np.float32)
    assert np.median(pitch.PitchTracker(8000).push(noise)[:, 2]) < 0.6
