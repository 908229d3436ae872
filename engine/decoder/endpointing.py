"""When an utterance ends: the configuration, the rule that each place in a grammar falls under, and the check."""

from itertools import pairwise
from typing import Final, NamedTuple

import numpy as np

from stentor.engine.arrays import Ints, Records
from stentor.engine.decoder.backpointers import LAST_FRAME, is_speech
from stentor.engine.kernels.jit import inner_kernel


class Endpointing(NamedTuple):
    """Seconds. All but `longest` are trailing silences, chosen by the words on the best path."""

    complete: float = 0.27  # they finish the grammar, and nothing can follow
    extensible: float = 0.9  # they finish it, but more could follow
    incomplete: float = 1.8  # they only start a phrase
    outside: float = 0.54  # they lie outside it; any less, and other speech falls into scraps that sound like commands
    longest: float = 20.0  # speech with no such silence is cut here

    def in_frames(self, frame_step: float) -> list[int]:
        return [max(1, round(seconds / frame_step)) for seconds in self]


RULES: Final = len(Endpointing._fields)
COMPLETE, EXTENSIBLE, INCOMPLETE, OUTSIDE_GRAMMAR, LONGEST = range(RULES)
DEFAULT_ENDPOINTING: Final = Endpointing()


def node_rules(final: np.ndarray, word_sources: np.ndarray, outside: int) -> np.ndarray:
    """For each node of a word graph, the rule for a silence there. Nodes from `outside` on are not the grammar's."""
    extensible = np.bincount(word_sources, minlength=len(final)) > 0
    rules = np.where(np.isfinite(final), np.where(extensible, EXTENSIBLE, COMPLETE), INCOMPLETE)
    if outside == 1:  # any sequence of words, so whatever follows can start an utterance of its own
        rules[0] = COMPLETE
    rules[outside:] = OUTSIDE_GRAMMAR
    return rules


@inner_kernel
def is_endpoint(states: Records, status: Records, pool: Records) -> bool:
    now = status[0]
    pointer, quiet_since, limits = now["best_backpointer"], now["frame"], now["endpointing"]
    while pointer and not is_speech(states, pool, pointer):
        pointer, quiet_since = pool[pointer]["parent"], pool[pointer]["frame"]
    if pointer and now["frame"] - quiet_since >= limits[states[now["best_state"]]["endpoint_rule"]]:
        return True
    if now["frame"] % now["poll_every"] or now["frame"] <= limits[LONGEST] - now["poll_every"]:
        return False
    began = now["frame"]
    while pointer:
        began = pool[pointer]["frame"] if is_speech(states, pool, pointer) else began
        pointer = pool[pointer]["parent"]
    return bool(now["frame"] - began > limits[LONGEST] - now["poll_every"] or now["frame"] >= LAST_FRAME)


def split_at_pauses(speech: Ints, first: int, stop: int, pause: float) -> list[tuple[int, int]]:
    """The frames from `first` to `stop`, cut in the middle of each gap of over `pause` between the `speech` frames."""
    gaps = np.flatnonzero(np.diff(speech) > pause)
    return list(pairwise([first, *((speech[gaps] + speech[gaps + 1]) // 2).tolist(), stop]))
