"""A small network that names the sound in a frame of a whole-word model's features, whoever is speaking.

It knows none of the user's words, and runs only when an utterance ends.
"""

from dataclasses import dataclass
from typing import Final

import numpy as np

from stentor.engine.arrays import Floats

# Stored models depend on every constant here.
QUIET: Final = 3 * 39  # before it come the start, middle and end of each English phone
NOISE: Final = QUIET + 1
SOUNDS: Final = NOISE + 1
CONTEXT: Final = np.array([-10, -6, -3, 0, 3, 6, 10])  # the frames that make one input
STRIDE: Final = 2  # frames that share one output


@dataclass(frozen=True, eq=False)
class SoundNetwork:
    """Each layer is [inputs + 1, outputs], with the bias last."""

    first: Floats
    second: Floats
    last: Floats

    def probabilities(self, features: Floats) -> Floats:
        """[frames / STRIDE, rounded up, SOUNDS]. The first and last frames stand in for those beyond them."""
        centres = np.arange(0, len(features), STRIDE)
        values = features.take(centres[:, None] + CONTEXT, axis=0, mode="clip").reshape(len(centres), -1)
        for layer in (self.first, self.second):
            values = np.maximum(values @ layer[:-1] + layer[-1], 0)
        logits = values @ self.last[:-1] + self.last[-1]
        shares = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))  # short of slow denormals
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))
