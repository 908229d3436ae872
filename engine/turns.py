"""Finding where another person takes over in the utterance in progress, with or without a pause."""

import math
from collections.abc import Callable

import numpy as np

from stentor.engine.arrays import Flags, Floats, Records
from stentor.engine.configuration import Configuration
from stentor.engine.decoder.history import History
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis, Voice
from stentor.engine.decoder.lattice import keyword_runs
from stentor.engine.decoder.search import Path, Search, SearchSpace
from stentor.engine.model import Diarizer

# In seconds.
LOOK_EVERY = 2.88
OVERLAP = 1.5  # a look tries again the end of the last one's stretch, where too little had followed
CONTEXT = 3.0  # before the boundaries that are tried
SETTLED = 0.9  # must follow a change, unless the utterance has ended
LONGEST_WORD = 0.75
SHORTEST = 0.75  # of an utterance that may hold two turns
COLLAR, EDGE = 0.09, 0.51  # the least and the most by which a turn reaches beyond its speech
FLOOR_MEMORY = 10.0
# In decibels: the sound at a turn's edge is at most so far under its peak, and at least so far over the background.
FAINTEST, OVER_FLOOR = 45.0, 12.0


class Turns:
    """One segmenter's. It looks at fixed frames, and at each endpoint."""

    def __init__(self, diarizer: Diarizer, frames: Callable[[int, int], Records], step: float, kept: float) -> None:
        self._diarizer, self._frames, self._capacity = diarizer, frames, round(kept / step)
        self._every = round(LOOK_EVERY / step)
        self._cache, self._cached = History(self._capacity), range(0)
        self._tried = self._cleared = 0  # the frames up to which it has looked, and has seen no sign of a change

    def wait(self, search: Search) -> int:
        """After how many more frames to call `change`."""
        return self._every - (search.frame - search.origin) % self._every

    def change(self, configuration: Configuration, search: Search, has_ended: bool) -> int | None:
        """The frame of the first new change of speaker."""
        frames, (path, is_outside) = search.space.frames, search.leader()
        if len(path.units) < frames(SHORTEST) or path.stop == self._cleared:
            return None
        is_open, oldest = _openings(configuration, path, is_outside), max(self._tried - frames(OVERLAP) - path.first, 0)
        is_open[:oldest] = False
        if not is_open.any():
            return None
        first, found = max(oldest - frames(CONTEXT), 0), None
        statistics, is_open = self._statistics(path.first, path.stop)[first:], is_open[first:]
        settled = math.inf if has_ended else path.stop - frames(SETTLED)
        self._cleared = path.stop
        # The clearest change need not be the first.
        while (cut := self._diarizer.change(statistics, is_open)) is not None:
            statistics, cut = statistics[:cut], path.first + first + cut
            found, self._cleared = cut if cut <= settled else None, 0
        self._tried = path.stop if found is None else found
        return found

    def voice(self, speech: Hypothesis) -> Voice | None:
        return self._diarizer.label(self._statistics(speech.segment.first, speech.segment.stop))

    def guess(self, speech: Hypothesis) -> Voice | None:
        return self._diarizer.guess(self._statistics(speech.segment.first, speech.segment.stop))

    def settled(self, space: SearchSpace) -> int:
        """The frame before which no more changes will be found."""
        return self._tried - space.frames(OVERLAP)

    def has_looked_at(self, speech: Hypothesis) -> bool:
        return speech.segment.first < self._cached.stop

    def _statistics(self, first: int, stop: int) -> Floats:
        if not self._cached.start <= first < self._cached.stop:
            self._cache, self._cached = History(self._capacity, first), range(first, first)
        if stop > self._cached.stop:
            self._cache.append(self._diarizer.statistics(self._frames(self._cached.stop, stop)), first)
            self._cached = range(first, stop)
        return self._cache.rows(first, stop)


def with_edges(decoding: Decoding, levels: Floats, step: float) -> range:
    """The speech, and the sound that adjoins it: a breath, a weak consonant, or a microphone that is open for the turn.

    `levels` is a ring of each frame's decibels.
    """
    (first, stop), segment, reach = decoding.extent, decoding.segment, round(EDGE / step)
    oldest = min(segment.first, segment.stop - round(FLOOR_MEMORY / step))
    heard = levels.take(np.arange(oldest, segment.stop), mode="wrap")
    least = max(heard[first - oldest : stop - oldest].max() - FAINTEST, heard[np.isfinite(heard)].min() + OVER_FLOOR)
    sides = heard[segment.first - oldest : first - oldest][::-1][:reach], heard[stop - oldest :][:reach]
    before, after = (min(_leading(side >= least) + round(COLLAR / step), len(side)) for side in sides)
    return range(first - before, stop + after)


def _leading(flags: Flags) -> int:
    return len(flags) if flags.all() else int(flags.argmin())


def _openings(configuration: Configuration, path: Path, is_outside: bool) -> Flags:
    """The frames of the path at which it may be cut: one person says a whole command, or a whole keyword."""
    options, space = configuration.options, configuration.space
    is_open, graph = np.ones(len(path.units), bool), space.graph
    if is_outside:
        spans = [(words[0].first, words[-1].stop) for words in keyword_runs(graph, path)]
    elif (
        options.phrases is None and options.grammar is None
    ):  # any sequence of commands, which ordinary talk often passes for
        spans = [(w.first, w.stop) for w in path.words if w.stop - w.first <= space.frames(LONGEST_WORD)]
    else:
        commands = graph.commands([word.arc for word in path.words])
        spans = [(path.words[words[0]].first, path.words[words[-1]].stop) for words in commands]
        is_open[:] = len(spans) != 1
    for first, stop in spans:
        is_open[first + 1 : stop] = False
    return is_open
