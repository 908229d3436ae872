"""Training the words tower."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from stentor.engine.text.lexicon import PHONES
from stentor.models.recipe.data.pack import Clip, Samples, read_folder
from stentor.models.recipe.networks.augment import Environment, chance, mask, uniform
from stentor.models.recipe.networks.optimise import Optimiser
from stentor.models.recipe.networks.schedule import (
    Schedule,
    best_device,
    flush_denormals,
    run,
)
from stentor.models.recipe.networks.speaker_changes import LONG_WINDOW, SpeakerChanges, effort
from stentor.models.recipe.networks.tower import (
    FRAMES_PER_STEP,
    HOP,
    BlockShape,
    Tower,
    read_windows,
    rms,
    to_steps,
)
from stentor.models.recipe.words.batches import STEPS, Batch, Batches

SYMBOLS = 1 + len(PHONES)
WIDTH = 256
SHAPES = [BlockShape(7, 384, int(block in (1, 3, 5, 7, 9))) for block in range(13)]
MIDDLE = 8  # the state that the auxiliary CTC head reads
SHARES = {
    "librispeech": 0.45,
    "common_voice": 0.13,
    "common_voice_clips": 0.06,
    "speech_commands": 0.08,
    "speechocean": 0.045,
    "crema": 0.04,
    "an4": 0.03,
    "cmu_arctic": 0.02,
    "kathleen": 0.015,
    "wake_words": 0.01,
}
NOISES = ("esc10", "backgrounds", "ambience")


@dataclass(frozen=True, kw_only=True)
class Settings(Schedule):
    steps: int = 33_000
    kept: float = 0.0
    rows: int = 160  # each gives two views: at its own pitch and at another
    rate: float = 5e-3
    decay: float = 0.05
    dropout: float = 0.0
    consistency: float = 0.05  # the weight of the two views' disagreement
    synthetic: float = 0.12  # the share of synthetic speech
    shtooka: float = 0.06  # the share of real isolated words
    warp: float = 0.75  # scales the changes of vocal tract
    late_steps: int = 3  # how long after its word a phone may spike
    workers: int = 10

    @property
    def shares(self) -> dict[str, float]:
        return SHARES | {"synthetic": self.synthetic, "shtooka": self.shtooka}


class Views(nn.Module):
    """Turns a batch into two differently augmented inputs with the same timing: [2 * rows, steps, 195]."""

    warp: Tensor

    def __init__(self, clips: list[Clip], audio: Samples, warp: float) -> None:
        super().__init__()
        self.register_buffer("warp", torch.tensor(warp))
        noises = [clip for clip in clips if not clip.words and not clip.held_out]
        self.environment = Environment([torch.from_numpy(audio[c.start : c.start + c.length]) for c in noises])
        self.speaker = SpeakerChanges()

    def forward(self, windows: Tensor, bounds: Tensor, gains: Tensor) -> Tensor:
        """`bounds` [rows, frames, 2] is the part of each of the `windows` that belongs to its piece."""
        offsets = torch.arange(LONG_WINDOW, device=windows.device)
        ceiling = torch.where(chance(windows, 0.1), uniform(windows, 3000, 14000), 32768)
        windows = windows.float().clamp(-ceiling, ceiling) * (
            (offsets >= bounds[..., :1]) & (offsets < bounds[..., 1:])
        )
        power = self.speaker.power(windows)
        repitched = self.speaker.repitch(windows, power, uniform(power, -0.3, 0.72).exp())
        mel = self.environment(effort(self.speaker.warped_mel(torch.cat((power, repitched)), self.warp)))
        return mask(to_steps(mel * gains.repeat(2, 1)[..., None]))


class Student(nn.Module):
    """The tower, and a second CTC head halfway up that only training uses."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.tower = Tower(WIDTH, SHAPES, SYMBOLS + 1, dropout)
        self.middle = nn.Linear(WIDTH, SYMBOLS)

    def forward(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        """Both heads' outputs, moved back to the steps that they describe."""
        states, delay = self.tower.states(steps), self.tower.delay
        early = sum(self.tower.lookaheads[:MIDDLE])
        final, middle = self.tower.head(rms(states[-1])), self.middle(rms(states[MIDDLE]))
        return final[:, delay:].float(), middle[:, early : STEPS - delay + early].float()


def allowed_symbols(phones: Tensor, steps: int, late_steps: int) -> Tensor:
    """[rows, steps, 40]: the blank, and the phones of the words being spoken. It keeps spikes from drifting late."""
    step = torch.arange(steps, device=phones.device)[:, None]
    first, last = phones[:, 1, None] // FRAMES_PER_STEP, phones[:, 2, None] // FRAMES_PER_STEP
    during = (step >= first - 1) & (step <= last + late_steps)
    symbols = torch.arange(SYMBOLS, device=phones.device)
    return (during.float() @ (phones[:, 0, :, None] == symbols).float() > 0) | (symbols == 0)


def ctc_posteriors(scores: Tensor, phones: Tensor, lengths: Tensor) -> Tensor:
    """How likely each symbol is at each step, given the transcript. `scores` need not be normalised."""
    logits = scores.detach().requires_grad_()
    logs = logits.log_softmax(-1)
    steps = torch.full_like(lengths, scores.shape[1])
    loss = functional.ctc_loss(logs.transpose(0, 1), phones, steps, lengths, reduction="sum", zero_infinity=True)
    return logs.detach().exp() - torch.autograd.grad(loss, logits)[0]


def losses(final: Tensor, middle: Tensor, batch: Batch, lengths: Tensor, settings: Settings) -> dict[str, Tensor]:
    """Weighted means over steps of: CTC, the middle head's CTC, the two views' disagreement, and speech activity."""
    logs = torch.cat((final[..., :SYMBOLS], middle)).log_softmax(-1)
    steps = logs.shape[1]
    forbidden = ~allowed_symbols(batch.phones, steps, settings.late_steps).repeat(4, 1, 1)
    targets = ctc_posteriors(logs - 30 * forbidden, batch.phones[:, 0].repeat(4, 1), lengths.repeat(4))
    ctc = -(targets * logs).sum(-1).view(2, -1).mean(1)
    own, other = logs[: len(final)], logs[: len(final)].detach().roll(len(final) // 2, 0)
    disagreement = (other.exp() * (other - own)).sum(-1).mean()
    speech = batch.speech.view(len(lengths), STEPS, FRAMES_PER_STEP)[:, :steps].mean(-1).repeat(2, 1)
    activity = functional.binary_cross_entropy_with_logits(final[..., SYMBOLS], speech)
    consistency = settings.consistency * disagreement
    return {"ctc": ctc[0], "middle": 0.3 * ctc[1], "consistency": consistency, "speech": 0.3 * activity}


def echoed(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Each batch three times, far apart. The GPU outruns the workers, and augments each use differently anyway."""
    recent: deque[Batch] = deque(maxlen=100)
    for batch in batches:
        recent.append(batch)
        yield from (batch, recent[len(recent) // 2], recent[0])


def train(clips: list[Clip], samples: Samples, parts: Path, settings: Settings) -> None:
    device = best_device()
    audio = torch.from_numpy(samples).to(device)
    views, student = Views(clips, samples, settings.warp).to(device), Student(settings.dropout).to(device)
    optimiser = Optimiser(student, settings.rate, settings.decay)
    if device.type == "cuda":
        student.compile(dynamic=False, mode="reduce-overhead")
        views.compile(dynamic=False)
    hops = audio[: len(audio) // HOP * HOP].view(-1, HOP)
    loudness = torch.cat([part.float().abs().mean(1) for part in torch.split(hops, 1 << 18)]).cpu().numpy()
    batches = Batches(clips, loudness, settings.shares, settings.rows)
    loader = DataLoader(batches, None, num_workers=settings.workers, pin_memory=device.type == "cuda")
    host_batches = echoed(loader)

    def step() -> dict[str, Tensor]:
        host_batch = next(host_batches)
        batch = Batch(*(field.to(device, non_blocking=True) for field in host_batch))
        with torch.no_grad():
            windows, starts = read_windows(audio, batch.sources[:, 0], LONG_WINDOW)
            steps = views(windows, batch.sources[:, 1:].mT - starts[..., None], batch.gains)
        with torch.autocast(device.type, torch.bfloat16):
            final, middle = student(steps)
        return losses(final, middle, batch, host_batch.lengths, settings)

    run(optimiser, step, settings, parts / "words.safetensors")


def train_words(packs: Path, parts: Path, settings: Settings) -> None:
    """Train PARTS/words.safetensors. Run it again to resume."""
    flush_denormals()
    needed = [*(corpus for corpus, share in settings.shares.items() if share), *NOISES]
    train(*read_folder(packs, needed), parts, settings)
