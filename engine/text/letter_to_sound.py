"""Guessed pronunciations for words that the dictionary lacks, from an n-gram model over graphones.

A graphone is one letter with the none, one or two phones that it says. Words are read from their last letter, since
English endings decide the vowels before them. Graphone 0 marks both edges of a word.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np
from numpy.typing import NDArray

from stentor.engine.arrays import Floats, Ints
from stentor.engine.errors import ModelError
from stentor.engine.kernels.jit import kernel

Bytes = NDArray[np.uint8]

NO_PHONE: Final = 255
COST_UNIT: Final = 0.08  # nats
ORDER: Final = 8
BEAM_WIDTH: Final = 12
MAX_GUESSES = 3
GUESS_MARGIN = 2.5  # nats: a guess further than this behind the best is not offered


@dataclass(frozen=True, eq=False)
class LetterToSound:
    """The n-grams form a tree, stored breadth first from the empty one, with siblings in order of their graphone."""

    graphones: Bytes  # [graphones, 3]: an ASCII letter and two phones or NO_PHONE, in order of letter
    ngrams: Bytes  # [4, n-grams]: last graphone, its cost, the cost of backing off from here, count of children

    def __post_init__(self) -> None:
        if not (
            self.graphones.dtype == self.ngrams.dtype == np.uint8
            and self.graphones.shape[1:] == (3,)
            and self.ngrams.ndim == 2
            and len(self.ngrams) == 4
            and self.ngrams[3].sum(dtype=np.int64) + 1 == self.ngrams.shape[1]
            and self.ngrams[0].max() < len(self.graphones)
            and (self.graphones[:-1, 0] <= self.graphones[1:, 0]).all()
        ):
            raise ModelError("the letter-to-sound model is damaged")

    @cached_property
    def _first_children(self) -> Ints:
        return np.cumsum(np.insert(self.ngrams[3], 0, 1), dtype=np.int32)

    @cached_property
    def _first_graphones(self) -> Ints:
        return np.searchsorted(self.graphones[:, 0], np.arange(129)).astype(np.int32)

    def guesses(self, word: str) -> list[tuple[int, ...]]:
        """The likeliest few pronunciations of a word in lower-case ASCII, best first."""
        letters = np.frombuffer(word.encode("ascii")[::-1] + b"\0", np.uint8)
        costs, paths = _search(letters, self._first_graphones, self.ngrams, self._first_children)
        close = paths[costs <= costs.min(initial=np.inf) + GUESS_MARGIN, -2::-1]
        sounds = (tuple(path.tobytes().replace(b"\xff", b"")) for path in self.graphones[close, 1:])
        return [sound for sound in dict.fromkeys(sounds) if sound][:MAX_GUESSES]


@kernel
def _search(letters: Bytes, first_graphones: Ints, ngrams: Bytes, first_children: Ints) -> tuple[Floats, Bytes]:
    """Beam search. Returns the costs of the paths that survive, cheapest first, and their graphones."""
    costs, paths, alive = np.zeros(BEAM_WIDTH, np.float32), np.zeros((BEAM_WIDTH, len(letters)), np.uint8), 1
    histories = np.full((BEAM_WIDTH, ORDER), -1, np.int32)  # the n-gram of a path's last k graphones, if there is one
    histories[0, 0], histories[0, 1] = 0, first_children[0]
    for position in range(len(letters)):
        low, high = first_graphones[letters[position]], first_graphones[letters[position] + 1]
        choices = high - low
        offers = np.full(alive * choices, np.inf, np.float32)
        extended = np.full((alive * choices, ORDER), -1, np.int32)
        for path in range(alive):
            paid = costs[path]
            for length in range(ORDER - 1, -1, -1):
                history = histories[path, length]
                if history < 0:
                    continue
                for child in range(first_children[history], first_children[history + 1]):
                    if low <= ngrams[0, child] < high:
                        offer = path * choices + ngrams[0, child] - low
                        if offers[offer] == np.inf:
                            offers[offer] = paid + COST_UNIT * ngrams[1, child]
                        if length + 1 < ORDER:
                            extended[offer, length + 1] = child
                paid += COST_UNIT * ngrams[2, history]
        earlier, alive = paths.copy(), min(BEAM_WIDTH, len(offers))
        for path in range(alive):
            best = np.argmin(offers)
            costs[path], offers[best] = offers[best], np.inf
            for length in range(1, ORDER):
                histories[path, length] = extended[best, length]
            histories[path, 0] = 0
            for before in range(position):
                paths[path, before] = earlier[best // choices, before]
            paths[path, position] = low + best % choices
    return costs[:alive], paths[:alive]
