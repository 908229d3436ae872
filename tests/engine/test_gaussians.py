import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from stentor.engine.hmm.gaussians import Mixtures, Statistics
from stentor.engine.hmm.trellis import Trellis


def clouds(seed=0):
    random = np.random.default_rng(seed)
    return np.concatenate([random.normal(centre, 1, (200, 3)) for centre in (-4, 0, 3, 8)]).astype(np.float32)


def test_scores_are_the_mixtures_log_densities():
    frames = clouds()
    bank = Mixtures.concatenate([Mixtures.from_kmeans([frames], components, 0.01) for components in (1, 3)])
    densities = norm.logpdf(frames[:, None, None], bank.means, np.sqrt(bank.variances)).sum(axis=3)
    assert bank.score(frames) == pytest.approx(logsumexp(densities, axis=2, b=bank.weights), abs=1e-3)


def test_baum_welch_never_lowers_the_likelihood():
    frames = clouds()
    bank, weights = Mixtures.from_kmeans([frames[:100], frames[100:]], 3, 0.01), np.log([0.5, 0.5, 1])
    history = []
    for _ in range(12):
        posteriors = Trellis([0, 0, 1], [0, 1, 1], weights, [0, -np.inf]).forward_backward(bank.score(frames))
        statistics = Statistics(bank)
        statistics.add(frames, posteriors.emissions)
        bank, weights = statistics.update(0.01), np.log([*posteriors.arcs[:2] / posteriors.arcs[:2].sum(), 1])
        history.append(posteriors.likelihood)
    assert np.diff(history).min() > -1e-2
    assert history[-1] > history[0] + 10


def test_unvisited_mixtures_stay_and_single_frames_meet_the_floor():
    frames = clouds()
    bank = Mixtures.from_kmeans([frames[:1], frames], 4, 0.5)
    statistics = Statistics(bank)
    statistics.add(frames[:1], np.float32([[1, 0]]))
    updated = statistics.update(0.5)
    assert (updated.variances[0] == 0.5).all()
    assert (updated.means[1] == bank.means[1]).all()
    assert np.isfinite(updated.score(frames)).all()


def test_a_prior_counts_as_so_many_frames():
    prior = Mixtures(np.ones((1, 1), np.float32), np.zeros((1, 1, 1), np.float32), np.ones((1, 1, 1), np.float32))
    statistics = Statistics(prior)
    statistics.add(np.full((2, 1), 4, np.float32), np.ones((2, 1), np.float32))
    updated = statistics.update(0.01, prior, relevance=6)
    assert (updated.means.item(), updated.variances.item()) == pytest.approx((1, (32 + 6) / 8 - 1))
