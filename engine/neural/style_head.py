"""A phone model's style channels, as a linear map from its style tower's outputs."""

from dataclasses import dataclass

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Records
from stentor.engine.decoder.hypothesis import Hypothesis
from stentor.engine.kernels.logistic import softmax
from stentor.engine.neural.towers import STEP


@dataclass(frozen=True, eq=False)
class StyleHead:
    names: tuple[str, ...]
    stressed: tuple[str, ...]
    weight: Floats  # [styles, tower outputs]; with the bias, gives calibrated logits from an utterance's mean
    bias: Floats

    def probabilities(self, hypothesis: Hypothesis, baseline: Floats | None = None) -> Doubles:
        """`baseline` corrects the tower's own style logits for one speaker. A user's own styles ignore it."""
        mean = pooled_speech(hypothesis)[0][: self.weight.shape[1]]
        if baseline is not None and not self.weight[:, len(baseline) :].any():
            mean[: len(baseline)] -= baseline
        return softmax(self.weight @ mean + self.bias)


def pooled(frames: Records) -> tuple[Floats, float]:
    """The mean `voice` of speech frames (zeros if there are none), and their length in seconds."""
    return frames["voice"].sum(axis=0) / np.float32(max(len(frames), 1)), len(frames) * STEP


def spoken(frames: Records) -> Records:
    """The speech frames of a clip that has not been decoded."""
    return frames[frames["speech"] > 0]


def pooled_speech(hypothesis: Hypothesis) -> tuple[Floats, float]:
    return pooled(hypothesis.frames.take(hypothesis.speech))
