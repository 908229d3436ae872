"""Pitch, intensity and speaking rate, from an utterance's samples."""

import math
from dataclasses import dataclass

import numpy as np

from stentor.engine.arrays import Doubles, Flags, Floats
from stentor.engine.configuration import Configuration
from stentor.engine.decoder.hypothesis import Segment
from stentor.engine.events import Prosody, Utterance
from stentor.engine.features.pitch import AHEAD, RESTING_HZ, PitchTracker
from stentor.engine.features.spectrum import FRAME_STEP
from stentor.engine.recency import most_recent

PITCH_LAG = AHEAD + 2  # rows: the tracker's look-ahead, and half of its window
LEAST_VOICING = -math.log(1.02 - 0.6)  # a correlation of 0.6, on the tracker's scale
FEWEST_VOICED = 3  # rows
SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16  # of power, over rows: wide enough to hide the lowest pitch's pulses
SILENT_DB = 30.0  # under the utterance's peak
VOWEL_BAND = (150, 400, 2000, 3000)  # hertz, in which vowels are strong and other sounds weak
SYLLABLE_DIP_DB = 1.5
SYLLABLE_ROWS = 8  # the least time between two nuclei


@dataclass
class Usual:
    """A voice's mean intensity so far."""

    seconds: float = 0.0
    decibels: float = 0.0

    def add(self, seconds: float, decibels: float) -> None:
        self.seconds += seconds
        self.decibels += (decibels - self.decibels) * seconds / self.seconds


class ProsodyMeter:
    """One stream's."""

    def __init__(self) -> None:
        self._voices: dict[int | None, Usual] = {}

    def measure(self, configuration: Configuration, segment: Segment, utterance: Utterance) -> Prosody:
        assert segment.samples is not None
        step, rate = configuration.space.frame_step, configuration.model.rate
        first = round(utterance["start"] / step)
        count, rows = max(round(utterance["end"] / step) - first, 1), round(step / FRAME_STEP)
        samples = np.zeros((count, round(step * rate)), np.float32)
        kept = segment.samples[max(first - segment.first, 0) : max(first + count - segment.first, 0)]
        samples[max(segment.first - first, 0) :][: len(kept)] = kept
        samples = samples.ravel() - samples.mean()

        decibels = _decibels(samples, rate)
        is_loud = decibels >= decibels.max() - SILENT_DB
        pitches = _pitches(samples, rate)
        is_voiced = is_loud & np.isfinite(pitches)
        intensity = float(10 * np.log10(np.mean(10 ** (decibels[is_loud] / 10))))
        late = configuration.space.frames(configuration.space.topology.lateness)
        syllables = configuration.model.acoustics.syllables(segment.cut(first, first + count + late).frames)
        syllables = _nuclei(samples, rate, is_voiced) if syllables is None else syllables
        usual = most_recent(self._voices, utterance.get("voice"), Usual)
        prosody: Prosody = {
            "pitch": None,
            "pitch_range": None,
            "intensity": round(intensity, 1),
            "relative_intensity": round(intensity - usual.decibels, 1) if usual.seconds else None,
            "rate": round(syllables / (count * step), 2),
        }
        usual.add(int(is_loud.sum()) * FRAME_STEP, intensity)
        if is_voiced.sum() >= FEWEST_VOICED:
            low, median, high = np.percentile(pitches[is_voiced], [10, 50, 90]).tolist()
            prosody["pitch"], prosody["pitch_range"] = round(median, 1), round(12 * math.log2(high / low), 1)
        if configuration.options.trace:
            middles = slice(rows // 2, None, rows)
            prosody["frames"] = {
                "pitch": _listed(pitches[middles], is_voiced[middles]),
                "intensity": _listed(decibels[middles], is_loud[middles]),
            }
        return prosody


def _decibels(samples: Floats | Doubles, rate: int) -> Doubles:
    """Of each FRAME_STEP, against a full-scale square wave."""
    power = np.square(samples, dtype=np.float64).reshape(-1, round(rate * FRAME_STEP)).mean(axis=1)
    return np.asarray(10 * np.log10(np.convolve(power, SMOOTHING)[2:-2] + 1e-20))


def _pitches(samples: Floats, rate: int) -> Doubles:
    """Hertz for each FRAME_STEP, and NaN where it is unvoiced."""
    rows = PitchTracker(rate).push(np.pad(samples, (0, PITCH_LAG * round(rate * FRAME_STEP))))[PITCH_LAG:]
    return np.where(rows[:, 2] >= LEAST_VOICING, RESTING_HZ * np.exp2(rows[:, 0], dtype=np.float64), np.nan)


def _nuclei(samples: Floats, rate: int, is_voiced: Flags) -> int:
    """Syllable nuclei: the voiced peaks of intensity that stand between two dips."""
    import scipy.fft  # slow to import, and few ask for prosody

    size = scipy.fft.next_fast_len(len(samples), real=True)
    gains = np.interp(scipy.fft.rfftfreq(size, 1 / rate), VOWEL_BAND, (0, 1, 1, 0))
    decibels = _decibels(scipy.fft.irfft(scipy.fft.rfft(samples, size) * gains, size)[: len(samples)], rate)
    floor = float(decibels.max()) - SILENT_DB
    levels, near_voice = np.maximum(decibels, floor).tolist(), np.convolve(is_voiced, np.ones(5))[2:] > 0
    count, is_rising, extreme, peak, last = 0, False, floor, 0, -SYLLABLE_ROWS
    for row, level in enumerate([*levels, floor]):
        if (level > extreme) == is_rising:
            extreme, peak = level, row
        elif abs(level - extreme) >= SYLLABLE_DIP_DB:
            if is_rising and near_voice[peak] and peak - last >= SYLLABLE_ROWS:
                count, last = count + 1, peak
            is_rising, extreme, peak = not is_rising, level, row
    return count


def _listed(values: Doubles, is_known: Flags) -> list[float | None]:
    return [value if known else None for value, known in zip(values.round(1).tolist(), is_known.tolist(), strict=True)]
