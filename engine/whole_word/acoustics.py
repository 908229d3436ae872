"""A whole-word model's frames and scores, from Gaussian mixtures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stentor.engine.arrays import Floats, Ints, Records, records
from stentor.engine.decoder.topology import FILLER, SILENCE, Topology, Tracing
from stentor.engine.features.cepstra import LOOKAHEAD, FeatureSet, FrontEnd
from stentor.engine.features.spectrum import BANDS, FRAME_STEP
from stentor.engine.hmm.gaussians import Mixtures, moments
from stentor.engine.model import Scorer, Scores
from stentor.engine.whole_word.lexicon import FIRST_WORD_UNIT
from stentor.engine.whole_word.style_fusion import StyleFusion

# Long phrases differ by more nats than short words do, so the search is scaled to a word's usual number of states.
PENALTY_PER_WORD, PENALTY_PER_STATE = 20.0, 3.5
BEAM_PAST_PENALTY = ((15, 30, 200), (20.0, 78.0, 520.0))  # at these numbers of states
TRACE_LAG = 12
TRACE_LIMIT = 4.0  # a word's edges fit some channels far worse than others, whatever the style
UNCALIBRATED_TRACING = Tracing(TRACE_LAG, 1.0, 1.0, TRACE_LIMIT)


def word_tracing(matched: StyleFusion, unmatched: StyleFusion) -> Tracing:
    """Trusts the words and the filler as far as an utterance's classifiers do.

    Counting both makes up for the summary of the delivery, which no frame has. The search's transitions are left out:
    a word crosses channels every few frames, so they would erase the evidence as it gathers.
    """
    return Tracing(TRACE_LAG, float(matched.trust.sum()), float(unmatched.trust.sum()), TRACE_LIMIT, matched.bias)


def word_topology(log_transitions: Floats, usual_states: float, tracing: Tracing) -> Topology:
    penalty = PENALTY_PER_WORD + PENALTY_PER_STATE * usual_states
    beam = penalty + float(np.interp(usual_states, *BEAM_PAST_PENALTY))
    return Topology(log_transitions, beam, penalty, tracing)


@dataclass(frozen=True, eq=False)
class WordAcoustics:
    rate: int
    layout: FeatureSet
    words: Mixtures  # row (unit - FIRST_WORD_UNIT) * channels + channel
    background: Mixtures  # silence, then the filler of each channel
    topology: Topology

    frame_step = FRAME_STEP
    lookahead = LOOKAHEAD

    @property
    def channels(self) -> int:
        return int(self.topology.log_transitions.shape[2])

    @cached_property
    def frame_type(self) -> np.dtype:
        """The features, the scores of the background's mixtures, and a row of `MelSpectrum`."""
        background = ("silence", "f4"), ("fillers", "f4", (self.channels,))
        return np.dtype(
            [("features", "f4", (sum(self.layout),)), *background, ("spectrum", "f4", (BANDS[self.rate] + 1,))]
        )

    def scorer(self) -> Scorer:
        return WordScorer(self)

    def scores(self, features: Floats) -> tuple[Floats, Floats]:
        """[frames, units, channels], and the background's [frames, mixtures]."""
        terms = moments(features)
        units = self._units.score_moments(terms).reshape(len(terms), len(self.topology.log_transitions), self.channels)
        background = self.background.score_moments(terms)
        units[:, SILENCE], units[:, FILLER] = background[:, :1], background[:, 1:]
        return units, background

    def is_articulate(self, frames: Records) -> bool:
        return True

    def syllables(self, frames: Records) -> None:
        return None

    def unit_scores(self, frames: Records) -> Floats:
        return self.scores(frames["features"].copy())[0]

    def along(self, features: Floats, units: Ints) -> Floats:
        """Each frame's score in the best channel of its unit, if that belongs to a word."""
        return np.asarray(self._units.score_along(features, units * np.int32(self.channels), self.channels).max(axis=1))

    @cached_property
    def _units(self) -> Mixtures:
        """The words after stand-ins for silence and the filler, so that the product needs no copying."""
        return Mixtures.concatenate([self.words[np.zeros(FIRST_WORD_UNIT * self.channels, int)], self.words])


class WordScorer:
    def __init__(self, acoustics: WordAcoustics) -> None:
        self._acoustics, self._front_end = acoustics, FrontEnd(acoustics.rate, acoustics.layout)
        self._early: Floats = np.zeros((0, BANDS[acoustics.rate] + 1), np.float32)  # rows ahead of their features

    def push(self, samples: Floats, spectrum: Floats) -> Scores:
        features, rows = self._front_end.push(samples, spectrum), np.concatenate((self._early, spectrum))
        units, background = self._acoustics.scores(features)
        self._early = rows[len(features) :]
        return Scores(units, records((features, background, rows[: len(features)]), self._acoustics.frame_type))

    def hear_speakers(self, latest: Records) -> None:
        """Speakers need nothing of these frames."""
