import itertools
import math
import random
import re

import pocketsphinx
import pytest

from stentor.engine.errors import GrammarError, LimitError, StentorError
from stentor.engine.grammar.jsgf import parse_jsgf
from stentor.models.data.text_file import read_text

HEADER = "#JSGF V1.0;\ngrammar test;\n"
LIGHTS = """#JSGF V1.0 UTF-8 en;
/** Lamps.
 * @example turn on the lamp */
grammar home.lights;
public <switch> = [please] turn (on {power=on} | off {power = "off"}) the <lights.lamp>; // a comment
public <dim> = dim [the <home.lights.lamp>] to <digit>+ {level};
<lamp> = [<colour>] {colour} lamp;
<colour> = red | "deep blue";
<digit> = one | two;
"""


def weight(graph, text):
    """The best path's weight, or None if the graph does not accept the text."""
    best = {0: 0.0}
    for word in text.split():
        earlier, best = best, {}
        for arc in graph.arcs:
            if arc.word == word and arc.source in earlier:
                best[arc.target] = max(best.get(arc.target, -math.inf), earlier[arc.source] + arc.weight)
    return max((score + graph.finals[node] for node, score in best.items() if node in graph.finals), default=None)


def texts(vocabulary, longest):
    return [" ".join(words) for n in range(1, longest + 1) for words in itertools.product(vocabulary, repeat=n)]


def language(rules, vocabulary="abc", longest=4):
    graph = parse_jsgf(rules).graph
    return {text for text in texts(vocabulary, longest) if weight(graph, text) is not None}


def is_deterministic(graph):
    return len({(arc.source, arc.word) for arc in graph.arcs}) == len(graph.arcs)


def assert_trimmed(graph):
    reached, ending = {0}, set(graph.finals)
    for _ in graph.arcs:
        reached |= {arc.target for arc in graph.arcs if arc.source in reached}
        ending |= {arc.source for arc in graph.arcs if arc.target in ending}
    nodes = {node for arc in graph.arcs for node in arc[:2]}
    assert reached == ending == nodes == set(range(len(nodes)))


def random_expression(rng, depth, rules=()):
    """The same expression as JSGF and as a regular expression. `rules` holds more such pairs to draw on."""
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([("a", "a"), ("b", "b"), ("c", "c"), *rules])
    (left, first), (right, second) = (random_expression(rng, depth - 1, rules) for _ in range(2))
    return rng.choice(
        [
            *[(f"{left} {right}", first + second), (f"({left} | {right})", f"(?:{first}|{second})")] * 2,
            (f"[{left}] {right}", f"(?:{first})?{second}"),
            (f"({left})* {right}", f"(?:{first})*{second}"),
            (f"({left})+", f"(?:{first})+"),
        ]
    )


def random_grammar(seed):
    rng = random.Random(seed)
    part, part_pattern = random_expression(rng, 2)
    whole, pattern = random_expression(rng, 3, [("<part>", part_pattern)])
    return f"{HEADER}public <whole> = {whole};\n<part> = {part};\n", pattern


def test_random_grammars_accept_what_their_regular_expressions_do():
    for seed in range(100):
        rules, pattern = random_grammar(seed)
        assert language(rules) == {text for text in texts("abc", 4) if re.fullmatch(pattern, text.replace(" ", ""))}
        assert_trimmed(parse_jsgf(rules).graph)


def test_pocketsphinx_accepts_the_same_texts():
    decoder = pocketsphinx.Decoder(lm=None, dict=None, loglevel="FATAL")
    recursive = HEADER + "public <s> = <t> | c <s>;\n<t> = a [b <s>] | b <NULL> b;\n"
    for rules in [recursive, *(random_grammar(seed)[0] for seed in range(40))]:
        peer = decoder.parse_jsgf(rules)
        assert language(rules) == {text for text in texts("abc", 4) if peer.accept(text)}, rules


