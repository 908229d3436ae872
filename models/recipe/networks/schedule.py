"""What the trainers share: settings from the command line, and a run that follows the clock and resumes."""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stentor.models.recipe.networks.optimise import Optimiser
from stentor.models.recipe.networks.tower import export_tower, load_tower

CHECKPOINT_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Schedule:
    seconds: float  # the schedule follows the clock
    start: str = ""  # a tower to go on from
    kept: float = 0.5  # its share in the result's weights: a mean of the two does better than either


def parse_settings(parser: argparse.ArgumentParser, settings: Any) -> tuple[Path, Path, Any]:
    """PACKS, OUT, and an instance of the dataclass `settings`, whose every field is an option."""
    parser.add_argument("packs", type=Path)
    parser.add_argument("out", type=Path)
    for field in fields(settings):
        parser.add_argument(f"--{field.name.replace('_', '-')}", type=type(field.default), default=field.default)
    args = vars(parser.parse_args())
    torch.set_flush_denormal(True)  # it speeds a CPU, but affects the whole process, so only a command sets it
    return args.pop("packs"), args.pop("out"), settings(**args)


def best_device() -> torch.device:
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def run(optimiser: Optimiser[Any], losses: Callable[[], dict[str, Tensor]], schedule: Schedule, tower: Path) -> None:
    """Minimises the sum of `losses()`, and keeps the model's `tower` in a file, with a checkpoint beside it."""
    tower.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = tower.with_suffix(".checkpoint")
    start = load_tower(Path(schedule.start)).state_dict() if schedule.start else None
    if start:
        optimiser.model.tower.load_state_dict(start)
    if checkpoint.exists():
        optimiser.resume(checkpoint)
        torch.manual_seed(optimiser.steps)
    recent, last_step, last_save = [], -float("inf"), time.monotonic()
    while optimiser.progress < 1:
        terms = losses()
        values, now = torch.stack(list(terms.values())), time.monotonic()
        spent = min(now - last_step, 1.0)  # compiling, or a pause, takes next to nothing from the schedule
        optimiser.step(values.sum(), optimiser.progress + spent / schedule.seconds)
        recent.append(values.detach())
        last_step = now
        if now - last_save > CHECKPOINT_SECONDS or optimiser.progress >= 1:
            means = zip(terms, torch.stack(recent).mean(0), strict=True)
            figures = ", ".join(f"{name} {value:.3f}" for name, value in means)
            print(f"{optimiser.progress:4.0%} step {optimiser.steps}: {figures}", flush=True)
            optimiser.save(checkpoint)
            export_tower(optimiser.average.tower, tower)
            recent, last_save = [], now
    if start:
        mean = optimiser.average.tower.cpu()
        mean.load_state_dict({name: end.lerp(start[name], schedule.kept) for name, end in mean.state_dict().items()})
        export_tower(mean, tower)
