"""Fits the confidence of the speaker HMMs, and measures them, on CREMA-D (Cao et al. 2014; ODbL 1.0).

Each speaker enrols on six neutral sentences and is tested on the other six; then the halves change places.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from stentor.engine.arrays import Doubles, Flags, Floats
from stentor.engine.features.spectrum import BANDS
from stentor.engine.speakers.roster import EnrolmentClip, enrolment_clip, voiceprint
from stentor.engine.speakers.speaker_hmm import LEAST_UTTERANCE, WEIGHTS, HmmSpeakers, evidence, speech_features
from stentor.models.data.corpora import is_held_out
from stentor.models.recipe.regression import logistic_regression

TESTED_STYLES = ("neutral", "angry")
FITTED_ROSTER_SIZES = (1, 2, 5, 10, 20)
MEASURED_ROSTER_SIZE = 5


class Split(StrEnum):
    FIT = "fit"
    VALIDATION = "validation"
    TEST = "test"


Corpus = dict[tuple[str, str], dict[str, EnrolmentClip]]  # (speaker, style) -> sentence -> clip


class Trials(NamedTuple):
    """One row for each utterance against one roster."""

    evidence: Doubles
    right: Flags  # the best voice is the speaker
    known: Flags
    style: np.typing.NDArray[np.str_]


def read_corpus(manifest: Path, split: Split) -> Corpus:
    """One clip of each speaker, style and sentence."""
    corpus: Corpus = defaultdict(dict)
    for row in map(json.loads, manifest.read_text("utf-8").splitlines()):
        held_out = is_held_out(row["speaker"])
        part = Split.TEST if row["split"] == "test" else Split.VALIDATION if held_out else Split.FIT
        if part == split and row["style"] in TESTED_STYLES and row["text"] not in corpus[row["speaker"], row["style"]]:
            corpus[row["speaker"], row["style"]][row["text"]] = enrolment_clip(manifest.parent / row["audio"])
    return corpus


def trials(corpus: Corpus, model: HmmSpeakers, sizes: tuple[int, ...], vary_length: bool = False) -> Trials:
    """Each utterance meets a random roster of each size that holds its speaker, and one that does not."""
    random, rows = np.random.default_rng(0), []
    speakers = sorted({speaker for speaker, _ in corpus})
    sentences = sorted({sentence for clips in corpus.values() for sentence in clips})
    for enrolled in (sentences[::2], sentences[1::2]):
        enrolments = [[corpus[name, "neutral"].get(sentence) for sentence in enrolled] for name in speakers]
        scorer = model.scorer([voiceprint(model, filter(None, clips)) for clips in enrolments])
        for (speaker, style), clips in corpus.items():
            own = speakers.index(speaker)
            spoken = [
                speech_features(clip[model.rate].astype(np.float32), has_pauses=True)
                for sentence, clip in clips.items()
                if sentence not in enrolled
            ]
            for features in _varied(spoken, random) if vary_length else spoken:
                if len(features) < LEAST_UTTERANCE:
                    continue
                scores = scorer.scores(features)
                for size, known in product(sizes, (True, False)):
                    others = random.permutation(np.delete(np.arange(len(speakers)), own))
                    chosen = np.array([own, *others] if known else others)[:size]
                    best = chosen[scores[chosen].argmax()]
                    rows.append((evidence(features, scores[chosen], scorer.voices[best]), best == own, known, style))
    return Trials(*map(np.array, zip(*rows, strict=True)))


def _varied(sentences: list[Floats], random: np.random.Generator) -> Iterator[Floats]:
    """Whole sentences, pieces as short as a word, and several sentences together."""
    yield from sentences
    for features in sentences[:3]:
        yield features[random.integers(len(features) // 2 + 1) :][: random.integers(LEAST_UTTERANCE, 70)]
    yield from (np.concatenate(group) for group in (sentences[:3], sentences[2:], sentences))


def fit_weights(corpus: Corpus) -> Doubles:
    """Logistic regression over both rates. The orders score so alike that the first serves for all."""
    sets = [trials(corpus, HmmSpeakers(rate), FITTED_ROSTER_SIZES, vary_length=True) for rate in BANDS]
    inputs, right = np.concatenate([one.evidence for one in sets]), np.concatenate([one.right for one in sets])
    return logistic_regression(inputs, right)


def measure(corpus: Corpus, model: HmmSpeakers) -> dict[str, float]:
    closed, open_ = trials(corpus, model, (len(corpus),)), trials(corpus, model, (MEASURED_ROSTER_SIZE,))
    confidence = expit(open_.evidence @ WEIGHTS)
    named, bins = confidence >= 0.5, (confidence * 10).astype(np.int64)
    return {
        **{
            f"{style} error": 1 - closed.right[closed.known & (closed.style == style)].mean() for style in TESTED_STYLES
        },
        **{
            f"{style} named": (named & open_.right)[open_.known & (open_.style == style)].mean()
            for style in TESTED_STYLES
        },
        "strangers named": named[~open_.known].mean(),
        "calibration error": np.abs(np.bincount(bins, confidence - open_.right)).sum() / len(bins),
    }


def speaker_hmm(manifest: Path, split: Split = Split.VALIDATION) -> None:
    """Measure the speaker HMMs on CREMA-D's manifest, or with `--split fit` print their confidence's WEIGHTS."""
    corpus = read_corpus(manifest, split)
    print(f"{len(corpus) // len(TESTED_STYLES)} speakers, {sum(map(len, corpus.values()))} clips")
    if split == Split.FIT:
        print("WEIGHTS =", fit_weights(corpus).round(3).tolist())
        return
    for rate, order in product(BANDS, (1, 2, 3)):
        figures = measure(corpus, HmmSpeakers(rate, order))
        print(f"{rate} Hz, order {order}:", ", ".join(f"{name} {share:.1%}" for name, share in figures.items()))
