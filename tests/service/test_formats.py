"""Each format is read back by a reader that is not ours."""

import copy
import csv
import html
import io
import json
from pathlib import Path

import av
import numpy as np
import pytest
import srt
import webvtt
from PIL import Image
from praatio import textgrid

from stentor.engine import Audio, Recognizer
from stentor.engine.summary import summary_of
from stentor.models.data.synthetic import say
from stentor.service import formats
from stentor.service.formats import FORMATS, FormatError, render
from stentor.service.formats.plot_labels import LETTERS_ACROSS, labels_of

CHECKOUT = Path(__file__).parents[2]
AWKWARD = '<b>"Zoë" & --> {\\an8} $\\x$'


@pytest.fixture(scope="module")
def voices():
    return [say(text, style, take=1, pause=0.8).samples for text, style in [("left go", "neutral"), ("stop", "angry")]]


@pytest.fixture(scope="module")
def heard(word_model, voices):
    recognizer = Recognizer(word_model, trace=True, alert={"seconds": 0.1})
    result = recognizer.recognize(Audio(np.concatenate(voices), 8000))
    assert [utterance["text"] for utterance in result["utterances"]] == ["left go", "stop"]
    assert result["alerts"]
    return result


@pytest.fixture
def result(heard):
    result = copy.deepcopy(heard)
    result["utterances"][0]["speaker"] = {"name": "ada", "confidence": 0.9, "ranking": []}
    result["utterances"][1]["speaker"] = {"name": AWKWARD, "confidence": 0.8, "ranking": []}
    return result


def rows_of(written):
    return list(csv.DictReader(io.StringIO(written.decode("utf-8-sig"), newline="")))


def grid_of(result, folder):
    (folder / "a.TextGrid").write_bytes(render(result, "textgrid"))
    return textgrid.openTextgrid(str(folder / "a.TextGrid"), includeEmptyIntervals=True, reportingMode="error")


def labels(tier):
    return [entry.label for entry in tier.entries if entry.label]


def test_json_lines_hold_each_utterance_whole(result):
    lines = render(result, "jsonl", "a.wav").splitlines()
    assert [json.loads(line) for line in lines] == [{"file": "a.wav", **each} for each in result["utterances"]]


def test_csv_tables_join_under_one_header(result):
    rows = rows_of(render(result, "csv", "a.wav") + render(result, "csv", "b\udcff.wav", continued=True))
    assert [(row["file"], row["text"], row["speaker"], row["style"]) for row in rows[1:3]] == [
        ("a.wav", "stop", AWKWARD, "angry"),
        ("b?.wav", "left go", "ada", "neutral"),
    ]
    assert float(rows[1]["p_angry"]) == result["utterances"][1]["stress"]["scores"]["angry"]
    assert float(rows[1]["start"]) == result["utterances"][1]["start"]


@pytest.mark.parametrize(
    "text", ["=1+1", " =A1", "+1", "-go", "@SUM(A1)", "\tgo", "007", "1/2", "1e5", "5 pm", "March 1", "TRUE", "'tis"]
)
def test_csv_guards_what_a_spreadsheet_would_change(result, text):
    result["utterances"][0]["text"] = result["utterances"][0]["speaker"]["name"] = text
    row = rows_of(render(result, "csv", text))[0]
    assert row["file"] == row["text"] == row["speaker"] == f"'{text}"


@pytest.mark.parametrize("text", ["gate 12", "may", "./001.wav", "a;=b", 'say "a,b"\nnow', "左"])
def test_csv_leaves_other_text_alone(result, text):
    result["utterances"][0]["text"] = text
    assert rows_of(render(result, "csv"))[0]["text"] == text


def test_webvtt_names_voices_and_escapes_markup(result):
    result["utterances"][1] |= {"text": "a\n\nb <i>", "start": 3723.004, "end": 3724.5}
    first, second = webvtt.from_string(render(result, "vtt").decode())
    assert (first.voice, first.text) == ("ada", "[neutral] left go")
    assert (html.unescape(second.voice), html.unescape(second.text)) == (AWKWARD, "[angry] a b <i>")
    assert (second.start, second.end) == ("01:02:03.004", "01:02:04.500")


def test_srt_carries_no_markup(result):
    first, second = srt.parse(render(result, "srt").decode())
    assert (first.index, first.content) == (1, "[ada, neutral] left go")
    assert second.content.endswith("angry] stop")
    assert not set(second.content) & set("<>{}")


