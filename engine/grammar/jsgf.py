"""JSGF grammars: the word graph that the decoder searches, and what a recognized text means."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Final, NamedTuple

from stentor.engine.errors import GrammarError, LimitError
from stentor.engine.grammar.automata import Automaton, Node, compact
from stentor.engine.grammar.builtin_rules import Value
from stentor.engine.grammar.jsgf_syntax import (
    BuiltIn,
    Chain,
    Choice,
    Expression,
    Reference,
    Repeat,
    Rules,
    Tagged,
    Words,
    read_rules,
)
from stentor.engine.grammar.word_graph import ANY_WORDS, WordGraph
from stentor.engine.options import MAX_GRAMMAR_LENGTH

MAX_DEPTH = 300  # expressions and rules inside one another
MAX_EXPANSION = 200_000  # words and operators, once each rule is written out wherever it is used
MAX_ARCS = 200_000
_MAX_CLOSURE_STEPS = 3 * MAX_ARCS

_END: Final = 0  # the state after a whole text
_STOP: Final = ""  # the word on the step that ends a text

Tokenizer = Callable[[str], Sequence[str]]
_Trail = tuple[int, "_Trail"] | None  # the states at which marks open or close, last first


class _Step(NamedTuple):
    """The cheapest way from one state, through moves that say nothing, over one word."""

    target: int
    cost: float
    trail: _Trail


class _Intent(NamedTuple):
    rule: str


class _Tag(NamedTuple):
    slot: str
    value: str | None


class _Mark(NamedTuple):
    """What the words from one state up to another stand for."""

    label: _Intent | _Tag | BuiltIn
    end: int


@dataclass
class _Span:
    label: _Intent | _Tag | BuiltIn
    first: int
    stop: int


class Meaning(NamedTuple):
    intent: str | None  # the public rule
    slots: dict[str, str]
    values: dict[str, Value]


@dataclass(frozen=True, eq=False)
class Grammar:
    graph: WordGraph
    _start: int
    _steps: dict[int, dict[str, list[_Step]]]
    _marks: dict[int, _Mark]

    def meaning(self, words: Sequence[str]) -> Meaning:
        """Of the likeliest reading of `words`, which hold `ANY_WORDS` wherever the path did.

        A value is its slot's words, with what each built-in rule matched written as a number, digits or letters. It
        is a number if that is all it holds. A slot that is filled twice holds both, in order.
        """
        spans = self._spans(words)
        written: list[Value] = list(words)
        for span in spans:
            if isinstance(span.label, BuiltIn):
                value = span.label.rule.value(words[span.first : span.stop])
                written[span.first : span.stop] = [value, *[""] * (span.stop - span.first - 1)]
        intent = next((span.label.rule for span in spans if isinstance(span.label, _Intent)), None)
        said, values = _filled(spans, words), _filled(spans, written)
        return Meaning(
            intent,
            {slot: _joined(parts) for slot, parts in said.items()},
            {slot: parts[0] if len(parts) == 1 else _joined(parts) for slot, parts in values.items()},
        )

    def _spans(self, words: Sequence[str]) -> list[_Span]:
        spans, unclosed = list[_Span](), defaultdict[int, list[_Span]](list)
        for position, state in self._marked_states(words):
            for span in unclosed.pop(state, ()):
                span.stop = position
            if mark := self._marks.get(state):
                spans.append(_Span(mark.label, position, position))
                unclosed[mark.end].append(spans[-1])
        return spans

    def _marked_states(self, words: Sequence[str]) -> list[tuple[int, int]]:
        """(Words said so far, state) wherever a mark opens or closes. Of equal readings, the earlier written wins."""
        readings: dict[int, tuple[float, tuple[_Trail, ...]]] = {self._start: (0.0, ())}
        for word in (*words, _STOP):
            earlier, readings = readings, {}
            for state, (paid, trails) in earlier.items():
                for target, cost, trail in self._steps[state].get(word, ()):
                    if target not in readings or paid + cost < readings[target][0]:
                        readings[target] = (paid + cost, (*trails, trail))
        _, trails = readings.get(_END, (0.0, ()))
        return [(position, state) for position, trail in enumerate(trails) for state in [*_unwound(trail)][::-1]]


def _filled(spans: Sequence[_Span], words: Sequence[Value]) -> dict[str, list[Value]]:
    slots = defaultdict[str, list[Value]](list)
    for span in spans:
        if isinstance(tag := span.label, _Tag):
            said = [word for word in words[span.first : span.stop] if word not in ("", ANY_WORDS)]
            slots[tag.slot] += said if tag.value is None else [tag.value]
    return {slot: parts for slot, parts in slots.items() if parts}


def _joined(parts: Sequence[Value]) -> str:
    return " ".join(map(str, parts))


def _unwound(trail: _Trail) -> Iterator[int]:
    while trail:
        state, trail = trail
        yield state


def parse_jsgf(text: str, tokens: Tokenizer = str.split, knows: Callable[[str], bool] = bool) -> Grammar:
    """A grammar that accepts any of its public rules. `tokens` cuts each run of plain words, or each quotation.

    Built-in rules keep to the words that the model `knows`.
    """
    if len(text) > MAX_GRAMMAR_LENGTH:
        raise LimitError(f"the grammar is longer than the limit of {MAX_GRAMMAR_LENGTH:,} characters")
    network = _Network(read_rules(text), tokens, knows)
    steps = network.steps()
    graph = compact(_automaton(steps), MAX_ARCS)
    if not graph.arcs:
        raise GrammarError("the grammar accepts no words: its public rules are empty, void or never end")
    return Grammar(graph, network.start, steps, network.marks)


def _automaton(steps: dict[int, dict[str, list[_Step]]]) -> Automaton:
    return {
        state: Node(
            [(word, step.target, step.cost) for word, ways in by_word.items() if word != _STOP for step in ways],
            by_word[_STOP][0].cost if _STOP in by_word else None,
        )
        for state, by_word in steps.items()
    }


class _Network:
    """The rules written out as states, each of which either says one word or moves on silently.

    An expression is built backwards, from the state that follows it. Whatever says the same thing before the
    same state is built once, which shares tails and turns right recursion into a loop.
    """

    def __init__(self, rules: Rules, tokens: Tokenizer, knows: Callable[[str], bool]) -> None:
        self._rules, self._tokens, self._knows = rules, tokens, knows
        self._builtin_graphs: dict[str, WordGraph] = {}
        self._says: list[tuple[str, int] | None] = [(_STOP, _END)]
        self._moves: dict[int, list[tuple[int, float]]] = {}
        self._word_states: dict[tuple[str, int], int] = {}
        self._rule_states: dict[tuple[str, int], int] = {}
        self._shared_states: dict[object, int] = {}
        self._tokens_of: dict[str, Sequence[str]] = {}
        self._open_rules: dict[str, Reference] = {}
        self._size = 0
        self.marks: dict[int, _Mark] = {}
        intents = [self._marked(self._build(rule, _END, 0), _Intent(rule.rule), _END) for rule in rules.public]
        self.start = self._silent([(intent, 0.0) for intent in intents])

    def _silent(self, moves: list[tuple[int, float]]) -> int:
        self._moves[len(self._says)] = moves
        self._says.append(None)
        return len(self._says) - 1

    def _shared(self, moves: list[tuple[int, float]], mark: _Mark | None = None) -> int:
        key = (*moves, mark)
        if key not in self._shared_states:
            state = self._shared_states[key] = self._silent(moves)
            if mark:
                self.marks[state] = mark
        return self._shared_states[key]

    def _marked(self, entry: int, label: _Intent | _Tag | BuiltIn, end: int) -> int:
        return self._shared([(entry, 0.0)], _Mark(label, end))

    def _build(self, expression: Expression, after: int, depth: int) -> int:
        """The state that says `expression` and goes on to `after`."""
        self._grow(1)
        if depth > MAX_DEPTH:
            raise self._over_limit(f"nests rules and operators deeper than the limit of {MAX_DEPTH}")
        match expression:
            case Words():
                return self._words(expression, after)
            case Reference():
                return self._rule(expression, after, depth)
            case Chain(parts):
                for part in reversed(parts):
                    after = self._build(part, after, depth + 1)
                return after
            case Choice(options):
                return self._shared([(self._build(option, after, depth + 1), cost) for option, cost in options])
            case Repeat(body, at_least_once):
                loop = self._silent([])
                entry = self._build(body, loop, depth + 1)
                self._moves[loop] += [(entry, 0.0), (after, 0.0)]
                return entry if at_least_once else loop
            case Tagged(body, slot, value):
                return self._marked(self._build(body, after, depth + 1), _Tag(slot, value), after)
            case BuiltIn():
                return self._marked(self._embedded(self._builtin_graph(expression), after), expression, after)

    def _builtin_graph(self, builtin: BuiltIn) -> WordGraph:
        name, line = builtin.reference.rule, builtin.reference.line
        if name not in self._builtin_graphs:
            automaton = builtin.rule.automaton()
            self._grow(len(automaton))
            for node in automaton.values():
                node.arcs[:] = [arc for arc in node.arcs if arc[0] == ANY_WORDS or self._knows(arc[0])]
            self._builtin_graphs[name] = compact(automaton, MAX_ARCS)
        if not self._builtin_graphs[name].arcs:
            raise GrammarError(f"line {line}: the model was not trained on the words that <{name[:60]}> needs")
        return self._builtin_graphs[name]

    def _embedded(self, graph: WordGraph, after: int) -> int:
        self._grow(len(graph.arcs))
        states = [self._silent([]) for _ in range(1 + max(arc.target for arc in graph.arcs))]
        for source, target, word, _ in graph.arcs:
            self._moves[states[source]].append((self._saying(word, states[target]), 0.0))
        for node in graph.finals:
            self._moves[states[node]].append((after, 0.0))
        return states[0]

    def _words(self, words: Words, after: int) -> int:
        if words.text not in self._tokens_of:
            try:
                self._tokens_of[words.text] = self._tokens(words.text) if words.text else ()
            except GrammarError as error:
                raise GrammarError(f"line {words.line}: {error}") from None
        tokens = self._tokens_of[words.text]
        self._grow(max(len(tokens) - 1, 0))
        for token in reversed(tokens):
            after = self._saying(token, after)
        return after

    def _saying(self, word: str, after: int) -> int:
        state = self._word_states.setdefault((word, after), len(self._says))
        if state == len(self._says):
            self._says.append((word, after))
        return state

    def _rule(self, reference: Reference, after: int, depth: int) -> int:
        name = reference.rule
        if (name, after) not in self._rule_states:
            if name in self._open_rules:
                raise GrammarError(
                    f"line {reference.line}: <{name[:60]}> is used inside itself with more to follow; "
                    "a rule may recur only as the last thing that it says"
                )
            entry = self._rule_states[name, after] = self._silent([])
            self._open_rules[name] = reference
            self._moves[entry].append((self._build(self._rules.bodies[name], after, depth + 1), 0.0))
            del self._open_rules[name]
        return self._rule_states[name, after]

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > MAX_EXPANSION:
            raise self._over_limit(f"expands past the limit of {MAX_EXPANSION:,} words and operators")

    def _over_limit(self, cause: str) -> LimitError:
        rule = next(iter(self._open_rules.values()), self._rules.public[-1])
        return LimitError(f"line {rule.line}: <{rule.rule[:60]}> {cause}")

    def steps(self) -> dict[int, dict[str, list[_Step]]]:
        """Silent moves removed: the steps over each word, from the start and from each state that follows a word."""
        marked = {*self.marks, *(mark.end for mark in self.marks.values())}
        steps, waiting, arcs, pushes = dict[int, dict[str, list[_Step]]](), [self.start], 0, 0
        while waiting:
            if (origin := waiting.pop()) in steps:
                continue
            by_word = steps[origin] = {}
            # Dijkstra's search. Ties go to the latest push, which visits alternatives in their written order.
            met = set[int]()
            heap: list[tuple[float, int, int, _Trail]] = [(0.0, 0, origin, None)]
            while heap:
                paid, _, state, trail = heappop(heap)
                if state in met:
                    continue
                met.add(state)
                if state in marked:
                    trail = (state, trail)
                if says := self._says[state]:
                    by_word.setdefault(says[0], []).append(_Step(says[1], paid, trail))
                    waiting.append(says[1])
                    arcs += 1
                else:
                    for target, cost in reversed(self._moves[state]):
                        pushes += 1
                        heappush(heap, (paid + cost, -pushes, target, trail))
            if arcs > MAX_ARCS or pushes > _MAX_CLOSURE_STEPS:
                raise LimitError(
                    f"the grammar expands past the limit of {MAX_ARCS:,} arcs; "
                    "long lists that follow many optional parts are the usual cause"
                )
        return steps
