"""What the words tower's phones tell of any speech: how many syllables it has, and whether it is speech at all."""

import numpy as np
from scipy.special import softmax

from stentor.engine.arrays import Floats
from stentor.engine.text.lexicon import PHONES, VOWELS

LEAST_CHANCE = 0.3  # of all vowels together: in unclear speech, each alone loses to the blank
SURE_PHONE = 0.9
MOST_IN_A_CRY = 4  # syllables
_IS_VOWEL = np.array([False, *(phone in VOWELS for phone in PHONES)])


def count_syllables(sounds: Floats) -> int:
    """From [frames, SOUNDS] logits. A run of frames with the same likeliest vowel is one."""
    chances = softmax(sounds, axis=1) * _IS_VOWEL
    vowels = np.where(chances.sum(axis=1) > LEAST_CHANCE, chances.argmax(axis=1), 0)
    return int(np.count_nonzero(vowels[np.diff(vowels, prepend=0) != 0]))


def is_articulate(sounds: Floats) -> bool:
    """A siren passes for a run of doubtful vowels. Speech has some sure phone, unless it is a cry of few syllables."""
    return bool(softmax(sounds, axis=1)[:, 1:].max() > SURE_PHONE) or count_syllables(sounds) <= MOST_IN_A_CRY
