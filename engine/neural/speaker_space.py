"""Where voices are compared: pooled statistics of speech, their projection, and the calibrated score of a pair.

statistics  = [style outputs, speaker embedding, timbres] of each frame, averaged over the speech
shift       = [softmax(style logits), style outputs] @ offsets
direction   = unit([unit((unit(embedding) - shift) @ whitening), weight * unit((timbre - shift) @ timbre_whitening)])
score       = [closeness of two directions, of their embeddings, of their timbres, 1] @ calibration @ conditions
conditions  = [1, the first's strain, each one's shortness, each one's cohort similarity, the products of their
               narrowness and of their noise, the difference of their strains]

Strain is 1 - P(neutral). The score is a log likelihood ratio. The speaker tower learnt to ignore microphones, and with
them the fine shape of the spectrum, which stress leaves alone: the timbre keeps it.
"""

import math
from collections.abc import Callable
from typing import Final, NamedTuple

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Records
from stentor.engine.errors import ModelError
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.kernels.logistic import softmax
from stentor.engine.neural.tower import Tensors
from stentor.engine.neural.towers import STACK, STEP, TIMBRE

LEAST_SPEECH: Final = 0.2  # seconds; less tells nobody apart
MOST_SECONDS: Final = 12.0  # more speech than this was not calibrated, and earns no more trust
COHORT_SHARPNESS, COHORT_COSINE = 20.0, 0.3
LIKENESSES: Final = 4
CONDITIONS: Final = 9
CROWD_TERMS: Final = 3
# A point is a direction, and then these columns.
QUALITIES: Final = 5
STRAIN, SECONDS, COHORT, NARROWNESS, NOISE = range(-QUALITIES, 0)
# The fall in level from 3 kHz to over 6 kHz shows a telephone line, and the level from 1 to 4 kHz shows noise.
_DEFECTS = np.repeat(np.array([(0, 0, 1, 0, -1), (0, 1 / 3, 1 / 3, 0, 0)], np.float32).T / 8, (24, 16, 8, 8, 8), axis=0)
_NO_DEFECT, _DEFECT_RANGE = np.array([(2, -8), (3, 1.2)], np.float32)
# The statistics end with two timbres: of the bands that every telephone line carries, and of them all.
_BANDS = (np.arange(8, 44), np.arange(TIMBRE))
LINE: Final = slice(-TIMBRE - len(_BANDS[0]), -TIMBRE)
WHOLE: Final = slice(-TIMBRE, None)


def _smoothing(count: int, spread: float) -> Doubles:
    weights = np.exp(-0.5 * (np.subtract.outer(np.arange(count), np.arange(count)) / spread) ** 2)
    return np.asarray(np.where(weights > 1e-6, weights, 0) / weights.sum(axis=0))


def _for_both(matrix: Callable[[int], Doubles]) -> Floats:
    line, whole = (matrix(len(bands)) for bands in _BANDS)
    return np.vstack((np.pad(line, ((0, 0), (0, len(whole)))), np.pad(whole, ((0, 0), (len(line), 0))))).astype("f4")


_CHOICE = np.eye(TIMBRE, dtype=np.float32)[:, np.concatenate(_BANDS)]
_RIPPLE = _CHOICE @ _for_both(lambda count: np.eye(count) - _smoothing(count, 3))
_CURVATURE = _CHOICE @ _for_both(lambda count: np.pad(np.diff(np.eye(count), 2), ((0, 0), (1, 1)), "edge"))
_NEIGHBOURS = _for_both(lambda count: _smoothing(count, 6))


