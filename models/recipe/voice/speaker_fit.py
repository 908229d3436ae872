"""Fit the speaker model: its directions on voices that the tower trained on, and its probabilities on others."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Doubles, Flags, Floats
from stentor.engine.kernels.logistic import softmax
from stentor.engine.neural.speaker_space import (
    CONDITIONS,
    CROWD_TERMS,
    LIKENESSES,
    LINE,
    STRAIN,
    WHOLE,
    Pooling,
    SpeakerSpace,
    unit,
)
from stentor.engine.neural.tower import Tensors
from stentor.engine.neural.towers import Towers
from stentor.engine.neural.voiceprints import NARROW, Voiceprints
from stentor.models.recipe.data.conditions import Condition, clean, landline, moved, noisy, telephone
from stentor.models.recipe.data.pack import RATE, Clip
from stentor.models.recipe.regression import logistic_regression
from stentor.models.recipe.voice.corpora import ACTED, STRESSED, STYLES, UNNAMED
from stentor.models.recipe.voice.speaker_trials import CANDIDATES, Pooled, Setting, decisions, draw, trials


class Band(NamedTuple):
    """How to fit one `SpeakerSpace`."""

    timbre: slice
    nuisances: Mapping[str | Condition, float]  # what a voiceprint should ignore, by weight
    settings: Mapping[Setting, float]  # the shares of the calibration; the first is the hardest, and sets the threshold
    strangers_named: float  # there; few voices are in it, so this leaves room under the aim


WIDEBAND = Band(
    WHOLE,
    {"stressed": 0.7, "acted": 0.5, "calm": 0.2, noisy: 0.2, moved: 0.04},
    {
        Setting("crema"): 0.33,
        Setting("crema", noisy, noisy): 0.06,
        Setting("crema", clean, noisy): 0.05,
        Setting("crema", clean, moved): 0.12,
        Setting("bangla_ser"): 0.08,
        Setting("librispeech"): 0.12,
        Setting("speechocean"): 0.05,
        Setting("an4"): 0.15,
    },
    0.015,
)
TELEPHONE_BAND = Band(
    LINE,
    {"stressed": 0.4, "acted": 0.3, "calm": 0.2, telephone: 0.2, landline: 0.8, noisy: 0.1, moved: 0.02},
    {
        Setting("crema", clean, landline): 0.3,
        Setting("crema", landline, landline): 0.15,
        Setting("crema", clean, telephone): 0.1,
        Setting("crema", telephone, telephone): 0.1,
        Setting("crema", moved, landline): 0.03,
        Setting("librispeech", clean, landline): 0.1,
        Setting("librispeech", landline, landline): 0.1,
        Setting("an4", clean, landline): 0.06,
        Setting("an4", landline, landline): 0.06,
    },
    0.02,
)
SETTINGS = (*WIDEBAND.settings, *TELEPHONE_BAND.settings)
# Where voices are most alike, an impostor counts for so many.
CAUTION = {
    Setting("an4"): 6,
    Setting("crema", noisy, noisy): 3,
    Setting("an4", clean, landline): 2,
    Setting("an4", landline, landline): 2,
}
HARDEST = SETTINGS[0]
CHANGED = {clean: 1, telephone: 0.1, landline: 0.3, noisy: 0.1, moved: 0.1}  # the share of training clips in each
LONGEST_SEEN = 4 * RATE
VOICE_FLOOR, TIMBRE_FLOOR = 0.7, 0.0005  # under the whitenings, as shares of the mean variance
RIDGE, CALIBRATION_RIDGE = 0.1, 1e-4
COHORT = 1024
IMPOSTORS = 8  # trials kept for each target
LEAST_STRANGER_ODDS = 0.1
ENROLMENTS = ((1, 1), (2, CANDIDATES), (4, 3), (6, 1), (6, CANDIDATES))  # clips, and candidates
TURNS = (0, 1, 1, 3, 8)  # the clips that a voice has said before a turn; 0 is the opening of one
KINDS = {"whole": 1.0, "opening": 0.5, "joined": 0.3}  # of test, by weight


class Drawn(NamedTuple):
    weight: float
    odds: float  # of impostors to targets
    terms: Floats
    own: Flags


def training_versions(seen: Sequence[Clip]) -> list[tuple[Clip, Condition]]:
    choose = random.Random(0)
    named = (c._replace(length=min(c.length, LONGEST_SEEN)) for c in _some(seen, 6) if c.corpus != UNNAMED)
    return [(clip, way) for clip in named for way, share in CHANGED.items() if choose.random() < share]


def validation_versions(unseen: Sequence[Clip]) -> Iterator[tuple[Clip, Condition]]:
    for clip in _some(unseen, 16):
        is_tried = clip.style in ("", STYLES[0], *STRESSED)
        needed = {way for corpus, *ways in SETTINGS if corpus == clip.corpus and is_tried for way in ways}
        yield from ((clip, way) for way in CHANGED if way is clean or way in needed)


def _some(clips: Sequence[Clip], most_calm: int) -> Iterator[Clip]:
    """The acted clips, and a few of each calm speaker's, from the corpora that the fits use."""
    corpora, taken = {*ACTED, *(setting.corpus for setting in SETTINGS)}, Counter[tuple[str, str]]()
    for clip in random.Random(0).sample(clips, len(clips)):
        taken[clip.corpus, clip.speaker] += 1
        if clip.corpus in corpora and (clip.style or taken[clip.corpus, clip.speaker] <= most_calm):
            yield clip


