"""Synthetic sounds that are not speech, so that a model learns to ignore them though its manifest has none."""

from collections.abc import Iterator

import numpy as np

from stentor.engine.arrays import Doubles, Floats

SECONDS = 1.0
EXAMPLES = 20  # of each kind


def coloured_noise(length: int, rate: int, random: np.random.Generator) -> Doubles:
    """Of unit power, from white to brown, with a few broad bumps in its spectrum."""
    hertz = np.fft.rfftfreq(size := 1 << (length - 1).bit_length(), 1 / rate)
    bumps = np.interp(np.sqrt(hertz), np.linspace(0, np.sqrt(rate / 2), 8), random.normal(0, 0.7, 8))
    shape = np.exp(bumps) * (hertz + 60) ** random.uniform(-1.5, 0.1)
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=size)) * shape, size)[:length]
    return noise / float(noise.std())


def mixed(samples: Floats, noise: Floats, decibels: float) -> Floats:
    """With the noise, repeated to fit, that far under them in mean power."""
    gain = samples.std() / (noise.std() + 1e-6) * 10 ** (-decibels / 20)
    return np.asarray(samples + gain * np.resize(noise, len(samples)), np.float32)


def sounds(rate: int) -> Iterator[Floats]:
    """Digital silence, and each kind of noise with and without a room behind it."""
    random, length = np.random.default_rng(0), round(SECONDS * rate)
    times = np.arange(length) / rate

    def hum() -> Doubles:
        harmonics = np.arange(1, random.integers(2, 12))
        partials = np.sin(2 * np.pi * random.choice([50, 60, 100, 120]) * np.outer(times, harmonics))
        return np.asarray(partials @ (random.random(len(harmonics)) / harmonics))

    def tone() -> Doubles:
        hertz = np.exp(random.uniform(np.log(150), np.log(0.45 * rate), random.integers(1, 3)))
        gate = np.sin(2 * np.pi * random.uniform(0.3, 2.5) * (times - 0.1)) > 0
        return np.asarray(np.sin(2 * np.pi * np.outer(times, hertz)).sum(axis=1) * gate)

    def taps() -> Doubles:
        decay = np.exp(-((times - 0.1) % random.uniform(0.15, 0.5)) / random.uniform(0.001, 0.03))
        return 3 * coloured_noise(length, rate, random) * decay

    def rush() -> Doubles:
        return coloured_noise(length, rate, random) * np.exp(-(((times - 0.5) / random.uniform(0.08, 0.3)) ** 2))

    def crackle() -> Doubles:
        clicks = (random.random(length) < random.uniform(5, 150) / rate) * random.exponential(size=length) ** 2
        ring = coloured_noise(rate // 50, rate, random) * np.exp(-times[: rate // 50] / random.uniform(0.0005, 0.005))
        return np.convolve(clicks, ring, "same")

    def engine() -> Doubles:
        beats = np.exp(random.uniform(0.3, 2) * np.sin(2 * np.pi * np.exp(random.uniform(2, 5)) * times))
        return np.asarray(coloured_noise(length, rate, random) * beats / beats.mean())

    def squeal() -> Doubles:
        hertz = random.uniform(650, 1500) * (1 + 0.15 * np.sin(2 * np.pi * random.uniform(0.5, 4) * times))
        harmonics = np.arange(1, 0.5 * rate / hertz.max())
        partials = np.sin(2 * np.pi * np.outer(np.cumsum(hertz) / rate, harmonics))
        return np.asarray(partials @ random.random(len(harmonics)))

    def room() -> Doubles:
        return coloured_noise(length, rate, random)

    yield np.zeros(2 * length, np.float32)
    for kind in (room, room, hum, tone, tone, taps, rush, rush, crackle, engine, squeal):
        for example in range(EXAMPLES):
            behind = room() * 10 ** random.uniform(-2.5, -1) * (example % 3 > 0)
            yield np.pad(kind() + behind, rate // 20).astype(np.float32)
