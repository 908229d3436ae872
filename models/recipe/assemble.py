"""The built-in model, from its trained parts."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from stentor.engine.neural.confidence import FEATURES, SECOND_PASS_FEATURES
from stentor.engine.neural.phone_model import PhoneModel
from stentor.engine.neural.tuning import Tuning
from stentor.models import save
from stentor.models.io import phone_file
from stentor.models.recipe.voice.corpora import STRESSED, STYLES

COMMANDS = (
    "zero one two three four five six seven eight nine yes no up down left right on off stop go "
    "break change degree destination east eighty enter fifty fix freeze gain hello help histogram hot mark nav oh "
    "out point south stand steer strafe ten thirty white wide"
)
# Chosen from the tables that `calibrate` and `sweep` print.
TUNING = Tuning(
    min_confidence=0.4,
    commands_confidence=0.7,
    keyword_confidence=0.7,
    cried_keyword_confidence=0.45,
    keyword_bonus=4.0,
    beyond_doubt=0.9,
)


def assemble(parts: Path) -> PhoneModel:
    def read(name: str) -> dict[str, np.ndarray]:
        return load_file(parts / f"{name}.safetensors")

    names, confidences = ["words", "voice", "speaker", "lexicon"], {"confidence": FEATURES}
    if (parts / "head.safetensors").exists():
        names.append("head")
        confidences["second_confidence"] = SECOND_PASS_FEATURES
    tensors = phone_file.flattened({name: read(name) for name in names}) | read("voice_backend")
    for name, features in confidences.items():
        tensors[f"{name}.hidden"], tensors[f"{name}.output"] = np.zeros((features + 1, 1), "f4"), np.zeros(2, "f4")
    about = phone_file.Description(styles=STYLES, stressed=STRESSED, commands=tuple(COMMANDS.split()), tuning=TUNING)
    return phone_file.unpack(about.model_dump_json(), tensors)


def assemble_model(parts: Path, model: Path) -> None:
    """Pack trained parts as one model file.

    PARTS holds words, voice, speaker, voice_backend and lexicon, and for a second pass head, each as NAME.safetensors.
    The model's confidence is a constant until `calibrate` has run.
    """
    save(assemble(parts), model)
