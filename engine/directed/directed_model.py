"""Stress-directed recognition (Womack and Hansen, 1996): a classifier names the style, and that style's HMMs the words.

A first pass through all the styles' models finds the endpoint, the trace and the partial results.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.decoder.history import History
from stentor.engine.decoder.search import Search
from stentor.engine.decoder.second_pass import opening, search_again
from stentor.engine.directed import master_features
from stentor.engine.directed.detectors import StressClassifier
from stentor.engine.directed.master_features import MasterFrontEnd
from stentor.engine.model import Heard, Scores
from stentor.engine.whole_word.word_model import WordModel, WordScorer


@dataclass(frozen=True, eq=False)
class DirectedModel(WordModel):
    """Per-style word models with no judge. Each of its frames ends with the master features."""

    classifier: StressClassifier = field(kw_only=True)

    def scorer(self) -> "DirectedScorer":
        return DirectedScorer(self)

    def is_speech(self, heard: Heard) -> bool:
        return super().is_speech(_plain(heard))

    def confidence(self, heard: Heard) -> tuple[float, Sequence[float]]:
        return super().confidence(_plain(heard))

    def style_probabilities(self, heard: Heard, baseline: Floats | None = None) -> Doubles:
        return self.classifier.probabilities(heard.frames[:, -master_features.SIZE :])

    def second_pass(self, search: Search, history: History) -> tuple[Search, Doubles | None]:
        """The utterance that `search` has just ended, searched again in its likeliest style alone, and the styles."""
        path, _ = search.leader()
        if not len(path.units):
            return search, None
        first = opening(search, path.first, self.frame_step)
        frames = history.rows(np.arange(first, search.frame))
        speech = frames[path.first - first :][: len(path.units)]
        styles = self.classifier.probabilities(speech[:, -master_features.SIZE :])

        others = np.arange(len(styles)) != styles.argmax()

        def score(block: Floats) -> Floats:
            scores = self.unit_scores(block)
            scores[:, :, others] = -np.inf
            return scores

        return search_again(search.graph, self, frames, first, score), styles


def _plain(heard: Heard) -> Heard:
    return replace(heard, frames=np.ascontiguousarray(heard.frames[:, : -master_features.SIZE]))


class DirectedScorer(WordScorer):
    def __init__(self, model: DirectedModel) -> None:
        super().__init__(model)
        self._master = MasterFrontEnd(model.rate)

    def push(self, samples: Floats, spectrum: Floats) -> Scores:
        units, frames = super().push(samples, spectrum)
        return Scores(units, np.hstack((frames, self._master.push(samples, spectrum))))
