"""Stress-directed recognition (Womack and Hansen, 1996): a classifier names the style, and that style's HMMs the words.

A first pass through all the styles' models finds the endpoint, the trace and the partial results.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Records, records
from stentor.engine.decoder.hypothesis import Decoding, Hypothesis
from stentor.engine.decoder.second_pass import Rescoring
from stentor.engine.directed import master_features
from stentor.engine.directed.detectors import StressClassifier
from stentor.engine.directed.master_features import MasterFrontEnd
from stentor.engine.model import Scores
from stentor.engine.whole_word.acoustics import WordAcoustics, WordScorer
from stentor.engine.whole_word.word_model import WordModel


class DirectedAcoustics(WordAcoustics):
    def scorer(self) -> "DirectedScorer":
        return DirectedScorer(self)


class DirectedScorer(WordScorer):
    """Its frames also hold the master features."""

    def __init__(self, acoustics: WordAcoustics) -> None:
        super().__init__(acoustics)
        self._master = MasterFrontEnd(acoustics.rate)
        self._frame_type = np.dtype([*acoustics.frame_type.descr, ("master", "f4", (master_features.SIZE,))])

    def push(self, samples: Floats, spectrum: Floats) -> Scores:
        units, frames = super().push(samples, spectrum)
        columns = frames[:, None].view(np.float32), self._master.push(samples, spectrum)
        return Scores(units, records(columns, self._frame_type))


@dataclass(frozen=True, eq=False)
class StressDirection:
    """The style classifier, and the second pass that searches its likeliest style alone."""

    acoustics: WordAcoustics
    classifier: StressClassifier

    needs_samples = False

    def probabilities(self, hypothesis: Hypothesis, baseline: Floats | None = None) -> Doubles:
        return self.classifier.probabilities(hypothesis.frames["master"])

    def is_wanted(self, decoding: Decoding) -> bool:
        return decoding.best is not None

    def rescore(self, decoding: Decoding) -> Rescoring:
        assert decoding.best is not None
        styles = self.probabilities(decoding.best)

        def unit_scores(frames: Records) -> Floats:
            scores = self.acoustics.unit_scores(frames)
            scores[:, :, np.arange(len(styles)) != styles.argmax()] = -np.inf
            return scores

        return Rescoring(decoding.segment, unit_scores, styles)


@dataclass(frozen=True, eq=False)
class DirectedModel(WordModel):
    """Per-style word models, with the paper's classifier in place of their own."""

    stress_classifier: StressClassifier = field(kw_only=True)

    @cached_property
    def acoustics(self) -> WordAcoustics:
        plain = super().acoustics
        return DirectedAcoustics(plain.rate, plain.layout, plain.words, plain.background, plain.topology)

    @cached_property
    def second_pass(self) -> StressDirection:
        return StressDirection(self.acoustics, self.stress_classifier)

    @property
    def style_classifier(self) -> StressDirection:
        return self.second_pass
