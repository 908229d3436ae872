"""Tuning the style tower for radios, single words and sirens, by self-distillation.

The tower knows its actors by heart, so their labels teach it little more. It learns instead to say of an excerpt on a
bad line what it says of the whole, clean sentence. Its other outputs, which voiceprints read, are held where they are.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
import torch
from torch import Tensor

from stentor.engine.arrays import Floats
from stentor.engine.features.spectrum import MelSpectrum
from stentor.engine.neural import tower as engine
from stentor.engine.neural.phone_model import PhoneModel
from stentor.engine.neural.style_head import pooled, spoken
from stentor.engine.neural.towers import SPEECH
from stentor.models import save
from stentor.models.io import phone_file
from stentor.models.io.loading import read_phone_model
from stentor.models.recipe.data.acoustics import peak_power
from stentor.models.recipe.data.examples import NOISES, ROOMS, Example, Examples, said
from stentor.models.recipe.data.pack import RATE, Clip, read_hours, samples_of
from stentor.models.recipe.data.sirens import siren
from stentor.models.recipe.data.voice_changes import random_shout
from stentor.models.recipe.networks.optimise import Optimiser
from stentor.models.recipe.networks.schedule import flush_denormals, minimise
from stentor.models.recipe.networks.tower import (
    BANDS,
    FRAMES_PER_STEP,
    HOP,
    STEP_WIDTH,
    FrontEnd,
    Tower,
    load_tower,
    rms,
)
from stentor.models.recipe.unpack import dequantised, unpack
from stentor.models.recipe.voice.corpora import STRESSED, STYLES
from stentor.models.recipe.voice.rows import DELAY

STEPS = 72
STEP_SAMPLES = FRAMES_PER_STEP * HOP
LENGTH = (STEPS - DELAY) * STEP_SAMPLES
ACTED = "crema"
CALM = {"librispeech": 0.5, "common_voice_labelled": 0.2, "speech_commands": 0.14, "speechocean": 0.1, "an4": 0.06}
KINDS = {"acted": 0.5, "calm": 0.33, "shouted": 0.1, "sound": 0.07}
# The range into which each kind of row's target level is moved.
LEVELS = {"neutral": (0, 0.1), "stressed": (0.75, 1), "other": (0, 1), "calm": (0, 0.2), "sound": (0, 0.1)}
ONE_WORD, RADIO, PLAIN, SIREN = 0.3, 0.3, 0.2, 0.05  # shares of the rows
POOL = 768  # rows
IS_STRESSED = torch.tensor([style in STRESSED for style in STYLES])


@dataclass(frozen=True, kw_only=True)
class Settings:
    steps: int = 1200
    rows: int = 16  # new in each step
    views: int = 3  # how often a row is used, on average
    rate: float = 1e-3
    anchor_weight: float = 2.0
    calm_hours: float = 5.0  # held in memory
    kept: float = 0.2  # the starting weights' share in the result
    stress_shift: float = -0.1  # added to the stressed styles' logits afterwards


class Row(NamedTuple):
    samples: Floats
    levels: tuple[float, float]
    logits: Floats | None = None  # calibrated, of the clean sentence; without them, the tower's own are the target


class Batch(NamedTuple):
    inputs: Tensor  # [rows, STEPS, the tower's inputs]
    shares: Tensor  # [rows, STEPS - DELAY]: each step's weight in the mean over the row's speech
    outputs: Tensor  # [rows, STEPS - DELAY, outputs], before tuning
    logits: Tensor  # [rows, styles]: calibrated, before tuning
    wanted: Tensor  # [rows, styles]: probabilities


class Rows:
    def __init__(self, examples: Examples, acted: dict[int, Floats]) -> None:
        """`acted` has the logits of each acted clip, by its start."""
        self._examples, self._rng, self._acted = examples, examples.rng, acted
        self._calm = [name for name in CALM if examples.corpora[name]]

    def draw(self) -> Row:
        rng, examples = self._rng, self._examples
        kind = rng.choice(list(KINDS), p=list(KINDS.values()))
        if kind == "sound":
            sound = siren(rng, LENGTH) if rng.random() < 0.7 else examples.acoustics.recorded(LENGTH)
            return Row(self._heard(Example(sound, [])), LEVELS["sound"])
        if kind == "acted":
            clip = examples.corpora[ACTED][rng.integers(len(examples.corpora[ACTED]))]
            group = "stressed" if clip.style in STRESSED else "neutral" if clip.style == STYLES[0] else "other"
            return Row(self._heard(self._excerpt(clip)), LEVELS[group], self._acted[clip.start])
        shares = np.array([CALM[name] for name in self._calm])
        example = self._excerpt(examples.clip(rng.choice(self._calm, p=shares / shares.sum())))
        if kind == "calm":
            return Row(self._heard(example), LEVELS["calm"])
        return Row(self._heard(said(example, random_shout(rng, len(example.words) <= 2))), LEVELS["stressed"])

    def _excerpt(self, clip: Clip) -> Example:
        rng = self._rng
        if not clip.words:
            return Example(self._examples.samples(clip).astype(np.float32) / np.float32(32768), [])
        return self._examples.piece(clip, int(rng.choice((1, 1, 2))) if rng.random() < ONE_WORD else 7)

    def _heard(self, example: Example) -> Floats:
        """At another speed, so that no voice is quite the one that the tower remembers."""
        samples = soxr.resample(example.samples, RATE * np.exp(self._rng.uniform(-0.07, 0.07)), RATE, "LQ")
        first = self._rng.integers(max(len(samples) - LENGTH * 7 // 8, 1))
        return self._examples.finished(Example(samples[first : first + LENGTH], []), self._line).samples[:LENGTH]

    def _line(self, samples: Floats) -> Floats:
        rng, acoustics = self._rng, self._examples.acoustics
        if rng.random() < SIREN:
            sound = siren(rng, len(samples))
            gain = np.sqrt(peak_power(samples) / peak_power(sound)) * 10 ** (-rng.uniform(3, 20) / 20)
            samples = samples + np.float32(gain) * sound
        line = rng.random()
        if line < RADIO:
            return acoustics.radio(acoustics.hiss(samples) if rng.random() < 0.5 else samples)
        return samples if line < RADIO + PLAIN else acoustics.any(samples)


def within(logits: Tensor, levels: Tensor) -> Tensor:
    """Probabilities whose level lies in each row's range. Happiness falls with stress, or it would take its place."""
    odds = logits[:, IS_STRESSED].logsumexp(1) - logits[:, ~IS_STRESSED].logsumexp(1)
    shift = (odds.clamp(*levels.logit().T) - odds)[:, None]
    is_happy = torch.tensor([style == "happy" for style in STYLES])
    return (logits + shift * IS_STRESSED + shift.clamp(max=0) * is_happy).softmax(1)


