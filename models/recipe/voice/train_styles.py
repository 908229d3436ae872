"""Training the style tower."""

import math
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from stentor.models.recipe.data.pack import Clip, Samples, read_folder
from stentor.models.recipe.networks.optimise import Optimiser
from stentor.models.recipe.networks.schedule import Schedule, best_device, flush_denormals, run
from stentor.models.recipe.networks.tower import STEP_WIDTH, BlockShape, Tower, load_tower, rms
from stentor.models.recipe.voice.corpora import ACTED, STRESSED, STYLES, training_clips
from stentor.models.recipe.voice.rows import DELAY, Batch, Mixture, Rows

TEACHER_HOP = 320  # samples between the frames of wav2vec 2.0
FEATURES = 128
WIDTH = 192
# The taps reach 0.8 s in all: little enough for the trace to follow a change of style.
SHAPES = [BlockShape(taps, 320, int(n == 0)) for n, taps in enumerate((3, 5, 7, 9, 9))]
DEPTHS = (4, 8)  # the words tower's later states keep the phones and lose the manner
CALM_MIX = (0.55, 0.06, 0.07, 0.04, 0.18, 0.1)  # what calm speech should average
CALM_CEILING = 0.35  # how likely a calm clip may be to sound aroused, for free


@dataclass(frozen=True, kw_only=True)
class StyleSettings(Mixture):
    """What the style tower and its probe have in common."""

    acted: int = 28
    calm: int = 8
    strained_acted: int = 0
    strained_calm: int = 4
    calm_weight: float = 0.25
    strain_weight: float = 0.3
    everyone: bool = False  # train on the acted corpora's validation speakers too
    without: str = ""  # corpora and styles to leave out, separated by commas

    def rows(self, clips: list[Clip], samples: Samples) -> Rows:
        return Rows(training_clips(clips, self.without.split(","), ACTED if self.everyone else ())[0], samples, self)


@dataclass(frozen=True, kw_only=True)
class Settings(StyleSettings, Schedule):
    colour_db: float = 9.0
    noisy: float = 0.75
    scrambled: float = 0.2
    steps: int = 4300
    rate: float = 4e-3
    decay: float = 0.2
    state_dropout: float = 0.3  # the share of the words tower's states that each row lacks
    frame_weight: float = 0.3
    teacher: Path | None = None  # the file that style-targets wrote
    teacher_weight: float = 3.0


class Student(nn.Module):
    """The tower, with what only training uses: a guess at the teacher's features."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.tower, self.mimic = Tower(WIDTH, SHAPES, len(STYLES), inputs=inputs), nn.Linear(WIDTH, FEATURES)
        self.tower.depths = list(DEPTHS)

    def forward(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(steps.device.type, torch.bfloat16):
            state = rms(self.tower.states(steps)[-1][:, DELAY:])
            return self.tower.head(state).float(), self.mimic(state).float()


def acted_loss(logits: Tensor, style: Tensor, log_prior: Tensor, smoothing: float = 0.1) -> Tensor:
    """Cross-entropy of [rows, any, styles] logits: [rows, any].

    Each corpus's prior is added first, so that recognising the studio earns the network next to nothing.
    """
    truth = functional.one_hot(style, len(STYLES)).float().lerp(log_prior.exp(), smoothing)
    return -(truth[:, None] * (logits + log_prior[:, None]).log_softmax(-1)).sum(-1)


def strain_loss(logits: Tensor, raised: Tensor) -> Tensor:
    """Calm speech at a much higher pitch must sound stressed, so that stress occurs in every kind of recording."""
    logs = logits.log_softmax(-1)
    level = torch.stack([logs[:, STYLES.index(style)] for style in STRESSED]).logsumexp(0)
    high = (math.log(0.6) - level).relu() * (raised > 0.35)
    return (high + (level - math.log(CALM_CEILING)).relu() * (raised < 0.05)).mean()


def calm_loss(logits: Tensor) -> Tensor:
    """Holds calm speech's mean probabilities, and caps how aroused each clip sounds.

    Labelling it all neutral instead would reward calling any unfamiliar microphone calm. Capping stress alone would
    teach that a raised voice on one is happy.
    """
    probabilities = logits.softmax(-1)
    drift = sum(share * (share / mean).log() for share, mean in zip(CALM_MIX, probabilities.mean(0), strict=True))
    aroused = torch.stack([probabilities[:, STYLES.index(style)] for style in (*STRESSED, "happy")]).sum(0)
    return drift + ((1 - CALM_CEILING) / (1.001 - aroused)).log().relu().mean()


def pooled_losses(logits: Tensor, batch: Batch, settings: StyleSettings) -> dict[str, Tensor]:
    """The weighted terms on each row's mean logits."""
    natural, acted = batch.raised.isnan(), batch.acted
    return {
        "style": acted_loss(logits[acted, None], batch.style[acted], batch.log_prior[acted]).mean(),
        "calm": settings.calm_weight * calm_loss(logits[natural & batch.calm]),
        "strain": settings.strain_weight * strain_loss(logits[~natural], batch.raised[~natural]),
    }


def losses(student: Student, batch: Batch, targets: Tensor | None, settings: Settings) -> dict[str, Tensor]:
    (outputs, guesses), acted = student(batch.sound), batch.acted
    terms = pooled_losses(batch.mean(outputs), batch, settings)
    frames = acted_loss(outputs[acted], batch.style[acted], batch.log_prior[acted]) * batch.shares[acted]
    terms["frames"] = settings.frame_weight * frames.sum(1).mean()
    if targets is not None:
        wanted = targets[batch.places // TEACHER_HOP].float()
        weights = batch.shares * (wanted[..., 0] != 0) * batch.raised.isnan()[:, None]
        errors = (guesses - wanted).square().mean(-1)
        terms["teacher"] = settings.teacher_weight * (errors * weights).sum() / weights.sum()
    return terms


@torch.no_grad()
def with_states(batch: Batch, words: Tower, state_dropout: float) -> Batch:
    with torch.autocast(batch.sound.device.type, torch.bfloat16):
        inputs = words.shown(batch.sound, DEPTHS)
    states = inputs[..., STEP_WIDTH:]
    states.add_(8).mul_(functional.dropout(torch.ones_like(states[:, :1]), state_dropout)).sub_(8)  # -8 stands for zero
    return batch._replace(sound=inputs)


def train(clips: list[Clip], samples: Samples, parts: Path, settings: Settings) -> None:
    """`parts` must hold the words tower."""
    device = best_device()
    rows, words = settings.rows(clips, samples).to(device), load_tower(parts / "words.safetensors").to(device)
    targets = torch.load(settings.teacher, map_location=device, mmap=True) if settings.teacher else None
    student = Student(STEP_WIDTH + len(DEPTHS) * words.head.in_features).to(device)

    def step() -> dict[str, Tensor]:
        return losses(student, with_states(rows(), words, settings.state_dropout), targets, settings)

    run(Optimiser(student, settings.rate, settings.decay), step, settings, parts / "style.safetensors")


def train_styles(packs: Path, parts: Path, settings: Settings) -> None:
    """Train PARTS/style.safetensors, on the words tower beside it. Run it again to resume."""
    flush_denormals()
    train(*read_folder(packs), parts, settings)
