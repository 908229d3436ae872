"""Synthetic sirens and alarms. Their high, gliding harmonics are much like a scream's."""

import numpy as np

from stentor.engine.arrays import Floats
from stentor.models.recipe.data.pack import RATE


def siren(rng: np.random.Generator, length: int) -> Floats:
    """A wail, a yelp, two tones or a sweep, with a peak of 1."""
    cycles = np.exp(rng.uniform(-1.8, 2)) * np.arange(length) / RATE + rng.random()
    swell = np.sin(2 * np.pi * cycles)
    contour = (swell, np.tanh(30 * swell), 2 * (cycles % 1) - 1, 4 * np.abs(cycles % 1 - 0.5) - 1)[rng.integers(4)]
    hertz = np.exp(rng.uniform(5.8, 7.2)) * 2 ** (rng.uniform(0.05, 0.8) * contour)
    phase = (2 * np.pi * (np.cumsum(hertz) / RATE % 1)).astype(np.float32)
    sound, slope = np.zeros(length, np.float32), rng.uniform(0, 2)
    for harmonic in range(1, int(rng.integers(2, 12)), int(rng.choice((1, 1, 2)))):
        sound += rng.uniform(0.2, 1) / harmonic**slope * np.sin(harmonic * phase) * (harmonic * hertz < RATE / 2)
    if rng.random() < 0.2:
        sound *= cycles % 1 < rng.uniform(0.4, 0.9)
    return np.asarray(sound / (np.abs(sound).max() + 1e-9), np.float32)
