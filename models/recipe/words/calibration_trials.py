"""What confidence is calibrated on: validation speakers, heard through grammars that do and do not hold their words."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import soxr

from stentor.engine import Audio, Options
from stentor.models.recipe.data.pack import RATE, VOWELS, Clip, Samples, Word

COMMANDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
PAUSE = RATE // 10
NOISE_TAKES = 40
READ = ("librispeech", "speechocean")


class Trial(NamedTuple):
    kind: str
    speaker: str
    audio: Audio
    options: Options
    said: str


class Trials:
    def __init__(self, clips: Sequence[Clip], audio: Samples) -> None:
        self._audio, self._rng = audio, random.Random(0)
        self._corpus: dict[str, list[Clip]] = defaultdict(list)
        for clip in clips:
            if clip.held_out and all(word.phones for word in clip.words):
                self._corpus[clip.corpus].append(clip)
        self._noise = np.concatenate([self._samples(clip) for clip in self._corpus["esc10"]])
        self._read = [clip for corpus in READ for clip in self._corpus[corpus]]
        self._phones = {word.text: word.phones for clip in self._read for word in clip.words}
        self._short = sorted(word for word, phones in self._phones.items() if 2 <= len(phones.split()) <= 7)

    def __iter__(self) -> Iterator[Trial]:
        yield from self._commands()
        yield from self._rhymes()
        yield from self._sentences()
        yield from self._backgrounds()
        yield from self._noises()

    def _commands(self) -> Iterator[Trial]:
        clips = self._corpus["speech_commands"]
        vocabulary = sorted({clip.words[0].text for clip in clips})
        for clip in clips:
            word = clip.words[0].text
            yield self._trial("commands" if word in COMMANDS else "other words", clip, phrases=COMMANDS)
            if word in DIGITS:
                yield self._trial("tight 8 kHz digits", clip, clip.words, 0, rate=8000, phrases=DIGITS)
            others = self._rng.sample(self._rng.choice([vocabulary, self._short]), self._rng.choice([2, 8, 30]))
            phrases = sorted({*others, word} if self._rng.random() < 0.7 else {*others} - {word})
            yield self._trial("mixed commands", clip, **self._spoilt(), phrases=phrases)

    def _rhymes(self) -> Iterator[Trial]:
        """A monosyllable before a pause, against others, alone or after the two words before it."""
        syllables = sorted(
            word for word, phones in self._phones.items() if sum(p in VOWELS for p in phones.split()) == 1
        )
        for clip in self._read + self._corpus["crema"][::3]:
            for i, word in enumerate(clip.words):
                paused = i + 1 == len(clip.words) or clip.words[i + 1].start - word.end > PAUSE
                if paused and len(word.phones.split()) > 2 and word.text in syllables:
                    words = clip.words[max(i - 2, 0) if self._rng.random() < 0.6 else i : i + 1]
                    rivals = [rival for rival in self._rng.sample(syllables, 200) if self._phones[rival] != word.phones]
                    phrases = [" ".join([*(w.text for w in words[:-1]), last]) for last in [word.text, *rivals]]
                    yield self._trial("rhymes" if len(words) > 1 else "cut words", clip, words, PAUSE, phrases=phrases)

    def _sentences(self) -> Iterator[Trial]:
        """Whole phrases among others, with a choice of three words in some places, as a grammar offers."""
        clips = [clip for clip in self._read if clip.length < 7 * RATE] + self._corpus["crema"][1::3]
        for clip in clips:
            said = clip if self._rng.random() < 0.75 else self._rng.choice(clips)
            slots = [
                " | ".join([word.text, *self._rng.sample(self._short, 2 * (self._rng.random() < 0.5))])
                for word in said.words
            ]
            others = [_text(other.words) for other in self._rng.sample(clips, 5)]
            grammar = _jsgf(" | ".join([" ".join(f"({slot})" for slot in slots), *others]))
            yield self._trial(
                "sentences" if said is clip else "other sentences", clip, **self._spoilt(), grammar=grammar
            )
        spelling = sorted({word.text for clip in self._corpus["an4"] for word in clip.words})
        for clip in self._corpus["an4"]:
            yield self._trial("connected words", clip, grammar=_jsgf(f"({' | '.join(spelling)})+"))

    def _backgrounds(self) -> Iterator[Trial]:
        for clip in self._corpus["librispeech"] + self._corpus["esc10"]:
            yield self._trial("background", clip, phrases=COMMANDS)
        for clip in self._read[::2] + self._corpus["crema"][2::3] + self._corpus["esc10"]:
            yield self._trial("background, own commands", clip, **self._spoilt())
            present = [word.text for word in clip.words if len(word.phones.split()) > 3]
            keywords = self._rng.sample(present, min(2, len(present))) + self._rng.sample(self._short, 12)
            keywords = [word for word in keywords if len(self._phones.get(word, "- - - -").split()) > 3]
            yield self._trial("keywords", clip, **self._spoilt(), keywords=["help", *keywords])

    def _noises(self) -> Iterator[Trial]:
        """There are few validation noises, so each is heard at several speeds and from several starting points."""
        for clip in self._corpus["esc10"] * NOISE_TAKES:
            samples = self._samples(clip)[self._rng.randrange(clip.length // 2) :]
            audio = Audio(samples, self._rng.randrange(10_000, 25_000, 1000))
            phrases = self._rng.choice([COMMANDS, DIGITS, self._rng.sample(self._short, 20)])
            yield Trial(
                "background noise", clip.speaker, audio, Options.parse({"phrases": phrases, "stress": False}), ""
            )

    def _spoilt(self) -> dict[str, Any]:
        return {"rate": self._rng.choice([8000, RATE, RATE]), "snr": self._rng.choice([3, 10, 20, 99, 99])}

    def _samples(self, clip: Clip) -> np.ndarray:
        return self._audio[clip.start : clip.start + clip.length].astype(np.float32)

    def _trial(
        self,
        kind: str,
        clip: Clip,
        words: Sequence[Word] = (),
        after: int = 0,
        rate: int = RATE,
        snr: int = 99,
        **options: object,
    ) -> Trial:
        samples = self._samples(clip)
        if words:
            samples = samples[words[0].start : words[-1].end + after]
        if snr < 99:
            noise = self._noise.take(self._rng.randrange(len(self._noise)) + np.arange(len(samples)), mode="wrap")
            samples = samples + noise * samples.std() / (noise.std() + 1) / 10 ** (snr / 20)
        audio = Audio(soxr.resample(samples, RATE, rate) if rate != RATE else samples, rate)
        return Trial(kind, clip.speaker, audio, Options.parse(options | {"stress": False}), _text(words or clip.words))


def _text(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)


def _jsgf(rule: str) -> str:
    return f"#JSGF V1.0; grammar trial; public <said> = {rule};"
