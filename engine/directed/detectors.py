"""The 1996 paper's stress classifier: a codebook of small neural detectors, one for each phone group and style."""

from dataclasses import dataclass

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.directed.partition import Partitioner, Pieces
from stentor.engine.whole_word.style_fusion import LARGEST_DEVIATION, Evidence, StyleFusion


@dataclass(frozen=True, eq=False)
class Detectors:
    """log odds = tanh(inputs @ hidden + hidden_bias) @ output + output_bias. All but `chosen` are float32."""

    chosen: Ints  # [groups, styles, inputs]: columns of `Pieces.statistics`
    centre: Floats  # [groups, styles, inputs]
    spread: Floats  # [groups, styles, inputs]
    hidden: Floats  # [groups, styles, inputs, units]
    hidden_bias: Floats  # [groups, styles, units]
    output: Floats  # [groups, styles, units]
    output_bias: Floats  # [groups, styles]

    def inputs(self, pieces: Pieces) -> Floats:
        """[pieces, styles, inputs], standardised."""
        groups = pieces.groups
        values = pieces.statistics[np.arange(len(groups))[:, None, None], self.chosen[groups]]
        return np.clip((values - self.centre[groups]) / self.spread[groups], -LARGEST_DEVIATION, LARGEST_DEVIATION)

    def evidence(self, pieces: Pieces) -> Evidence:
        """The stress score vector: each style's log odds, averaged over the pieces."""
        groups = pieces.groups
        units = np.tanh(np.einsum("psi,psiu->psu", self.inputs(pieces), self.hidden[groups]) + self.hidden_bias[groups])
        odds = np.sum(units * self.output[groups], axis=2) + self.output_bias[groups]
        return Evidence(odds.sum(axis=0, dtype=np.float64)[None] / max(len(groups), 1), np.zeros(0))


@dataclass(frozen=True, eq=False)
class StressClassifier:
    partitioner: Partitioner
    detectors: Detectors
    calibration: StyleFusion  # one scale, and a bias for each style

    def probabilities(self, frames: Floats) -> Doubles:
        """From an utterance's `MasterFrontEnd` rows."""
        return self.classify(self.partitioner.pieces(frames))

    def classify(self, pieces: Pieces) -> Doubles:
        return self.calibration.probabilities(self.detectors.evidence(pieces))
