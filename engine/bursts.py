"""Finding a command by its level, where fainter talk around it leaves no silence to end an utterance.

A *burst* runs from the first frame to the last that is within some contrast of the recent peak. It stands apart if
there is speech beside it, all of it fainter than that. The less the contrast, the more such speech it takes to tell
another talker from the same one's unstressed words.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

import numpy as np

from stentor.engine.arrays import Floats, Ints
from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Decoding, Segment
from stentor.engine.decoder.lattice import decoding_of
from stentor.engine.decoder.search import POLL_STEP, Search
from stentor.engine.decoder.second_pass import Rescoring, searched
from stentor.engine.decoder.timing import marks
from stentor.engine.decoder.topology import FILLER, SILENCE
from stentor.engine.kernels.jit import inner_kernel, kernel


class Contrast(NamedTuple):
    decibels: float
    gap: float  # seconds: the longest faint stretch inside a burst
    talk: float  # seconds of faint speech that must lie beside it


CONTRASTS = (Contrast(22, 0.9, 0.09), Contrast(12, 0.9, 1.5))
PLAUSIBLE = 0.5  # of the beam: how far a burst's match may lie behind the filler
# In seconds.
LONGEST_BURST = 10.0
NEIGHBOURHOOD = 3.0  # before a burst, in which faint speech counts
EDGE = 0.24  # on each side of a burst, where faint speech may be its own consonants
LEAD = 0.45  # before a burst, in which its first word may start
HOLD = 0.27  # after a burst, before it is first looked at
LEVEL_SECONDS = 2 * (LONGEST_BURST + NEIGHBOURHOOD)  # that must be kept

# The columns of the table that the kernels take, which has a row for each contrast. All but the first are frames.
DECIBELS, GAP, TALK, FLOOR, AWAITED, DUE = range(6)
NO_BURST: Final = (0, 0)
LOUDER: Final = 9.0  # decibels: beside such a sound, a burst is itself the background


class Bursts:
    """One stream's."""

    def __init__(self, levels: Floats, step: float, segment: Callable[[int, int, bool], Segment]) -> None:
        self._segment = segment
        self._levels, self._speech = levels, np.zeros(len(levels), np.bool_)  # rings, by frame
        rows = [(decibels, round(gap / step), round(talk / step), 0, 0, 0) for decibels, gap, talk in CONTRASTS]
        self._table = np.array(rows, np.int32)
        lengths = (LONGEST_BURST, NEIGHBOURHOOD, EDGE, HOLD, POLL_STEP)
        self._lengths = np.array([round(seconds / step) for seconds in lengths], np.int32)

    def wait(self, scores: Floats, search: Search) -> int:
        """After how many of these frames to call `command`, or 0. The search must be about to take them."""
        return _wait(scores, search.frame, search.origin, self._levels, self._speech, self._table, self._lengths)

    def command(self, configuration: Configuration, search: Search, has_ended: bool) -> Decoding | None:
        """A burst that is over, that the grammar may hold, and that `search` has joined to other speech."""
        space = configuration.space
        for row in self._table:
            first, stop = _burst(search.frame, search.origin, self._levels, self._speech, row, self._lengths, has_ended)
            if first == stop:
                continue
            foreground = range(first, stop + space.frames(space.topology.lateness))
            speech, edge = search.outsider(), space.frames(EDGE)
            if not max(speech.first, first) < min(speech.stop, foreground.stop + edge):  # it was some other sound
                row[FLOOR] = stop
                continue
            if (first - edge <= speech.first and speech.stop <= foreground.stop + edge) or _goes_beyond(
                search, foreground
            ):
                continue
            segment = self._segment(max(search.origin, first - space.frames(LEAD)), search.frame, True)
            segment = segment._replace(foreground=foreground)
            alone = searched(space, Rescoring(segment, configuration.model.acoustics.unit_scores))
            if not has_ended and (due := alone.due()) > search.frame:
                row[[AWAITED, DUE]] = stop, due
                continue
            row[FLOOR] = stop
            decoding = decoding_of(alone, segment, configuration.options.alternatives)
            if decoding.margin >= -PLAUSIBLE * space.topology.beam:
                return decoding
        return None


def _goes_beyond(search: Search, foreground: range) -> bool:
    """Does the search take faint speech beside the burst for more words of the same phrase?"""
    space, (leader, is_outside) = search.space, search.leader()
    for words in () if is_outside else space.graph.commands([word.arc for word in leader.words]):
        start, stop = leader.words[words[0]].first, leader.words[words[-1]].stop
        marked = [leader.first + start + mark for mark in marks(leader.units[start:stop], space.topology)]
        if any(frame in foreground for frame in marked):
            return marked[0] < foreground.start - space.frames(LEAD) or marked[-1] >= foreground.stop + space.frames(
                EDGE
            )
    return False


@kernel
def _wait(
    scores: Floats, first: int, origin: int, levels: Floats, speech: np.ndarray, table: Ints, lengths: Ints
) -> int:
    for t in range(len(scores)):
        now, filler, silence = first + t + 1, -np.inf, -np.inf
        for channel in range(scores.shape[2]):
            filler, silence = max(filler, scores[t, FILLER, channel]), max(silence, scores[t, SILENCE, channel])
        speech[(now - 1) % len(speech)] = filler > silence
        if now % lengths[4] == 0:
            for row in range(len(table)):
                if _find(now, origin, levels, speech, table[row], lengths, False)[1]:
                    return t + 1
    return 0


@kernel
def _burst(
    now: int, origin: int, levels: Floats, speech: np.ndarray, row: Ints, lengths: Ints, has_ended: bool
) -> tuple[int, int]:
    return _find(now, origin, levels, speech, row, lengths, has_ended)


@inner_kernel
def _find(
    now: int, origin: int, levels: Floats, speech: np.ndarray, row: Ints, lengths: Ints, has_ended: bool
) -> tuple[int, int]:
    """The first frame of a burst that stands apart and is due a look, and the one after its last."""
    longest, neighbourhood, edge, hold, ring = lengths[0], lengths[1], lengths[2], lengths[3], len(levels) - 1
    oldest, peak = max(origin, row[FLOOR], now - longest), np.float32(-np.inf)
    if oldest >= now:
        return NO_BURST
    for frame in range(oldest, now):
        peak = max(peak, levels[frame & ring])
    least, stop = peak - row[DECIBELS], now
    while stop > oldest + 1 and levels[(stop - 1) & ring] < least:
        stop -= 1
    if not has_ended and (now - stop < hold or (stop == row[AWAITED] and now < row[DUE])):
        return NO_BURST
    for frame in range(max(oldest - neighbourhood, 0), oldest):
        if frame >= stop - neighbourhood and levels[frame & ring] > peak + LOUDER:
            return NO_BURST
    # The burst may have begun before this search did, as with a wake phrase or an earlier command.
    first = onset = frame = stop - 1
    while frame > max(onset - row[GAP], now - longest, 0):
        frame -= 1
        if levels[frame & ring] >= least:
            first, onset = frame if frame >= oldest else first, frame
    talk, frame = 0, onset - edge
    while frame > max(onset - neighbourhood, 0) and levels[(frame - edge) & ring] < least:
        frame -= 1
        talk += speech[frame & ring]
    for frame in range(stop + edge, now):
        talk += speech[frame & ring]
    return (first, stop) if talk >= row[TALK] else NO_BURST
