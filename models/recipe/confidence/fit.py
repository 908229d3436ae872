"""Fitting a confidence network."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize

from stentor.engine.arrays import Doubles
from stentor.engine.kernels.logistic import sigmoid
from stentor.engine.neural.confidence import ConfidenceNetwork
from stentor.models.recipe.confidence.outcomes import Candidate

WIDTH = 12
DECAY = 3.0


def fit(candidates: Sequence[Candidate]) -> ConfidenceNetwork:
    """Cross-entropy with weight decay. An utterance's words together weigh half as much as it does."""
    features = np.concatenate([candidate.features for candidate in candidates])
    labels = [candidate.right for candidate in candidates]
    right = np.concatenate(labels)
    weights = np.concatenate([[1, *[0.5 / max(1, len(row) - 1)] * (len(row) - 1)] for row in labels])
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs = np.column_stack([(features - centre) / spread, np.ones(len(features))])

    def parts(flat: Doubles) -> tuple[Doubles, Doubles]:
        return flat[: -WIDTH - 1].reshape(inputs.shape[1], WIDTH), flat[-WIDTH - 1 :]

    def loss(flat: Doubles) -> tuple[float, Doubles]:
        first, second = parts(flat)
        hidden = np.tanh(inputs @ first)
        logits = hidden @ second[:-1] + second[-1]
        slope = weights * (sigmoid(logits) - right)
        gradient = [
            (inputs.T @ (np.outer(slope, second[:-1]) * (1 - hidden**2))).ravel(),
            slope @ hidden,
            [slope.sum()],
        ]
        value = weights @ (np.logaddexp(0, logits) - logits * right) + DECAY * flat @ flat / 2
        return float(value), np.concatenate(gradient) + DECAY * flat

    start = np.random.default_rng(0).normal(0, 0.2, (inputs.shape[1] + 1) * WIDTH + 1)
    first, second = parts(scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x)
    scaled = first[:-1] / spread[:, None]
    return ConfidenceNetwork(
        np.vstack([scaled, first[-1] - centre @ scaled]).astype(np.float32), second.astype(np.float32)
    )