@pytest.mark.parametrize(
    ("rules", "accepted"),
    [
        ("public <x> = a; public <y> = b; <z> = c;", {"a", "b"}),
        ("public <x> = a <NULL> b | a <VOID> c | c [<VOID>];", {"a b", "c"}),
        ("public <x> = a b | b c*;", {"a b", "b", "b c", "b c c", "b c c c"}),
        ("public <x> = /0/ a | /3.1e2/ b | / 8f / c;", {"b", "c"}),
        ("public <x> = a | b <y>; <y> = c <x> {rest};", {"a", "b c a"}),
        ('public <x> = "a  b" “c” "";', {"a b c"}),
        ("public <x> = a /* ; | */ b // | c\n;", {"a b"}),
        ("public <x> = (([a])*)+ <x> | b;", {"b", "a b", "a a b", "a a a b"}),
    ],
)
def test_accepted_texts(rules, accepted):
    assert language(rules) == accepted


def test_quotations_hold_marks_and_keywords_are_words():
    graph = parse_jsgf(r'public <x> = "km/h" | "c++" | "6\"" | public grammar import;').graph
    assert {arc.word for arc in graph.arcs} == {"km/h", "c++", '6"', "public", "grammar", "import"}


def test_weights_are_relative_to_the_likeliest_alternative():
    graph = parse_jsgf("public <x> = /10/ a b | /5/ a (/1/ c | /4/ b b) | /1/ a | /2/ a b;").graph
    assert is_deterministic(graph)
    for text, ratio in {"a b": 1, "a b b": 0.5, "a c": 0.125, "a": 0.1}.items():
        assert weight(graph, text) == pytest.approx(math.log(ratio), abs=1e-5)


def test_a_grammar_with_no_small_deterministic_form_keeps_its_meaning():
    graph = parse_jsgf("public <x> = (/1/ a | /2/ c)* b | (/2/ a | /1/ c)* d;").graph
    assert weight(graph, "a a a b") == pytest.approx(3 * math.log(0.5))
    assert weight(graph, "a a a d") == 0
    graph = parse_jsgf("public <x> = (a | b)* a" + " (a | b)" * 30 + ";").graph
    assert weight(graph, "b a" + " b" * 30) == 0
    assert weight(graph, "a b" + " b" * 30) is None


def test_beginnings_and_endings_are_shared():
    names = " | ".join(f"first{i % 100} last{i // 100}" for i in range(5000))
    verbs = " | ".join(f"verb{i} <name> {{name}} now" for i in range(100))
    grammar = parse_jsgf(f"public <x> = {verbs}; <name> = {names};")
    assert is_deterministic(grammar.graph)
    assert len(grammar.graph.arcs) == 100 + 100 + 50 + 1
    assert grammar.meaning(["verb7", "first3", "last4", "now"]).slots == {"name": "first3 last4"}


@pytest.mark.parametrize(
    ("rules", "text", "slots"),
    [
        (LIGHTS, "please turn on the deep blue lamp", {"power": "on", "colour": "deep blue"}),
        (LIGHTS, "turn off the lamp", {"power": "off"}),
        (LIGHTS, "dim the red lamp to two one", {"colour": "red", "level": "two one"}),
        (LIGHTS, "turn the lamp", {}),
        ("public <x> = (one {n=1} | two {n=2})+ {said} {};", "two one", {"said": "two one", "n": "2 1"}),
        ("public <x> = (a {inner} b) {outer} c;", "a b c", {"outer": "a b", "inner": "a"}),
        ("public <x> = go (fast {speed} | <NULL> {speed=normal});", "go", {"speed": "normal"}),
        ("public <x> = turn hard left /* only the last word */ {side};", "turn hard left", {"side": "left"}),
        ('public <x> = to "new york" {city};', "to new york", {"city": "new york"}),
        ("public <x> = a {first} | a {second};", "a", {"first": "a"}),
        ("public <x> = /1/ a {rare} | /2/ a {usual};", "a", {"usual": "a"}),
        ("public <x> = a+ {greedy} a* {rest};", "a a a", {"greedy": "a a a"}),
        ("public <x> = (a | b) {item} [and <x>];", "a and b and a", {"item": "a b a"}),
        (r"public <x> = a {text=\{x\} = y};", "a", {"text": "{x} = y"}),
        ("public <x> = a {text={x} | b {other};", "a", {"text": "{x"}),
        ("public <x> = a {text={x} y} | b {other};", "a", {"text": "{x} y"}),
        ('public <x> = a {color="red";};', "a", {"color": "red"}),
        ("public <x> = a { color = 'red; blue' ;\n size=big };", "a", {"color": "red; blue", "size": "big"}),
        ("public <x> = a {text=b; c} {said;};", "a", {"text": "b; c", "said": "a"}),
    ],
)
def test_slots(rules, text, slots):
    assert parse_jsgf(rules).meaning(text.split()).slots == slots


