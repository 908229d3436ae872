"""Reading hypotheses out of a search."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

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
    keywords = [_keyword(search.graph, path, words, segment) for words in keyword_runs(search.graph, path)]
    onset = min((found.segment.first for found in (match, filler) if found), default=segment.stop)
    kept = segment.cut(onset - round(LEAD_IN / search.frame_step), segment.stop)
    margin = complete[0].score - outside.score if match else -math.inf
    return Decoding(kept, match, losses, filler, [keyword for keyword in keywords if len(keyword.units)], margin)


def along(path: Path, segment: Segment) -> Hypothesis:
    """The path, without its words."""
    return Hypothesis(segment.cut(path.first, path.first + len(path.units)), path.units, path.channels)


def keyword_runs(graph: Graph, path: Path) -> Iterator[Sequence[PathWord]]:
    """The words of each keyword on a path outside the grammar."""
    first = 0
    for stop, word in enumerate(path.words, 1):
        if graph.arcs[word.arc].target == graph.outside:
            yield path.words[first:stop]
            first = stop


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
    """On its own frames, as though it were the whole utterance."""
    first, stop = words[0].first, words[-1].stop
    part = Path(path.first + first, path.units[first:stop], path.channels[first:stop], [])
    return replace(along(part, segment), words=_spans(graph, words, first), spotted=True)


def _spans(graph: Graph, words: Sequence[PathWord], origin: int) -> list[Span]:
    return [Span(graph.arcs[word.arc].word, word.first - origin, word.stop - origin) for word in words]
