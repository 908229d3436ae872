"""The second pass's network: a small tower of our own on the frozen encoder."""

from typing import Final

import numpy as np

from stentor.engine.arrays import Floats, Records, records
from stentor.engine.neural.encoder import HOP, RECEPTIVE_FIELD, WIDTH, Encoder
from stentor.engine.neural.tower import Tower
from stentor.engine.neural.towers import RATE, SOUNDS, STEP

FRAME_SAMPLES: Final = round(RATE * STEP)
DEPTHS: Final = (5, 7)  # the encoder's layers that the head reads; the eighth and last measures no better
HEAD_INPUTS: Final = len(DEPTHS) * WIDTH
# `edges` are the logits that a phone here would be the first, and the last, of its word.
HEAD_FRAME: Final = np.dtype([("sounds", "f4", (SOUNDS,)), ("speech", "f4"), ("edges", "f4", (2,))])
HEAD_OUTPUTS: Final = HEAD_FRAME.itemsize // 4
PEAK: Final = 0.5


def encoded(encoder: Encoder, samples: Floats) -> Floats:
    """[frames, HEAD_INPUTS], at the first pass's frames. Gain cancels, and a few huge dimensions are compressed."""
    scaled = np.pad(samples * np.float32(PEAK / (np.abs(samples).max() + 1e-9)), (0, RECEPTIVE_FIELD // 2))
    rows = np.arcsinh(3 * np.hstack(encoder.states(scaled, DEPTHS)))
    centres = FRAME_SAMPLES * (np.arange(len(samples) // FRAME_SAMPLES) + 0.5)
    places = np.clip((centres - RECEPTIVE_FIELD / 2) / HOP, 0, len(rows) - 1.001)
    below = places.astype(int)
    return np.asarray(rows[below] + (rows[below + 1] - rows[below]) * (places - below).astype(np.float32)[:, None])


def head_frames(encoder: Encoder, head: Tower, samples: Floats) -> Records:
    """One HEAD_FRAME for each frame of the samples, which must hold at least two."""
    states = np.pad(encoded(encoder, samples), ((0, head.delay), (0, 0)))
    return records(
        [head.run(4 * states - 8, head.memory(), 0)[head.delay :]], HEAD_FRAME
    )  # a tower undoes this scaling
