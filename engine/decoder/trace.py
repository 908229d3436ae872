"""The stress trace: the Viterbi recursion across the lattice's channels, along the best path's states.

    evidence[j] = max over i of (decay * evidence[i] + log_transitions[i, j]) + this frame's score in channel j

The past fades, so that an utterance's probabilities do not sharpen with its length. One vector of logits gives a
frame's channel, its probabilities and its level, so the three cannot disagree.
"""

from typing import Final

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints, Records
from stentor.engine.decoder.backpointers import is_speech
from stentor.engine.decoder.topology import FILLER, SILENCE, Tracing
from stentor.engine.kernels.jit import inner_kernel

TEN_THOUSANDTHS = np.arange(10_001) / 10_000  # fast-math division would leave long tails of digits in the JSON

# The rows of a trace's table, and of its evidence.
STRESSED: Final = 0
BIAS: Final = 1
FIRST_TRANSITIONS: Final = 2
HELD: Final = 0
FRESH: Final = 1


def trace_table(tracing: Tracing, stressed: Doubles) -> Doubles:
    """[2 + channels, channels], in logits."""
    channels = len(stressed)
    table = np.full((FIRST_TRANSITIONS + channels, channels), -np.inf)
    table[STRESSED], table[BIAS] = stressed, tracing.bias
    if tracing.log_transitions is None:
        np.fill_diagonal(table[FIRST_TRANSITIONS:], 0)
    else:
        table[FIRST_TRANSITIONS:] = tracing.scale * tracing.log_transitions
    return table


@inner_kernel
def gather_evidence(frame: Floats, states: Records, table: Doubles, evidence: Doubles, status: Records) -> None:
    """One step of the recursion. Silence leaves the evidence as it is."""
    now, channels = status[0], table.shape[1]
    unit = states[now["best_state"]]["unit"]
    if unit == SILENCE:
        return
    own_top = filler_top = np.float32(-np.inf)
    for channel in range(channels):
        own_top, filler_top = max(own_top, frame[unit, channel]), max(filler_top, frame[FILLER, channel])
    top, floor = -np.inf, -now["trace_limit"]
    for channel in range(channels):
        best = -np.inf
        for before in range(channels):
            best = max(best, now["trace_decay"] * evidence[HELD, before] + table[FIRST_TRANSITIONS + before, channel])
        best += now["trace_scale"] * max(frame[unit, channel] - own_top, floor)
        best += now["trace_filler_scale"] * max(frame[FILLER, channel] - filler_top, floor)
        evidence[FRESH, channel], top = best, max(top, best)
    for channel in range(channels):
        evidence[HELD, channel] = evidence[FRESH, channel] - top
    now["trace_frames"] = now["trace_frames"] * now["trace_decay"] + 1


@inner_kernel
def commit(
    states: Records,
    table: Doubles,
    evidence: Doubles,
    status: Records,
    pool: Records,
    lag: int,
    first: int,
    path: Ints,
    styles: Doubles,
    levels: Doubles,
) -> None:
    """Trace the frames that are now `lag` or more behind. The best path tells their speech. Row 0 is frame `first`."""
    now, channels = status[0], table.shape[1]
    backpointer, leader, scale = now["best_backpointer"], 0, 1 / (now["trace_frames"] + now["trace_prior"])
    for channel in range(channels):
        evidence[FRESH, channel] = evidence[HELD, channel] * scale + table[BIAS, channel]
        leader = channel if evidence[FRESH, channel] > evidence[FRESH, leader] else leader
    for frame in range(now["frame"] - lag - 1, now["traced"] - 1, -1):
        while pool[backpointer]["frame"] > frame:
            backpointer = pool[backpointer]["parent"]
        row, speech, total, level = frame - first, is_speech(states, pool, backpointer), 0.0, 0.0
        for channel in range(channels):
            styles[row, channel] = np.exp(evidence[FRESH, channel] - evidence[FRESH, leader]) if speech else 1.0
            total += styles[row, channel]
        for channel in range(channels):
            level += styles[row, channel] * table[STRESSED, channel] / total
            styles[row, channel] = TEN_THOUSANDTHS[int(styles[row, channel] / total * 10_000 + 0.5)]
        path[row] = leader if speech else -1
        levels[row] = TEN_THOUSANDTHS[int(level * 10_000 + 0.5)] if speech else 0.0
    now["traced"] = max(now["traced"], now["frame"] - lag)
