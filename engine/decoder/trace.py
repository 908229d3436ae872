"""The stress trace: each frame's channel on the best path, and each style's probability."""

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints, Records
from stentor.engine.decoder.backpointers import is_speech
from stentor.engine.decoder.topology import SILENCE
from stentor.engine.kernels.jit import inner_kernel

TEN_THOUSANDTHS = np.arange(10_001) / 10_000  # fast-math division would leave long tails of digits in the JSON


@inner_kernel
def gather_evidence(by_channel: Floats, states: Records, evidence: Doubles, status: Records) -> None:
    """A fading sum of how well each channel fits the best path's speech; the last element counts the frames."""
    if states[status[0]["best_state"]]["unit"] == SILENCE:
        return
    top, decay = np.float32(-np.inf), status[0]["trace_decay"]
    for channel in range(len(by_channel)):
        top = max(top, by_channel[channel])
    for channel in range(len(by_channel)):
        evidence[channel] = evidence[channel] * decay + max(by_channel[channel] - top, -status[0]["beam"])
    evidence[-1] = evidence[-1] * decay + 1


@inner_kernel
def commit(
    states: Records,
    stressed: Doubles,
    evidence: Doubles,
    status: Records,
    pool: Records,
    lag: int,
    first: int,
    path: Ints,
    styles: Doubles,
    levels: Doubles,
) -> None:
    """Trace the frames that are now `lag` or more behind, along the best path. Row 0 is frame `first`."""
    now, channels = status[0], len(stressed)
    backpointer, top = now["best_backpointer"], -np.inf
    for channel in range(channels):
        top = max(top, evidence[channel])
    scale = now["trace_scale"] / (evidence[-1] + now["trace_prior"])
    for frame in range(now["frame"] - lag - 1, now["traced"] - 1, -1):
        while pool[backpointer]["frame"] > frame:
            backpointer = pool[backpointer]["parent"]
        row, speech, total, level = frame - first, is_speech(states, pool, backpointer), 0.0, 0.0
        for channel in range(channels):
            styles[row, channel] = np.exp((evidence[channel] - top) * scale) if speech else 1.0
            total += styles[row, channel]
        for channel in range(channels):
            level += styles[row, channel] * stressed[channel] / total
            styles[row, channel] = TEN_THOUSANDTHS[int(styles[row, channel] / total * 10_000 + 0.5)]
        path[row] = pool[backpointer]["channel"] if speech else -1
        levels[row] = TEN_THOUSANDTHS[int(level * 10_000 + 0.5)] if speech else 0.0
    now["traced"] = max(now["traced"], now["frame"] - lag)
