"""A user's own model: one left-to-right N-channel HMM of Gaussian mixtures for each word or phrase."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.decoder.hypothesis import Hypothesis
from stentor.engine.features.cepstra import FEATURE_SETS, FeatureSet, FeatureSetName
from stentor.engine.hmm.gaussians import Mixtures
from stentor.engine.model import SecondPass, SpeakerModel, StyleClassifier
from stentor.engine.speakers.speaker_hmm import HmmSpeakers
from stentor.engine.whole_word.acoustics import UNCALIBRATED_TRACING, WordAcoustics, word_topology, word_tracing
from stentor.engine.whole_word.confidence import WordConfidence
from stentor.engine.whole_word.lexicon import FIRST_WORD_UNIT, WordLexicon
from stentor.engine.whole_word.style_fusion import StyleFusion, free_evidence, word_evidence
from stentor.engine.whole_word.verifier import Verifier

SPEAKER_ORDER = 1  # higher orders measure no better, and cost more


@dataclass(frozen=True, eq=False)
class WordStyleClassifier:
    """Its Gaussians are phase 2's, which phase 3 would blur."""

    layout: FeatureSet
    channels: Mixtures  # laid out as `WordModel.words`
    typical: Mixtures  # one Gaussian for each state
    matched: StyleFusion  # on a path through words
    unmatched: StyleFusion  # on any other speech

    def probabilities(self, hypothesis: Hypothesis, baseline: Floats | None = None) -> Doubles:
        speech = hypothesis.speech
        features, states = hypothesis.frames["features"][speech], hypothesis.units[speech] - FIRST_WORD_UNIT
        evidence = free_evidence(features, self.layout, hypothesis.frames["fillers"][speech])
        if states.min() < 0:
            return self.unmatched.probabilities(evidence)
        return self.matched.probabilities(
            word_evidence(evidence, features, self.layout, states, self.channels, self.typical)
        )


@dataclass(frozen=True, eq=False)
class WordModel:
    rate: int
    features: FeatureSetName
    method: str
    styles: tuple[str, ...]
    stressed: tuple[str, ...]
    chosen_styles: tuple[str, ...] | None  # the styles that training was limited to, if it was
    commands: tuple[str, ...]
    lengths: tuple[int, ...]  # each command's number of states
    words: Mixtures  # as in WordAcoustics
    background: Mixtures
    log_transitions: Floats  # as in Topology
    classifier: WordStyleClassifier | None  # None with one channel
    verifier: Verifier
    channel: str = field(default="style", kw_only=True)  # the manifest's field whose values are the `styles`

    warnings = ()

    @cached_property
    def acoustics(self) -> WordAcoustics:
        classifier = self.classifier
        tracing = word_tracing(classifier.matched, classifier.unmatched) if classifier else UNCALIBRATED_TRACING
        topology = word_topology(self.log_transitions, float(np.median(self.lengths)), tracing)
        return WordAcoustics(self.rate, FEATURE_SETS[self.features], self.words, self.background, topology)

    @cached_property
    def lexicon(self) -> WordLexicon:
        return WordLexicon(self.commands, self.lengths)

    @cached_property
    def confidence(self) -> WordConfidence:
        return WordConfidence(self.acoustics, self.lexicon, self.verifier)

    @property
    def style_classifier(self) -> StyleClassifier | None:
        return self.classifier

    @property
    def second_pass(self) -> SecondPass | None:
        return None

    @property
    def transcriber(self) -> None:
        return None

    @cached_property
    def speakers(self) -> SpeakerModel:
        return HmmSpeakers(self.rate, SPEAKER_ORDER)

    def diarizer(self) -> None:
        return None
