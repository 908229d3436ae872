"""The engine's front end and tower in torch, and the file in which a trained tower is handed over."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from stentor.engine.features import spectrum
from stentor.models.recipe.data.pack import RATE
from stentor.models.recipe.networks.mixing import Mix

BANDS = 64
HOP = round(RATE * spectrum.FRAME_STEP)
WINDOW = round(RATE * spectrum.WINDOW_LENGTH)
FFT_SIZE = spectrum.fft_size(RATE)
FRAMES_PER_STEP = 3
STEP_WIDTH = FRAMES_PER_STEP * (BANDS + 1)
WINDOW_STRIDE = 8  # windows start on multiples of 16 bytes, which a GPU reads fastest


class FrontEnd(nn.Module):
    """`MelSpectrum(16000, 64)` in torch, in stages so that augmentation can act between them."""

    taper: Tensor
    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("taper", torch.tensor(spectrum.taper(RATE)), persistent=False)
        self.register_buffer("weights", torch.tensor(spectrum.mel_weights(RATE, BANDS).T.copy()), persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        """[batch, samples] -> [batch, steps, 195]."""
        return to_steps(self.mel(samples))

    def mel(self, samples: Tensor) -> Tensor:
        """[batch, samples] -> mel energies [batch, frames, 64]."""
        return self.power(functional.pad(samples, (WINDOW - HOP, 0)).unfold(-1, WINDOW, HOP)) @ self.weights

    def power(self, windows: Tensor) -> Tensor:
        """[..., 480] -> [..., 257]."""
        tapered = (windows - windows.mean(-1, keepdim=True)) * self.taper
        return power_spectrum(tapered, FFT_SIZE)


def read_windows(audio: Tensor, centres: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """The windows of packed audio around `centres`, and the sample at which each starts."""
    windows = audio.unfold(0, length, WINDOW_STRIDE)
    index = ((centres - length // 2) // WINDOW_STRIDE).clamp(0, len(windows) - 1)
    return windows[index], WINDOW_STRIDE * index


def power_spectrum(windows: Tensor, size: int) -> Tensor:
    spectra: Tensor = torch.fft.rfft(windows, size)
    return torch.addcmul(spectra.real.square(), spectra.imag, spectra.imag)


def to_steps(mel: Tensor) -> Tensor:
    """Mel energies [batch, frames, 64] -> the tower's gain-free input [batch, frames // 3, 195]."""
    decay = spectrum.LEVEL_DECAY * torch.arange(mel.shape[1], device=mel.device)
    level = (mel.sum(-1).log().clamp(min=spectrum.SILENT_LEVEL) + decay).cummax(1).values - decay
    before = functional.pad(level[:, :-1], (1, 0), value=spectrum.SILENT_LEVEL)
    bands = (mel * (-level).exp()[..., None] + spectrum.BAND_FLOOR).log()
    rows = torch.cat((bands, (level - before).clamp(max=spectrum.LARGEST_RISE)[..., None]), -1)
    steps = mel.shape[1] // FRAMES_PER_STEP
    return rows[:, : steps * FRAMES_PER_STEP].reshape(len(mel), steps, STEP_WIDTH)


def rms(x: Tensor) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:], eps=1e-5)


class BlockShape(NamedTuple):
    taps: int
    hidden: int
    lookahead: int = 0


class Block(nn.Module):
    """x[t - lookahead] + down(relu(up(rms(causal depthwise convolution of x))))."""

    def __init__(self, width: int, shape: BlockShape, dropout: float) -> None:
        super().__init__()
        self.lookahead, self.dropout = shape.lookahead, dropout
        # Taps start around the step that the residual carries, and fade with distance from it.
        distance = (torch.arange(shape.taps) - (shape.taps - 1 - shape.lookahead)).abs()[:, None]
        self.taps = nn.Parameter(0.5 * torch.randn(shape.taps, width) / (1 + distance) + 0.5 * (distance == 0))
        self.up, self.down = nn.Linear(width, shape.hidden), nn.Linear(shape.hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        fused = x.is_cpu and x.dtype == torch.bfloat16
        delayed, mixed = Mix.apply(x, self.taps, self.lookahead) if fused else self._mix(x)  # type: ignore[no-untyped-call]
        change: Tensor = self.down(self.up(mixed).relu())
        return functional.dropout(change, self.dropout, self.training).add(delayed)

    def _mix(self, x: Tensor) -> tuple[Tensor, Tensor]:
        taps, steps = len(self.taps), x.shape[1]
        padded = functional.pad(x, (0, 0, taps - 1, 0))
        # torch.compile fuses this sum into one kernel; cuDNN's depthwise gradient took half of a training step.
        mixed = self.taps[0] * padded[:, :steps]
        for k in range(1, taps):
            mixed = mixed + self.taps[k] * padded[:, k : k + steps]
        start = taps - 1 - self.lookahead
        return padded[:, start : start + steps], rms(mixed)


class Tower(nn.Module):
    """Output t describes input step t - `delay`."""

    def __init__(
        self, width: int, shapes: Sequence[BlockShape], outputs: int, dropout: float = 0.0, inputs: int = STEP_WIDTH
    ) -> None:
        super().__init__()
        self.depths: list[int] = []  # of the words tower's states, if it is shown any
        self.lookaheads = [shape.lookahead for shape in shapes]
        self.delay = sum(self.lookaheads)
        self.input = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(Block(width, shape, dropout) for shape in shapes)
        self.head = nn.Linear(width, outputs)

    def forward(self, steps: Tensor) -> Tensor:
        """[batch, steps, inputs] -> [batch, steps, outputs]."""
        outputs: Tensor = self.head(rms(self.states(steps)[-1]))
        return outputs

    def states(self, steps: Tensor, depth: int | None = None) -> list[Tensor]:
        """The residual stream after the input layer and after each of the first `depth` blocks."""
        states = [self.input(steps * 0.25 + 2)]
        for block in list(self.blocks)[:depth]:
            states.append(block(states[-1]))
        return states

    def shown(self, steps: Tensor, depths: Sequence[int]) -> Tensor:
        """The steps, then the states after so many blocks, as the engine shows them to another tower."""
        states = self.states(steps, max(depths))
        return torch.cat((steps, *(rms(states[depth].float()) * 4 - 8 for depth in depths)), -1)


def export_tower(tower: Tower, path: Path) -> None:
    tensors = {name: value.float().cpu().contiguous() for name, value in tower.state_dict().items()}
    counts = {"lookaheads": tower.lookaheads, "depths": tower.depths}
    save_file(
        tensors | {name: torch.tensor(values, dtype=torch.int32) for name, values in counts.items() if values}, path
    )


def load_tower(path: Path) -> Tower:
    tensors = load_file(path)
    shapes = [
        BlockShape(len(tensors[f"blocks.{i}.taps"]), len(tensors[f"blocks.{i}.up.bias"]), lookahead)
        for i, lookahead in enumerate(tensors.pop("lookaheads").tolist())
    ]
    width, inputs = tensors["input.weight"].shape
    tower = Tower(width, shapes, len(tensors["head.bias"]), inputs=inputs)
    tower.depths = tensors.pop("depths", torch.empty(0)).tolist()
    tensors.pop("probe", None)  # only the engine runs it
    tower.load_state_dict(tensors)
    return tower.eval()
