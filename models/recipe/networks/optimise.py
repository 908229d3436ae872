"""Muon for the hidden matrices and AdamW for the rest, with weight averaging and checkpoints."""

import copy
from collections import defaultdict
from pathlib import Path
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

WARM_UP = 0.02
MOMENTUM = 0.95

Model = TypeVar("Model", bound=nn.Module)


def orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices with all their singular values near 1, by Muon's five Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices.mT if tall else matrices).bfloat16()
    x = x / (x.square().sum((1, 2), keepdim=True).sqrt() + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.mT if tall else x).float()


class Optimiser(Generic[Model]):
    """Trains `model` as `progress` goes from 0 to 1, and keeps a running mean of it in `average`.

    Matrices of one shape are updated as a stack: torch.optim.Muon launches kernels for each, which a small model
    cannot hide. Muon's step is scaled to the size of AdamW's, so one learning rate serves both.
    """

    def __init__(self, model: Model, rate: float = 3e-3, decay: float = 0.05, averaging: float = 0.998) -> None:
        self.model, self.average = model, copy.deepcopy(model).eval()
        self.rate, self.decay, self.averaging = rate, decay, averaging
        self.steps = 0
        stacks: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for name, parameter in model.named_parameters():
            hidden = name.endswith(("up.weight", "down.weight", "input.weight"))
            if parameter.requires_grad:
                (stacks[parameter.shape] if hidden else others).append(parameter)
        self._stacks = list(stacks.values())
        self._momenta = [torch.zeros_like(torch.stack(stack)) for stack in self._stacks]
        self._adam = torch.optim.AdamW(others, rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
        self._weights: list[Tensor] = list(model.parameters())
        self._means: list[Tensor] = list(self.average.parameters())

    def step(self, loss: Tensor, progress: float) -> None:
        """One update. The rate rises briefly, holds until 30% of the run, and falls in a line to almost nothing."""
        self.steps += 1
        rate = self.rate * max(0.01, min(progress / WARM_UP, 1, (1 - progress) / 0.7))
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._weights, 1.0)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        with torch.no_grad():
            for stack, momentum in zip(self._stacks, self._momenta, strict=True):
                gradient = torch.stack([weight.grad for weight in stack if weight.grad is not None])
                momentum.lerp_(gradient, 1 - MOMENTUM)
                update = orthogonalised(gradient.lerp(momentum, MOMENTUM)).contiguous()
                torch._foreach_mul_(stack, 1 - rate * self.decay)
                torch._foreach_add_(stack, update.unbind(), alpha=-rate * 0.2 * max(stack[0].shape) ** 0.5)
            torch._foreach_lerp_(self._means, self._weights, max(1 - self.averaging, 10 / (self.steps + 9)))
        for weight in self._weights:
            weight.grad = None

    def save(self, path: Path) -> None:
        state = (self.model.state_dict(), self.average.state_dict(), self._adam.state_dict(), self._momenta)
        partial = path.with_suffix(".partial")
        torch.save((*state, self.steps), partial)
        partial.replace(path)

    def resume(self, path: Path) -> None:
        saved = torch.load(path, map_location=self._weights[0].device)
        model, average, adam, self._momenta, self.steps = saved
        self.model.load_state_dict(model)
        self.average.load_state_dict(average)
        self._adam.load_state_dict(adam)
