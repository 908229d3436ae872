"""Batches of examples of like length, from the shards."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stentor.engine.arrays import Flags, Ints
from stentor.models.recipe.second_pass.extract import Shard

LENGTH_STEP = 8  # batches come in few shapes, since the CPU's matrix kernels are built for each


class Batch(NamedTuple):
    """The tensors are [examples, frames, ...], as in a Shard, with zeros after each example's end."""

    states: Tensor
    steps: Tensor
    first_pass: Tensor
    speech: Tensor
    phones: Ints
    initial: Flags
    lengths: Ints  # [examples, frames or phones]

    @property
    def inside(self) -> Tensor:
        return torch.arange(self.speech.shape[1]) < torch.from_numpy(self.lengths[:, :1])


def endless(shards: Sequence[Shard], frames: int, seed: int) -> Iterator[Batch]:
    for epoch in count():
        yield from one_epoch(shards, frames, np.random.default_rng([seed, epoch]))


def one_epoch(shards: Sequence[Shard], frames: int, rng: np.random.Generator) -> Iterator[Batch]:
    places = np.array([(s, e) for s, shard in enumerate(shards) for e in range(len(shard.starts) - 1)])
    sizes = -(-np.concatenate([np.diff(shard.starts[:, 0]) for shard in shards]) // LENGTH_STEP) * LENGTH_STEP
    groups = []
    for size in np.unique(sizes):
        alike, together = rng.permutation(places[sizes == size]), max(1, frames // size)
        groups += [(size, alike[first : first + together]) for first in range(0, len(alike), together)]
    for number in rng.permutation(len(groups)):
        size, group = groups[number]
        yield _batch([shards[shard].example(example) for shard, example in group], size)


def _batch(examples: Sequence[Shard], size: int) -> Batch:
    def stacked(field: str, length: int, dtype: type | None = None) -> np.ndarray:
        parts = [getattr(example, field) for example in examples]
        out = np.zeros((len(parts), length, *parts[0].shape[1:]), dtype or parts[0].dtype)
        for row, part in zip(out, parts, strict=True):
            row[: len(part)] = part
        return out

    lengths = np.array([(len(example.speech), len(example.phones)) for example in examples], np.int32)
    states, steps, first_pass, speech = (torch.from_numpy(stacked(field, size)) for field in Batch._fields[:4])
    most = lengths[:, 1].max() + 1
    phones, initial = stacked("phones", most, np.int32), stacked("initial", most)
    return Batch(states, steps, first_pass.float(), speech.float(), phones, initial, lengths)
