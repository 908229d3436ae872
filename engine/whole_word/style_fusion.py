"""An utterance's style, from its channels' scores and a summary of its delivery."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.features.cepstra import FeatureSet
from stentor.engine.hmm.gaussians import Mixtures
from stentor.engine.kernels.logistic import softmax

LARGEST_DEVIATION = 4.0  # a statistic far outside the training data's range says no more than one at its edge


class Evidence(NamedTuple):
    channels: Doubles  # [sources, styles]: mean log scores for a frame, less their mean over the styles
    summary: Doubles


@dataclass(frozen=True, eq=False)
class StyleFusion:
    """probabilities = softmax(trust @ channels + standardised summary @ weights + bias)."""

    trust: Floats  # [sources]
    centre: Floats  # [statistics]
    spread: Floats  # [statistics]
    weights: Floats  # [statistics, styles]
    bias: Floats  # [styles]

    def probabilities(self, evidence: Evidence) -> Doubles:
        standard = standardised(evidence.summary, self.centre, self.spread)
        return softmax(self.trust @ evidence.channels + standard @ self.weights + self.bias)


def standardised(summary: Doubles, centre: Floats, spread: Floats) -> Doubles:
    return np.clip((summary - centre) / spread, -LARGEST_DEVIATION, LARGEST_DEVIATION)


def free_evidence(features: Floats, layout: FeatureSet, fillers: Floats) -> Evidence:
    """What any speech tells, whatever its words. `fillers` holds each frame's score in each style."""
    weights = _loudness(features, layout)
    summary = [_mean_and_spread(features, weights)]
    if layout.pitches:
        pitch, voicing = features[:, -3], features[:, -1]
        voiced = pitch[voicing >= np.median(voicing)]
        summary.append(np.percentile(voiced, [10, 50, 90]))
    return Evidence(_centred(fillers)[None], np.concatenate(summary))


def word_evidence(
    free: Evidence, features: Floats, layout: FeatureSet, states: Ints, channels: Mixtures, typical: Mixtures
) -> Evidence:
    """Adds what a path through the words' `states` tells.

    `typical` has one Gaussian for each state, over all styles. Departures from it do not depend on the words.
    """
    styles = free.channels.shape[1]
    scores = _centred(channels.score_along(features, states * styles, styles))
    departures = (features - typical.means[states, 0]) / np.sqrt(typical.variances[states, 0])
    stays = np.diff(np.flatnonzero(np.diff(states, prepend=-1, append=-1)))
    tempo = [np.log(stays.mean()), np.log(stays).mean(), np.log(stays).std()]
    summary = free.summary, _mean_and_spread(departures, _loudness(features, layout)), tempo
    return Evidence(np.vstack((free.channels, scores)), np.concatenate(summary))


def summary_sizes(layout: FeatureSet) -> tuple[int, int]:
    """Of `free_evidence` and of `word_evidence`."""
    free = 2 * sum(layout) + (3 if layout.pitches else 0)
    return free, free + 2 * sum(layout) + 3


def _centred(scores: Floats) -> Doubles:
    means: Doubles = scores.mean(axis=0, dtype=np.float64)
    return means - float(means.mean())


def _loudness(features: Floats, layout: FeatureSet) -> Doubles:
    """Weights that sum to 1 and favour the frames that stand clear of the room's noise."""
    energy = features[:, sum(layout[:4])] if layout.energies else np.zeros(len(features))
    weights: Doubles = np.exp(0.5 * energy, dtype=np.float64)
    return weights / float(weights.sum())


def _mean_and_spread(values: Floats, weights: Doubles) -> Doubles:
    mean = weights @ values
    return np.concatenate((mean, 0.5 * np.log(weights @ (values - mean) ** 2 + 1e-6)))
