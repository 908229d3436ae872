"""The rules that every grammar has: <NUMBER:0-360>, <DIGITS:4>, <LETTERS:2> and <ANY>."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from string import ascii_uppercase
from typing import Protocol

from stentor.engine.errors import GrammarError
from stentor.engine.grammar import spoken_numbers
from stentor.engine.grammar.automata import Automaton, Node
from stentor.engine.grammar.word_graph import ANY_WORDS

MAX_NUMBER_DIGITS = 12
MAX_COUNT = 64  # of digits or letters
ADVICE = "the built-in rules are written <NUMBER:0-360>, <DIGITS:4>, <LETTERS:2> and <ANY>"

Value = str | int | float

_NATO = (  # noqa: SIM905
    "alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike november oscar papa quebec romeo "
    "sierra tango uniform victor whiskey x-ray yankee zulu"
).split()
_ALPHABETS = {
    "DIGITS": {word: str(digit) for word, digit in spoken_numbers.DIGIT_WORDS.items()},
    # Without its full stop, "A" is also the article, and any "uh" would pass for it.
    "LETTERS": dict(zip(["A.", *ascii_uppercase[1:]], ascii_uppercase, strict=True))
    | {"zed": "Z"}
    | dict(zip(_NATO, ascii_uppercase, strict=True)),
}
_BOUND = r"\s*(-?\d{1,30}(?:\.\d{1,30})?)\s*"


class BuiltInRule(Protocol):
    def automaton(self) -> Automaton: ...

    def value(self, words: Sequence[str]) -> Value:
        """Of words that the automaton accepts."""


def builtin_rule(name: str) -> BuiltInRule | None:
    """None if the name is not that of a built-in rule."""
    kind, colon, argument = name.partition(":")
    maker = _MAKERS.get(kind := kind.strip())
    return maker(kind, argument.strip() if colon else None) if maker else None


@dataclass(frozen=True)
class _Number:
    low: int  # in steps of 10**-places
    high: int
    places: int
    width: int

    @cached_property
    def _readings(self) -> spoken_numbers.State:
        return spoken_numbers.readings(self.low, self.high, self.places, self.width)

    def automaton(self) -> Automaton:
        return self._readings.automaton()

    def value(self, words: Sequence[str]) -> Value:
        steps = self._readings.value(words)
        return steps / int(10**self.places) if self.places else steps


@dataclass(frozen=True)
class _Spelling:
    """So many words, each of which stands for a character."""

    characters: Mapping[str, str]
    least: int
    most: int | None

    def automaton(self) -> Automaton:
        last = self.most or self.least
        return {
            said: Node(
                [] if said == self.most else [(word, min(said + 1, last), 0.0) for word in self.characters],
                0.0 if said >= self.least else None,
            )
            for said in range(last + 1)
        }

    def value(self, words: Sequence[str]) -> Value:
        return "".join(self.characters[word] for word in words)


def _number(_: str, argument: str | None) -> BuiltInRule:
    match = re.fullmatch(rf"{_BOUND}(?:-|\.\.){_BOUND}", argument or "", re.ASCII)
    if not match:
        raise GrammarError("needs a range, such as <NUMBER:0-360>, <NUMBER:-40-50> or <NUMBER:118.0-136.9>")
    wholes, _, fractions = zip(*(bound.lstrip("-").partition(".") for bound in match.groups()), strict=True)
    places = max(map(len, fractions))
    if max(map(len, wholes)) + places > MAX_NUMBER_DIGITS:
        raise GrammarError(f"has more than {MAX_NUMBER_DIGITS} digits: use <DIGITS:16> for a long code")
    low, high = (int(Decimal(bound).scaleb(places)) for bound in match.groups())
    if low > high:
        raise GrammarError("must give its lower bound first")
    return _Number(low, high, places, max(len(whole) if re.match(r"0\d", whole) else 0 for whole in wholes))


def _spelling(kind: str, argument: str | None) -> BuiltInRule:
    if argument is None:
        return _Spelling(_ALPHABETS[kind], 1, None)
    match = re.fullmatch(r"(\d\d?)(?:\s*(?:-|\.\.)\s*(\d\d?))?", argument, re.ASCII)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= MAX_COUNT:
        raise GrammarError(f"needs a count from 1 to {MAX_COUNT}, such as <{kind}:4> or <{kind}:2-4>")
    return _Spelling(_ALPHABETS[kind], int(match[1]), int(match[2] or match[1]))


def _any(_: str, argument: str | None) -> BuiltInRule:
    if argument is not None:
        raise GrammarError("takes no argument: <ANY> is one or more words, and [<ANY>] may be none")
    return _Spelling({ANY_WORDS: ""}, 1, 1)


_MAKERS: dict[str, Callable[[str, str | None], BuiltInRule]] = {
    "NUMBER": _number,
    "DIGITS": _spelling,
    "LETTERS": _spelling,
    "ANY": _any,
}
