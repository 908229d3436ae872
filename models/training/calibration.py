"""Fits a StyleFusion to evidence from tokens that the channels had not been trained on."""

from collections.abc import Sequence

import numpy as np

from stentor.engine.arrays import Doubles, Ints
from stentor.engine.whole_word.style_fusion import Evidence, StyleFusion, standardised

PENALTIES = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0)  # on the summary's squared weights, strongest first
USUAL_TRUST = 1.0  # what the channels get when there is too little to measure them on


def fit_fusion(evidence: Sequence[Evidence], styles: Ints, folds: Ints) -> StyleFusion:
    """A multinomial regression in which every style weighs the same. Cross-validation sets its penalty."""
    channels, summaries = np.array([e.channels for e in evidence]), np.array([e.summary for e in evidence])
    centre, spread = summaries.mean(axis=0).astype(np.float32), (summaries.std(axis=0) + 1e-3).astype(np.float32)
    inputs = np.column_stack((standardised(summaries, centre, spread), np.ones(len(styles))))
    problem = _Regression(channels, inputs, styles)

    best_loss, best_penalty = np.inf, PENALTIES[0]
    held_out = [folds == fold for fold in np.unique(folds)]
    fits = [problem.start() for _ in held_out]
    for penalty in PENALTIES if len(held_out) > 1 else ():
        fits = [problem.fit(~rows, penalty, start) for rows, start in zip(held_out, fits, strict=True)]
        loss = sum(problem.loss(fit, rows * problem.balance, 0)[0] for rows, fit in zip(held_out, fits, strict=True))
        if loss >= best_loss:
            break
        best_loss, best_penalty = loss, penalty
    trust, weights = problem.unpack(problem.fit(np.ones(len(styles), bool), best_penalty, problem.start()))
    weights32 = weights.astype(np.float32)
    return StyleFusion(trust.astype(np.float32), centre, spread, weights32[:-1], weights32[-1])


class _Regression:
    def __init__(self, channels: Doubles, inputs: Doubles, styles: Ints) -> None:
        self._channels, self._inputs = channels, inputs
        _, self._sources, self._count = channels.shape
        self._truth = np.eye(self._count)[styles]
        self.balance = len(styles) / self._count / np.bincount(styles)[styles]

    def start(self) -> Doubles:
        return np.concatenate((np.full(self._sources, USUAL_TRUST), np.zeros(self._inputs.shape[1] * self._count)))

    def unpack(self, parameters: Doubles) -> tuple[Doubles, Doubles]:
        return parameters[: self._sources], parameters[self._sources :].reshape(-1, self._count)

    def fit(self, rows: np.typing.NDArray[np.bool_], penalty: float, start: Doubles) -> Doubles:
        from scipy.optimize import minimize  # slow to import, and servers never train

        bounds = [(0, None)] * self._sources + [(None, None)] * (len(start) - self._sources)
        arguments = (rows * self.balance, penalty)
        found = minimize(self.loss, start, arguments, "L-BFGS-B", jac=True, bounds=bounds, options={"ftol": 1e-6})
        return np.asarray(found.x)

    def loss(self, parameters: Doubles, row_weights: Doubles, penalty: float) -> tuple[float, Doubles]:
        """The weighted cross-entropy with the penalties, and its gradient."""
        trust, weights = self.unpack(parameters)
        logits = trust @ self._channels + self._inputs @ weights
        logs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        errors = (np.exp(logs) - self._truth) * row_weights[:, None]
        gradient = np.concatenate((np.einsum("nks,ns->k", self._channels, errors), (self._inputs.T @ errors).ravel()))
        stiffness = np.full(len(parameters), penalty)
        stiffness[: self._sources] = stiffness[-self._count :] = min(penalty, 1.0)
        shift = parameters - self.start()
        loss = 0.5 * stiffness @ shift**2 - row_weights @ (logs * self._truth).sum(axis=1)
        return float(loss), gradient + stiffness * shift
