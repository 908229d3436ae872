"""Keywords, judged as soon as they end: each candidate once, in a window that frame numbers alone decide."""

import math
from collections.abc import Callable

from stentor.engine.decoder.hypothesis import Decoding, Hypothesis, Segment
from stentor.engine.decoder.lattice import along, keyword, keyword_runs, part_of
from stentor.engine.decoder.search import Path, Search
from stentor.engine.decoder.timing import marks
from stentor.engine.decoder.topology import Topology

# In seconds.
CONTEXT = 0.66  # before a candidate
SLACK = 0.09  # by which a second pass may move a keyword's end
SHORTEST_CRY, LONGEST_CRY = 0.15, 2.4  # a second pass hears such speech whole, with or without a candidate


class Spotter:
    """One stream's. The stretches in which its windows look for keywords' ends never overlap."""

    def __init__(self, segment: Callable[[int, int, bool], Segment], has_second_pass: bool) -> None:
        self._segment, self._has_second_pass = segment, has_second_pass
        self._judged = 0  # the frame before which any keyword's end has had its window

    def window(self, search: Search, until: int) -> Decoding | None:
        """Around whatever new has ended by frame `until`. It reaches up to the present."""
        space, path = search.space, search.outsider()
        ended = [
            (words, end)
            for words in keyword_runs(search.graph, path)
            if self._judged <= (end := _end(path, words[0].first, words[-1].stop, space.topology)) <= until
        ]
        if self._is_cry(search, path, until):
            first, stop = path.first, search.frame + 1
        elif ended:
            first, stop = path.first + ended[0][0][0].first, ended[-1][1] + space.frames(SLACK) + 1
        else:
            return None
        ends, self._judged = range(max(first, self._judged), stop), stop
        segment = self._segment(max(search.origin, first - space.frames(CONTEXT)), search.frame, True)
        keywords = [keyword(search, path, words, segment) for words, _ in ended]
        filler = along(part_of(path, segment.first, segment.stop), segment)
        return Decoding(segment, None, {}, filler, keywords, near_grammar=True, margin=-math.inf, keyword_ends=ends)

    def _is_cry(self, search: Search, path: Path, until: int) -> bool:
        frames = search.space.frames
        return (
            self._has_second_pass
            and max(path.first, self._judged) + frames(SHORTEST_CRY) <= path.stop <= until
            and len(path.units) <= frames(LONGEST_CRY)
            and search.leader()[1]
        )


def end_of(candidate: Hypothesis, topology: Topology) -> int:
    """The frame after its last sound. The blanks that follow may go on for long."""
    path = Path(candidate.segment.first, candidate.units, candidate.channels, [])
    return _end(path, 0, len(path.units), topology)


def _end(path: Path, first: int, stop: int, topology: Topology) -> int:
    return path.first + first + max(marks(path.units[first:stop], topology), default=0) + 1
