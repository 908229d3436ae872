"""Models by name or by path, ready to use."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

from stentor.engine.errors import ModelError
from stentor.engine.model import Model
from stentor.engine.neural.phone_model import PhoneModel
from stentor.models.io import file, pretrained

ENGLISH = Path(__file__).parents[1] / "bundled" / "en.safetensors"

log = logging.getLogger(__name__)


def bundled_names() -> list[str]:
    return ["en", "en-light"]


def load(source: str | Path) -> Model:
    """A bundled model by its name, or else a file by its path. One with a second pass may download its encoder."""
    if source == "en-light":
        return english()
    model = _bundled() if source == "en" else file.read(Path(source))
    if not isinstance(model, PhoneModel):
        return model
    model = replace(model, speech_to_text=pretrained.speech_to_text)
    if model.second_stage is None:
        return model
    try:
        return replace(model, encoder=pretrained.encoder())
    except ModelError as error:
        warning = (
            f"The model runs without its second pass, as `en-light` does, because {error}. "
            "Run `stentor fetch`, then start again."
        )
        log.warning(warning)
        return replace(model, warnings=(warning,))


@cache
def english() -> PhoneModel:
    """`en-light`: the built-in model's first pass alone."""
    return replace(_bundled(), second_stage=None)


@cache
def _bundled() -> PhoneModel:
    return read_phone_model(ENGLISH)


def read_phone_model(path: Path) -> PhoneModel:
    if not isinstance(model := file.read(path), PhoneModel):
        raise ModelError(f"{path}: this is not a phone model")
    return model
