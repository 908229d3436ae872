"""From the first pass's decoding to what is accepted, by way of any second passes."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis, Segment
from stentor.engine.decoder.second_pass import Rescoring, parts, search_again
from stentor.engine.decoder.topology import FILLER, SILENCE
from stentor.engine.grammar.word_graph import ANY_WORDS
from stentor.engine.spotting import end_of


class Reading(NamedTuple):
    """One utterance."""

    decoding: Decoding
    speech: Hypothesis  # all of it, filler words too: its times, stress and speaker come from this
    match: Hypothesis | None = None  # if it was accepted
    confidence: float = 0.0  # of the best text, accepted or not
    word_confidences: Sequence[float] = ()  # of its known words


class Searched(NamedTuple):
    """A decoding, with the scores that gave it."""

    decoding: Decoding
    rescoring: Rescoring


def readings(configuration: Configuration, decoding: Decoding) -> list[Reading]:
    """If a wait for more words did not pay, the utterance's parts are reported in its place."""
    whole = _in_one_breath(configuration, last_pass(configuration, decoding))
    if len(whole) != 1:
        return whole
    pieces = []
    for segment in parts(configuration.space, decoding):
        part = search_again(configuration.space, _own(configuration, segment), configuration.options.alternatives)
        pieces += _in_one_breath(configuration, last_pass(configuration, part))
    return pieces if _are_better(pieces, whole[0]) else whole


def unmatched(configuration: Configuration, decoding: Decoding, confidence: float = 0.0) -> list[Reading]:
    """None if it was not speech."""
    if decoding.filler is None or not configuration.model.confidence.is_speech(decoding.filler):
        return []
    return [Reading(decoding, decoding.filler, None, confidence)]


def candidates(configuration: Configuration, window: Decoding) -> Sequence[Hypothesis]:
    """The keywords that a window offers, as the model's last pass finds them."""
    if not is_wanted(configuration, window):
        return window.keywords
    found, topology = second_pass(configuration, window).decoding.keywords, configuration.space.topology
    return [keyword for keyword in found if end_of(keyword, topology) in (window.keyword_ends or ())]


def is_costly(configuration: Configuration, decoding: Decoding) -> bool:
    """Whether `readings` or `candidates` may run a model's second pass, or a transcript may follow."""
    if configuration.options.transcribe and decoding.keyword_ends is None:
        return True
    if configuration.model.second_pass is None or decoding.is_unfinished:
        return False
    return is_wanted(configuration, decoding) or bool(parts(configuration.space, decoding))


def is_wanted(configuration: Configuration, decoding: Decoding) -> bool:
    scorer = configuration.model.second_pass
    has_words = configuration.grammar.graph.has_grammar or decoding.keyword_ends is not None
    return scorer is not None and has_words and scorer.is_wanted(decoding)


def first_pass(configuration: Configuration, decoding: Decoding) -> Searched:
    return Searched(decoding, _own(configuration, decoding.segment))


def second_pass(configuration: Configuration, decoding: Decoding) -> Searched:
    assert configuration.model.second_pass is not None
    rescoring = configuration.model.second_pass.rescore(decoding)
    return Searched(search_again(configuration.space, rescoring, configuration.options.alternatives), rescoring)


def last_pass(configuration: Configuration, decoding: Decoding) -> Searched:
    return (second_pass if is_wanted(configuration, decoding) else first_pass)(configuration, decoding)


def as_one_command(configuration: Configuration, searched: Searched) -> Decoding:
    decoding, rescoring = searched
    if not decoding.commands:
        return decoding
    return search_again(configuration.space.bare, rescoring, configuration.options.alternatives)


def each_command(configuration: Configuration, searched: Searched) -> list[Decoding]:
    """Searched alone, so that each has alternatives and a confidence of its own."""
    (decoding, rescoring), cuts = searched, _cuts(searched)
    space, alternatives = configuration.space.bare, configuration.options.alternatives
    segments = [rescoring.segment.cut(cuts[words.start], cuts[words.stop]) for words in decoding.commands]
    return [search_again(space, rescoring._replace(segment=segment), alternatives) for segment in segments]


