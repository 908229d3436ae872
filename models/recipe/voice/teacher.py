"""Write down what wav2vec 2.0's lower layers hear, for the style tower to imitate.

python -m stentor.models.recipe.voice.teacher PACKS TARGETS
"""

import argparse
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from transformers import Wav2Vec2Model

from stentor.models.recipe.data.pack import RATE, Clip, read_packs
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
    heard = encoder(wave[None].bfloat16()).last_hidden_state[0, : len(samples) // TEACHER_HOP].float()
    return functional.layer_norm(heard, heard.shape[-1:])


@torch.no_grad()
def targets(hear: Callable[[Clip], Tensor], clips: Sequence[Clip], length: int) -> Tensor:
    """For each 20 ms of the packed audio: the main components of its states, half whitened; zeros outside `clips`."""
    sample = torch.cat([hear(clip) for clip in clips[:BASIS_CLIPS]])
    variances, axes = torch.linalg.eigh(sample.T.cov())
    centre, spreads = sample.mean(0), variances[-FEATURES:].sqrt()
    basis = axes[:, -FEATURES:] / (spreads * spreads.mean()).sqrt()
    table = torch.zeros(length // TEACHER_HOP + 1, FEATURES, dtype=torch.half)
    for clip in clips:
        features = (hear(clip) - centre) @ basis
        table[clip.start // TEACHER_HOP :][: len(features)] = features
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packs", type=Path)
    parser.add_argument("targets", type=Path)
    parser.add_argument("--source", default="facebook/wav2vec2-base-960h", help="a hub name or a folder")
    parser.add_argument("--calm", type=float, default=0.1, help="the share of the calm clips to hear")
    args = parser.parse_args()
    device, choose = best_device(), random.Random(0)
    clips, samples = read_packs(sorted(args.packs.glob("*.npy")))
    chosen = [clip for clip in clips if clip.corpus in ACTED or (clip.corpus in CALM and choose.random() < args.calm)]
    choose.shuffle(chosen)
    encoder = Wav2Vec2Model.from_pretrained(args.source, num_hidden_layers=LAYERS, dtype=torch.bfloat16)
    torch.nn.Module.to(encoder.eval(), device)

    def hear(clip: Clip) -> Tensor:
        return states(encoder, torch.from_numpy(samples[clip.start : clip.start + clip.length]).to(device)).cpu()

    torch.save(targets(hear, chosen, len(samples)), args.targets)


if __name__ == "__main__":
    main()