def outputs_of(tower: Tower, inputs: Tensor) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        state = rms(tower.states(inputs)[-1][:, DELAY:])
    outputs: Tensor = tower.head(state.float())
    return outputs


class Tuning:
    def __init__(self, model: PhoneModel, parts: Path, rows: Rows, settings: Settings) -> None:
        self._rows, self._settings, self._front = rows, settings, FrontEnd()
        self._words, self._teacher = (load_tower(parts / f"{name}.safetensors") for name in ("words", "voice"))
        self._probe = torch.tensor(model.towers.style.tensors["probe"])
        self._weight = torch.tensor(model.style_classifier.weight[:, : len(STYLES)])
        self._bias = torch.tensor(model.style_classifier.bias)
        self._pool: list[tuple[Tensor, ...]] = []
        self.student = copy.deepcopy(self._teacher)

    def losses(self) -> dict[str, Tensor]:
        new = list(zip(*self._batch(), strict=True))
        self._pool = [*new, *self._pool[:POOL]]
        again = torch.randint(len(self._pool), ((self._settings.views - 1) * len(new),)).tolist()
        batch = Batch(
            *(torch.stack(field).float() for field in zip(*new, *(self._pool[n] for n in again), strict=True))
        )
        change = outputs_of(self.student, batch.inputs) - batch.outputs
        mean = (batch.shares[:, None] @ change)[:, 0]
        logs = (batch.logits + mean[:, : len(STYLES)] @ self._weight.T).log_softmax(1)
        # A style's logits may move together, but not against each other, or the trace would lose its course.
        drift = (batch.shares[:, None] @ (change - mean[:, None]).square()).mean()
        return {
            "styles": (batch.wanted * (batch.wanted.clamp(min=1e-9).log() - logs)).sum(1).mean(),
            "anchor": self._settings.anchor_weight * (drift + 4 * mean[:, len(STYLES) :].square().mean()),
        }

    @torch.no_grad()
    def _batch(self) -> Batch:
        rows = [self._rows.draw() for _ in range(self._settings.rows)]
        padded = [np.pad(row.samples, (0, STEPS * STEP_SAMPLES - len(row.samples))) for row in rows]
        steps = self._front(torch.tensor(np.array(padded), dtype=torch.float32))
        with torch.autocast("cpu", torch.bfloat16):
            states = self._words.states(steps)
            speech = self._words.head(rms(states[-1]))[:, DELAY:, SPEECH]
        inputs = torch.cat((steps, *(rms(states[depth].float()) * 4 - 8 for depth in self._teacher.depths)), -1)
        inside = torch.arange(STEPS - DELAY) * STEP_SAMPLES < torch.tensor([len(row.samples) for row in rows])[:, None]
        shares = ((speech > 0) + 1e-3) * inside
        shares /= shares.sum(1, keepdim=True)
        outputs = outputs_of(self._teacher, inputs)
        probed = inputs[:, DELAY:, STEP_WIDTH:] @ self._probe[:, :-1].T + self._probe[:, -1]
        logits = (shares[:, None] @ (outputs[..., : len(STYLES)] + probed))[:, 0] @ self._weight.T + self._bias
        known = [own if row.logits is None else torch.tensor(row.logits) for row, own in zip(rows, logits, strict=True)]
        wanted = within(torch.stack(known), torch.tensor([row.levels for row in rows], dtype=torch.float32))
        return Batch(inputs.half(), shares, outputs.half(), logits, wanted)