class Pooling(NamedTuple):
    """How frames give statistics.

    Harmonics and chance make a frame's bands rough, and bury the faint, steady ripple that marks a talker. So the
    timbre is the log of the rows' mean power, with its ripple divided by 1 + damping * (mean square curvature nearby).
    """

    row_shares: Floats = np.full(STACK, 1 / STACK, np.float32)
    damping: float = 1.5

    def statistics(self, frames: Records, spare: int = 0) -> Floats:
        """A row for each frame, with `spare` columns at its end for the caller to fill."""
        bands = np.log(self.row_shares @ np.exp(frames["rows"][..., :TIMBRE]))
        roughness = self.damping * (np.square(bands @ _CURVATURE) @ _NEIGHBOURS)
        timbres = bands @ _CHOICE - (bands @ _RIPPLE) * (roughness / (1 + roughness))
        return np.concatenate((frames["voice"], timbres, timbres[:, :spare]), axis=1)

    def pooled(self, frames: Records) -> tuple[Floats, float]:
        """The mean statistics of speech frames (zeros if there are none), and their length in seconds."""
        return self.statistics(frames).sum(axis=0) / np.float32(max(len(frames), 1)), len(frames) * STEP


def defects(means: Floats) -> Floats:
    """[..., 2]: how narrow and how noisy the speech is, each from 0 to 1. Either makes all voices more alike."""
    return np.asarray(np.minimum(np.maximum((means[..., -TIMBRE:] @ _DEFECTS - _NO_DEFECT) / _DEFECT_RANGE, 0), 1))


def is_narrow(mean: Floats) -> bool:
    return bool(mean[-TIMBRE:] @ _DEFECTS[:, 0] > _NO_DEFECT[0] + _DEFECT_RANGE[0] / 2)


class SpeakerSpace:
    """For one bandwidth. The style outputs begin with the tower's own `styles` logits, neutral first."""

    def __init__(self, tensors: Tensors, styles: int, style_outputs: int, speaker_outputs: int) -> None:
        self.offsets, self.cohort = tensors["offsets"], tensors["cohort"]
        self.whitening, self.timbre_whitening = tensors["whitening"], tensors["timbre_whitening"]
        self.calibration, self.crowd_weights = tensors["calibration"], tensors["crowd_weights"]  # against an enrolment
        self.turn_calibration = tensors["turn_calibration"]  # within one recording
        odds, weight = tensors["stranger_odds"], tensors["timbre_weight"]
        self._styles, self.values = styles, math.isqrt(self.whitening.size)
        self._embedding = slice(style_outputs, style_outputs + self.values)
        self._timbre: slice
        self._timbre, bands = (WHOLE, TIMBRE) if self.timbre_whitening.size == TIMBRE**2 else (LINE, len(_BANDS[0]))
        self.width = self.values + bands
        if (
            not 0 < self.values <= speaker_outputs
            or self.offsets.shape != (styles + style_outputs, self.width)
            or self.whitening.shape != (self.values, self.values)
            or self.timbre_whitening.shape != (bands, bands)
            or self.cohort.shape[1:] != (self.width,)
            or not self.calibration.shape == self.turn_calibration.shape == (LIKENESSES, CONDITIONS)
            or self.crowd_weights.shape != (CROWD_TERMS,)
            or not odds.shape == weight.shape == (1,)
            or not odds[0] > 0
        ):
            raise ModelError("the speaker model does not fit the networks")
        self.stranger_odds, self.timbre_weight = float(odds[0]), float(weight[0])

    def project(self, means: Floats, seconds: Floats | Doubles | float, norms: Floats | None = None) -> Floats:
        """Points for rows of statistics, not yet of unit length. With the embeddings' `norms` given, they add up."""
        embeddings, styles, values = means[:, self._embedding], softmax(means[:, : self._styles]), self.values
        shift = np.concatenate((styles, means[:, : self._embedding.start]), axis=1, dtype=np.float32) @ self.offsets
        points = np.zeros((len(means), self.width + QUALITIES), np.float32)
        embeddings = unit(embeddings) if norms is None else embeddings / norms
        points[:, :values] = (embeddings - shift[:, :values]) @ self.whitening
        points[:, values:STRAIN] = (means[:, self._timbre] - shift[:, values:]) @ self.timbre_whitening
        points[:, STRAIN], points[:, SECONDS] = 1 - styles[:, 0], seconds
        return points

    def embedding_norm(self, mean: Floats) -> Floats:
        return np.asarray(np.linalg.norm(mean[self._embedding]) + np.float32(1e-12))

    def points(self, means: Floats, seconds: Floats | Doubles | float) -> Floats:
        """With how near each is to other people: a likeness counts for less in a common voice."""
        points = _normalized(self.project(means, seconds), self.values, self.timbre_weight)
        likenesses = np.exp(COHORT_SHARPNESS * (points[:, :STRAIN] @ self.cohort.T - COHORT_COSINE))
        points[:, COHORT], points[:, NARROWNESS:] = np.log1p(likenesses.sum(axis=1)) / COHORT_SHARPNESS, defects(means)
        return points

    def terms(self, firsts: Floats, seconds: Floats) -> Floats:
        """[firsts, seconds, LIKENESSES * CONDITIONS], which a calibration weighs into the score of each pair."""
        return _all_terms(firsts, seconds, self.values)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + 1e-12))


