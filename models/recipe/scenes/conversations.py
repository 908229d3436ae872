"""How a model tells voices apart in conversations. The diarizer's settings were chosen on these."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from stentor.engine import Audio, Recognizer, Roster
from stentor.engine.arrays import Floats, Ints
from stentor.engine.events import Utterance
from stentor.engine.model import Model
from stentor.models import load
from stentor.models.recipe.data.conditions import Condition, clean, landline
from stentor.models.recipe.data.examples import Example
from stentor.models.recipe.data.pack import RATE, Clip, Samples, read_corpora, samples_of
from stentor.models.recipe.scenes.mixing import in_turn, levelled
from stentor.models.recipe.voice.corpora import STRESSED

SESSIONS = "librispeech, one chapter a reader"
STEP = RATE // 100
QUIET = 0.01  # of a speaker's loud power: less is not counted as speech
MERGED = 50  # steps of a second person's speech that make an utterance two people's


class Conversation(NamedTuple):
    samples: Floats
    speakers: Ints  # for each step: who speaks, or -1 if nobody does or two do
    turns: int


def conversation(
    turns: Sequence[tuple[int, Floats]], pauses: tuple[float, float], condition: Condition = clean
) -> Conversation:
    """Each turn is a speaker's number and their clip. A pause from the range follows it."""
    choose = random.Random(len(turns))
    parts = [levelled(Example(samples, [])).samples for _, samples in turns]
    parts = [np.pad(part, (0, round(choose.uniform(*pauses) * 100) * STEP + -len(part) % STEP)) for part in parts]
    samples = in_turn(*(Example(part, []) for part in parts)).samples
    owners = np.repeat([who for who, _ in turns], [len(part) // STEP for part in parts])
    energy = (samples.reshape(-1, STEP) ** 2).mean(axis=1)
    powers = np.array([np.convolve(energy * (owners == who), np.ones(15), "same") for who in range(owners.max() + 1)])
    speaks = powers > QUIET * np.percentile(powers.sum(axis=0), 95)
    speakers = np.where(speaks.sum(axis=0) == 1, speaks.argmax(axis=0), -1).astype(np.int32)
    return Conversation(condition(samples, ""), speakers, len(turns))


def _steps(utterance: Utterance) -> slice:
    return slice(round(100 * utterance["start"]), round(100 * utterance["end"]))


def confusion(scene: Conversation, utterances: Sequence[Utterance]) -> tuple[float, float]:
    """The shares of the speech that have no voice, and the wrong one under the best pairing of voices and speakers."""
    voices = np.full(len(scene.speakers), -1)
    for utterance in utterances:
        voices[_steps(utterance)] = -1 if utterance["voice"] is None else utterance["voice"]
    own = (voices[scene.speakers == who] + 1 for who in range(scene.speakers.max() + 1))
    counts = np.array([np.bincount(labels, minlength=voices.max() + 2) for labels in own])
    missed, heard = counts[:, 0].sum(), counts[:, 1:]
    return missed / counts.sum(), (
        heard.sum() - heard[linear_sum_assignment(heard, maximize=True)].sum()
    ) / counts.sum()


def is_merged(scene: Conversation, utterance: Utterance) -> bool:
    return bool(np.count_nonzero(np.bincount(scene.speakers[_steps(utterance)] + 1)[1:] >= MERGED) > 1)


class Conversations:
    """Of validation speakers."""

    def __init__(self, clips: Sequence[Clip], audio: Samples, count: int) -> None:
        self._audio, self._count = audio, count
        self._clips: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
        for clip in random.Random(0).sample(clips, len(clips)):
            if clip.held_out and clip.length < 7 * RATE:
                self._clips[clip.corpus][clip.speaker].append(clip)
        for speaker, own in self._clips["librispeech"].items():
            chapters = [clip.name.rpartition("-")[0] for clip in own]
            self._clips[SESSIONS][speaker] = list(compress(own, np.array(chapters) == mode(chapters)))

    def by_name(self) -> dict[str, Callable[[], Iterator[Conversation]]]:
        scenes = self.quarrel, self.interruption, self.readers, self.room, self.call, self.no_pause, self.alone
        return {scene.__name__.replace("_", "-"): scene for scene in scenes}

    def quarrel(self) -> Iterator[Conversation]:
        """Two actors take turns: calm, then angry, then fearful."""
        for pair in self.casts("crema", 2, 2):
            yield conversation(self._in_rotation([_by_style(own) for own in pair]), (0.1, 0.6))

    def interruption(self) -> Iterator[Conversation]:
        """Two actors talk calmly, and a third joins them in anger."""
        for *calm, third in self.casts("crema", 3):
            first, second = (_by_style(own, ["neutral"], 8) for own in calm)
            turns = self._in_rotation([first[:4], second[:4]])
            turns += self._in_rotation([first[4:], second[4:], _by_style(third, ["angry"])])
            yield conversation(turns, (0.1, 0.6))

    def readers(self) -> Iterator[Conversation]:
        for cast in self.casts("librispeech", 5):
            yield conversation(self._in_rotation([own[:8] for own in cast]), (0.1, 0.6))

    def room(self) -> Iterator[Conversation]:
        """Four calm people on one microphone."""
        for cast in self.casts("an4", 4):
            yield conversation(self._in_rotation([own[:8] for own in cast]), (0.1, 0.6))

    def call(self) -> Iterator[Conversation]:
        """Two readers on a landline. One turn in three is only two words."""
        for pair in self.casts(SESSIONS, 2, 2):
            turns = [clip for both in zip(*(own[:8] for own in pair), strict=True) for clip in both]
            turns[2::3] = [clip._replace(length=clip.words[:2][-1].end) for clip in turns[2::3]]
            yield conversation(self._in_rotation([turns[::2], turns[1::2]]), (0.1, 0.9), landline)

    def no_pause(self) -> Iterator[Conversation]:
        for pair in self.casts(SESSIONS, 2):
            spoken = [[c._replace(length=c.words[:8][-1].end) for c in own[:8]] for own in pair]
            yield conversation(self._in_rotation(spoken), (0, 0))

    def alone(self) -> Iterator[Conversation]:
        """One reader, or one actor who turns angry and then fearful."""
        for (reader,), (actor,) in zip(self.casts(SESSIONS, 1), self.casts("crema", 1), strict=False):
            for clips in (reader[:8], _by_style(actor)):
                yield conversation(self._in_rotation([clips]), (0.1, 0.4))

    def enrolled(self, model: Model) -> Iterator[tuple[Conversation, Roster]]:
        """Two actors' quick turns, as in `quarrel`. Both are enrolled on other, calm clips."""
        for pair in self.casts("crema", 2, 2):
            calm = (_by_style(own, ["neutral"], 10)[4:] for own in pair)
            recordings = {str(n): [Audio(samples_of(c, self._audio), RATE) for c in own] for n, own in enumerate(calm)}
            scene = conversation(self._in_rotation([_by_style(own) for own in pair]), (0.0, 0.2))
            yield scene, Roster.enrol(model.speakers, recordings)

    def casts(self, corpus: str, size: int, times: int = 1) -> Iterator[list[list[Clip]]]:
        speakers = [own for own in self._clips[corpus].values() if len(own) >= 8]
        for first in range(min(times * self._count, len(speakers))):
            yield [speakers[(first * (1 + size // 3) + n) % len(speakers)] for n in range(size)]

    def _in_rotation(self, speakers: Sequence[Sequence[Clip]]) -> list[tuple[int, Floats]]:
        rounds = zip(*speakers, strict=False)
        return [(who, samples_of(clip, self._audio)) for clips in rounds for who, clip in enumerate(clips)]


def _by_style(clips: Sequence[Clip], styles: Sequence[str] = ("neutral", *STRESSED), each: int = 4) -> list[Clip]:
    return [clip for style in styles for clip in [c for c in clips if c.style == style][:each]]


def diarized(model: Model, scenes: Sequence[Conversation]) -> tuple[float, ...]:
    """The mean percentages of speech with no voice and with the wrong one, voices a speaker, and utterances a turn."""
    recognizer, rows = Recognizer(model, diarize=True), []
    for scene in scenes:
        heard = recognizer.recognize(Audio(scene.samples, RATE))["utterances"]
        voices = len({each["voice"] for each in heard} - {None}) / (scene.speakers.max() + 1)
        rows.append((*(100 * share for share in confusion(scene, heard)), voices, len(heard) / scene.turns))
    return tuple(np.mean(rows, axis=0).tolist())


def named(model: Model, scenes: Sequence[tuple[Conversation, Roster]], diarize: bool) -> tuple[float, ...]:
    """The percentages of speech under the right name and the wrong one, and of utterances that hold two people."""
    right = wrong = 0
    merged = []
    for scene, roster in scenes:
        for each in Recognizer(model, roster=roster, diarize=diarize).recognize(Audio(scene.samples, RATE))[
            "utterances"
        ]:
            merged.append(is_merged(scene, each))
            if each["speaker"] and (name := each["speaker"]["name"]):
                speakers = scene.speakers[_steps(each)]
                right, wrong = right + np.sum(speakers == int(name)), wrong + np.sum(speakers == 1 - int(name))
    total = sum(np.sum(scene.speakers >= 0) for scene, _ in scenes)
    return 100 * right / total, 100 * wrong / total, 100 * float(np.mean(merged))


def report_diarization(packs: Path, model: str = "en-light", count: int = 7) -> None:
    """Print how well voices are told apart in conversations of validation speakers. COUNT is scenes of each kind."""
    loaded, conversations = load(model), Conversations(*read_corpora(packs, ["crema", "librispeech", "an4"]), count)
    print("scene; % of speech with no voice, with the wrong one; voices a speaker; utterances a turn")
    for name, scenes in conversations.by_name().items():
        print(f"{name:24}", *(f"{figure:6.2f}" for figure in diarized(loaded, list(scenes()))), flush=True)
    print("two enrolled; % of speech rightly named, wrongly named; % of utterances that hold both")
    enrolled = list(conversations.enrolled(loaded))
    for diarize in (False, True):
        print(f"{f'diarize={diarize}':24}", *(f"{figure:6.2f}" for figure in named(loaded, enrolled, diarize)))
