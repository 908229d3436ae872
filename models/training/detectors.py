"""Choosing each detector's features, and training the whole codebook at once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.directed import master_features as master
from stentor.engine.directed.detectors import Detectors
from stentor.engine.directed.partition import GROUPS, STATISTICS, Pieces
from stentor.engine.kernels.logistic import sigmoid
from stentor.models.training_options import Design

TARGETED_INPUTS = 16
UNITS = 8
STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY = 300, 64, 0.02, 0.003
FEWEST_PIECES = 2  # of a style in a group, and of the other styles; with fewer, that detector abstains
RIDGE = 0.05  # of a feature's variance: a near copy of the chosen features adds nothing


def candidates(design: Design) -> np.ndarray:
    """The columns of `Pieces.statistics` that a design's detectors may read."""

    def statistics(features: np.ndarray, kinds: int) -> np.ndarray:
        return np.concatenate([features + kind * master.SIZE for kind in range(kinds)])

    if design == "untargeted":  # the 1999 paper's Table I: the neighbours give only means and deviations
        features = np.concatenate((master.C_MEL[:5], master.DC_MEL[:3], master.D2C_MEL[:3], master.AC_MEL[:3]))
        own, beside = np.append(statistics(features, 3), STATISTICS - 1), statistics(features, 2)
    else:
        features = np.concatenate((master.AC_MEL, master.ENERGY, master.PITCH, master.AREAS))
        own = np.append(statistics(features, 3), STATISTICS - 1)
        beside = own[: len(own) * (design == "tri-partition")]
    return np.concatenate((own, beside + STATISTICS, beside + 2 * STATISTICS))


def most_separable(covariance: Doubles, gap: Doubles, count: int) -> list[int]:
    """Greedily, the features that most widen the Mahalanobis distance between two classes with means `gap` apart."""
    covariance, chosen = covariance + RIDGE * np.eye(len(gap)), list[int]()
    for _ in range(count):
        gains = gap**2 / np.maximum(covariance.diagonal(), RIDGE)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        share = covariance[best] / covariance[best, best]
        gap, covariance = gap - share * gap[best], covariance - np.outer(share, covariance[best])
    return chosen


def train_detectors(utterances: Sequence[Pieces], styles: Ints, channels: int, design: Design) -> Detectors:
    """Each detector learns its style against the rest, from the pieces of its group, with the styles equally likely."""
    pieces = Pieces(*(np.concatenate(part) for part in zip(*utterances, strict=True)))
    labels = np.repeat(styles, [len(utterance.groups) for utterance in utterances])
    allowed, random = candidates(design), np.random.default_rng(0)
    size = len(allowed) if design == "untargeted" else TARGETED_INPUTS
    shape = len(GROUPS), channels
    chosen = np.tile(allowed[:size].astype(np.int32), (*shape, 1))
    centre, spread = np.zeros(chosen.shape, np.float32), np.ones(chosen.shape, np.float32)
    drawn, trained = np.zeros((STEPS, len(GROUPS), BATCH), int), np.zeros(shape, bool)
    for group in np.unique(pieces.groups):
        rows = np.flatnonzero(pieces.groups == group)
        counts = np.bincount(labels[rows], minlength=channels)
        trained[group] = np.minimum(counts, len(rows) - counts) >= FEWEST_PIECES
        chances = 1 / counts[labels[rows]]
        drawn[:, group] = random.choice(rows, (STEPS, BATCH), p=chances / chances.sum())
        values = pieces.statistics[np.ix_(rows, allowed)]
        means, deviations = values.mean(axis=0), values.std(axis=0) + 1e-4
        standard = (values - means) / deviations
        covariance = (standard.T @ standard).astype(np.float64) / len(rows)
        for style in np.flatnonzero(trained[group]):
            gap = standard[labels[rows] == style].mean(axis=0) - standard[labels[rows] != style].mean(axis=0)
            best = np.arange(size) if design == "untargeted" else np.array(most_separable(covariance, gap, size))
            chosen[group, style], centre[group, style], spread[group, style] = (
                allowed[best],
                means[best],
                deviations[best],
            )

    hidden = random.normal(0, size**-0.5, (*shape, size, UNITS)).astype(np.float32)
    zeros = (np.zeros(part, np.float32) for part in ((*shape, UNITS), (*shape, UNITS), shape))
    detectors = Detectors(chosen, centre, spread, hidden, *zeros)
    if trained.any():
        _descend(detectors, detectors.inputs(pieces), labels, drawn)
    return replace(detectors, output=detectors.output * trained[..., None], output_bias=detectors.output_bias * trained)


def _descend(detectors: Detectors, inputs: Floats, labels: np.ndarray, drawn: np.ndarray) -> None:
    """Adam on the cross-entropy, in place. `drawn` is [steps, groups, batch]: rows of `inputs`."""
    parameters = detectors.hidden, detectors.hidden_bias, detectors.output, detectors.output_bias
    hidden, hidden_bias, output, output_bias = parameters
    means, squares = ([np.zeros_like(part) for part in parameters] for _ in range(2))
    channels = inputs.shape[1]
    prior = np.float32(-np.log(channels - 1))  # left out of the bias, so that 0 means no evidence
    for step, rows in enumerate(drawn, 1):
        batch = inputs[rows].swapaxes(1, 2)  # [groups, styles, batch, inputs]
        units = np.tanh(batch @ hidden + hidden_bias[:, :, None])
        odds = (units @ output[..., None])[..., 0] + output_bias[..., None] + prior
        errors = (sigmoid(odds) - (labels[rows][:, None] == np.arange(channels)[:, None])) / BATCH
        back = errors[..., None] * output[:, :, None] * (1 - units**2)
        gradients = (
            batch.swapaxes(2, 3) @ back + WEIGHT_DECAY * hidden,
            back.sum(axis=2),
            (errors[:, :, None] @ units)[:, :, 0] + WEIGHT_DECAY * output,
            errors.sum(axis=2),
        )
        rate = LEARNING_RATE * (1 - step / len(drawn)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for part, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            part -= rate * mean / (np.sqrt(square) + 1e-6)
