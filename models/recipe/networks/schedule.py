"""What the trainers share: a run of so many steps, which saves checkpoints and resumes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stentor.models.recipe.networks.optimise import Model, Optimiser
from stentor.models.recipe.networks.tower import export_tower, load_tower

CHECKPOINT_SECONDS = 60

Losses = Callable[[], dict[str, Tensor]]  # the weighted terms on a new batch, by name


@dataclass(frozen=True, kw_only=True)
class Schedule:
    steps: int
    start: Path | None = None  # a tower to go on from
    kept: float = 0.5  # its share in the result's weights: a mean of the two does better than either


def flush_denormals() -> None:
    """It speeds a CPU, but affects the whole process, so only a step of the command calls it."""
    torch.set_flush_denormal(True)


def best_device() -> torch.device:
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def minimise(optimiser: Optimiser[Model], losses: Losses, steps: int, checkpoint: Path) -> Model:
    """Minimises the sum of `losses()`, from the checkpoint if there is one. Returns the averaged model."""
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        optimiser.resume(checkpoint)
        torch.manual_seed(optimiser.steps)
    recent, last_save = [], time.monotonic()
    while optimiser.steps < steps:
        terms = losses()
        values = torch.stack(list(terms.values()))
        optimiser.step(values.sum(), (optimiser.steps + 1) / steps)
        recent.append(values.detach())
        if time.monotonic() - last_save > CHECKPOINT_SECONDS or optimiser.steps == steps:
            means = zip(terms, torch.stack(recent).mean(0), strict=True)
            figures = ", ".join(f"{name} {value:.4f}" for name, value in means)
            print(f"step {optimiser.steps} of {steps}: {figures}", flush=True)
            optimiser.save(checkpoint)
            recent, last_save = [], time.monotonic()
    return optimiser.average


def run(optimiser: Optimiser[Any], losses: Losses, schedule: Schedule, tower: Path) -> None:
    """Trains a model that has a `tower`, and writes that to a file, with the checkpoint beside it."""
    start = load_tower(schedule.start).state_dict() if schedule.start else None
    if start:
        optimiser.model.tower.load_state_dict(start)
        optimiser.average.tower.load_state_dict(start)
    mean = minimise(optimiser, losses, schedule.steps, tower.with_suffix(".checkpoint")).tower.cpu()
    if start:
        mean.load_state_dict({name: end.lerp(start[name], schedule.kept) for name, end in mean.state_dict().items()})
    export_tower(mean, tower)