@pytest.mark.parametrize(
    ("rules", "text", "intent"),
    [
        (LIGHTS, "turn off the lamp", "switch"),
        (LIGHTS, "dim to one", "dim"),
        (LIGHTS, "turn the lamp", None),
        ("public <x> = a b; public <y> = a b | a;", "a b", "x"),
        ("public <x> = a b; public <y> = a b | a;", "a", "y"),
        ("public <inner> = a; public <outer> = <inner> b;", "a b", "outer"),
        ("public <x> = /1/ a | /9/ b; public <y> = a;", "a", "y"),
    ],
)
def test_the_intent_is_the_public_rule_that_matched(rules, text, intent):
    assert parse_jsgf(rules).meaning(text.split()).intent == intent


@pytest.mark.parametrize(
    ("declared", "saved"),
    [("ISO8859-1", "latin-1"), ("ISO8859_1", "utf-8"), ("Cp1252", "cp1252"), ("MacRoman", "mac-roman")],
)
def test_a_file_in_the_encoding_that_its_header_names(tmp_path, declared, saved):
    text = f"#JSGF V1.0 {declared} fr;\npublic <x> = café;"
    (path := tmp_path / "g.jsgf").write_bytes(text.encode(saved))
    assert [arc.word for arc in parse_jsgf(read_text(path, GrammarError)).graph.arcs] == ["café"]


@pytest.mark.parametrize(("declared", "message"), [("hex", "hex is not known"), ("ASCII", "line 2: .* not ASCII")])
def test_a_file_that_belies_its_header(tmp_path, declared, message):
    (path := tmp_path / "g.jsgf").write_bytes(f"#JSGF V1.0 {declared};\npublic <x> = café;".encode("latin-1"))
    with pytest.raises(GrammarError, match=message):
        read_text(path, GrammarError)


def test_a_file_from_a_windows_editor():
    saved = "\ufeff" + LIGHTS.replace("\n", "\r\n").replace("turn (", "turn\u00a0(") + "\x1a"
    assert parse_jsgf(saved).graph.arcs == parse_jsgf(LIGHTS).graph.arcs
    with pytest.raises(GrammarError, match="UTF-16"):
        parse_jsgf(LIGHTS.encode("utf-16-le").decode())


