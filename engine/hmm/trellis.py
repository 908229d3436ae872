"""Offline Viterbi and forward-backward for any first-order HMM, given as a list of arcs.

N-channel chains fit directly, and so does an HMM of any order once its states are tuples of states.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.kernels.jit import kernel

NEGLIGIBLE = 30.0  # nats: forward-backward drops a state whose prospects are this far behind the best
LARGEST_EXPONENT = 600.0


class Alignment(NamedTuple):
    score: float  # -inf if no path fits, and then every state is -1
    states: Ints  # [frames]


class Posteriors(NamedTuple):
    likelihood: float  # log; -inf if no path fits, and then all the rest is zero
    emissions: Floats  # [frames, columns of the scores]: the probability that each was the one emitted
    arcs: Doubles  # expected uses of each arc, in the order given
    starts: Doubles  # [states]
    ends: Doubles  # [states]


class Trellis:
    """Arc k leads from state sources[k] to targets[k]. State s emits column emits[s] of the scores (default: s).

    `weights`, `start` and `end` are logarithms, -inf where forbidden; by default a path may end anywhere. A path scores
    start[s_0] + sum_t scores[t, emits[s_t]] + sum_t weight(s_t, s_t+1) + end[s_last].
    """

    def __init__(
        self,
        sources: ArrayLike,
        targets: ArrayLike,
        weights: ArrayLike,
        start: ArrayLike,
        end: ArrayLike | None = None,
        emits: ArrayLike | None = None,
    ) -> None:
        self._start = np.array(start, np.float64)
        states = len(self._start)
        self._end = np.zeros(states) if end is None else np.array(end, np.float64)
        self.emits = np.arange(states, dtype=np.int32) if emits is None else np.array(emits, np.int32)
        arcs = np.array([sources, targets], np.int32)
        if arcs.shape[1:] != np.shape(weights) or not len(self._end) == len(self.emits) == states:
            raise ValueError("the trellis's arrays differ in length")
        if (arcs < 0).any() or (arcs >= states).any() or (self.emits < 0).any():
            raise ValueError("the trellis names a state or emission that does not exist")
        self._order = np.argsort(arcs[0], kind="stable")
        self._first = np.searchsorted(arcs[0, self._order], np.arange(states + 1)).astype(np.uint32)
        self._targets = arcs[1, self._order].astype(np.uint32)  # unsigned, so numba does not test for wrap-around
        self._weights = np.asarray(weights, np.float64)[self._order]
        self._probabilities = np.exp(self._weights)

    def viterbi(self, scores: Floats) -> Alignment:
        """The best path for `scores`, which are log densities: [frames, columns]."""
        ahead = self._prospects(scores)
        score = float(np.max(self._start + ahead[0])) if len(ahead) else -np.inf
        if not score > -np.inf:
            return Alignment(-np.inf, np.full(len(scores), -1, np.int32))
        return Alignment(score, _best_path(self._first, self._targets, self._weights, self._start, ahead))

    def forward_backward(self, scores: Floats) -> Posteriors:
        ahead = self._prospects(scores)
        emissions, counts = np.zeros(scores.shape, np.float32), np.zeros(len(self._order))
        if not len(ahead) or not np.max(self._start + ahead[0]) > -np.inf:
            return Posteriors(-np.inf, emissions, counts, np.zeros_like(self._start), np.zeros_like(self._start))
        arcs = self._first, self._targets, self._probabilities
        likelihood, leaving, arriving, ends = _forward(*arcs, self._start, self.emits, scores, ahead)
        counts[self._order], starts = _backward(*arcs, self.emits, leaving, arriving, ends, emissions)
        return Posteriors(likelihood, emissions, counts, starts, ends)

    def _prospects(self, scores: Floats) -> Doubles:
        if scores.shape[1] <= self.emits.max():
            raise ValueError("the scores have too few columns for this trellis")
        return _best_completions(self._first, self._targets, self._weights, self._end, self.emits, scores)


Indices = np.typing.NDArray[np.uint32]


@kernel
def _best_completions(
    first: Indices, targets: Indices, weights: Doubles, end: Doubles, emits: Ints, scores: Floats
) -> Doubles:
    """[frames, states]: the best score from a state to the end, with that frame's emission."""
    frames, states = len(scores), len(end)
    ahead = np.empty((frames, states))
    for t in range(frames - 1, -1, -1):
        for state in range(states):
            best = end[state]
            if t < frames - 1:
                best = -np.inf
                for arc in range(first[state], first[state + 1]):
                    score = weights[arc] + ahead[t + 1, targets[arc]]
                    best = score if score > best else best
            ahead[t, state] = best + scores[t, emits[state]]
    return ahead


