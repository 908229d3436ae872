"""Which arrivals live on as the next frame's tokens."""

from typing import Final

import numpy as np

from stentor.engine.arrays import Records
from stentor.engine.decoder.graph import GRAMMAR, OUTSIDE
from stentor.engine.decoder.tokens import LANES, NOTHING, Arrivals, Tokens
from stentor.engine.kernels.jit import inner_kernel
from stentor.engine.kernels.lanes import load, spread, store, where_greater

MAX_ACTIVE: Final = 1500  # states
HOPELESS_BEAMS: Final = 4  # the grammar is given up this many beams behind the filler


@inner_kernel
def histogram_beam(states: Records, arrivals: Arrivals) -> np.float32:
    """How far behind its branch's best a row may be, if at most MAX_ACTIVE are to survive."""
    count = arrivals.size[0]
    if count <= MAX_ACTIVE:
        return np.float32(np.inf)
    near, far = np.float32(0), np.float32(1024)
    for _ in range(20):
        middle, within = (near + far) / np.float32(2), 0
        for row in range(count):
            within += arrivals.tops[row] >= arrivals.best[states[arrivals.states[row]]["branch"]] - middle
        near, far = (near, middle) if within > MAX_ACTIVE else (middle, far)
    return near


@inner_kernel
def keep_survivors(
    states: Records,
    arrivals: Arrivals,
    narrowed_beam: np.float32,
    channels: int,
    tokens: Tokens,
    status: Records,
    pool: Records,
) -> None:
    now, kept, width = status[0], 0, len(arrivals.offer)
    best, beam = max(arrivals.best[GRAMMAR], arrivals.best[OUTSIDE]), min(now["beam"], narrowed_beam)
    if arrivals.best[GRAMMAR] < best - HOPELESS_BEAMS * now["beam"]:
        arrivals.best[GRAMMAR] = np.inf
    leading, leader, used, frame = NOTHING, 0, np.uint32(now["used"]), now["frame"]
    for row in range(arrivals.size[0]):
        state = arrivals.states[row]
        floor = arrivals.best[states[state]["branch"]] - beam
        if arrivals.tops[row] < floor or arrivals.tops[row] == NOTHING or kept == MAX_ACTIVE:
            continue
        tokens.states[kept] = state
        for lane in range(0, width, LANES):
            score = load(arrivals.scores, row * width + lane, LANES)
            backpointers = load(arrivals.backpointers, row * width + lane, LANES)
            least, kept_score = spread(floor, score), score - np.float32(best)
            store(tokens.scores, kept * width + lane, where_greater(least, score, spread(NOTHING, score), kept_score))
            store(
                tokens.backpointers,
                kept * width + lane,
                where_greater(least, score, spread(0, backpointers), backpointers),
            )
        for channel in range(channels):
            # Writing a backpointer that may not be needed is cheaper than a branch that cannot be predicted.
            backpointer, fresh = tokens.backpointers[kept, channel], pool[used]
            fresh["parent"], fresh["alternative"] = ~backpointer, -1
            fresh["frame"], fresh["state"], fresh["channel"] = frame, state, channel
            tokens.backpointers[kept, channel] = used if backpointer < 0 else backpointer
            used = np.uint32(used + (backpointer < 0))
        if arrivals.tops[row] > leading:
            leading, leader = arrivals.tops[row], kept
        kept += 1
    best_channel = 0
    for channel in range(channels):
        if tokens.scores[leader, channel] > tokens.scores[leader, best_channel]:
            best_channel = channel
    now["used"], now["best_state"], now["best_backpointer"] = (
        used,
        tokens.states[leader],
        tokens.backpointers[leader, best_channel],
    )
    now["active"] = kept
    now["frame"] += 1
    now["offset"] += best
