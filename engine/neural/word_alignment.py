"""CTC forced alignment of any words to the first pass's frames, a word at a time, so that texts share their starts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stentor.engine.arrays import Floats, Ints
from stentor.engine.kernels.jit import kernel

Words = tuple[str, ...]


class Prefix(NamedTuple):
    """Some words, for each number of frames that they might take up."""

    scores: Floats
    marks: Ints  # [frames + 1, 2]: the frame of the last word's first phone, and the one after its last


class WordAlignment:
    """`scores` are [frames, sounds], with blank first. `sounds_of` gives a word's pronunciations, perhaps none."""

    def __init__(self, scores: Floats, sounds_of: Callable[[str], Sequence[Ints]]) -> None:
        self._scores, self._sounds_of = scores, sounds_of
        blanks = np.concatenate(([0], scores[:, 0].cumsum()), dtype=np.float32)
        self._prefixes: dict[Words, Prefix] = {(): Prefix(blanks, np.zeros((len(blanks), 2), np.int32))}

    def score(self, words: Words, is_whole: bool) -> float:
        """Of the best path through all the frames, or else through as many as suit it; -inf if the words cannot fit."""
        scores = self._prefix(words).scores
        return float(scores[-1] if is_whole else scores.max())

    def marks(self, words: Words) -> list[tuple[int, int]]:
        """For each word of a text that fits, the frame of its first phone and the one after its last."""
        found, frame = [], len(self._scores)
        for count in range(len(words), 0, -1):
            frame, stop = self._prefix(words[:count]).marks[frame].tolist()
            found.append((frame, stop))
        return found[::-1]

    def _prefix(self, words: Words) -> Prefix:
        if words not in self._prefixes:
            before, ways = self._prefix(words[:-1]).scores, self._sounds_of(words[-1])
            frames = np.arange(len(before), dtype=np.int32)
            own = Prefix(np.full_like(before, -np.inf) if ways else before, np.stack((frames, frames), axis=1))
            for sounds in ways:
                _extend(self._scores, before, sounds, *own)
            self._prefixes[words] = own
        return self._prefixes[words]


@kernel
def _extend(scores: Floats, before: Floats, sounds: Ints, after: Floats, marks: Ints) -> None:
    """Viterbi through one pronunciation, whose paths replace those in `after` and `marks` that they beat.

    State 2i is phone i, and state 2i + 1 the blank after it. Tokens carry their marks, so there is no traceback.
    """
    count = 2 * len(sounds)
    totals, firsts, stop = np.full(count, -np.inf, np.float32), np.zeros(count, np.int32), 0
    for t in range(len(scores)):
        if totals[-2] > totals[-1]:
            stop = t
        for state in range(count - 1, -1, -1):
            phone, is_blank, source = state // 2, state % 2, state
            if state and totals[state - 1] > totals[source]:
                source = state - 1
            if phone and not is_blank and sounds[phone] != sounds[phone - 1] and totals[state - 2] > totals[source]:
                source = state - 2
            total, first = totals[source], firsts[source]
            if not state and before[t] > total:
                total, first = before[t], t
            totals[state], firsts[state] = total + scores[t, 0 if is_blank else sounds[phone]], first
        last = count - 2 if totals[-2] > totals[-1] else count - 1
        if totals[last] > after[t + 1]:
            after[t + 1], marks[t + 1, 0], marks[t + 1, 1] = totals[last], firsts[last], stop if last % 2 else t + 1
