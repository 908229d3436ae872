"""The style tower's linear probe on the words tower's mean states.

It is weaker than the tower, but cannot learn the actors by heart, so the two together do better than either.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from stentor.models.recipe.data.pack import Clip, Samples, read_folder
from stentor.models.recipe.networks.schedule import best_device, flush_denormals
from stentor.models.recipe.networks.tower import STEP_WIDTH, load_tower
from stentor.models.recipe.voice import train_styles
from stentor.models.recipe.voice.corpora import STYLES
from stentor.models.recipe.voice.rows import DELAY, Batch


@dataclass(frozen=True, kw_only=True)
class Settings(train_styles.StyleSettings):
    views: int = 1
    colour_db: float = 5.0
    noisy: float = 0.4
    scrambled: float = 0.0
    calm_weight: float = 1.5
    strain_weight: float = 0.4
    batches: int = 500
    ridge: float = 0.01
    share: float = 0.5  # of the probe's logits, beside the tower's


def pooled_states(clips: list[Clip], samples: Samples, parts: Path, settings: Settings) -> Batch:
    """Rows whose `sound` is their mean states."""
    device = best_device()
    rows, words = settings.rows(clips, samples).to(device), load_tower(parts / "words.safetensors").to(device)
    batches = (train_styles.with_states(rows(), words, 0) for _ in range(settings.batches))
    means = [batch._replace(sound=batch.mean(batch.sound[:, DELAY:, STEP_WIDTH:])) for batch in batches]
    return Batch(*map(torch.cat, zip(*means, strict=True)))


def fit(batch: Batch, settings: Settings) -> Tensor:
    """[styles, states + 1], with the bias last."""
    states = batch.sound[batch.shares.any(1)]
    centre, spread = states.mean(0), states.std(0).mean()
    inputs = (batch.sound - centre) / spread * batch.shares.any(1, keepdim=True)
    weights = torch.zeros(len(STYLES), len(centre) + 1, device=inputs.device, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        terms = train_styles.pooled_losses(inputs @ weights[:, :-1].T + weights[:, -1], batch, settings)
        total = torch.stack(list(terms.values())).sum() + settings.ridge * weights[:, :-1].square().sum()
        torch.autograd.backward(total)
        return total

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    weight = weights.detach()[:, :-1] / spread
    return settings.share * torch.cat((weight, (weights.detach()[:, -1] - weight @ centre)[:, None]), 1).cpu()


def add_probe(clips: list[Clip], samples: Samples, parts: Path, settings: Settings) -> None:
    probe = fit(pooled_states(clips, samples, parts, settings), settings)
    tower = {name: tensor.clone() for name, tensor in load_file(parts / "style.safetensors").items()}
    save_file(tower | {"probe": probe}, parts / "style.safetensors")


def style_probe(packs: Path, parts: Path, settings: Settings) -> None:
    """Add a linear probe on the words tower's states to PARTS/style.safetensors."""
    flush_denormals()
    add_probe(*read_folder(packs), parts, settings)
