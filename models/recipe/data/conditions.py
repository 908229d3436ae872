"""The same clips as other lines, noises and rooms would give them, for fitting and measuring the speaker model."""

import io
import zlib
from collections.abc import Callable

import numpy as np
import soundfile
from scipy.signal import fftconvolve, firwin2

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Audio, read_audio
from stentor.models.recipe.data.pack import RATE

Condition = Callable[[Floats, str], Floats]  # of 16 kHz samples and their speaker


def clean(samples: Floats, speaker: str) -> Floats:
    return samples


def telephone(samples: Floats, speaker: str) -> Floats:
    """Through 8 kHz mu-law."""
    narrow, file = read_audio(Audio(0.3 * samples / np.abs(samples).max(), RATE), 8000), io.BytesIO()
    soundfile.write(file, narrow, 8000, format="WAV", subtype="ULAW")
    return read_audio(io.BytesIO(file.getvalue()), RATE)


def landline(samples: Floats, speaker: str) -> Floats:
    """Through a band of about 300 to 3,400 Hz and 8 kHz mu-law. Its edges and tilt differ for each clip."""
    random = np.random.default_rng(len(samples))
    low, high, edge = random.uniform(200, 350), random.uniform(3200, 3600), random.uniform(30, 150)
    gains = np.array([0, 0, 10 ** random.normal(0, 0.1), 1, 0, 0])
    band = firwin2(401, [0, low - edge, low + edge, high - edge, high + edge, RATE / 2], gains, fs=RATE)
    return telephone(fftconvolve(samples, band.astype(np.float32), "same"), speaker)


def noisy(samples: Floats, speaker: str) -> Floats:
    """In pink noise at 15 dB under the clip's power."""
    white = np.fft.rfft(np.random.default_rng(len(samples)).standard_normal(len(samples)))
    pink = np.fft.irfft(white / np.sqrt(np.fft.rfftfreq(len(samples), 1 / RATE) + 100), len(samples))
    return np.asarray(samples + pink * samples.std() / pink.std() / 10 ** (15 / 20), np.float32)


def moved(samples: Floats, speaker: str) -> Floats:
    """Through a synthetic room and microphone, another for each speaker."""
    random, seconds = np.random.default_rng(zlib.crc32(speaker.encode())), np.arange(RATE // 2) / RATE
    room = random.standard_normal(len(seconds)) * np.exp(-7 * seconds / random.uniform(0.15, 0.5))
    room *= 10 ** (random.uniform(-15, -5) / 20) / np.linalg.norm(room)
    room[0] = 1
    room[random.integers(RATE // 1000, RATE // 100, 3)] += random.uniform(-0.3, 0.3, 3)  # a desk and near walls
    decibels = np.interp(np.linspace(0, 1, 129) ** 0.5, np.linspace(0, 1, 6), random.normal(0, 3, 6))
    microphone = np.fft.fftshift(np.fft.irfft(10 ** (decibels / 20)))
    return np.asarray(fftconvolve(samples, fftconvolve(room, microphone))[128:][: len(samples)], np.float32)


CONDITIONS: tuple[Condition, ...] = (clean, telephone, noisy, moved)
