"""Train the speaker tower: python -m stentor.models.recipe.voice.train_speakers PACKS PARTS. Run it again to resume."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from stentor.models.recipe.data.pack import Clip, Samples, read_packs
from stentor.models.recipe.networks.optimise import Optimiser
from stentor.models.recipe.networks.schedule import Schedule, best_device, parse_settings, run
from stentor.models.recipe.networks.tower import BlockShape, Tower
from stentor.models.recipe.voice.corpora import training_clips
from stentor.models.recipe.voice.rows import DELAY, Mixture, Rows

WIDTH, VOICEPRINT = 256, 128
SHAPES = [BlockShape(taps, 384, int(n >= 2)) for n, taps in enumerate((3, 5, 7, 9, 9, 10, 10))]
COSINE_SCALE = 30.0
FEWEST_MEETINGS = 8  # before a voice's centre is worth learning from


@dataclass(frozen=True, kw_only=True)
class Settings(Mixture, Schedule):
    acted: int = 16
    calm: int = 24
    strained_acted: int = 6
    strained_calm: int = 18
    hearings: int = 2
    colour_db: float = 5.0
    noisy: float = 0.5
    scrambled: float = 0.5
    seconds: float = 2100.0
    rate: float = 1e-3
    decay: float = 0.1
    margin: float = 0.2
    pull: float = 0.06  # how far one row can move a voice's centre
    without: str = ""  # corpora to leave out, separated by commas


class Student(nn.Module):
    """The tower, with what only training uses: a centre for each voice."""

    centres: Tensor
    meetings: Tensor

    def __init__(self, tower: Tower, voices: int) -> None:
        super().__init__()
        self.tower = tower
        self.register_buffer("centres", torch.zeros(voices, VOICEPRINT))
        self.register_buffer("meetings", torch.zeros(voices))

    def loss(self, vectors: Tensor, voices: Tensor, margin: float, pull: float) -> Tensor:
        """Additive-margin softmax over every voice met so far. It also moves the centres down their gradient.

        Most voices are met once in hundreds of steps. Adam would blow their faint pushes in between up into noise.
        """
        vectors, voices = functional.normalize(vectors[voices >= 0]), voices[voices >= 0]
        cosines = (vectors.bfloat16() @ self.centres.bfloat16().T).float()
        own = functional.one_hot(voices, len(self.centres))
        logits = COSINE_SCALE * (cosines - margin * own)
        costs = functional.cross_entropy(logits, voices, reduction="none") * (self.meetings[voices] >= FEWEST_MEETINGS)
        with torch.no_grad():
            self.meetings += own.sum(0)
            # A centre starts as the plain mean of its first rows.
            pulls = (1 / self.meetings[voices, None]).clamp(min=pull)
            self.centres.index_add_(0, voices, pulls * vectors)
            self.centres.sub_(logits.softmax(1).bfloat16().T @ vectors.bfloat16(), alpha=pull)
            self.centres.copy_(functional.normalize(self.centres) * (self.meetings[:, None] > 0))
        return costs.mean()


def train(clips: list[Clip], samples: Samples, parts: Path, settings: Settings) -> None:
    device = best_device()
    rows = Rows(training_clips(clips, settings.without.split(","))[0], samples, settings).to(device)
    tower = Tower(WIDTH, SHAPES, VOICEPRINT)
    student = Student(tower, rows.catalogue.voices).to(device)
    optimiser = Optimiser(student, settings.rate, settings.decay)

    def losses() -> dict[str, Tensor]:
        batch = rows()
        with torch.autocast(device.type, torch.bfloat16):
            outputs = tower(batch.sound)[:, DELAY:]
        return {"speaker": student.loss(batch.mean(outputs.float()), batch.voice, settings.margin, settings.pull)}

    run(optimiser, losses, settings, parts / "speaker.safetensors")


def main() -> None:
    packs, out, settings = parse_settings(argparse.ArgumentParser(description=__doc__), Settings)
    train(*read_packs(sorted(packs.glob("*.npy"))), out, settings)


if __name__ == "__main__":
    main()
