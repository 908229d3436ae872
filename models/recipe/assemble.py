"""The built-in model, from its trained parts."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from stentor.engine.neural.confidence import FEATURES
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


def assemble(parts: Path) -> PhoneModel:
    def read(name: str) -> dict[str, np.ndarray]:
        return load_file(parts / f"{name}.safetensors")

    tensors = phone_file.flattened({name: read(name) for name in ("words", "voice", "speaker", "lexicon")}) | read(
        "voice_backend"
    )
    tensors["confidence.hidden"] = np.zeros((FEATURES + 1, 1), np.float32)
    tensors["confidence.output"] = np.zeros(2, np.float32)
    about = phone_file.Description(styles=STYLES, stressed=STRESSED, commands=tuple(COMMANDS.split()), tuning=Tuning())
    return phone_file.unpack(about.model_dump_json(), tensors)


def assemble_model(parts: Path, model: Path) -> None:
    """Pack trained parts as one model file.

    PARTS holds words, voice, speaker, voice_backend and lexicon, each as NAME.safetensors. The model's confidence is a
    constant until `calibrate` has run.
    """
    save(assemble(parts), model)
