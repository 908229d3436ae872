"""English pronunciations for typed tokens: from the user, the dictionary, or a guess from the letters."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, Final, Self

import numpy as np
from numpy.typing import NDArray

from stentor.engine.errors import GrammarError, ModelError
from stentor.engine.text import normalization
from stentor.engine.text.letter_to_sound import NO_PHONE, Bytes, LetterToSound

PHONES: Final = tuple(
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH".split()  # noqa: SIM905
)
VOWELS: Final = frozenset(phone for phone in PHONES if phone[0] in "AEIOU")
MAX_PRONUNCIATIONS = 8

Phones = tuple[int, ...]
_Ranked = dict[Phones, float]  # lower ranks are more usual

_PHONE_NUMBERS = {phone: number for number, phone in enumerate(PHONES)}
_VARIANT_RANK = 5.5  # a word's second pronunciation ranks after a token's sixth wording
_BLOCK_LINES = 32
_PHONE_OFFSET = 128  # phones are stored above ASCII, where no word or separator lies
_TO_PHONES = bytes((code - _PHONE_OFFSET) % 256 for code in range(256))


def parse_arpabet(text: str, word: str = "") -> Phones:
    """Phones separated by spaces, in either case. CMUdict's stress digits are allowed, and ignored."""
    names = [name[:-1] if name[-1] in "012" and name[0] in "AEIOU" else name for name in text.upper().split()]
    unknown = [name for name in names if name not in _PHONE_NUMBERS]
    if unknown or not names:
        fault = f"holds {unknown[0][:20]!r}, which is not a phone" if unknown else "is empty"
        raise GrammarError(f"the pronunciation of {word[:60]!r} {fault}: use {' '.join(PHONES)}, with spaces between")
    return tuple(_PHONE_NUMBERS[name] for name in names)


_HISSES, _VOICELESS = parse_arpabet("S Z SH ZH CH JH"), parse_arpabet("P T K F TH")
_IZ, _S, _Z = (parse_arpabet(ending) for ending in ("IH Z", "S", "Z"))
# The NATO alphabet's own pronunciations, where the dictionary lacks them.
_RADIO_VARIANTS = {
    word: [parse_arpabet(phones)]
    for word, phones in {
        "kilo": "K IY L OW",
        "oscar": "AA S K ER",
        "papa": "P AH P AA",
        "quebec": "K EH B EH K",
    }.items()
}


class Dictionary:
    """Sorted lines of `word phones phones...` in one string of bytes, indexed by every few lines' first word."""

    def __init__(self, lines: Bytes) -> None:
        if lines.dtype != np.uint8 or lines.ndim != 1 or lines.max(initial=0) >= _PHONE_OFFSET + len(PHONES):
            raise ModelError("the pronouncing dictionary is damaged")
        self.lines = lines.tobytes()
        self._starts: list[int] = [*np.flatnonzero(lines == ord("\n"))[:-1:_BLOCK_LINES].tolist(), len(lines)]
        self._first_words = [self.lines[start + 1 : self.lines.find(b" ", start)] for start in self._starts[:-1]]

    @classmethod
    def of(cls, words: Mapping[str, Iterable[Phones]]) -> Self:
        lines = [
            b" ".join([word.encode("ascii"), *(bytes(_PHONE_OFFSET + p for p in phones) for phones in words[word])])
            for word in sorted(words)
        ]
        return cls(np.frombuffer(b"\n".join([b"", *lines, b""]), np.uint8))

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self._find(word) >= 0

    def get(self, word: str) -> list[Phones]:
        if (start := self._find(word)) < 0:
            return []
        line = self.lines[start + 1 : self.lines.find(b"\n", start + 1)]
        return [tuple(phones.translate(_TO_PHONES)) for phones in line.split(b" ")[1:]]

    def _find(self, word: str) -> int:
        key = word.encode("ascii", "replace")
        block = bisect_right(self._first_words, key)
        return self.lines.find(b"\n%b " % key, self._starts[block - 1], self._starts[block]) if block else -1


class Lexicon:
    """Immutable, and shared between threads."""

    def __init__(self, dictionary: Dictionary, letter_to_sound: LetterToSound) -> None:
        self.dictionary, self.letter_to_sound = dictionary, letter_to_sound

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, NDArray[Any]]) -> Self:
        if missing := {"dictionary", "graphones", "ngrams"} - set(tensors):
            raise ModelError(f"the lexicon lacks {', '.join(sorted(missing))}")
        letter_to_sound = LetterToSound(tensors["graphones"], tensors["ngrams"])
        if not np.isin(letter_to_sound.graphones[:, 1:], [*range(len(PHONES)), NO_PHONE]).all():
            raise ModelError("the letter-to-sound model names a phone that does not exist")
        return cls(Dictionary(tensors["dictionary"]), letter_to_sound)

    def to_tensors(self) -> dict[str, Bytes]:
        return {
            "dictionary": np.frombuffer(self.dictionary.lines, np.uint8),
            "graphones": self.letter_to_sound.graphones,
            "ngrams": self.letter_to_sound.ngrams,
        }

    def phones(self, token: str, pronunciations: Sequence[str] = ()) -> Sequence[Phones]:
        """The ways to say `token`, the most usual first. The caller's own, in ARPAbet, replace them."""
        if pronunciations:
            return list(dict.fromkeys(parse_arpabet(text, token) for text in pronunciations))
        parts = normalization.wordings(token, self.dictionary)
        if len(parts) == len(parts[0]) == 1 and (listed := self.dictionary.get(parts[0][0])):
            return listed + _RADIO_VARIANTS.get(parts[0][0], [])
        ways: _Ranked = {(): 0.0}
        for wordings in parts:
            ways = _best(
                (phones, rank + place)
                for place, wording in enumerate(dict.fromkeys(wordings))
                for phones, rank in self._followed(ways, wording).items()
            )
        if not any(ways):
            raise GrammarError(f"{token[:60]!r} cannot be pronounced: give it an entry in `pronunciations`")
        return [phones for phones in ways if phones]

    def _followed(self, ways: _Ranked, wording: str) -> _Ranked:
        for word in wording.split():
            if word == normalization.S_ENDING:
                ways = {phones + _s_ending(phones): rank for phones, rank in ways.items() if phones}
                continue
            variants = self.dictionary.get(word) or self.letter_to_sound.guesses(word)
            longer = [
                (phones + variant, rank + _VARIANT_RANK * place)
                for phones, rank in ways.items()
                for place, variant in enumerate(variants)
            ]
            ways = dict(longer) if len(variants) == 1 else _best(longer)
        return ways


def _s_ending(stem: Phones) -> Phones:
    return _IZ if stem[-1] in _HISSES else _S if stem[-1] in _VOICELESS else _Z


def _best(ways: Iterable[tuple[Phones, float]]) -> _Ranked:
    best = _Ranked()
    for phones, rank in sorted(ways, key=itemgetter(1)):
        best.setdefault(phones, rank)
        if len(best) == MAX_PRONUNCIATIONS:
            break
    return best
