"""How likely a phone model's words are to be right: a tiny network over how well the path fits the frames."""

from dataclasses import dataclass
from typing import Final

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.kernels.jit import kernel
from stentor.engine.model import Heard
from stentor.engine.neural.towers import SOUNDS, SPEECH
from stentor.engine.neural.units import BLANK

FEATURES: Final = 16
LARGEST_LEAD: Final = 12.0


@dataclass(frozen=True, eq=False)
class Confidence:
    hidden: Floats  # [FEATURES + 1, width], the bias last
    output: Floats  # [width + 1], the bias last

    def __call__(self, features: Doubles) -> Doubles:
        logits = np.tanh(features @ self.hidden[:-1] + self.hidden[-1]) @ self.output[:-1] + self.output[-1]
        return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def fit_features(heard: Heard) -> Doubles:
    """[1 + words, FEATURES]: the whole utterance, then each word."""
    spans = np.array([(0, len(heard.units)), *((word.first, word.stop) for word in heard.words)], np.int32)
    return _fit_features(heard.frames, heard.units, spans, min(heard.lead, LARGEST_LEAD), heard.spotted)


@kernel
def _fit_features(frames: Floats, units: Ints, spans: Ints, lead: float, spotted: bool) -> Doubles:
    """A frame's gap is how far the path's sound falls short of the likeliest, which a free phone loop would take."""
    gaps, fits, doubts = np.empty(len(units)), np.empty(len(units)), np.empty(len(units))
    for t in range(len(units)):
        best, total = frames[t, :SOUNDS].max(), np.float32(0)
        for sound in range(SOUNDS):
            total += np.exp(frames[t, sound] - best)
        gaps[t], doubts[t] = best - frames[t, max(0, units[t] - BLANK)], np.log(total)
        fits[t] = -gaps[t] - doubts[t]

    features, worst_word = np.zeros((len(spans), FEATURES)), 0.0
    for row in range(len(spans) - 1, -1, -1):
        first, stop = spans[row]
        phones, wrong, missed, doubt, speech, worst_gap, unsure, least_sure = 0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        peak, good, spoken = -np.inf, 0.0, 0
        for t in range(first, stop):
            doubt, worst_gap, spoken = doubt + doubts[t], max(worst_gap, gaps[t]), spoken + (units[t] >= BLANK)
            if units[t] <= BLANK:
                missed += gaps[t]
                continue
            wrong, peak = wrong + gaps[t], max(peak, fits[t])
            if t + 1 == stop or units[t + 1] != units[t]:
                phones, unsure, least_sure, good = (
                    phones + 1,
                    unsure - peak,
                    max(least_sure, -peak),
                    good + np.exp(peak),
                )
                speech, peak = speech + min(frames[t, SPEECH], 6.0), -np.inf
        count = max(1, phones)
        worst_word = max(worst_word, (wrong + missed) / count) if row else worst_word
        features[row] = (
            np.log(count),
            np.log1p(wrong / count),
            np.log1p(missed / count),
            np.log1p(wrong + missed),
            np.log1p(worst_gap),
            np.log1p(unsure / count),
            np.log1p(least_sure),
            good / count,
            np.log1p(doubt / count),
            speech / count / 6,
            np.log1p(spoken / count),
            np.log1p(lead),
            np.log(len(spans) - 1.0),
            0.0,
            1.0 if row else 0.0,
            1.0 if spotted else 0.0,
        )
        features[row, 13] = 0.0 if row else np.log1p(worst_word)
    features[1:, 13] = features[0, 1] + features[0, 2]  # a word is likelier in an utterance that fits
    return features
