"""When a search has something new to show before its endpoint."""

import numpy as np

from stentor.engine.arrays import Records
from stentor.engine.decoder.backpointers import is_speech
from stentor.engine.decoder.graph import FIRST_WORD_ARC, OUTSIDE
from stentor.engine.decoder.tokens import NOTHING, Tokens
from stentor.engine.decoder.topology import FILLER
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


@inner_kernel
def has_spotted(states: Records, edges: Records, tokens: Tokens, status: Records, pool: Records) -> bool:
    """On the best path outside the grammar, has a word or all the speech now been over for long enough to judge?"""
    now = status[0]
    if not now["settle"] or now["frame"] % now["poll_every"]:
        return False
    best, pointer = NOTHING, 0
    for row in range(now["active"]):
        if states[tokens.states[row]]["branch"] == OUTSIDE:
            for channel in range(tokens.scores.shape[1]):
                if tokens.scores[row, channel] > best:
                    best, pointer = tokens.scores[row, channel], tokens.backpointers[row, channel]
    until, is_last = now["frame"], True
    while pointer and until > now["spotted"]:
        if is_speech(states, pool, pointer):
            is_over = until <= now["frame"] - now["settle"]
            if is_over and (is_last or _ends_word(states, edges, pool[pointer]["state"], now["blank"])):
                now["spotted"] = until
                return True
            is_last = False
        pointer, until = pool[pointer]["parent"], pool[pointer]["frame"]
    return False


@inner_kernel
def _ends_word(states: Records, edges: Records, state: int, blank: int) -> bool:
    last_arc = -1
    for index in range(states[state]["edges"], states[state + 1]["edges"]):
        last_arc = max(last_arc, edges[index]["arc"])
    return bool(last_arc >= FIRST_WORD_ARC and FILLER < states[state]["unit"] != blank)
