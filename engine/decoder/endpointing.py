"""When an utterance ends: the rule that each place in a grammar falls under, the check, and where to cut speech."""

from itertools import pairwise
from typing import Final

import numpy as np

from stentor.engine.arrays import Floats, Ints, Records
from stentor.engine.decoder.backpointers import LAST_FRAME, is_speech
from stentor.engine.decoder.topology import FILLER, SILENCE
from stentor.engine.kernels.jit import inner_kernel
from stentor.engine.options import Endpointing

RULES: Final = len(Endpointing.model_fields)
COMPLETE, EXTENSIBLE, INCOMPLETE, OUTSIDE_GRAMMAR, LONGEST = range(RULES)
DEFAULT_ENDPOINTING: Final = Endpointing()
PLAIN_SILENCE: Final = 4.0  # nats over speech: a frame can be no more of a pause than this
# In decibels. A lull lies far under the speech, or else near the noise floor and still well under the speech.
FAR_UNDER, NEAR_FLOOR, WELL_UNDER = 30.0, 6.0, 15.0
FLOOR_SECONDS: Final = 3
SHORTEST_LULL: Final = 2  # frames


def in_frames(endpointing: Endpointing, frame_step: float) -> list[int]:
    """By rule."""
    return [max(1, round(seconds / frame_step)) for _, seconds in endpointing]


def node_rules(final: np.ndarray, word_sources: np.ndarray, outside: int) -> np.ndarray:
    """For each node of a word graph, the rule for a silence there. Nodes from `outside` on are not the grammar's."""
    extensible = np.bincount(word_sources, minlength=len(final)) > 0
    rules = np.where(np.isfinite(final), np.where(extensible, EXTENSIBLE, COMPLETE), INCOMPLETE)
    if outside == 1:  # any sequence of words, so whatever follows can start an utterance of its own
        rules[0] = COMPLETE
    rules[outside:] = OUTSIDE_GRAMMAR
    return rules


@inner_kernel
def is_endpoint(states: Records, status: Records, pool: Records, levels: Floats) -> bool:
    """After a whole phrase, the silence may be timed by the levels, which run ahead of the path."""
    now = status[0]
    pointer, quiet_since, limits = now["best_backpointer"], now["frame"], now["endpointing"]
    while pointer and not is_speech(states, pool, pointer):
        pointer, quiet_since = pool[pointer]["parent"], pool[pointer]["frame"]
    rule = states[now["best_state"]]["endpoint_rule"]
    if pointer and now["frame"] - quiet_since >= limits[rule]:
        return True
    is_silent = now["frame"] > quiet_since
    now["pausing"] = pointer != 0 and (is_silent or _is_lull(levels, status, quiet_since, SHORTEST_LULL))
    if pointer and is_silent and rule <= EXTENSIBLE:
        length = max(limits[rule] - 1, now["delay"])  # the lull starts within the frame before its first whole one
        now["ended_early"] = _is_lull(levels, status, quiet_since, length)
        if now["ended_early"]:
            return True
    if now["frame"] % now["poll_every"] or now["frame"] <= limits[LONGEST] - now["poll_every"]:
        return False
    began = now["frame"]
    while pointer:
        began = pool[pointer]["frame"] if is_speech(states, pool, pointer) else began
        pointer = pool[pointer]["parent"]
    return bool(now["frame"] - began > limits[LONGEST] - now["poll_every"] or now["frame"] >= LAST_FRAME)


@inner_kernel
def _is_lull(levels: Floats, status: Records, quiet_since: int, length: int) -> bool:
    """Are so many of the newest frames in the ring `levels` quiet, beside the last second of speech?"""
    now = status[0]
    if not now["delay"]:
        return False
    speech_end, stop, second = now["origin"] + quiet_since, now["origin"] + now["frame"] + now["delay"], now["second"]
    ring, peak, floor, loudest = len(levels) - 1, -np.inf, np.inf, -np.inf
    for frame in range(max(speech_end - second, 0), speech_end):
        peak = max(peak, levels[frame & ring])
    for frame in range(max(speech_end - FLOOR_SECONDS * second, 0), stop):
        floor = min(floor, levels[frame & ring])
    for frame in range(max(stop - length, 0), stop):
        loudest = max(loudest, levels[frame & ring])
    return bool(loudest < min(max(peak - FAR_UNDER, floor + NEAR_FLOOR), peak - WELL_UNDER))


def split_at_pauses(speech: Ints, first: int, stop: int, pause: float) -> list[tuple[int, int]]:
    """The frames from `first` to `stop`, cut in the middle of each gap of over `pause` between the `speech` frames."""
    gaps = np.flatnonzero(np.diff(speech) > pause)
    return list(pairwise([first, *((speech[gaps] + speech[gaps + 1]) // 2).tolist(), stop]))


def best_pause(scores: Floats, in_word: np.ndarray, width: int) -> int:
    """The middle of the `width` frames that are most like silence, and between words if any frame is."""
    quiet = np.clip(scores[:, SILENCE].max(axis=1) - scores[:, FILLER].max(axis=1), -PLAIN_SILENCE, PLAIN_SILENCE)
    weights = np.hanning(width + 2)
    smooth = np.convolve(quiet + PLAIN_SILENCE, weights / weights.sum(), "same")
    return int((smooth - 2 * PLAIN_SILENCE * in_word).argmax())
