import csv
import json
from itertools import product
from pathlib import Path

import pytest

from stentor.clients import SAMPLES
from stentor.clients.commands.evaluate import _commonest_errors, _matrix
from stentor.clients.terminal import out
from stentor.models import load, read_manifest

STYLES = {"neutral": "neutral", "angry": "[red]loud", "sad": "sad"}


@pytest.fixture
def manifest(wav):
    rows = [
        {
            "audio": wav(f"{speaker}/{word}-{style}.wav", word, style=style, speaker=speaker),
            "text": word,
            "style": STYLES[style],
            "speaker": speaker,
            "split": "test" if speaker == "dee" else "train",
        }
        for speaker, word, style in product(["ada", "ben", "cy", "dee"], ["left", "go"], STYLES)
    ]
    Path("words.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "words.jsonl"


def cells(text):
    return [line.split() for line in text.splitlines()]


def test_train_then_evaluate(stentor, manifest):
    trained = stentor("train", manifest, "--out", "new/model", "--styles", "neutral,[red]loud", "--rate", "16000")
    assert trained.status == 0
    assert "100%" in trained.err
    assert (load("new/model").styles, load("new/model").rate) == (("neutral", "[red]loud"), 16000)

    ran = stentor("evaluate", manifest, "--model", "new/model", "--json")
    (report,) = ran.json
    assert (report["rows"], report["word_accuracy"], report["stress_accuracy"]) == (4, 1, 1)
    assert "sad (2)" in ran.err

    shown = cells(stentor("evaluate", manifest, "--model", "new/model", "--out", "rows.csv").out)
    rows = list(csv.DictReader(Path("rows.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["audio"], row["recognized"], row["recognized_style"], row["correct"]) for row in rows] == [
        (each["audio"], each["text"], each["style"], "1") for each in report["files"]
    ]
    assert (
        [float(row["level"]) > 0.5 for row in rows] == [row["style"] != "neutral" for row in rows] == [False, True] * 2
    )
    stentor("evaluate", manifest, "--model", "new/model", "--out", "rows.csv").fails_with("--force")
    assert ["all", "4", "100.0%", "100.0%", f"{report['separation']:.2f}"] in shown
    assert ["[red]loud", "·", "2", "·"] in shown
    assert ["2", "go", "·", "2", "·"] in shown


def test_a_baseline_has_no_stress_accuracy(stentor, manifest):
    stentor("train", manifest, "--out", "model", "--method", "multi-style", "--speakers", "ada,ben")
    assert ["all", "6", "100.0%", "-"] in [
        row[:4] for row in cells(stentor("evaluate", manifest, "--model", "model").out)
    ]


def test_every_row_has_a_place_in_the_tables(capsys):
    confusion = {"go": {"go": 5, "": 2, "go go": 1, "no go": 3}, "no": {"go": 7}}
    out.print(_matrix("", confusion, numbered=True), _commonest_errors(confusion))
    shown = cells(capsys.readouterr().out)
    assert ["1", "2", "other", "none"] in shown
    assert ["1", "go", "5", "·", "4", "2"] in shown
    assert shown.index(["no", "go", "7"]) < shown.index(["go", "(none)", "2"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.jsonl", "--out", "model"], "missing.jsonl"),
        (["words.jsonl", "--out", "model", "--method", "magic"], "method"),
        (["words.jsonl", "--out", "model", "--styles", "bored"], "'bored'"),
        (["words.jsonl", "--out", "ada"], "is a folder"),
        (["words.jsonl", "--out", "words.jsonl/model"], "cannot be written"),
        (["words.jsonl", "--out", "words.jsonl"], "is the manifest"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_model(stentor, manifest, arguments, cause):
    stentor("train", *arguments).fails_with(cause)
    assert not Path("model").exists()


def test_from_en_gives_new_styles_and_keeps_typed_phrases(stentor):
    rows = [
        {"audio": str(row.audio), "text": row.text, "style": "neutral" if row.speaker == "john" else "bright"}
        for row in read_manifest(SAMPLES / "commands.jsonl")
    ]
    Path("styles.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert stentor("train", "styles.jsonl", "--from", "en", "--out", "model").status == 0
    (result,) = stentor("recognize", rows[0]["audio"], "--model", "model", "--phrases", "turn left,fly", "--json").json
    assert [(heard["text"], heard["stress"]["style"]) for heard in result["utterances"]] == [("turn left", "bright")]


def test_a_file_is_replaced_only_when_asked(stentor, manifest):
    Path("model").write_text("precious")
    for how in ([], ["--from", "en"]):
        stentor("train", manifest, "--out", "model", *how).fails_with("--force")
    stentor("train", manifest, "--out", manifest, "--force").fails_with("is the manifest")
    assert Path("model").read_text() == "precious"
    assert stentor("train", manifest, "--out", "model", "--force", "--method", "neutral").status == 0
    assert load("model").commands == ("left", "go")


def respell(manifest, old, *new):
    """The first rows that have `old` get each of `new` in turn."""
    text = Path(manifest).read_text()
    for spelling in new:
        text = text.replace(f'": "{old}"', f'": {json.dumps(spelling)}', 1)
    Path(manifest).write_text(text)


def test_spellings_of_one_name_train_one_word_or_style(stentor, manifest):
    respell(manifest, "go", "Don\u2019t!", *["don't", "don't", "don\u2019t"] * 4)
    respell(manifest, "neutral", "neutral.")
    assert stentor("train", manifest, "--out", "model").status == 0
    model = load("model")
    assert (model.commands, model.styles) == (("left", "don't"), tuple(STYLES.values()))
    assert model.stressed == ("[red]loud", "sad")
    (report,) = stentor("evaluate", manifest, "--model", "model", "--json").json
    assert (report["word_accuracy"], report["stress_accuracy"]) == (1, 1)
    (result,) = stentor("recognize", "dee/go-sad.wav", "--model", "model", "--phrases", "don\u2019t", "--json").json
    assert [heard["text"] for heard in result["utterances"]] == ["don\u2019t"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("neutral", ["calm"] * 8, "--neutral"),
        ("neutral", ["nuetral"], "line 1: the style 'nuetral'"),
        ("go", ["don't", "dont"], "line 5: 'dont' and \"don't\" differ only"),
        ("go", ["take off", "take-off"], "differ only"),
    ],
)
def test_names_that_would_spoil_the_model_are_refused(stentor, manifest, old, new, cause):
    respell(manifest, old, *new)
    stentor("train", manifest, "--out", "model").fails_with(cause)
    if old == "neutral":
        stentor("train", manifest, "--out", "model", "--from", "en").fails_with(cause)


@pytest.mark.parametrize("how", [["--neutral", "calm"], ["--stressed", "sad"]])
def test_the_calm_style_may_have_any_name(stentor, manifest, how):
    respell(manifest, "neutral", *["calm"] * 8)
    assert stentor("train", manifest, "--out", "model", "--styles", "calm,sad", *how).status == 0
    assert load("model").stressed == ("sad",)
