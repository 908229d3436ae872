"""The states of wav2vec 2.0's lower layers, which the style tower learns to imitate."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor
from torch.nn import functional
from transformers import Wav2Vec2Model

from stentor.models.recipe.data.pack import RATE, Clip, read_folder
from stentor.models.recipe.networks.schedule import best_device
from stentor.models.recipe.voice.corpora import ACTED, CALM
from stentor.models.recipe.voice.train_styles import FEATURES, TEACHER_HOP

LAYERS = 5  # the higher ones keep the words and lose the manner
BASIS_CLIPS = 400


def states(encoder: Wav2Vec2Model, samples: Tensor) -> Tensor:
    """[samples // TEACHER_HOP, width]."""
    wave = samples.float() / (samples.float().std() + 1e-3)
    # A frame spans 400 samples. Few distinct lengths let the CPU's kernels be used again.
    wave = functional.pad(wave, (40, 40 + -len(wave) % (RATE // 2)))
    hidden = encoder(wave[None].bfloat16()).last_hidden_state[0, : len(samples) // TEACHER_HOP].float()
    return functional.layer_norm(hidden, hidden.shape[-1:])


@torch.no_grad()
def targets(encode: Callable[[Clip], Tensor], clips: Sequence[Clip], length: int) -> Tensor:
    """For each 20 ms of the packed audio: the main components of its states, half whitened; zeros outside `clips`."""
    sample = torch.cat([encode(clip) for clip in clips[:BASIS_CLIPS]])
    variances, axes = torch.linalg.eigh(sample.T.cov())
    centre, spreads = sample.mean(0), variances[-FEATURES:].sqrt()
    basis = axes[:, -FEATURES:] / (spreads * spreads.mean()).sqrt()
    table = torch.zeros(length // TEACHER_HOP + 1, FEATURES, dtype=torch.half)
    for clip in clips:
        features = (encode(clip) - centre) @ basis
        table[clip.start // TEACHER_HOP :][: len(features)] = features
    return table


def style_targets(
    packs: Path,
    out: Path,
    source: Annotated[str, typer.Option(help="A hub name or a folder.")] = "facebook/wav2vec2-base-960h",
    calm: Annotated[float, typer.Option(help="The share of the calm clips to encode.")] = 0.1,
) -> None:
    """Write the distillation targets that `train-styles --teacher` reads."""
    device, choose = best_device(), random.Random(0)
    clips, samples = read_folder(packs)
    chosen = [clip for clip in clips if clip.corpus in ACTED or (clip.corpus in CALM and choose.random() < calm)]
    choose.shuffle(chosen)
    encoder = Wav2Vec2Model.from_pretrained(source, num_hidden_layers=LAYERS, dtype=torch.bfloat16)
    torch.nn.Module.to(encoder.eval(), device)

    def encode(clip: Clip) -> Tensor:
        return states(encoder, torch.from_numpy(samples[clip.start : clip.start + clip.length]).to(device)).cpu()

    torch.save(targets(encode, chosen, len(samples)), out)
