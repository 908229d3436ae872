"""Cuts speech into broad phone groups, with one small HMM for each, and sums up each piece."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Floats, Ints
from stentor.engine.directed import master_features as master
from stentor.engine.hmm.gaussians import Mixtures
from stentor.engine.hmm.trellis import Trellis

# The paper counts eight groups and lists seven: it leaves out the stops.
GROUPS = {
    "silence": "",
    "fricatives": "DH F HH S SH TH V Z ZH",
    "vowels": "AA AE AH AO EH ER IH IY UH UW",
    "affricates": "CH JH",
    "nasals": "M N NG",
    "semi-vowels": "L R W Y",
    "diphthongs": "AW AY EY OW OY",
    "stops": "B D G K P T",
}
SILENT = 0
STATES, COMPONENTS = 5, 2
COLUMNS = np.concatenate((master.C_MEL, master.DC_MEL, master.ENERGY, master.PITCH[-1:]))  # what the HMMs hear
STATISTICS = 3 * master.SIZE + 1  # of one piece: means, deviations, slopes, and the log of its length


class Pieces(NamedTuple):
    """The partitions of an utterance that hold speech."""

    groups: Ints  # [pieces]
    statistics: Floats  # [pieces, 3 * STATISTICS]: its own, then those of the pieces before and after it


@dataclass(frozen=True, eq=False)
class Partitioner:
    states: Mixtures  # row group * STATES + state
    stays: Floats  # [groups * STATES]: the probability of staying
    follows: Floats  # [groups, groups]: the probability of the next group

    @cached_property
    def _trellis(self) -> Trellis:
        every = np.arange(len(self.stays))
        transitions, inner = np.diag(self.stays), every[every % STATES < STATES - 1]
        transitions[inner, inner + 1] = 1 - self.stays[inner]
        transitions[STATES - 1 :: STATES, ::STATES] = (1 - self.stays[STATES - 1 :: STATES, None]) * self.follows
        sources, targets = np.nonzero(transitions)
        return Trellis(sources, targets, np.log(transitions[sources, targets]), np.zeros(len(every)))

    def pieces(self, frames: Floats) -> Pieces:
        """`frames` are `MasterFrontEnd` rows, at least one. A piece beside a pause or an end is its own neighbour."""
        scores = self.states.score(frames[:, COLUMNS])
        path = self._trellis.viterbi(scores).states
        if (path // STATES == SILENT).all():  # it is known to be speech, however little it sounds like the labels
            scores[:, SILENT * STATES : (SILENT + 1) * STATES] = -np.inf
            path = self._trellis.viterbi(scores).states
        starts = np.flatnonzero(np.append(True, (path[1:] % STATES == 0) & (path[1:] != path[:-1])))
        groups, own = path[starts] // STATES, piece_statistics(frames, starts)
        spoken = np.flatnonzero(groups != SILENT)
        before, after = (np.where(np.isin(spoken + step, spoken), spoken + step, spoken) for step in (-1, 1))
        return Pieces(groups[spoken], np.hstack((own[spoken], own[before], own[after])))


def piece_statistics(frames: Floats, starts: np.ndarray) -> Floats:
    """[pieces, STATISTICS], for pieces that run from each start to the next. A slope is the change in a frame."""
    lengths = np.diff(starts, append=len(frames))
    means = np.add.reduceat(frames, starts) / lengths[:, None]
    departures = frames - np.repeat(means, lengths, axis=0)
    time = (np.arange(len(frames)) - np.repeat(starts + (lengths - 1) / 2, lengths))[:, None]
    deviations = np.sqrt(np.add.reduceat(departures**2, starts) / lengths[:, None])
    slopes = np.add.reduceat(departures * time, starts) / np.maximum(np.add.reduceat(time**2, starts), 1e-9)
    return np.column_stack((means, deviations, slopes, np.log(lengths))).astype(np.float32)