def fit_directions(seen: Sequence[Pooled], style_outputs: int, band: Band, compensate: bool) -> dict[str, Doubles]:
    """How the manner of speaking moves any voice, and whitenings of what still varies within one voice."""
    seen = [p for p in seen if _nuisance(p) in band.nuisances]
    means = np.array([p.mean for p in seen], float)
    embeddings = unit(means[:, style_outputs : LINE.start])
    vectors = np.hstack((embeddings, means[:, band.timbre]))
    manner = np.hstack((softmax(means[:, : len(STYLES)]), means[:, :style_outputs]))
    counts = Counter(map(_nuisance, seen))
    weights = np.array([band.nuisances[kind] / counts[kind] for kind in map(_nuisance, seen)])
    _, voices = np.unique([f"{p.clip.corpus} {p.clip.speaker}" for p in seen], return_inverse=True)
    plain, corpora = np.array([p.condition is clean for p in seen]), np.array([p.clip.corpus for p in seen])

    def within(values: Doubles) -> Doubles:
        centres = np.array([values[plain & (voices == voice)].mean(axis=0) for voice in range(voices.max() + 1)])
        return np.asarray((values - centres[voices]) * np.sqrt(weights)[:, None])

    causes = within(manner)
    spread = causes.T @ causes
    offsets = np.linalg.solve(spread + RIDGE * np.diag(spread).mean() * np.eye(len(spread)), causes.T @ within(vectors))
    offsets *= compensate
    rest = vectors - manner @ offsets
    # The probabilities sum to one, so their rows can carry the centre.
    centres = [rest[plain & (corpora == name)].mean(axis=0) for name in sorted(set(corpora))]
    offsets[: len(STYLES)] += np.mean(centres, axis=0)
    voice, timbre = np.hsplit(within(rest), [embeddings.shape[1]])
    whitenings = {"whitening": _whitening(voice, VOICE_FLOOR), "timbre_whitening": _whitening(timbre, TIMBRE_FLOOR)}
    return {"offsets": offsets, **whitenings}


def _nuisance(pooled: Pooled) -> str | Condition:
    if pooled.condition is not clean:
        return pooled.condition
    return "stressed" if pooled.clip.style in STRESSED else "acted" if pooled.clip.style else "calm"


def _whitening(residues: Doubles, floor: float) -> Doubles:
    variances, axes = np.linalg.eigh(residues.T @ residues)
    return np.asarray(axes / np.sqrt(variances / variances.mean() + floor))


def _settings(band: Band, unseen: Sequence[Pooled]) -> dict[Setting, float]:
    """Those whose corpus has at least two validation speakers with clips left to test."""
    clips = Counter((p.clip.corpus, p.clip.speaker) for p in unseen if p.condition is clean)
    speakers = Counter(corpus for (corpus, _), count in clips.items() if count > max(TURNS))
    return {setting: share for setting, share in band.settings.items() if speakers[setting.corpus] > 1}


def _enrolment_trials(space: SpeakerSpace, unseen: Sequence[Pooled], band: Band) -> Iterator[Drawn]:
    for (setting, share), (seed, (clips, candidates)) in product(
        _settings(band, unseen).items(), enumerate(ENROLMENTS)
    ):
        enrolments, tests = draw(unseen, setting, clips, seed)
        for kind, weight in KINDS.items():
            terms, own, _ = zip(*trials(space, enrolments, tests[kind], candidates, seed), strict=True)
            yield Drawn(
                share * weight, CANDIDATES * CAUTION.get(setting, 1), np.concatenate(terms), np.concatenate(own)
            )


def _turn_trials(space: SpeakerSpace, unseen: Sequence[Pooled], band: Band) -> Iterator[Drawn]:
    """In one recording a person keeps their line, but may be stressed from the start."""
    for (setting, share), (seed, clips) in product(_settings(band, unseen).items(), enumerate(TURNS)):
        if setting.enrolled is setting.tested:
            voices, tests = draw(unseen, setting, clips, seed, calm=seed % 2 == 1)
            for kind, weight in KINDS.items():
                terms = space.terms(*(space.points(side.means, side.seconds) for side in (tests[kind], voices)))
                yield Drawn(share * weight, 1, terms, tests[kind].speakers[:, None] == voices.speakers)


