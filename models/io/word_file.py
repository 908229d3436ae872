"""A whole-word model as a description and tensors. The kernels trust shapes, so unpacking checks every one."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from stentor.engine.arrays import Floats
from stentor.engine.errors import ModelError
from stentor.engine.features.cepstra import FEATURE_SETS, FeatureSetName
from stentor.engine.hmm.gaussians import Mixtures
from stentor.engine.neural.tower import Tower
from stentor.engine.neural.towers import ROW_WIDTH, STACK
from stentor.engine.whole_word.lexicon import FIRST_WORD_UNIT
from stentor.engine.whole_word.sound_network import CONTEXT, SOUNDS, SoundNetwork
from stentor.engine.whole_word.style_fusion import StyleFusion, summary_sizes
from stentor.engine.whole_word.templates import TEMPLATE_FEATURES, Templates
from stentor.engine.whole_word.verifier import SPEECH_FEATURES, WORD_FEATURES, Verifier
from stentor.engine.whole_word.word_model import WordModel, WordStyleClassifier
from stentor.models.training_options import Method, Name

LARGEST_VALUE = 1e6


class Description(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True)

    rate: Literal[8000, 16000]
    features: FeatureSetName
    method: Method
    styles: tuple[Name, ...] = Field(min_length=1)
    stressed: tuple[Name, ...]
    chosen_styles: tuple[Name, ...] | None
    commands: tuple[Name, ...] = Field(min_length=1)
    lengths: tuple[PositiveInt, ...]
    channel: Name = "style"


def pack(model: WordModel) -> tuple[str, dict[str, Floats]]:
    parts: dict[str, Mixtures | StyleFusion | SoundNetwork | Verifier] = {
        "words": model.words,
        "background": model.background,
        "verifier": model.verifier,
        "verifier.network": model.verifier.network,
    }
    if model.classifier:
        parts |= {
            f"judge.{name}": getattr(model.classifier, name) for name in ("channels", "typical", "matched", "unmatched")
        }
    tensors = {f"{name}.{f.name}": getattr(part, f.name) for name, part in parts.items() for f in fields(part)}
    del tensors["verifier.network"], tensors["verifier.templates"]
    if templates := model.verifier.templates:
        tensors |= {f"templates.network.{name}": tensor for name, tensor in templates.network.tensors.items()}
        tensors |= {"templates.states": templates.states, "templates.consistency": templates.consistency}
    return Description.model_validate(model).model_dump_json(), tensors | {"moves": model.log_transitions}


def unpack(description: str, tensors: Mapping[str, np.ndarray]) -> WordModel:
    about = Description.model_validate_json(description)
    for names in (about.styles, about.commands):
        if len({name.casefold() for name in names}) < len(names):
            raise ModelError("a style or command is listed twice")
    if len(about.lengths) != len(about.commands) or not set(about.stressed) <= set(about.styles):
        raise ModelError("its lengths do not match its commands, or its stressed styles its styles")
    layout, channels, states = FEATURE_SETS[about.features], len(about.styles), sum(about.lengths)
    reader = Reader(tensors, sum(layout), channels)

    transitions = reader.shaped("moves", (FIRST_WORD_UNIT + states, 2, channels, channels))
    if not (transitions <= 0).all() or not np.isfinite(np.diagonal(transitions, axis1=2, axis2=3)).all():
        raise ModelError("`moves` does not hold log probabilities that let every channel go on")
    classifier = None
    if channels > 1 and about.method != "stress-directed":
        free, matched = summary_sizes(layout)
        classifier = WordStyleClassifier(
            layout,
            reader.mixtures("judge.channels", states * channels),
            reader.mixtures("judge.typical", states),
            reader.fusion("judge.matched", 2, matched),
            reader.fusion("judge.unmatched", 1, free),
        )
    words, background = reader.mixtures("words", states * channels), reader.mixtures("background", 1 + channels)
    verifier = reader.verifier("verifier", states, len(about.commands))
    return WordModel(
        **dict(about),
        words=words,
        background=background,
        log_transitions=transitions,
        classifier=classifier,
        verifier=verifier,
    )


class Reader:
    def __init__(self, tensors: Mapping[str, np.ndarray], size: int, channels: int) -> None:
        self._tensors, self._size, self._channels = tensors, size, channels

    def shaped(self, name: str, shape: tuple[int, ...]) -> Floats:
        tensor = self._tensors[name]
        if tensor.shape != shape or tensor.dtype != np.float32:
            raise ModelError(f"`{name}` is {tensor.dtype} {list(tensor.shape)}, not float32 {list(shape)}")
        return tensor

    def bounded(self, name: str, shape: tuple[int, ...], least: float = -LARGEST_VALUE) -> Floats:
        tensor = self.shaped(name, shape)
        if not ((tensor >= least) & (tensor <= LARGEST_VALUE)).all():
            raise ModelError(f"`{name}` holds NaN, or values outside {least:g} to {LARGEST_VALUE:g}")
        return tensor

    def mixtures(self, name: str, count: int) -> Mixtures:
        components = max(1, self._tensors[f"{name}.weights"].size // count)
        weights = self.bounded(f"{name}.weights", (count, components), 0)
        if not np.allclose(weights.sum(axis=1), 1, atol=1e-3):
            raise ModelError(f"`{name}.weights` do not sum to 1")
        shape = (count, components, self._size)
        variances = self.bounded(f"{name}.variances", shape, 1 / LARGEST_VALUE)
        return Mixtures(weights, self.bounded(f"{name}.means", shape), variances)

    def verifier(self, name: str, states: int, commands: int) -> Verifier:
        layers, inputs = [], len(CONTEXT) * self._size
        for layer in (f"{name}.network.{field.name}" for field in fields(SoundNetwork)):
            outputs = SOUNDS if layer.endswith("last") else self._tensors[layer].size // (inputs + 1)
            layers.append(self.bounded(layer, (inputs + 1, outputs)))
            inputs = outputs
        templates = self.templates("templates", states, commands)
        return Verifier(
            SoundNetwork(*layers),
            self.bounded(f"{name}.states", (states, SOUNDS), 0),
            self.bounded(f"{name}.usual", (commands,), 0),
            templates,
            self.bounded(f"{name}.word_weights", (WORD_FEATURES + (TEMPLATE_FEATURES if templates else 0),)),
            self.bounded(f"{name}.speech_weights", (SPEECH_FEATURES,)),
        )

    def templates(self, name: str, states: int, commands: int) -> Templates | None:
        prefix = f"{name}.network."
        layers = {key.removeprefix(prefix): tensor for key, tensor in self._tensors.items() if key.startswith(prefix)}
        if not layers:
            return None
        for key, tensor in layers.items():
            if tensor.dtype.kind == "f":
                self.bounded(prefix + key, tensor.shape)
        try:
            network = Tower(layers)
            if network.inputs != STACK * ROW_WIDTH:
                raise ValueError("it does not fit the front end")
            if sum(key.endswith(".taps") for key in layers) != len(layers["lookaheads"]):
                raise ValueError("its blocks do not match its lookaheads")
        except (KeyError, ValueError, IndexError, TypeError) as error:
            raise ModelError(f"`{name}.network` is damaged: {error}") from None
        means = self.bounded(f"{name}.states", (states, network.outputs))
        return Templates(network, means, self.bounded(f"{name}.consistency", (commands,), 0))

    def fusion(self, name: str, sources: int, statistics: int) -> StyleFusion:
        return StyleFusion(
            self.bounded(f"{name}.trust", (sources,)),
            self.bounded(f"{name}.centre", (statistics,)),
            self.bounded(f"{name}.spread", (statistics,), 1 / LARGEST_VALUE),
            self.bounded(f"{name}.weights", (statistics, self._channels)),
            self.bounded(f"{name}.bias", (self._channels,)),
        )
