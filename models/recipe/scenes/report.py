"""How a model fares in scenes. The engine's settings for bursts, keywords and word times were chosen on these."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from stentor.engine import Audio, Recognizer
from stentor.engine.events import Event, Utterance
from stentor.engine.model import Model
from stentor.engine.options import DEFAULT_FILLERS
from stentor.models import load
from stentor.models.recipe.confidence.trials import COMMANDS
from stentor.models.recipe.data.examples import Example
from stentor.models.recipe.data.pack import RATE, Clip, Samples, read_corpora, samples_of
from stentor.models.recipe.scenes.mixing import in_turn, levelled, over, talk

MOST_PACKS = 30  # of each corpus
SLOT = 4  # seconds for each command over talk
CHUNK = RATE // 10

Figures = Iterator[tuple[str, float]]


def report_scenes(packs: Path, model: str = "en", only: list[str] | None = None, count: int = 150) -> None:
    """Print how commands and keywords fare among other speech, on validation speakers. COUNT is trials for each figure.

    --only takes alone, chained, over-talk, between-talk, near-misses, fillers, wake, reading, keywords or times.
    """
    scenes = Scenes(load(model), *read_corpora(packs, ["speech_commands", "librispeech"], MOST_PACKS), count)
    for name, scene in scenes.by_name().items():
        if not only or name in only:
            for figure, value in scene():
                print(f"{figure:58}{value:8.2f}", flush=True)


class Scenes:
    def __init__(self, model: Model, clips: Sequence[Clip], audio: Samples, count: int) -> None:
        self._model, self._audio, self._count = model, audio, count
        unheard = [clip for clip in random.Random(0).sample(clips, len(clips)) if clip.held_out and clip.words]
        self._words = [clip for clip in unheard if clip.corpus == "speech_commands"]
        self._commands = [clip for clip in self._words if _text(clip) in COMMANDS]
        self._reading = [clip for clip in unheard if clip.corpus == "librispeech"]
        known = [clip for clip in self._reading if all(word.phones for word in clip.words)]
        self._sentences = [clip for clip in known if 5 <= len(clip.words) <= 14][:count]

    def by_name(self) -> dict[str, Callable[[], Figures]]:
        scenes = (
            self.alone,
            self.chained,
            self.over_talk,
            self.between_talk,
            self.near_misses,
            self.fillers,
            self.wake,
        )
        return {s.__name__.replace("_", "-"): s for s in (*scenes, self.reading, self.keywords, self.times)}

    def alone(self) -> Figures:
        commands = self._commands[: 3 * self._count]
        others = [clip for clip in self._words if _text(clip) not in COMMANDS][: 3 * self._count]
        yield "lone commands, % errors", _percent([self._texts(self._whole(c)) != [_text(c)] for c in commands])
        yield "other words, % accepted", _percent([self._texts(self._whole(clip)) != [] for clip in others])

    def chained(self) -> Figures:
        pairs = self._pairs(self._commands)
        for pause in (0.1, 0.0):
            heard = [self._texts(in_turn(1, self._level(a), pause, self._level(b), 1)) for a, b in pairs]
            wrong = [texts != [_text(a), _text(b)] for texts, (a, b) in zip(heard, pairs, strict=True)]
            yield f"two commands {pause} s apart, % errors", _percent(wrong)
        thrice = [(clip, self._level(clip)) for clip in self._commands[: self._count]]
        wrong = [self._texts(in_turn(1, x, 0.05, x, 0.05, x, 1)) != [_text(clip)] * 3 for clip, x in thrice]
        yield "one command three times, % errors", _percent(wrong)

    def over_talk(self) -> Figures:
        spoken, background = self._commands[: self._count], self._talk(self._count).samples
        slots = [(SLOT / 2, x, SLOT / 2 - len(x.samples) / RATE) for x in map(self._level, spoken)]
        foreground = in_turn(*(part for slot in slots for part in slot))
        for decibels in (20, 30, 40):
            heard, delays = defaultdict(list), []
            for now, event in self._live(over(foreground, background, decibels), phrases=COMMANDS):
                if event["type"] == "final" and event["text"]:
                    heard[int(event["start"] / SLOT)].append(event["text"])
                    delays.append(now - event["end"])
            wrong = [heard[slot] != [_text(clip)] for slot, clip in enumerate(spoken)]
            yield f"commands over talk {decibels} dB below, % errors", _percent(wrong)
            yield "  seconds from their end to the final, 95th percentile", float(np.percentile(delays, 95))
        wrong = []
        for clip, first in zip(self._sentences, range(0, len(background), 3 * RATE), strict=False):
            scene = over(in_turn(3, self._level(clip), 2), background[first:], 20)
            wrong.append(self._texts(scene, phrases=[_text(clip)]) != [_text(clip)])
        yield "sentences over talk 20 dB below, % errors", _percent(wrong)

    def between_talk(self) -> Figures:
        """At one level, with pauses too short to end an utterance."""
        wrong = []
        for clip, (a, b) in zip(self._commands, self._pairs(self._sentences), strict=False):
            scene = in_turn(0.5, self._level(a), 0.3, self._level(clip), 0.3, self._level(b), 1)
            wrong.append(self._texts(scene) != [_text(clip)])
        yield "commands in 0.3 s pauses of another's talk, % errors", _percent(wrong)

    def near_misses(self) -> Figures:
        rejected, accepted = [], defaultdict(list)
        for clip, extra in zip(self._sentences, cycle(["two", "not", "eight", "off"])):
            words, example = _text(clip).split(), self._whole(clip)
            middle = max(range(1, len(words) - 1), key=lambda n: (3 <= len(words[n]) <= 6, -abs(n - len(words) / 2)))
            misses = {
                "a word that was not said": [*words[:middle], extra, *words[middle:]],
                "a word left out": words[:middle] + words[middle + 1 :],
            } | ({"the first word left out": words[1:]} if len(words[0]) > 2 else {})
            rejected.append(self._texts(example, phrases=[_text(clip)]) != [_text(clip)])
            for kind, miss in misses.items():
                accepted[kind].append(self._texts(example, phrases=[" ".join(miss)]) != [])
        yield "sentences, % rejected", _percent(rejected)
        for kind, flags in accepted.items():
            yield f"phrases with {kind}, % accepted", _percent(flags)

    def fillers(self) -> Figures:
        """A sentence's first and last words stand in for filler words, which reading hardly has."""
        wrong = []
        for clip in self._sentences:
            first, *words, last = _text(clip).split()
            options = {"phrases": [" ".join(words)], "fillers": [*DEFAULT_FILLERS, first, last]}
            wrong.append(self._texts(self._whole(clip), **options) != options["phrases"])
        yield "phrases between filler words, % errors", _percent(wrong)

    def wake(self) -> Figures:
        """A sentence's last two words are the wake phrase."""
        scenes = [
            (s, c, " ".join(_text(s).split()[-2:])) for s, c in zip(self._sentences, self._commands, strict=False)
        ]
        for pause in (0.0, 2.0):
            wrong = []
            for sentence, clip, phrase in scenes:
                scene = in_turn(0.5, self._level(sentence), pause, self._level(clip), 1)
                wrong.append(self._texts(scene, phrases=COMMANDS, wake=[phrase]) != [_text(clip)])
            yield f"commands {pause} s after talk and a wake phrase, % errors", _percent(wrong)
        taken = []
        for (sentence, clip, _), (*_, phrase) in pairwise(scenes):
            scene = in_turn(0.5, self._level(sentence), 1, self._level(clip), 1)
            taken.append(self._texts(scene, phrases=COMMANDS, wake=[phrase]) != [])
        yield "commands after talk with no wake phrase, % accepted", _percent(taken)

    def reading(self) -> Figures:
        clips = self._reading[: 4 * self._count]
        false = sum(len(self._texts(self._whole(clip))) for clip in clips)
        yield "false commands an hour of reading", false * 3600 * RATE / sum(clip.length for clip in clips)

    def keywords(self) -> Figures:
        found, delays = [], []
        for first in range(0, self._count // 2, 6):
            scene = talk([self._whole(clip) for clip in self._reading[first : first + 6]])
            wanted = {word.text for word in scene.words[1::8] if word.phones and 5 <= len(word.text) <= 9}
            events = [(now, e) for now, e in self._live(scene, keywords=sorted(wanted)) if e["type"] == "keyword"]
            for word in (word for word in scene.words if word.text in wanted):
                end = word.end / RATE
                own = [now - end for now, e in events if e["word"] == word.text and abs(e["end"] - end) < 0.4]
                found.append(len(own) == 1)
                delays += own
        yield "keywords in unbroken reading, % found once", _percent(found)
        yield "  seconds from their end to the event, median", float(np.median(delays))
        yield "  % later than 0.7 s", _percent([delay > 0.7 for delay in delays])

    def times(self) -> Figures:
        """Against the packs' forced alignment."""
        starts, ends = [], []
        for clip in self._sentences:
            heard = [word for found in self._hear(self._whole(clip), phrases=[_text(clip)]) for word in found["words"]]
            if len(heard) == len(clip.words):
                starts += [
                    1000 * (own["start"] - true.start / RATE) for own, true in zip(heard, clip.words, strict=True)
                ]
                ends += [1000 * (own["end"] - true.end / RATE) for own, true in zip(heard, clip.words, strict=True)]
        for name, errors in {"starts": starts, "ends": ends}.items():
            yield f"word {name}, median ms late", float(np.median(errors))
            yield "  median ms off", float(np.median(np.abs(errors)))

    def _pairs(self, clips: Sequence[Clip]) -> list[tuple[Clip, Clip]]:
        """Each by one speaker."""
        by_speaker = defaultdict(list)
        for clip in clips:
            by_speaker[clip.speaker].append(clip)
        return [pair for own in by_speaker.values() for pair in zip(own[::2], own[1::2], strict=False)][: self._count]

    def _talk(self, count: int) -> Example:
        return talk([self._whole(clip) for clip in self._reading[:count]])

    def _whole(self, clip: Clip) -> Example:
        return Example(samples_of(clip, self._audio), clip.words)

    def _level(self, clip: Clip) -> Example:
        return levelled(self._whole(clip))

    def _hear(self, example: Example, **options: Any) -> list[Utterance]:
        return Recognizer(self._model, stress=False, **options).recognize(Audio(example.samples, RATE))["utterances"]

    def _texts(self, example: Example, **options: Any) -> list[str]:
        return [found["text"] for found in self._hear(example, **options or {"phrases": COMMANDS}) if found["text"]]

    def _live(self, example: Example, **options: Any) -> Iterator[tuple[float, Event]]:
        """Each event, with the seconds that had been sent when it came."""
        stream = Recognizer(self._model, stress=False, **options).stream(RATE)
        for first in range(0, len(example.samples), CHUNK):
            yield from ((stream.duration, event) for event in stream.feed(example.samples[first : first + CHUNK]))
        yield from ((stream.duration, event) for event in stream.finish())


def _text(clip: Clip) -> str:
    return " ".join(word.text for word in clip.words)


def _percent(flags: Sequence[bool]) -> float:
    return 100 * float(np.mean(flags))
