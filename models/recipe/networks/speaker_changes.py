"""Other throats for the same words: pitch apart from formants, vocal-tract length and vocal effort."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from stentor.engine.features import spectrum
from stentor.models.recipe.data.pack import RATE
from stentor.models.recipe.networks.augment import chance, from_db, uniform, wander
from stentor.models.recipe.networks.tower import BANDS, FFT_SIZE, WINDOW, FrontEnd, power_spectrum

LONG_WINDOW = 1024  # centred on the front end's window; it allows a pitch ratio of up to 1024 / 480
ENVELOPE_HZ = 100.0  # the deviation of a Gaussian that smooths away the harmonics of most voices


def _smoother(size: int) -> Tensor:
    hertz: Tensor = torch.fft.rfftfreq(size, 1 / RATE)
    return (-0.5 * ((hertz[:, None] - hertz) / ENVELOPE_HZ) ** 2).clamp(min=-40).softmax(0)


class SpeakerChanges(nn.Module):
    smooth: Tensor
    smooth_long: Tensor
    hertz: Tensor
    emphasis: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.front = FrontEnd()
        self.register_buffer("smooth", _smoother(FFT_SIZE))
        self.register_buffer("smooth_long", _smoother(LONG_WINDOW).bfloat16())
        self.register_buffer("hertz", torch.fft.rfftfreq(FFT_SIZE, 1 / RATE))
        cosine = (2 * math.pi * self.hertz / RATE).cos()
        self.register_buffer("emphasis", 1 + spectrum.PRE_EMPHASIS**2 - 2 * spectrum.PRE_EMPHASIS * cosine)

    def power(self, windows: Tensor) -> Tensor:
        """Long windows [rows, frames, 1024] -> the front end's power spectra [rows, frames, 257]."""
        return self.front.power(windows[..., (LONG_WINDOW - WINDOW) // 2 : (LONG_WINDOW + WINDOW) // 2])

    def repitch(self, windows: Tensor, power: Tensor, ratio: Tensor) -> Tensor:
        """`power` with its envelope kept and its harmonics moved by `ratio` [rows, 1, 1], which also drifts in time.

        A window `ratio` times as long has harmonics `ratio` times as narrow, so once stretched they keep their width.
        """
        offsets = torch.arange(LONG_WINDOW, device=windows.device) - (LONG_WINDOW - 1) / 2
        taper = (math.pi * (offsets / (WINDOW * ratio)).clamp(-0.5, 0.5)).cos().square()
        fine = power_spectrum(windows * taper, LONG_WINDOW).sqrt()
        harmonics = fine / ((fine.bfloat16() @ self.smooth_long) + 1e-6)
        contour = ratio * (0.08 * wander(power, power.shape[1], power.shape[1] // 30 + 2).mT).exp()
        last = LONG_WINDOW // 2 - 1
        source = last - (last - self.hertz * (LONG_WINDOW / RATE) / contour).abs()  # mirrored at the top
        below = source.long().clamp(min=0)
        moved = harmonics.gather(2, below).lerp(harmonics.gather(2, below + 1), source.frac())
        return (power.sqrt() @ self.smooth * moved).square()

    def warped_mel(self, power: Tensor, strength: Tensor | float = 1.0) -> Tensor:
        """Mel energies of a longer or shorter vocal tract, with each formant region also moved a little on its own."""
        stretch = uniform(power, -0.13, 0.2) + 0.035 * wander(power, len(self.hertz), 9)
        raised_jaw = uniform(power, -0.1, 0.2) * chance(power, 0.5) * (-((self.hertz / 900) ** 2)).exp()
        # The top of the spectrum never moves down, because there is nothing above it to take its place.
        stretch = stretch + raised_jaw + (-stretch).relu() * (self.hertz / self.hertz[-1]) ** 3
        warped = self.hertz * (stretch * strength * chance(power, 0.85)).exp()
        low, high = math.log1p(spectrum.LOWEST_HZ / 700), math.log1p(0.475 * RATE / 700)
        position = ((warped / 700).log1p() - low) / (high - low) * (BANDS + 1) - 1
        triangles = (1 - (position.mT - torch.arange(BANDS, device=power.device)).abs()).relu()
        weights = triangles * self.emphasis[:, None]
        return power @ (weights * self.front.weights.sum(0) / (weights.sum(1, keepdim=True) + 1e-12))


def effort(mel: Tensor) -> Tensor:
    """Shouting or murmuring: voiced frames tilt, and loud frames move away from or towards quiet ones."""
    total = mel.sum(-1, keepdim=True) + 1e-3
    low = mel[..., : BANDS // 3].sum(-1, keepdim=True)
    voiced = low / (low + 0.05 * total)
    band = torch.arange(BANDS, device=mel.device)
    tilt = torch.sigmoid((band - uniform(mel, 6, 24)) / 4) - 0.5
    strength = uniform(mel, -10, 18) * chance(mel, 0.6)
    nearby = functional.max_pool1d(total.mT, 41, 1, 20).mT
    contrast = (total / nearby).clamp(min=1e-3) ** (uniform(mel, -0.25, 0.3) * chance(mel, 0.5))
    swell = 2.5 * wander(mel, mel.shape[1], mel.shape[1] // 25 + 2).mT
    return mel * contrast * from_db(strength * voiced * tilt + swell)
