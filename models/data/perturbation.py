"""Altered copies of recordings, so that a model meets more voices, microphones and rooms than its manifest has."""

import numpy as np
import soxr

from stentor.engine.arrays import Floats
from stentor.models.data.nonspeech import coloured_noise

LARGEST_SPEED_CHANGE = 0.18
LARGEST_TILT = 0.5
SIGNAL_TO_NOISE = (9.0, 45.0)  # dB, from the loudest 30 ms
ADDED_SILENCE = 0.25  # seconds at each end


def perturbed(samples: Floats, rate: int, random: np.random.Generator) -> Floats:
    """Faster or slower, brighter or duller, and in noise."""
    speed = 1 + random.uniform(-LARGEST_SPEED_CHANGE, LARGEST_SPEED_CHANGE)
    altered = soxr.resample(np.pad(samples, round(ADDED_SILENCE * rate)), rate * speed, rate)
    altered[1:] += random.uniform(-LARGEST_TILT, LARGEST_TILT) * altered[:-1]
    window = round(0.03 * rate)
    loudest = altered[: len(altered) // window * window].reshape(-1, window).std(axis=1).max()
    noise = loudest * 10 ** (-random.uniform(*SIGNAL_TO_NOISE) / 20) * coloured_noise(len(altered), rate, random)
    return np.asarray(altered + noise, np.float32)
