"""The 1999 paper's training phases, for one word."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stentor.engine.arrays import Floats, Ints
from stentor.engine.features.cepstra import FeatureSet
from stentor.engine.hmm.gaussians import Mixtures, Statistics
from stentor.models.data.tokens import Token
from stentor.models.training.chains import Chain, Counts

FRAMES_PER_STATE = 3.3  # 15 states for the paper's half-second words
FEWEST_STATES, MOST_STATES = 3, 200
VARIANCE_FLOOR = 0.02  # of the variance of all speech
VARIANCE_PRIOR = 0.7  # likewise
LEAST_PITCH_VARIANCE = 0.25  # octaves squared: a shriek or an unheard voice must not cost a word
VARIANCE_RELEVANCE = 60.0  # frames
STYLE_RELEVANCE = 16.0  # frames of the all-style model that each style's own frames are added to
FIRST_CROSSING = 0.1
LOCATING_ROUNDS, POOLED_ROUNDS, STYLE_ROUNDS, TRANSITION_ROUNDS, REFINING_ROUNDS = 4, 4, 2, 2, 2
OUTLIER_DEVIATIONS = 3.0


@dataclass(frozen=True, eq=False)
class Smoothing:
    """Keeps the Gaussians of thinly trained states as wide as speech really varies."""

    variance: Floats  # of all the speech
    floor: Floats

    @classmethod
    def of(cls, tokens: Sequence[Token], layout: FeatureSet) -> Self:
        variance = np.concatenate([token.speech for token in tokens]).var(axis=0) + np.float32(1e-3)
        floor = VARIANCE_FLOOR * variance
        if layout.pitches:
            floor[-layout.pitches] = LEAST_PITCH_VARIANCE
        return cls(variance, floor)

    def update(self, statistics: Statistics) -> Mixtures:
        own = statistics.update(self.floor)
        wide = replace(own, variances=np.broadcast_to(VARIANCE_PRIOR * self.variance, own.means.shape))
        return statistics.update(self.floor, wide, VARIANCE_RELEVANCE)

    def adapt(self, statistics: Statistics, prior: Mixtures) -> Mixtures:
        return statistics.update(self.floor, prior, STYLE_RELEVANCE)


def state_count(tokens: Sequence[Token]) -> int:
    """Follows the word's length. A state takes at least a frame, so quick sayings of the word limit it."""
    lengths = [len(token.speech) for token in tokens]
    count = min(float(np.median(lengths)) / FRAMES_PER_STATE, 0.8 * float(np.percentile(lengths, 10)))
    return int(np.clip(round(count), FEWEST_STATES, MOST_STATES))


