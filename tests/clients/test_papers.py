import json
import re
from pathlib import Path

import pytest
import soundfile

from stentor.models import read_manifest


@pytest.fixture
def corpus(stentor, wav):
    for speaker in ("ada", "ben", "cy"):
        for style in ("neutral", "angry"):
            for word in ("left", "go"):
                wav(f"corpus/{speaker}/{style}/{word}/1.wav", f"{word} {word}", style=style, speaker=speaker, pause=0.1)
    assert "12 rows, 4 of them for testing" in stentor("import", "folders", "corpus", "--out", "all.jsonl").out
    return "all.jsonl"


def test_an_imported_corpus_trains_a_stress_directed_model(stentor, corpus):
    stentor("import", "folders", "corpus", "--out", corpus).fails_with("is there already")
    method = "--method", "stress-directed", "--classifier", "tri-partition", "--features", "teager"
    assert stentor("train", corpus, "--out", "model", *method).status == 0
    (report,) = stentor("evaluate", corpus, "--model", "model", "--json").json
    assert (report["word_accuracy"], report["stress_accuracy"]) == (1, 1)


def test_the_report_has_every_table_with_its_plot(stentor, corpus):
    rows = [json.loads(line) for line in Path(corpus).read_text().splitlines()]
    sexes = {"ada": "female", "ben": "male", "cy": "female"}
    marked = [{**row, "sex": sexes[row["speaker"]], "style": row["style"].replace("angry", "a|$_$")} for row in rows]
    Path(corpus).write_text("\n".join(map(json.dumps, marked)))
    assert "Wrote report/report.md" in stentor("reproduce", corpus, "--styles", "neutral,a|$_$").out

    tables = {table["key"]: table for table in json.loads(Path("report/results.json").read_text())["tables"]}
    report = Path("report/report.md").read_text()
    assert len(tables) == 10
    assert not re.search(r"\| (holds|reversed)|\d to ", report)
    assert "| too few speakers |" in report
    for key in [*tables, "1999-figure-2"]:
        assert f"({key}.png)" in report
        assert Path(f"report/{key}.png").read_bytes().startswith(b"\x89PNG")
    n_channel = tables["1999-table-2"]["lines"][-1]
    assert (n_channel["cells"]["all"]["value"], n_channel["paper"]["all"]) == (100, 94.41)
    assert r"| a\|\$\_\$ |" in report
    stentor("reproduce", corpus).fails_with("is not empty")


def test_a_corpus_that_cannot_give_the_tables_is_refused_at_once(stentor, corpus):
    stentor("reproduce", corpus).fails_with("no train row has the style 'fearful'")
    stentor("reproduce", corpus, "--styles", "neutral").fails_with("two or more different styles")
    Path(corpus).write_text(Path(corpus).read_text().replace('"cy"', '"ada"'))
    stentor("reproduce", corpus, "--styles", "neutral,angry").fails_with("'ada' is in both training and test")


def test_cut_words_are_heard_as_themselves(stentor, speech):
    rows = [row for row in read_manifest(speech / "crema.jsonl") if row.speaker == "1001" and row.style == "neutral"]
    Path("all.jsonl").write_text("\n".join(json.dumps({"audio": str(row.audio), "text": row.text}) for row in rows))
    assert "of 37 words, with model-labelled boundaries" in stentor("cut", "all.jsonl", "--out", "words").out
    assert all(0.05 < soundfile.info(row.audio).duration < 1.2 for row in read_manifest("words/words.jsonl"))
    (report,) = stentor("evaluate", "words/words.jsonl", "--json").json
    assert report["word_accuracy"] > 0.6


def test_a_failed_cut_leaves_nothing(stentor):
    Path("all.csv").write_text("audio,text\nmissing.wav,turn left\n")
    ran = stentor("cut", "all.csv", "--out", "words")
    assert ran.status == 1
    assert "line 2" in ran.err
    assert not Path("words").exists()
