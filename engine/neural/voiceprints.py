"""Enrolment and identification with a phone model. `speaker_space` has the score of one voice against another."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Final

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.decoder.hypothesis import Hypothesis, Voice
from stentor.engine.errors import AudioError, ModelError
from stentor.engine.neural.speaker_space import LEAST_SPEECH, STRAIN, Pooling, SpeakerSpace, is_narrow
from stentor.engine.neural.style_head import spoken
from stentor.engine.neural.tower import Tensors
from stentor.engine.neural.towers import RATE, STACK, STEP, Towers

LEAST_ENROLMENT: Final = 1.0  # seconds of speech
EXTRA_STRANGERS: Final = 5  # or a short roster would be too ready to take a stranger for one of its own
BASELINE_SHARE: Final = 0.6  # of how a speaker's calm voice differs from most people's
CROWD_PRIOR: Final = 2  # so many other candidates tell half of what a large roster does about their microphone
NARROW: Final = "narrow."  # the prefix of the telephone band's tensors
# An enrolment is checked for a second person in pieces of at least so many seconds, and at most about so many pieces.
PIECE_SECONDS, MOST_PIECES = 1.5, 64
OTHER_PERSON = -3.5  # the score under which two parts of it are clearly not one speaker
SPLIT_ALLOWANCE = 1.0  # added for parts that were chosen to differ

Pooled = tuple[Floats, float]  # mean statistics, and the seconds of speech behind them


def merged(parts: Sequence[Pooled]) -> Pooled:
    seconds = sum(length for _, length in parts)
    return np.sum([mean * length for mean, length in parts], axis=0) / np.float32(max(seconds, STEP)), seconds


class Voiceprints:
    """A `SpeakerModel`. If either side came over a telephone line, two voices are compared in its band alone."""

    rate = RATE
    needs_spectrum = False

    def __init__(self, towers: Towers, tensors: Tensors) -> None:
        self.towers, self.tensors = towers, dict(tensors)
        self.usual_calm = tensors["usual_calm"]  # the mean style logits of calm speech
        self.styles, shares, damping = self.usual_calm.size, tensors["row_shares"], tensors["damping"]
        if (
            self.usual_calm.ndim != 1
            or not 0 < self.styles <= towers.style.outputs
            or (shares.shape, damping.shape) != ((STACK,), (1,))
            or not min(shares.min(), damping[0]) >= 0 < shares.max()
        ):
            raise ModelError("the speaker model does not fit the networks")
        self.pooling = Pooling(shares, float(damping[0]))
        sizes = self.styles, towers.style.outputs, towers.speaker.outputs
        narrow = {name.removeprefix(NARROW): tensor for name, tensor in tensors.items() if name.startswith(NARROW)}
        self.wide = SpeakerSpace(tensors, *sizes)
        self.narrow = SpeakerSpace(narrow, *sizes) if narrow else self.wide

    @cached_property
    def identity(self) -> str:
        """Of all that shapes a voiceprint, so new styles or a new back end keep enrolments."""
        digest, towers = hashlib.sha256(), self.towers
        for tower in (towers.words, towers.style, towers.speaker):
            for _, tensor in sorted(tower.tensors.items()):
                digest.update(tensor.tobytes())
        digest.update(self.tensors["row_shares"].tobytes() + self.tensors["damping"].tobytes())
        return f"statistics-{digest.hexdigest()[:16]}"

    def space_for(self, *means: Floats) -> SpeakerSpace:
        return self.narrow if any(map(is_narrow, means)) else self.wide

    def voiceprint(self, clips: Sequence[Floats]) -> Floats:
        parts = [self.pooling.pooled(spoken(self.towers.frames(clip))) for clip in clips]
        if (seconds := sum(length for _, length in parts)) < LEAST_ENROLMENT:
            raise AudioError(
                f"the recordings hold {seconds:.2f} seconds of speech: enrolment needs at least "
                f"{LEAST_ENROLMENT:g}, and about 15 seconds of recording is best"
            )
        return printed(parts)

    def scorer(self, voiceprints: Sequence[Floats]) -> "VoiceprintScorer":
        return VoiceprintScorer(self, np.array(voiceprints, np.float32))

    def outsider(self, kept: Sequence[Floats], added: Sequence[Floats]) -> int | None:
        speech = [spoken(self.towers.frames(clip)) for clip in added]
        length = max(PIECE_SECONDS / STEP, sum(map(len, speech)) / MOST_PIECES)
        pieces = [
            (place, self.pooling.pooled(piece))
            for place, frames in enumerate(speech)
            for piece in np.array_split(frames, max(int(len(frames) / length), 1))
            if len(piece) * STEP >= LEAST_SPEECH
        ]
        known = [self.pooling.pooled(spoken(self.towers.frames(clip))) for clip in kept]
        worst, piece = self.least_alike(known, [pooled for _, pooled in pieces])
        return pieces[piece][0] if worst < OTHER_PERSON else None

    def least_alike(self, known: Sequence[Pooled], pieces: Sequence[Pooled]) -> tuple[float, int]:
        """The lowest score between two sides of an enrolment, and the first of the `pieces` on the odd side.

        The sides are tried as the pieces against what is known, and as their split along their principal axis.
        """
        trials = [(self._score(pieces, known), 0)] if known and pieces else []
        if len(pieces) > 1:
            means, seconds = (np.array(column, np.float32) for column in zip(*pieces, strict=True))
            directions = self.space_for(*means).points(means, seconds)[:, :STRAIN]
            is_odd = np.linalg.svd(directions - directions.mean(axis=0), full_matrices=False)[0][:, 0] > 0
            for odd in sorted((is_odd, ~is_odd), key=lambda side: seconds[side].sum())[: 2 if known else 1]:
                own, rest = list(compress(pieces, odd)), known or list(compress(pieces, ~odd))
                if own and rest:
                    trials.append((self._score(own, rest) + SPLIT_ALLOWANCE, int(odd.argmax())))
        return min(trials, default=(0.0, 0))

    def _score(self, speech: Sequence[Pooled], enrolment: Sequence[Pooled]) -> float:
        mean, seconds = merged(speech)
        if min(seconds, merged(enrolment)[1]) < LEAST_ENROLMENT:
            return 0.0
        return float(self.scorer([printed(enrolment)]).score(mean, seconds)[0][0])


def printed(parts: Sequence[Pooled]) -> Floats:
    """The mean and seconds of all the recordings, then of the wideband ones: 0 s if they are too few to use."""
    whole, wide = merged(parts), merged([(mean, length * (not is_narrow(mean))) for mean, length in parts])
    wide = wide if wide[1] >= min(LEAST_ENROLMENT, whole[1]) else (whole[0], 0.0)
    return np.concatenate((whole[0], [whole[1]], wide[0], [wide[1]]), dtype=np.float32)


class Candidates:
    """Enrolled voices in one space. Voices on one microphone are all alike, so each is measured against the rest."""

    def __init__(self, space: SpeakerSpace, enrolments: Floats) -> None:
        self._space, self._points = space, space.points(enrolments[:, :-1], enrolments[:, -1])
        directions, count = self._points[:, :STRAIN], len(enrolments) - 1
        self._others = (directions.sum(axis=0) - directions) / np.float32(count + CROWD_PRIOR)
        self._own = np.vecdot(directions, self._others), np.full(count + 1, count / (count + CROWD_PRIOR), np.float32)

    def terms(self, points: Floats) -> tuple[Floats, Floats]:
        """[points, candidates, terms] of each pair, and of the crowd: the other candidates' mean likeness to the
        speech and to this candidate, and how far they are trusted.
        """
        crowd = np.empty((len(points), len(self._points), 3), np.float32)
        crowd[..., 0], (crowd[..., 1], crowd[..., 2]) = points[:, :STRAIN] @ self._others.T, self._own
        return self._space.terms(points, self._points), crowd

    def scores(self, mean: Floats, seconds: float) -> Floats:
        pair, crowd = self.terms(self._space.points(mean[None], seconds))
        return np.asarray(pair[0] @ self._space.calibration.ravel() + crowd[0] @ self._space.crowd_weights)


class VoiceprintScorer:
    """With N candidates,

    P(best is the speaker) = exp(best score) / (sum exp(scores) + (N + EXTRA_STRANGERS) * stranger_odds)
    """

    def __init__(self, model: Voiceprints, voiceprints: Floats) -> None:
        self._model = model
        self._whole, wide = np.hsplit(voiceprints, 2)
        self._is_wide = wide[:, -1] > 0
        self._all_wide = bool(self._is_wide.all())
        self._wide = Candidates(model.wide, wide[self._is_wide]) if self._is_wide.any() else None

    @cached_property
    def _narrow(self) -> Candidates:
        return Candidates(self._model.narrow, self._whole)

    def compare(self, hypothesis: Hypothesis, voice: Voice | None = None) -> tuple[Floats, float]:
        own = self.score(*self._model.pooling.pooled(hypothesis.frames.take(hypothesis.speech)))
        if voice is None:
            return own
        # An utterance that names someone else by itself is likelier to have been given to the wrong voice.
        so_far = self.score(voice.mean, voice.seconds)
        is_another = own[0].argmax() != so_far[0].argmax()
        return own if own[1] >= (0.5 if is_another else so_far[1]) else so_far

    def baseline(self, voice: int) -> Floats | None:
        """What to take from this voice's style logits. None unless it enrolled calmly, or anger would hide anger."""
        logits = self._whole[voice, : self._model.styles]
        return None if logits.argmax() else BASELINE_SHARE * (logits - self._model.usual_calm)

    def score(self, mean: Floats, seconds: float) -> tuple[Floats, float]:
        model, wide = self._model, None if is_narrow(mean) else self._wide
        scores = (wide if wide and self._all_wide else self._narrow).scores(mean, seconds)
        if wide and not self._all_wide:
            scores[self._is_wide] = wide.scores(mean, seconds)
        if seconds < LEAST_SPEECH:
            return scores, 0.0
        best = int(scores.argmax())
        odds = (len(scores) + EXTRA_STRANGERS) * (
            model.wide if wide and self._is_wide[best] else model.narrow
        ).stranger_odds
        others = np.logaddexp(np.log(np.exp(scores - scores[best]).sum()), np.log(odds) - scores[best])
        return scores, float(np.exp(-others))