def locate(
    tokens: Sequence[Token], states: int, silence: Mixtures, smoothing: Smoothing
) -> tuple[list[Token], list[Ints]]:
    """Segmental k-means from an even cut: where the word lies in each token, and the state of each of its frames."""
    tokens = [token for token in tokens if len(token.features) >= states]
    silences = [silence.score(token.features) for token in tokens]
    paths = [(np.arange(n) * states // n).astype(np.int32) for n in (len(token.speech) for token in tokens)]
    for _ in range(LOCATING_ROUNDS):
        chain = Chain.plain(typical_states(tokens, paths, states, smoothing), np.mean([*map(len, paths)]) / states)
        trellis = chain.amid_silence()
        for index, (token, quiet) in enumerate(zip(tokens, silences, strict=True)):
            path = trellis.viterbi(np.hstack((chain.mixtures.score(token.features), quiet))).states
            first, last = np.flatnonzero(path < states)[[0, -1]].tolist()
            tokens[index], paths[index] = replace(token, first=first, stop=last + 1), path[first : last + 1]
    return tokens, paths


def typical_states(tokens: Sequence[Token], paths: Sequence[Ints], states: int, smoothing: Smoothing) -> Mixtures:
    """One Gaussian for each state, from the frames that the paths give it."""
    frames, path = np.concatenate([token.speech for token in tokens]), np.concatenate(paths)
    statistics = Statistics(Mixtures.from_kmeans([frames], 1, smoothing.floor)[np.zeros(states, int)])
    statistics.add(frames, np.eye(states, dtype=np.float32)[path])
    return smoothing.update(statistics)


def train_pooled(
    tokens: Sequence[Token], paths: Sequence[Ints], components: int, filler: Mixtures, smoothing: Smoothing
) -> tuple[Chain, list[Token]]:
    """One channel for all styles, from a k-means start, and the tokens that are not outliers."""
    frames, path = np.concatenate([token.features for token in tokens]), np.concatenate(paths)
    groups = [frames[path == state] for state in range(path.max() + 1)]
    start = Mixtures.from_kmeans(groups, components, 0.3 * smoothing.variance)
    chain, kept = Chain.plain(start, len(frames) / len(tokens) / len(groups)), list(tokens)
    for round_ in range(POOLED_ROUNDS):
        counts = Counts(chain, kept)
        chain = Chain(smoothing.update(counts.statistics), counts.updated_transitions())
        if round_ == 1:
            gains = [
                (likelihood - filler.score(token.features).sum()) / len(token.features)
                for token, likelihood in zip(kept, counts.likelihoods, strict=True)
            ]
            kept = [token for token, outlier in zip(kept, outliers(np.array(gains)), strict=True) if not outlier]
    return chain, kept


def outliers(gains: np.typing.NDArray[np.floating]) -> np.typing.NDArray[np.bool_]:
    """Selective training, on each token's gain: its log score a frame, less the filler's.

    An outlier gains under half the mean, as in the paper, and also lies far under the median.
    """
    median = np.median(gains)
    deviation = 1.4826 * np.median(np.abs(gains - median))
    return np.asarray((gains < gains.mean() / 2) & (gains < median - OUTLIER_DEVIATIONS * deviation))


def phase_one(
    pooled: Chain, tokens: Sequence[Token], channels: int, folds: int, smoothing: Smoothing
) -> tuple[list[Chain], list[Mixtures]]:
    """A one-channel model for each style, and for each fold all their Gaussians as trained without that fold.

    Each starts from the all-style model, so that state i means the same sound in every channel.
    """
    chains, held_out = [], []
    for channel in range(channels):
        chain, own = pooled, [token for token in tokens if token.channel == channel]
        for _ in range(STYLE_ROUNDS - 1):
            counts = Counts(chain, own)
            chain = Chain(smoothing.adapt(counts.statistics, pooled.mixtures), counts.updated_transitions())
        parts = [Counts(chain, [token for token in own if token.fold == fold]) for fold in range(folds)]
        counts = Counts(chain, [])
        counts.transitions = np.sum([part.transitions for part in parts], axis=0)
        whole, without = adapted([part.statistics for part in parts], pooled.mixtures, smoothing)
        chains.append(Chain(whole, counts.updated_transitions()))
        held_out.append([Chain(mixtures, chain.transitions) for mixtures in without])
    return chains, [Chain.side_by_side(fold, 0).mixtures for fold in zip(*held_out, strict=True)]


def adapted(folds: Sequence[Statistics], prior: Mixtures, smoothing: Smoothing) -> tuple[Mixtures, list[Mixtures]]:
    """The prior adapted to every fold, and to all but each one."""

    def to(chosen: Sequence[Statistics]) -> Mixtures:
        total = Statistics(prior)
        for part in chosen:
            total.sums += part.sums
        return smoothing.adapt(total, prior)

    return to(folds), [to([other for other in folds if other is not fold]) for fold in folds]


def phase_two(chains: Sequence[Chain], tokens: Sequence[Token]) -> Chain:
    """The styles' models as the channels of one, with only its transitions trained, on every style's tokens."""
    chain = Chain.side_by_side(chains, FIRST_CROSSING)
    for _ in range(TRANSITION_ROUNDS):
        chain = Chain(chain.mixtures, Counts(chain, tokens, emissions=False).updated_transitions())
    return chain


def phase_three(chain: Chain, pooled: Chain, tokens: Sequence[Token], smoothing: Smoothing) -> Chain:
    """Means, variances and transitions refined together."""
    prior = Chain.side_by_side([pooled] * chain.transitions.shape[2], 0).mixtures
    for _ in range(REFINING_ROUNDS):
        counts = Counts(chain, tokens)
        chain = Chain(smoothing.adapt(counts.statistics, prior), counts.updated_transitions())
    return chain
