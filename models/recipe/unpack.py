"""From a phone model's file back to the parts that the trainers start from and `assemble` reads."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from stentor.engine.neural.tower import Tensors
from stentor.models.io import phone_file
from stentor.models.io.loading import read_phone_model
from stentor.models.recipe.voice.corpora import STYLES


def dequantised(tower: Tensors) -> dict[str, np.ndarray]:
    """The inverse of the engine's `quantised`, to within its rounding."""
    return {
        name: tensor * tower[name.removesuffix("weight") + "scale"][:, None] if name.endswith(".weight") else tensor
        for name, tensor in tower.items()
        if not name.endswith(".scale")
    }


def unpack(model: Path, parts: Path) -> None:
    """Write a phone model's towers as float weights, with its other parts.

    A commit then names the weights that a run starts from: `git show COMMIT:models/bundled/en.safetensors > FILE`.
    Give a trainer one of words, style, speaker and head.safetensors as its `--start`.
    """
    loaded = read_phone_model(model)
    towers, (_, tensors) = loaded.towers, phone_file.pack(loaded)
    voice = dequantised(towers.style.tensors)
    files = {
        "words": dequantised(towers.words.tensors),
        "speaker": dequantised(towers.speaker.tensors),
        "voice": voice,
        # Calibration added the head's later outputs, so the trainer knows none of them.
        "style": voice | {name: voice[name][: len(STYLES)] for name in ("head.weight", "head.bias")},
        "voice_backend": {name: value for name, value in tensors.items() if name.startswith(("styles.", "speakers."))},
        "lexicon": dict(loaded.lexicon.english.to_tensors()),
    }
    if loaded.second_stage:
        files["head"] = dequantised(loaded.second_stage.head.tensors)
    parts.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        save_file(content, parts / f"{name}.safetensors")
