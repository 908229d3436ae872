"""What each pass makes of each trial, and whether it is right."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from stentor.engine import Audio, Recognizer
from stentor.engine.arrays import Doubles
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis
from stentor.engine.decoder.second_pass import search_again
from stentor.engine.neural.confidence import confidence_features
from stentor.engine.neural.encoder_pass import windows
from stentor.engine.neural.phone_head import FRAME_SAMPLES
from stentor.engine.neural.phone_model import PhoneModel
from stentor.models.recipe.confidence.trials import Trial
from stentor.models.recipe.data.pack import RATE, Word

FOLDS = 3
SLACK = RATE // 5  # between the aligner's times and the model's


class Candidate(NamedTuple):
    text: str
    spotted: bool
    features: Doubles  # of the whole, then of its words if it has several
    right: list[bool]


class Utterance(NamedTuple):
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
        for decoding in recognizer.decodings(Audio(samples, RATE)):
            second, frames = None, sum(len(window.frames) for window in windows(decoding))
            if model.second_pass and frames:
                again = search_again(recognizer.configuration.space, model.second_pass.rescore(decoding), 0)
                second = _candidates(model, again, words)
            utterances.append(Utterance(_candidates(model, decoding, words), second, frames * FRAME_SAMPLES / RATE))
        text, wanted = " ".join(word.text for word in words), sum(word.text in options.keywords for word in words)
        fold = zlib.crc32(speaker.encode()) // 6 % FOLDS
        yield Outcome(kind, fold, len(samples) / RATE, text, listed, wanted, utterances)


def _candidates(model: PhoneModel, decoding: Decoding, words: Sequence[Word]) -> list[Candidate]:
    found = []
    if decoding.match and model.confidence.is_speech(decoding.match):
        # A pause may cut what was said into utterances, as in "Yes, he said": such a piece is rightly heard.
        heard, said = decoding.match.text.split(), _during(words, *decoding.extent)
        blocks = SequenceMatcher(None, heard, said, autojunk=False).get_matching_blocks()
        each = [any(block.a <= n < block.a + block.size for block in blocks) for n in range(len(heard))]
        found.append(_candidate(decoding.match, [heard == said, *(each if len(heard) > 1 else [])]))
    for keyword in decoding.keywords:
        ways = set(model.lexicon.pronunciations(keyword.text))
        near = _during(words, keyword.segment.first, keyword.segment.stop)
        found.append(_candidate(keyword, [any(ways & set(model.lexicon.pronunciations(word)) for word in near)]))
    return found


def _candidate(hypothesis: Hypothesis, right: list[bool]) -> Candidate:
    return Candidate(hypothesis.text, hypothesis.spotted, confidence_features(hypothesis)[: len(right)], right)


def _during(words: Sequence[Word], first: int, stop: int) -> list[str]:
    start, end = first * FRAME_SAMPLES - SLACK, stop * FRAME_SAMPLES + SLACK // 2
    return [word.text for word in words if word.end - SLACK // 2 > start and word.start < end]