def test_the_tokenizer_sees_whole_runs_of_words_and_its_errors_gain_a_line():
    def tokens(phrase):
        if "?" in phrase:
            raise GrammarError("no such word")
        return [phrase]

    assert [arc.word for arc in parse_jsgf("public <x> = turn left | go;", tokens).graph.arcs] == ["turn left", "go"]
    with pytest.raises(GrammarError, match="line 2: no such word"):
        parse_jsgf("public <x> = go |\n what?;", tokens)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("", "no public rule"),
        ("<x> = a;", "no public rule"),
        ("#JSGF V1.0\ngrammar g;\npublic <x> = a;", "line 1: the header"),
        ("#JSGF V1.0;\ngrammar g\npublic <x> = a;", "line 2: the grammar's name"),
        (HEADER + "import <other.*>;", "line 3: `import` is not supported"),
        (HEADER + "public <x> = a\n<y> = b;", "line 4: expected `;` to end the rule <x> of line 3"),
        (HEADER + "public <x> = a\n\n", "line 3: expected `;`.* the end of the grammar"),
        ("public <x> = (a\n| b];", r"line 2: expected `\)` to close the `\(` of line 1"),
        ("public <x> = a | | b;", "line 1: expected a word"),
        ("public <x> = a;\r\n/* one\r\ntwo */ <y> = <z>;", "line 3: the rule <z> is not defined"),
        ("public <x> = a;\n<x> = b;", "line 2: the rule <x> is already defined"),
        ("public <x> = b |\n<x> a;", "line 2: <x> is used inside itself"),
        ("public <x> = /2/ a | b;", "each of them needs one"),
        ("public <x> = /-1/ a | /2/ b;", "the weight /-1/"),
        ("public <x> = /1e999/ a | /2/ b;", "the weight /1e999/"),
        ("public <x> = /0/ a | /0/ b;", "above zero"),
        ("public <x> = km/h;", "needs double quotes"),
        ("public <x> = a {tag;\n<y> = b {c};", "line 1: this tag is never closed"),
        ('public <x> = "a;', "quotation is never closed"),
        ("public <x> = a; /* b", "comment is never closed"),
        ("public <x> = a {=b};", "needs a name"),
        ("public <x> = heading\n(0..360);", "line 2: `0..360` .* write <NUMBER:0-360>"),
        ("public <x> = set -1.5 ... 1.5 volts;", "write <NUMBER:-1.5-1.5>"),
        ("public <x> = channel [0-9];", "write <NUMBER:0-9>"),
        ("public <x> = heading <number>;", "not defined; the built-in rules are"),
        ("public <x> = a\n<NUMBER>;", "line 2: <NUMBER> needs a range"),
        ("public <x> = <NUMBER:9-1>;", "lower bound first"),
        ("public <x> = <NUMBER:0-9999999999.999>;", "more than 12 digits"),
        ("public <x> = <DIGITS:0>;", "needs a count"),
        ("public <x> = <LETTERS:3-2>;", "needs a count"),
        ("public <x> = <ANY:2>;", "takes no argument"),
        ("public <x> = a <x>;", "accepts no words"),
        ("public <x> = <NULL> | <VOID> a;", "accepts no words"),
    ],
)
def test_errors_name_the_line_and_the_cause(rules, message):
    with pytest.raises(GrammarError, match=message):
        parse_jsgf(rules)


def chained(body, count):
    rules = "".join(f"<r{i}> = {body.replace('#', f'<r{i + 1}>')};" for i in range(count))
    return f"public {rules} <r{count}> = a;"


OVERSIZED = {
    "characters": lambda: "public <x> = a;" + " " * 1_000_000,
    "symbols": lambda: "public <x> = " + "a|" * 400_000 + "a;",
    "brackets nest": lambda: "public <x> = " + "(" * 100_000,
    "operators deeper": lambda: "public <x> = a" + "*" * 100_000 + ";",
    "nests rules": lambda: chained("#", 5000),
    "words and operators": lambda: chained("# #", 60),
    "expands past": lambda: "public <x> = " + "|".join(f"<NUMBER:{i}-87654321>" for i in range(9000)) + ";",
    "arcs": lambda: "public <x> = " + "".join(f"[w{i}]" for i in range(5000)) + ";",
}


@pytest.mark.parametrize("cause", OVERSIZED)
def test_limits(cause):
    with pytest.raises(LimitError, match=cause):
        parse_jsgf(OVERSIZED[cause]())


def test_damaged_grammars_give_a_sound_graph_or_a_clear_error():
    rng, outcomes = random.Random(0), set()
    pieces = [*'()[]{}<>|*+;=/"\\ \n\r\x1c\ud800é', "<lamp>", "<dim>", "<NULL>", "<VOID>", "/2/", "/*", "{t}", "public"]
    for _ in range(3000):
        text = LIGHTS
        for _ in range(rng.randint(1, 3)):
            cut = rng.randrange(len(text))
            text = text[:cut] + rng.choice(pieces) + text[cut + rng.choice([0, 0, 1, 9]) :]
        try:
            grammar = parse_jsgf(text)
        except StentorError as error:
            outcomes.add(error.code)
        else:
            assert_trimmed(grammar.graph)
            grammar.meaning(["dim", "to", "one"])
            outcomes.add("graph")
    assert outcomes == {"graph", "bad_grammar"}
