"""Everything between a mouth and the engine, on the waveform: rooms, noises, other talkers, radios and lines."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import soxr
from scipy import signal

from stentor.engine.arrays import Floats
from stentor.models.recipe.data.pack import RATE

LONGEST_ECHO = RATE * 6 // 10


def peak_power(samples: Floats) -> float:
    """Of the loudest tenth of a second, and never zero."""
    return float(np.add.reduceat(samples**2, np.arange(0, len(samples), RATE // 10)).max()) + 1e-12


def filtered(samples: Floats, hertz: Sequence[float], decibels: Sequence[float]) -> Floats:
    size = scipy.fft.next_fast_len(len(samples) + 256, real=True)
    gain = 10 ** (np.interp(scipy.fft.rfftfreq(size, 1 / RATE), hertz, decibels).astype(np.float32) / 20)
    return np.asarray(scipy.fft.irfft(scipy.fft.rfft(samples, size) * gain, size)[: len(samples)])


class Acoustics:
    def __init__(
        self,
        rng: np.random.Generator,
        rooms: Sequence[Floats],
        noises: Sequence[np.ndarray],
        talk: Sequence[np.ndarray],
    ) -> None:
        self._rng, self._noises, self._talk = rng, noises, talk
        self._rooms = [room[max(np.abs(room).argmax() - 16, 0) :][:LONGEST_ECHO] for room in rooms]

    def any(self, samples: Floats) -> Floats:
        chance = self._rng.random
        if chance() < 0.12:
            return samples
        samples = self.room(samples) if chance() < 0.3 else samples
        samples = self.noise(samples) if chance() < 0.5 else samples
        samples = self.talker(samples) if chance() < 0.08 else samples
        samples = self.chime(samples) if chance() < 0.06 else samples
        samples = self.microphone(self.hiss(samples))
        line = chance()
        return self.radio(samples) if line < 0.15 else self.telephone(samples) if line < 0.35 else samples

    def room(self, samples: Floats) -> Floats:
        """A measured room with its decay shortened, or exponentially decaying noise."""
        rng = self._rng
        if rng.random() < 0.65:
            echo = self._rooms[rng.integers(len(self._rooms))]
            echo = echo * np.exp(np.arange(len(echo), dtype=np.float32) * -rng.uniform(0, 12) / RATE)
            echo[48:] *= 10 ** rng.uniform(-0.7, 0.1)
        else:
            decay = np.exp(np.arange(LONGEST_ECHO) * -6.9 / (rng.uniform(0.15, 0.9) * RATE))
            echo = filtered(self._white(LONGEST_ECHO), (0, 8000), (0, rng.uniform(-15, 0))) * decay.astype(np.float32)
            echo[: rng.integers(20, 200)] = 0
            echo[0] = np.linalg.norm(echo) * 10 ** rng.uniform(-0.3, 0.6)
        return np.asarray(signal.fftconvolve(samples, echo)[: len(samples)])

    def noise(self, samples: Floats) -> Floats:
        if self._rng.random() < 0.15:
            sound = np.sum([self._excerpt(self._talk, len(samples)) for _ in range(6)], axis=0)
            return self._mixed(samples, sound, 8, 25)
        return self._mixed(samples, self.recorded(len(samples)), 3, 30)

    def far(self, samples: Floats) -> Floats:
        """From across a measured room, with all of its echo."""
        return np.asarray(signal.fftconvolve(samples, self._rooms[self._rng.integers(len(self._rooms))]))

    def din(self, samples: Floats) -> Floats:
        return self._mixed(samples, self.recorded(len(samples)), 0, 12)

    def recorded(self, length: int) -> Floats:
        speed = np.exp(self._rng.uniform(-0.4, 0.4))
        sound = soxr.resample(self._excerpt(self._noises, int(length * speed) + 8), RATE * speed, RATE, "QQ")
        return self._coloured(sound[:length], 6)

    def talker(self, samples: Floats) -> Floats:
        return self._mixed(samples, self._excerpt(self._talk, len(samples)), 15, 32)

    def hiss(self, samples: Floats) -> Floats:
        slope = np.array((1, 0.6, 0.25, 0)) * self._rng.uniform(0, 35)
        return self._mixed(samples, filtered(self._white(len(samples)), (0, 300, 2000, 8000), slope.tolist()), 18, 70)

    def chime(self, samples: Floats) -> Floats:
        """A loud tone or click at the very start."""
        rng = self._rng
        time = np.arange(min(len(samples), RATE // 4)) / RATE
        ringing = np.sin(2 * np.pi * rng.uniform(400, 3500, (2, 1)) * time).sum(axis=0) * np.exp(-time * 30)
        sound = ringing if rng.random() < 0.5 else self._white(len(time)) * np.exp(-time * rng.uniform(60, 600))
        return self._mixed(samples, np.pad(sound.astype(np.float32), (0, len(samples) - len(time))), -20, 0)

    def microphone(self, samples: Floats) -> Floats:
        samples = self._coloured(samples, 5)
        return self._overdriven(samples, self._rng.uniform(1, 5)) if self._rng.random() < 0.15 else samples

    def radio(self, samples: Floats) -> Floats:
        rng = self._rng
        band = signal.butter(
            rng.integers(2, 6), (rng.uniform(200, 500), rng.uniform(2500, 3600)), "band", fs=RATE, output="sos"
        )
        samples = self._overdriven(signal.sosfilt(band, samples).astype(np.float32), np.exp(rng.uniform(0, 2.3)))
        return self.telephone(samples) if rng.random() < 0.3 else samples

    def telephone(self, samples: Floats) -> Floats:
        """8 kHz, and on half of the lines mu-law and no bass."""
        rng, narrow = self._rng, soxr.resample(samples, RATE, 8000)
        if rng.random() < 0.5:
            narrow = signal.sosfilt(signal.butter(4, rng.uniform(100, 350), "high", fs=8000, output="sos"), narrow)
            narrow *= rng.uniform(0.05, 1) / (np.abs(narrow).max() + 1e-9)
            levels = np.round(np.log1p(255 * np.abs(narrow)) * 23)
            narrow = (np.sign(narrow) * np.expm1(levels / 23)).astype(np.float32)
        return np.asarray(np.pad(soxr.resample(narrow, 8000, RATE), (0, 2))[: len(samples)])

    def _overdriven(self, samples: Floats, drive: float) -> Floats:
        driven = samples * np.float32(drive / (np.abs(samples).max() + 1e-9))
        return np.asarray(np.clip(driven, -1, 1) if self._rng.random() < 0.6 else np.tanh(driven))

    def _coloured(self, samples: Floats, spread_db: float) -> Floats:
        hertz = (0, 150, 300, 600, 1000, 1600, 2400, 3400, 5000, 6500, 8000)
        curve = self._rng.normal(size=len(hertz)) + self._rng.normal() * np.linspace(-1.5, 1.5, len(hertz))
        return filtered(samples, hertz, (curve * self._rng.uniform(0, spread_db)).tolist())

    def _mixed(self, samples: Floats, sound: Floats, low_db: float, high_db: float) -> Floats:
        ratio = peak_power(samples) / peak_power(sound) * 10 ** (-self._rng.uniform(low_db, high_db) / 10)
        return samples + sound * np.float32(np.sqrt(ratio))

    def _white(self, length: int) -> Floats:
        return self._rng.standard_normal(length, np.float32)

    def _excerpt(self, sounds: Sequence[np.ndarray], length: int) -> Floats:
        sound = sounds[int(self._rng.integers(len(sounds)))]
        first = self._rng.integers(max(len(sound) - length, len(sound) // 2))
        return np.resize(sound[first : first + length], length).astype(np.float32) / np.float32(32768)
