"""The worked example in examples/air_traffic."""

import json
import runpy
from itertools import cycle
from pathlib import Path

import pytest

from stentor.engine.grammar.jsgf import parse_jsgf
from stentor.engine.text import normalization, numerals

FOLDER = Path(__file__).parents[1] / "examples" / "air_traffic"
CLIPS = [json.loads(line) for line in (FOLDER / "clips.jsonl").read_text().splitlines()]
AIRCRAFT = {
    "speedbird one": {"airline": "BAW", "flight": "1"},
    "lufthansa zero four niner two": {"airline": "DLH", "flight": "0492"},
    "air france six x-ray zulu": {"airline": "AFR", "flight": "6", "suffix": "XZ"},
    "november oscar papa quebec romeo": {"registration": "NOPQR"},
}


@pytest.fixture(scope="module")
def grammar():
    return parse_jsgf((FOLDER / "controller.jsgf").read_text(), normalization.tokens)


def spelled(digits):
    return numerals.digits(digits)[0].replace("nine", "niner")


def instructions():
    """Every value that each instruction can hold, and those just outside, which mean nothing."""
    for heading in range(370):
        values = {"direction": "right", "heading": heading} if 1 <= heading <= 360 else None
        for said in (spelled(f"{heading:03}"), *(numerals.integer(str(heading)) if heading >= 100 else ())):
            yield f"turn right heading {said}", "turn", values
        yield f"fly heading {spelled(f'{heading % 100:02}')}", "turn", None
    for level in range(40, 460):
        values = {"direction": "climb", "flight_level": level} if 50 <= level <= 450 else None
        yield f"climb to flight level {spelled(f'{level:03}')}", "altitude", values
    for feet in range(500, 18000, 100):
        values = {"direction": "descend", "feet": feet} if 1000 <= feet <= 17000 else None
        yield f"descend and maintain {numerals.amount(str(feet))[0]} feet", "altitude", values
    for knots in range(90, 360):
        values = {"change": "reduce", "knots": knots} if 100 <= knots <= 350 else None
        yield f"reduce speed {spelled(str(knots))} knots", "speed", values
    for kilohertz in range(117_900, 137_100, 5):
        whole, fraction = str(kilohertz)[:3], str(kilohertz)[3:]
        values = {"station": "tower", "megahertz": float(f"{whole}.{fraction}")}
        for digits in {fraction, fraction.rstrip("0") or "0"}:
            said = f"contact tower {spelled(whole)} decimal {spelled(digits)}"
            yield said, "contact", values if 118_000 <= kilohertz <= 136_975 else None
    for code in range(8**4):
        yield f"squawk {spelled(f'{code:04o}')}", "squawk", {"code": f"{code:04o}"}
    for runway in range(40):
        values = {"runway": runway, "side": "L"} if 1 <= runway <= 36 else None
        yield f"runway {spelled(f'{runway:02}')} left cleared to land", "land", values
    yield "go around", "go_around", {}


def test_every_instruction_on_text(grammar):
    for (callsign, aircraft), (said, intent, values) in zip(cycle(AIRCRAFT.items()), instructions()):
        meaning = grammar.meaning(f"{callsign} {said}".split())
        expected = (None, {}) if values is None else (intent, aircraft | values)
        assert (meaning.intent, meaning.values) == expected, said


def test_the_example_hears_its_synthetic_clips(capsys):
    runpy.run_path(str(FOLDER / "listen.py"))["main"]([str(FOLDER / clip["audio"]) for clip in CLIPS])
    expected = [f"{clip['intent']} {clip['values']}" if clip["intent"] else "say again" for clip in CLIPS]
    assert capsys.readouterr().out.splitlines() == expected
