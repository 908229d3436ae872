"""Clips pooled by the towers, and trials of them against the other voices of their corpus."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Doubles, Flags, Floats
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.neural.speaker_space import LEAST_SPEECH, Pooling, SpeakerSpace
from stentor.engine.neural.style_head import spoken
from stentor.engine.neural.towers import RATE, STEP, Towers
from stentor.engine.neural.voiceprints import EXTRA_STRANGERS, Candidates, merged
from stentor.models.recipe.data.conditions import Condition, clean
from stentor.models.recipe.data.pack import Clip, Samples
from stentor.models.recipe.voice.corpora import STRESSED, STYLES

CANDIDATES = 10
JOINED = 4  # clips in a long test, such as a voice gathers in a call


class Pooled(NamedTuple):
    clip: Clip
    condition: Condition
    mean: Floats  # over the clip's speech
    seconds: float
    opening: Floats  # the mean over a random first part of it
    opening_seconds: float


def pool(towers: Towers, versions: Iterable[tuple[Clip, Condition]], audio: Samples) -> Iterator[Pooled]:
    random, pooled = np.random.default_rng(0), Pooling().pooled
    for clip, condition in versions:
        samples = condition(audio[clip.start : clip.start + clip.length].astype(np.float32), clip.speaker)
        speech = spoken(towers.frames(MelSpectrum(RATE, BANDS[RATE]).push(samples)))
        whole, opening = pooled(speech), pooled(speech[: round(random.uniform(LEAST_SPEECH, 1.2) / STEP)])
        if whole[1] >= LEAST_SPEECH:
            yield Pooled(clip, condition, *whole, *opening)


class Setting(NamedTuple):
    corpus: str
    enrolled: Condition = clean
    tested: Condition = clean


class Speech(NamedTuple):
    """Stretches of speech, a row for each."""

    speakers: np.ndarray
    means: Floats
    seconds: Floats
    is_calm: Flags


def _speech(groups: Iterable[Sequence[Pooled]], openings: bool = False) -> Speech:
    rows = [
        (
            own[0].clip.speaker,
            *((own[0].opening, own[0].opening_seconds) if openings else _merged(own)),
            all(p.clip.style not in STRESSED for p in own),
        )
        for own in groups
    ]
    speakers, means, seconds, is_calm = map(np.array, zip(*rows, strict=True))
    return Speech(speakers, means.astype(np.float32), seconds.astype(np.float32), is_calm)


def _merged(own: Sequence[Pooled]) -> tuple[Floats, float]:
    return merged([(p.mean, p.seconds) for p in own]) if len(own) > 1 else (own[0].mean, own[0].seconds)


def draw(
    outputs: Sequence[Pooled], setting: Setting, clips: int, seed: int, calm: bool = True
) -> tuple[Speech, dict[str, Speech]]:
    """Everyone's enrolment on so many clips (0 is one's opening), and their other clips as three kinds of test."""
    enrolled: dict[str, list[Pooled]] = defaultdict(list)
    tested: dict[str, list[Pooled]] = defaultdict(list)
    corpus = [p for p in outputs if p.clip.corpus == setting.corpus and p.clip.style in ("", STYLES[0], *STRESSED)]
    corpus = [corpus[n] for n in np.random.default_rng(seed).permutation(len(corpus))]
    for p in corpus:
        is_fit = p.condition is setting.enrolled and not (calm and p.clip.style in STRESSED)
        if is_fit and len(enrolled[p.clip.speaker]) < max(clips, 1):
            enrolled[p.clip.speaker].append(p)
    used = {p.clip.start for own in enrolled.values() for p in own}
    for p in corpus:
        if p.condition is setting.tested and p.clip.speaker in enrolled and p.clip.start not in used:
            tested[p.clip.speaker].append(p)
    singles = [[p] for own in tested.values() for p in own]
    joined = [own[first : first + JOINED] for own in tested.values() for first in range(0, len(own), JOINED)]
    tests = {"whole": _speech(singles), "opening": _speech(singles, openings=True), "joined": _speech(joined)}
    return _speech(enrolled.values(), openings=not clips), tests


class Trials(NamedTuple):
    terms: Floats  # [tests, candidates, terms]; a calibration and then the crowd's weights make them scores
    own: Flags  # [tests, candidates]
    is_calm: Flags  # [tests]


def trials(space: SpeakerSpace, enrolments: Speech, tests: Speech, candidates: int, seed: int) -> Iterator[Trials]:
    """Against a few random rosters of one size, which hold the speakers of only some tests."""
    random, count = np.random.default_rng(seed), len(enrolments.speakers)
    points, prints = space.points(tests.means, tests.seconds), np.column_stack((enrolments.means, enrolments.seconds))
    size = max(min(candidates, count - 1), 1)
    for roster in np.resize(random.permutation(count), (-(-min(count, 2 * CANDIDATES) // size), size)):
        terms = np.concatenate(Candidates(space, prints[roster]).terms(points), axis=2)
        yield Trials(terms, tests.speakers[:, None] == enrolments.speakers[roster], tests.is_calm)


class Decisions(NamedTuple):
    """One value a test. A name is given where its evidence passes the space's `stranger_odds`."""

    wrong_first: Flags  # with the speaker among the candidates
    known: Doubles  # the evidence for the right name
    is_calm: Flags
    stranger: Doubles  # the evidence for the best name, without the speaker among them


def decisions(
    space: SpeakerSpace, outputs: Sequence[Pooled], setting: Setting, candidates: int = CANDIDATES, kind: str = "whole"
) -> Decisions:
    """Over several random enrolments on six clips, and random candidates."""
    parts, weights = [], np.append(space.calibration, space.crowd_weights).astype(float)
    for seed in range(6):
        enrolments, tests = draw(outputs, setting, 6, seed)
        for terms, own, is_calm in trials(space, enrolments, tests[kind], candidates, seed):
            ratios, is_known, room = np.exp(terms @ weights), own.any(axis=1), own.shape[1] + EXTRA_STRANGERS
            right, best, total = ratios[own], ratios.max(axis=1), ratios.sum(axis=1)
            known, stranger = (2 * right - total[is_known]) / room, (2 * best - total)[~is_known] / room
            parts.append((right < best[is_known], known, is_calm[is_known], stranger))
    return Decisions(*map(np.concatenate, zip(*parts, strict=True)))
