"""Fitting a confidence network."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize

from stentor.engine.arrays import Doubles
from stentor.engine.kernels.logistic import sigmoid
from stentor.engine.neural.confidence import ConfidenceNetwork, Context, Edges, Fit
from stentor.models.recipe.confidence.outcomes import Candidate

WIDTH = 16
DECAY = 2.0
# A worse fit may never raise confidence. Unconstrained, a network is sure of nonsense unlike any that it was fitted on.
RISING = {"mean_posterior", "speech", "lead", *Edges._fields}
FALLING = {name for name in (*Fit._fields, *Context._fields) if name.endswith(("deficit", "cost")) or "worst_" in name}
NAMES = (*Fit._fields, *Context._fields, *Fit._fields, *Fit._fields, *Edges._fields)


def fit(weighted: Sequence[tuple[Candidate, float]]) -> ConfidenceNetwork:
    """Cross-entropy with weight decay. An utterance's words together weigh half as much as it does."""
    features = np.concatenate([candidate.features for candidate, _ in weighted])
    labels = [candidate.right for candidate, _ in weighted]
    right = np.concatenate(labels)
    weights = np.concatenate([[1, *[0.5 / max(1, len(row) - 1)] * (len(row) - 1)] for row in labels])
    weights *= np.repeat([weight for _, weight in weighted], [len(row) for row in labels])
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

    signs = np.array([1 if name in RISING else -(name in FALLING) for name in (*NAMES[: features.shape[1]], "bias")])
    signs = np.concatenate([signs.repeat(WIDTH), np.ones(WIDTH), [0]])
    bounds = scipy.optimize.Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    start = np.random.default_rng(0).normal(0, 0.2, len(signs))
    start = np.where(signs, signs * np.abs(start) / 2, start)
    found = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 600})
    first, second = parts(found.x)
    scaled = first[:-1] / spread[:, None]
    return ConfidenceNetwork(
        np.vstack([scaled, first[-1] - centre @ scaled]).astype(np.float32), second.astype(np.float32)
    )
