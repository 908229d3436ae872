"""JSGF text to expression trees. The format is the W3C Note "JSpeech Grammar Format" of 5 June 2000."""

import math
import re
from dataclasses import dataclass
from typing import NoReturn

from stentor.engine.errors import GrammarError, LimitError
from stentor.engine.grammar.builtin_rules import ADVICE, BuiltInRule, builtin_rule

MAX_BRACKET_DEPTH = 50
MAX_SYMBOLS = 200_000


@dataclass(slots=True)
class Words:
    text: str
    line: int


@dataclass(slots=True)
class Reference:
    rule: str
    line: int


@dataclass(slots=True)
class Chain:
    """Each part in turn. With no parts, it is <NULL>."""

    parts: list["Expression"]


@dataclass(slots=True)
class Choice:
    """One of the options, each with its cost: log(largest weight / its weight). With no options, it is <VOID>."""

    options: list[tuple["Expression", float]]


@dataclass(slots=True)
class Repeat:
    body: "Expression"
    at_least_once: bool


@dataclass(slots=True)
class Tagged:
    body: "Expression"
    slot: str
    value: str | None  # None stands for the words that the body matches


@dataclass(slots=True, eq=False)
class BuiltIn:
    rule: BuiltInRule
    reference: Reference  # its first


Expression = Words | Reference | Chain | Choice | Repeat | Tagged | BuiltIn


@dataclass(frozen=True)
class Rules:
    bodies: dict[str, Expression]
    public: list[Reference]


_SYMBOL = re.compile(
    r"""\s*+(?:
        (?P<words>   [^;=|*+<>()\[\]{}/"“”]++ )
      | (?P<mark>    [;=|*+()\[\]] )
      | (?P<rule>    < [^<>\n]++ > )
      | (?P<comment> //[^\n]*+ | /\* .*? \*/ )
      | (?P<weight>  / (?!\*) [^/\n]*+ / )
      | (?P<tag>     \{ (?:[^\\{}\n]|\\.|\{[^{}\n]*+\})*+ \} | \{ (?:[^\\}]|\\.)*+ \} )
      | (?P<quoted>  " (?:[^\\"\n]|\\.)*+ " | “ [^”\n]*+ ” )
      | (?P<end>     \Z )
      | (?P<stray>   /\*|. )
    )""",
    re.VERBOSE | re.DOTALL,
)
_STRAYS = {
    "/*": "this comment is never closed with */",
    "/": "a weight is written /10/, and a word that holds a slash needs double quotes",
    "<": "this rule name is empty or never closed with >",
    "{": "this tag is never closed with }",
    '"': "this quotation is never closed",
    "“": "this quotation is never closed",
}
_RULE_IN_TAG = re.compile(r";\s*+(?:(?://[^\n]*+|public)\s*+){0,9}<[^<>\n]++>\s*+=")  # so the tag was left open
_ASSIGNMENT = re.compile(r"""\s*+([^=;\s]++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^;]*+)\s*+(?:;|\Z)""")
_DOTTED_RANGE = re.compile(r"(?<![\d.])(-?\d++(?:\.\d++)?)\s*+(?:\.\.++|…)\s*+(-?\d++(?:\.\d++)?)")
_BRACKETED_RANGE = re.compile(r"([01])\s*-\s*(\d++)")  # "5-10" may well be said, but "(0-360)" is not
_CLOSERS = {"(": ")", "[": "]"}
_OPERATORS = {"*", "+", "tag"}
_ITEM_STARTS = {"words", "quoted", "rule", *_CLOSERS}
_SPECIAL_RULES: dict[str, Expression] = {"NULL": Chain([]), "VOID": Choice([])}


def read_rules(text: str) -> Rules:
    # Windows editors leave a byte-order mark, carriage returns and sometimes a final Ctrl-Z.
    return _Parser(re.sub(r"\r\n?", "\n", text.lstrip("\ufeff").rstrip("\x1a"))).rules()


def declared_encoding(content: bytes) -> str | None:
    """The character encoding that a grammar file's header names."""
    match = re.match(rb"\s*#JSGF\s+V?1\.0[ \t]+([\w.:-]{1,40})", content, re.IGNORECASE)
    return match[1].decode() if match else None


