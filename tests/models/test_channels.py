from dataclasses import replace

import pytest

from stentor.engine import Recognizer
from stentor.engine.errors import ManifestError
from stentor.models import evaluate, load, read_manifest, save, train
from stentor.models.data.manifest import by_channel
from stentor.models.data.synthetic import say, synthetic_rows

REGISTERS = {"neutral": "low", "angry": "high", "sad": "low"}


def rows(speakers):
    return [
        replace(row, others={"register": REGISTERS[row.style]}) for row in synthetic_rows(["go"], REGISTERS, speakers)
    ]


def test_any_field_can_be_the_channel(tmp_path):
    save(train(rows(["ada", "ben"]), channel="Register", styles=["neutral", "angry"]), tmp_path / "model")
    model = load(tmp_path / "model")
    assert (model.styles, model.stressed) == (("low", "high"), ())
    report = evaluate(rows(["zed"]), model)
    assert report["stress_confusion"] == {"low": {"low": 1}, "high": {"high": 1}}
    assert report["skipped"] == {"sad": 1}


def test_occupancy_verifies_a_speaker():
    voices = [
        replace(row, speaker={"neutral": "ada", "fearful": "ben"}[row.style])
        for row in synthetic_rows(["go"], ["neutral", "fearful"])
    ]
    (heard,) = Recognizer(train(voices, channel="speaker")).recognize(say("go", "fearful", take=1))["utterances"]
    assert heard["stress"]["occupancy"]["ben"] > 0.9
    assert heard["stress"]["level"] == 0


def test_a_row_without_the_field_is_named(tmp_path):
    (tmp_path / "m.csv").write_text("audio,text,Sex\na.wav,go, female \nb.wav,go,\n")
    first, second = read_manifest(tmp_path / "m.csv")
    assert by_channel([first], "sex")[0].style == "female"
    with pytest.raises(ManifestError, match="line 3: `sex` is the channel"):
        by_channel([first, second], "sex")
    with pytest.raises(ManifestError, match="`text` cannot be the channel"):
        by_channel([first], "text")
