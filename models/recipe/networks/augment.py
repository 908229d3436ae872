"""Random rooms, noises and microphones, applied to mel energies [rows, frames, 64] on the training device.

Energies of independent sounds add, and a filter multiplies them, so nothing here needs the waveform.
Every function draws its own settings for each row, with fixed shapes and no wait for the device.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from stentor.engine.features import spectrum
from stentor.models.recipe.data.pack import RATE
from stentor.models.recipe.networks.tower import BANDS, FFT_SIZE, FrontEnd

DECAY_SECONDS = (0.12, 0.18, 0.25, 0.32, 0.4, 0.5, 0.65, 0.85)  # the rooms' times to fall by 60 dB
TALKERS_IN_BABBLE = 6


def uniform(like: Tensor, low: float, high: float) -> Tensor:
    """One draw for each row of `like`: [rows, 1, 1]."""
    return low + (high - low) * torch.rand(len(like), 1, 1, device=like.device)


def chance(like: Tensor, probability: float) -> Tensor:
    return uniform(like, 0, 1) < probability


def from_db(decibels: Tensor) -> Tensor:
    return (decibels * (math.log(10) / 10)).exp()


def wander(like: Tensor, length: int, knots: int) -> Tensor:
    """Random curves of unit spread through evenly spaced knots: [rows, 1, length]."""
    values = torch.randn(len(like), 1, knots, device=like.device)
    curves: Tensor = functional.interpolate(values, length, mode="linear", align_corners=True)
    return curves


def colour(mel: Tensor, spread_db: float = 5.0) -> Tensor:
    """A microphone's response: a slope, broad humps and the fine ripple of early echoes."""
    curve = wander(mel, BANDS, 2) + 0.8 * wander(mel, BANDS, 8) + 0.4 * wander(mel, BANDS, 32)
    return mel * from_db(curve * uniform(mel, 0, spread_db))


def mask(steps: Tensor, widest_band: float = 10, frame_share: float = 0.04) -> Tensor:
    """SpecAugment on the tower's input. Time masks stay shorter than a phone, or they teach guessing from context."""
    rows = steps.view(len(steps), -1, BANDS + 1)
    band = torch.arange(BANDS + 1, device=steps.device)
    hidden = torch.rand(*rows.shape[:2], 1, device=steps.device) < frame_share / 3
    hidden = hidden | hidden.roll(1, 1) | hidden.roll(2, 1)
    for _ in range(2):
        hidden = hidden | ((band - uniform(rows, 0, BANDS)).abs() < uniform(rows, 0, widest_band / 2))
    hidden = hidden & (band < BANDS) & chance(rows, 0.8)
    return torch.where(hidden, rows[..., :BANDS].mean(-1, keepdim=True), rows).view_as(steps)


