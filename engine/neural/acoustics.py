"""A phone model's frames and scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stentor.engine.arrays import Floats, Records, as_rows
from stentor.engine.decoder.topology import LEAVE, SILENCE, Topology, Tracing
from stentor.engine.model import Scores
from stentor.engine.neural.articulation import count_syllables, is_articulate
from stentor.engine.neural.channels import TRACE_SCALE, Channels
from stentor.engine.neural.style_head import StyleHead
from stentor.engine.neural.towers import STEP, Towers, TowerState
from stentor.engine.neural.tuning import Tuning
from stentor.engine.neural.units import BLANK, UNITS, unit_scores

TRACE_LAG = 1
LATENESS = 0.105  # seconds, against PocketSphinx's alignment of the same speech
TAIL_STEPS = 4  # of silence after a stream's end, for the last phone of a tightly cut clip to show in


@dataclass(frozen=True, eq=False)
class PhoneAcoustics:
    towers: Towers
    style_head: StyleHead
    tuning: Tuning
    channels: Channels | None

    frame_step = STEP

    @property
    def lookahead(self) -> float:
        return (self.towers.words.delay + TAIL_STEPS) * STEP

    @cached_property
    def topology(self) -> Topology:
        tuning, switches = self.tuning, self._channels.log_transitions
        transitions = np.tile(switches, (UNITS, 2, 1, 1))
        transitions[SILENCE, LEAVE] -= tuning.onset_penalty
        if self.channels is None:  # its switches are so cheap that they would flatten the probabilities
            tracing = Tracing(TRACE_LAG, 1 / tuning.style_weight)
        else:
            tracing = Tracing(TRACE_LAG, TRACE_SCALE, log_transitions=switches)
        timing = LATENESS, self.towers.words.delay
        return Topology(transitions, tuning.beam, tuning.word_penalty, tracing, BLANK, tuning.keyword_bonus, *timing)

    @cached_property
    def _channels(self) -> Channels:
        tuning = self.tuning
        return self.channels or Channels.untrained(
            len(self.style_head.names), tuning.style_weight, tuning.switch_penalty
        )

    def scorer(self) -> "PhoneScorer":
        return PhoneScorer(self)

    def is_articulate(self, frames: Records) -> bool:
        return is_articulate(frames["sounds"])

    def syllables(self, frames: Records) -> int:
        return count_syllables(frames["sounds"])

    def unit_scores(self, frames: Records) -> Floats:
        head, channels, tuning = self.style_head, self._channels, self.tuning
        penalties = tuning.blank_penalty, tuning.filler_penalty
        return unit_scores(as_rows(frames), head.weight, head.bias, channels.weights, channels.offsets, *penalties)


class PhoneScorer:
    def __init__(self, acoustics: PhoneAcoustics) -> None:
        self._acoustics, self._towers = acoustics, TowerState(acoustics.towers, speakers=False)

    def push(self, samples: Floats, spectrum: Floats) -> Scores:
        frames = self._towers.push(spectrum)
        return Scores(self._acoustics.unit_scores(frames), frames)

    def hear_speakers(self, latest: Records) -> None:
        self._towers.start_speaker_tower(latest)
