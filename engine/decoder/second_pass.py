"""Searching an utterance again: in parts, or with other scores. Every second pass goes through `search_again`."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from stentor.engine.arrays import Doubles, Floats, Records
from stentor.engine.decoder.endpointing import split_at_pauses
from stentor.engine.decoder.hypothesis import Decoding, Segment
from stentor.engine.decoder.lattice import decoding_of
from stentor.engine.decoder.search import Search, SearchSpace

BLOCK = 100  # frames scored at once


class Rescoring(NamedTuple):
    """A segment, and how to score any block of its frames."""

    segment: Segment
    unit_scores: Callable[[Records], Floats]
    styles: Doubles | None = None  # the probabilities that chose the channel, if one was chosen


def search_again(space: SearchSpace, rescoring: Rescoring, alternatives: int) -> Decoding:
    """A new search, which runs past any endpoint of its own."""
    segment = rescoring.segment
    search = Search(space, segment.first)
    for start in range(0, len(segment.frames), BLOCK):
        scores = rescoring.unit_scores(segment.frames[start : start + BLOCK])
        while len(scores):
            scores = scores[search.advance(scores).taken :]
    return replace(decoding_of(search, segment, alternatives), styles=rescoring.styles)


def parts(space: SearchSpace, decoding: Decoding) -> list[Segment]:
    """The utterance, cut in each pause that would have ended it had the grammar not waited for more. Often none."""
    if decoding.filler is None:
        return []
    segment, speech = decoding.segment, decoding.filler.segment.first + decoding.filler.speech
    spans = split_at_pauses(speech, segment.first, segment.stop, space.endpointing.outside / space.frame_step)
    return [segment.cut(*span) for span in spans] if len(spans) > 1 else []
