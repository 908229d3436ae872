"""Real speech in awkward files gives one result through the library, the command line and REST."""

import json
from pathlib import Path

import pytest

from stentor.clients.cli import run
from stentor.engine import Recognizer
from stentor.models import load

CASES = Path(__file__).parents[3] / "shared" / "cases"
WORDS = ["left", "right", "stop"]
RAW = {"encoding": "mulaw", "sample_rate": 8000}
# Each word with its start, where that is known; and a part of the warning.
RESULTS = {
    "two-streams.mkv": ({"left": 1.3, "stop": 3.2}, None),
    "late-audio.mkv": ({"left": 5.3}, None),
    "hole.webm": ({"left": 1.3, "stop": 10.2}, None),
    "two-rates.mp3": ({"left": None, "stop": None}, None),
    "cropped.opus": ({"left": None}, None),
    "stale-header.wav": (dict.fromkeys(WORDS), None),
    "bad-last-frame.m4a": ({"left": None}, "from 2.94 s on"),
    "damaged.flac": ({"left": 1.3, "stop": 10.2}, "from 4.39 s to 6.77 s"),
    "cut-short.mp3": ({"left": None, "right": None}, "after 6.0 of its 12.0 seconds"),
    **{f"left.{suffix}": ({"left": None}, None) for suffix in ("gsm", "wma", "mpg", "ts", "ulaw")},
}

pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason="needs the awkward files in ../shared/cases")


@pytest.fixture(scope="module")
def model():
    return load("en")


@pytest.fixture(scope="module")
def post(server):
    return lambda name, **options: server.recognize((CASES / name).read_bytes(), model="en", **options)


@pytest.mark.parametrize("name", RESULTS)
def test_every_interface_gives_the_right_result(name, model, post, tmp_path, capsys):
    (words, warning), raw = RESULTS[name], RAW if name == "left.ulaw" else None
    result = Recognizer(model, phrases=WORDS, raw=raw).recognize(CASES / name)
    assert [utterance["text"] for utterance in result["utterances"]] == list(words)
    for utterance, start in zip(result["utterances"], words.values(), strict=True):
        assert start is None or utterance["start"] == pytest.approx(start, abs=0.5)
    assert [warning in found for found in result["warnings"]] == [True] * bool(warning)
    assert post(name, phrases=WORDS, raw=raw).json() == result

    flags = ["--phrases", ",".join(WORDS), "--data", str(tmp_path), *["--encoding=mulaw", "--rate=8000"] * bool(raw)]
    capsys.readouterr()
    assert run(["recognize", str(CASES / name), "--json", *flags]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out) == {"file": str(CASES / name), **result}
    assert all(f"warning: {CASES / name}: {found}" in err for found in result["warnings"])


def test_each_stream_is_a_track(post):
    utterances = post("two-streams.mkv", phrases=WORDS, tracks="split").json()["utterances"]
    assert [(utterance["text"], utterance["track"]) for utterance in utterances] == [("left", 0), ("stop", 1)]


def test_raw_samples_alone_get_an_error_that_says_what_to_state(post):
    reply = post("left.ulaw")
    assert (reply.status_code, json.dumps(RAW) in reply.json()["message"]) == (422, True)