@kernel
def _best_path(first: Indices, targets: Indices, weights: Doubles, start: Doubles, ahead: Doubles) -> Ints:
    path = np.zeros(len(ahead), np.int32)
    path[0] = np.argmax(start + ahead[0])
    for t in range(1, len(ahead)):
        best = -np.inf
        for arc in range(first[path[t - 1]], first[path[t - 1] + 1]):
            score = weights[arc] + ahead[t, targets[arc]]
            if score > best:
                best, path[t] = score, targets[arc]
    return path


@kernel
def _forward(
    first: Indices,
    targets: Indices,
    probabilities: Doubles,
    start: Doubles,
    emits: Ints,
    scores: Floats,
    ahead: Doubles,
) -> tuple[float, Doubles, Doubles, Doubles]:
    """The likelihood; the forward mass after and before each frame's emission; and the last frame's posteriors.

    Each frame is scaled by the state with the best prospects. The usual scale, the best state so far, lets the only
    paths that can reach the end underflow.
    """
    frames, states = ahead.shape
    leaving, arriving = np.zeros((frames, states)), np.zeros((frames, states))
    entry, scale = start.copy(), 0.0
    for t in range(frames - 1):
        leader = np.argmax(entry + ahead[t])
        cutoff = entry[leader] + ahead[t, leader] - NEGLIGIBLE
        step = entry[leader] + scores[t, emits[leader]]
        scale += step
        for state in range(states):
            if entry[state] + ahead[t, state] > cutoff:
                mass = np.exp(min(entry[state] + scores[t, emits[state]] - step, LARGEST_EXPONENT))
                leaving[t, state] = mass
                for arc in range(first[state], first[state + 1]):
                    arriving[t + 1, targets[arc]] += mass * probabilities[arc]
        for state in range(states):
            entry[state] = np.log(arriving[t + 1, state]) if arriving[t + 1, state] > 1e-290 else -np.inf
    last = entry + ahead[frames - 1]
    ends = np.exp(last - last.max())
    return scale + last.max() + np.log(ends.sum()), leaving, arriving, ends / ends.sum()


@kernel
def _backward(
    first: Indices,
    targets: Indices,
    probabilities: Doubles,
    emits: Ints,
    leaving: Doubles,
    arriving: Doubles,
    ends: Doubles,
    emissions: Floats,
) -> tuple[Doubles, Doubles]:
    """Shares each state's posterior among the arcs that led to it. Fills `emissions`; returns arcs and starts."""
    counts, posterior, share = np.zeros(len(targets)), ends.copy(), np.zeros(len(ends))
    for t in range(len(leaving) - 1, -1, -1):
        for state in range(len(ends)):
            if leaving[t, state] > 0:
                for arc in range(first[state], first[state + 1]):
                    used = leaving[t, state] * probabilities[arc] * share[targets[arc]]
                    counts[arc] += used
                    posterior[state] += used
        for state in range(len(ends)):
            share[state] = 0.0
            if posterior[state] > 1e-20:  # smaller ones would turn into slow denormal floats
                emissions[t, emits[state]] += posterior[state]
                share[state] = posterior[state] / arriving[t, state]
            if t:
                posterior[state] = 0.0
    return counts, posterior
