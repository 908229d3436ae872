"""How sure a whole-word model is that a stretch is speech, and that each word on its best path was said."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.decoder.hypothesis import Hypothesis, Span
from stentor.engine.decoder.topology import FILLER, LEAVE, SILENCE
from stentor.engine.kernels.logistic import sigmoid
from stentor.engine.model import Thresholds
from stentor.engine.whole_word import verifier
from stentor.engine.whole_word.acoustics import WordAcoustics
from stentor.engine.whole_word.lexicon import FIRST_WORD_UNIT, WordLexicon
from stentor.engine.whole_word.templates import embed
from stentor.engine.whole_word.verifier import Fit, Verifier

SHORTEST_WORD = 20  # frames


def _with_context(hypothesis: Hypothesis, word: Span) -> tuple[Floats, int, int]:
    """The spectrum around a word, and its frames there. Earlier words are left out, since no training token had any."""
    context = hypothesis.context or hypothesis.segment
    origin = hypothesis.segment.first - context.first
    earlier = [other.stop for other in hypothesis.words if other.stop <= word.first]
    start = origin + max(earlier, default=0) if earlier or hypothesis.other_speech else 0
    return context.frames["spectrum"][start:], origin + word.first - start, origin + word.stop - start


@dataclass(frozen=True, eq=False)
class WordConfidence:
    acoustics: WordAcoustics
    lexicon: WordLexicon
    verifier: Verifier

    thresholds = Thresholds(phrases=0.25, commands=0.25, keywords=0.6, cried_keywords=0.6)

    def is_speech(self, hypothesis: Hypothesis) -> bool:
        """Words have passed the stricter test of their confidence, so only the filler's path meets the network's."""
        return self.stands_out(hypothesis) and bool(
            hypothesis.words or self.speech_features(hypothesis) @ self.verifier.speech_weights > 0
        )

    def __call__(self, hypothesis: Hypothesis) -> tuple[float, Sequence[float]]:
        """The text is as sure as its least sure word. One that began before the longest utterance's reach has 0."""
        fit = self.fit(hypothesis)
        words = [self._of_word(hypothesis, fit, word) if word.stop > word.first else 0.0 for word in hypothesis.words]
        return 0.0 if self._skips_speech(hypothesis, fit) else min(words, default=0.0), words

    def stands_out(self, hypothesis: Hypothesis) -> bool:
        return verifier.stands_out(self._gains(hypothesis)[0][hypothesis.units != SILENCE])

    def fit(self, hypothesis: Hypothesis) -> Fit:
        return Fit(*self._gains(hypothesis), self.verifier.network.probabilities(hypothesis.frames["features"]))

    def speech_features(self, hypothesis: Hypothesis) -> Doubles:
        return verifier.speech_features(self.fit(hypothesis), hypothesis.units != SILENCE)

    def word_features(self, hypothesis: Hypothesis, fit: Fit, word: Span) -> Doubles:
        units, first_units = hypothesis.units[word.first : word.stop], self.lexicon.first_units
        first, stop = int(units[0]), int(units[-1]) + 1
        states, templates = slice(first - FIRST_WORD_UNIT, stop - FIRST_WORD_UNIT), self.verifier.templates
        command = int(first_units.searchsorted(first, "right")) - 1
        features = verifier.word_features(
            fit.sounds,
            units,
            word.first,
            self.verifier.states[states],
            float(self.verifier.usual[command]),
            fit.over_filler[word.first : word.stop],
            hypothesis.lead / sum(other.stop - other.first for other in hypothesis.words),
            float(self._usual_stays[first:stop].sum()),
            len(first_units) - 1,
        )
        if templates is None:
            return features
        embeddings = embed(templates.network, *_with_context(hypothesis, word))
        return np.concatenate((templates.features(embeddings, units, states, command), features))

    def _of_word(self, hypothesis: Hypothesis, fit: Fit, word: Span) -> float:
        first, last = int(hypothesis.units[word.first]), int(hypothesis.units[word.stop - 1])
        odds = float(self.word_features(hypothesis, fit, word) @ self.verifier.word_weights)
        odds += verifier.prior(last - first + 1)
        if odds < verifier.BEYOND_DOUBT:
            scores = self.acoustics.unit_scores(hypothesis.frames[word.first : word.stop])
            deficit = verifier.deficit(scores, self.lexicon.first_units, last)
            odds -= verifier.DEFICIT_WEIGHT * max(0.0, deficit - verifier.FORGIVEN_DEFICIT)
        return float(sigmoid(odds))

    def _skips_speech(self, hypothesis: Hypothesis, fit: Fit) -> bool:
        """Does the path pass off a word's worth of speech as silence?"""
        over_silence = hypothesis.frames["fillers"].max(axis=1) - hypothesis.frames["silence"]
        skipped = (hypothesis.units == SILENCE) & (over_silence > verifier.CLEAR_GAIN)
        if np.count_nonzero(skipped) < SHORTEST_WORD:
            return False
        features = verifier.speech_features(fit._replace(over_silence=over_silence), skipped)
        return bool(features @ self.verifier.speech_weights > 0)

    def _gains(self, hypothesis: Hypothesis) -> tuple[Floats, Floats]:
        """Each frame's score on the path, less silence's and less the filler's."""
        frames, units = hypothesis.frames, hypothesis.units
        filler = frames["fillers"].max(axis=1)
        own = self.acoustics.along(frames["features"].copy(), units) if units.max() > FILLER else filler
        return np.where(units == FILLER, filler, own) - frames["silence"], own - filler

    @cached_property
    def _usual_stays(self) -> Floats:
        return np.asarray(1 / np.exp(self.acoustics.topology.log_transitions[:, LEAVE]).sum(axis=2).mean(axis=1))
