"""When the search hands back to its caller."""

from typing import Final

import numpy as np

from stentor.engine.arrays import Records
from stentor.engine.decoder.backpointers import LAST_FRAME, is_speech
from stentor.engine.decoder.graph import FIRST_WORD_ARC
from stentor.engine.kernels.jit import inner_kernel

DRAINED: Final = 0  # the scores ran out
CHANGED: Final = 1  # there may be a new partial result
ENDPOINT: Final = 2


@inner_kernel
def review(states: Records, status: Records, pool: Records) -> int:
    """Has the best path ended an utterance, or changed in a way that the caller wants to hear of?"""
    now = status[0]
    link, quiet_since = now["best_link"], now["frame"]
    while link and not is_speech(states, pool, link):
        link, quiet_since = pool[link]["parent"], pool[link]["frame"]
    if link and now["frame"] - quiet_since >= max(1, states[now["best_state"]]["patience"]):
        return ENDPOINT
    if now["frame"] % now["poll_every"]:
        return DRAINED

    arc, began = states[now["best_state"]]["arc"], now["frame"]
    words, link = np.int64(arc if arc >= FIRST_WORD_ARC else 0), now["best_link"]
    while link:
        if is_speech(states, pool, link):
            began = pool[link]["frame"]
        elif ~pool[link]["state"] >= FIRST_WORD_ARC:
            words = words * 1_000_003 + ~pool[link]["state"]
        link = pool[link]["parent"]
    if now["frame"] - began > now["longest"] - now["poll_every"] or now["frame"] >= LAST_FRAME:
        return ENDPOINT
    doublings = 0
    while now["report_after"] and now["report_after"] << doublings <= quiet_since - began:
        doublings += 1
    before, now["signature"] = now["signature"], words * now["report_words"] * 64 + doublings
    return DRAINED if before == now["signature"] else CHANGED
