"""Pack trained parts as the built-in model: python -m stentor.models.recipe.assemble PARTS MODEL.

PARTS holds words, voice, speaker, voice_backend and lexicon, each as NAME.safetensors. The model's confidence is a
constant until `calibrate` has run.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from stentor.engine.neural.confidence import FEATURES
from stentor.engine.neural.phone_model import PhoneModel
from stentor.engine.neural.tuning import Tuning
from stentor.models import save
from stentor.models.io import phone_file

STYLES = ("neutral", "angry", "fearful", "happy", "sad", "disgusted")
STRESSED = ("angry", "fearful")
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", type=Path)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    save(assemble(args.parts), args.model)


if __name__ == "__main__":
    main()
