"""Reading hypotheses out of a search."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from stentor.engine.decoder.graph import Graph
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis, Segment, Span
from stentor.engine.decoder.search import Path, PathWord, Search
from stentor.engine.decoder.timing import word_shifts
from stentor.engine.decoder.topology import SILENCE
from stentor.engine.decoder.traceback import Ending
from stentor.engine.grammar.word_graph import ANY_WORDS

TIE = 1e-3
ARTICLE = re.compile(r"\ban\b", re.IGNORECASE)
WORD_SECONDS = 0.5
LEAD_IN = 0.5  # seconds before the speech, in which a second pass may find that it starts


def decoding_of(search: Search, segment: Segment, alternatives: int) -> Decoding:
    """Of the utterance that `search` has just ended within `segment`, with up to so many texts as `alternatives`."""
    complete, ending = search.endings()
    outside = search.path(ending.backpointer, ending.arc)
    filler = along(outside, segment) if len(outside.units) else None
    keywords = keywords_on(search, outside, segment)
    # In an echo, the beam may lose a long phrase for good.
    fits_phrase = len(outside.units) <= search.space.frames(WORD_SECONDS * search.graph.longest_phrase)
    decoding = Decoding(segment, None, {}, filler, keywords, fits_phrase or search.is_near_grammar(), -math.inf)
    path = search.path(complete[0].backpointer, complete[0].arc) if complete else None
    if path and len(path.units) and (commands := search.graph.commands([word.arc for word in path.words])):
        is_bare = commands == [range(len(path.words))]
        losses = _losses(search, path, complete, alternatives) if is_bare else {}
        lead = _lead(losses)
        path = _widened(path, outside) if filler else path
        match = replace(
            along(path, segment),
            words=_spans(search, path, path.words, 0),
            lead=lead,
            lead_in=path.first - search.origin,
        )
        margin = complete[0].score - ending.score
        decoding = replace(decoding, match=match, losses=losses, margin=margin, commands=() if is_bare else commands)
    return replace(decoding, segment=segment.cut(decoding.extent[0] - search.space.frames(LEAD_IN), segment.stop))


def along(path: Path, segment: Segment) -> Hypothesis:
    """The path, without its words."""
    return Hypothesis(segment.cut(path.first, path.stop), path.units, path.channels, context=segment)


def part_of(path: Path, first: int, stop: int) -> Path:
    """Between these frames of the stream, without words."""
    rows = slice(max(first - path.first, 0), stop - path.first)
    return Path(path.first + rows.start, path.units[rows], path.channels[rows], [])


def keyword_runs(graph: Graph, path: Path) -> list[Sequence[PathWord]]:
    """The words of each keyword on a path outside the grammar."""
    ends = [stop for stop, word in enumerate(path.words, 1) if graph.arcs[word.arc].target == graph.outside]
    runs = [path.words[first:stop] for first, stop in pairwise([0, *ends])]
    return [words for words in runs if words[-1].stop > words[0].first]


def keywords_on(search: Search, path: Path, segment: Segment) -> list[Hypothesis]:
    return [keyword(search, path, words, segment) for words in keyword_runs(search.graph, path)]


def keyword(search: Search, path: Path, words: Sequence[PathWord], segment: Segment) -> Hypothesis:
    """On its own frames, as though it were the whole utterance."""
    part = part_of(path, path.first + words[0].first, path.first + words[-1].stop)
    other = int(np.count_nonzero(path.channels >= 0) - np.count_nonzero(part.channels >= 0))
    spans = _spans(search, path, words, words[0].first)
    return replace(along(part, segment), words=spans, spotted=True, other_speech=other)


def text_of(graph: Graph, arcs: Sequence[int]) -> str:
    """Without filler words and unknown words."""
    words = (graph.arcs[arc].word for arc in arcs if arc not in graph.filler_words)
    return " ".join(word for word in words if word != ANY_WORDS)


def _losses(search: Search, path: Path, complete: list[Ending], alternatives: int) -> dict[str, float]:
    graph = search.graph
    losses = {text_of(graph, [word.arc for word in path.words]): 0.0}
    for loss, arcs in search.alternatives(path, complete):
        if len(graph.commands(arcs)) <= 1:
            losses.setdefault(text_of(graph, arcs), loss)
        if len(losses) >= alternatives and _lead(losses) < math.inf:
            break
    return losses


def _lead(losses: dict[str, float]) -> float:
    """Over the nearest rival. A text that ties sounds the same, as "two" and "2" do; "an" means the same as "a"."""
    texts = [ARTICLE.sub("a", text) for text in losses]
    rivals = (loss for text, loss in zip(texts, losses.values(), strict=True) if loss > TIE and text != texts[0])
    return min(rivals, default=math.inf)


def _widened(path: Path, other: Path) -> Path:
    """Over all that `other` takes for speech, so that a word which the path passes off as silence counts against it."""
    before, after = max(path.first - other.first, 0), max(other.stop - path.stop, 0)
    if not before and not after:
        return path
    units, channels = (np.full(before + len(path.units) + after, value, np.int32) for value in (SILENCE, -1))
    units[before : len(units) - after], channels[before : len(units) - after] = path.units, path.channels
    words = [word._replace(first=word.first + before, stop=word.stop + before) for word in path.words]
    return Path(path.first - before, units, channels, words)


def _spans(search: Search, path: Path, words: Sequence[PathWord], origin: int) -> list[Span]:
    shifts = word_shifts(search.space, path, words, is_cut_off=path.stop == search.frame)
    return [
        Span(search.graph.arcs[word.arc].word, word.first - origin, word.stop - origin, own)
        for word, own in zip(words, shifts, strict=True)
    ]
