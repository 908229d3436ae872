"""A phone model as a description and tensors. The kernels trust shapes, so unpacking checks every one."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from stentor.engine.errors import ModelError
from stentor.engine.neural.channels import Channels
from stentor.engine.neural.confidence import FEATURES, SECOND_PASS_FEATURES, ConfidenceNetwork
from stentor.engine.neural.phone_head import HEAD_INPUTS, HEAD_OUTPUTS
from stentor.engine.neural.phone_model import PhoneLexicon, PhoneModel, SecondStage
from stentor.engine.neural.style_head import StyleHead
from stentor.engine.neural.tower import Tensors, Tower
from stentor.engine.neural.towers import SOUNDS, Towers
from stentor.engine.neural.tuning import Tuning
from stentor.engine.neural.voiceprints import Voiceprints
from stentor.engine.text.lexicon import Lexicon
from stentor.models.training_options import Name

LARGEST_CHANNEL_VALUE = 100


class Description(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True)

    styles: tuple[Name, ...] = Field(min_length=1)
    stressed: tuple[Name, ...]
    commands: tuple[Name, ...] = Field(min_length=1)
    tuning: Tuning


def pack(model: PhoneModel) -> tuple[str, Tensors]:
    parts: dict[str, Tensors] = {
        "words": model.towers.words.tensors,
        "voice": model.towers.style.tensors,
        "speaker": model.towers.speaker.tensors,
        "lexicon": model.lexicon.english.to_tensors(),
        "styles": {"weight": model.style_classifier.weight, "bias": model.style_classifier.bias},
        "speakers": model.speakers.tensors,
        "confidence": asdict(model.confidence_network),
        "channels": asdict(model.channels) if model.channels else {},
    }
    if stage := model.second_stage:
        parts |= {"head": stage.head.tensors, "second_confidence": asdict(stage.confidence_network)}
    return Description.model_validate(model).model_dump_json(), flattened(parts)


def flattened(parts: Mapping[str, Tensors]) -> dict[str, np.ndarray]:
    return {f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}


def unpack(description: str, tensors: Tensors) -> PhoneModel:
    about = Description.model_validate_json(description)
    if len(set(about.styles)) < len(about.styles) or not set(about.stressed) <= set(about.styles):
        raise ModelError("a style is listed twice, or a stressed style is not listed")
    for name, tensor in tensors.items():
        if tensor.dtype.kind == "f" and not (tensor.dtype == np.float32 and np.isfinite(tensor).all()):
            raise ModelError(f"`{name}` is not finite float32")

    def part(prefix: str) -> Tensors:
        return {name.partition(".")[2]: tensor for name, tensor in tensors.items() if name.startswith(f"{prefix}.")}

    def shaped(name: str, *shape: int) -> np.ndarray:
        if tensors[name].shape != shape or tensors[name].dtype != np.float32:
            raise ModelError(f"`{name}` is not float32 {list(shape)}")
        return tensors[name]

    def confidence(name: str, features: int) -> ConfidenceNetwork:
        width = tensors[f"{name}.output"].size - 1
        return ConfidenceNetwork(shaped(f"{name}.hidden", features + 1, width), shaped(f"{name}.output", width + 1))

    try:
        head = Tower(part("head")) if part("head") else None
        if head and (head.inputs, head.outputs) != (HEAD_INPUTS, HEAD_OUTPUTS):
            raise ValueError("the second pass's head does not fit the encoder and the phones")
        towers = Towers(Tower(part("words")), Tower(part("voice")), Tower(part("speaker")))
    except (ValueError, IndexError, TypeError) as error:
        raise ModelError(f"the networks are damaged: {error}") from None
    count = len(about.styles)
    styles = shaped("styles.weight", count, towers.style.outputs), shaped("styles.bias", count)
    channels = None
    if part("channels"):
        shapes = {"weights": (SOUNDS,), "offsets": (count, SOUNDS), "log_transitions": (count, count)}
        channels = Channels(**{name: shaped(f"channels.{name}", *shape) for name, shape in shapes.items()})
        if any(np.abs(tensor).max() > LARGEST_CHANNEL_VALUE for tensor in vars(channels).values()):
            raise ModelError(f"`channels` holds values beyond {LARGEST_CHANNEL_VALUE}")
    return PhoneModel(
        towers,
        PhoneLexicon(Lexicon.from_tensors(part("lexicon"))),
        StyleHead(about.styles, about.stressed, *styles),
        Voiceprints(towers, part("speakers")),
        confidence("confidence", FEATURES),
        about.commands,
        about.tuning,
        channels,
        SecondStage(head, confidence("second_confidence", SECOND_PASS_FEATURES)) if head else None,
    )