def _own(configuration: Configuration, segment: Segment) -> Rescoring:
    return Rescoring(segment, configuration.model.acoustics.unit_scores)


def _cuts(searched: Searched) -> list[int]:
    """The frames before, between and after the match's words."""
    match, segment = searched.decoding.match, searched.rescoring.segment
    inner = [match.segment.first + (a.stop + b.first) // 2 for a, b in pairwise(match.words)] if match else []
    return [segment.first, *inner, segment.stop]


def _in_one_breath(configuration: Configuration, searched: Searched) -> list[Reading]:
    whole = _judged(configuration, as_one_command(configuration, searched))
    chain = _chain(configuration, searched) if searched.decoding.commands else []
    return chain if chain and (not whole or _are_better(chain, whole[0])) else whole


def _chain(configuration: Configuration, searched: Searched) -> list[Reading]:
    """Every command, or none: a doubtful word may be the "don't" before a sure one. A repeat may fail by itself."""
    match, commands, cuts = searched.decoding.match, searched.decoding.commands, _cuts(searched)
    assert match is not None
    if not _are_fillers_sure(configuration, match, commands):
        return []
    edges = [cuts[0], *(cuts[words.stop] for words in commands[:-1]), cuts[-1]]
    found = []
    for decoding, span in zip(each_command(configuration, searched), pairwise(edges), strict=True):
        if not (own := _judged(configuration, decoding)):
            return []
        found.append(own[0]._replace(speech=match.cut(*span)) if own[0].match else own[0])
    surest: dict[str, float] = {}
    for reading in found:
        text = reading.decoding.match.text if reading.decoding.match else ""
        surest[text] = max(surest.get(text, 0.0), reading.confidence if reading.match else 0.0)
    return found if math.prod(surest.values()) >= max(configuration.threshold, 1e-9) else []


def _are_fillers_sure(configuration: Configuration, match: Hypothesis, commands: Sequence[range]) -> bool:
    if sum(map(len, commands)) == len(match.words):
        return True
    whole, each = _confidence(configuration, match)
    places = [place for place, span in enumerate(match.words) if span.word != ANY_WORDS]
    own = [sure for place, sure in zip(places, each, strict=False) if not any(place in words for words in commands)]
    return min([whole, *own]) >= configuration.threshold


def _judged(configuration: Configuration, decoding: Decoding) -> list[Reading]:
    match = decoding.match
    confidence, word_confidences = _confidence(configuration, match) if match else (0.0, ())
    if match is None or not word_confidences or confidence < configuration.threshold:
        return unmatched(configuration, decoding, confidence)
    is_speech = configuration.model.confidence.is_speech(match)
    return [Reading(decoding, match, match, confidence, word_confidences)] if is_speech else []


def _confidence(configuration: Configuration, match: Hypothesis) -> tuple[float, Sequence[float]]:
    """Of the known words. There must be some, and where there may be unknown ones, something must have been said."""
    acoustics, known = configuration.model.acoustics, match.known
    wordless = acoustics.topology.blank or SILENCE
    for span in match.words:
        if span.word == ANY_WORDS:
            scores = acoustics.unit_scores(match.frames[span.first : span.stop]).max(axis=2)
            if not (scores[:, FILLER] > scores[:, wordless] + 1).any():
                return 0.0, ()
    return configuration.model.confidence(known) if known.words and len(known.units) else (0.0, ())


def _are_better(pieces: list[Reading], whole: Reading) -> bool:
    """A match gives way only to parts that explain more of the speech, and not much less surely."""
    if whole.match is None:
        return bool(pieces)
    matched = [piece for piece in pieces if piece.match]
    fuller = sum(len(piece.speech.words) for piece in matched) > len(whole.speech.words)
    return fuller and math.prod(piece.confidence for piece in matched) > whole.confidence / 2
