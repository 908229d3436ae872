"""New style channels for a phone model, from a few labelled minutes. Its words and speakers stay as they are."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.errors import ManifestError, OptionsError
from stentor.engine.features.spectrum import BANDS, MelSpectrum
from stentor.engine.model import Model
from stentor.engine.neural.phone_model import PhoneModel
from stentor.engine.neural.style_head import StyleHead, pooled, spoken
from stentor.engine.neural.towers import RATE, STEP
from stentor.engine.text.normalization import word_key
from stentor.engine.whole_word.style_fusion import Evidence
from stentor.models.data.manifest import Manifest, Row, select
from stentor.models.data.tokens import read_samples, row_error
from stentor.models.progress import Progress, tracked
from stentor.models.training.calibration import fit_fusion
from stentor.models.training.whole_word import FOLDS, style_names, training_options

OPTIONS = ("styles", "speakers", "neutral", "stressed")
PIECE_STEPS = round(2 / STEP)  # a long recording counts as many utterances of about this much speech
FEWEST_STEPS = 3
FEWEST_PIECES = 3  # of each style, for cross-validation to have something to measure


def adapt(base: Model, manifest: Manifest, progress: Progress | None = None, **fields: Any) -> PhoneModel:
    """`base` with the styles of the rows whose split is `train` or absent. Their texts play no part.

    `fields` are those of TrainingOptions that concern styles: `styles`, `speakers`, `neutral` and `stressed`.
    """
    if not isinstance(base, PhoneModel):
        raise OptionsError("only a phone model, such as `en`, can be given new styles; train a whole-word model anew")
    for name, value in fields.items():
        if value is not None and name not in OPTIONS:
            raise OptionsError(f"`{name}` is for whole-word models, and does not apply when starting from a model")
    options = training_options(fields)
    rows = select(manifest, "train", options.styles, options.speakers)
    styles, stressed = style_names(rows, options)
    if len(styles) < 2:
        raise ManifestError("new styles need rows of at least two different `style` values")

    channels = {word_key(style): channel for channel, style in enumerate(styles)}
    speakers = {speaker: number for number, speaker in enumerate(dict.fromkeys(row.speaker for row in rows))}
    means, labels, folds, takes = [], [], [], Counter[int]()
    for row in tracked(rows, "Listening", progress):
        channel = channels[word_key(row.style or "")]
        for mean in _piece_means(base, row):
            means.append(mean)
            labels.append(channel)
            # Folds of whole speakers measure what carries over to a new voice.
            folds.append((speakers[row.speaker] if len(speakers) >= 3 else takes[channel]) % FOLDS)
            takes[channel] += 1
    for channel, style in enumerate(styles):
        if takes[channel] < FEWEST_PIECES:
            raise ManifestError(
                f"too little speech in the style {style!r}: it needs {FEWEST_PIECES} recordings or "
                f"{FEWEST_PIECES * PIECE_STEPS * STEP:.0f} seconds, and a minute is better"
            )

    # A style that keeps its name starts from what the base model knows of it.
    known = {word_key(name): channel for channel, name in enumerate(base.styles)}
    carried = np.array([[known.get(key) == old for old in known.values()] for key in channels], float)
    carried = np.where(carried.any(axis=1, keepdims=True), carried, 1 / len(known))
    weight, bias = carried @ base.style_classifier.weight, carried @ base.style_classifier.bias
    evidence = [Evidence((weight @ mean + bias)[None], mean.astype(float)) for mean in means]
    fusion = fit_fusion(evidence, np.array(labels), np.array(folds))
    learned = (fusion.weights / fusion.spread[:, None]).T
    weight, bias = fusion.trust * weight + learned, fusion.trust * bias + fusion.bias - learned @ fusion.centre
    head = StyleHead(styles, stressed, weight.astype(np.float32, order="C"), bias.astype(np.float32))
    lattice = base.channels and base.channels.for_styles([known.get(key) for key in channels])
    return replace(base, style_classifier=head, channels=lattice)


def _piece_means(model: PhoneModel, row: Row) -> list[Floats]:
    speech = spoken(model.towers.frames(MelSpectrum(RATE, BANDS[RATE]).push(read_samples(row, RATE))))
    if len(speech) < FEWEST_STEPS:
        raise row_error(row, "no speech was heard in the recording")
    pieces = np.array_split(speech, max(1, len(speech) // PIECE_STEPS))
    return [pooled(piece)[0][: model.towers.style.outputs] for piece in pieces]
