"""Training rows for the words tower, spliced from aligned clips: sentences, cut words and pauses at random tempos.

A row holds no audio. It says where in the packed audio each of its frames is read from, so the audio can stay on the
GPU, and a change of tempo is only a change of the distance between frames.
"""

import random
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset

from stentor.engine.arrays import Doubles, Floats
from stentor.engine.text.lexicon import PHONES
from stentor.models.recipe.data.pack import RATE, Clip, Word
from stentor.models.recipe.networks.tower import FRAMES_PER_STEP, HOP, WINDOW

STEPS = 200
FRAMES = STEPS * FRAMES_PER_STEP
USABLE_FRAMES = FRAMES - 10 * FRAMES_PER_STEP  # the rest leaves room for look-ahead and for late spikes
MOST_PHONES = 96
PAUSE = RATE * 15 // 100  # a shorter gap counts as speech
NOISE_ONLY = 0.03
PHONE_IDS = {phone: number for number, phone in enumerate(PHONES, 1)}


class Batch(NamedTuple):
    sources: Tensor  # [rows, 3, frames]: each window's centre in the packed audio, and the span that it may read
    gains: Tensor  # [rows, frames]: applied after the noise; zero is the digital silence that ends a stream
    speech: Tensor  # [rows, frames]
    phones: Tensor  # [rows, 3, MOST_PHONES]: each phone, and the first and last frame of its word
    lengths: Tensor  # [rows]: how many phones


