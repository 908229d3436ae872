"""Manifests, training, evaluation and model files."""

from stentor.models.data.manifest import Row, read_manifest
from stentor.models.evaluation import Evaluation, evaluate
from stentor.models.io.file import save
from stentor.models.io.loading import bundled_names, load
from stentor.models.training.whole_word import train
from stentor.models.training_options import METHODS, TrainingOptions

__all__ = [
    "METHODS",
    "Evaluation",
    "Row",
    "TrainingOptions",
    "bundled_names",
    "evaluate",
    "load",
    "read_manifest",
    "save",
    "train",
]
