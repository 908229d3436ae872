"""When a live search has something new to show."""

import numpy as np

from stentor.engine.arrays import Records
from stentor.engine.decoder.backpointers import is_speech
from stentor.engine.decoder.graph import FIRST_WORD_ARC
from stentor.engine.kernels.jit import inner_kernel


@inner_kernel
def has_changed(states: Records, status: Records, pool: Records) -> bool:
    """Have the best path's words changed since the last poll, or has its speech doubled in length?"""
    now = status[0]
    if now["frame"] % now["poll_every"]:
        return False
    arc, began, ended, until = states[now["best_state"]]["arc"], 0, 0, now["frame"]
    words, pointer = np.int64(arc if arc >= FIRST_WORD_ARC else 0), now["best_backpointer"]
    while pointer:
        if is_speech(states, pool, pointer):
            began, ended = pool[pointer]["frame"], max(ended, until)
        elif ~pool[pointer]["state"] >= FIRST_WORD_ARC:
            words = words * 1_000_003 + ~pool[pointer]["state"]
        pointer, until = pool[pointer]["parent"], pool[pointer]["frame"]
    doublings = 0
    while now["report_after"] and now["report_after"] << doublings <= ended - began:
        doublings += 1
    before, now["signature"] = now["signature"], words * now["report_words"] * 64 + doublings
    return bool(before != now["signature"])
