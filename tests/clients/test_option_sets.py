import shutil
from pathlib import Path

import pytest


@pytest.fixture
def put(stentor, data, word_model_path):
    (data / "models").mkdir(parents=True)
    shutil.copy(word_model_path, data / "models" / "words")
    return lambda name, *flags: stentor("option-sets", "put", name, "--model", "words", *flags)


def test_a_set_is_stored_used_under_other_flags_and_deleted(stentor, put, wav):
    Path("g.jsgf").write_text("public <turn> = left {way};")
    assert put("ways", "--grammar", "g.jsgf", "--no-stress").status == 0
    put("ways", "--phrases", "go").fails_with("add --force")
    assert [each["name"] for each in stentor("option-sets", "list", "--json").json[0]] == ["ways"]
    assert "ways" in stentor("option-sets", "list").out

    def heard(*flags):
        return stentor("recognize", wav("a.wav", "left"), "--option-set", "ways", "--json", *flags)

    (stored,), (changed,) = (ran.json[0]["utterances"] for ran in (heard(), heard("--stress", "--phrases", "left")))
    assert (stored["intent"], stored["stress"]) == ("turn", None)
    assert (changed["text"], "intent" in changed, changed["stress"]["style"]) == ("left", False, "neutral")
    assert stentor("option-sets", "delete", "ways").status == 0
    heard().fails_with("no option set is stored as 'ways'")


def test_only_the_flags_that_were_given_are_stored(stentor, put):
    flags = ["--keywords", "go", "--keyword-confidence", "stop=0.4", "--wake", "left", "--wake-seconds", "2"]
    assert put("all", *flags, "--fillers", "", "--endpoint", "complete=0.5,longest=10", "--no-alert").status == 0
    assert stentor("option-sets", "get", "all").json == [
        {
            "model": "words",
            "keywords": {"go": None, "stop": 0.4},
            "wake": ["left"],
            "wake_seconds": 2,
            "fillers": [],
            "endpoint": {"complete": 0.5, "longest": 10},
            "alert": None,
        }
    ]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--endpoint", "0.5"], "--endpoint takes NAME=SECONDS"),
        (["--endpoint", "quick=1"], "options.endpoint.quick: unknown field"),
        (["--keyword-confidence", "stop=high"], "options.keywords"),
        (["--phrases", "zebra"], "not trained on 'zebra'"),
    ],
)
def test_mistakes_store_nothing(stentor, put, flags, cause):
    put("bad", *flags).fails_with(cause)
    assert stentor("option-sets", "list", "--json").json == [[]]


def test_naming_a_set_creates_no_data_folder(stentor, wav, data):
    stentor("recognize", wav("a.wav", "left"), "--option-set", "ways").fails_with("no option set is stored in")
    assert not data.exists()
