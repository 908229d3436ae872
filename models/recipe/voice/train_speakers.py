"""Training the speaker tower."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from stentor.models.recipe.data.pack import Clip, Samples, read_folder
from stentor.models.recipe.networks.optimise import Optimiser
from stentor.models.recipe.networks.schedule import Schedule, best_device, flush_denormals, run
from stentor.models.recipe.networks.tower import BlockShape, Tower
from stentor.models.recipe.voice.corpora import training_clips
from stentor.models.recipe.voice.rows import DELAY, Mixture, Rows

WIDTH, VOICEPRINT = 256, 128
SHAPES = [BlockShape(taps, 384, int(n >= 2)) for n, taps in enumerate((3, 5, 7, 9, 9, 10, 10))]
COSINE_SCALE = 30.0
FEWEST_ROWS = 8  # before a voice's centre is worth learning from


@dataclass(frozen=True, kw_only=True)
class Settings(Mixture, Schedule):
    acted: int = 16
    calm: int = 24
    strained_acted: int = 6
    strained_calm: int = 18
    views: int = 2
    colour_db: float = 5.0
    noisy: float = 0.5
    scrambled: float = 0.5
    steps: int = 5600
    rate: float = 1e-3
    decay: float = 0.1
    margin: float = 0.2
    pull: float = 0.06  # how far one row can move a voice's centre
    without: str = ""  # corpora to leave out, separated by commas


class Student(nn.Module):
    """The tower, with what only training uses: a centre for each voice."""

    centres: Tensor
    counts: Tensor

    def __init__(self, tower: Tower, voices: int) -> None:
        super().__init__()
        self.tower = tower
        self.register_buffer("centres", torch.zeros(voices, VOICEPRINT))
        self.register_buffer("counts", torch.zeros(voices))

    def loss(self, vectors: Tensor, voices: Tensor, margin: float, pull: float) -> Tensor:
        """Additive-margin softmax over every voice drawn so far. It also moves the centres down their gradient.

        Most voices are drawn once in hundreds of steps. Adam would blow their faint pushes in between up into noise.
        """
        vectors, voices = functional.normalize(vectors[voices >= 0]), voices[voices >= 0]
        cosines = (vectors.bfloat16() @ self.centres.bfloat16().T).float()
        own = functional.one_hot(voices, len(self.centres))
        logits = COSINE_SCALE * (cosines - margin * own)
        costs = functional.cross_entropy(logits, voices, reduction="none") * (self.counts[voices] >= FEWEST_ROWS)
        with torch.no_grad():
            self.counts += own.sum(0)
            # A centre starts as the plain mean of its first rows.
            pulls = (1 / self.counts[voices, None]).clamp(min=pull)
            self.centres.index_add_(0, voices, pulls * vectors)
            self.centres.sub_(logits.softmax(1).bfloat16().T @ vectors.bfloat16(), alpha=pull)
            self.centres.copy_(functional.normalize(self.centres) * (self.counts[:, None] > 0))
        return costs.mean()


def train(clips: list[Clip], samples: Samples, parts: Path, settings: Settings) -> None:
    device = best_device()
    rows = Rows(training_clips(clips, settings.without.split(","))[0], samples, settings).to(device)
    tower = Tower(WIDTH, SHAPES, VOICEPRINT)
    student = Student(tower, rows.sampler.voices).to(device)
    optimiser = Optimiser(student, settings.rate, settings.decay)

    def losses() -> dict[str, Tensor]:
        batch = rows()
        with torch.autocast(device.type, torch.bfloat16):
            outputs = tower(batch.sound)[:, DELAY:]
        return {"speaker": student.loss(batch.mean(outputs.float()), batch.voice, settings.margin, settings.pull)}

    run(optimiser, losses, settings, parts / "speaker.safetensors")


def train_speakers(packs: Path, parts: Path, settings: Settings) -> None:
    """Train PARTS/speaker.safetensors. Run it again to resume."""
    flush_denormals()
    train(*read_folder(packs), parts, settings)
