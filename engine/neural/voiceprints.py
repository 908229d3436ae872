"""Speakers by the speaker tower's mean output and their mean spectrum, both corrected for the style that is heard."""

import hashlib
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Final

import numpy as np

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.decoder.hypothesis import Hypothesis
from stentor.engine.errors import AudioError, ModelError
from stentor.engine.kernels.logistic import softmax
from stentor.engine.neural.style_head import pooled, pooled_speech, spoken
from stentor.engine.neural.tower import Tensors
from stentor.engine.neural.towers import RATE, TIMBRE, Towers

LEAST_ENROLMENT: Final = 1.0  # seconds of speech
LEAST_SPEECH: Final = 0.2  # under this, nobody is named
MOST_SECONDS: Final = 12.0  # more speech than this was not calibrated, and earns no more trust
QUALITY_MEASURES: Final = 8
EXTRA_STRANGERS: Final = 5  # or a short roster would be too ready to take a stranger for one of its own
BASELINE_SHARE: Final = 0.6  # of how a speaker's calm voice differs from most people's
TIMBRE_WEIGHT: Final = 0.9  # beside 1 for the speaker tower
COHORT_SHARPNESS, COHORT_COSINE = 20.0, 0.3
# The fall in level from 3 kHz to over 6 kHz shows a telephone line, and the level from 1 to 4 kHz shows noise.
_DEFECTS = np.repeat(np.array([(0, 0, 1, 0, -1), (0, 1 / 3, 1 / 3, 0, 0)], np.float32).T / 8, (24, 16, 8, 8, 8), axis=0)
_NO_DEFECT, _DEFECT_RANGE = np.array([(2, -8), (3, 1.2)], np.float32)


def shortness(seconds: Floats | Doubles | float) -> Doubles:
    return np.asarray(np.minimum(np.maximum(seconds, LEAST_SPEECH), MOST_SECONDS) ** -0.5)


def defects(means: Floats) -> Floats:
    """[..., 2]: how narrow and how noisy the speech is, each from 0 to 1. Either makes all voices more alike."""
    return np.asarray(np.minimum(np.maximum((means[..., -TIMBRE:] @ _DEFECTS - _NO_DEFECT) / _DEFECT_RANGE, 0), 1))


def closeness(cosines: Floats) -> Floats:
    """Impostors thin out ever faster as the cosine nears 1, so evidence is nearly linear in this instead."""
    return np.asarray(-np.log(np.float32(1.1) - cosines))


