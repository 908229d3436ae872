"""A phone model's transcripts: the pretrained decoder proposes words, and the first pass's phones vouch for them.

Alone, the decoder often ends at once on a single word, and can loop or invent text on noise. The phones cost a text for
each sound that it leaves out or adds, and they time its words.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

from stentor.engine.arrays import Floats, Ints
from stentor.engine.decoder.hypothesis import Segment
from stentor.engine.errors import StentorError
from stentor.engine.events import Word
from stentor.engine.model import TimedWord, Turn
from stentor.engine.neural import text_decoder
from stentor.engine.neural.acoustics import LATENESS
from stentor.engine.neural.speech_to_text import SpeechToText
from stentor.engine.neural.towers import SOUNDS, STEP
from stentor.engine.neural.word_alignment import WordAlignment, Words
from stentor.engine.text.lexicon import Lexicon
from stentor.engine.text.normalization import word_key

# Chosen on validation speakers. All but the first are in nats.
PHONE_WEIGHT = 0.3
BLANK_PENALTY = 1.0
WORST_FRAME = 6.0  # the first pass is the weaker listener, so no one frame may overrule the decoder
NO_WORDS = 1.5  # any more, and music is written down as "you"
HINT_WEIGHT = 4.0  # for leaving out a word that the grammar or the keyword spotter is sure of

LATE = LATENESS / STEP
SHORTEST_PAUSE = 3  # frames


@dataclass(frozen=True, eq=False)
class PhoneTranscriber:
    lexicon: Lexicon
    speech_to_text: Callable[[], SpeechToText]

    def load(self) -> None:
        self.speech_to_text()

    def warm_up(self) -> None:
        text_decoder.warm_up()
        self._alignment(np.zeros((2, SOUNDS), np.float32)).score(("a",), True)

    def __call__(self, segment: Segment, expected: Sequence[Word], turn: Turn) -> list[TimedWord]:
        alignment = self._alignment(segment.frames["sounds"].copy())
        hints = {word_key(part): word["confidence"] for word in expected for part in word["word"].split()}

        def evidence(words: Words, is_whole: bool) -> float:
            score = PHONE_WEIGHT * alignment.score(words, is_whole)
            if is_whole:
                said = set(map(word_key, words))
                score -= HINT_WEIGHT * sum(sure for hint, sure in hints.items() if hint not in said)
                score -= NO_WORDS * (not words)
            return score

        text = self.speech_to_text()(segment.audio, evidence, turn)
        spans = _spans(alignment.marks(text.words), segment.frames["speech"] > 0)
        return [
            TimedWord(word, segment.first + first, segment.first + stop, confidence)
            for word, (first, stop), confidence in zip(text.words, spans, text.confidences, strict=True)
        ]

    def _alignment(self, logits: Floats) -> WordAlignment:
        logits[:, 0] -= BLANK_PENALTY
        scores = np.maximum(logits - logits.max(axis=1, keepdims=True), -WORST_FRAME)
        return WordAlignment(scores, partial(_sounds, self.lexicon))


@lru_cache(10_000)
def _sounds(lexicon: Lexicon, word: str) -> list[Ints]:
    try:
        return [np.array(phones, np.int32) + 1 for phones in lexicon.phones(word)]
    except StentorError:  # such as a dash by itself
        return []


def _spans(marks: list[tuple[int, int]], is_speech: np.ndarray) -> list[tuple[float, float]]:
    """CTC marks each phone late, and pauses on time. Words that no pause parts meet halfway between their marks."""
    edges: list[float] = []  # for each gap, the end of the word before it and the start of the word after
    for number, ((_, first), (stop, _)) in enumerate(pairwise([(0, 0), *marks, (len(is_speech), 0)])):
        quiet = first + np.flatnonzero(~is_speech[first:stop])
        is_between = 0 < number < len(marks)
        if len(quiet) >= (SHORTEST_PAUSE if is_between else 1):
            edges += [int(quiet[0]), min(int(quiet[-1]) + 1, stop - LATE)]
        else:
            edges += [(first + stop) / 2 - LATE] * 2 if is_between else [stop, first]
    return list(zip(edges[1:-1:2], edges[2::2], strict=True))
