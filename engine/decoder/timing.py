"""When the words on a path were really said.

CTC marks each phone in a frame or two, and late. Pauses are on time, so only the boundaries inside speech are moved.
"""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from stentor.engine.arrays import Ints
from stentor.engine.decoder.search import Path, PathWord, SearchSpace
from stentor.engine.decoder.topology import SILENCE, Topology


def marks(units: Ints, topology: Topology) -> list[int]:
    """The places of the frames that are neither pauses nor blanks."""
    blank = SILENCE if topology.blank is None else topology.blank
    places: list[int] = np.flatnonzero((units != SILENCE) & (units != blank)).tolist()
    return places


def word_shifts(
    space: SearchSpace, path: Path, words: Sequence[PathWord], is_cut_off: bool
) -> list[tuple[float, float]]:
    """`Span.shifts` for each word. Two that no pause parts meet halfway between their marks."""
    if not space.topology.lateness:
        return [(0.0, 0.0)] * len(words)
    late, units, marked = space.topology.lateness / space.frame_step, path.units, marks(path.units, space.topology)

    def boundary(frame: int) -> float:
        place = bisect_left(marked, frame)
        return ((marked[place - 1] + 1 + marked[place]) / 2 if 0 < place < len(marked) else frame) - late

    def start(first: int) -> float:
        if first and units[first - 1] != SILENCE:
            return boundary(first)
        place = bisect_left(marked, first)
        return min(first, marked[place] - late) if place < len(marked) else first

    def end(stop: int) -> float:
        return boundary(stop) if (units[stop] != SILENCE if stop < len(units) else is_cut_off) else stop

    return [(start(word.first) - word.first, end(word.stop) - word.stop) for word in words]