@pytest.mark.parametrize("name", ["vtt", "srt"])
def test_ffmpeg_reads_the_cues_at_their_times(result, name):
    with av.open(io.BytesIO(render(result, name))) as container:
        cues = [(cue.pts / 1000, (cue.pts + cue.duration) / 1000) for cue in container.demux() if cue.size]
    assert cues == [(each["start"], each["end"]) for each in result["utterances"]]


def test_captions_are_plain_without_stress_and_speakers(heard):
    plain = [each | {"stress": None} for each in heard["utterances"]]
    plain[0] |= {"text": ""}
    (cue,) = srt.parse(render(heard | {"utterances": plain}, "srt").decode())
    assert (cue.index, cue.content) == (1, "stop")


def test_textgrid_tiers_tile_the_file(result, tmp_path):
    grid = grid_of(result, tmp_path)
    assert grid.tierNames == ("utterances", "words", "speaker", "style", "level", "path", "alerts")
    assert labels(grid.getTier("words")) == ["left", "go", "stop"]
    assert labels(grid.getTier("speaker")) == ["ada", AWKWARD]
    assert labels(grid.getTier("alerts")) == [alert["state"] for alert in result["alerts"]]
    for tier in grid.tiers[:-1]:
        assert [0, *(entry.end for entry in tier.entries)] == [*(e.start for e in tier.entries), result["duration"]]
    angry = sum(entry.end - entry.start for entry in grid.getTier("path").entries if entry.label == "angry")
    assert angry == pytest.approx(result["trace"]["path"].count(result["styles"].index("angry")) * result["frame_step"])


def test_tracks_heard_apart_stay_apart(word_model, voices, tmp_path):
    stereo = np.column_stack([np.resize(voice, len(voices[0])) for voice in voices])
    result = Recognizer(word_model, tracks="split", trace=True).recognize(Audio(stereo, 8000))
    grid = grid_of(result, tmp_path)
    assert labels(grid.getTier("track 0 utterances")) == ["left go"]
    assert labels(grid.getTier("track 1 utterances"))[0] == "stop"
    assert {row["track"] for row in rows_of(render(result, "csv"))} == {"0", "1"}
    assert Image.open(io.BytesIO(render(result, "png"))).height > 1000


def test_the_plot_shows_each_style_where_it_was_spoken(result):
    pixels = np.asarray(Image.open(io.BytesIO(render(result, "png", AWKWARD))).convert("RGB"), int)
    red, _, blue = pixels.transpose(2, 0, 1)
    neutral, angry = np.nonzero(blue - red > 80), np.nonzero(red - blue > 120)
    assert np.median(neutral[1]) < pixels.shape[1] / 2 < np.median(angry[1])
    assert np.median(neutral[0]) < np.median(angry[0])


def test_the_plot_names_every_utterance_of_a_busy_half_minute_in_full(result):
    text = "speedbird four two seven turn left heading two seven zero and climb to flight level three one zero"
    busy = [result["utterances"][0] | {"start": start, "text": text} for start in range(0, 30, 2)]
    labels = labels_of(busy, 30)
    assert [" ".join(label.lines) for label in labels] == [f"ada: {text}"] * 15
    letters = [
        (label.line + down, round(label.left * LETTERS_ACROSS / 30) + across)
        for label in labels
        for down, line in enumerate(label.lines)
        for across in range(len(line))
    ]
    assert len(set(letters)) == len(letters)
    assert max(across for _, across in letters) < LETTERS_ACROSS


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - {"frames", "alerts", "rttm"}))
def test_silence_no_trace_and_no_stress_are_written_too(word_model, voices, name):
    silence = Recognizer(word_model, trace=True).recognize(Audio(np.zeros(800, np.float32), 8000))
    for options in ({}, {"stress": False}):
        result = Recognizer(word_model, **options).recognize(Audio(voices[0], 8000))
        assert render(result, name) != render(silence, name)


