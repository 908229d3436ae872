"""Train the second pass's phone head on the shards."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from stentor.engine.neural.phone_head import HEAD_INPUTS, HEAD_OUTPUTS
from stentor.engine.neural.towers import SOUNDS, SPEECH
from stentor.models.recipe.networks.optimise import Optimiser
from stentor.models.recipe.networks.schedule import Schedule, flush_denormals, run
from stentor.models.recipe.networks.tower import BlockShape, Tower, rms
from stentor.models.recipe.second_pass.batches import Batch, endless
from stentor.models.recipe.second_pass.ctc import ctc_targets
from stentor.models.recipe.second_pass.extract import STATE_SCALE, read_shards

WIDTH = 256
SHAPES = [BlockShape(5, 512, lookahead) for lookahead in (2, 2, 2, 1, 1)]
GUIDE_FLOOR = -7.0  # the first pass may be wrong, so no log posterior of its own counts for less


@dataclass(frozen=True, kw_only=True)
class Settings(Schedule):
    steps: int = 5500
    frames: int = 6000  # in a batch
    rate: float = 4e-3
    decay: float = 0.1
    dropout: float = 0.1  # of whole dimensions of the encoder's states
    guide: float = 0.5  # the weight of the first pass in choosing CTC's alignments


class Student(nn.Module):
    def __init__(self, tower: Tower) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, states: Tensor, dropout: float = 0.0) -> Tensor:
        """From a shard's 8-bit states to [examples, frames, HEAD_OUTPUTS], with the delay taken out."""
        tower, kept = self.tower, torch.rand(len(states), 1, HEAD_INPUTS) >= dropout
        x = functional.pad(states, (0, 0, 0, tower.delay)).bfloat16()
        with torch.autocast("cpu", torch.bfloat16):
            x = tower.input(x.mul_((kept / (STATE_SCALE * (1 - dropout))).bfloat16()))
            for block in tower.blocks:
                x = block(x)
            outputs: Tensor = tower.head(rms(x))
        return outputs[:, tower.delay :].float()


def aligned(logs: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """`ctc_targets` under these log scores."""
    odds = logs.detach().clamp(min=-30).exp().numpy()
    symbols, edges = ctc_targets(odds, batch.phones, batch.initial, batch.lengths)
    return torch.from_numpy(symbols), torch.from_numpy(edges)


def losses(outputs: Tensor, batch: Batch, guide: float) -> dict[str, Tensor]:
    """The alignments lean towards the first pass's, so that the two passes' scores can be added frame by frame."""
    logs, inside = outputs[..., :SOUNDS].log_softmax(-1), batch.inside.float()
    symbols, edges = aligned(
        logs + guide * batch.first_pass[..., :SOUNDS].log_softmax(-1).clamp(min=GUIDE_FLOOR), batch
    )
    in_phone, edge_logits = symbols[..., 1:].sum(-1, keepdim=True), outputs[..., SPEECH + 1 :]
    return {
        "ctc": -(symbols * logs).sum(-1).mean(),
        "speech": 0.2 * functional.binary_cross_entropy_with_logits(outputs[..., SPEECH], batch.speech, inside),
        "edges": (in_phone * functional.softplus(edge_logits) - edges * edge_logits).mean(),
    }


def train_head(shards: Path, parts: Path, settings: Settings) -> None:
    """Train the second pass's phone head on SHARDS, as PARTS/head.safetensors. Run it again to resume."""
    flush_denormals()
    torch.manual_seed(0)
    student = Student(Tower(WIDTH, SHAPES, HEAD_OUTPUTS, inputs=HEAD_INPUTS))
    batches = endless(read_shards(shards, unused="steps"), settings.frames, seed=0)

    def next_losses() -> dict[str, Tensor]:
        batch = next(batches)
        return losses(student(batch.states, settings.dropout), batch, settings.guide)

    run(Optimiser(student, settings.rate, settings.decay, 0.995), next_losses, settings, parts / "head.safetensors")
