"""One word's left-to-right N-channel HMM, and its Baum-Welch re-estimation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.decoder.topology import LEAVE
from stentor.engine.hmm.gaussians import Mixtures, Statistics, moments, pooled
from stentor.engine.hmm.trellis import Trellis
from stentor.models.data.tokens import Token

PRIOR_MOVES = 4.0  # each state's transitions also count this many drawn from the word's average


@dataclass(frozen=True, eq=False)
class Chain:
    mixtures: Mixtures  # row state * channels + channel
    transitions: Doubles  # [states, STAY or LEAVE, channel now, channel next]: probabilities

    @classmethod
    def plain(cls, mixtures: Mixtures, frames_per_state: float) -> Self:
        """One channel."""
        leave = 1 / max(frames_per_state, 1.5)
        return cls(mixtures, np.tile(np.reshape([1 - leave, leave], (2, 1, 1)), (len(mixtures), 1, 1, 1)))

    @classmethod
    def side_by_side(cls, chains: Sequence["Chain"], crossing: float) -> Self:
        """One-channel chains as the channels of one, which changes channel with probability `crossing` a frame."""
        channels, states = len(chains), len(chains[0].transitions)
        by_state = np.arange(channels * states).reshape(channels, states).T.ravel()
        change = (1 - crossing) * np.eye(channels) + crossing / channels
        transitions = np.concatenate([chain.transitions for chain in chains], axis=2) * change
        return cls(Mixtures.concatenate([chain.mixtures for chain in chains])[by_state], transitions)

    @cached_property
    def log_transitions(self) -> Doubles:
        return np.log(self.transitions, where=self.transitions > 0, out=np.full(self.transitions.shape, -np.inf))

    @cached_property
    def arcs(self) -> np.typing.NDArray[np.bool_]:
        """Which transitions stay inside the word."""
        inside = self.transitions > 0
        inside[-1, LEAVE] = False
        return inside

    @cached_property
    def trellis(self) -> Trellis:
        """From the first state to the last, starting and ending in any channel."""
        exits = self._exits()
        start, end = np.full((2, len(self.mixtures)), -np.inf)
        start[: len(exits)], end[-len(exits) :] = 0, exits
        return Trellis(*self._arc_ends(), self.log_transitions[self.arcs], start, end)

    def amid_silence(self) -> Trellis:
        """The word between two optional silences, which are the last two states and emit the scores' last column."""
        (sources, targets), exits, size = self._arc_ends(), self._exits(), len(self.mixtures)
        first, before, after = np.arange(len(exits)), size, size + 1
        last = first + size - len(exits)
        start, end = np.full((2, size + 2), -np.inf)
        start[first] = start[before] = end[after] = 0
        end[last] = exits
        return Trellis(
            np.concatenate((sources, np.full_like(first, before), last, [before, after])),
            np.concatenate((targets, first, np.full_like(last, after), [before, after])),
            np.concatenate((self.log_transitions[self.arcs], np.zeros_like(exits), exits, [0, 0])),
            start,
            end,
            np.minimum(np.arange(size + 2), size),
        )

    def _arc_ends(self) -> tuple[np.ndarray, np.ndarray]:
        channels = self.transitions.shape[2]
        state, move, now, after = np.nonzero(self.arcs)
        return state * channels + now, (state + (move == LEAVE)) * channels + after

    def _exits(self) -> Doubles:
        return np.asarray(np.log(self.transitions[-1, LEAVE].sum(axis=1)))


class Counts:
    """The expectation step: what some tokens tell about a chain."""

    def __init__(self, chain: Chain, tokens: Sequence[Token], emissions: bool = True) -> None:
        self.chain, self.statistics = chain, Statistics(chain.mixtures)
        self.transitions, self.likelihoods = np.zeros(chain.transitions.shape), np.empty(len(tokens))
        arcs, ends = np.zeros(chain.arcs.sum()), np.zeros(len(chain.mixtures))
        for index, token in enumerate(tokens):
            components = chain.mixtures.score_components(moments(token.features))
            posteriors = chain.trellis.forward_backward(pooled(components))
            self.likelihoods[index] = posteriors.likelihood
            arcs += posteriors.arcs
            ends += posteriors.ends
            if emissions:
                weighted: Floats = posteriors.emissions * token.weights[:, None]
                self.statistics.add(token.features, weighted, components)
        self.transitions[chain.arcs] = arcs
        exits = chain.transitions[-1, LEAVE]
        self.transitions[-1, LEAVE] = ends[-len(exits) :, None] * exits / exits.sum(axis=1, keepdims=True)

    def updated_transitions(self, prior: float = PRIOR_MOVES) -> Doubles:
        """The maximisation step for the transitions. A move that was allowed stays so."""
        average = self.transitions.sum(axis=0) + self.chain.transitions.mean(axis=0)
        counts = (
            self.transitions + prior * average / average.sum(axis=(0, 2), keepdims=True) + 1e-9 * self.chain.transitions
        )
        return np.asarray(counts / counts.sum(axis=(1, 3), keepdims=True))
