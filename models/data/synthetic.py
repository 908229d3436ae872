"""Synthetic words, made of a buzz through moving resonances, for tests and benchmarks that need no corpus."""

from collections.abc import Sequence

import numpy as np

from stentor.engine.audio.files import Audio
from stentor.models.data.manifest import Row

# Pitch in hertz, its swing in octaves, spectral tilt, and length.
STYLES = {
    "neutral": (115.0, 0.10, -1.0, 1.0),
    "angry": (190.0, 0.35, -0.2, 0.9),
    "fearful": (270.0, 0.20, -0.8, 0.85),
    "sad": (95.0, 0.05, -1.7, 1.2),
}
WORDS = ("left", "right", "go", "stop")
WORD_SECONDS = 0.5
SOUNDS_PER_WORD = 5
ROOM_NOISE = 3e-4


def say(
    text: str, style: str = "neutral", speaker: str = "ada", take: int = 0, rate: int = 8000, pause: float = 0.3
) -> Audio:
    """Any text, each word with a sound of its own, and `pause` seconds of quiet at each end."""
    random = _seeded(text, style, speaker, str(take))
    quiet = np.zeros(round(pause * rate))
    samples = np.concatenate([quiet, *(_word(word, style, speaker, rate, random) for word in text.split()), quiet])
    return Audio((samples + random.normal(0, ROOM_NOISE, len(samples))).astype(np.float32), rate)


def synthetic_rows(
    words: Sequence[str] = WORDS,
    styles: Sequence[str] = tuple(STYLES),
    speakers: Sequence[str] = ("ada", "ben", "cy"),
    take: int = 0,
) -> list[Row]:
    """One recording of every word, in every style, by every speaker."""
    return [
        Row(say(word, style, speaker, take), word, style, speaker)
        for speaker in speakers
        for word in words
        for style in styles
    ]


def _seeded(*names: str) -> np.random.Generator:
    return np.random.default_rng(list("/".join(names).encode()))


def _word(word: str, style: str, speaker: str, rate: int, random: np.random.Generator) -> np.ndarray:
    hertz, swing, tilt, length = STYLES[style]
    voice, size = _seeded(speaker).uniform(0.92, 1.08, 2)
    count = round(WORD_SECONDS * length * random.uniform(0.9, 1.1) * rate)
    along = np.linspace(0, 1, count)
    pitch = (
        hertz * voice * random.uniform(0.96, 1.04) * 2 ** (swing * np.sin(2 * np.pi * along + random.normal(0, 0.5)))
    )
    targets = _seeded(word).uniform((300, 900, 2300), (850, 2200, 3200), (SOUNDS_PER_WORD, 3)) * size
    targets *= random.uniform(0.97, 1.03, targets.shape)

    numbers = np.arange(1, int(3700 / pitch.max()) + 1, dtype=np.float32)[:, None]
    harmonics, gains = numbers * pitch.astype(np.float32), np.float32(0.02)
    for resonance in targets.T:
        centre = np.interp(along, np.linspace(0, 1, SOUNDS_PER_WORD), resonance).astype(np.float32)
        gains = gains + 1 / (1 + ((harmonics - centre) / 90) ** 2)
    phase = (2 * np.pi * np.cumsum(pitch) / rate).astype(np.float32)
    buzz = np.sum(gains * (harmonics / 500) ** tilt * np.sin(numbers * phase), axis=0)
    shape = np.minimum(1, 12 * np.minimum(along, 1 - along)) * (0.7 + 0.3 * np.cos(4 * np.pi * along))
    return np.asarray(0.3 * shape * (buzz / np.abs(buzz).max() + random.normal(0, 0.01, count)))
