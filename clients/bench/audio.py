"""The audio that `en` is timed on: commands with pauses between them, repeated to any length."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import read_audio
from stentor.engine.events import Utterance
from stentor.models.data.manifest import select

RATE = 16_000
PHRASES, MOST_CLIPS = 10, 100
PAUSE_SECONDS = 0.8
PAUSE_NOISE = 8 / 32768
QUIET_DB = 30  # under a clip's loudest 10 ms: where its speech has ended
GRID = 480  # samples: every repeat of the audio then meets the model's frames in the same place

Pcm = np.typing.NDArray[np.int16]

# Three slots whose product pads the audio's own phrases out to a large list.
_SLOTS = (
    "open close start check reset lock test clear arm hold",
    "door valve pump fan light gate motor brake camera filter heater ladder mirror radio sensor shutter "
    "switch tank timer window",
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy",
)
SLOTS = [words.split() for words in _SLOTS]


class Command(NamedTuple):
    text: str
    start: float  # of its clip
    end: float  # of its speech


class BenchmarkAudio:
    def __init__(self, manifest: Path) -> None:
        """From the manifest's test rows that say one of its ten commonest texts."""
        rows = select(manifest, "test")
        self.phrases = [text for text, _ in Counter(row.text for row in rows).most_common(PHRASES)]
        rows = [row for row in rows if row.text in self.phrases]
        rng = np.random.default_rng(0)
        self.clips: list[Pcm] = []
        self._commands, start = list[Command](), 0.0
        for index in rng.permutation(len(rows))[:MOST_CLIPS]:
            speech = read_audio(rows[index].audio, RATE)
            length = GRID * math.ceil((len(speech) + PAUSE_SECONDS * RATE) / GRID)
            pause = rng.normal(0, PAUSE_NOISE, length - len(speech))
            self.clips.append((32767 * np.concatenate([speech, pause]).clip(-1, 1)).astype(np.int16))
            self._commands.append(Command(rows[index].text, start, start + _end_of_speech(speech)))
            start += len(self.clips[-1]) / RATE
        self._samples, self.period = np.concatenate(self.clips), start

    def many_phrases(self, count: int) -> list[str]:
        return [*self.phrases, *map(" ".join, product(*SLOTS))][: max(count, len(self.phrases))]

    def samples(self, start: float, seconds: float) -> Pcm:
        return np.resize(np.roll(self._samples, -round(start * RATE)), round(seconds * RATE))

    def start_of(self, copy: int) -> float:
        """Each copy of a case begins at another command."""
        return self._commands[copy % len(self._commands)].start

    def commands(self, start: float, seconds: float) -> list[Command]:
        """Those that are complete within a stretch, timed from its start."""
        repeats = range(int(start // self.period), int((start + seconds) // self.period) + 1)
        shifts = [repeat * self.period - start for repeat in repeats]
        shifted = (Command(text, first + by, last + by) for by in shifts for text, first, last in self._commands)
        return [command for command in shifted if command.start > -1e-6 and command.end <= seconds]


def _end_of_speech(speech: Floats) -> float:
    hop = RATE // 100
    energy = np.add.reduceat(speech**2, np.arange(0, len(speech), hop))
    return float(np.flatnonzero(energy >= energy.max() * 10 ** (-QUIET_DB / 10))[-1] + 1) * hop / RATE


def chunks(samples: Pcm, milliseconds: int) -> Iterator[bytes]:
    size = RATE * milliseconds // 1000
    return (samples[first : first + size].tobytes() for first in range(0, len(samples), size))


def matched(commands: Sequence[Command], utterances: Iterable[Utterance]) -> dict[Command, Utterance]:
    """The commands that were recognized correctly, each with its utterance."""
    starts, found = np.array([command.start for command in commands]), {}
    for utterance in utterances:
        index = int(np.searchsorted(starts, (utterance["start"] + utterance["end"]) / 2)) - 1
        if index >= 0 and utterance["text"] == commands[index].text and utterance["start"] < commands[index].end:
            found[commands[index]] = utterance
    return found