@inner_kernel
def _dot(first: Floats, second: Floats, start: int, stop: int) -> float:
    total = np.float32(0)
    for i in range(np.uint32(start), np.uint32(stop)):
        total += first[i] * second[i]
    return total  # type: ignore[return-value]


@inner_kernel
def normalize(point: Floats, values: int, timbre_weight: float) -> None:
    width = len(point) - QUALITIES
    voice, timbre = _dot(point, point, 0, values), _dot(point, point, values, width)
    whole = (voice > 0) + timbre_weight**2 * (timbre > 0)
    scale = np.float32(1 / math.sqrt(voice * whole + 1e-24))
    for i in range(np.uint32(values)):
        point[i] *= scale
    scale = np.float32(timbre_weight / math.sqrt(timbre * whole + 1e-24))
    for i in range(np.uint32(values), np.uint32(width)):
        point[i] *= scale


@inner_kernel
def _closeness(cosine: float) -> float:
    """Impostors thin out ever faster as the cosine nears 1, so evidence is nearly linear in this instead."""
    return -math.log(np.float32(1.1 - min(cosine, 1)))


@inner_kernel
def _shortness(seconds: float) -> float:
    return 1 / math.sqrt(min(max(seconds, LEAST_SPEECH), MOST_SECONDS))


@inner_kernel
def write_terms(first: Floats, second: Floats, values: int, terms: Floats) -> None:
    voice, timbre = _dot(first, second, 0, values), _dot(first, second, values, len(first) - QUALITIES)
    last = (LIKENESSES - 1) * CONDITIONS
    terms[last], terms[last + 1] = 1, first[STRAIN]
    terms[last + 2], terms[last + 3] = _shortness(first[SECONDS]), _shortness(second[SECONDS])
    terms[last + 4], terms[last + 5] = first[COHORT], second[COHORT]
    terms[last + 6], terms[last + 7] = first[NARROWNESS] * second[NARROWNESS], first[NOISE] * second[NOISE]
    terms[last + 8] = abs(first[STRAIN] - second[STRAIN])
    both, voice, timbre = _closeness(voice + timbre), _closeness(2 * voice), _closeness(2 * timbre)
    for i in range(CONDITIONS):
        terms[i], terms[CONDITIONS + i] = both * terms[last + i], voice * terms[last + i]
        terms[2 * CONDITIONS + i] = timbre * terms[last + i]


@inner_kernel
def score(first: Floats, second: Floats, values: int, calibration: Floats, scratch: Floats) -> float:
    write_terms(first, second, values, scratch)
    return _dot(scratch, calibration, 0, len(scratch))


@kernel
def _normalized(points: Floats, values: int, timbre_weight: float) -> Floats:
    for row in range(len(points)):
        normalize(points[row], values, timbre_weight)
    return points


@kernel
def _all_terms(firsts: Floats, seconds: Floats, values: int) -> Floats:
    terms = np.empty((len(firsts), len(seconds), LIKENESSES * CONDITIONS), np.float32)
    for i in range(len(firsts)):
        for j in range(len(seconds)):
            write_terms(firsts[i], seconds[j], values, terms[i, j])
    return terms
