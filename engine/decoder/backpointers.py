"""The paths behind the search's tokens.

A backpointer says "from this frame the path is in this state and channel", or "here it completed this word", and
points to the one before it. Those that no token can reach are collected, so memory follows the live paths and not the
length of the stream.
"""

from typing import Final

import numpy as np

from stentor.engine.arrays import Ints, Records
from stentor.engine.decoder.topology import SILENCE
from stentor.engine.kernels.jit import inner_kernel, kernel

FEWEST_BACKPOINTERS: Final = 2048  # below this, backpointers are not worth collecting
LAST_FRAME: Final = 1 << 30  # backpointers count frames in 32 bits

BACKPOINTER = np.dtype(
    [
        ("parent", "i4"),
        ("frame", "i4"),
        ("state", "i4"),  # or ~arc for a completed word
        ("channel", "i4"),
        ("alternative", "i4"),  # of a word: a list of all the words that reached the same node on this frame
        ("score", "f4"),  # of a word: comparable with its alternatives'
    ]
)


@inner_kernel
def new_backpointer(status: Records, pool: Records, parent: int, state: int, channel: int, score: np.float32) -> int:
    index: int = status[0]["used"]
    status[0]["used"] += 1
    backpointer = pool[index]
    backpointer["parent"], backpointer["frame"], backpointer["state"], backpointer["channel"] = (
        parent,
        status[0]["frame"],
        state,
        channel,
    )
    backpointer["alternative"], backpointer["score"] = -1, score
    return index


@kernel
def with_room(pool: Records, needed: int) -> Records:
    if needed <= len(pool):
        return pool
    larger = np.empty(needed + needed // 2, pool.dtype)
    for index in range(len(pool)):
        larger[index] = pool[index]
    return larger


@kernel
def collect_backpointers(token_backpointers: Ints, status: Records, pool: Records) -> None:
    """Mark what the tokens can reach, then slide it down. Link 0, the root, never log_transitions."""
    now = status[0]
    places = np.full(now["used"], -1, np.int32)
    places[0] = 0
    for row in range(now["active"]):
        for channel in range(token_backpointers.shape[1]):
            _mark(pool, token_backpointers[row, channel], places)
    # Alternatives' own alternatives are let go: they would chain back to the start of the stream.
    for reached in np.flatnonzero(places == 0):
        alternative = pool[reached]["alternative"]
        while alternative >= 0 and places[alternative] < 0:
            _mark(pool, alternative, places)
            alternative = pool[alternative]["alternative"]
    live = 1
    for backpointer in range(1, now["used"]):
        if places[backpointer] == 0:
            places[backpointer], pool[live] = live, pool[backpointer]
            live += 1
    for backpointer in range(1, live):
        pool[backpointer]["parent"] = places[pool[backpointer]["parent"]]
        if pool[backpointer]["alternative"] >= 0:
            pool[backpointer]["alternative"] = places[pool[backpointer]["alternative"]]
    for row in range(now["active"]):
        for channel in range(token_backpointers.shape[1]):
            token_backpointers[row, channel] = places[token_backpointers[row, channel]]
    now["used"], now["collect_at"] = live, max(FEWEST_BACKPOINTERS, 3 * live)


@inner_kernel
def _mark(pool: Records, backpointer: int, places: Ints) -> None:
    while places[backpointer] < 0:
        places[backpointer], backpointer = 0, pool[backpointer]["parent"]


@inner_kernel
def is_speech(states: Records, pool: Records, backpointer: int) -> bool:
    return bool(pool[backpointer]["state"] >= 0 and states[pool[backpointer]["state"]]["unit"] != SILENCE)
