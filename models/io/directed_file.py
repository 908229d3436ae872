"""A stress-directed model as a description and tensors: a whole-word model's, and the classifier's."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from stentor.engine.directed.detectors import Detectors, StressClassifier
from stentor.engine.directed.directed_model import DirectedModel
from stentor.engine.directed.partition import COLUMNS, GROUPS, STATES, STATISTICS, Partitioner
from stentor.engine.errors import ModelError
from stentor.engine.whole_word.word_model import WordModel
from stentor.models.io import word_file
from stentor.models.io.word_file import LARGEST_VALUE, Reader


def directed(words: WordModel, classifier: StressClassifier) -> DirectedModel:
    return DirectedModel(
        **{field.name: getattr(words, field.name) for field in fields(words)}, stress_classifier=classifier
    )


def pack(model: DirectedModel) -> tuple[str, dict[str, np.ndarray]]:
    description, tensors = word_file.pack(model)
    partitioner, detectors = model.stress_classifier.partitioner, model.stress_classifier.detectors
    parts: dict[str, Any] = {
        "partition": partitioner.states,
        "detectors": detectors,
        "calibration": model.stress_classifier.calibration,
    }
    tensors |= {f"{name}.{f.name}": getattr(part, f.name) for name, part in parts.items() for f in fields(part)}
    tensors |= {"partition.stays": partitioner.stays, "partition.follows": partitioner.follows}
    return description, tensors


def unpack(description: str, tensors: Mapping[str, np.ndarray]) -> DirectedModel:
    words = word_file.unpack(description, tensors)
    groups, reader = len(GROUPS), Reader(tensors, len(COLUMNS), len(words.styles))
    stays = reader.bounded("partition.stays", (groups * STATES,), 1 / LARGEST_VALUE)
    follows = reader.bounded("partition.follows", (groups, groups), 0)
    if stays.max() >= 1 or not np.allclose(follows.sum(axis=1), 1, atol=1e-3):
        raise ModelError("`partition.stays` or `partition.follows` does not hold probabilities")

    chosen, codebook = tensors["detectors.chosen"], (groups, len(words.styles))
    if chosen.dtype != np.int32 or chosen.shape[:-1] != codebook or not np.isin(chosen, range(3 * STATISTICS)).all():
        raise ModelError("`detectors.chosen` does not name each detector's features")
    units = tensors["detectors.output"].shape[-1:]
    detectors = Detectors(
        chosen,
        reader.bounded("detectors.centre", chosen.shape),
        reader.bounded("detectors.spread", chosen.shape, 1 / LARGEST_VALUE),
        reader.bounded("detectors.hidden", chosen.shape + units),
        reader.bounded("detectors.hidden_bias", codebook + units),
        reader.bounded("detectors.output", codebook + units),
        reader.bounded("detectors.output_bias", codebook),
    )
    partitioner = Partitioner(reader.mixtures("partition", groups * STATES), stays, follows)
    return directed(words, StressClassifier(partitioner, detectors, reader.fusion("calibration", 1, 0)))
