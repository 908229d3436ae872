"""Other deliveries of the same words, on the waveform: tempo, drawl, vocal-tract length, pitch and effort."""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft
import soxr
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.kernels.jit import kernel
from stentor.models.recipe.data.pack import RATE

HALF = 192  # samples between grains, which are twice as long
SEARCH = 96  # how far a grain may move to fit the one before it
WINDOW = np.hanning(2 * HALF + 1)[:-1].astype(np.float32)
HERTZ = scipy.fft.rfftfreq(2 * HALF, 1 / RATE)


class Delivery(NamedTuple):
    slowness: float = 1.0
    drawl: float = 0.0  # how much more the loudest sounds are drawn out
    formants: float = 1.0  # ratios of frequency
    pitch: float = 1.0
    effort_db: float = 0.0  # the rise of the upper formants in voiced sounds


def random_shout(rng: np.random.Generator, short: bool) -> Delivery:
    slowness, formants = np.exp(rng.uniform(-0.2, 0.25)), np.exp(rng.uniform(-0.12, 0.16))
    return Delivery(
        slowness, rng.uniform(0, 2.5 if short else 0.8), formants, rng.uniform(1.25, 2.1), rng.uniform(3, 16)
    )


def random_delivery(rng: np.random.Generator, short: bool) -> Delivery:
    formants, kind = np.exp(rng.uniform(-0.12, 0.16)), rng.random()
    if kind < (0.3 if short else 0.12):
        return random_shout(rng, short)
    if kind < (0.38 if short else 0.17):  # slow speech
        return Delivery(rng.uniform(1.3, 2.3), rng.uniform(0, 0.6), formants, formants)
    if kind < 0.75:
        return Delivery(np.exp(rng.uniform(-0.25, 0.3)), rng.uniform(0, 0.8) * short, formants, formants)
    return Delivery()


def delivered(samples: Floats, times: Doubles, how: Delivery) -> tuple[Floats, Doubles]:
    """The new samples, and where these `times`, in samples, have moved to."""
    if how == Delivery():
        return samples, times
    source = np.arange(0, len(samples) + HALF, HALF)
    loudness = np.abs(uniform_filter1d(np.abs(samples), 2 * HALF)).take(source, mode="clip")
    stretch = how.slowness * (1 + how.drawl * (loudness / (loudness.max() + 1e-9)) ** 1.5)
    target = HALF * (stretch.cumsum() - stretch[0])
    centres = np.interp(np.arange(0, target[-1], HALF), target, source)

    def grains_at(ratio: float) -> Floats:
        padded = np.pad(soxr.resample(samples, RATE * ratio, RATE, "MQ"), (HALF + SEARCH, 5 * HALF + SEARCH))
        return np.asarray(_grains(padded, (centres / ratio).astype(np.int64)) * WINDOW)

    grains = grains_at(how.formants)
    if how.pitch != how.formants:
        grains = _shouted(grains, grains_at(how.pitch), how.pitch / how.formants, how.effort_db)
    return (grains[1:, :HALF] + grains[:-1, HALF:]).ravel(), np.interp(times, source, target)


@kernel
def _grains(padded: Floats, centres: np.ndarray) -> Floats:
    """WSOLA (Verhelst and Roelands, 1993): each grain is the one near its centre that best continues the last."""
    grains, last = np.empty((len(centres), 2 * HALF), np.float32), SEARCH - HALF
    for number, centre in enumerate(centres):
        best, natural = -np.inf, padded[last + HALF : last + 2 * HALF]
        for start in range(centre, centre + 2 * SEARCH + 1):
            tried, match, power = padded[start : start + HALF], np.float32(0), np.float32(1e-12)
            for i in range(HALF):
                match, power = match + natural[i] * tried[i], power + tried[i] * tried[i]
            if match / np.sqrt(power) > best:
                best, last = match / np.sqrt(power), start
        grains[number] = padded[last : last + 2 * HALF]
    return grains


def _shouted(grains: Floats, raised: Floats, ratio: float, effort_db: float) -> Floats:
    """Under 4 kHz, voiced grains take the harmonics of the `raised` ones, and keep their own envelope, tilted."""
    spectra, harmonics = scipy.fft.rfft(grains), scipy.fft.rfft(raised)
    power = np.abs(spectra) ** 2
    voiced = power[:, HERTZ < 2500].sum(axis=1, keepdims=True) / (power.sum(axis=1, keepdims=True) + 1e-12)
    harmonics *= np.sqrt(power @ _smoother(3) / (np.abs(harmonics) ** 2 @ _smoother(round(3 * ratio)) + 1e-14))
    tilt = np.interp(HERTZ, (0, 400, 1200, 3500, 8000), (-0.5, 0, 0.8, 1, 0.3))
    spectra = np.where((voiced > 0.6) & (HERTZ < 4000), harmonics, spectra) * 10 ** (effort_db / 20 * voiced * tilt)
    return np.asarray(scipy.fft.irfft(spectra), np.float32)


@cache
def _smoother(bins: int) -> Floats:
    return np.asarray(gaussian_filter1d(np.eye(len(HERTZ), dtype=np.float32), bins))