def test_the_table_of_frames_has_times_and_leaves_silence_missing(word_model, voices):
    audio = Audio(np.concatenate(voices), 8000)
    result = Recognizer(word_model, trace=True, prosody=True).recognize(audio)
    rows, trace = rows_of(render(result, "frames")), result["trace"]
    assert [float(row["time"]) for row in rows] == pytest.approx(np.arange(len(trace["path"])) * 0.01)
    assert [row["level"] and float(row["level"]) for row in rows] == [
        level if channel >= 0 else "" for channel, level in zip(trace["path"], trace["level"], strict=True)
    ]
    assert {value for name, value in rows[0].items() if name != "time"} == {""}
    for number, utterance in enumerate(result["utterances"]):
        pitches = [float(row["pitch"]) for row in rows if row["pitch"] and row["utterance"] == str(number)]
        assert np.median(pitches) == pytest.approx(utterance["prosody"]["pitch"], rel=0.02)
    with pytest.raises(FormatError, match="needs the trace"):
        render(Recognizer(word_model).recognize(audio), "frames")


def test_alerts_are_paired_by_voice_and_summaries_have_a_row_for_each_voice(result):
    alerts = [("raised", 0, 1), ("raised", 1, 2), ("cleared", 0, 3)]
    result["alerts"] = [{"state": s, "voice": v, "time": t, "level": 0.9, "text": "=1+1"} for s, v, t in alerts]
    assert [
        (row["voice"], row["raised"], row["cleared"], row["text"]) for row in rows_of(render(result, "alerts"))
    ] == [
        ("0", "1", "3", "'=1+1"),
        ("1", "2", "", "'=1+1"),
    ]
    for voice, utterance in enumerate(result["utterances"]):
        utterance["voice"] = voice
    result["summary"] = summary_of(result["utterances"], result["alerts"])
    rows = rows_of(render(result, "summary"))
    assert [(row["voice"], row["speaker"], row["alerts"], row["top_text"]) for row in rows] == [
        ("", "", "2", "stop"),
        ("0", "ada", "1", "left go"),
        ("1", AWKWARD, "1", "stop"),
    ]


def test_a_plot_without_its_extra_says_what_to_install(result, monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda _: None)
    with pytest.raises(FormatError, match="`plot` extra"):
        render(result, "png")


def test_the_service_writes_the_same_bytes(server, result):
    listed = server.http.get("/v1/formats").json()["formats"]
    assert [(each["name"], each["unavailable"]) for each in listed] == [(name, None) for name in FORMATS]
    for name, about in FORMATS.items():
        reply = server.http.post(f"/v1/formats/{name}", json=result, params={"file": "a.wav"})
        assert reply.headers["content-type"].startswith(about.media_type)
        assert reply.content == render(result, name, "a.wav")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"utterances": [{}] * 10_000}, "result.utterances.0.start"),
        ({"duration": float("nan")}, "every time"),
        ({"styles": ["one"]}, "each frame"),
        ({"styles": ["one"] * 65}, "64 styles"),
    ],
)
def test_a_damaged_result_is_refused_by_name(server, result, change, cause):
    reply = server.http.post("/v1/formats/png", content=json.dumps(result | change))
    assert reply.status_code == 422
    assert cause in reply.json()["message"]


def test_voices_are_in_every_format(result, tmp_path):
    first, second = result["utterances"]
    first |= {"voice": 0, "speaker": None}
    second |= {"voice": 1}
    assert [row["voice"] for row in rows_of(render(result, "csv"))] == ["0", "1"]
    assert labels(grid_of(result, tmp_path).getTier("voice")) == ["0", "1"]
    assert next(srt.parse(render(result, "srt").decode())).content == "[voice 0, neutral] left go"
    lines = [line.split() for line in render(result, "rttm", "calls/a b.wav").decode().splitlines()]
    assert [(len(f), f[1], float(f[3]), f[7]) for f in lines] == [
        (10, "a_b", first["start"], "voice_0"),
        (10, "a_b", second["start"], "_".join(AWKWARD.split())),
    ]
    assert float(lines[0][4]) == pytest.approx(first["end"] - first["start"])


def test_intents_and_values_have_columns_and_a_tier(result, tmp_path):
    result["utterances"][1] |= {"intent": "turn", "values": {"heading": 270, "code": "007"}}
    rows = rows_of(render(result, "csv"))
    assert [row["intent"] for row in rows] == ["", "turn"]
    assert json.loads(rows[1]["values"]) == {"heading": 270, "code": "007"}
    assert labels(grid_of(result, tmp_path).getTier("intent")) == ["turn"]
