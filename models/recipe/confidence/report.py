"""Validation figures for each kind of trial, from networks that were fitted without its speaker."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Doubles
from stentor.engine.neural.confidence import ConfidenceNetwork
from stentor.engine.neural.encoder_pass import sure_enough
from stentor.models.recipe.confidence.fit import fit
from stentor.models.recipe.confidence.outcomes import FOLDS, Candidate, Outcome

THRESHOLDS = (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# How often a kind's errors come in use, against how often the trials provoke them. In noise a near miss looks like
# the true phrase, so at full weight it would have every noisy phrase refused.
ERROR_WEIGHTS = {
    "near misses": 0.05,
    "shouted keywords": 0.3,
    **{f"other {kind} words": 0.4 for kind in ("cut", "shouted", "unheard")},
    **dict.fromkeys(("talk", "talk, few words"), 2.0),
    **dict.fromkeys(("noise", "noise, as recorded"), 4.0),
}


class Networks(NamedTuple):
    first: ConfidenceNetwork
    second: ConfidenceNetwork | None


class Scored(NamedTuple):
    outcome: Outcome
    candidates: list[tuple[Candidate, Doubles]]
    rescored: float


def fit_networks(results: Sequence[Outcome]) -> Networks:
    first, second = [], []
    for result in results:
        weight = ERROR_WEIGHTS.get(result.kind, 1.0)
        for utterance in result.utterances:
            first += [(c, 1.0 if c.right[0] else weight) for c in utterance.first]
            second += [(c, 1.0 if c.right[0] else weight) for c in utterance.second or ()]
    return Networks(fit(first), fit(second) if second else None)


def cross_fitted(results: Sequence[Outcome]) -> list[Networks]:
    return [fit_networks([result for result in results if result.fold != fold]) for fold in range(FOLDS)]


def scored(result: Outcome, networks: Networks, beyond_doubt: float | None) -> Scored:
    """As the engine would have it. Without `beyond_doubt`, there is no second pass."""
    found, rescored = [], 0.0
    for utterance in result.utterances:
        own = [(candidate, networks.first(candidate.features)) for candidate in utterance.first]
        doubted = beyond_doubt is not None and (
            not own or any(c.spotted or p[0] < sure_enough(beyond_doubt, len(c.text.split())) for c, p in own)
        )
        if doubted and networks.second and utterance.second is not None:
            own = [(candidate, networks.second(candidate.features)) for candidate in utterance.second]
            rescored += utterance.rescored
        found += own
    return Scored(result, found, rescored)


def report(results: Sequence[Outcome], folds: Sequence[Networks], beyond_doubt: float | None) -> Iterator[str]:
    every, kinds = [scored(result, folds[result.fold], beyond_doubt) for result in results], defaultdict(list)
    for trial in every:
        kinds[trial.outcome.kind].append(trial)
    yield f"{'least confidence':49}" + "".join(f"{least:6.2f}" for least in THRESHOLDS) + "  % rescored"
    for kind, trials in sorted(kinds.items()):
        share = sum(trial.rescored for trial in trials) / sum(trial.outcome.seconds for trial in trials)
        columns = [_figures(kind, trials, least) for least in THRESHOLDS]
        for measure in columns[0]:
            values = "".join(f"{column[measure]:6.1f}" if column[measure] < 1000 else "   999" for column in columns)
            yield f"{kind:29}{len(trials):5} {measure:14}{values}{100 * share:8.0f}"
    pairs = [(sure, candidate.right) for trial in every for candidate, sure in trial.candidates]
    for name, part in {"utterances and keywords": slice(1), "words": slice(1, None)}.items():
        confidences, right = (np.concatenate([pair[side][part] for pair in pairs]) for side in (0, 1))
        yield f"expected calibration error of {len(right)} {name}: {100 * calibration_error(confidences, right):.1f}%"


def _figures(kind: str, trials: Sequence[Scored], least: float) -> dict[str, float]:
    accepted = [[candidate for candidate, sure in trial.candidates if sure[0] >= least] for trial in trials]
    hours = sum(trial.outcome.seconds for trial in trials) / 3600
    false = {"false an hour": sum(not candidate.right[0] for own in accepted for candidate in own) / hours}
    if kind.endswith("keywords"):
        found = sum(
            min(sum(c.right[0] for c in own), t.outcome.wanted) for own, t in zip(accepted, trials, strict=True)
        )
        return {"% found": 100 * found / sum(trial.outcome.wanted for trial in trials)} | false
    if kind.startswith(("talk", "noise")):
        return false
    texts = [" ".join(candidate.text for candidate in own) for own in accepted]
    if not trials[0].outcome.listed:
        return {"% accepted": 100 * float(np.mean([text != "" for text in texts]))}
    return {"% errors": 100 * float(np.mean([text != t.outcome.said for text, t in zip(texts, trials, strict=True)]))}


def calibration_error(confidences: Doubles, right: Doubles) -> float:
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum(confidences * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))