class Voiceprints:
    """A `SpeakerModel`. The style tower's outputs begin with S logits, neutral first.

    voice, timbre = [unit(speaker values), mean bands] - [softmax(style logits), style outputs] @ offsets
    direction     = unit([unit(voice @ whitening), TIMBRE_WEIGHT * unit(timbre @ timbre_whitening)])
    score         = [closeness of two directions, 1] @ calibration @ conditions
    conditions    = [1, 1 - P(neutral), the speech's shortness, the enrolment's, the speech's cohort similarity,
                     the enrolment's, and for each defect the product of the two's]

    The tower learnt to ignore microphones, and with them the fine shape of the spectrum, which stress leaves alone.

    The score is a log likelihood ratio. With N candidates,
    P(best is the speaker) = exp(best score) / (sum exp(scores) + (N + EXTRA_STRANGERS) * stranger_odds).
    """

    rate = RATE
    needs_spectrum = False

    def __init__(self, towers: Towers, tensors: Tensors) -> None:
        self.towers, self.tensors = towers, dict(tensors)
        self.offsets, self.whitening = tensors["offsets"], tensors["whitening"]
        self.timbre_whitening, self.cohort = tensors["timbre_whitening"], tensors["cohort"]
        self.calibration, odds = tensors["calibration"], tensors["stranger_odds"]
        self.usual_calm = tensors["usual_calm"]  # the mean style logits of calm speech
        self.styles, values = self.usual_calm.size, math.isqrt(self.whitening.size)
        first = towers.style.outputs
        self._values, self.width = slice(first, first + values), values + TIMBRE
        if (
            self.usual_calm.ndim != 1
            or not 0 < self.styles <= first
            or not 0 < values <= towers.speaker.outputs
            or self.offsets.shape != (self.styles + first, self.width)
            or self.whitening.shape != (values, values)
            or self.timbre_whitening.shape != (TIMBRE, TIMBRE)
            or self.cohort.shape[1:] != (self.width,)
            or self.calibration.shape != (2, QUALITY_MEASURES)
            or odds.shape != (1,)
            or not odds[0] > 0
        ):
            raise ModelError("the speaker model does not fit the networks")
        self.stranger_odds = float(odds[0])

    @cached_property
    def identity(self) -> str:
        """Of all that shapes a voiceprint, so new styles or a new calibration keep enrolments."""
        digest, towers = hashlib.sha256(), self.towers
        for tower in (towers.words, towers.style, towers.speaker):
            for _, tensor in sorted(tower.tensors.items()):
                digest.update(tensor.tobytes())
        digest.update(self.offsets.tobytes() + self.whitening.tobytes() + self.timbre_whitening.tobytes())
        return f"voiceprints-{digest.hexdigest()[:16]}"

    def describe(self, means: Floats) -> tuple[Floats, Doubles]:
        """The directions [..., width] and strains, 1 - P(neutral), of frames' mean voice columns.

        The styles are the tower's own, whichever channels the model has since been given.
        """
        styles, values = softmax(means[..., : self.styles]), len(self.whitening)
        manner = np.concatenate((styles, means[..., : self._values.start]), axis=-1, dtype=np.float32)
        shift = manner @ self.offsets
        voice = unit((unit(means[..., self._values]) - shift[..., :values]) @ self.whitening)
        timbre = unit((means[..., -TIMBRE:] - shift[..., values:]) @ self.timbre_whitening)
        return unit(np.concatenate((voice, TIMBRE_WEIGHT * timbre), axis=-1)), 1 - styles[..., 0]

    def cohort_similarity(self, directions: Floats) -> Floats:
        """How near a direction is to other people's. A likeness counts for less in a common voice."""
        likenesses = np.exp(COHORT_SHARPNESS * (directions @ self.cohort.T - COHORT_COSINE))
        return np.asarray(np.log1p(likenesses.sum(axis=-1)) / COHORT_SHARPNESS)

    def voiceprint(self, clips: Sequence[Floats]) -> Floats:
        means = [pooled(spoken(self.towers.frames(clip))) for clip in clips]
        seconds = sum(length for _, length in means)
        if seconds < LEAST_ENROLMENT:
            raise AudioError(
                f"the recordings hold {seconds:.2f} seconds of speech: enrolment needs at least "
                f"{LEAST_ENROLMENT:g}, and about 15 seconds of recording is best"
            )
        return self.printed(np.sum([mean * length for mean, length in means], axis=0) / seconds, seconds)

    def outsider(self, kept: Sequence[Floats], added: Sequence[Floats]) -> int | None:
        means, lengths = zip(*(pooled(spoken(self.towers.frames(clip))) for clip in (*kept, *added)), strict=True)
        for place in range(len(added)):
            own = len(kept) + place
            weights = np.where(np.arange(len(means)) < (len(kept) or len(means)), lengths, 0)
            weights[own] = 0
            if min(lengths[own], weights.sum()) >= LEAST_ENROLMENT:
                others = self.printed(np.average(means, 0, weights).astype(np.float32), weights.sum())
                if self.scorer([others]).score(means[own], lengths[own])[0][0] < -6:
                    return place
        return None

    def printed(self, mean: Floats, seconds: float) -> Floats:
        """A direction, the mean style logits, the seconds of speech behind them, and its defects."""
        parts = [self.describe(mean)[0], mean[: self.styles], np.array([seconds]), defects(mean)]
        return np.concatenate(parts, dtype=np.float32)

    def scorer(self, voiceprints: Sequence[Floats]) -> "VoiceprintScorer":
        return VoiceprintScorer(self, np.array(voiceprints, np.float32))


class VoiceprintScorer:
    def __init__(self, model: Voiceprints, voiceprints: Floats) -> None:
        directions, self._logits, seconds, marred = np.hsplit(voiceprints, np.cumsum((model.width, model.styles, 1)))
        self._model, self.directions = model, np.ascontiguousarray(directions)
        # A quality measure is a factor from the enrolment, here, times one from the speech.
        self.quality = np.ones((QUALITY_MEASURES, len(voiceprints)), np.float32)
        self.quality[[3, 5]] = shortness(seconds[:, 0]), model.cohort_similarity(directions)
        self.quality[6:] = marred.T
        self._log_stranger_odds = np.log((len(voiceprints) + EXTRA_STRANGERS) * model.stranger_odds)

    def compare(self, hypothesis: Hypothesis) -> tuple[Floats, float]:
        return self.score(*pooled_speech(hypothesis))

    def baseline(self, voice: int) -> Floats | None:
        """What to take from this voice's style logits. None unless it enrolled calmly, or anger would hide anger."""
        logits = self._logits[voice]
        return None if logits.argmax() else BASELINE_SHARE * (logits - self._model.usual_calm)

    def evidence(self, mean: Floats, seconds: float) -> tuple[Floats, Floats]:
        """Each voice's closeness to the speech, and the speech's factor of each quality measure."""
        direction, strain = self._model.describe(mean)
        factors = 1, strain, shortness(seconds), 1, self._model.cohort_similarity(direction), 1, *defects(mean)
        return closeness(self.directions @ direction), np.array(factors, np.float32)

    def score(self, mean: Floats, seconds: float) -> tuple[Floats, float]:
        near, factors = self.evidence(mean, seconds)
        slopes, intercepts = (self._model.calibration * factors) @ self.quality
        scores: Floats = slopes * near + intercepts
        if seconds < LEAST_SPEECH:
            return scores, 0.0
        best = float(scores.max())
        others = np.logaddexp(np.log(np.exp(scores - best).sum()), self._log_stranger_odds - best)
        return scores, float(np.exp(-others))


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + 1e-12))
