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
ARABIC_SPEAKERS = 12  # in a model of many voices
NOISE_SECONDS = 5
MOST_VALIDATION_CLIPS = {"commands": 60, "crema": 30, "arabic": 16}  # of a text


class Split(StrEnum):
    VALIDATION = "validation"
    TEST = "test"


class Task(NamedTuple):
    corpus: str
    texts: slice  # of WORDS, or of the corpus's sorted texts
    size: int  # recordings of each text; in CREMA-D, speakers
    rate: int = 8000
    features: str = "full"
    voice: int | None = None  # the one speaker, by number, who trains the model and whose other takes test it


EVERY, EVEN, ODD = slice(None), slice(0, None, 2), slice(1, None, 2)
REPORTED = {  # a row of the table pools its tasks
    "nine words, 290 recordings each": [Task("commands", EVERY, 290)],
    "nine words, 10 recordings each": [Task("commands", EVERY, 10)],
    "six sentences, 6 speakers": [Task("crema", EVEN, 6)],
    "30 Arabic words, 36 recordings each": [Task("arabic", slice(30), 36)],
    "five Arabic words, 10 recordings each": [Task("arabic", slice(2, None, 8), 10)],
    "20 Arabic words, 5 takes in one's own voice": [Task("arabic", EVEN, 5, voice=n) for n in range(6)],
    "four Arabic words, 2 takes in one's own voice": [Task("arabic", slice(n, None, 10), 2, voice=n) for n in range(6)],
}
FITTED = (
    *(task for tasks in REPORTED.values() for task in tasks),
    Task("commands", EVEN, 40),
    Task("commands", ODD, 120),
    Task("commands", ODD, 3),
    Task("commands", EVEN, 1),
    Task("commands", slice(3, 5), 15),
    Task("commands", slice(2, None), 20, rate=16000),
    Task("commands", slice(6), 30, features="table-2"),
    Task("commands", slice(3, None), 30, features="table-1"),
    Task("crema", ODD, 1),
    Task("arabic", ODD, 12, rate=16000),
    Task("arabic", slice(1, None, 4), 3),
    Task("arabic", ODD, 1, voice=6),
    Task("arabic", slice(3, None, 4), 1, voice=7),
    Task("arabic", slice(1, None, 4), 3, rate=16000, voice=8),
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
    """The manifests commands, crema, arabic, an4 and noise, each as NAME.jsonl in one folder.

    `arabic` is the Arabic Speech Commands Dataset (Ghandoura, Hjabo and Al Dakkak 2021; CC BY 4.0), whose words and
    language no shipped network trained on. Its test rows are those of its own test.csv.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._corpora: dict[str, dict[str, list[Recording]]] = {}
        self._samples: dict[Path, Floats] = {}

    def _part(self, corpus: str, split: str) -> list[Recording]:
        """Validation speakers are not among the `train` rows."""
        if corpus not in self._corpora:
            parts = defaultdict(list)
            for row in map(orjson.loads, (self._folder / f"{corpus}.jsonl").read_bytes().splitlines()):
                path, style = self._folder / row["audio"], row.get("style")
                speaker = row.get("speaker", path.stem)
                if corpus != "crema" or style in TASK_STYLES:
                    part = Split.VALIDATION if row["split"] == "train" and is_held_out(speaker) else row["split"]
                    parts[part].append(Recording(path, row.get("text", ""), style, speaker))
            self._corpora[corpus] = parts
        return self._corpora[corpus][split]

    def samples(self, recording: Recording) -> Floats:
        if recording.path not in self._samples:
            self._samples[recording.path] = read_audio(recording.path, RATE)
        return self._samples[recording.path]

    def model(self, task: Task, split: Split) -> WordModel:
        rows = [Row(Audio(self.samples(r), RATE), r.text, r.style, r.speaker) for r in self._training(task, split)]
        return train(rows, rate=task.rate, features=task.features)

    def _training(self, task: Task, split: Split) -> list[Recording]:
        """A model of one's own voice is enrolled by a speaker of the split; any other learns from training rows."""
        found = self._part(task.corpus, "test" if task.voice is not None and split == Split.TEST else "train")
        speakers = list(dict.fromkeys(one.speaker for one in found))
        texts = WORDS[task.texts] if task.corpus == "commands" else sorted({one.text for one in found})[task.texts]
        if task.corpus == "crema":
            return [one for one in found if one.speaker in speakers[: task.size] and one.text in texts]
        if task.corpus == "arabic":
            voices = speakers[:ARABIC_SPEAKERS] if task.voice is None else [speakers[task.voice]]
            found = _by_take([one for one in found if one.speaker in voices])
        return [one for text in texts for one in _saying(found, text)[: task.size]]

    def trials(self, task: Task, commands: Sequence[str], split: Split) -> list[Trial]:
        """Kinds: `known`, `unknown` and `noise`."""
        found, training = self._part(task.corpus, split), self._training(task, split)
        voices, others = {one.speaker for one in training}, self._part(task.corpus, "train")
        if task.voice is not None:
            found = [one for one in found + others if one.speaker in voices and one not in training]
        elif split == Split.VALIDATION and task.corpus == "commands":  # few say the words that no model learns
            found = found + [one for one in others if one.text not in WORDS]
        elif split == Split.VALIDATION and task.corpus == "arabic":  # it has only four validation speakers
            found = _by_take(found + [one for one in others if one.speaker not in voices])
        if split == Split.VALIDATION:
            texts = dict.fromkeys(one.text for one in found)
            found = [one for text in texts for one in _saying(found, text)[: MOST_VALIDATION_CLIPS[task.corpus]]]
        trials = [
            Trial("known", (one.text,), self.samples(one))
            if one.text in commands
            else Trial("unknown", (), self.samples(one))
            for one in found
        ]
        return trials + [
            Trial("noise", (), self.samples(one)[: NOISE_SECONDS * RATE]) for one in self._part("noise", split)
        ]

    def fitting_trials(self, task: Task, commands: Sequence[str]) -> Iterator[Trial]:
        """The validation trials, then words in noise, cut close and in strings, more noises, and other talk."""
        trials, random = self.trials(task, commands, Split.VALIDATION), np.random.default_rng(0)
        known, unknown, noises = ([t for t in trials if t.kind == kind] for kind in ("known", "unknown", "noise"))
        yield from trials
        for trial in known[::3] + unknown[::6]:
            noise = noises[random.integers(len(noises))].samples
            yield Trial("in noise", trial.said, mixed(trial.samples, noise, random.uniform(8, 25)))
        yield from (Trial("cut close", t.said, _cut_close(t.samples)) for t in known[1::4] + unknown[1::8])
        for _ in range(len(known) // 8):
            string = [known[index] for index in random.integers(len(known), size=3)]
            said = tuple(trial.said[0] for trial in string)
            yield Trial("string", said, np.concatenate([_cut_close(trial.samples) for trial in string]))
        for trial in noises:
            yield Trial("noise", (), soxr.resample(trial.samples, RATE * random.choice([0.75, 1.3]), RATE))
        talk = [one for one in self._part("an4", Split.VALIDATION) if set(one.text.split()).isdisjoint(commands)]
        yield from (Trial("talk", (), self.samples(one)) for one in talk[::3])


def _saying(recordings: Sequence[Recording], text: str) -> list[Recording]:
    return [one for one in recordings if one.text == text]


def _by_take(recordings: Sequence[Recording]) -> list[Recording]:
    """Every speaker's first take, then every second, by the end of an Arabic Speech Commands file's name."""
    return sorted(recordings, key=lambda one: one.path.stem[-2:])


def _cut_close(samples: Floats) -> Floats:
    span, step = speech_span(samples, RATE), round(FRAME_STEP * RATE)
    return np.asarray(samples[max(0, span.start - 3) * step : (span.stop + 3) * step] / np.abs(samples).max())
