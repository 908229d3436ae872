import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from stentor.engine.hmm.gaussians import Mixtures
from stentor.engine.hmm.higher_order import HigherOrderHmm, Histories

STATES = 3
TOPOLOGIES = {
    "ergodic": np.ones((STATES + 1, STATES), bool),
    "circular": np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 0, 1]], bool),
    "left to right": np.array([[1, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 0]], bool),
}


def random_hmm(rng, topology, order):
    histories = Histories(TOPOLOGIES[topology], order)
    transitions = histories.uniform() * rng.uniform(0.05, 1, histories.shape)
    parts = rng.dirichlet([3, 3], STATES), rng.normal(size=(STATES, 2, 2)), rng.uniform(0.5, 2, (STATES, 2, 2))
    mixtures = Mixtures(*(part.astype(np.float32) for part in parts))
    return HigherOrderHmm(histories, transitions / transitions.sum(axis=-1, keepdims=True), mixtures)


def cells(path, order):
    padded = (STATES,) * order + path
    return [padded[t : t + order + 1] for t in range(len(path))]


def every_path(hmm, order, features):
    emissions = hmm.mixtures.score(features).astype(float)
    return {
        path: sum(np.log(hmm.transitions[cell]) + emissions[t, cell[-1]] for t, cell in enumerate(cells(path, order)))
        for path in itertools.product(range(STATES), repeat=len(features))
        if all(hmm.transitions[cell] for cell in cells(path, order))
    }


@pytest.mark.parametrize("frames", [1, 2, 6])
@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_viterbi_and_baum_welch_agree_with_enumeration(topology, order, frames):
    rng = np.random.default_rng([order, frames])
    hmm, features = random_hmm(rng, topology, order), rng.normal(size=(frames, 2)).astype(np.float32)
    paths = every_path(hmm, order, features)

    score, states = hmm.viterbi(features)
    assert score == pytest.approx(max(paths.values()))
    assert tuple(states) == max(paths, key=paths.get)

    total, counts, occupancy = (
        logsumexp(list(paths.values())),
        np.zeros(hmm.transitions.shape),
        np.zeros((frames, STATES)),
    )
    for path, path_score in paths.items():
        for t, cell in enumerate(cells(path, order)):
            counts[cell] += np.exp(path_score - total)
            occupancy[t, cell[-1]] += np.exp(path_score - total)
    updated, likelihood = hmm.reestimate([features], floor=0.01)
    assert likelihood == pytest.approx(total)
    seen = counts.sum(axis=-1) > 1e-6
    np.testing.assert_allclose(
        updated.transitions[seen], counts[seen] / counts[seen].sum(axis=1, keepdims=True), atol=1e-5
    )
    np.testing.assert_allclose(updated.transitions.sum(axis=-1), 1)
    busy = occupancy.sum(axis=0) > 0.3
    means = np.einsum("sc,scd->sd", updated.mixtures.weights, updated.mixtures.means)
    np.testing.assert_allclose(means[busy], (occupancy.T @ features)[busy] / occupancy.sum(0)[busy, None], atol=0.01)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_likelihood_never_falls(order):
    rng = np.random.default_rng(order)
    hmm, likelihoods = random_hmm(rng, "ergodic", order), []
    sequences = [rng.normal(size=(frames, 2)).cumsum(axis=0).astype(np.float32) / 3 for frames in (1, 30, 80)]
    for _ in range(12):
        hmm, likelihood = hmm.reestimate(sequences, floor=0.05)
        likelihoods.append(likelihood)
    assert (np.diff(likelihoods) > -1e-3).all()
    assert likelihoods[-1] > likelihoods[0] + 10


def test_only_the_third_order_can_count_to_three():
    features = np.tile([0, 0, 0, 5], 50).astype(np.float32)[:, None]
    mixtures = Mixtures(np.ones((2, 1), np.float32), np.float32([[[0]], [[5]]]), np.ones((2, 1, 1), np.float32))
    costs = []
    for order in (1, 2, 3):
        histories = Histories(np.ones((3, 2), bool), order)
        hmm, _ = HigherOrderHmm(histories, histories.uniform(), mixtures).reestimate([features], floor=1.0)
        costs.append(hmm.mixtures.score(features).max(axis=1).sum() - hmm.viterbi(features).score)
    by_hand = [-50 * np.log(1 / 3 * (2 / 3) ** 2), -50 * np.log(1 / 2 * 1 / 2), 0]
    assert costs == pytest.approx(by_hand, abs=0.01)


def test_only_reachable_tuples_become_states():
    histories = Histories(TOPOLOGIES["left to right"], 3)
    assert len(histories.trellis(histories.uniform()).emits) == 1 + 2 + 8
