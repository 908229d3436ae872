"""Training rows for the style and speaker towers, drawn and augmented on the training device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from stentor.models.recipe.data.pack import RATE, Clip, Samples
from stentor.models.recipe.networks.augment import Environment, chance, colour, from_db, mask, uniform
from stentor.models.recipe.networks.speaker_changes import LONG_WINDOW, SpeakerChanges, effort
from stentor.models.recipe.networks.tower import FRAMES_PER_STEP, HOP, WINDOW, read_windows, to_steps
from stentor.models.recipe.voice.corpora import NOISES
from stentor.models.recipe.voice.sampler import WARPS, Draw, Sampler

STEPS, DELAY = 64, 5
FRAMES = STEPS * FRAMES_PER_STEP
JAWS = (0.0, 0.07, 0.14)  # how far strain may raise the first formant, as a log ratio
QUIET_FRAMES = 12  # a clip's quietest frames stand for its background
SHORTEST_CHUNK = 22  # frames, in a scrambled row
POOL_BATCHES = 64


@dataclass(frozen=True, kw_only=True)
class Mixture:
    """What a batch holds. The counts are of the new rows in each batch, and their sum must be a multiple of 8."""

    acted: int
    calm: int
    strained_acted: int  # with another pitch and effort: synthetic stress
    strained_calm: int
    views: int = 3  # of each row, on average, each time through another microphone
    colour_db: float
    noisy: float  # the share of rows that get a room and noise
    scrambled: float  # the share that is cut up and shuffled


class Batch(NamedTuple):
    """Each field has one value a row."""

    sound: Tensor  # mel energies [FRAMES, 64], or at last the tower's input [STEPS, 195]
    shares: Tensor  # [STEPS - DELAY]: each step's weight in the mean over the row's speech
    places: Tensor  # [STEPS - DELAY]: where in the packed audio each step was read
    voice: Tensor  # speaker and warp as one class, negative where unknown
    style: Tensor  # -1 where it is none of the six
    log_prior: Tensor  # [styles]
    calm: Tensor  # whether the clip is of a calm corpus
    raised: Tensor  # the log ratio by which strain raised the pitch, and NaN without strain

    @property
    def acted(self) -> Tensor:
        """Which rows are in one of the styles, as acted."""
        return self.raised.isnan() & (self.style >= 0)

    def mean(self, outputs: Tensor) -> Tensor:
        """[rows, STEPS - DELAY, any] -> [rows, any], over the speech."""
        return (self.shares[:, None] @ outputs)[:, 0]


class Rows(nn.Module):
    """Making a row costs more than learning from it, so rows wait in a pool and are used several times."""

    audio: Tensor
    banks: Tensor

    def __init__(self, clips: Sequence[Clip], samples: Samples, mixture: Mixture) -> None:
        super().__init__()
        self.mixture, self.sampler, self.changes = mixture, Sampler(clips), SpeakerChanges()
        self.register_buffer("audio", torch.from_numpy(samples))
        self.environment = Environment([self.audio[c.start : c.start + c.length] for c in clips if c.corpus in NOISES])
        banks = [_warped_bank(self.changes.front.weights, warp, jaw) for jaw in JAWS for warp in WARPS]
        self.register_buffer("banks", torch.stack(banks).view(len(JAWS), -1, *banks[0].shape))
        self._pool: Batch | None = None
        self._made = 0

    @torch.no_grad()
    def forward(self) -> Batch:
        new = self._recorded()
        count = len(new.sound)
        if self._pool is None:
            self._pool = Batch(*(torch.cat([field] * POOL_BATCHES) for field in new))
        for pooled, field in zip(self._pool, new, strict=True):
            pooled.chunk(POOL_BATCHES)[self._made % POOL_BATCHES].copy_(field)
        self._made += 1
        # Each place in a batch keeps its kind of row, so that every batch has the mixture's proportions.
        origins = torch.randint(min(self._made, POOL_BATCHES), (self.mixture.views, count))
        origins[0] = (self._made - 1) % POOL_BATCHES
        batch = Batch(*(field[(origins * count + torch.arange(count)).flatten()] for field in self._pool))
        steps = to_steps(self.environment.line(colour(batch.sound, self.mixture.colour_db)))
        return batch._replace(sound=steps.where(chance(steps, 0.4), mask(steps)))

    def _recorded(self) -> Batch:
        mixture = self.mixture
        draw = self.sampler(mixture.acted, mixture.calm, mixture.strained_acted, mixture.strained_calm)
        places, inside, before = _timeline(draw, mixture.scrambled)
        power = self.changes.front.power(read_windows(self.audio, places, WINDOW)[0].float())
        jaw = torch.randint_like(draw.voice, len(JAWS))
        natural, raised = mixture.acted + mixture.calm, uniform(power, -0.2, 0.7)
        jaw[:natural], raised[:natural] = 0, math.nan
        if natural < len(power):
            windows = read_windows(self.audio, places[natural:], LONG_WINDOW)[0].float()
            power[natural:] = self.changes.repitch(windows, power[natural:], raised[natural:].exp())
        mel = power @ self.banks[jaw, draw.warp]
        if natural < len(power):
            mel[natural:] = effort(mel[natural:])
        speech = (_speech(mel, inside) * ~before[:, ::FRAMES_PER_STEP])[:, :-DELAY]
        return Batch(
            self._in_environment(mel, inside, before),
            speech / speech.sum(1, keepdim=True).clamp(min=1),
            places[:, 1::FRAMES_PER_STEP][:, :-DELAY].clamp(0, len(self.audio) - 1),
            draw.voice,
            draw.style,
            draw.log_prior,
            draw.calm,
            raised.flatten(),
        )

    def _in_environment(self, mel: Tensor, inside: Tensor, before: Tensor) -> Tensor:
        """Every corpus goes through the same rooms and noises."""
        voice = mel * inside[..., None]
        mel = mel.where(inside[..., None], _background(mel, inside) * chance(mel, 0.7))
        # Another voice may come just before, so that the tower learns to let go of the past.
        mel = mel + voice.roll((1, -FRAMES // 3), (0, 1)) * from_db(uniform(mel, -12, 8)) * before[..., None]
        noisy = torch.randperm(len(mel))[: 8 * math.ceil(self.mixture.noisy * len(mel) / 8)]
        mel[noisy] = self.environment.noise(self.environment.room(mel[noisy]), lowest_snr=9)
        return mel


def _timeline(draw: Draw, scrambled: float) -> tuple[Tensor, Tensor, Tensor]:
    """For each frame: its place in the packed audio, whether it is in the clip, and whether it is in the lead-in.

    Acted corpora repeat a few sentences, which gives them away; a `scrambled` share of rows is cut up and shuffled.
    """

    def between(low: float, high: float) -> Tensor:
        return uniform(draw.start, low, high)[:, 0]

    frame, length = torch.arange(FRAMES, device=draw.start.device), draw.length[:, None]
    follows = between(0, 1) < 0.15
    first = torch.where(follows, between(30, 70), between(-15, 25).relu())
    hop = HOP * between(-0.14, 0.14).exp()
    wanted = torch.where(between(0, 1) < 0.2, between(0.6, 1.8) * RATE, length)
    kept = wanted.minimum(length).minimum((FRAMES - DELAY * FRAMES_PER_STEP - first) * hop)
    offset = (frame - first) * hop
    chunks = (frame / between(SHORTEST_CHUNK, 60)).long()
    jumps = torch.rand(len(length), FRAMES // SHORTEST_CHUNK + 1, device=frame.device).gather(1, chunks) * length
    shuffled = 0.1 * length + (jumps + between(-1, 2).sign() * offset) % (0.8 * length)
    places = torch.where(
        between(0, 1) < scrambled, shuffled, between(0, 1) * (length - kept) + offset.relu().minimum(kept - 1)
    )
    inside, before = (offset >= 0) & (offset < kept), follows & (frame < first - between(0, 25))
    return draw.start[:, None] + places.long(), inside, before


def _speech(mel: Tensor, inside: Tensor) -> Tensor:
    """[rows, STEPS]: 1 on the steps that stand well above the clip's own background, and for a while around them.

    How long varies, because the engine's idea of where speech ends is another network's.
    """
    level = (mel.sum(-1) + 1).log().view(len(mel), STEPS, -1).mean(-1)
    inside = inside[:, 1::FRAMES_PER_STEP]
    peak = level.where(inside, 0).amax(1, keepdim=True)
    floor = level.where(inside, peak).amin(1, keepdim=True).maximum(peak - 13)
    loud = inside & (level >= floor.lerp(peak, 0.3))
    step = torch.arange(STEPS, device=mel.device)
    distance = (step[:, None] - step).abs().where(loud[:, None], STEPS).amin(-1)
    return (distance <= 1 + uniform(mel, -14, 16)[:, 0].relu()).float()


def _background(mel: Tensor, inside: Tensor) -> Tensor:
    """More of each row's own background, as long as the row."""
    quietest = mel.sum(-1).where(inside, math.inf).topk(QUIET_FRAMES, largest=False).indices
    chosen = quietest.gather(1, torch.randint(QUIET_FRAMES, inside.shape, device=mel.device))
    frames = mel.gather(1, chosen[..., None].expand_as(mel))
    return (frames + frames.roll(1, 1)) * from_db(uniform(mel, -4, 0))


def _warped_bank(weights: Tensor, warp: float, jaw: float) -> Tensor:
    """Mel filters [bins, bands] that take every frequency exp(warp) times as high, bar the very top."""
    bins = np.arange(len(weights))
    moved = bins * np.exp(warp * (1 - (bins / bins[-1]) ** 4) + jaw * np.exp(-((bins / (0.12 * bins[-1])) ** 2)))
    warped = torch.tensor(np.stack([np.interp(moved, bins, band) for band in weights.T.numpy()], 1)).float()
    return warped * weights.sum(0) / warped.sum(0)
