"""A phone model's units, and their scores in each channel."""

from typing import Final

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.decoder.topology import FILLER, SILENCE
from stentor.engine.kernels.jit import kernel
from stentor.engine.neural.towers import SOUNDS

BLANK: Final = FILLER + 1
FIRST_PHONE: Final = BLANK + 1
UNITS: Final = BLANK + SOUNDS

SPEECH_WEIGHT: Final = 0.5
SPEECH_LIMIT: Final = 2.0  # the most that a frame pays for being speech or silence against the network's word
STYLE_LIMIT: Final = 8.0


@kernel
def unit_scores(
    logits: Floats,
    speech_logits: Floats,
    voices: Floats,
    weight: Floats,
    bias: Floats,
    unit_weights: Floats,
    blank_penalty: float,
    filler_penalty: float,
) -> Floats:
    """[frames, UNITS, channels]: a sound's log odds against the frame's likeliest, plus a style's, weighted.

    The filler is the free phone loop, folded into one state: it takes the likeliest sound, and pays for each phone.
    """
    scores = np.empty((len(logits), UNITS, len(bias)), np.float32)
    sounds, styles = np.empty(UNITS, np.float32), np.empty(len(bias), np.float32)
    for t in range(len(logits)):  # iterating over the rows themselves would keep the loops from being vectorised
        frame = logits[t]
        blank, phone = frame[0] - blank_penalty, frame[1:].max()
        best, speech = max(blank, phone), min(max(speech_logits[t] * SPEECH_WEIGHT, -SPEECH_LIMIT), SPEECH_LIMIT)
        spoken = min(speech, 0) - best
        sounds[SILENCE] = blank - best - max(speech, 0)
        sounds[FILLER] = max(blank, phone - filler_penalty) + spoken
        sounds[BLANK] = blank + spoken
        for sound in range(1, SOUNDS):
            sounds[BLANK + sound] = frame[sound] + spoken

        voice = voices[t]
        for style in range(len(bias)):
            logit = bias[style]
            for i in range(weight.shape[1]):
                logit += weight[style, i] * voice[i]
            styles[style] = logit
        top = styles.max()
        for style in range(len(bias)):
            odds = max(styles[style] - top, np.float32(-STYLE_LIMIT))
            for unit in range(UNITS):
                scores[t, unit, style] = sounds[unit] + unit_weights[unit] * odds
    return scores
