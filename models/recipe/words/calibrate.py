"""Fit a phone model's confidence on validation speakers: python -m stentor.models.recipe.words.calibrate PACKS MODEL.

The model file is rewritten in place. The figures come from fits that left each trial's speaker out.
"""

import argparse
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.special

from stentor.engine import Recognizer
from stentor.engine.arrays import Doubles
from stentor.engine.neural.confidence import FEATURES, ConfidenceNetwork, confidence_features
from stentor.engine.neural.phone_model import PhoneModel
from stentor.models import load, save
from stentor.models.recipe.data.pack import read_packs
from stentor.models.recipe.words.calibration_trials import Trial, Trials

WIDTH = 12
DECAY = 3.0
FOLDS = 3
SHORT_PIECE = 0.7  # seconds a word: more than this holds other words too


class Outcome(NamedTuple):
    kind: str
    fold: int
    seconds: float
    said: str
    texts: list[str]
    features: list[Doubles]  # for each text: the whole, then its words if it has several
    right: list[list[bool]]


def outcomes(model: PhoneModel, trials: Iterable[Trial]) -> Iterator[Outcome]:
    for trial in trials:
        decodings, seconds = (
            Recognizer(model, trial.options).decodings(trial.audio),
            len(trial.audio.samples) / trial.audio.rate,
        )
        matches = [found.match for found in decodings if found.match and model.confidence.is_speech(found.match)]
        said, texts, features, right = trial.said.split(), [], [], []
        for hypothesis in [*matches, *(keyword for found in decodings for keyword in found.keywords)]:
            words = [span.word for span in hypothesis.words]
            blocks = SequenceMatcher(None, words, said, autojunk=False).get_matching_blocks()
            each = [any(block.a <= i < block.a + block.size for block in blocks) for i in range(len(words))]
            # A pause may cut what was said into utterances, as in "Yes, he said": such a piece is rightly heard.
            piece = (
                hypothesis.spotted
                or len(words) > 2
                or len(hypothesis.units) * model.acoustics.frame_step < SHORT_PIECE * len(words)
            )
            whole = words == said or (piece and f" {' '.join(words)} " in f" {trial.said} ")
            right.append([whole, *(each if len(words) > 1 else [])])
            features.append(confidence_features(hypothesis)[: len(right[-1])])
            texts.append(" ".join(words))
        fold = zlib.crc32(trial.speaker.encode()) // 6 % FOLDS
        yield Outcome(trial.kind, fold, seconds, trial.said, texts, features, right)


def fit(results: Sequence[Outcome]) -> ConfidenceNetwork:
    """Cross-entropy with weight decay. An utterance's words together weigh half as much as it does."""
    features = np.concatenate([rows for result in results for rows in result.features])
    labels = [row for result in results for row in result.right]
    right = np.concatenate(labels)
    weights = np.concatenate([[1, *[0.5 / max(1, len(row) - 1)] * (len(row) - 1)] for row in labels])
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs = np.column_stack([(features - centre) / spread, np.ones(len(features))])

    def parts(flat: Doubles) -> tuple[Doubles, Doubles]:
        return flat[: -WIDTH - 1].reshape(FEATURES + 1, WIDTH), flat[-WIDTH - 1 :]

    def loss(flat: Doubles) -> tuple[float, Doubles]:
        first, second = parts(flat)
        hidden = np.tanh(inputs @ first)
        logits = hidden @ second[:-1] + second[-1]
        slope = weights * (scipy.special.expit(logits) - right)
        gradient = [
            (inputs.T @ (np.outer(slope, second[:-1]) * (1 - hidden**2))).ravel(),
            slope @ hidden,
            [slope.sum()],
        ]
        value = weights @ (np.logaddexp(0, logits) - logits * right) + DECAY * flat @ flat / 2
        return float(value), np.concatenate(gradient) + DECAY * flat

    start = np.random.default_rng(0).normal(0, 0.2, (FEATURES + 2) * WIDTH + 1)
    first, second = parts(scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x)
    scaled = first[:-1] / spread[:, None]
    return ConfidenceNetwork(
        np.vstack([scaled, first[-1] - centre @ scaled]).astype(np.float32), second.astype(np.float32)
    )


def calibration_error(confidences: Doubles, right: Doubles) -> float:
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum(confidences * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def report(results: Sequence[Outcome], floors: Sequence[float]) -> Iterator[str]:
    networks = [fit([result for result in results if result.fold != fold]) for fold in range(FOLDS)]
    kinds = defaultdict(list)
    for result in results:
        kinds[result.kind].append((result, [networks[result.fold](rows) for rows in result.features]))
    yield f"{'min_confidence':46}" + "".join(f"{floor:7.2f}" for floor in floors) + "    ECE %"
    for kind, judged in kinds.items():
        wholes = np.array([(p[0], r[0]) for result, ps in judged for p, r in zip(ps, result.right, strict=True)])
        hours = sum(result.seconds for result, _ in judged) / 3600
        if kind.startswith(("background", "keywords")):
            rows = {"false an hour": [((wholes[:, 0] >= f) & (wholes[:, 1] == 0)).sum() / hours for f in floors]}
            if kind == "keywords":
                rows["found an hour"] = [((wholes[:, 0] >= f) & (wholes[:, 1] == 1)).sum() / hours for f in floors]
        else:
            heard = [[(_accepted(result, ps, floor), result.said) for result, ps in judged] for floor in floors]
            if kind.startswith("other"):
                rows = {"% accepted": [100 * np.mean([text != "" for text, _ in pairs]) for pairs in heard]}
            else:
                rows = {"% errors": [100 * np.mean([text != said for text, said in pairs]) for pairs in heard]}
        for measure, values in rows.items():
            figures = "".join(f"{value:7.1f}" for value in values)
            yield f"{kind:26}{len(judged):5} {measure:14}{figures}{100 * calibration_error(*wholes.T):9.1f}"
    every = [
        (p, r) for judged in kinds.values() for result, ps in judged for p, r in zip(ps, result.right, strict=True)
    ]
    for name, part in {"utterances": slice(1), "words": slice(1, None)}.items():
        confidences, right = (np.concatenate([pair[side][part] for pair in every]) for side in (0, 1))
        yield f"expected calibration error of {len(right)} {name}: {100 * calibration_error(confidences, right):.1f}%"


def _accepted(result: Outcome, confidences: Sequence[Doubles], floor: float) -> str:
    return " ".join(text for text, p in zip(result.texts, confidences, strict=True) if p[0] >= floor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packs", type=Path)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    model = load(args.model)
    if not isinstance(model, PhoneModel):
        parser.error("that is not a phone model")
    results = list(outcomes(model, Trials(*read_packs(sorted(args.packs.glob("*.npy"))))))
    print(*report(results, sorted({0, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, model.confidence.threshold})), sep="\n")
    save(replace(model, confidence_network=fit(results)), args.model)


if __name__ == "__main__":
    main()
