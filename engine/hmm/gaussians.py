"""Banks of diagonal Gaussian mixtures: scored as one matrix product, trained by accumulate, then update."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.kernels.jit import kernel
from stentor.engine.kernels.product import in_strips, product

LEAST_COUNT = 1e-3  # frames: a component that saw fewer keeps its mean and variance
LEAST_WEIGHT = 1e-20
LEAST_POSTERIOR = 1e-5
KMEANS_ROUNDS = 6


def moments(features: Floats) -> Floats:
    """[frames, 2 * size + 1]: x, x squared and 1, in which a Gaussian's log density is linear."""
    return _moments(np.ascontiguousarray(features, np.float32))


@dataclass(frozen=True, eq=False)
class Mixtures:
    weights: Floats  # [mixtures, components]; zero for a component that is not in use
    means: Floats  # [mixtures, components, size]
    variances: Floats  # [mixtures, components, size]

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, chosen: slice | np.typing.NDArray[np.integer]) -> "Mixtures":
        return Mixtures(self.weights[chosen], self.means[chosen], self.variances[chosen])

    @classmethod
    def concatenate(cls, banks: Sequence["Mixtures"]) -> Self:
        """One bank, in which the smaller mixtures are padded with unused components."""
        widest = max(bank.weights.shape[1] for bank in banks)

        def joined(arrays: list[Floats], padding: float) -> Floats:
            gaps = [[(0, 0), (0, widest - array.shape[1]), (0, 0)][: array.ndim] for array in arrays]
            return np.concatenate(
                [np.pad(a, gap, constant_values=padding) for a, gap in zip(arrays, gaps, strict=True)]
            )

        return cls(
            joined([bank.weights for bank in banks], 0),
            joined([bank.means for bank in banks], 0),
            joined([bank.variances for bank in banks], 1),
        )

    @classmethod
    def from_kmeans(cls, groups: Sequence[Floats], components: int, floor: Floats | float, seed: int = 0) -> Self:
        """One mixture for each group of frames, none of them empty. `floor` is the least variance."""
        random = np.random.default_rng(seed)
        return cls.concatenate([_clustered(group, components, floor, random) for group in groups])

    @cached_property
    def _rows(self) -> Floats:
        """[mixtures, components, 2 * size + 1]: takes `moments` to each component's weighted log density."""
        means, precisions = self.means.astype(np.float64), 1 / self.variances.astype(np.float64)
        constant = 0.5 * np.sum(np.log(precisions / (2 * np.pi)) - means**2 * precisions, axis=2)
        constant += np.log(self.weights, where=self.weights > 0, out=np.full(constant.shape, -1e30))
        return np.concatenate((means * precisions, -0.5 * precisions, constant[..., None]), axis=2, dtype=np.float32)

    @cached_property
    def _projection(self) -> Floats:
        return in_strips(self._rows.T.reshape(self._rows.shape[2], -1))

    def score(self, features: Floats) -> Floats:
        """Log densities: [frames, mixtures]."""
        return self.score_moments(moments(features))

    def score_moments(self, terms: Floats) -> Floats:
        return pooled(self.score_components(terms))

    def score_along(self, features: Floats, first: Ints, count: int) -> Floats:
        """[frames, count]: each frame's log densities in just the `count` mixtures from its own `first`."""
        if len(first) != len(features) or (len(first) and not 0 <= first.min() <= first.max() <= len(self) - count):
            raise ValueError("the path does not fit the features and mixtures")
        return pooled(_score_along(moments(features), self._rows, first, count))

    def score_components(self, terms: Floats) -> Floats:
        """Weighted log densities from `moments`: [frames, components, mixtures]."""
        return product(terms, self._projection, self.weights.size).reshape(len(terms), *self.weights.shape[::-1])


def pooled(components: Floats) -> Floats:
    """log sum exp over the middle axis."""
    if components.shape[1] == 1:
        return components[:, 0]
    best, shares = _below_best(components)
    totals = _summed(np.exp(shares, out=shares))  # numpy's exponential is vectorised, and numba's is not
    best += np.log(totals, out=totals)
    return best


