"""A phone model's frames and scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stentor.engine.arrays import Floats, Records
from stentor.engine.decoder.topology import LEAVE, SILENCE, Topology
from stentor.engine.model import Scores
from stentor.engine.neural.style_head import StyleHead
from stentor.engine.neural.towers import STEP, Towers, TowerState
from stentor.engine.neural.tuning import Tuning
from stentor.engine.neural.units import BLANK, UNITS, unit_scores

TRACE_LAG = 1
TAIL_STEPS = 4  # of silence after a stream's end, for the last phone of a tightly cut clip to show in


@dataclass(frozen=True, eq=False)
class PhoneAcoustics:
    towers: Towers
    style_head: StyleHead
    tuning: Tuning

    frame_step = STEP

    @property
    def lookahead(self) -> float:
        return (self.towers.words.delay + TAIL_STEPS) * STEP

    @cached_property
    def topology(self) -> Topology:
        tuning, channels = self.tuning, len(self.style_head.names)
        transitions = np.empty((UNITS, 2, channels, channels), np.float32)
        transitions[:] = tuning.switch_penalty * (np.eye(channels) - 1)
        transitions[SILENCE, LEAVE] -= tuning.onset_penalty
        return Topology(
            transitions,
            tuning.beam,
            tuning.word_penalty,
            TRACE_LAG,
            1 / tuning.style_weight,
            BLANK,
            tuning.keyword_bonus,
        )

    @cached_property
    def _unit_weights(self) -> Floats:
        weights = np.full(UNITS, self.tuning.style_weight, np.float32)
        weights[SILENCE] = 0
        return weights

    def scorer(self) -> "PhoneScorer":
        return PhoneScorer(self)

    def unit_scores(self, frames: Records) -> Floats:
        head, tuning = self.style_head, self.tuning
        fields = frames["sounds"].copy(), frames["speech"].copy(), frames["voice"].copy()
        return unit_scores(
            *fields, head.weight, head.bias, self._unit_weights, tuning.blank_penalty, tuning.filler_penalty
        )


class PhoneScorer:
    def __init__(self, acoustics: PhoneAcoustics) -> None:
        self._acoustics, self._towers = acoustics, TowerState(acoustics.towers)

    def push(self, samples: Floats, spectrum: Floats) -> Scores:
        frames = self._towers.push(spectrum)
        return Scores(self._acoustics.unit_scores(frames), frames)
