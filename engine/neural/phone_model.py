"""A model that hears any typed phrase: phones, styles and speakers from small networks, and a dictionary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from stentor.engine.neural.acoustics import PhoneAcoustics
from stentor.engine.neural.channels import Channels
from stentor.engine.neural.confidence import ConfidenceNetwork, PhoneConfidence
from stentor.engine.neural.diarizer import OnlineDiarizer
from stentor.engine.neural.encoder import Encoder
from stentor.engine.neural.encoder_pass import EncoderPass
from stentor.engine.neural.speech_to_text import SpeechToText
from stentor.engine.neural.style_head import StyleHead
from stentor.engine.neural.tower import Tower
from stentor.engine.neural.towers import RATE, Towers
from stentor.engine.neural.transcriber import PhoneTranscriber
from stentor.engine.neural.tuning import Tuning
from stentor.engine.neural.units import FIRST_PHONE
from stentor.engine.neural.voiceprints import Voiceprints
from stentor.engine.text import normalization
from stentor.engine.text.lexicon import Lexicon


@dataclass(frozen=True, eq=False)
class PhoneLexicon:
    english: Lexicon

    def tokens(self, phrase: str) -> list[str]:
        return normalization.tokens(phrase)

    def pronunciations(self, token: str, given: Sequence[str] = ()) -> Sequence[tuple[int, ...]]:
        return [tuple(FIRST_PHONE + phone for phone in way) for way in self.english.phones(token, given)]


class SecondStage(NamedTuple):
    """The second pass's own weights."""

    head: Tower
    confidence_network: ConfidenceNetwork


@dataclass(frozen=True, eq=False)
class PhoneModel:
    towers: Towers
    lexicon: PhoneLexicon
    style_classifier: StyleHead
    speakers: Voiceprints
    confidence_network: ConfidenceNetwork
    commands: tuple[str, ...]
    tuning: Tuning
    channels: Channels | None = None  # until they are trained
    second_stage: SecondStage | None = None
    encoder: Encoder | None = None  # pretrained, and in no model file; without it there is no second pass
    warnings: tuple[str, ...] = ()
    speech_to_text: Callable[[], SpeechToText] | None = None  # pretrained too, and loaded when it is first wanted

    rate = RATE

    @property
    def styles(self) -> tuple[str, ...]:
        return self.style_classifier.names

    @property
    def stressed(self) -> tuple[str, ...]:
        return self.style_classifier.stressed

    def diarizer(self) -> OnlineDiarizer:
        return OnlineDiarizer(self.speakers)

    @cached_property
    def acoustics(self) -> PhoneAcoustics:
        return PhoneAcoustics(self.towers, self.style_classifier, self.tuning, self.channels)

    @cached_property
    def confidence(self) -> PhoneConfidence:
        second = self.second_stage.confidence_network if self.second_stage else None
        return PhoneConfidence(self.confidence_network, second, self.tuning)

    @cached_property
    def second_pass(self) -> EncoderPass | None:
        if self.second_stage is None or self.encoder is None:
            return None
        return EncoderPass(self.encoder, self.second_stage.head, self.acoustics, self.confidence)

    @cached_property
    def transcriber(self) -> PhoneTranscriber | None:
        return PhoneTranscriber(self.lexicon.english, self.speech_to_text) if self.speech_to_text else None