class Statistics:
    """What one pass over the data tells about a bank of mixtures."""

    def __init__(self, mixtures: Mixtures) -> None:
        self.mixtures = mixtures
        self.sums: Doubles = np.zeros((*mixtures.weights.shape, 2 * mixtures.means.shape[2] + 1))  # of `moments`

    def add(self, features: Floats, posteriors: Floats, components: Floats | None = None) -> None:
        """`posteriors` is each frame's weight in each mixture: [frames, mixtures].

        Pass `components`, the frames' `score_components`, if they are at hand.
        """
        terms = moments(features)
        components = self.mixtures.score_components(terms) if components is None else components
        if posteriors.shape != (len(terms), len(self.sums)) or components.shape[::2] != posteriors.shape:
            raise ValueError("the posteriors do not fit the features and mixtures")
        _accumulate(terms, posteriors, components, self.sums)

    def update(self, floor: Floats | float, prior: Mixtures | None = None, relevance: float = 0.0) -> Mixtures:
        """The likeliest mixtures with no variance under `floor`. One that saw no frames stays as it was.

        With a `prior` of the same shape, each component also counts `relevance` frames drawn from the prior's.
        """
        old, size = self.mixtures, self.mixtures.means.shape[2]
        sums = self.sums.copy()
        if prior is not None:
            sums[..., :size] += relevance * prior.means
            sums[..., size:-1] += relevance * (prior.variances + prior.means.astype(np.float64) ** 2)
            sums[..., -1] += relevance
        counts = sums[..., -1:]
        averages = sums / np.maximum(counts, LEAST_COUNT)
        means = np.where(counts > LEAST_COUNT, averages[..., :size], old.means)
        variances = np.where(counts > LEAST_COUNT, np.maximum(averages[..., size:-1] - means**2, floor), old.variances)

        shares = self.sums[..., -1] + (0 if prior is None else relevance * prior.weights)
        totals = shares.sum(axis=1, keepdims=True)
        weights = np.where(totals > LEAST_COUNT, shares / np.maximum(totals, LEAST_COUNT), old.weights)
        weights = np.where(old.weights > 0, np.maximum(weights, LEAST_WEIGHT), 0)
        return Mixtures(weights.astype(np.float32), means.astype(np.float32), variances.astype(np.float32))


def _clustered(frames: Floats, components: int, floor: Floats | float, random: np.random.Generator) -> Mixtures:
    spread = np.maximum(frames.var(axis=0), floor)
    points = (frames - frames.mean(axis=0)) / np.sqrt(spread)
    centres = points[random.choice(len(points), components, replace=len(points) < components)]
    for _ in range(KMEANS_ROUNDS if components > 1 else 1):
        nearest = np.argmax(points @ centres.T - 0.5 * np.sum(centres**2, axis=1), axis=1)
        members = (nearest == np.arange(components)[:, None]).astype(np.float32)
        counts = members.sum(axis=1, keepdims=True)
        centres = np.where(counts > 0, members @ points / np.maximum(counts, 1), centres)
    # One frame's worth of the group's own spread keeps a tiny cluster from starting as a spike.
    variances = np.maximum(spread * (members @ (points - centres[nearest]) ** 2 + 1) / (counts + 1), floor)
    means = frames.mean(axis=0) + centres * np.sqrt(spread)
    return Mixtures(*(np.asarray(part[None], np.float32) for part in (counts[:, 0] / len(frames), means, variances)))


@kernel
def _moments(features: Floats) -> Floats:
    frames, size = features.shape
    terms = np.ones((frames, 2 * size + 1), np.float32)
    for t in range(frames):
        for i in range(size):
            terms[t, i] = features[t, i]
            terms[t, size + i] = features[t, i] * features[t, i]
    return terms


@kernel
def _score_along(terms: Floats, rows: Floats, first: Ints, count: int) -> Floats:
    scores = np.empty((len(terms), rows.shape[1], count), np.float32)
    for t in range(len(terms)):
        for m in range(count):
            for c in range(rows.shape[1]):
                total, row = np.float32(0), rows[first[t] + m, c]
                for i in range(len(row)):
                    total += terms[t, i] * row[i]
                scores[t, c, m] = total
    return scores


@kernel
def _below_best(components: Floats) -> tuple[Floats, Floats]:
    frames, count, mixtures = components.shape
    best, gaps = np.full((frames, mixtures), -np.inf, np.float32), np.empty(components.shape, np.float32)
    for t in range(frames):
        for c in range(count):
            for m in range(mixtures):
                best[t, m] = components[t, c, m] if components[t, c, m] > best[t, m] else best[t, m]
        for c in range(count):
            for m in range(mixtures):
                gap = components[t, c, m] - best[t, m]
                gaps[t, c, m] = gap if gap > np.float32(-50) else np.float32(-50)  # short of slow denormals
    return best, gaps


@kernel
def _summed(shares: Floats) -> Floats:
    frames, count, mixtures = shares.shape
    totals = np.zeros((frames, mixtures), np.float32)
    for t in range(frames):
        for c in range(count):
            for m in range(mixtures):
                totals[t, m] += shares[t, c, m]
    return totals


@kernel
def _accumulate(terms: Floats, posteriors: Floats, components: Floats, sums: Doubles) -> None:
    shares = np.empty(components.shape[1])
    for t in range(len(terms)):
        for m in range(len(sums)):
            if posteriors[t, m] > LEAST_POSTERIOR:
                best = components[t, :, m].max()
                for c in range(len(shares)):
                    shares[c] = np.exp(components[t, c, m] - best)
                scale = posteriors[t, m] / shares.sum()
                for c in range(len(shares)):
                    weight = shares[c] * scale
                    if weight > LEAST_POSTERIOR**2:
                        for i in range(terms.shape[1]):
                            sums[m, c, i] += weight * terms[t, i]
