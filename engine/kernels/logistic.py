"""From log odds to probabilities."""

import numpy as np
from numpy.typing import ArrayLike

from stentor.engine.arrays import Doubles, Floats


def sigmoid(logits: ArrayLike) -> Doubles:
    return np.asarray(0.5 + 0.5 * np.tanh(np.multiply(logits, 0.5)))


def softmax(logits: Floats | Doubles) -> Doubles:
    odds: Doubles = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=float)
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds
