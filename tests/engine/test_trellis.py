from itertools import product

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from scipy.special import logsumexp

from stentor.engine.hmm.gaussians import Mixtures
from stentor.engine.hmm.trellis import Trellis


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_enumeration_of_every_path(seed):
    random = np.random.default_rng(seed)
    states, frames = 4, 1 + seed % 6
    allowed = (random.random((states, states)) < 0.6) | np.eye(states, dtype=bool)
    sources, targets = random.permutation(np.argwhere(allowed)).T
    weights, start, end = random.normal(size=len(sources)), random.normal(size=states), random.normal(size=states)
    start[1] = end[2] = -np.inf
    emits = random.integers(3, size=states)
    scores = random.normal(0, 3, (frames, 3)).astype(np.float32)
    dense = np.full((states, states), -np.inf)
    dense[sources, targets] = weights
    paths = np.array(list(product(range(states), repeat=frames)))
    totals = start[paths[:, 0]] + end[paths[:, -1]] + dense[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    totals += scores[np.arange(frames), emits[paths]].sum(axis=1, dtype=float)
    shares = np.exp(totals - logsumexp(totals))

    trellis = Trellis(sources, targets, weights, start, end, emits)
    best, posteriors = trellis.viterbi(scores), trellis.forward_backward(scores)

    assert best.score == pytest.approx(totals.max())
    assert totals[(paths == best.states).all(axis=1)] == pytest.approx(totals.max())
    assert posteriors.likelihood == pytest.approx(logsumexp(totals))
    uses = ((paths[:, :-1, None] == sources) & (paths[:, 1:, None] == targets)).sum(axis=1)
    assert posteriors.arcs == pytest.approx(shares @ uses, abs=1e-9)
    assert posteriors.emissions == pytest.approx(np.tensordot(shares, np.eye(3)[emits[paths]], 1), abs=1e-6)
    assert posteriors.starts == pytest.approx(np.bincount(paths[:, 0], shares), abs=1e-9)
    assert posteriors.ends == pytest.approx(np.bincount(paths[:, -1], shares), abs=1e-9)


def test_agrees_with_hmmlearn():
    random = np.random.default_rng(0)
    peer = GaussianHMM(5, "diag", random_state=0)
    peer.startprob_, peer.transmat_ = random.dirichlet(np.ones(5)), random.dirichlet(np.ones(5), 5)
    peer.means_, peer.covars_ = random.normal(size=(5, 3)), (variances := random.uniform(0.5, 2, (5, 3)))
    features, _ = peer.sample(300)
    scores = Mixtures(np.ones((5, 1)), peer.means_[:, None], variances[:, None]).score(features)
    trellis = Trellis(*np.indices((5, 5)).reshape(2, -1), np.log(peer.transmat_).ravel(), np.log(peer.startprob_))

    score, states = peer.decode(features)
    assert trellis.viterbi(scores).score == pytest.approx(score)
    assert trellis.viterbi(scores).states.tolist() == states.tolist()
    assert trellis.forward_backward(scores).likelihood == pytest.approx(peer.score(features))
    assert trellis.forward_backward(scores).emissions == pytest.approx(peer.predict_proba(features), abs=1e-4)


CHAIN = Trellis([0, 0, 1, 1, 2], [0, 1, 1, 2, 2], np.zeros(5), [0, -np.inf, -np.inf], [-np.inf, -np.inf, 0])


def test_the_only_complete_path_may_be_far_behind_the_best_partial_one():
    posteriors = CHAIN.forward_backward(np.tile(np.float32([0, -5000, -9000]), (4, 1)))
    assert posteriors.likelihood == pytest.approx(-14000)
    assert posteriors.emissions.argmax(axis=1).tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("frames", [0, 2])
def test_too_few_frames_give_no_path(frames):
    scores = np.zeros((frames, 3), np.float32)
    assert CHAIN.viterbi(scores).score == CHAIN.forward_backward(scores).likelihood == -np.inf
    assert not CHAIN.forward_backward(scores).arcs.any()
