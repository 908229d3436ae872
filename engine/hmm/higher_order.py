"""HMMs of any order: the next state depends on the last `order` states.

Such an HMM is a first-order one whose states are tuples of states, so the extended Viterbi and Baum-Welch algorithms
are `Trellis` run over the tuples that the topology can reach:

    delta_t(j, k, w) = max_i delta_t-1(i, j, k) a_ijkw b_w(o_t)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stentor.engine.arrays import Doubles, Flags, Floats
from stentor.engine.hmm.gaussians import Mixtures, Statistics
from stentor.engine.hmm.trellis import Alignment, Trellis


class Histories:
    """The tuples of `order` states that a path can end in, and the transitions between them.

    `allowed` is [states + 1, states]: the transitions from each state, then the states in which a path may begin.
    A table of transitions is [states + 1] * order + [states], oldest state first; the extra index stands for the time
    before the first frame, so the first frames have distributions of their own, and every frame emits.
    """

    def __init__(self, allowed: Flags, order: int) -> None:
        self.allowed, states = allowed, allowed.shape[1]
        self.shape = (*[states + 1] * order, states)
        tuples = [(states,) * order]
        numbers, arcs = {tuples[0]: 0}, []
        for source, history in enumerate(tuples):
            for state in np.flatnonzero(allowed[history[-1]]).tolist():
                following = (*history[1:], state)
                if following not in numbers:
                    numbers[following] = len(tuples)
                    tuples.append(following)
                arcs.append((source, numbers[following], np.ravel_multi_index((*history, state), self.shape)))
        # The empty history emits nothing: its arcs become the trellis's start, and the rest are renumbered.
        sources, targets, cells = np.array(arcs).T
        self._openings, self._cells = cells[sources == 0], cells[sources > 0]
        self._arcs = sources[sources > 0] - 1, targets[sources > 0] - 1
        self._emits = [history[-1] for history in tuples[1:]]

    def uniform(self) -> Doubles:
        return np.broadcast_to(self.allowed / self.allowed.sum(axis=1, keepdims=True), self.shape).copy()

    def trellis(self, transitions: Doubles) -> Trellis:
        logs = np.log(transitions.ravel(), where=transitions.ravel() > 0, out=np.full(transitions.size, -np.inf))
        start = np.full(len(self._emits), -np.inf)
        start[: len(self._openings)] = logs[self._openings]
        return Trellis(*self._arcs, logs[self._cells], start, emits=self._emits)

    def counts(self, starts: Doubles, arcs: Doubles) -> Doubles:
        """A trellis's expected starts and arcs, as a table of transitions."""
        table = np.zeros(self.shape)
        table.flat[self._openings], table.flat[self._cells] = starts[: len(self._openings)], arcs
        return table

    def estimate(self, counts: Doubles, smoothing: float) -> Doubles:
        """Each history also counts `smoothing` transitions drawn from the estimate of one order less."""
        transitions = self.allowed / self.allowed.sum(axis=1, keepdims=True)
        for forgotten in range(counts.ndim - 2, -1, -1):
            seen = counts.sum(axis=tuple(range(forgotten))) + max(smoothing, 1e-12) * transitions
            transitions = seen / seen.sum(axis=-1, keepdims=True)
        return np.asarray(transitions)


@dataclass(frozen=True, eq=False)
class HigherOrderHmm:
    histories: Histories
    transitions: Doubles  # probabilities, in the shape of `histories`
    mixtures: Mixtures  # one for each state

    @cached_property
    def trellis(self) -> Trellis:
        return self.histories.trellis(self.transitions)

    def viterbi(self, features: Floats) -> Alignment:
        """The best path's log probability, and its states."""
        score, tuples = self.trellis.viterbi(self.mixtures.score(features))
        return Alignment(score, np.where(tuples < 0, -1, self.trellis.emits[tuples]))

    def reestimate(
        self, sequences: Sequence[Floats], floor: Floats | float, smoothing: float = 0.0
    ) -> tuple["HigherOrderHmm", float]:
        """One round of Baum-Welch: the next model, and this one's log likelihood. `floor` is the least variance."""
        statistics, counts, likelihood = Statistics(self.mixtures), np.zeros(self.histories.shape), 0.0
        for features in sequences:
            posteriors = self.trellis.forward_backward(self.mixtures.score(features))
            statistics.add(features, posteriors.emissions)
            counts += self.histories.counts(posteriors.starts, posteriors.arcs)
            likelihood += posteriors.likelihood
        transitions = self.histories.estimate(counts, smoothing)
        return HigherOrderHmm(self.histories, transitions, statistics.update(floor)), likelihood
