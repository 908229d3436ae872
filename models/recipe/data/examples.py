"""Segments like those that the second pass is given: sentences, cut-out words and noise, as users' audio has them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Floats
from stentor.models.recipe.data.acoustics import Acoustics
from stentor.models.recipe.data.pack import RATE, Clip, Samples, Word
from stentor.models.recipe.data.voice_changes import Delivery, delivered, random_delivery

NOISES = ("esc10", "backgrounds", "ambience", "household", "music")
ROOMS = "rooms"
LONGEST_RUN = 5 * RATE
MARGIN = RATE * 3 // 10
FADE = np.linspace(0, 1, 48, dtype=np.float32)
NOISE_ONLY, CUT_OUT, CHAINED, UNRELEASED = 0.05, 0.6, 0.15, 0.2
STOPS = ("P", "T", "K", "B", "D", "G")


class Example(NamedTuple):
    samples: Floats
    words: Sequence[Word]  # timed from the start of `samples`


class Examples:
    """Draws from the training speakers or from the validation speakers, with noises and rooms split alike."""

    def __init__(self, clips: Sequence[Clip], audio: Samples, held_out: bool, seed: int) -> None:
        self.rng, self._audio = np.random.default_rng(seed), audio
        self.corpora: dict[str, list[Clip]] = defaultdict(list)
        self._by_speaker: dict[tuple[str, str], list[Clip]] = defaultdict(list)
        for clip in clips:
            if clip.held_out == held_out and (not clip.words or any(word.phones for word in clip.words)):
                self.corpora[clip.corpus].append(clip)
                self._by_speaker[clip.corpus, clip.speaker].append(clip)
        self._ladders = {corpus: _weights(own).cumsum() for corpus, own in self.corpora.items()}
        self.acoustics = Acoustics(
            self.rng,
            [self.samples(clip).astype(np.float32) for clip in self.corpora[ROOMS]],
            [
                self.samples(c)
                for name in NOISES
                for c in self.corpora[name]
                for _ in range(1 + c.length // (20 * RATE))
            ],
            [self.samples(clip) for clip in self.corpora["librispeech"]],
        )

    def samples(self, clip: Clip) -> Samples:
        return self._audio[clip.start : clip.start + clip.length]

    def any(self, shares: Mapping[str, float]) -> Example:
        """`shares` is how often each corpus is drawn."""
        rng = self.rng
        if rng.random() < NOISE_ONLY:
            return self.finished(Example(self.acoustics.recorded(int(rng.uniform(0.5, 2) * RATE)), []))
        names = [name for name in shares if self.corpora[name]]
        weights = np.array([shares[name] for name in names])
        clip = self.clip(names[rng.choice(len(names), p=weights / weights.sum())])
        pieces = [self.piece(clip, rng.choice((1, 1, 1, 2, 3)) if rng.random() < CUT_OUT else 30)]
        while len(pieces[-1].words) <= 3 and len(pieces) < 3 and rng.random() < CHAINED:
            own = self._by_speaker[clip.corpus, clip.speaker]
            pieces.append(self.piece(own[rng.integers(len(own))], 1))
        example = joined(pieces)
        return self.finished(said(example, random_delivery(rng, len(example.words) <= 3)))

    def clip(self, corpus: str) -> Clip:
        ladder = self._ladders[corpus]
        return self.corpora[corpus][int(ladder.searchsorted(self.rng.random() * ladder[-1]))]

    def piece(self, clip: Clip, count: int) -> Example:
        """Up to `count` words in a row that the dictionary has, with some of the pauses beside them."""
        rng, words = self.rng, clip.words
        known = [number for number, word in enumerate(words) if word.phones]
        # In running speech, short words are too reduced to stand alone.
        last = first = max(rng.choice(known, 3), key=lambda n: _care(words[n]) if count <= 3 else n)
        while first > last + 1 - count and first - 1 in known and words[last].end - words[first].start < LONGEST_RUN:
            first -= 1
        while last < first + count - 1 and last + 1 in known and words[last].end - words[first].start < LONGEST_RUN:
            last += 1
        start = words[first].start - self._margin(words[first].start - (words[first - 1].end if first else 0))
        after = (words[last + 1].start if last + 1 < len(words) else clip.length) - words[last].end
        stop = words[last].end + self._margin(after)
        if after > RATE // 10 and _care(words[last]) > 1000 and words[last].phones.split()[-1] in STOPS:
            stop = words[last].end - rng.integers(RATE // 12) if rng.random() < UNRELEASED else stop
        samples = self.samples(clip)[start : max(stop, start + 2 * len(FADE))].astype(np.float32) / np.float32(32768)
        samples[: len(FADE)] *= FADE
        samples[-len(FADE) :] *= FADE[::-1]
        return Example(samples, _moved(words[first : last + 1], -start))

    def finished(self, example: Example, through: Callable[[Floats], Floats] | None = None) -> Example:
        """With pauses around it, in random surroundings, at a random level. A stream may start or end tightly."""
        rng, words = self.rng, example.words
        spare = (words[0].start, len(example.samples) - words[-1].end) if words else (MARGIN, MARGIN)
        before, after = (max(0, int(rng.uniform(0.3, 1.4) * MARGIN) - kept) for kept in spare)
        before, ended = before * (rng.random() < 0.8), rng.random() < 0.25
        samples = (through or self.acoustics.any)(np.pad(example.samples, (before, 0 if ended else after)))
        samples = np.pad(samples, (0, max(after * ended, RATE // 4 - len(samples))))
        return Example(
            samples * np.float32(rng.uniform(0.3, 0.7) / (np.abs(samples).max() + 1e-9)), _moved(words, before)
        )

    def _margin(self, gap: int) -> int:
        tight = gap > RATE // 25 and self.rng.random() < 0.25
        return int(self.rng.integers(-RATE // 50, RATE // 50) if tight else min(max(gap, 0), MARGIN))


def said(example: Example, how: Delivery) -> Example:
    samples, times = delivered(example.samples, np.array([word[2:] for word in example.words], float), how)
    spans = zip(example.words, times.astype(int).tolist(), strict=True)
    return Example(samples, [word._replace(start=start, end=end) for word, (start, end) in spans])


def joined(pieces: Sequence[Example]) -> Example:
    starts = np.cumsum([0, *(len(piece.samples) for piece in pieces[:-1])]).tolist()
    words = [word for piece, start in zip(pieces, starts, strict=True) for word in _moved(piece.words, start)]
    return Example(np.concatenate([piece.samples for piece in pieces]), words)


def _moved(words: Sequence[Word], shift: int) -> list[Word]:
    return [word._replace(start=word.start + shift, end=word.end + shift) for word in words]


def _care(word: Word) -> float:
    return (word.end - word.start) / (word.phones.count(" ") + 3)


def _weights(clips: Sequence[Clip]) -> np.ndarray:
    """By length, and less for a text that many clips share."""
    texts = [" ".join(word.text for word in clip.words) for clip in clips]
    repeats = Counter(texts)
    return np.array([clip.length / repeats[text] ** 0.35 for clip, text in zip(clips, texts, strict=True)])
