"""Speaker identification with one ergodic HMM for each voice, of first, second or third order (Shahin's HMM1 to HMM3).

A voice is learnt from its own enrolment alone, so this works in any language and needs no corpus.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Final, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stentor.engine.arrays import Doubles, Flags, Floats
from stentor.engine.decoder.hypothesis import Hypothesis
from stentor.engine.decoder.hypothesis import Voice as HeardVoice
from stentor.engine.errors import AudioError
from stentor.engine.features.cepstra import cosine_basis
from stentor.engine.features.spectrum import FRAME_STEP
from stentor.engine.hmm.gaussians import Mixtures, moments
from stentor.engine.hmm.higher_order import HigherOrderHmm, Histories
from stentor.engine.kernels.logistic import sigmoid

REVISION = 1  # raise it with any change to the features or the training: voiceprints are then made again
STATES, COMPONENTS, CEPSTRA = 6, 5, 16
ROUNDS = 4
VARIANCE_SHARE = 0.7  # no Gaussian is narrower than this share of the voice's variance: enrolments are short
LEAST_VARIANCE = 1e-3
SMOOTHING = 5.0  # transitions that each history borrows from the order below
MASK = 0.02  # of the frame's mean band, added to each: it hides the valleys, which the room fills
LEAST_ENROLMENT, LEAST_UTTERANCE = 50, 25  # frames of speech

NEIGHBOURHOOD = 150  # frames on each side in which the loudest and quietest are sought
SPEECH_DEPTH = 6.5  # nats of energy under the loudest
SPEECH_CONTRAST = 2.3  # nats from the quietest to the loudest, which silence and steady noise lack
NOISE_SHARE = 0.1  # of that contrast, above the quietest

# The log odds that the best voice is the speaker are WEIGHTS @ evidence. The recipe fits them.
WEIGHTS: Final = np.array([-5.131, 0.06, 0.823, -1.126, -2.097, -0.898, 4.147, 3.063])
LONGEST_CALIBRATED = 1000  # frames

_SLOPE = np.arange(-2, 3, dtype=np.float32) / 10
_PIECE = 1000  # frames trained at once, and
_GROUP = 32  # voices scored at once: both bound the memory


def speech_features(spectrum: Floats, has_pauses: bool) -> Floats:
    """[speech frames, 32]: 16 MFCCs and their deltas, from `MelSpectrum` rows."""
    spectrum = spectrum[2:] if has_pauses else spectrum  # a clip's first windows are part empty
    if not len(spectrum):
        return np.zeros((0, 2 * CEPSTRA), np.float32)
    powers = np.exp(spectrum[:, :-1])
    means = powers.mean(axis=1, keepdims=True)
    cepstra = np.log(powers + MASK * means) @ cosine_basis(powers.shape[1], CEPSTRA)
    features = np.hstack((cepstra, _around(cepstra, 2) @ _SLOPE))
    return features[_is_speech(np.log(means[:, 0]) + np.cumsum(spectrum[:, -1]), has_pauses)]


def _is_speech(energy: Floats, has_pauses: bool) -> Flags:
    nearby = _around(energy, NEIGHBOURHOOD)
    loudest = nearby.max(axis=1)
    speech: Flags = energy > loudest - SPEECH_DEPTH
    if has_pauses:
        contrast = loudest - nearby.min(axis=1)
        speech &= (contrast > SPEECH_CONTRAST) & (energy > loudest - (1 - NOISE_SHARE) * contrast)
    return speech


def _around(rows: Floats, reach: int) -> Floats:
    """Each row's neighbours, on a new last axis. The first and last rows repeat."""
    padded = rows[np.clip(np.arange(-reach, len(rows) + reach), 0, len(rows) - 1)]
    return sliding_window_view(padded, 2 * reach + 1, axis=0)


@cache
def _ergodic(order: int) -> Histories:
    return Histories(np.ones((STATES + 1, STATES), np.bool_), order)


class Voice(NamedTuple):
    hmm: HigherOrderHmm
    mean: Floats  # of all the enrolment's frames
    variance: Floats