class _Row:
    def __init__(self) -> None:
        self.sources = np.zeros((3, FRAMES), np.int64)
        self.gains = np.ones(FRAMES, np.float32)
        self.speech = np.zeros(FRAMES, np.float32)
        self.phones = np.zeros((3, MOST_PHONES), np.int64)
        self.length = 0

    def label(self, word: Word, first: int, last: int) -> None:
        phones = [PHONE_IDS[phone] for phone in word.phones.split()]
        place = self.phones[:, self.length : self.length + len(phones)]
        place[0], place[1], place[2] = phones, first, last
        self.length += len(phones)
        spoken_before = self.speech[max(first - PAUSE // HOP, 0) : first].nonzero()[0]
        self.speech[max(first - PAUSE // HOP, 0) + spoken_before[-1] if len(spoken_before) else first : last] = 1


class Batches(IterableDataset[Batch]):
    def __init__(self, clips: Sequence[Clip], loudness: Floats, shares: Mapping[str, float], rows: int) -> None:
        """`loudness` has a value for each 10 ms of the packed audio; `shares` is each corpus's share of the rows."""
        usable = (clip for clip in clips if clip.words and shares.get(clip.corpus) and not clip.held_out)
        self._clips = [clip._replace(words=[tightened(w, clip.start, loudness) for w in clip.words]) for clip in usable]
        self._loudness, self._rows = loudness, rows
        self._by_speaker: dict[tuple[str, str], list[Clip]] = defaultdict(list)
        texts = [" ".join(word.text for word in clip.words) for clip in self._clips]
        repeats = Counter(texts)
        weights = [clip.length / repeats[text] ** 0.35 for clip, text in zip(self._clips, texts, strict=True)]
        totals: dict[str, float] = defaultdict(float)
        for clip, weight in zip(self._clips, weights, strict=True):
            totals[clip.corpus] += weight
            self._by_speaker[clip.corpus, clip.speaker].append(clip)
        self._cumulative = list(
            accumulate(shares[c.corpus] * w / totals[c.corpus] for c, w in zip(self._clips, weights, strict=True))
        )

    def __iter__(self) -> Iterator[Batch]:
        while True:  # the data loader seeds `random` differently in each worker
            rows = [self._row() for _ in range(self._rows)]
            fields = zip(*((r.sources, r.gains, r.speech, r.phones, r.length) for r in rows), strict=True)
            yield Batch(*(torch.from_numpy(np.array(field)) for field in fields))

    def _any_clip(self) -> Clip:
        return self._clips[bisect(self._cumulative, random.random() * self._cumulative[-1])]

    def _row(self) -> _Row:
        row, clip = _Row(), self._any_clip()
        if random.random() < NOISE_ONLY:
            return row
        # In a row of separate streams, even the noise stops where each piece does.
        separate, cut_up = random.random() < 0.35, random.random() < 0.4
        if separate:
            row.gains[:] = 0
        frame = 0 if separate or random.random() < 0.4 else int(random.expovariate(1 / 50))
        for _ in range(14):
            if frame > USABLE_FRAMES - 30:
                break
            end = self._place(row, frame, clip, random.choice((1, 1, 1, 2, 3)) if cut_up else random.randint(3, 30))
            if end > frame:
                if separate:
                    row.gains[frame:end] = 1
                if frame and random.random() < 0.1:  # the front end's level still remembers the louder piece
                    row.gains[frame:] *= 10 ** random.uniform(-2.5, 1)
                joined = not separate and random.random() < 0.35
                frame = end if joined else end + random.randint(12, 40 if separate else 70)
            others = self._by_speaker[clip.corpus, clip.speaker]
            clip = random.choice(others) if len(others) > 3 and random.random() < 0.85 else self._any_clip()
        return row

    def _place(self, row: _Row, frame: int, clip: Clip, count: int) -> int:
        """Put up to `count` consecutive words of `clip` at `frame`, and return the frame after them."""
        words = clip.words
        first = _first_word(words, count)
        start = words[first].start - _margin(words[first].start - (words[first - 1].end if first else 0))
        reach = words[min(first + count, len(words)) - 1].end + RATE // 2
        source, frames = self._timeline(clip.start, start - 2 * HOP, min(reach, clip.length + 2 * HOP), count)
        frames += frame
        run = words[first : first + count]
        spans = np.interp([(word.start, word.end) for word in run], source, frames).round().astype(int).tolist()
        last = first
        for word, (word_first, word_last) in zip(run, spans, strict=True):
            if not word.phones or word_last > USABLE_FRAMES or row.length + word.phones.count(" ") >= MOST_PHONES:
                break
            row.label(word, word_first, word_last)
            last += 1
        if last == first:
            return frame
        following = words[last].start if last < len(words) else clip.length
        stop = words[last - 1].end + _margin(following - words[last - 1].end)
        end = min(int(np.interp(stop + HOP, source, frames)) + 1, FRAMES)
        # Frame i's window ends at sample (i + 1) * HOP, so its centre is half a hop before frame i begins.
        centres = np.interp(np.arange(frame, end) + 1, frames, source) + (2 * HOP - WINDOW // 2)
        place = row.sources[:, frame:end]
        place[0], place[1], place[2] = clip.start + centres, clip.start + start, clip.start + stop
        return end

    def _timeline(self, origin: int, start: int, stop: int, count: int) -> tuple[Doubles, Doubles]:
        """Samples of the clip at `origin`, and the frames that they move to. Drawling stretches only loud sounds."""
        source = np.arange(start, stop, HOP, dtype=np.float64)
        stretch = np.full(len(source), np.exp(random.uniform(-0.22, 0.25)))
        if random.random() < (0.5 if count <= 3 else 0.2):
            loudness = self._loudness.take((origin + start) // HOP + np.arange(len(source)), mode="clip")
            stretch *= 1 + random.uniform(-0.2, 1.2) * loudness / (loudness.max() + 1)
        return source, stretch.cumsum() - stretch[0]


def tightened(word: Word, origin: int, loudness: Floats) -> Word:
    """The aligner lets about one word in twenty swallow a pause. Keep no more quiet than a weak consonant takes."""
    if word.end - word.start < RATE // 2:
        return word
    levels = loudness[(origin + word.start) // HOP : (origin + word.end) // HOP]
    audible = levels >= 0.96 * np.sort(levels)[len(levels) // 10] + 0.04 * levels.max()
    lead, tail = int(audible.argmax()), int(audible[::-1].argmax())
    return word._replace(
        start=word.start + (lead - 10) * HOP * (lead > 20), end=word.end - (tail - 15) * HOP * (tail > 28)
    )


def _first_word(words: Sequence[Word], count: int) -> int:
    """Short runs prefer to end on a long word: in running speech, short ones are too reduced to stand alone."""
    if count > 3:
        return min(max(random.randint(-count // 2, len(words) - count // 2), 0), max(len(words) - 3, 0))
    candidates = random.choices(range(len(words)), k=3)
    last = max(candidates, key=lambda i: (words[i].end - words[i].start) / (words[i].phones.count(" ") + 3))
    return max(last - count + 1, 0)


def _margin(gap: int) -> int:
    """How much of the gap beside a word to keep. A tight cut may even shave the word."""
    if gap > 4 * HOP and random.random() < 0.3:
        return random.randint(-3 * HOP, 2 * HOP)
    return random.randint(0, min(gap, RATE * 3 // 10))
