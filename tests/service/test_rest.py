import io
import shutil

import pytest

from stentor.engine import Recognizer
from stentor.engine.audio.files import read_audio
from stentor.models import read_manifest


def test_a_file_gives_the_librarys_result(server, kit, word_model):
    audio = kit.wav("left go", "angry")
    result = server.recognize(audio, trace=True).json()
    assert result == Recognizer(word_model, trace=True).recognize(io.BytesIO(audio))
    utterance = result["utterances"][0]
    assert (utterance["text"], utterance["stress"]["style"], utterance["speaker"]) == ("left go", "angry", None)


def test_options_may_be_left_out(server, kit):
    reply = server.http.post("/v1/recognize", files={"file": kit.wav("stop")}, headers={"Authorization": "Bearer x"})
    assert reply.json()["utterances"][0]["text"] == "stop"
    assert "trace" not in reply.json()


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("{", 422, "Invalid JSON"),
        ("[]", 422, "object"),
        ('{"phrase": ["go"]}', 422, "options.phrase: unknown field"),
        ('{"phrases": ["sideways"]}', 422, "sideways"),
        ('{"phrases": ["go"], "grammar": "x"}', 422, "not both"),
        ('{"grammar": "#JSGF V1.0; grammar g; public <a> = (go;"}', 422, "line 1"),
        ('{"model": "nope"}', 404, "nope"),
        ('{"model": "../models/words"}', 404, "no model is installed"),
        ('{"speakers": ["nobody"]}', 404, "nobody"),
        ('{"speakers": ["a\\u0000"]}', 422, "control character"),
        ('{"grammar": "%s"}' % ("x" * 2_000_000), 400, "maximum size"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_options_are_named(server, kit, options, status, cause):
    reply = server.http.post("/v1/recognize", files={"file": kit.wav("go")}, data={"options": options})
    assert (reply.status_code, cause in reply.json()["message"]) == (status, True), reply.text


def test_bad_requests_are_named(server, kit):
    audio, post = kit.wav("go"), server.http.post
    for reply, status, cause in [
        (server.recognize(b"not audio" * 100), 422, "not audio"),
        (server.recognize(b""), 422, "file"),
        (post("/v1/recognize"), 422, "file"),
        (post("/v1/recognize", content=audio, headers={"Content-Type": "audio/wav"}), 422, "file"),
        (post("/v1/recognize", files={"file": audio}, data={"phrases": "go"}), 422, "phrases: unknown field"),
        (post("/v1/recognize", files=[("file", audio), ("file", audio)]), 422, "/v1/batch"),
        (post("/v1/recognize", content=b"x", headers={"Content-Type": "multipart/form-data"}), 400, "boundary"),
        (server.http.get("/v1/recognize"), 405, "Not Allowed"),
        (server.http.get("/v1/nothing"), 404, "/v1/nothing"),
    ]:
        assert (reply.status_code, cause in reply.json()["message"]) == (status, True), reply.text


def test_a_batch_carries_on_past_a_bad_file(server, kit):
    files = [("files", ("a.wav", kit.wav("go"))), ("files", ("b.wav", b"junk")), ("files", ("ç.wav", kit.wav("stop")))]
    first, bad, last = server.http.post("/v1/batch", files=files).json()["results"]
    assert (first["name"], first["result"]["utterances"][0]["text"]) == ("a.wav", "go")
    assert bad["error"]["code"] == "bad_audio"
    assert (last["name"], last["result"]["utterances"][0]["text"]) == ("ç.wav", "stop")


def test_models_are_served_as_they_are_installed(server, kit, word_model_path):
    path = server.data / "models" / "later"
    path.write_bytes(b"half a model")
    assert server.recognize(kit.wav("go"), model="later").json()["code"] == "bad_model"
    shutil.copy(word_model_path, path)
    assert server.recognize(kit.wav("go"), model="later").json()["utterances"][0]["text"] == "go"
    assert {"later", "words"} <= set(server.http.get("/v1/models").json()["models"])
    assert "go" in server.http.get("/v1/models/later").json()["commands"]
    path.unlink()
    assert server.recognize(kit.wav("go"), model="later").status_code == 404


def test_the_built_in_model_gives_words_trace_and_speaker_on_real_speech(launch, kit, speech):
    rows = [row for row in read_manifest(speech / "crema.jsonl") if row.split == "train" and row.style == "neutral"]
    names, phrases = sorted({row.speaker for row in rows})[:2], sorted({row.text for row in rows})
    server = launch(model="").ready()
    for name in names:
        probe, *enrolment = (row for row in rows if row.speaker == name)
        files = [("files", row.audio.read_bytes()) for row in enrolment]
        server.http.post(f"/v1/speakers/{name}", files=files).raise_for_status()
    events = server.hear((read_audio(probe.audio, 8000) * 32767).astype("<i2").tobytes(), phrases=phrases)
    (final,) = (event for event in events if event["type"] == "final")
    assert (final["text"], final["speaker"]["ranking"][0]["name"]) == (probe.text, probe.speaker)
    traced = sum(event["end"] - event["start"] for event in events if event["type"] == "trace")
    assert traced == pytest.approx(events[-1]["duration"], abs=0.04)


def test_an_operator_can_turn_stress_off(strict, kit):
    result = strict.recognize(kit.wav("go", "angry"), stress=True, trace=True).json()
    assert (result["styles"], result["utterances"][0]["stress"], "trace" in result) == ([], None, False)
    events = strict.hear('{"type": "configure", "options": {"stress": true}}', kit.pcm("go go go go go", "angry"))
    assert {event["type"] for event in events} == {"configured", "partial", "final", "done"}
    assert {event["stress"] for event in events if event["type"] == "final"} == {None}