class Environment(nn.Module):
    """Everything between a mouth and the engine. The number of rows must be a multiple of 8."""

    hertz: Tensor
    weights: Tensor
    flat: Tensor
    white: Tensor
    speckle: Tensor
    noises: Tensor

    def __init__(self, noises: Sequence[Tensor]) -> None:
        """`noises` are 16 kHz recordings without speech."""
        super().__init__()
        front = FrontEnd()
        hiss = front.mel(torch.randn(1, 60 * RATE, generator=torch.Generator().manual_seed(0)))[0, 3:]
        self.register_buffer("hertz", torch.fft.rfftfreq(FFT_SIZE, 1 / RATE))
        self.register_buffer("weights", front.weights / front.weights.sum(0))
        # `flat` undoes the pre-emphasis, so that levels are those of the waveform.
        self.register_buffer("flat", (front.weights > 0).sum(0) / (2 * front.weights.sum(0)))
        self.register_buffer("white", hiss.mean(0) / (hiss.mean(0) @ self.flat))
        self.register_buffer("speckle", hiss / hiss.mean(0))
        sounds = [mel / self.peak(mel) for mel in (front.mel(noise[None].float()) for noise in noises)]
        self.register_buffer("noises", torch.cat([mel[0, self.energy(mel)[0, :, 0] > 1e-6] for mel in sounds]))

    def forward(self, mel: Tensor) -> Tensor:
        return self.line(colour(self.noise(self.room(mel))))

    def energy(self, mel: Tensor) -> Tensor:
        """[rows, frames, 1]."""
        return (mel * self.flat).sum(-1, keepdim=True)

    def peak(self, mel: Tensor) -> Tensor:
        """The energy of each row's loudest tenth of a second, and never zero: [rows, 1, 1]."""
        return functional.avg_pool1d(self.energy(mel).mT, 10, 5).amax(-1, keepdim=True) + 1e-3

    def room(self, mel: Tensor, probability: float = 0.4) -> Tensor:
        """A reverberant tail, modelled as exponentially decaying noise."""
        tail = _ring(mel, 1.0) * self._excerpts(self.speckle, mel) * from_db(3 * wander(mel, BANDS, 6))
        return mel + tail * from_db(uniform(mel, -20, 2)) * chance(mel, probability)

    def noise(self, mel: Tensor, lowest_snr: float = 3.0) -> Tensor:
        """Recorded sounds, synthetic clatter, babble and hiss, each at its own ratio of peak energies."""
        hiss = self.white * self._excerpts(self.speckle, mel) * from_db(uniform(mel, 0, 30) * _falling(mel))
        babble = torch.stack([mel.roll((n + 1, 71 * n), (0, 1)) for n in range(TALKERS_IN_BABBLE)]).sum(0)
        layers = (
            (self._recorded(mel), 0.5, lowest_snr, 35),
            (self._recorded(mel), 0.2, lowest_snr + 5, 40),
            (self._clatter(mel), 0.2, lowest_snr, 25),
            (babble.flip(1), 0.12, lowest_snr + 10, 35),
            (hiss, 0.7, lowest_snr + 10, 70),
        )
        total = torch.zeros_like(mel)
        for sound, probability, low, high in layers:
            coloured = colour(sound, 7)
            total += coloured * (chance(mel, probability) * from_db(-uniform(mel, low, high)) / self.peak(coloured))
        total = total * self.peak(mel) * chance(mel, 0.85)
        # The two sounds interfere, most in the narrow bands, where the speckle varies most.
        interference = (self._excerpts(self.speckle, mel) - self._excerpts(self.speckle, mel)).mul(0.5).tanh()
        return mel + total + 1.8 * mel.sqrt() * total.sqrt() * interference

    def line(self, mel: Tensor, telephone: float = 0.25) -> Tensor:
        """Band limits, and on some telephone lines the noise of mu-law, which follows the signal's level."""
        narrow = chance(mel, telephone)
        top = torch.where(chance(mel, 0.15), uniform(mel, 4500, 7800), RATE)
        top = torch.where(narrow, uniform(mel, 3400, 4100).clamp(max=3850), top)
        bottom = torch.where(narrow & chance(mel, 0.4), uniform(mel, 200, 350), uniform(mel, -150, 150).relu())
        response = torch.sigmoid((top - self.hertz) / 25) / (1 + (bottom / (self.hertz + 1)) ** 6)
        rounding = self.energy(mel) * from_db(uniform(mel, -42, -30)) * (narrow & chance(mel, 0.5))
        mel = mel + rounding * self.white * self._excerpts(self.speckle, mel)
        return mel * (response @ self.weights + from_db(uniform(mel, -110, -45)))

    def _excerpts(self, bank: Tensor, like: Tensor, speed: Tensor | int = 1) -> Tensor:
        time = torch.arange(like.shape[1], device=like.device)
        return bank[(uniform(like, 0, len(bank))[:, 0] + speed * time).long() % len(bank)]

    def _recorded(self, like: Tensor) -> Tensor:
        """A recorded noise at another speed and pitch, sometimes backwards."""
        speed = uniform(like, -0.5, 0.5).exp() * torch.where(chance(like, 0.15), -1, 1)
        bands = (torch.arange(BANDS, device=like.device) + uniform(like, -6, 7)).long().clamp(0, BANDS - 1)
        return self._excerpts(self.noises, like, speed[:, 0]).gather(2, bands.expand_as(like))

    def _clatter(self, like: Tensor) -> Tensor:
        """Knocks and clinks: sudden sounds with a few strong resonances, which die away."""
        struck = torch.rand_like(like[..., :1]) < uniform(like, 0.005, 0.06)
        spread = 5 * torch.randn_like(like[..., :1]) + uniform(like, 2, 9) * torch.randn_like(like)
        knocks = struck * from_db(spread + uniform(like, -10, 25) * _falling(like)) * self.white
        return (0.3 * knocks + _ring(knocks, 0.7)) * self._excerpts(self.speckle, like)


def _falling(like: Tensor) -> Tensor:
    return torch.linspace(1, 0, BANDS, device=like.device)


def _ring(mel: Tensor, scale: float) -> Tensor:
    """Each frame's energy spread over the frames after it, with one decay time for each eighth of the rows."""
    time = torch.arange(mel.shape[1], device=mel.device)
    lag = (time[:, None] - time) * spectrum.FRAME_STEP
    tails = []
    for seconds, rows in zip(DECAY_SECONDS, mel.chunk(len(DECAY_SECONDS)), strict=True):
        decay = from_db(-60 / (scale * seconds) * lag.abs()) * (lag > 0)
        tails.append(decay / decay[-1].sum() @ rows)
    return torch.cat(tails)
