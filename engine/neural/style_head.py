"""A phone model's style channels, as a linear map from its style tower's outputs."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.model import Heard
from stentor.engine.neural.towers import SPEECH, STEP, VOICE


@dataclass(frozen=True, eq=False)
class StyleHead:
    names: tuple[str, ...]
    stressed: tuple[str, ...]
    weight: Floats  # [styles, tower outputs]; with the bias, gives calibrated logits from an utterance's mean
    bias: Floats

    def probabilities(self, heard: Heard, baseline: Floats | None = None) -> Doubles:
        """`baseline` corrects the tower's own style logits for one speaker. A user's own styles ignore it."""
        mean = heard_voice(heard)[0][: self.weight.shape[1]].copy()
        if baseline is not None and not self.weight[:, len(baseline) :].any():
            mean[: len(baseline)] -= baseline
        return softmax(self.weight @ mean + self.bias)


def softmax(logits: Floats | Doubles) -> Doubles:
    odds: Doubles = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=float)
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def pooled(frames: Floats) -> tuple[Floats, float]:
    """The mean voice columns of speech frames (zeros if there are none), and their length in seconds."""
    return frames[:, VOICE:].sum(axis=0) / np.float32(max(len(frames), 1)), len(frames) * STEP


def spoken(frames: Floats) -> Floats:
    """The speech frames of a clip that has not been decoded."""
    return frames[frames[:, SPEECH] > 0]


def heard_voice(heard: Heard) -> tuple[Floats, float]:
    if "voice" not in heard.notes:  # the speaker and the style both ask
        heard.notes["voice"] = pooled(heard.frames[heard.channels >= 0])
    return cast(tuple[Floats, float], heard.notes["voice"])
