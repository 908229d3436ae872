"""A block's convolution and normalisation, with their gradients, fused for training in bfloat16 on a CPU.

Torch spends as long on these few operations as on all the matrix products.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stentor.engine.arrays import Floats
from stentor.engine.kernels.jit import inner_kernel, kernel

Halves = NDArray[np.uint16]  # the bits of bfloat16 values


class Mix(torch.autograd.Function):
    """x [rows, steps, width] -> x delayed by `lookahead`, and rms(causal depthwise convolution of x)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, lookahead: int) -> tuple[Tensor, Tensor]:
        x = x.contiguous()
        delayed, mixed, scales = torch.empty_like(x), torch.empty_like(x), torch.empty(x.shape[:2])
        _forward(_bits(x), taps.detach().numpy(), lookahead, _bits(delayed), _bits(mixed), scales.numpy())
        ctx.save_for_backward(x, taps, mixed, scales)
        ctx.lookahead = lookahead
        return delayed, mixed

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, Tensor, None]:
        x, taps, mixed, scales = ctx.saved_tensors
        by_delayed, by_mixed = (_bits(slope.contiguous()) for slope in slopes)
        by_x, by_taps = torch.empty_like(x), torch.zeros_like(taps)
        saved = _bits(x), taps.detach().numpy(), ctx.lookahead, _bits(mixed), scales.numpy()
        _backward(*saved, by_delayed, by_mixed, _bits(by_x), by_taps.numpy())
        return by_x, by_taps, None


def _bits(values: Tensor) -> Halves:
    return values.detach().view(torch.uint16).numpy()


@inner_kernel
def _widened(half: np.uint16) -> np.float32:
    return np.uint32(np.uint32(half) << np.uint32(16)).view(np.float32)


@inner_kernel
def _rounded(value: np.float32) -> np.uint16:
    return np.uint16(np.uint32(np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


@kernel
def _forward(x: Halves, taps: Floats, lookahead: int, delayed: Halves, mixed: Halves, scales: Floats) -> None:
    rows, steps, width = x.shape
    total = np.empty(width, np.float32)
    for row in range(rows):
        for t in range(steps):
            total[:] = 0
            for lag in range(min(len(taps), t + 1)):
                tap, past = taps[len(taps) - 1 - lag], x[row, t - lag]
                for i in range(width):
                    total[i] += tap[i] * _widened(past[i])
            power = np.float32(0)
            for i in range(width):
                power += total[i] * total[i]
            scale = scales[row, t] = np.float32(1) / np.sqrt(power / np.float32(width) + np.float32(1e-5))
            out, late, early = mixed[row, t], delayed[row, t], x[row, max(0, t - lookahead)]
            for i in range(width):
                out[i] = _rounded(total[i] * scale)
            for i in range(width):
                late[i] = early[i] if t >= lookahead else np.uint16(0)


@kernel
def _backward(
    x: Halves,
    taps: Floats,
    lookahead: int,
    mixed: Halves,
    scales: Floats,
    by_delayed: Halves,
    by_mixed: Halves,
    by_x: Halves,
    by_taps: Floats,
) -> None:
    rows, steps, width = x.shape
    by_total, total = np.empty((steps, width), np.float32), np.empty(width, np.float32)
    for row in range(rows):
        for t in range(steps - 1, -1, -1):
            unit, slope, out, along = mixed[row, t], by_mixed[row, t], by_total[t], np.float32(0)
            for i in range(width):
                along += _widened(unit[i]) * _widened(slope[i])
            along, scale = along / np.float32(width), scales[row, t]
            for i in range(width):
                out[i] = scale * (_widened(slope[i]) - along * _widened(unit[i]))
            carried, value = by_delayed[row, min(steps - 1, t + lookahead)], x[row, t]
            reached = np.float32(t + lookahead < steps)
            for i in range(width):
                total[i] = reached * _widened(carried[i])
            for lag in range(min(len(taps), steps - t)):
                tap, by_tap, later = taps[len(taps) - 1 - lag], by_taps[len(taps) - 1 - lag], by_total[t + lag]
                for i in range(width):
                    total[i] += tap[i] * later[i]
                    by_tap[i] += _widened(value[i]) * later[i]
            result = by_x[row, t]
            for i in range(width):
                result[i] = _rounded(total[i])
