"""Putting clips together into scenes."""

from collections.abc import Sequence

import numpy as np

from stentor.engine.arrays import Floats
from stentor.models.recipe.data.examples import Example, joined
from stentor.models.recipe.data.pack import RATE

LOUDNESS, NOISE_FLOOR = 0.05, 1e-4
WINDOW, MARGIN = RATE // 50, RATE // 100


def levelled(example: Example) -> Example:
    """From its first sound within 30 dB of the peak to its last, at one loudness for all."""
    sums = np.pad(example.samples.astype(float) ** 2, WINDOW // 2).cumsum()
    power = (sums[WINDOW:] - sums[:-WINDOW]) / WINDOW
    loud = np.flatnonzero(power > power.max() / 1000)
    first, gain = max(int(loud[0]) - MARGIN, 0), LOUDNESS / np.sqrt(power[power > power.max() / 100].mean())
    words = [word._replace(start=word.start - first, end=word.end - first) for word in example.words]
    return Example((example.samples[first : loud[-1] + MARGIN] * gain).astype(np.float32), words)


def in_turn(*parts: Example | float) -> Example:
    """Clips, and pauses in seconds, over a faint noise floor."""
    pieces = [p if isinstance(p, Example) else Example(np.zeros(round(p * RATE), np.float32), []) for p in parts]
    samples, words = joined(pieces)
    return Example(samples + np.random.default_rng(0).normal(0, NOISE_FLOOR, len(samples)).astype(np.float32), words)


def talk(sentences: Sequence[Example], pause: float = 0.3) -> Example:
    return in_turn(*(part for sentence in sentences for part in (levelled(sentence), pause)))


def over(foreground: Example, background: Floats, decibels: float) -> Example:
    """Both are levelled. Only the foreground's words are kept."""
    faint = np.resize(background, len(foreground.samples)) * np.float32(10 ** (-decibels / 20))
    return foreground._replace(samples=foreground.samples + faint)
