"""Validation speakers, heard through grammars and keywords that do and do not hold their words."""

import random
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from stentor.engine import Options
from stentor.engine.text.lexicon import VOWELS
from stentor.models.recipe.data.examples import NOISES, Example, Examples, said
from stentor.models.recipe.data.pack import RATE, Clip, Samples, Word
from stentor.models.recipe.data.voice_changes import Delivery, random_delivery, random_shout
from stentor.models.recipe.scenes.mixing import in_turn, levelled, over, talk

COMMANDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
READ = ("librispeech", "librispeech", "common_voice_clips", "common_voice_clips", "speechocean")
ISOLATED = ("speech_commands", "shtooka", "synthetic", "an4", "wake_words")
CHAINED = "chained commands"
SMALL_WORDS = ("a", "an", "the", "and", "with", "some", "of", "i'd", "me", "please")
PAUSE = RATE // 10
CLEAN = 0.5  # the share of trials with no added room, noise or line


class Trial(NamedTuple):
    kind: str
    speaker: str
    example: Example
    options: Options
    listed: bool = True  # whether the grammar holds what was said


class Trials:
    """`size` scales the number of trials of every kind."""

    def __init__(self, clips: Sequence[Clip], audio: Samples, size: float) -> None:
        self._examples, self._rng, self._size = Examples(clips, audio, held_out=True, seed=0), random.Random(0), size
        self._corpora = self._examples.corpora
        self._events = [clip for clip in clips if clip.corpus in NOISES and clip.length < 10 * RATE]
        trained = {w.text for c in clips if c.corpus in ISOLATED and not c.held_out for w in c.words}
        self._phones = {w.text: w.phones for c in clips if c.corpus != "synthetic" for w in c.words if w.phones}
        read = [clip for name in dict.fromkeys(READ) for clip in self._corpora[name]]
        self._short = sorted({w.text for clip in read for w in clip.words if 2 <= len(w.phones.split()) <= 7})
        self._syllables = sorted(w for w in self._short if sum(p in VOWELS for p in self._phones[w].split()) == 1)
        self._listable = sorted(
            word for word in self._phones if 3 <= len(word) <= 9 and self._phones[word].count(" ") > 1
        )
        # Only a word before a pause is said in full, as one said alone is.
        self._finals = [(clip, n) for clip in read for n, w in enumerate(clip.words) if _is_final(clip, n) and w.phones]
        self._unheard = [(clip, n) for clip, n in self._finals if clip.words[n].text not in trained]

    def __iter__(self) -> Iterator[Trial]:
        for kind in (
            self._commands,
            self._words,
            self._rhymes,
            self._sentences,
            self._talk,
            self._reading,
            self._noises,
            self._scenes,
            self._embedded,
            self._sounds,
            self._long_commands,
            self._clean_sentences,
            self._clipped,
            self._short_phrases,
        ):
            yield from kind()

    def _commands(self) -> Iterator[Trial]:
        clips = self._corpora["speech_commands"]
        vocabulary = sorted({clip.words[0].text for clip in clips})
        for clip in self._some(clips, 1200):
            word, example = clip.words[0].text, self._whole(clip)
            kind = "commands" if word in COMMANDS else "other words"
            yield self._trial(kind, clip, self._clean(example), word in COMMANDS, phrases=COMMANDS)
            if word in DIGITS and self._rng.random() < 0.6:
                tight = self._cut(clip, 0, 0, margin=0)
                line = tight._replace(samples=self._examples.acoustics.telephone(tight.samples))
                yield self._trial("tight 8 kHz digits", clip, line, phrases=DIGITS)
            else:
                yield self._among(
                    "altered commands", clip, self._altered(example), self._rng.choice([vocabulary, self._short])
                )

    def _words(self) -> Iterator[Trial]:
        short = [(clip, n) for clip, n in self._finals if 2 <= len(clip.words[n].phones.split()) <= 6]
        for clip, n in self._some(self._unheard, 500):
            yield self._among("unheard words", clip, self._spoilt(self._cut(clip, n, n)), self._short)
        for clip, n in self._some(short, 1000):
            yield self._among("cut words", clip, self._altered(self._cut(clip, n, n)), self._short)
        for clip, n in self._some(short, 600):
            shout = self._spoilt(said(self._cut(clip, n, n), random_shout(self._examples.rng, short=True)))
            yield self._among("shouted words", clip, shout, self._short)
            if len(clip.words[n].phones.split()) > 2:
                keywords = [clip.words[n].text] * (self._rng.random() < 0.6) + self._keywords(12)
                yield self._trial("shouted keywords", clip, shout, keywords=keywords)

    def _rhymes(self) -> Iterator[Trial]:
        """A monosyllable after the two words before it, against 200 others."""
        places = [(c, n) for c, n in self._finals if c.words[n].text in self._syllables and n > 1]
        for clip, n in self._some([(c, n) for c, n in places if all(w.phones for w in c.words[n - 2 : n])], 600):
            *before, last = (word.text for word in clip.words[n - 2 : n + 1])
            phrases = [" ".join([*before, word]) for word in [last, *self._others(self._syllables, last, 200)]]
            yield self._trial("rhymes", clip, self._clean(self._cut(clip, n - 2, n)), phrases=phrases)

    def _sentences(self) -> Iterator[Trial]:
        """Phrases with a choice of three words in some places, as a grammar offers."""
        rng = self._rng
        for _ in range(round(1400 * self._size)):
            clip, kind = self._read(), rng.choices(["sentences", "other sentences", "near misses"], [7, 1.5, 5.5])[0]
            example, other = (self._examples.piece(c, rng.randint(4, 14)) for c in (clip, self._read()))
            words = [word.text for word in (other if kind == "other sentences" else example).words]
            if kind == "near misses":
                longest = max(range(len(words)), key=lambda n: (3 <= len(words[n]) <= 6, rng.random()))
                dropped = len(words) > 2 and rng.random() < 0.65
                if dropped and rng.random() < 0.4:  # at an edge, where the path can pass it off as noise
                    longest = rng.choice([n for n in (0, len(words) - 1) if len(words[n]) > 2] or [longest])
                words[longest : longest + dropped] = [] if dropped else [rng.choice(self._syllables)]
            slots = [" | ".join([word, *self._others(self._short, word, 2 * (rng.random() < 0.4))]) for word in words]
            grammar = _jsgf(" ".join(f"({slot})" for slot in slots))
            yield self._trial(kind, clip, self._spoilt(example), kind == "sentences", grammar=grammar)
        spelling = sorted({word.text for clip in self._corpora["an4"] for word in clip.words if word.phones})
        for clip in self._some(self._corpora["an4"], 150):
            yield self._trial(
                "connected words", clip, self._spoilt(self._whole(clip)), grammar=_jsgf(f"({' | '.join(spelling)})+")
            )

    def _talk(self) -> Iterator[Trial]:
        rng = self._rng
        for _ in range(round(1400 * self._size)):
            clip = self._read() if rng.random() < 0.85 else rng.choice(self._corpora["crema"])
            example = self._whole(clip)
            if rng.random() < 0.3:  # conversation comes in shorter stretches than reading does
                example = self._examples.piece(clip, rng.randint(1, 5))
            kind = "talk" if len(example.words) > 5 else "talk, few words"
            example = self._spoilt(example) if rng.random() < 0.5 else self._clean(example)
            present = [w.text for w in example.words if len(w.phones.split()) > 2 and len(w.text) > 3]
            phrases = COMMANDS if rng.random() < 0.5 else rng.sample(self._short, 10)
            yield self._trial(kind, clip, example, False, phrases=phrases)
            if rng.random() < 0.5:
                yield self._trial(f"{kind}, own commands", clip, example, False)
            if rng.random() < 0.6:
                keywords = rng.sample(present, min(1, len(present))) + self._keywords(12)
                yield self._trial("keywords", clip, example, keywords=keywords)
        for clip in self._some(self._corpora["speech_commands"], 300):
            if clip.words[0].text in (*COMMANDS, *DIGITS):
                yield self._trial("own commands", clip, self._spoilt(self._whole(clip)))

    def _reading(self) -> Iterator[Trial]:
        """Words worth spotting: a few that the sentence holds, among a dozen that it may not."""
        for clip in self._some(self._corpora["librispeech"], 700):
            present = [word.text for word in clip.words if word.phones and 4 <= len(word.text) <= 9]
            keywords = self._rng.sample(present, min(3, len(present))) + self._rng.sample(self._listable, 12)
            yield self._trial("clean keywords", clip, self._whole(clip), keywords=keywords)

    def _noises(self) -> Iterator[Trial]:
        for number in range(round(900 * self._size)):
            example = Example(self._examples.acoustics.recorded(self._rng.randint(RATE, 5 * RATE)), [])
            words = self._rng.choice([COMMANDS, DIGITS, self._rng.sample(self._short, 20)])
            options = {"phrases": words} if number % 4 else {"keywords": self._keywords(12)}
            yield self._trial("noise", Clip("", str(number)), example, False, **options)

    def _embedded(self) -> Iterator[Trial]:
        """Keywords whose phones are in the sentence, but inside a word or across two, as "gun" is in "begun"."""
        by_phones = {self._phones[word]: word for word in self._listable}
        for _ in range(round(500 * self._size)):
            example = self._examples.piece(clip := self._read(), 12)
            phones = [phone for word in example.words for phone in word.phones.split()]
            edges = set(accumulate((len(word.phones.split()) for word in example.words), initial=0))
            spans = [(a, a + n) for a in range(len(phones)) for n in (3, 4, 5) if a + n <= len(phones)]
            whole = {" ".join(phones[a:b]) for a, b in spans if {a, b} <= edges}
            inside = sorted({" ".join(phones[a:b]) for a, b in spans} & by_phones.keys() - whole)
            keywords = [by_phones[way] for way in self._rng.sample(inside, min(1, len(inside)))]
            present = [word.text for word in example.words if 4 <= len(word.text) <= 9]
            if keywords and present:
                keywords.append(self._rng.choice(present))
                yield self._trial("embedded keywords", clip, self._spoilt(example), keywords=keywords)

    def _sounds(self) -> Iterator[Trial]:
        """Barks, cries and knocks, as recorded. Too few are held out, so these include the training noises."""
        for clip in self._some(self._events, 900):
            for words in (COMMANDS, self._rng.sample(self._short, 20))[: 1 + (clip.corpus == "esc10")]:
                yield self._trial("noise, as recorded", clip, self._whole(clip), False, phrases=words)

    def _long_commands(self) -> Iterator[Trial]:
        """Across a room or in noise, with a grammar that has choices, optional small words and an optional ending."""
        rng, acoustics = self._rng, self._examples.acoustics
        for clip in self._some(self._sentences_of(6, 16), 900):
            slots = [
                f"({' | '.join([word.text, *self._others(self._listable, word.text, rng.choice((0, 0, 3, 8)))])})"
                + f" [{rng.choice(SMALL_WORDS)}]" * (rng.random() < 0.15)
                for word in clip.words
            ]
            grammar = _jsgf(f"{' '.join(slots[:-3])} [{' '.join(slots[-3:])}]")
            kind, through = rng.choice([("long, in a room", acoustics.far), ("long, in noise", acoustics.din)])
            example = self._whole(clip)
            if rng.random() < 0.3:
                example = said(example, random_delivery(self._examples.rng, short=False))
            yield self._trial(kind, clip, self._examples.finished(example, through), grammar=grammar)

    def _clean_sentences(self) -> Iterator[Trial]:
        """A whole sentence against its own text, and against that with a word more or less."""
        rng = self._rng
        for clip in self._some(self._sentences_of(4, 14), 400):
            words, example = [word.text for word in clip.words], self._whole(clip)
            place = rng.choice([n for n, word in enumerate(words) if len(word) > 2] or [0])
            yield self._trial("clean sentences", clip, example, phrases=[" ".join(words)])
            for other in ([], [rng.choice(self._syllables), words[place]]):
                phrase = " ".join([*words[:place], *other, *words[place + 1 :]])
                yield self._trial("clean near misses", clip, example, False, phrases=[phrase])

    def _clipped(self) -> Iterator[Trial]:
        """A word that has lost its faint edges to a talk button or a level gate, and is all of the audio."""
        rng, clips = self._rng, [c for name in ("speech_commands", "an4", "speechocean") for c in self._corpora[name]]
        places = [(c, n) for c in clips for n, word in enumerate(c.words) if word.text in (*DIGITS, *COMMANDS)]
        for clip, n in self._some(places, 900):
            word, samples = clip.words[n], self._cut(clip, n, n, margin=0).samples
            power = np.convolve(samples**2, np.ones(RATE // 100), "same")
            loud = np.flatnonzero(power >= power.max() / 10 ** rng.uniform(1.8, 3.5))
            samples = samples[loud[0] : loud[-1] + 1]
            samples = self._examples.acoustics.telephone(samples) if rng.random() < 0.6 else samples
            listed = rng.random() < 0.85
            phrases = DIGITS if (word.text in DIGITS) == listed else COMMANDS
            example = Example(samples, [word._replace(start=0, end=len(samples))])
            yield self._trial(
                "clipped words" if listed else "other clipped words", clip, example, listed, phrases=phrases
            )

    def _short_phrases(self) -> Iterator[Trial]:
        """A few words before a pause, against themselves and with one word changed, as "on" may be for "off"."""
        rng, clips = self._rng, self._corpora["speech_commands"]
        places = [(c, n) for c, n in self._finals if n > 1 and all(w.phones for w in c.words[n - 2 : n])]
        for clip, n in self._some(places, 500):
            example = self._clean(self._cut(clip, n - rng.randint(1, 2), n))
            words = [word.text for word in example.words]
            yield self._trial("short phrases", clip, example, phrases=[" ".join(words)])
            place = rng.choice([n for n, word in enumerate(words) if len(word) > 3] or [-1])
            own, others = set(self._phones[words[place]].split()), self._others(self._short, words[place], 30)
            words[place] = min(others, key=lambda other: len(own ^ set(self._phones[other].split())))
            yield self._trial("changed words", clip, example, False, phrases=[" ".join(words)])
        for clip in self._some([clip for clip in clips if clip.words[0].text in COMMANDS], 250):
            if strays := [c for c in clips if c.speaker == clip.speaker and c.words[0].text not in COMMANDS]:
                first, second = rng.sample([levelled(self._whole(own)) for own in (clip, rng.choice(strays))], 2)
                example = in_turn(0.4, first, rng.uniform(0, 0.15), second, 0.5)
                yield self._trial("stray words", clip, example, False, phrases=COMMANDS)

    def _sentences_of(self, fewest: int, most: int) -> list[Clip]:
        clips = (*self._corpora["librispeech"], *self._corpora["common_voice_clips"])
        return [clip for clip in clips if fewest <= len(clip.words) <= most and all(word.phones for word in clip.words)]

    def _scenes(self) -> Iterator[Trial]:
        """Commands in one breath, and words over fainter talk."""
        rng, clips = self._rng, self._corpora["speech_commands"]
        commands = [clip for clip in clips if clip.words[0].text in COMMANDS]
        for clip in self._some(commands, 200):
            other = rng.choice([own for own in commands if own.speaker == clip.speaker])
            first, second = (levelled(self._whole(own)) for own in (clip, other))
            yield self._trial(CHAINED, clip, in_turn(0.4, first, rng.uniform(0, 0.15), second, 0.5), phrases=COMMANDS)
        for clip in self._some(clips, 400):
            background = talk([self._whole(self._examples.clip("librispeech"))]).samples
            example = over(in_turn(1.5, levelled(self._whole(clip)), 1), background, rng.uniform(17, 30))
            listed = clip.words[0].text in COMMANDS
            yield self._trial(
                "over talk" if listed else "other words over talk", clip, example, listed, phrases=COMMANDS
            )

    def _among(self, kind: str, clip: Clip, example: Example, pool: Sequence[str]) -> Trial:
        word, listed = example.words[0].text, self._rng.random() < 0.7
        phrases = [word] * listed + self._others(pool, word, self._rng.choice([4, 9, 20]))
        return self._trial(kind if listed else f"other {kind}", clip, example, listed, phrases=phrases)

    def _others(self, pool: Sequence[str], word: str, count: int) -> list[str]:
        drawn = self._rng.sample(pool, min(count, len(pool)))
        return [other for other in drawn if self._phones[other] != self._phones[word]]

    def _keywords(self, count: int) -> list[str]:
        return self._rng.sample(self._listable, count)

    def _some(self, items: Sequence[Any], count: int) -> list[Any]:
        return self._rng.sample(items, min(round(count * self._size), len(items)))

    def _read(self) -> Clip:
        return self._examples.clip(self._rng.choice(READ))

    def _whole(self, clip: Clip) -> Example:
        return Example(self._examples.samples(clip).astype(np.float32), clip.words)

    def _cut(self, clip: Clip, first: int, last: int, margin: int = PAUSE) -> Example:
        words = clip.words[first : last + 1]
        start = max(words[0].start - margin, clip.words[first - 1].end if first else 0)
        moved = [word._replace(start=word.start - start, end=word.end - start) for word in words]
        return Example(self._whole(clip).samples[start : words[-1].end + margin], moved)

    def _altered(self, example: Example) -> Example:
        how = random_delivery(self._examples.rng, short=True) if self._rng.random() < 0.5 else Delivery()
        return self._spoilt(said(example, how))

    def _spoilt(self, example: Example) -> Example:
        return self._clean(example) if self._rng.random() < CLEAN else self._examples.finished(example)

    def _clean(self, example: Example) -> Example:
        return self._examples.finished(example, lambda samples: samples)

    def _trial(self, kind: str, clip: Clip, example: Example, listed: bool = True, **options: object) -> Trial:
        return Trial(kind, clip.speaker, example, Options.parse(options | {"stress": False}), listed)


def _is_final(clip: Clip, number: int) -> bool:
    words: Sequence[Word] = clip.words
    return number + 1 == len(words) or words[number + 1].start - words[number].end > PAUSE


def _jsgf(rule: str) -> str:
    return f"#JSGF V1.0; grammar trial; public <said> = {rule};"
