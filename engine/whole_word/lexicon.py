"""A whole-word model's vocabulary: each trained word or phrase is its own run of units."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from stentor.engine.decoder.topology import FILLER
from stentor.engine.errors import GrammarError
from stentor.engine.text.normalization import word_key

FIRST_WORD_UNIT = FILLER + 1


class WordLexicon:
    def __init__(self, commands: Sequence[str], lengths: Sequence[int]) -> None:
        self._commands = commands
        self.first_units = np.cumsum([FIRST_WORD_UNIT, *lengths], dtype=np.int32)  # of each command, then the total
        self._exact = {
            c: tuple(range(*span)) for c, span in zip(commands, pairwise(self.first_units.tolist()), strict=True)
        }
        self._units = {word_key(command): units for command, units in self._exact.items()}
        self._longest_command = max(len(command.split()) for command in commands)

    def tokens(self, phrase: str) -> list[str]:
        """The phrase as trained commands, longest first; if there is no way, as few unknown words as can be."""
        words = phrase.split()
        best: dict[int, tuple[int, list[str]]] = {len(words): (0, [])}
        for first in reversed(range(len(words))):
            pieces = {first + n: " ".join(words[first : first + n]) for n in range(self._longest_command, 0, -1)}
            ways = [
                (best[stop][0], [piece, *best[stop][1]])
                for stop, piece in pieces.items()
                if stop in best and word_key(piece) in self._units
            ]
            unknown, rest = best[first + 1]
            best[first] = min([*ways, (unknown + 1, [words[first], *rest])], key=lambda way: way[0])
        return best[0][1]

    def pronunciations(self, token: str, given: Sequence[str] = ()) -> Sequence[tuple[int, ...]]:
        if given:
            raise GrammarError("this model knows whole words from recordings, and takes no pronunciations")
        if (units := self._exact.get(token) or self._units.get(word_key(token))) is None:
            known = ", ".join(map(repr, self._commands[:12])) + (", ..." if len(self._commands) > 12 else "")
            raise GrammarError(f"the model was not trained on {token!r}: it knows {known}")
        return [units]
