"""The paths behind the search's tokens.

A link says "from this frame the path is in this state and channel", or "here it completed this word", and points to
the link before it. Links that no token can reach are collected, so memory follows the live paths and not the length
of the stream.
"""

from typing import Final

import numpy as np

from stentor.engine.arrays import Ints, Records
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.model import SILENCE

FEWEST_LINKS: Final = 2048  # below this, links are not worth collecting
LAST_FRAME: Final = 1 << 30  # links count frames in 32 bits

LINK = np.dtype(
    [
        ("parent", "i4"),
        ("frame", "i4"),
        ("state", "i4"),  # or ~arc for a completed word
        ("channel", "i4"),
        ("rival", "i4"),  # of a word: a list of all the words that reached the same node on this frame
        ("score", "f4"),  # of a word: comparable with its rivals'
    ]
)


@inner_kernel
def new_link(status: Records, pool: Records, parent: int, state: int, channel: int, score: np.float32) -> int:
    index: int = status[0]["used"]
    status[0]["used"] += 1
    link = pool[index]
    link["parent"], link["frame"], link["state"], link["channel"] = parent, status[0]["frame"], state, channel
    link["rival"], link["score"] = -1, score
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
def collect_links(token_links: Ints, status: Records, pool: Records) -> None:
    """Mark what the tokens can reach, then slide it down. Link 0, the root, never moves."""
    now = status[0]
    places = np.full(now["used"], -1, np.int32)
    places[0] = 0
    for row in range(now["active"]):
        for channel in range(token_links.shape[1]):
            _mark(pool, token_links[row, channel], places)
    # Rivals' own rivals are let go: they would chain back to the start of the stream.
    for reached in np.flatnonzero(places == 0):
        rival = pool[reached]["rival"]
        while rival >= 0 and places[rival] < 0:
            _mark(pool, rival, places)
            rival = pool[rival]["rival"]
    live = 1
    for link in range(1, now["used"]):
        if places[link] == 0:
            places[link], pool[live] = live, pool[link]
            live += 1
    for link in range(1, live):
        pool[link]["parent"] = places[pool[link]["parent"]]
        if pool[link]["rival"] >= 0:
            pool[link]["rival"] = places[pool[link]["rival"]]
    for row in range(now["active"]):
        for channel in range(token_links.shape[1]):
            token_links[row, channel] = places[token_links[row, channel]]
    now["used"], now["collect_at"] = live, max(FEWEST_LINKS, 3 * live)


@inner_kernel
def _mark(pool: Records, link: int, places: Ints) -> None:
    while places[link] < 0:
        places[link], link = 0, pool[link]["parent"]


@inner_kernel
def is_speech(states: Records, pool: Records, link: int) -> bool:
    return bool(pool[link]["state"] >= 0 and states[pool[link]["state"]]["unit"] != SILENCE)
