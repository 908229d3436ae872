"""Who spoke when: online clustering of a stream's utterances, whose voices in turn help to find the next change."""

import math
from itertools import product
from typing import Final

import numpy as np

from stentor.engine.arrays import Doubles, Flags, Floats, Records
from stentor.engine.decoder.hypothesis import Voice
from stentor.engine.neural.speaker_changes import blocks_of, change_odds
from stentor.engine.neural.speaker_space import COHORT, LEAST_SPEECH, SpeakerSpace
from stentor.engine.neural.towers import STEP, TIMBRE
from stentor.engine.neural.voiceprints import Voiceprints, merged

MOST_VOICES: Final = 32  # then the one that has been silent for longest is forgotten
RECENT_VOICES: Final = 8  # that help to find a change
MEMORY = 60.0  # seconds of a voice's speech, beyond which the oldest fades
WELL_KNOWN = 3.0  # seconds: a voice heard for less may have been a mistake, and has a lower prior
QUIET = -9.0  # nats under the recent peak; the speech detector bridges pauses that are this quiet but short
# Log odds, chosen on `report-diarization`.
CHANGE = -1.75  # at a boundary with no pause
PAUSE = 3.5  # added by a clear pause
BRIEF_TURN = -4.5  # added for the briefest turn with no pause
NEW_VOICE = -0.25  # against a voice that is well known
SAME_VOICE = 2.5  # the score at which two voices are merged
OPENING, OPENING_SECONDS = 1.0, 10.0  # added at first, and fading over so much speech: a call starts with new voices
BRIEF, BRIEF_SECONDS = -3.0, 1.5  # added for the briefest sound, and fading up to this length


class OnlineDiarizer:
    """Its statistics are the speaker model's, then whether the frame is speech, and whether it is also not quiet."""

    def __init__(self, model: Voiceprints) -> None:
        self._model, self._labels = model, 0
        self._voices: list[Voice] = []  # the latest to speak is last
        self._points: dict[SpeakerSpace, dict[int, Floats]] = {model.wide: {}, model.narrow: {}}  # by label
        self._latest: tuple[SpeakerSpace, Floats] | None = None  # `_after_voices`, for the utterance in progress

    def statistics(self, frames: Records) -> Floats:
        statistics = self._model.pooling.statistics(frames, spare=2)
        statistics[:, -2] = is_speech = frames["speech"] > 0
        statistics[:, -1] = is_speech & (frames["rows"][:, 1, :TIMBRE].max(axis=1) > QUIET)
        return statistics

    def change(self, statistics: Floats, is_open: Flags) -> int | None:
        means, seconds, pauses, cuts = blocks_of(statistics, STEP)
        if len(means) < 2:
            return None
        mean = seconds @ means / seconds.sum()
        space = self._model.space_for(mean)
        blocks = space.project(means, seconds, space.embedding_norm(mean))
        # The cohort is costly, and varies little within an utterance.
        if not self._latest or self._latest[0] is not space:
            self._latest = space, self._after_voices(space, mean, 0)
        points = self._latest[1]
        blocks[:, COHORT:] = points[-1, COHORT:]
        known, priors = points[-1 - RECENT_VOICES : -1], self._priors(RECENT_VOICES)
        scoring = space.values, space.timbre_weight, space.turn_calibration.ravel()
        odds = change_odds(blocks, is_open[cuts], pauses, PAUSE, BRIEF_TURN, known, priors, *scoring)
        best = int(odds.argmax())
        return int(cuts[best]) if odds[best] + CHANGE > 0 else None

    def label(self, statistics: Floats) -> Voice | None:
        self._latest = None
        if voice := self._voice_of(statistics, may_merge=True):
            others = [other for other in self._voices if other.label != voice.label]
            self._voices, self._labels = [*others[1 - MOST_VOICES :], voice], max(self._labels, voice.label + 1)
            for points in self._points.values():
                for stale in (voice, *others[: 1 - MOST_VOICES]):
                    points.pop(stale.label, None)
        return voice

    def guess(self, statistics: Floats) -> Voice | None:
        return self._voice_of(statistics, may_merge=False)

    def _voice_of(self, statistics: Floats, may_merge: bool) -> Voice | None:
        """The likeliest voice, with this speech added as far as it is sure."""
        sums = statistics[:, -2] @ statistics
        if (seconds := float(sums[-2]) * STEP) < LEAST_SPEECH / 2:
            return None
        mean = sums[:-2] / sums[-2]
        space = self._model.space_for(mean)
        points = self._after_voices(space, mean, seconds)
        if may_merge and self._merge_twin(space, points):
            points = self._after_voices(space, mean, seconds)
        odds = self._priors(MOST_VOICES)
        odds[-1] *= math.exp(BRIEF * max(1 - seconds / BRIEF_SECONDS, 0))
        odds[:-1] *= np.exp(space.terms(points[-1:], points[:-1])[0] @ space.turn_calibration.ravel())
        if (best := int(odds.argmax())) == len(self._voices):
            return Voice(self._labels, mean, seconds) if seconds >= LEAST_SPEECH else None
        (label, before, heard), added = self._voices[best], seconds * float(odds[best] / odds.sum())
        return Voice(label, before + (mean - before) * (added / (heard + added)), min(heard + added, MEMORY))

    def _merge_twin(self, space: SpeakerSpace, points: Floats) -> bool:
        """Short or shouted speech may have given the latest speaker a second voice. Once it shows, the older stays."""
        scores = space.terms(points[-2:-1], points[:-2]) @ space.turn_calibration.ravel()
        if not scores.size or scores.max() < SAME_VOICE:
            return False
        twins = self._voices.pop(), self._voices.pop(int(scores.argmax()))
        mean, seconds = merged([twin[1:] for twin in twins])
        self._voices.append(Voice(min(twin.label for twin in twins), mean, min(seconds, MEMORY)))
        for kept, twin in product(self._points.values(), twins):
            kept.pop(twin.label, None)
        return True

    def _after_voices(self, space: SpeakerSpace, mean: Floats, seconds: float) -> Floats:
        """The points of the voices, and last that of this speech."""
        kept = self._points[space]
        labels, means, lengths = zip(
            *(v for v in self._voices if v.label not in kept), (-1, mean, seconds), strict=True
        )
        points = space.points(np.array(means), np.array(lengths))
        kept.update(zip(labels[:-1], points, strict=False))
        return np.array([*(kept[voice.label] for voice in self._voices), points[-1]])

    def _priors(self, count: int) -> Doubles:
        """Of the latest voices, and then of a new one."""
        new = NEW_VOICE + OPENING * math.exp(-sum(voice.seconds for voice in self._voices) / OPENING_SECONDS)
        weights = [*(min(voice.seconds / WELL_KNOWN, 1.0) for voice in self._voices[-count:]), math.exp(new)]
        return np.asarray(np.array(weights) / sum(weights))
