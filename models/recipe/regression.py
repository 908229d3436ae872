"""Logistic regression, for every linear calibration in the recipe."""

import numpy as np
from scipy.special import expit

from stentor.engine.arrays import Doubles, Flags, Floats

MOST_ITERATIONS = 50


def logistic_regression(
    inputs: Floats | Doubles, labels: Flags, weights: Doubles | None = None, ridge: float = 1e-6, offset: float = 0.0
) -> Doubles:
    """The w for which `inputs @ w + offset` best gives the log odds of `labels`, by Newton's method.

    It minimises the cross-entropy, summed with `weights`, plus `ridge` * |w|^2 / 2. A bias needs a column of ones.
    """
    counts = (np.ones(len(inputs)) if weights is None else weights).astype(inputs.dtype)
    fit = np.zeros(inputs.shape[1])
    for _ in range(MOST_ITERATIONS):
        chances = expit(inputs @ fit.astype(inputs.dtype) + float(offset))
        gradient = (counts * (chances - labels)) @ inputs + ridge * fit
        scaled = inputs * np.sqrt(counts * chances * (1 - chances))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + ridge * np.eye(len(fit)), gradient)
        fit -= step
        if step @ gradient < 1e-9 * counts.sum():
            return fit
    raise ArithmeticError("the logistic regression does not converge")
