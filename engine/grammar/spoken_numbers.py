"""Every usual English reading of the numbers in a range, as an acyclic transducer from words to their worth.

A reading's value is the sum of its arcs' worths. Each builder takes the state that follows it, and cuts its range
where a leading part changes, so that the size grows with the number of digits and not with the range.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

from stentor.engine.grammar.automata import Automaton, Node

DIGIT_WORDS: Final = dict(
    zip("zero oh one two three four five six seven eight nine niner".split(), (0, *range(10), 9), strict=True)  # noqa: SIM905
)
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_SCALES = {10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_MINUS = ("minus", "negative")


@dataclass(frozen=True, eq=False)
class State:
    arcs: tuple[tuple[str, int, "State"], ...] = ()  # word, worth, target
    is_final: bool = False

    def value(self, words: Sequence[str]) -> int:
        """Of words that it accepts."""
        sums = {self: 0}
        for said in words:
            sums = {to: total + worth for at, total in sums.items() for word, worth, to in at.arcs if word == said}
        magnitude = next(total for state, total in sums.items() if state.is_final)
        return -magnitude if words[0] in _MINUS else magnitude

    def automaton(self) -> Automaton:
        states, numbers, nodes = [self], {self: 0}, Automaton()
        for number, state in enumerate(states):
            for _, _, target in state.arcs:
                if numbers.setdefault(target, len(states)) == len(states):
                    states.append(target)
            nodes[number] = Node(
                [(word, numbers[to], 0.0) for word, _, to in state.arcs], 0.0 if state.is_final else None
            )
        return nodes


_VOID, _END = State(), State(is_final=True)


def readings(low: int, high: int, places: int = 0, width: int = 0) -> State:
    """Of low..high, counted in steps of 10**-places. With a `width`, digits said one by one must fill it."""
    unsigned = _unsigned(max(low, 0), high, places, width)
    if low >= 0:
        return unsigned
    negative = _unsigned(max(-high, 1), -low, places, width)
    return _either([unsigned, _say("plus", unsigned), *(_say(sign, negative) for sign in _MINUS)])


def _unsigned(low: int, high: int, places: int, width: int) -> State:
    unit = 10**places
    most = max(len(str(high // unit)), width)
    ways = []
    for wholes, fractions in _cut(low, high, unit):
        after = _fraction(*fractions, places)
        ways.append(_whole(*wholes, unit, after, range(width or 1, most + 1)))
        if wholes[0] == 0:  # "point five", "oh point five"
            point = State(tuple(arc for arc in after.arcs if arc[0] != "and"))
            ways += [point, _say("oh", point)]
    return _either(ways)


def _fraction(low: int, high: int, places: int) -> State:
    """Zeros at the end may be left unsaid."""
    ways = []
    for length in range(1, places + 1):
        unit = 10 ** (places - length)
        first, last = -(-low // unit), high // unit
        ways.append(_digits(first, last, length, unit, _END))
        if length == 2:
            ways.append(_cardinal(max(first, 10), last, unit, _END))
    digits, half = _either(ways), 10**places // 2
    halves = _say("and", _say("a", _say("half", _END, half))) if places and low <= half <= high else _VOID
    return _either([_say("point", digits), _say("decimal", digits), halves, _END if low == 0 else _VOID])


def _whole(low: int, high: int, unit: int, after: State, lengths: range) -> State:
    ways = [_digits(low, high, length, unit, after) for length in lengths if length > 1]
    if low == 0 and 1 in lengths:
        ways.append(_say("zero", after))
    ways.append(_cardinal(max(low, 1 if 1 in lengths else 10), high, unit, after, leading=True))
    if lengths[-1] > 2:
        for hundreds, (first, last) in _cut(low, min(high, 9999), 100):
            # "two seventy", "nineteen oh five", "zero ninety"
            tens = _cardinal(max(first, 10), last, unit, after)
            pair = _either([tens, _digits(max(first, 1), min(last, 9), 2, unit, after)])
            ways.append(_cardinal(max(hundreds[0], 1), hundreds[1], 100 * unit, pair))
            ways.append(_digits(hundreds[0], 0, 1, 0, tens))
            # "twelve hundred and fifty"
            rest = _say("hundred", _remainder(first, last, unit, after))
            ways.append(_cardinal(max(hundreds[0], 11), hundreds[1], 100 * unit, rest))
    return _either(ways)


def _cardinal(low: int, high: int, unit: int, after: State, leading: bool = False) -> State:
    """Of positive numbers. One that is `leading` may start with "a" or with digits: "one one thousand"."""
    if low > high:
        return _VOID
    ways = [_digits(low, min(high, 9), 1, unit, after)]
    ways += [_say(word, after, n * unit) for n, word in enumerate(_TEENS, 10) if low <= n <= high]
    for tens, (first, last) in _cut(max(low, 20), min(high, 99), 10):
        ones = _either([_digits(max(first, 1), last, 1, unit, after), after if first == 0 else _VOID])
        ways += [_say(_TENS[n - 2], ones, 10 * n * unit) for n in range(tens[0], tens[1] + 1)]
    for scale, name in _SCALES.items():
        for counts, remainders in _cut(max(low, scale), min(high, scale * (10 if scale == 100 else 1000) - 1), scale):
            rest = _say(name, _remainder(*remainders, unit, after))
            ways.append(_cardinal(*counts, scale * unit, rest, leading and scale > 100))
            if leading and counts[0] == 1:
                ways.append(_say("a", rest, scale * unit))
            if leading and scale == 1000:
                ways.append(_digits(max(counts[0], 10), counts[1], 2, scale * unit, rest))
    return _either(ways)


def _remainder(low: int, high: int, unit: int, after: State) -> State:
    """What follows "hundred" or "thousand"."""
    joined = _say("and", _cardinal(max(low, 1), min(high, 99), unit, after))
    return _either([_cardinal(max(low, 1), high, unit, after), joined, after if low == 0 else _VOID])


def _digits(low: int, high: int, length: int, unit: int, after: State) -> State:
    """Exactly so many, one by one."""
    if not length:
        return after
    place, ways = 10 ** (length - 1), []
    for (first, last), rest in _cut(low, min(high, 10 * place - 1), place):
        following = _digits(*rest, length - 1, unit, after)
        ways += [_say(word, following, n * place * unit) for word, n in DIGIT_WORDS.items() if first <= n <= last]
    return _either(ways)


def _cut(low: int, high: int, base: int) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """low..high as at most three products of a range of quotients by `base` and a range of remainders."""
    if low > high:
        return
    (first, least), (last, most) = divmod(low, base), divmod(high, base)
    if first == last:
        yield (first, last), (least, most)
        return
    if least:
        yield (first, first), (least, base - 1)
    if (inner := (first + (least > 0), last - (most < base - 1)))[0] <= inner[1]:
        yield inner, (0, base - 1)
    if most < base - 1:
        yield (last, last), (0, most)


def _say(word: str, after: State, worth: int = 0) -> State:
    return State(((word, worth, after),)) if after.arcs or after.is_final else _VOID


def _either(ways: Iterable[State]) -> State:
    live = [way for way in ways if way.arcs or way.is_final]
    if len(live) == 1:
        return live[0]
    return State(tuple(arc for way in live for arc in way.arcs), any(way.is_final for way in live))
