"""Gives a whole-word model its templates: the lower blocks of `en`'s words tower, and their states on its tokens."""

from collections.abc import Iterator, Sequence

import numpy as np

from stentor.engine.arrays import Doubles, Floats, Ints
from stentor.engine.neural.tower import Tower
from stentor.engine.neural.towers import STACK
from stentor.engine.whole_word.templates import Templates, network_outputs, normalised, state_means
from stentor.models.data.tokens import Token
from stentor.models.io.loading import english

BLOCKS = 8  # the later ones keep only English phones
WHITENING_TOKENS = 40  # of a word
WHITENING_FLOOR = 1.0  # as a share of the mean variance

Aligned = Sequence[tuple[Token, Ints]]  # a word's tokens, with the state of each frame of their speech


def train_templates(words: Sequence[Aligned]) -> Templates:
    width = english().towers.words.width
    network = _network(*_whitening(_network(np.zeros(width), np.eye(width)), words))
    means = [np.mean([state_means(normalised(x), path) for x, path in _outputs(network, word)], 0) for word in words]
    consistency = np.array([np.linalg.norm(mean, axis=1).mean() for mean in means], np.float32)
    return Templates(network, normalised(np.concatenate(means)), consistency)


def _network(centre: Doubles, projection: Doubles) -> Tower:
    tensors = english().towers.words.tensors
    prefixes = ("input.", *(f"blocks.{block}." for block in range(BLOCKS)))
    lower = {name: tensor for name, tensor in tensors.items() if name.startswith(prefixes)}
    head = {"head.weight": projection.T.astype("f4", order="C"), "head.bias": (-centre @ projection).astype("f4")}
    return Tower(lower | head | {"lookaheads": tensors["lookaheads"][:BLOCKS]})


def _outputs(network: Tower, word: Aligned) -> Iterator[tuple[Floats, Ints]]:
    for token, path in word:
        assert token.spectrum is not None
        yield network_outputs(network, token.spectrum, token.first, token.stop), path


def _whitening(network: Tower, words: Sequence[Aligned]) -> tuple[Doubles, Doubles]:
    """The centre of the states' means, and within-class covariance normalisation with each state as a class."""
    scatter, means = np.zeros((network.outputs, network.outputs)), []
    for word in words:
        outputs, paths = zip(*_outputs(network, word[:WHITENING_TOKENS]), strict=True)
        frames = np.concatenate([x[np.arange(len(path)) // STACK] for x, path in zip(outputs, paths, strict=True)])
        states = np.concatenate(paths)
        means.append(np.array([frames[states == state].mean(axis=0) for state in range(states.max() + 1)]))
        residues = frames - means[-1][states]
        scatter += residues.T @ residues
    variances, axes = np.linalg.eigh(scatter)
    spreads = np.sqrt(variances / (variances.mean() + 1e-9) + WHITENING_FLOOR)
    return np.concatenate(means).mean(axis=0, dtype=float), axes / spreads
