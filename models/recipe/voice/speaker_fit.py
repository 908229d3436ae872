"""Fit the speaker model: its directions on voices that the tower trained on, and its probabilities on others."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stentor.engine.arrays import Doubles
from stentor.engine.kernels.logistic import softmax
from stentor.engine.neural.tower import Tensors
from stentor.engine.neural.towers import TIMBRE, Towers
from stentor.engine.neural.voiceprints import QUALITY_MEASURES, Voiceprints, unit
from stentor.models.recipe.data.conditions import Condition, clean, moved, noisy, telephone
from stentor.models.recipe.regression import logistic_regression
from stentor.models.recipe.voice.corpora import STRESSED, STYLES
from stentor.models.recipe.voice.speaker_trials import CANDIDATES, Pooled, Setting, decisions, trials

# What a voiceprint should ignore, by weight: stress, other styles, calm speech's words, lines, noise and rooms.
NUISANCES = {"stressed": 0.7, "acted": 0.5, "calm": 0.2, telephone: 0.4, noisy: 0.4, moved: 0.04}
VOICE_FLOOR, TIMBRE_FLOOR = 0.7, 0.0005  # under the whitenings, as shares of the mean variance
RIDGE = 0.3
COHORT = 1024
HARDEST = Setting("crema")
SETTINGS = {
    HARDEST: 0.33,
    Setting("crema", telephone, telephone): 0.09,
    Setting("crema", noisy, noisy): 0.06,
    Setting("crema", clean, telephone): 0.05,
    Setting("crema", clean, noisy): 0.05,
    Setting("crema", clean, moved): 0.1,
    Setting("bangla_ser"): 0.08,
    Setting("librispeech"): 0.12,
    Setting("speechocean"): 0.05,
    Setting("an4"): 0.06,
    Setting("an4", telephone, telephone): 0.01,
}
ENROLMENT_CLIPS = (1, 2, 4, 6, 6)
OPENINGS = 0.5  # the weight of a clip's opening beside the whole's
STRANGERS_NAMED = 0.02  # in the HARDEST setting; few voices are there, so it leaves room under the aim of 5%


def fit_directions(seen: Sequence[Pooled], style_outputs: int, compensate: bool) -> dict[str, Doubles]:
    """How the manner of speaking moves any voice, and whitenings of what still varies within one voice."""
    means = np.array([p.mean for p in seen], float)
    vectors = np.hstack((unit(means[:, style_outputs:-TIMBRE]), means[:, -TIMBRE:]))
    manner = np.hstack((softmax(means[:, : len(STYLES)]), means[:, :style_outputs]))
    counts = Counter(map(_nuisance, seen))
    weights = np.array([NUISANCES[kind] / counts[kind] for kind in map(_nuisance, seen)])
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
    offsets[: len(STYLES)] += np.mean([rest[plain & (corpora == name)].mean(axis=0) for name in set(corpora)], axis=0)
    voice, timbre = np.hsplit(within(rest), [-TIMBRE])
    whitenings = {"whitening": _whitening(voice, VOICE_FLOOR), "timbre_whitening": _whitening(timbre, TIMBRE_FLOOR)}
    return {"offsets": offsets, **whitenings}


def _nuisance(pooled: Pooled) -> str | Condition:
    if pooled.condition is not clean:
        return pooled.condition
    return "stressed" if pooled.clip.style in STRESSED else "acted" if pooled.clip.style else "calm"


def _whitening(residues: Doubles, floor: float) -> Doubles:
    variances, axes = np.linalg.eigh(residues.T @ residues)
    return np.asarray(axes / np.sqrt(variances / variances.mean() + floor))


def fit_calibration(model: Voiceprints, unseen: Sequence[Pooled], compensate: bool) -> Doubles:
    """Logistic regression to log likelihood ratios. Impostors share the speaker's corpus, and often the studio."""
    terms, targets, weights = [], [], []
    for setting, share in SETTINGS.items():
        for seed, clips in enumerate(ENROLMENT_CLIPS):
            for openings in (False, True):
                drawn = trials(model, unseen, setting, clips, seed, openings)
                own = drawn.own.ravel()
                terms.append(drawn.terms.reshape(len(own), -1))
                targets.append(own)
                weights.append(share * OPENINGS**openings * np.where(own, 1 / own.sum(), CANDIDATES / (~own).sum()))
    inputs = np.concatenate(terms, dtype=float)
    inputs[:, 1::QUALITY_MEASURES] *= compensate
    fit = logistic_regression(inputs, np.concatenate(targets), np.concatenate(weights), offset=-np.log(CANDIDATES))
    return fit.reshape(2, QUALITY_MEASURES)


def fit_speakers(
    towers: Towers, seen: Sequence[Pooled], unseen: Sequence[Pooled], usual_calm: Doubles, compensate: bool
) -> Voiceprints:
    tensors = fit_directions(seen, towers.style.outputs, compensate)
    tensors["usual_calm"] = usual_calm
    tensors |= {
        "calibration": np.zeros((2, QUALITY_MEASURES)),
        "stranger_odds": np.ones(1),
        "cohort": tensors["offsets"][:0],
    }

    def model() -> Voiceprints:
        return Voiceprints(towers, stored(tensors))

    cohort = np.random.default_rng(0).permutation([p.mean for p in seen])[:COHORT]
    tensors["cohort"] = model().describe(cohort)[0].astype(float)
    tensors["calibration"] = fit_calibration(model(), unseen, compensate)
    tensors["stranger_odds"] *= max(0.1, np.quantile(decisions(model(), unseen, HARDEST).stranger, 1 - STRANGERS_NAMED))
    return model()


def stored(tensors: Tensors) -> dict[str, np.ndarray]:
    return {name: tensor.astype(np.float32, order="C") for name, tensor in tensors.items()}


def report(model: Voiceprints, unseen: Sequence[Pooled]) -> None:
    print(
        f"{'corpus, enrolled, tested':36}wrong first; known and strangers named: ten enrolled, one, one on an opening"
    )
    for setting in SETTINGS:
        ten, *ones = (decisions(model, unseen, setting, *how) for how in ((CANDIDATES,), (1,), (1, True)))
        named = (100 * np.mean(side > model.stranger_odds) for v in (ten, *ones) for side in (v.known, v.stranger))
        name = f"{setting.corpus}, {setting.enrolled.__name__}, {setting.tested.__name__}"
        print(f"{name:36}{100 * ten.wrong_first.mean():6.1f}{''.join(f'{share:7.1f}' for share in named)}")
