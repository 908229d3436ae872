"""Fitting and measuring all that whole-word models reject by."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from stentor.engine import Audio, Recognizer
from stentor.engine.arrays import Doubles, Floats
from stentor.engine.decoder.hypothesis import Hypothesis
from stentor.engine.whole_word.word_model import WordModel
from stentor.models.recipe.regression import logistic_regression
from stentor.models.recipe.whole_word.rejection_trials import FITTED, RATE, REPORTED, Corpora, Split, Trial
from stentor.models.training import verification

DECAY = 1.0  # on the squared weights of standardised features
# Of a model's wrong words together, beside 1 for its right ones. It is the highest multiple of 0.5 at which no model
# in FITTED loses over two points of its validation words, against a verifier without templates.
IMPOSTOR_WEIGHT = 1.5
TASK_WEIGHT = 300

Example = tuple[Doubles, bool]  # features, and whether to accept


def decoded(model: WordModel, trials: Iterable[Trial]) -> Iterator[tuple[Trial, list[Hypothesis]]]:
    """Each trial's paths through the words and through the filler, where they stand out from silence."""
    recognizer = Recognizer(model)
    for trial in trials:
        paths = [
            path for found in recognizer.decodings(Audio(trial.samples, RATE)) for path in (found.match, found.filler)
        ]
        yield trial, [path for path in paths if path and model.confidence.stands_out(path)]


def word_examples(model: WordModel, trial: Trial, paths: Sequence[Hypothesis]) -> Iterator[Example]:
    """A word that was recognised more often than it was said is left out: there is no telling which one is right."""
    times = Counter(span.word for path in paths for span in path.words)
    for path in paths:
        fit = model.confidence.fit(path)
        for span in path.words:
            if span.stop > span.first and not 0 < trial.said.count(span.word) < times[span.word]:
                yield model.confidence.word_features(path, fit, span), span.word in trial.said


def speech_examples(model: WordModel, trial: Trial, paths: Sequence[Hypothesis]) -> Iterator[Example]:
    """Of a recording of speech, only the longest stretch is sure to be speech."""
    fillers = sorted((path for path in paths if not path.words), key=lambda path: len(path.units))
    for path in fillers if trial.kind == "noise" else fillers[-1:]:
        yield model.confidence.speech_features(path), trial.kind != "noise"


def regression(examples: Sequence[Example], counts: Doubles | None = None) -> Floats:
    """Logistic. The last feature is the constant 1."""
    features, right = map(np.array, zip(*examples, strict=True))
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-9
    centre[-1], spread[-1] = 0, 1
    weights = logistic_regression((features - centre) / spread, right, counts, DECAY) / spread
    weights[-1] -= weights @ centre
    return np.asarray(weights, np.float32)


def balanced(examples: Sequence[Example], impostor_weight: float) -> Doubles:
    """Every model counts the same, however many right and wrong words its trials gave."""
    right = np.array([is_right for _, is_right in examples])
    return np.asarray(TASK_WEIGHT * np.where(right, 1 / right.sum(), impostor_weight / (~right).sum()))


def fit_weights(corpora: Corpora, impostor_weight: float) -> dict[str, Floats]:
    words: list[Example] = []
    speech: list[Example] = []
    counts = []
    for task in FITTED:
        model, before = corpora.model(task, Split.VALIDATION), len(words)
        for trial, paths in decoded(model, corpora.fitting_trials(task, model.commands)):
            words += word_examples(model, trial, paths)
            speech += speech_examples(model, trial, paths)
        counts.append(balanced(words[before:], impostor_weight))
    return {"word_weights": regression(words, np.concatenate(counts)), "speech_weights": regression(speech)}


def tally(model: WordModel, trials: Iterable[Trial]) -> Counter[str]:
    """Under default options."""
    recognizer, counts = Recognizer(model), Counter[str]()
    for trial in trials:
        utterances = recognizer.recognize(Audio(trial.samples, RATE))["utterances"]
        text = " ".join(utterance["text"] for utterance in utterances if utterance["text"])
        counts[trial.kind] += 1
        counts[f"{trial.kind} right"] += text == " ".join(trial.said)
        counts[f"{trial.kind} taken"] += bool(text)
        counts[f"{trial.kind} detected"] += bool(utterances)
    return counts


def table_row(counts: Counter[str]) -> list[str]:
    return [
        f"{counts['known right'] / counts['known']:.1%} of {counts['known']}",
        str(counts["known"] - counts["known taken"]),
        f"{counts['unknown taken'] / counts['unknown']:.1%} of {counts['unknown']}",
        f"{counts['noise taken']} of {counts['noise']}",
        f"{counts['noise detected']} of {counts['noise']}",
    ]


def store(changes: Mapping[str, np.ndarray]) -> None:
    with np.load(verification.CONSTANTS) as stored:
        constants = {**stored, **changes}
    np.savez(verification.CONSTANTS, **constants)


def rejection(
    speech: Path,
    split: Split = Split.VALIDATION,
    fit: bool = False,
    packs: Path | None = None,
    impostor_weight: Annotated[float, typer.Option(help="A fit with a higher one rejects more.")] = IMPOSTOR_WEIGHT,
) -> None:
    """Measure how whole-word models reject unknown words and noise.

    SPEECH holds the manifests commands, crema, arabic, an4 and noise. `--fit` first fits the verifier's weights, and
    `--packs` its network too. Fitting rewrites models/bundled/verifier.npz, and never reads test rows.
    """
    corpora = Corpora(speech)
    if packs:
        from stentor.models.recipe.whole_word.sound_network import train_network  # only this step needs torch

        store({name: layer.astype(np.float16) for name, layer in train_network(packs).items()})
    if fit or packs:
        store(fit_weights(corpora, impostor_weight))
    print("| model | its own texts right | rejected | other texts taken | noises taken | noises with an utterance |")
    print("|---" * 6 + "|")
    for name, tasks in REPORTED.items():
        counts = Counter[str]()
        for task in tasks:
            model = corpora.model(task, split)
            counts += tally(model, corpora.trials(task, model.commands, split))
        print("|", " | ".join([name, *table_row(counts)]), "|", flush=True)
