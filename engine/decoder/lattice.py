"""Reading hypotheses out of a search."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from stentor.engine.decoder.graph import Graph
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis, Segment, Span
from stentor.engine.decoder.search import Path, PathWord, Search
from stentor.engine.decoder.traceback import Ending

TIE = 1e-3
LEAD_IN = 0.5  # seconds before the speech, in which a second pass may find that it starts


def decoding_of(search: Search, segment: Segment, alternatives: int) -> Decoding:
    """Of the utterance that `search` has just ended within `segment`, with up to so many texts as `alternatives`."""
    complete, outside = search.endings()
    match, losses = _match(search, segment, complete, alternatives) if complete else (None, {})
    path = search.path(outside.backpointer, outside.arc)
    filler = along(path, segment) if len(path.units) else None
    margin, keywords = (
        complete[0].score - outside.score if match else -math.inf,
        keywords_on(search.graph, path, segment),
    )
    decoding = Decoding(segment, match, losses, filler, keywords, search.is_near_grammar(), margin)
    return replace(decoding, segment=segment.cut(decoding.extent[0] - round(LEAD_IN / search.frame_step), segment.stop))


def along(path: Path, segment: Segment) -> Hypothesis:
    """The path, without its words."""
    return Hypothesis(segment.cut(path.first, path.first + len(path.units)), path.units, path.channels)


def keywords_on(graph: Graph, path: Path, segment: Segment) -> list[Hypothesis]:
    """Each keyword on a path outside the grammar, on its own frames, as though it were the whole utterance."""
    ends = [stop for stop, word in enumerate(path.words, 1) if graph.arcs[word.arc].target == graph.outside]
    runs = [path.words[first:stop] for first, stop in pairwise([0, *ends])]
    return [_keyword(graph, path, words, segment) for words in runs if words[-1].stop > words[0].first]


def text_of(graph: Graph, words: Sequence[PathWord]) -> str:
    return " ".join(graph.arcs[word.arc].word for word in words)


def _match(
    search: Search, segment: Segment, complete: list[Ending], alternatives: int
) -> tuple[Hypothesis | None, dict[str, float]]:
    graph, path = search.graph, search.path(complete[0].backpointer, complete[0].arc)
    if not len(path.units):
        return None, {}
    losses = {text_of(graph, path.words): 0.0}
    for loss, arcs in search.alternatives(path, complete):
        losses.setdefault(" ".join(graph.arcs[arc].word for arc in arcs), loss)
        if len(losses) >= alternatives and max(losses.values()) > TIE:
            break
    # A text that ties sounds the same, as "two" and "2" do, and casts no doubt on what was heard.
    lead = min((loss for loss in losses.values() if loss > TIE), default=math.inf)
    return replace(along(path, segment), words=_spans(graph, path.words, 0), lead=lead), losses


def _keyword(graph: Graph, path: Path, words: Sequence[PathWord], segment: Segment) -> Hypothesis:
    first, stop = words[0].first, words[-1].stop
    part = Path(path.first + first, path.units[first:stop], path.channels[first:stop], [])
    other = int(np.count_nonzero(path.channels >= 0) - np.count_nonzero(part.channels >= 0))
    return replace(along(part, segment), words=_spans(graph, words, first), spotted=True, other_speech=other)


def _spans(graph: Graph, words: Sequence[PathWord], origin: int) -> list[Span]:
    return [Span(graph.arcs[word.arc].word, word.first - origin, word.stop - origin) for word in words]
