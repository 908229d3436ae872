"""A phone model's units, and their scores in each channel."""

from typing import Final

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.decoder.tokens import LANES
from stentor.engine.decoder.topology import FILLER, SILENCE
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.kernels.lanes import largest, load, where_greater
from stentor.engine.neural.towers import SOUNDS, SPEECH, WORDS_OUTPUTS

BLANK: Final = FILLER + 1
FIRST_PHONE: Final = BLANK + 1
UNITS: Final = BLANK + SOUNDS

SPEECH_WEIGHT: Final = 0.5
SPEECH_LIMIT: Final = 2.0  # the most that a frame pays for being speech or silence against the network's word
STYLE_LIMIT: Final = 8.0


@kernel
def unit_scores(
    frames: Floats,
    weight: Floats,
    bias: Floats,
    sound_weights: Floats,
    offsets: Floats,
    blank_penalty: float,
    filler_penalty: float,
) -> Floats:
    """[frames, UNITS, channels]: a sound's log odds against the likeliest in that style, plus the style's, weighted.

    The filler is the free phone loop, folded into one state: it takes the likeliest sound, and pays for each phone.
    A row of `frames` starts with the words tower's outputs, and then the style tower's.
    """
    channels = len(bias)
    scores = np.empty((len(frames), UNITS, channels), np.float32)
    sounds, styles = np.empty(SOUNDS, np.float32), np.empty(channels, np.float32)
    for t in range(len(frames)):  # iterating over the rows themselves would keep the loops from being vectorised
        frame, voice = frames[t], frames[t, WORDS_OUTPUTS:]
        for style in range(channels):
            logit = bias[style]
            for i in range(weight.shape[1]):
                logit += weight[style, i] * voice[i]
            styles[style] = logit
        top = styles.max()
        speech = np.float32(min(max(frame[SPEECH] * SPEECH_WEIGHT, -SPEECH_LIMIT), SPEECH_LIMIT))
        likeliest, highest = 0, frame[0] - np.float32(blank_penalty)
        for sound in range(1, SOUNDS):
            if frame[sound] > highest:
                likeliest, highest = sound, frame[sound]

        for style in range(channels):
            for sound in range(SOUNDS):
                sounds[sound] = frame[sound] + offsets[style, sound]
            sounds[0] -= blank_penalty
            blank, phone = sounds[0], _largest_phone(sounds)
            best, odds = max(blank, phone), max(styles[style] - top, np.float32(-STYLE_LIMIT))
            spoken = min(speech, np.float32(0)) - best
            scores[t, SILENCE, style] = blank - best - max(speech, 0)
            scores[t, FILLER, style] = max(blank, phone - filler_penalty) + spoken + sound_weights[likeliest] * odds
            for sound in range(SOUNDS):
                scores[t, BLANK + sound, style] = sounds[sound] + spoken + sound_weights[sound] * odds
    return scores


@inner_kernel
def _largest_phone(sounds: Floats) -> np.float32:
    """By whole vectors, of which the last overlaps: the compiler would take the floats one at a time."""
    top = load(sounds, SOUNDS - LANES, LANES)
    for first in range(1, SOUNDS - LANES, LANES):
        some = load(sounds, first, LANES)
        top = where_greater(some, top, some, top)
    return np.float32(largest(top))
