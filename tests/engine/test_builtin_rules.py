import random
from collections import defaultdict

import pytest

from stentor.engine.errors import GrammarError
from stentor.engine.grammar.jsgf import parse_jsgf
from stentor.engine.grammar.spoken_numbers import readings
from stentor.engine.grammar.word_graph import ANY_WORDS
from stentor.engine.text import normalization, numerals


def reader(expression, **more):
    grammar = parse_jsgf(f"public <x> = ({expression}) {{v}};", **more)
    return lambda text: grammar.meaning(text.split()).values.get("v")


def paths(state, words=(), total=0):
    if state.is_final:
        yield " ".join(words), -total if words[0] in ("minus", "negative") else total
    for word, worth, target in state.arcs:
        yield from paths(target, (*words, word), total + worth)


@pytest.mark.parametrize(
    ("rule", "value", "texts"),
    [
        (
            "NUMBER:0-360",
            270,
            "two seventy, two seven zero, two seven oh, two hundred and seventy, two hundred seventy",
        ),
        ("NUMBER:0-360", 90, "ninety, zero niner zero, oh nine oh, zero ninety, nine zero"),
        ("NUMBER:0-360", 105, "one oh five, a hundred and five, one hundred five"),
        ("NUMBER:0-360", 0, "zero, zero zero zero"),
        (
            "NUMBER:0-360",
            None,
            "three sixty one, four hundred, three seven zero, minus one, one point five, oh, two and",
        ),
        ("NUMBER:001-360", 27, "zero two seven, twenty seven"),
        ("NUMBER:001-360", None, "two seven, two, zero zero zero"),
        (
            "NUMBER:0-60000",
            11500,
            "eleven thousand five hundred, one one thousand five hundred, one one five zero zero",
        ),
        ("NUMBER:0-60000", 1250, "twelve fifty, twelve hundred and fifty, a thousand two hundred fifty"),
        ("NUMBER:1900-2100", 1905, "nineteen oh five, nineteen hundred and five"),
        ("NUMBER:-40-50", -12, "minus twelve, negative one two"),
        ("NUMBER:-40-50", 41, "forty one, plus forty one"),
        ("NUMBER:-40-50", None, "minus forty one, minus zero"),
        ("NUMBER:-40--10", None, "minus nine, ten, zero"),
        ("NUMBER:-1.00-1.00", -0.25, "minus point two five, minus zero point twenty five, negative oh point two five"),
        ("NUMBER:16-25.5", 21.5, "twenty one point five, twenty one and a half"),
        ("NUMBER:16-25.5", 25.0, "twenty five, twenty five point zero"),
        ("NUMBER:16-25.5", None, "twenty five point six, twenty point two five"),
        ("NUMBER:118.000-136.975", 119.1, "one one niner decimal one, one nineteen point one zero zero"),
        ("NUMBER:118.000-136.975", None, "one three six decimal niner eight, one one seven decimal niner"),
        ("DIGITS:4", "0790", "zero seven niner oh, oh seven nine zero"),
        ("DIGITS:4", None, "one two three, one two three four five"),
        ("DIGITS:2-3", "12", "one two"),
        ("DIGITS", "12345", "one two three four five"),
        ("LETTERS:2", "AZ", "alpha zulu, A. Z, alpha zed"),
        ("LETTERS:2", None, "alpha, x-ray x-ray x-ray"),
    ],
)
def test_readings(rule, value, texts):
    read = reader(f"<{rule}>")
    for text in texts.split(", "):
        assert (read(text), type(read(text))) == (value, type(value)), text


def test_every_reading_has_one_value_and_the_values_are_exactly_the_range():
    rng = random.Random(0)
    ranges = [(0, 360, 0), (-1300, 2400, 0), (-250, 250, 2), (999_990, 1_000_010, 0), (118_000, 118_975, 3)]
    for _ in range(60):
        low = rng.randint(-1, 1) * rng.randrange(10 ** rng.randint(1, 6))
        ranges.append((low, low + rng.randrange(130), rng.randrange(3)))
    for low, high, places in ranges:
        values = defaultdict(set)
        for text, value in paths(readings(low, high, places)):
            values[text].add(value)
        assert {len(found) for found in values.values()} == {1}
        assert set().union(*values.values()) == set(range(low, high + 1))


@pytest.mark.parametrize(("low", "high"), [(0, 360), (1234, 8765), (54_321, 987_654_321_012)])
def test_a_range_holds_the_readings_of_its_typed_numerals_and_no_others(low, high):
    read, rng = reader(f"<NUMBER:{low}-{high}>"), random.Random(0)
    numbers = [*range(1, 400), low, high, high + 1, *(rng.randrange(1, 10 ** rng.randint(3, 12)) for _ in range(400))]
    for number in filter(None, numbers):
        for text in numerals.integer(str(number)):
            assert read(text) == (number if low <= number <= high else None), text


def test_the_graph_grows_with_the_digits_and_not_with_the_range():
    small, large = (len(parse_jsgf(f"public <x> = <NUMBER:0-{top}>;").graph.arcs) for top in (360, 999_999_999))
    assert small < 300
    assert large < 2000


def test_values_beside_other_words():
    grammar = parse_jsgf(
        """public <call> = (speedbird <DIGITS:1-3> [<LETTERS:1>]) {callsign} turn <heading> {heading} [now {when=0}];
        public <pair> = (<NUMBER:0-99> {n})+ stop;
        <heading> = <NUMBER:0-360>;"""
    )
    assert grammar.meaning(["speedbird", "one", "two", "kilo", "turn", "two", "seventy", "now"]) == (
        "call",
        {"callsign": "speedbird one two kilo", "heading": "two seventy", "when": "0"},
        {"callsign": "speedbird 12 K", "heading": 270, "when": "0"},
    )
    assert grammar.meaning(["twenty", "one", "forty", "stop"]).values == {"n": "21 40"}


def test_any_is_one_arc_and_fills_no_slot():
    grammar = parse_jsgf("public <x> = [<ANY>] (play <ANY> {title} loud) {request};")
    assert {arc.word for arc in grammar.graph.arcs} == {ANY_WORDS, "play", "loud"}
    filled = {"request": "play loud"}
    assert grammar.meaning([ANY_WORDS, "play", ANY_WORDS, "loud"]) == ("x", filled, filled)


def test_a_rule_of_the_same_name_wins():
    grammar = parse_jsgf("public <x> = <ANY> <NUMBER:0-9> {n}; <ANY> = some; <NUMBER:0-9> = few;")
    assert [arc.word for arc in grammar.graph.arcs] == ["some", "few"]
    assert grammar.meaning(["some", "few"]).values == {"n": "few"}


def test_built_in_rules_keep_to_the_words_that_a_model_knows():
    knows = {"one", "two"}.__contains__
    read = reader("<NUMBER:0-360>", knows=knows)
    assert (read("two one"), read("twenty one")) == (21, None)
    with pytest.raises(GrammarError, match="not trained on the words that <LETTERS:2> needs"):
        reader("<LETTERS:2>", knows=knows)


@pytest.mark.parametrize("token", ["(0..360)", "<NUMBER:0-360>", "<ANY>"])
def test_a_phrase_with_a_grammars_notation_is_refused(token):
    with pytest.raises(GrammarError, match="belong in a JSGF `grammar`"):
        normalization.wordings(token, ())
