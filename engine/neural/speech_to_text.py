"""From samples to the likeliest text, by a beam search over the pretrained decoder's tokens."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.model import Turn
from stentor.engine.neural.encoder import Encoder
from stentor.engine.neural.text_decoder import BEAM, MOST_TOKENS, DecoderState, TextDecoder
from stentor.engine.neural.towers import RATE

START, END = 1, 2
PEAK = 0.5
SHORTEST = 1.0  # seconds; less is padded
TOKENS_PER_SECOND = 10  # at most
MARGIN = 6.0  # nats behind the best, at which a text is dropped

# A log score, at most 0, for these words as all that was said; or if the flag is false, as the start of it.
# It alone scores the empty text, whose probability by the decoder is far too high on a single word.
Evidence = Callable[[tuple[str, ...], bool], float]


def any_words(words: tuple[str, ...], is_whole: bool) -> float:
    return -math.inf if is_whole and not words else 0.0


class Text(NamedTuple):
    tokens: tuple[tuple[bytes, float], ...] = ()  # each one's spelling and log probability
    spelling: bytes = b""
    score: float = 0.0

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(word.decode(errors="replace") for word in self.spelling.split())

    @property
    def confidences(self) -> list[float]:
        """Each word's probability, leaving out its punctuation."""
        scores, spelling = [0.0] * len(self.words), b""
        for piece, score in self.tokens:
            spelling += piece
            if any(map(str.isalnum, piece.decode(errors="ignore"))):
                scores[len(spelling.split()) - 1] += score
        return list(map(math.exp, scores))

    def then(self, piece: bytes, score: float) -> Self:
        return type(self)((*self.tokens, (piece, score)), self.spelling + piece, self.score + score)


class Step(NamedTuple):
    """A text that goes on. No ending of it can score more than `bound`."""

    bound: float
    text: Text
    parent: int
    token: int


@dataclass(frozen=True, eq=False)
class SpeechToText:
    encoder: Encoder
    decoder: TextDecoder
    spellings: Sequence[bytes]  # of each token, in UTF-8; empty for one that is no text

    def __call__(self, samples: Floats, evidence: Evidence = any_words, turn: Turn = nullcontext) -> Text:
        """The text with the best sum of its log probability and its `evidence`. An ending does not stop the search."""
        state = self._listen(samples, turn)
        best, best_total = Text(), evidence((), True)
        beam = [Step(0.0, Text(), 0, START)]
        for _ in range(min(MOST_TOKENS, round(TOKENS_PER_SECOND * (1 + len(samples) / RATE)))):
            _, texts, parents, tokens = zip(*beam, strict=True)
            with turn():
                scores = _log_softmax(state.step(parents, tokens))
                for text, ending in zip(texts, scores[:, END].tolist(), strict=True):
                    if (score := text.score + ending) <= best_total or not any(map(str.isalnum, "".join(text.words))):
                        continue
                    if (total := score + evidence(text.words, True)) > best_total:
                        best, best_total = text._replace(score=score), total
                steps = self._steps(texts, scores, evidence)
            if not (beam := [step for step in steps[:BEAM] if step.bound > max(best_total, steps[0].bound - MARGIN)]):
                break
        return best

    def _listen(self, samples: Floats, turn: Turn) -> DecoderState:
        scaled = samples * np.float32(PEAK / (np.abs(samples).max(initial=0) + 1e-9))
        rows = self.encoder.output(np.pad(scaled, (0, max(0, round(SHORTEST * RATE) - len(samples)))), turn)
        with turn():
            return DecoderState(self.decoder, rows)

    def _steps(self, texts: Sequence[Text], scores: Floats, evidence: Evidence) -> list[Step]:
        """Best first. A text's last word may yet grow, so it has no evidence."""
        totals = scores + np.array([[text.score] for text in texts], np.float32)
        totals[:, : END + 1] = -np.inf
        near, steps = np.flatnonzero(totals > totals.max() - MARGIN), []
        for place in near[np.argsort(-totals.flat[near], kind="stable")[: 2 * BEAM]].tolist():
            parent, token = divmod(place, scores.shape[1])
            if piece := self.spellings[token]:
                text = texts[parent].then(piece, float(scores[parent, token]))
                steps.append(Step(text.score + evidence(text.words[:-1], False), text, parent, token))
        return sorted(steps, reverse=True)


def _log_softmax(logits: Floats) -> Floats:
    logits -= logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(np.maximum(logits, -30)).sum(axis=1, keepdims=True))
    return logits
