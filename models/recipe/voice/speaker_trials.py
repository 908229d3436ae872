"""Clips pooled by the towers, and trials of them against enrolments of the other voices of their corpus."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.neural.style_head import pooled, spoken
from stentor.engine.neural.towers import RATE, STEP, Towers
from stentor.engine.neural.voiceprints import EXTRA_STRANGERS, LEAST_SPEECH, Voiceprints
from stentor.models.recipe.data.conditions import Condition, clean
from stentor.models.recipe.data.pack import Clip, Samples
from stentor.models.recipe.voice.corpora import STRESSED, STYLES

CANDIDATES = 10


class Pooled(NamedTuple):
    clip: Clip
    condition: Condition
    mean: Floats  # over the clip's speech
    seconds: float
    opening: Floats  # the mean over a random first part of it
    opening_seconds: float


def pool(towers: Towers, versions: Iterable[tuple[Clip, Condition]], audio: Samples) -> Iterator[Pooled]:
    random = np.random.default_rng(0)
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


class Trials(NamedTuple):
    terms: Floats  # [clips, voices, 2 * QUALITY_MEASURES]; the calibration weighs them into scores
    own: np.typing.NDArray[np.bool_]  # [clips, voices]


def trials(
    model: Voiceprints, outputs: Sequence[Pooled], setting: Setting, clips: int, seed: int, openings: bool = False
) -> Trials:
    """Everyone enrols on so many calm `clips`. Their other calm or stressed clips are the tests."""
    calm: dict[str, list[Pooled]] = defaultdict(list)
    corpus = [p for p in outputs if p.clip.corpus == setting.corpus and p.clip.style in ("", STYLES[0], *STRESSED)]
    for n in np.random.default_rng(seed).permutation(len(corpus)).tolist():
        p = corpus[n]
        if p.condition is setting.enrolled and p.clip.style not in STRESSED and len(calm[p.clip.speaker]) < clips:
            calm[p.clip.speaker].append(p)
    scorer = model.scorer([_enrolment(model, own) for own in calm.values()])
    used = {p.clip.start for own in calm.values() for p in own}
    tests = [p for p in corpus if p.condition is setting.tested and p.clip.speaker in calm and p.clip.start not in used]
    terms = []
    for p in tests:
        near, factors = (
            scorer.evidence(p.opening, p.opening_seconds) if openings else scorer.evidence(p.mean, p.seconds)
        )
        quality = scorer.quality.T * factors
        terms.append(np.hstack((quality * near[:, None], quality)))
    return Trials(np.array(terms), np.array([p.clip.speaker for p in tests])[:, None] == np.array(list(calm)))


def _enrolment(model: Voiceprints, clips: Sequence[Pooled]) -> Floats:
    lengths = [p.seconds for p in clips]
    return model.printed(np.average([p.mean for p in clips], 0, lengths), sum(lengths))


class Decisions(NamedTuple):
    """One value a test. A name is given where its evidence passes the model's `stranger_odds`."""

    wrong_first: np.typing.NDArray[np.bool_]  # among all the corpus's voices
    known: Doubles  # the evidence for the right name, with the speaker among the candidates
    stranger: Doubles  # the evidence for the best name, without


def decisions(
    model: Voiceprints,
    outputs: Sequence[Pooled],
    setting: Setting,
    candidates: int = CANDIDATES,
    openings: bool = False,
) -> Decisions:
    """Over several random enrolments on six clips, and random candidates."""
    parts, random = [], np.random.default_rng(0)
    for seed in range(6):
        terms, own = trials(model, outputs, setting, 6, seed, openings)
        ratios = np.exp(terms @ model.calibration.ravel().astype(float))
        right, others = ratios[own], random.permuted(ratios[~own].reshape(len(own), -1), axis=1)
        impostors = others[:, :candidates]
        known, stranger = right - impostors[:, 1:].sum(axis=1), 2 * impostors.max(axis=1) - impostors.sum(axis=1)
        room = impostors.shape[1] + EXTRA_STRANGERS
        parts.append((right < others.max(axis=1), known / room, stranger / room))
    return Decisions(*map(np.concatenate, zip(*parts, strict=True)))