def clean_logits(model: PhoneModel, samples: Floats) -> Floats:
    head = model.style_classifier
    mean, _ = pooled(spoken(model.towers.frames(MelSpectrum(RATE, BANDS).push(samples))))
    return head.weight @ mean[: head.weight.shape[1]] + head.bias


def with_style_tower(model: PhoneModel, tuned: Tower, kept: float) -> PhoneModel:
    description, tensors = phone_file.pack(model)
    start = dequantised(model.towers.style.tensors)
    mixed = {name: end.lerp(torch.tensor(start[name]), kept).numpy() for name, end in tuned.state_dict().items()}
    return phone_file.unpack(description, {**tensors, **phone_file.flattened({"voice": engine.quantised(mixed)})})


def recalibrated(tuned: PhoneModel, base: PhoneModel, clips: Sequence[Floats], stress_shift: float) -> PhoneModel:
    """With the mean logits that `base` gives these clips: its calibration came from a tower that knew none of them."""
    drift = np.mean([clean_logits(tuned, clip) - clean_logits(base, clip) for clip in clips], axis=0)
    bias = tuned.style_classifier.bias - drift + np.float32(stress_shift) * IS_STRESSED.numpy()
    return replace(tuned, style_classifier=replace(tuned.style_classifier, bias=bias))


def tune(packs: Path, model: Path, parts: Path, settings: Settings) -> None:
    torch.manual_seed(0)
    base = read_phone_model(model)
    unpack(model, parts)
    hours = dict.fromkeys((ACTED, *NOISES, ROOMS), np.inf) | {name: settings.calm_hours * CALM[name] for name in CALM}
    clips, audio = read_hours(packs, hours)
    examples = Examples(clips, audio, held_out=False, seed=0)
    acted = {clip.start: clean_logits(base, samples_of(clip, audio)) for clip in examples.corpora[ACTED]}
    tuning = Tuning(base, parts, Rows(examples, acted), settings)
    optimiser = Optimiser(tuning.student, settings.rate, decay=0, averaging=0.99)
    tuned = minimise(optimiser, tuning.losses, settings.steps, parts / "tuned_styles.checkpoint")
    unseen = [samples_of(clip, audio) for clip in clips if clip.corpus == ACTED and clip.held_out]
    save(recalibrated(with_style_tower(base, tuned, settings.kept), base, unseen, settings.stress_shift), model)


def tune_styles(packs: Path, model: Path, parts: Path, settings: Settings) -> None:
    """Tune the style tower for radios, single words and sirens, and rewrite MODEL.

    PACKS are the words tower's. PARTS is a folder for the model's parts and the checkpoint: run it again to resume.
    """
    flush_denormals()
    tune(packs, model, parts, settings)
