"""Neighbouring frames for a filter that runs on a stream."""

import numpy as np

from stentor.engine.arrays import Floats


class Context:
    """Puts the last `frames` rows in front of each new block. The stream starts after endless copies of `blank`."""

    def __init__(self, frames: int, blank: Floats) -> None:
        self._held = np.tile(blank, (frames, 1))

    def push(self, rows: Floats) -> Floats:
        joined = np.concatenate((self._held, rows))
        self._held = joined[len(rows) :].copy()
        return joined
