"""Where the speaker changes in a stretch of speech.

The speech is cut into short blocks. At each boundary, the speech before it (L) and after it (R) are scored against
each other and against the known voices k, whose priors are p[k], with p[new] for a voice not yet heard:

    same      = sum_k p[k] exp(s(L, k) + (1 - w) s(R, k) + w s(L, R)) + p[new] exp(s(L, R))
    different = sum_{j != k} p[j] p[k] exp(s(L, j) + s(R, k)), where s(., new) = 0, and two new voices may differ

The evidence for a change is log(different / same), for the best of several lengths of R, since a turn may be short.
Without w, a voice that had once taken in two people would hide every later change between them.
"""

import math
from typing import Final

import numpy as np

from stentor.engine.arrays import Doubles, Flags, Floats, Ints
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.neural.speaker_space import COHORT, NARROWNESS, NOISE, SECONDS, STRAIN, normalize, score

BLOCK: Final = 4  # frames
# In seconds of speech.
BEFORE: Final = 4.0
AFTER: Final = (0.6, 1.3, 3.0)
SHORTEST: Final = 0.24  # turn
BRIEF_SECONDS: Final = 1.5  # a side shorter than this must be set apart by a pause, or be all the clearer
CLEAR_PAUSE: Final = 0.24
DIRECT_SHARE: Final = 0.6  # w, once both sides have so many seconds
DIRECT_SECONDS: Final = 2.0


@kernel
def blocks_of(statistics: Floats, step: float) -> tuple[Floats, Floats, Floats, Ints]:
    """Runs of up to BLOCK frames whose last column is set: their means and seconds, the pause and cut before."""
    count, width = 0, statistics.shape[1] - 2
    firsts, stops = np.empty(len(statistics), np.int32), np.empty(len(statistics), np.int32)
    for t in range(len(statistics)):
        if statistics[t, width + 1]:
            if count == 0 or stops[count - 1] < t or t - firsts[count - 1] == BLOCK:
                firsts[count], count = t, count + 1
            stops[count - 1] = t + 1
    means, cuts = np.zeros((count, width), np.float32), np.empty(count, np.int32)
    seconds, pauses = np.empty(count, np.float32), np.empty(count, np.float32)
    for block in range(count):
        first, stop, before = firsts[block], stops[block], stops[block - 1] if block else firsts[0]
        seconds[block], pauses[block], cuts[block] = (
            (stop - first) * step,
            (first - before) * step,
            (before + first) // 2,
        )
        share = np.float32(1 / (stop - first))
        for t in range(first, stop):
            for i in range(width):
                means[block, i] += share * statistics[t, i]
    return means, seconds, pauses, cuts


@kernel
def change_odds(
    blocks: Floats,
    is_tried: Flags,
    pauses: Floats,
    pause_odds: float,
    brief_odds: float,
    voices: Floats,
    priors: Doubles,
    values: int,
    weight: float,
    calibration: Floats,
) -> Doubles:
    """Log odds at the boundary before each block that `is_tried`, and -inf at the rest. The blocks' points add up."""
    count, width, known = len(blocks), blocks.shape[1], len(voices)
    sums = np.zeros((count + 1, width), np.float32)
    for block in range(count):
        seconds = blocks[block, SECONDS]
        for i in range(width):
            sums[block + 1, i] = sums[block, i] + seconds * blocks[block, i]
        sums[block + 1, SECONDS] = sums[block, SECONDS] + seconds
    left, right = np.empty(width, np.float32), np.empty(width, np.float32)
    scratch, before, evidence = np.empty(len(calibration), np.float32), np.empty(known), np.full(count, -np.inf)
    for boundary in range(1, count):
        now, first, pause = sums[boundary, SECONDS], 0, min(pauses[boundary] / CLEAR_PAUSE, 1)
        if not is_tried[boundary] or min(now, sums[count, SECONDS] - now) < SHORTEST:
            continue
        while now - sums[first, SECONDS] > BEFORE:
            first += 1
        _window(sums, first, boundary, values, weight, left)
        total = priors[known]
        for k in range(known):
            before[k] = priors[k] * math.exp(score(left, voices[k], values, calibration, scratch))
            total += before[k]
        stop = boundary
        for length in AFTER:
            if stop == count:
                break
            while stop < count and sums[stop, SECONDS] - now < length:
                stop += 1
            _window(sums, boundary, stop, values, weight, right)
            direct = math.exp(score(right, left, values, calibration, scratch))
            share = DIRECT_SHARE * min(min(left[SECONDS], right[SECONDS]) / DIRECT_SECONDS, 1) ** 2
            same, different = priors[known] * direct, priors[known] * total
            for k in range(known):
                after = math.exp(score(right, voices[k], values, calibration, scratch))
                same += before[k] * after ** (1 - share) * direct**share
                different += max(total - before[k], priors[known]) * priors[k] * after
            brevity = max(1 - min(left[SECONDS], right[SECONDS]) / BRIEF_SECONDS, 0) * (1 - pause)
            odds = math.log(different / same) + pause * pause_odds + brevity * brief_odds
            evidence[boundary] = max(evidence[boundary], odds)
    return evidence


@inner_kernel
def _window(sums: Floats, first: int, stop: int, values: int, weight: float, point: Floats) -> None:
    for i in range(len(point)):
        point[i] = sums[stop, i] - sums[first, i]
    for column in (STRAIN, COHORT, NARROWNESS, NOISE):
        point[column] /= point[SECONDS]
    normalize(point, values, weight)
