import numpy as np
import pytest

from stentor.engine.features.spectrum import (
    BAND_FLOOR,
    BANDS,
    LEVEL_DECAY,
    Framer,
    MelSpectrum,
    fft_size,
    mel_weights,
    taper,
)

NOISE = (np.random.default_rng(0).normal(size=16000) * np.linspace(0.3, 0.01, 16000)).astype(np.float32)


@pytest.mark.parametrize("rate", BANDS)
def test_a_tone_lands_in_its_own_band(rate):
    tone = np.sin(2 * np.pi * 1000 * np.arange(rate) / rate).astype(np.float32)
    rows = MelSpectrum(rate, BANDS[rate]).push(tone)
    assert rows.shape == (100, BANDS[rate] + 1)
    assert rows[50, :-1].argmax() == mel_weights(rate, BANDS[rate])[:, 1000 * fft_size(rate) // rate].argmax()
    assert np.exp(rows[50, :-1]).sum() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("rate", BANDS)
def test_the_bands_are_those_of_numpys_transform(rate):
    samples = NOISE + np.float32(0.1)
    windows = Framer(len(taper(rate)), rate // 100).push(samples).astype(float)
    spectra = np.fft.rfft((windows - windows.mean(axis=1, keepdims=True)) * taper(rate), fft_size(rate))
    mel = np.abs(spectra) ** 2 @ mel_weights(rate, BANDS[rate]).T
    decay = LEVEL_DECAY * np.arange(len(mel))
    level = np.maximum.accumulate(np.log(mel.sum(axis=1)) + decay) - decay
    expected = np.log(mel / np.exp(level)[:, None] + BAND_FLOOR)
    assert MelSpectrum(rate, BANDS[rate]).push(samples)[:, :-1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("gain", [1e-3, 32768])
def test_gain_cancels(gain):
    changed = MelSpectrum(16000, 64).push(NOISE * np.float32(gain))
    assert changed == pytest.approx(MelSpectrum(16000, 64).push(NOISE), abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_any_cut_gives_the_same_rows(seed):
    spectrum, cuts = MelSpectrum(16000, 64), np.sort(np.random.default_rng(seed).integers(0, 16000, 80))
    rows = np.concatenate([spectrum.push(piece) for piece in np.split(NOISE, cuts)])
    assert np.array_equal(rows, MelSpectrum(16000, 64).push(NOISE))


def test_digital_silence_is_finite_and_lets_the_level_fall():
    rows = MelSpectrum(16000, 64).push(np.concatenate([NOISE, np.zeros(8000, np.float32)]))
    assert np.isfinite(rows).all()
    assert rows[-1, -1] == pytest.approx(-LEVEL_DECAY, abs=1e-5)
