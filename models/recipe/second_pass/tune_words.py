"""Tune the first pass's upper blocks on the shards, with both passes together as its teacher."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import typer
from torch import Tensor, nn
from torch.nn import functional

from stentor.engine.features.spectrum import BAND_FLOOR
from stentor.engine.neural.towers import ROW_WIDTH, SOUNDS, SPEECH, STACK
from stentor.models.recipe.networks.optimise import Optimiser
from stentor.models.recipe.networks.schedule import Schedule, flush_denormals, run
from stentor.models.recipe.networks.tower import Tower, load_tower, rms
from stentor.models.recipe.second_pass import train_head
from stentor.models.recipe.second_pass.batches import Batch, endless
from stentor.models.recipe.second_pass.extract import read_shards

FROZEN_BLOCKS = 8  # the style tower reads the states up to here, so it and the voiceprints hear what they did
SILENT_STEP = torch.tensor(np.tile([np.log(BAND_FLOOR)] * (ROW_WIDTH - 1) + [0], STACK), dtype=torch.float32)


@dataclass(frozen=True, kw_only=True)
class Settings(Schedule):
    steps: int = 3000
    kept: float = 0.0
    frames: int = 6000  # in a batch
    rate: float = 1.5e-3
    first_pass_share: float = 0.35  # in the teacher's logits
    transcript: float = 0.5  # the weight of the transcript's alignment; the rest is the teacher's own posterior


class Student(nn.Module):
    def __init__(self, tower: Tower) -> None:
        super().__init__()
        self.tower = tower
        for part in (tower.input, *tower.blocks[:FROZEN_BLOCKS]):
            part.requires_grad_(False)

    def forward(self, batch: Batch) -> Tensor:
        """Each example ends in digital silence, as a stream does."""
        tower = self.tower
        inside = functional.pad(batch.inside, (0, tower.delay))[..., None]
        steps = torch.where(inside, functional.pad(batch.steps, (0, 0, 0, tower.delay)).float(), SILENT_STEP)
        with torch.autocast("cpu", torch.bfloat16):
            outputs: Tensor = tower.head(rms(tower.states(steps)[-1]))
        return outputs[:, tower.delay :].float()


def losses(outputs: Tensor, head_outputs: Tensor, batch: Batch, settings: Settings) -> dict[str, Tensor]:
    """The speech output learns to hear every labelled word, and elsewhere stays as it was fitted."""
    teacher = head_outputs[..., :SOUNDS].lerp(batch.first_pass[..., :SOUNDS], settings.first_pass_share).log_softmax(-1)
    logs, inside = outputs[..., :SOUNDS].log_softmax(-1), batch.inside.float()
    transcript, _ = train_head.aligned((teacher + logs) / 2, batch)
    targets = (teacher.exp() * inside[..., None]).lerp(transcript, settings.transcript)
    before, agreed = batch.first_pass[..., SPEECH].sigmoid(), batch.speech * head_outputs[..., SPEECH].sigmoid()
    speech = functional.binary_cross_entropy_with_logits(outputs[..., SPEECH], torch.maximum(before, agreed), inside)
    return {"phones": -(targets * logs).sum(-1).mean(), "speech": 0.3 * speech}


def tune_words(shards: Path, parts: Path, settings: Settings) -> None:
    """Tune the words tower that --start names, with PARTS/head.safetensors as teacher."""
    if settings.start is None:
        raise typer.BadParameter("give the words tower to tune as --start")
    flush_denormals()
    torch.manual_seed(0)
    student, teacher = (
        Student(load_tower(settings.start)),
        train_head.Student(load_tower(parts / "head.safetensors")),
    )
    batches = endless(read_shards(shards), settings.frames, seed=1)

    def next_losses() -> dict[str, Tensor]:
        batch = next(batches)
        with torch.no_grad():
            head_outputs = teacher(batch.states)
        return losses(student(batch), head_outputs, batch, settings)

    run(
        Optimiser(student, settings.rate, decay=0.0, averaging=0.995),
        next_losses,
        settings,
        parts / "words.safetensors",
    )
