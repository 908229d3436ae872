"""The mixtures that stand beside the words: silence, and the filler that fits any speech."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.features.cepstra import FeatureSet
from stentor.engine.hmm.gaussians import Mixtures, Statistics
from stentor.models.data.nonspeech import sounds
from stentor.models.data.tokens import Token, analyse
from stentor.models.training.phases import Smoothing, adapted

FILLER_COMPONENTS = 32
ROOM_COMPONENTS, NOISE_COMPONENTS = 23, 40
WIDTH = 2.5  # of the variance of all speech
FRAMES_PER_COMPONENT = 100
MOST_FRAMES = 30_000
ROUNDS = 5


def train_silence(tokens: Sequence[Token], rate: int, layout: FeatureSet, smoothing: Smoothing) -> Mixtures:
    """Equal parts: synthetic noises; a very wide Gaussian for what is like nothing else; and the recordings' pauses."""
    noises = _fit(_noise_frames(rate, layout), NOISE_COMPONENTS, smoothing)
    centre = np.mean([token.speech.mean(axis=0) for token in tokens], axis=0)
    parts = [noises, Mixtures(np.ones((1, 1), np.float32), centre[None, None], WIDTH * smoothing.variance[None, None])]
    if len(pauses := np.concatenate([token.silence for token in tokens])) >= FRAMES_PER_COMPONENT:
        parts.append(_fit(pauses, ROOM_COMPONENTS, smoothing))
    return Mixtures(
        np.hstack([part.weights for part in parts]) / np.float32(len(parts)),
        np.hstack([part.means for part in parts]),
        np.hstack([part.variances for part in parts]),
    )


def train_filler(tokens: Sequence[Token], smoothing: Smoothing) -> Mixtures:
    return _fit(np.concatenate([token.speech for token in tokens]), FILLER_COMPONENTS, smoothing)


def style_fillers(
    filler: Mixtures, tokens: Sequence[Token], channels: int, folds: int, smoothing: Smoothing
) -> tuple[Mixtures, list[Mixtures]]:
    """The filler adapted to each style, and for each fold the same as trained without that fold."""
    parts = [[Statistics(filler) for _ in range(folds)] for _ in range(channels)]
    for token in tokens:
        parts[token.channel][token.fold].add(token.features, token.weights[:, None])
    whole, without = zip(*(adapted(part, filler, smoothing) for part in parts), strict=True)
    return Mixtures.concatenate(whole), [Mixtures.concatenate(fold) for fold in zip(*without, strict=True)]


@cache
def _noise_frames(rate: int, layout: FeatureSet) -> Floats:
    return np.concatenate([analyse(sound, rate, layout)[0] for sound in sounds(rate)])


def _fit(frames: Floats, most_components: int, smoothing: Smoothing) -> Mixtures:
    frames = frames[:: 1 + len(frames) // MOST_FRAMES]
    components = int(np.clip(len(frames) // FRAMES_PER_COMPONENT, 1, most_components))
    mixture = Mixtures.from_kmeans([frames], components, smoothing.floor)
    for _ in range(ROUNDS):
        statistics = Statistics(mixture)
        statistics.add(frames, np.ones((len(frames), 1), np.float32))
        mixture = smoothing.update(statistics)
    return mixture