@dataclass(frozen=True)
class HmmSpeakers:
    rate: int
    order: int = 1

    @property
    def identity(self) -> str:
        return f"hmm{self.order}-{self.rate}-{REVISION}"

    @property
    def needs_spectrum(self) -> bool:
        return True

    def voiceprint(self, clips: Sequence[Floats]) -> Floats:
        speech = [speech_features(clip, has_pauses=True) for clip in clips]
        if (count := sum(map(len, speech))) < LEAST_ENROLMENT:
            raise AudioError(
                f"the recordings hold {count * FRAME_STEP:.2f} seconds of speech: enrolment needs at least "
                f"{LEAST_ENROLMENT * FRAME_STEP:g}, and about 15 seconds of recording is best"
            )
        frames = np.concatenate(speech)
        variance = _variance(frames)
        floor, histories = VARIANCE_SHARE * variance, _ergodic(self.order)
        hmm = HigherOrderHmm(histories, histories.uniform(), _first_mixtures(frames, floor))
        pieces = [clip[first : first + _PIECE] for clip in speech for first in range(0, len(clip), _PIECE)]
        for _ in range(ROUNDS):
            hmm, _ = hmm.reestimate(pieces, floor, SMOOTHING)
        gaussians = hmm.mixtures
        parts = hmm.transitions, gaussians.weights, gaussians.means, gaussians.variances, frames.mean(axis=0), variance
        return np.concatenate([part.ravel() for part in parts], dtype=np.float32)

    def scorer(self, voiceprints: Sequence[Floats]) -> "HmmSpeakerScorer":
        return HmmSpeakerScorer([self._voice(voiceprint) for voiceprint in voiceprints])

    def outsider(self, kept: Sequence[Floats], added: Sequence[Floats]) -> None:
        """With no model of voices at large, another person looks like the same one on another day."""

    def _voice(self, voiceprint: Floats) -> Voice:
        histories, size = _ergodic(self.order), 2 * CEPSTRA
        shapes = [histories.shape, (STATES, COMPONENTS), *[(STATES, COMPONENTS, size)] * 2, (size,), (size,)]
        parts = np.split(voiceprint, np.cumsum([np.prod(shape) for shape in shapes[:-1]]))
        transitions, *gaussians, mean, variance = (
            part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)
        )
        return Voice(HigherOrderHmm(histories, transitions.astype(np.float64), Mixtures(*gaussians)), mean, variance)


def _variance(frames: Floats) -> Floats:
    return np.asarray(np.maximum(frames.var(axis=0), LEAST_VARIANCE), np.float32)


def _first_mixtures(frames: Floats, floor: Floats) -> Mixtures:
    """Each state starts as one cluster of the static cepstra: roughly, a broad class of sounds."""
    statics = frames[:, :CEPSTRA]
    clusters = Mixtures.from_kmeans([statics], STATES, floor[:CEPSTRA])
    states = clusters.score_components(moments(statics))[:, :, 0].argmax(axis=1)
    groups = [frames[states == state] if state in states else frames for state in range(STATES)]
    return Mixtures.from_kmeans(groups, COMPONENTS, floor)


class HmmSpeakerScorer:
    def __init__(self, voices: Sequence[Voice]) -> None:
        self.voices = voices
        self._groups = [
            (Mixtures.concatenate([voice.hmm.mixtures for voice in group]), [voice.hmm.trellis for voice in group])
            for group in (voices[first : first + _GROUP] for first in range(0, len(voices), _GROUP))
        ]

    def compare(self, hypothesis: Hypothesis, voice: HeardVoice | None = None) -> tuple[Floats, float]:
        spectra = hypothesis.segment.spectra
        assert spectra is not None
        features = speech_features(spectra[hypothesis.speech].reshape(-1, spectra.shape[2]), has_pauses=False)
        scores = self.scores(features)
        if len(features) < LEAST_UTTERANCE:
            return scores, 0.0
        odds = WEIGHTS @ evidence(features, scores, self.voices[int(scores.argmax())])
        return scores, float(sigmoid(odds))

    def baseline(self, voice: int) -> None:
        return None

    def scores(self, features: Floats) -> Floats:
        """Each voice's Viterbi score for a frame, less that of one Gaussian fitted to the utterance itself."""
        if not len(features):
            return np.zeros(len(self.voices), np.float32)
        terms, totals = moments(features), list[float]()
        for mixtures, trellises in self._groups:
            emissions = mixtures.score_moments(terms).reshape(len(terms), -1, STATES).transpose(1, 0, 2).copy()
            totals += [trellis.viterbi(own).score for trellis, own in zip(trellises, emissions, strict=True)]
        own_score = -0.5 * np.sum(np.log(2 * np.pi * np.e * _variance(features)))
        return np.asarray(np.array(totals) / len(features) - own_score, np.float32)


def evidence(features: Floats, scores: Floats, best: Voice) -> Doubles:
    """What tells a known speaker from a stranger, or from the runner-up, without a model of voices at large."""
    *second, first = np.sort(scores)[-2:]
    distance = np.mean((features.mean(axis=0) - best.mean) ** 2 / best.variance)
    breadth = np.mean(np.log(best.variance / _variance(features)))
    length = np.log(min(len(features), LONGEST_CALIBRATED) * FRAME_STEP)
    lead = 1 - 1 / (1 + first - second[0]) if second else 0.0  # bounded: a stranger too can be far nearer one voice
    # Stress alone can sink a score, so a low one says less than a high one does.
    return np.array([1.0, first, max(first, 0), np.log(distance + 1e-3), breadth, length, lead, not second])