def _calibrated(drawn: Iterable[Drawn], odds: float, compensate: bool) -> Doubles:
    """Logistic regression to log likelihood ratios, given the usual `odds`. Impostors share the speaker's corpus."""
    terms, targets, weights, choose = [], [], [], np.random.default_rng(0)
    for share, impostors, pairs, own in drawn:
        kept = own | (choose.random(own.shape) < IMPOSTORS * own.sum() / own.size)
        terms.append(pairs[kept])
        targets.append(own := own[kept])
        weights.append(share * np.where(own, 1 / own.sum(), impostors / (~own).sum()))
    inputs = np.concatenate(terms, dtype=float)
    for strain in (1, CONDITIONS - 1):
        inputs[:, strain : LIKENESSES * CONDITIONS : CONDITIONS] *= compensate
    return logistic_regression(
        inputs, np.concatenate(targets), np.concatenate(weights), CALIBRATION_RIDGE, -np.log(odds)
    )


def fit_space(
    towers: Towers, directions: Tensors, seen: Sequence[Pooled], unseen: Sequence[Pooled], band: Band, compensate: bool
) -> dict[str, np.ndarray]:
    blank = np.zeros((LIKENESSES, CONDITIONS))
    tensors = {**directions, "calibration": blank, "turn_calibration": blank, "crowd_weights": np.zeros(CROWD_TERMS)}
    tensors |= {"stranger_odds": np.ones(1), "timbre_weight": np.ones(1), "cohort": tensors["offsets"][:0]}

    def space() -> SpeakerSpace:
        return SpeakerSpace(stored(tensors), len(STYLES), towers.style.outputs, towers.speaker.outputs)

    cohort = np.random.default_rng(0).permutation([p.mean for p in seen if _nuisance(p) in band.nuisances])[:COHORT]
    tensors["cohort"] = space().points(cohort, 1)[:, :STRAIN]
    fit = _calibrated(_enrolment_trials(space(), unseen, band), CANDIDATES, compensate)
    tensors["calibration"], tensors["crowd_weights"] = fit[: blank.size].reshape(blank.shape), fit[blank.size :]
    tensors["turn_calibration"] = _calibrated(_turn_trials(space(), unseen, band), 1, compensate).reshape(blank.shape)
    strangers = decisions(space(), unseen, next(iter(band.settings))).stranger
    tensors["stranger_odds"] *= max(LEAST_STRANGER_ODDS, np.quantile(strangers, 1 - band.strangers_named))
    return stored(tensors)


def fit_speakers(
    towers: Towers,
    seen: Sequence[Pooled],
    unseen: Sequence[Pooled],
    usual_calm: Floats | Doubles,
    compensate: bool,
    embedding: SpeakerSpace | None = None,
) -> Voiceprints:
    """With `embedding`, the wideband space keeps that one's treatment of the speaker tower's outputs."""
    tensors = {"usual_calm": usual_calm, "row_shares": Pooling().row_shares, "damping": np.array([Pooling().damping])}
    for prefix, band in (("", WIDEBAND), (NARROW, TELEPHONE_BAND)):
        directions = fit_directions(seen, towers.style.outputs, band, compensate)
        if embedding and band is WIDEBAND:
            directions["offsets"][:, : embedding.values] = embedding.offsets[:, : embedding.values]
            directions["whitening"] = embedding.whitening.astype(float)
        space = fit_space(towers, directions, seen, unseen, band, compensate)
        tensors |= {prefix + name: tensor for name, tensor in space.items()}
    return Voiceprints(towers, stored(tensors))


def stored(tensors: Tensors) -> dict[str, np.ndarray]:
    return {name: tensor.astype(np.float32, order="C") for name, tensor in tensors.items()}


def report(model: Voiceprints, unseen: Sequence[Pooled]) -> None:
    print(
        "corpus, enrolled, tested; of ten enrolled: wrong first, calm speech named; known and strangers named: of "
        "ten enrolled, ten on four clips together, one, one on an opening"
    )
    for space, band in ((model.wide, WIDEBAND), (model.narrow, TELEPHONE_BAND)):
        for setting in _settings(band, unseen):
            ways = (CANDIDATES, "whole"), (CANDIDATES, "joined"), (1, "whole"), (1, "opening")
            ten, *rest = (decisions(space, unseen, setting, *way) for way in ways)
            sides = [ten.known[ten.is_calm], *(side for made in (ten, *rest) for side in (made.known, made.stranger))]
            shares = [ten.wrong_first.mean(), *(np.mean(side > space.stranger_odds) for side in sides)]
            name = f"{setting.corpus}, {setting.enrolled.__name__}, {setting.tested.__name__}"
            print(f"{name:32}{''.join(f'{100 * share:6.1f}' for share in shares)}")
