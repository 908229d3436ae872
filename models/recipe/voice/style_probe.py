"""Give the style tower a second opinion: python -m stentor.models.recipe.voice.style_probe PACKS PARTS.

It is a linear map from the words tower's mean states. It hears less than the tower, but cannot learn the actors by
heart, so the two together do better than either.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from stentor.models.recipe.data.pack import Clip, Samples, read_packs
from stentor.models.recipe.networks.schedule import best_device, parse_settings
from stentor.models.recipe.networks.tower import STEP_WIDTH, load_tower
from stentor.models.recipe.voice import train_styles
from stentor.models.recipe.voice.corpora import STYLES
from stentor.models.recipe.voice.rows import DELAY, Batch


@dataclass(frozen=True, kw_only=True)
class Settings(train_styles.Hearing):
    hearings: int = 1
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


def main() -> None:
    packs, parts, settings = parse_settings(argparse.ArgumentParser(description=__doc__), Settings)
    add_probe(*read_packs(sorted(packs.glob("*.npy"))), parts, settings)


if __name__ == "__main__":
    main()
