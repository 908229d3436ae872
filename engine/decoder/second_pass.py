"""Searching an utterance again: in parts, or with other scores. Every second pass goes through `search_again`."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Records
from stentor.engine.decoder.endpointing import split_at_pauses
from stentor.engine.decoder.hypothesis import Decoding, Segment
from stentor.engine.decoder.lattice import decoding_of
from stentor.engine.decoder.search import Search, SearchSpace
from stentor.engine.decoder.topology import SILENCE

BLOCK = 100  # frames scored at once
BACKGROUND_BONUS = 0.1  # breaks the tie with the likeliest sound


class Rescoring(NamedTuple):
    """A segment, and how to score any block of its frames."""

    segment: Segment
    unit_scores: Callable[[Records], Floats]
    styles: Doubles | None = None  # the probabilities that chose the channel, if one was chosen
    beam: float | None = None  # in place of the topology's


def search_again(space: SearchSpace, rescoring: Rescoring, alternatives: int) -> Decoding:
    return replace(decoding_of(searched(space, rescoring), rescoring.segment, alternatives), styles=rescoring.styles)


def searched(space: SearchSpace, rescoring: Rescoring) -> Search:
    """A new search, which has run past any endpoint of its own."""
    segment = rescoring.segment
    search = Search(space, segment.first, rescoring.beam)
    for start in range(0, len(segment.frames), BLOCK):
        scores = rescoring.unit_scores(segment.frames[start : start + BLOCK])
        if segment.foreground is not None:
            _silence_background(scores, search.frame, segment.foreground)
        while len(scores):
            scores = scores[search.advance(scores).taken :]
    return search


def _silence_background(scores: Floats, first: int, foreground: range) -> None:
    """Outside the foreground, silence fits best: a word's faint edges may reach there, but no word gains by it."""
    frames = first + np.arange(len(scores))
    rows = (frames < foreground.start) | (frames >= foreground.stop)
    scores[rows, SILENCE] = scores[rows].max(axis=(1, 2))[:, None] + BACKGROUND_BONUS


def parts(space: SearchSpace, decoding: Decoding) -> list[Segment]:
    """The utterance, cut in each pause that would have ended it had the grammar not waited for more. Often none."""
    if decoding.filler is None:
        return []
    segment, speech = decoding.segment, decoding.filler.segment.first + decoding.filler.speech
    spans = split_at_pauses(speech, segment.first, segment.stop, space.endpointing.outside / space.frame_step)
    return [segment.cut(*span) for span in spans] if len(spans) > 1 else []
