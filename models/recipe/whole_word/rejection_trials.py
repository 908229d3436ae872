"""Whole-word models of many sizes, and what to play to them: their words, other speech and noise."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
import soxr

from stentor.engine.arrays import Floats
from stentor.engine.audio.files import Audio, read_audio
from stentor.engine.features.spectrum import FRAME_STEP
from stentor.engine.whole_word.word_model import WordModel
from stentor.models import Row, train
from stentor.models.data.corpora import is_held_out
from stentor.models.data.nonspeech import mixed
from stentor.models.data.tokens import speech_span

RATE = 16000
WORDS = ("left", "right", "up", "down", "go", "zero", "one", "five", "eight")
TASK_STYLES = ("neutral", "angry", "fearful", "sad")
NOISE_SECONDS = 5
MOST_VALIDATION_CLIPS = 60  # of a text


class Split(StrEnum):
    VALIDATION = "validation"
    TEST = "test"


class Task(NamedTuple):
    corpus: str
    texts: slice  # of WORDS, or of CREMA-D's sentences
    size: int  # recordings of each word, or CREMA-D speakers
    rate: int = 8000
    features: str = "full"


EVERY, EVEN, ODD = slice(None), slice(0, None, 2), slice(1, None, 2)
REPORTED = {
    "nine words, 290 recordings each": Task("commands", EVERY, 290),
    "nine words, 10 recordings each": Task("commands", EVERY, 10),
    "six sentences, 6 speakers": Task("crema", EVEN, 6),
}
FITTED = (
    *REPORTED.values(),
    Task("commands", EVEN, 40),
    Task("commands", ODD, 120),
    Task("commands", ODD, 3),
    Task("commands", EVEN, 1),
    Task("commands", slice(3, 5), 15),
    Task("commands", slice(2, None), 20, rate=16000),
    Task("commands", slice(6), 30, features="table-2"),
    Task("commands", slice(3, None), 30, features="table-1"),
    Task("crema", ODD, 1),
)


class Trial(NamedTuple):
    kind: str
    said: tuple[str, ...]  # the model's commands that it holds
    samples: Floats


class Recording(NamedTuple):
    path: Path
    text: str
    style: str | None
    speaker: str


class Corpora:
    """The manifests commands, crema, an4 and noise, each as NAME.jsonl in one folder."""

    def __init__(self, folder: Path) -> None:
        self._parts: dict[tuple[str, str], list[Recording]] = defaultdict(list)
        self._samples: dict[Path, Floats] = {}
        for corpus in ("commands", "crema", "an4", "noise"):
            for row in map(orjson.loads, (folder / f"{corpus}.jsonl").read_bytes().splitlines()):
                path, style = folder / row["audio"], row.get("style")
                speaker = row.get("speaker", path.stem)
                held_out = row["split"] == "train" and is_held_out(speaker)
                if corpus != "crema" or style in TASK_STYLES:
                    part = Split.VALIDATION if held_out else row["split"]
                    self._parts[corpus, part].append(Recording(path, row.get("text", ""), style, speaker))

    def samples(self, recording: Recording) -> Floats:
        if recording.path not in self._samples:
            self._samples[recording.path] = read_audio(recording.path, RATE)
        return self._samples[recording.path]

    def model(self, task: Task) -> WordModel:
        found = self._parts[task.corpus, "train"]
        if task.corpus == "commands":
            chosen = [one for word in WORDS[task.texts] for one in _saying(found, word)[: task.size]]
        else:
            speakers = list(dict.fromkeys(one.speaker for one in found))[: task.size]
            texts = sorted({one.text for one in found})[task.texts]
            chosen = [one for one in found if one.speaker in speakers and one.text in texts]
        rows = [Row(Audio(self.samples(one), RATE), one.text, one.style, one.speaker) for one in chosen]
        return train(rows, rate=task.rate, features=task.features)

    def trials(self, task: Task, commands: Sequence[str], split: Split) -> list[Trial]:
        """Kinds: `known`, `unknown` and `noise`."""
        found = self._parts[task.corpus, split]
        if split == Split.VALIDATION:
            if task.corpus == "commands":  # the validation speakers alone say few words that no model learns
                found = found + [one for one in self._parts["commands", "train"] if one.text not in WORDS]
            texts = dict.fromkeys(one.text for one in found)
            found = [one for text in texts for one in _saying(found, text)[:MOST_VALIDATION_CLIPS]]
        trials = [
            Trial("known", (one.text,), self.samples(one))
            if one.text in commands
            else Trial("unknown", (), self.samples(one))
            for one in found
        ]
        return trials + [
            Trial("noise", (), self.samples(one)[: NOISE_SECONDS * RATE]) for one in self._parts["noise", split]
        ]

    def fitting_trials(self, task: Task, commands: Sequence[str]) -> Iterator[Trial]:
        """The validation trials, then the commands in noise and in strings, more noises, and other talk."""
        trials, random = self.trials(task, commands, Split.VALIDATION), np.random.default_rng(0)
        known, noises = ([trial for trial in trials if trial.kind == kind] for kind in ("known", "noise"))
        yield from trials
        for trial in known[::3]:
            noise = noises[random.integers(len(noises))].samples
            yield Trial("in noise", trial.said, mixed(trial.samples, noise, random.uniform(8, 25)))
        for _ in range(len(known) // 8):
            string = [known[index] for index in random.integers(len(known), size=3)]
            said = tuple(trial.said[0] for trial in string)
            yield Trial("string", said, np.concatenate([_cut_close(trial.samples) for trial in string]))
        for trial in noises:
            yield Trial("noise", (), soxr.resample(trial.samples, RATE * random.choice([0.75, 1.3]), RATE))
        talk = [one for one in self._parts["an4", Split.VALIDATION] if set(one.text.split()).isdisjoint(commands)]
        yield from (Trial("talk", (), self.samples(one)) for one in talk[::3])


def _saying(recordings: Sequence[Recording], text: str) -> list[Recording]:
    return [one for one in recordings if one.text == text]


def _cut_close(samples: Floats) -> Floats:
    span, step = speech_span(samples, RATE), round(FRAME_STEP * RATE)
    return np.asarray(samples[max(0, span.start - 3) * step : (span.stop + 3) * step] / np.abs(samples).max())
