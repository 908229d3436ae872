"""Counting syllables by the vowels that the words tower hears."""

import numpy as np
from scipy.special import softmax

from stentor.engine.arrays import Floats
from stentor.engine.text.lexicon import PHONES, VOWELS

LEAST_CHANCE = 0.3  # of all vowels together: in unclear speech, each alone loses to the blank
_IS_VOWEL = np.array([False, *(phone in VOWELS for phone in PHONES)])


def count_syllables(sounds: Floats) -> int:
    """From [frames, SOUNDS] logits. A run of frames with the same likeliest vowel is one."""
    chances = softmax(sounds, axis=1) * _IS_VOWEL
    vowels = np.where(chances.sum(axis=1) > LEAST_CHANCE, chances.argmax(axis=1), 0)
    return int(np.count_nonzero(vowels[np.diff(vowels, prepend=0) != 0]))