def _assignments(tag: str) -> list[tuple[str, str | None]]:
    """Each slot with its fixed value, if any. Sphinx's users write statements: `color="red"; size="big";`."""
    found, position = list[tuple[str, str]](), 0
    while match := _ASSIGNMENT.match(tag, position):
        found.append((match[1], match[2].strip()))
        position = match.end()
    if position < len(tag):
        slot, equals, value = (part.strip() for part in tag.removesuffix(";").partition("="))
        if not equals:
            return [(slot, None)] if slot else []
        found = [(slot, value)]
    return [(slot, text[1:-1] if len(text) > 1 and text[0] == text[-1] in "\"'" else text) for slot, text in found]


def _unescaped(enclosed: str) -> str:
    return re.sub(r'\\([\\"{}])', r"\1", enclosed[1:-1]).strip()


class _Parser:
    """Recursive descent, looking at one symbol: its `kind` (a mark is its own kind), `text` and `line`."""

    def __init__(self, source: str) -> None:
        if "\0" in source:
            raise GrammarError("the grammar holds NUL characters: it was saved as UTF-16 but read as UTF-8")
        self._source, self._matches = source, _SYMBOL.finditer(source)
        self._position = self._count = 0
        self._prefixes: tuple[str, ...] = ()
        self._references: list[Reference] = []
        self.kind, self.text, self.line = "", "", 1
        self._take()

    def rules(self) -> Rules:
        rules = Rules({}, [])
        while self.kind != "end":
            keyword = self.text.split()[0] if self.kind == "words" else ""
            if keyword.upper() == "#JSGF":
                self._declaration(r"#JSGF\s+V?1\.0([ \t]+\S+){0,2}", "the header must read `#JSGF V1.0;`")
            elif keyword == "grammar":
                name = self._declaration(r"grammar\s+(\S+)", "the grammar's name must read `grammar name;`")[1]
                self._prefixes = (f"{name}.", f"{name.rpartition('.')[2]}.")
            elif keyword == "import":
                self._fail("`import` is not supported: copy the imported rules into this grammar")
            else:
                self._definition(rules)
        for reference in self._references:
            if reference.rule not in rules.bodies:
                rules.bodies[reference.rule] = self._builtin(reference)
        if not rules.public:
            raise GrammarError("the grammar has no public rule, such as `public <command> = stop | go;`")
        return rules

    def _builtin(self, reference: Reference) -> BuiltIn:
        name = reference.rule[:60]
        try:
            rule = builtin_rule(reference.rule)
        except GrammarError as error:
            self._fail(f"<{name}> {error}", reference.line)
        if rule is None:
            is_near = re.match(r"(?i:number|digit|letter|any)s?\b|-?\d", name)
            self._fail(f"the rule <{name}> is not defined" + (f"; {ADVICE}" if is_near else ""), reference.line)
        return BuiltIn(rule, reference)

    def _declaration(self, pattern: str, complaint: str) -> re.Match[str]:
        line = self.line
        match = re.fullmatch(pattern, self._take(), re.IGNORECASE)
        if not match or self.kind != ";":
            self._fail(complaint, line)
        self._take()
        return match

    def _definition(self, rules: Rules) -> None:
        is_public = self.text == "public"
        if is_public:
            self._take()
        line = self.line
        name = self._rule_name(self._expect("rule", "a rule such as `public <name> = words;`"))
        if name in rules.bodies or name in _SPECIAL_RULES:
            self._fail(f"the rule <{name[:60]}> is already defined", line)
        self._expect("=", f"`=` after <{name[:60]}>")
        rules.bodies[name] = self._choice(0)
        self._expect(";", f"`;` to end the rule <{name[:60]}> of line {line}")
        if is_public:
            rules.public.append(Reference(name, line))

    def _choice(self, depth: int) -> Expression:
        line, chains, weights = self.line, [], []
        while True:
            if self.kind == "weight":
                weights.append(self._weight())
            parts = [self._item(depth)]
            while self.kind in _ITEM_STARTS:
                parts.append(self._item(depth))
            chains.append(Chain(parts) if len(parts) > 1 else parts[0])
            if self.kind != "|":
                break
            self._take()
        if not weights:
            return Choice([(chain, 0.0) for chain in chains]) if len(chains) > 1 else chains[0]
        if len(weights) < len(chains):
            self._fail("if one alternative has a weight, each of them needs one", line)
        if not any(weights):
            self._fail("at least one alternative needs a weight above zero", line)
        top = math.log(max(weights))
        return Choice([(chain, top - math.log(w)) for chain, w in zip(chains, weights, strict=True) if w])

    def _weight(self) -> float:
        match = re.fullmatch(r"/\s*+((?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)[fFdD]?\s*/", self.text)
        if not match or math.isinf(weight := float(match[1])):
            self._fail(f"the weight {self.text[:60]} is not a finite number of zero or more")
        self._take()
        return weight

    def _item(self, depth: int) -> Expression:
        is_run, item = self.kind == "words", self._operand(depth)
        before = None
        if is_run and isinstance(item, Words) and self.kind in _OPERATORS:  # they bind to a run's last word alone
            *first, last = item.text.split()
            before, item = Words(" ".join(first), item.line) if first else None, Words(last, item.line)
        while self.kind in _OPERATORS:
            item = self._tagged(item) if self.kind == "tag" else Repeat(item, self.kind == "+")
            self._take()
        return Chain([before, item]) if before else item

    def _operand(self, depth: int) -> Expression:
        kind, line = self.kind, self.line
        if kind == "words":
            self._refuse_range(_DOTTED_RANGE.search(self.text), line)
            return Words(self._take(), line)
        if kind == "quoted":
            return Words(_unescaped(self._take()), line)
        if kind in _CLOSERS:
            if depth == MAX_BRACKET_DEPTH:
                raise LimitError(f"line {line}: brackets nest deeper than the limit of {MAX_BRACKET_DEPTH}")
            self._take()
            is_run, inner = self.kind == "words", self._choice(depth + 1)
            self._expect(_CLOSERS[kind], f"`{_CLOSERS[kind]}` to close the `{kind}` of line {line}")
            if is_run and isinstance(inner, Words):
                self._refuse_range(_BRACKETED_RANGE.fullmatch(inner.text), line)
            return inner if kind == "(" else Choice([(inner, 0.0), (Chain([]), 0.0)])
        name = self._rule_name(self._expect("rule", "a word, a <rule> or a bracket"))
        if name in _SPECIAL_RULES:
            return _SPECIAL_RULES[name]
        self._references.append(Reference(name, line))
        return self._references[-1]

    def _refuse_range(self, match: re.Match[str] | None, line: int) -> None:
        if match:
            advice = f"<NUMBER:{match[1][:20]}-{match[2][:20]}>"
            self._fail(f"`{match[0][:60]}` would be read aloud as it stands: for a range, write {advice}", line)

    def _tagged(self, item: Expression) -> Expression:
        if _RULE_IN_TAG.search(self.text):
            self._fail(_STRAYS["{"])
        for slot, value in reversed(_assignments(_unescaped(self.text))):
            if not slot:
                self._fail("a tag needs a name before its `=`")
            item = Tagged(item, slot, value)
        return item

    def _rule_name(self, symbol: str) -> str:
        name = symbol[1:-1].strip()
        return next((name.removeprefix(prefix) for prefix in self._prefixes if name.startswith(prefix)), name)

    def _expect(self, kind: str, wanted: str) -> str:
        if self.kind != kind:
            found = "the end of the grammar" if self.kind == "end" else f"`{self.text.splitlines()[0][:60]}`"
            self._fail(f"expected {wanted}, but found {found}")
        return self._take()

    def _take(self) -> str:
        """Return this symbol's text, and move to the next."""
        taken, match = self.text, next(self._matches)
        while match.lastgroup == "comment":
            match = next(self._matches)
        kind = str(match.lastgroup)
        start = self._position if kind == "end" else match.start(kind)
        self.line += self._source.count("\n", self._position, start)
        self._position, self._count, self.text = start, self._count + 1, match[kind].rstrip()
        self.kind = self.text if kind == "mark" else kind
        if kind == "stray":
            self._fail(_STRAYS.get(self.text, f"this `{self.text}` closes nothing"))
        if self._count > MAX_SYMBOLS:
            raise LimitError(f"line {self.line}: the grammar has more than the limit of {MAX_SYMBOLS:,} symbols")
        return taken

    def _fail(self, cause: str, line: int | None = None) -> NoReturn:
        raise GrammarError(f"line {line or self.line}: {cause}")
