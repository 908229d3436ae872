"""Enrolment and identification, for any speaker model."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Audio, Source, read_audio
from stentor.engine.decoder.hypothesis import Hypothesis, Voice
from stentor.engine.errors import DifferentSpeakerError, NotFoundError
from stentor.engine.events import Speaker
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.model import SpeakerModel, SpeakerScorer

MAX_CLIP_SECONDS = 300
RANKING_LENGTH = 5

EnrolmentClip = Mapping[int, np.typing.NDArray[np.float16]]


def enrolment_clip(source: Source | Audio) -> EnrolmentClip:
    """A recording's `MelSpectrum` rows at each rate that models use: all that any model needs to enrol it."""
    wide = Audio(read_audio(source, max(BANDS), MAX_CLIP_SECONDS), max(BANDS))
    return {
        rate: MelSpectrum(rate, bands).push(read_audio(wide, rate)).astype(np.float16) for rate, bands in BANDS.items()
    }


def voiceprint(model: SpeakerModel, clips: Iterable[EnrolmentClip]) -> Floats:
    return model.voiceprint(_spectra(model, clips))


def check_one_speaker(
    model: SpeakerModel, name: str, kept: Iterable[EnrolmentClip], added: Iterable[EnrolmentClip]
) -> None:
    """A second person in an enrolment would from then on be named as the first."""
    if (place := model.outsider(_spectra(model, kept), _spectra(model, added))) is not None:
        raise DifferentSpeakerError(
            f"recording {place + 1} holds another voice than the rest of the enrolment of {name!r}: "
            "leave it out, or set `force` if it is the same person"
        )


def _spectra(model: SpeakerModel, clips: Iterable[EnrolmentClip]) -> list[Floats]:
    return [clip[model.rate].astype(np.float32) for clip in clips]


class Roster:
    """Named voiceprints from one speaker model. It is immutable, so streams can share it."""

    def __init__(self, model: SpeakerModel, voiceprints: Mapping[str, Floats]) -> None:
        self.model, self.names = model, tuple(voiceprints)
        self._voiceprints = dict(voiceprints)

    @classmethod
    def enrol(
        cls, model: SpeakerModel, recordings: Mapping[str, Iterable[Source | Audio]], force: bool = False
    ) -> Self:
        """Unless `force` is set, recordings of two people under one name raise DifferentSpeakerError."""
        voiceprints = {}
        for name, files in recordings.items():
            clips = [enrolment_clip(file) for file in files]
            voiceprints[name] = voiceprint(model, clips)
            if not force:
                check_one_speaker(model, name, [], clips)
        return cls(model, voiceprints)

    def only(self, names: Sequence[str]) -> "Roster":
        for name in names:
            if name not in self._voiceprints:
                raise NotFoundError(f"no speaker is enrolled as {name!r}")
        return Roster(self.model, {name: self._voiceprints[name] for name in names})

    @cached_property
    def _scorer(self) -> SpeakerScorer:
        return self.model.scorer(list(self._voiceprints.values()))

    def baseline(self, name: str) -> Floats | None:
        return self._scorer.baseline(self.names.index(name))

    def identify(self, hypothesis: Hypothesis, voice: Voice | None = None) -> Speaker:
        scores, confidence = self._scorer.compare(hypothesis, voice)
        count = min(RANKING_LENGTH, len(scores))
        best = np.argpartition(-scores, count - 1)[:count]
        ranked = sorted(zip(scores[best].tolist(), best.tolist(), strict=True), reverse=True)
        return {
            "name": self.names[ranked[0][1]] if confidence >= 0.5 else None,
            "confidence": round(confidence, 3),
            "ranking": [{"name": self.names[voice], "score": round(score, 3)} for score, voice in ranked],
        }
