"""Gives a whole-word model its verifier: the shipped networks, and their outputs on the model's own tokens."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from stentor.engine.arrays import Floats, Ints
from stentor.engine.features.cepstra import FEATURE_SETS, FeatureSetName
from stentor.engine.whole_word.sound_network import CONTEXT, SoundNetwork
from stentor.engine.whole_word.verifier import Verifier, state_sounds
from stentor.models.data.tokens import Token
from stentor.models.training.templates import Aligned, train_templates

CONSTANTS = Path(__file__).parents[1] / "bundled" / "verifier.npz"  # written by the recipe's `rejection`
MOST_TOKENS = 120  # of a word
LONE_SIMILARITY = 0.5  # of a word whose tokens are all in one fold
HIGHEST_SIMILARITY = 0.85  # new speakers come no closer, though one speaker's own takes do


def read_constants() -> dict[str, Floats]:
    with np.load(CONSTANTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


def sound_network(constants: Mapping[str, Floats], rate: int, features: FeatureSetName) -> SoundNetwork:
    layout = FEATURE_SETS[features]
    first = constants[f"first.{rate}.{'full' if layout.teagers else features}"]
    size = sum(layout) - layout.teagers
    ignored = np.repeat(np.arange(1, len(CONTEXT) + 1) * size - layout.pitches, layout.teagers)
    return SoundNetwork(np.insert(first, ignored, 0, axis=0), constants["second"], constants["last"])


def train_verifier(
    words: Sequence[tuple[Sequence[Token], Sequence[Ints]]], rate: int, features: FeatureSetName
) -> Verifier:
    """`words` has each word's tokens, and the state of each frame of their speech."""
    constants = read_constants()
    network = sound_network(constants, rate, features)
    chosen = [
        [(tokens[i], paths[i]) for i in np.random.default_rng(0).permutation(len(tokens))[:MOST_TOKENS]]
        for tokens, paths in words
    ]
    states, usual = zip(*(_word_sounds(network, word) for word in chosen), strict=True)
    steadied = np.minimum((np.array(usual) + np.mean(usual)) / 2, HIGHEST_SIMILARITY).astype(np.float32)
    weights = constants["word_weights"], constants["speech_weights"]
    return Verifier(network, np.concatenate(states), steadied, train_templates(chosen), *weights)


def _word_sounds(network: SoundNetwork, word: Aligned) -> tuple[Floats, float]:
    """The states' sounds, and the median similarity of a token to those of the other folds."""
    sounds = np.array([state_sounds(network.probabilities(token.speech), path, 0)[0] for token, path in word])
    folds = np.array([token.fold for token, _ in word])
    if np.ptp(folds) == 0:
        return _direction(sounds), LONE_SIMILARITY
    similarity = [
        np.sum(sounds[folds == fold] * _direction(sounds[folds != fold]), axis=2).mean(axis=1)
        for fold in np.unique(folds)
    ]
    return _direction(sounds), float(np.median(np.concatenate(similarity)))


def _direction(sounds: Floats) -> Floats:
    total = sounds.sum(axis=0)
    return np.asarray(total / np.linalg.norm(total, axis=1, keepdims=True))
