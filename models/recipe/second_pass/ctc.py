"""CTC's forward-backward pass. Unlike torch's, it tells which of a transcript's phones each frame belongs to."""

import numpy as np

from stentor.engine.arrays import Floats, Ints
from stentor.engine.kernels.jit import kernel


@kernel
def ctc_targets(odds: Floats, phones: Ints, initial: np.ndarray, lengths: Ints) -> tuple[Floats, Floats]:
    """Given each transcript: every symbol's posterior at each frame, and that of a word's first and last phones.

    `odds` is [examples, frames, symbols], and `lengths` has each example's numbers of frames and of phones.
    An example that is too short for its phones gets zeros.
    """
    symbols, edges = np.zeros_like(odds), np.zeros((*odds.shape[:2], 2), np.float32)
    for n in range(len(odds)):
        frames, count = lengths[n]
        labels = np.zeros(2 * count + 1, np.int32)
        labels[1::2] = phones[n, :count]
        forward = _sweep(odds[n, :frames], labels)
        backward = _sweep(odds[n, :frames][::-1].copy(), labels[::-1].copy())
        for t in range(frames):
            shares = forward[t] * backward[frames - 1 - t, ::-1] * odds[n, t][labels]
            shares /= shares.sum() + 1e-300
            for state in range(len(labels)):
                symbols[n, t, labels[state]] += shares[state]
            for phone in range(count):
                edges[n, t, 0] += shares[2 * phone + 1] * initial[n, phone]
                edges[n, t, 1] += shares[2 * phone + 1] * (phone + 1 == count or initial[n, phone + 1])
    return symbols, edges


@kernel
def _sweep(odds: Floats, labels: Ints) -> np.ndarray:
    """[frames, states]: the odds of arriving in each state, before its own emission, up to a factor for each frame."""
    arriving = np.zeros((len(odds), len(labels)))
    arriving[0, :2] = 1
    for t in range(1, len(odds)):
        left = arriving[t - 1] * odds[t - 1][labels]
        left /= left.sum()
        for state in range(len(labels)):
            arriving[t, state] = left[state] + (left[state - 1] if state else 0.0)
            if state > 1 and labels[state] != labels[state - 2]:
                arriving[t, state] += left[state - 2]
    return arriving
