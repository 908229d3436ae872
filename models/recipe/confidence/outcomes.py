"""What each pass makes of each trial, and whether it is right."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from stentor.engine import Audio, Recognizer, passes
from stentor.engine.arrays import Doubles
from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis
from stentor.engine.neural.confidence import confidence_features
from stentor.engine.neural.encoder_pass import window
from stentor.engine.neural.phone_head import FRAME_SAMPLES
from stentor.engine.neural.phone_model import PhoneModel
from stentor.models.recipe.confidence.trials import CHAINED, Trial
from stentor.models.recipe.data.pack import RATE, Word

FOLDS = 3
SLACK = RATE // 5  # between the aligner's times and the model's
KEYWORD_LAG = 8  # frames more, since all of a short word's phones may spike after it


class Candidate(NamedTuple):
    text: str
    spotted: bool
    features: Doubles  # of the whole, then of its words if it has several
    right: list[bool]


class Utterance(NamedTuple):
    """Or a keyword window."""

    first: list[Candidate]
    second: list[Candidate] | None  # None where no second pass would run, however unsure the first
    rescored: float  # seconds that the encoder hears


class Outcome(NamedTuple):
    kind: str
    fold: int
    seconds: float
    said: str
    listed: bool
    wanted: int  # how many keywords were said
    utterances: list[Utterance]


def outcomes(model: PhoneModel, trials: Iterable[Trial]) -> Iterator[Outcome]:
    for kind, speaker, (samples, words), options, listed in trials:
        recognizer, utterances = Recognizer(model, options), []
        configuration = recognizer.configuration
        for decoding in recognizer.decodings(Audio(samples, RATE)):
            if decoding.keyword_ends is not None:
                utterances.append(_keyword_window(model, configuration, decoding, words))
            elif configuration.grammar.graph.has_grammar:
                utterances.append(_utterance(model, configuration, decoding, words, is_chain=kind == CHAINED))
        text, wanted = " ".join(word.text for word in words), sum(word.text in options.keywords for word in words)
        fold = zlib.crc32(speaker.encode()) // 6 % FOLDS
        yield Outcome(kind, fold, len(samples) / RATE, text, listed, wanted, utterances)


def _keyword_window(
    model: PhoneModel, configuration: Configuration, decoding: Decoding, words: Sequence[Word]
) -> Utterance:
    def labelled(keyword: Hypothesis) -> Candidate:
        ways = set(model.lexicon.pronunciations(keyword.text))
        near = _during(words, keyword.segment.first - KEYWORD_LAG, keyword.segment.stop)
        return _candidate(keyword, [any(ways & set(model.lexicon.pronunciations(word)) for word in near)])

    first, seconds = [labelled(keyword) for keyword in decoding.keywords], _rescored(decoding)
    if not model.second_pass or not seconds:
        return Utterance(first, None, seconds)
    return Utterance(first, [labelled(keyword) for keyword in passes.candidates(configuration, decoding)], seconds)


def _utterance(
    model: PhoneModel, configuration: Configuration, decoding: Decoding, words: Sequence[Word], is_chain: bool
) -> Utterance:
    def matches(searched: passes.Searched) -> list[Candidate]:
        chain = passes.each_command(configuration, searched) if is_chain else []
        found = chain or [passes.as_one_command(configuration, searched)]
        return [
            _match(d, d.match, words, bool(chain)) for d in found if d.match and model.confidence.is_speech(d.match)
        ]

    first, seconds = matches(passes.first_pass(configuration, decoding)), _rescored(decoding)
    if not model.second_pass or not seconds:
        return Utterance(first, None, seconds)
    return Utterance(first, matches(passes.second_pass(configuration, decoding)), seconds)


def _rescored(decoding: Decoding) -> float:
    return len(heard.frames) * FRAME_SAMPLES / RATE if (heard := window(decoding)) else 0.0


def _match(decoding: Decoding, match: Hypothesis, words: Sequence[Word], in_chain: bool) -> Candidate:
    # A pause may cut what was said into utterances, as in "Yes, he said": such a piece is rightly heard.
    heard, (first, stop) = match.text.split(), decoding.extent
    said = _during(words, first, stop)
    if in_chain:  # its neighbours touch it
        said = [word.text for word in words if first <= (word.start + word.end + SLACK) / 2 / FRAME_SAMPLES < stop]
    blocks = SequenceMatcher(None, heard, said, autojunk=False).get_matching_blocks()
    each = [any(block.a <= n < block.a + block.size for block in blocks) for n in range(len(heard))]
    return _candidate(match, [heard == said, *(each if len(heard) > 1 else [])])


def _candidate(hypothesis: Hypothesis, right: list[bool]) -> Candidate:
    return Candidate(hypothesis.text, hypothesis.spotted, confidence_features(hypothesis)[: len(right)], right)


def _during(words: Sequence[Word], first: int, stop: int) -> list[str]:
    start, end = first * FRAME_SAMPLES - SLACK, stop * FRAME_SAMPLES + SLACK // 2
    return [word.text for word in words if word.end - SLACK // 2 > start and word.start < end]
