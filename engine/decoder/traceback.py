"""Reading paths back from the search's backpointers."""

from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Floats, Ints, Records
from stentor.engine.decoder.graph import FIRST_WORD_ARC, OUTSIDE
from stentor.engine.decoder.topology import SILENCE
from stentor.engine.kernels.jit import kernel


class Ending(NamedTuple):
    """A token, taken as the end of the utterance."""

    score: float
    backpointer: int
    arc: int  # the word that it is in, or -1


@kernel
def endings(
    states: Records, edges: Records, token_states: Ints, scores: Floats, backpointers: Ints
) -> tuple[list[tuple[float, int, int]], tuple[float, int, int]]:
    """Every token that completes the grammar, and the best token outside the grammar, as `Ending` fields."""
    complete, outside = [], (-np.inf, 0, -1)
    for row, state in enumerate(token_states):
        channel = np.argmax(scores[row])
        score, backpointer, arc = float(scores[row, channel]) + 0.0, int(backpointers[row, channel]) + 0, -1
        for edge in edges[states[state]["edges"] : states[state + 1]["edges"]]:
            if edge["arc"] >= FIRST_WORD_ARC:
                arc, total = edge["arc"], score + edge["weight"] + states[edge["target"]]["final"]
                if total > -np.inf:
                    complete.append((total, backpointer, arc))
        if states[state]["branch"] == OUTSIDE and score > outside[0]:
            outside = (score, backpointer, arc)
    return complete, outside


@kernel
def unroll(
    states: Records, pool: Records, last_backpointer: int, last_arc: int, earliest: int, now: int, blank: int
) -> tuple[int, Ints, Ints, Ints]:
    """A path from its first frame of speech (but not before `earliest`) to its last.

    Returns that first frame, each frame's unit and channel, and for each word a row of
    (arc, first, stop, backpointer), in frames from the first. The last word has no backpointer.
    """
    first, stop, count, backpointer, until = now, 0, 1, last_backpointer, now
    while backpointer:
        if pool[backpointer]["state"] < 0:
            count += 1
        elif states[pool[backpointer]["state"]]["unit"] != SILENCE and until > earliest:
            first, stop = max(earliest, pool[backpointer]["frame"]), max(stop, until)
        backpointer, until = pool[backpointer]["parent"], pool[backpointer]["frame"]
    length = max(0, stop - first)
    units, channels = np.full(length, SILENCE, np.int32), np.full(length, -1, np.int32)

    words, word = np.zeros((count, 4), np.int32), count - 1
    words[word, 0], words[word, 2] = last_arc, length
    backpointer, until = last_backpointer, length
    while backpointer:
        state, since = pool[backpointer]["state"], min(max(pool[backpointer]["frame"] - first, 0), length)
        if state < 0:
            words[word, 1] = since
            word -= 1
            words[word, 0], words[word, 2], words[word, 3] = ~state, since, backpointer
        elif states[state]["unit"] != SILENCE:
            for frame in range(since, until):
                units[frame], channels[frame] = states[state]["unit"], pool[backpointer]["channel"]
        backpointer, until = pool[backpointer]["parent"], since
    for word in range(count):
        words[word, 1], words[word, 2] = _trimmed(units, words[word, 1], words[word, 2], blank)
    return first, units, channels, words


@kernel
def _trimmed(units: Ints, first: int, stop: int, blank: int) -> tuple[int, int]:
    """A word ends where the pause after it starts, and takes the blanks between it and the pause before it."""
    frame = stop
    while frame > first and (units[frame - 1] == blank or units[frame - 1] == SILENCE):
        frame -= 1
        if units[frame] == SILENCE:
            stop = frame
    frame = first
    while frame > 0 and units[frame - 1] == blank:
        frame -= 1
    return (frame if frame == 0 or units[frame - 1] == SILENCE else first), stop


@kernel
def alternatives(pool: Records, backpointer: int) -> list[tuple[float, int]]:
    """The other words that could have stood where this one was completed: what each would lose, and its backpointer."""
    found, alternative = [], pool[backpointer]["alternative"]
    while alternative >= 0:
        if pool[alternative]["state"] != pool[backpointer]["state"]:
            found.append((max(0.0, pool[backpointer]["score"] - pool[alternative]["score"]), alternative))
        alternative = pool[alternative]["alternative"]
    return found
