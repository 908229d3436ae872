"""A model that hears any typed phrase: phones, styles and speakers from small networks, and a dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.model import LEAVE, SILENCE, Heard, Scores, Topology
from stentor.engine.neural.confidence import Confidence, fit_features
from stentor.engine.neural.style_head import StyleHead
from stentor.engine.neural.towers import RATE, SPEECH, STEP, Towers, TowerState
from stentor.engine.neural.units import BLANK, FIRST_PHONE, UNITS, unit_scores
from stentor.engine.neural.voiceprints import Voiceprints
from stentor.engine.text.lexicon import Lexicon

TRACE_LAG = 1
TAIL_STEPS = 4  # of silence after a stream's end, for the last phone of a tightly cut clip to show in
FEWEST_SPEECH_STEPS = 3


class Tuning(BaseModel):
    """What was chosen on validation speakers for one set of networks. Penalties are natural logarithms."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    beam: float = Field(default=16.0, gt=0, le=100)
    blank_penalty: float = 2.5
    filler_penalty: float = 3.0
    word_penalty: float = 2.0
    clear_speech: float = 1.5  # the speech logit that an utterance must pass
    matched_speech: float = 0.5  # the same, where its words are accepted
    onset_penalty: float = 1.0  # for leaving silence
    switch_penalty: float = 3.0  # for changing style
    style_weight: float = Field(default=0.2, gt=0)  # of a frame's style logits beside its phone logits
    min_confidence: float = Field(default=0.15, ge=0, le=1)


@dataclass(frozen=True, eq=False)
class PhoneModel:
    towers: Towers
    lexicon: Lexicon
    style_head: StyleHead
    speakers: Voiceprints
    judge: Confidence
    commands: tuple[str, ...]
    tuning: Tuning

    rate = RATE
    frame_step = STEP

    @property
    def lookahead(self) -> float:
        return (self.towers.words.delay + TAIL_STEPS) * STEP

    @property
    def styles(self) -> tuple[str, ...]:
        return self.style_head.names

    @property
    def stressed(self) -> tuple[str, ...]:
        return self.style_head.stressed

    @property
    def min_confidence(self) -> float:
        return self.tuning.min_confidence

    @cached_property
    def topology(self) -> Topology:
        tuning, channels = self.tuning, len(self.styles)
        moves = np.empty((UNITS, 2, channels, channels), np.float32)
        moves[:] = tuning.switch_penalty * (np.eye(channels) - 1)
        moves[SILENCE, LEAVE] -= tuning.onset_penalty
        return Topology(moves, tuning.beam, tuning.word_penalty, TRACE_LAG, 1 / tuning.style_weight, BLANK)

    @cached_property
    def _unit_weights(self) -> Floats:
        weights = np.full(UNITS, self.tuning.style_weight, np.float32)
        weights[SILENCE] = 0
        return weights

    def scorer(self) -> "PhoneScorer":
        return PhoneScorer(self)

    def unit_scores(self, frames: Floats) -> Floats:
        head, tuning = self.style_head, self.tuning
        return unit_scores(
            frames, head.weight, head.bias, self._unit_weights, tuning.blank_penalty, tuning.filler_penalty
        )

    def tokens(self, phrase: str) -> list[str]:
        return self.lexicon.tokens(phrase)

    def spellings(self, token: str, pronunciations: Sequence[str] = ()) -> Sequence[tuple[int, ...]]:
        return [tuple(FIRST_PHONE + phone for phone in way) for way in self.lexicon.phones(token, pronunciations)]

    def is_speech(self, heard: Heard) -> bool:
        least = self.tuning.matched_speech if heard.words else self.tuning.clear_speech
        return bool(np.count_nonzero(heard.frames[:, SPEECH] > least) >= FEWEST_SPEECH_STEPS)

    def confidence(self, heard: Heard) -> tuple[float, Sequence[float]]:
        whole, *words = self.judge(fit_features(heard)).tolist()
        return whole, [whole] if len(words) == 1 else words

    def style_probabilities(self, heard: Heard, baseline: Floats | None = None) -> Doubles:
        return self.style_head.probabilities(heard, baseline)


class PhoneScorer:
    def __init__(self, model: PhoneModel) -> None:
        self._model, self._towers = model, TowerState(model.towers)

    def push(self, samples: Floats, spectrum: Floats) -> Scores:
        frames = self._towers.push(spectrum)
        return Scores(self._model.unit_scores(frames), frames)
