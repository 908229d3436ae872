"""Transcripts through each of the server's interfaces, on the bundled synthetic samples."""

import asyncio
import base64
import csv
import io
import json
import re
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import openai
import pytest
import soundfile
import srt
import webvtt
from praatio import textgrid

from stentor.clients.cli import run
from stentor.clients.remote import Client
from stentor.engine import Options
from stentor.engine.audio.files import read_audio
from stentor.service.live.scheduler import TRANSCRIPT_THREADS, Scheduler
from stentor.service.recognizer_cache import RecognizerCache
from stentor.service.settings import Settings

SAMPLES = Path(__file__).parents[2] / "clients" / "samples"
SAID = "return home"
ASKED = {"model": "en", "transcribe": True}


def encoded(*names, rate=8000, **how):
    file = io.BytesIO()
    clips = [np.pad(read_audio(SAMPLES / f"{name}.opus", rate), rate // 2) for name in names]
    soundfile.write(file, np.concatenate(clips), rate, **{"format": "WAV", "subtype": "PCM_16"} | how)
    return file.getvalue()


def speech(**how):
    return encoded("commands/ljspeech-return-home", **how)


def plain(text):
    return " ".join(re.findall(r"[a-z']+", text.lower()))


def transcripts(events):
    return [plain(event["transcript"]) for event in events if event.get("type", "final") == "final"]


@pytest.fixture
def create(server):
    http = openai.DefaultHttpxClient(trust_env=False)
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="x", http_client=http, _strict_response_validation=True)
    return lambda audio=None, model="en", **fields: client.audio.transcriptions.create(
        file=("call.wav", audio or speech()), model=model, **fields
    )


def test_requests_jobs_streams_and_the_command_line_agree(server, kit, tmp_path, capsys):
    (path := tmp_path / "call.wav").write_bytes(speech())
    with Client(server.url) as client:
        result = client.recognize(path, **ASKED)
        assert transcripts(result["utterances"]) == transcripts(client.stream_file(path, **ASKED)) == [SAID]
    job = server.http.post("/v1/jobs", files={"files": speech()}, data={"options": json.dumps(ASKED)}).json()
    kit.wait_until(lambda: server.http.get(f"/v1/jobs/{job['id']}").json()["status"] == "done")
    assert server.http.get(f"/v1/jobs/{job['id']}/results").json()["results"][0]["result"] == result
    assert run(["recognize", str(path), "--transcribe", "--data", str(tmp_path)]) == 0
    assert result["utterances"][0]["transcript"] in capsys.readouterr().out


def test_every_export_has_the_transcript(server, tmp_path):
    result = server.recognize(speech(), **ASKED).json()
    said = result["utterances"][0]["transcript"]

    def export(name):
        return server.http.post(f"/v1/formats/{name}", json=result).raise_for_status().content.decode("utf-8-sig")

    assert json.loads(export("jsonl")) == result["utterances"][0]
    assert [row["transcript"] for row in csv.DictReader(io.StringIO(export("csv")))] == [said]
    assert next(srt.parse(export("srt"))).content.endswith(said)
    assert webvtt.from_buffer(io.StringIO(export("vtt")))[0].text.endswith(said)
    (path := tmp_path / "call.TextGrid").write_text(export("textgrid"))
    grid = textgrid.openTextgrid(path, includeEmptyIntervals=False)
    assert [entry.label for entry in grid.getTier("transcript words").entries] == said.split()


def test_en_light_refuses_by_name(server):
    refusal = server.recognize(speech(), model="en-light", transcribe=True)
    assert (refusal.status_code, "`en-light`" in refusal.json()["message"]) == (422, True)
    assert [server.http.get(f"/v1/models/{name}").json()["transcribes"] for name in ("en", "en-light")] == [True, False]


def test_an_openai_client_that_gives_no_phrases_gets_the_transcript(create):
    answer = create(response_format="verbose_json", timestamp_granularities=["word"])
    assert plain(answer.text) == plain(answer.segments[0].text) == SAID
    assert [plain(word.word) for word in answer.words] == SAID.split()
    assert answer.segments[0].avg_logprob > -1  # Whisper's usual filter
    assert plain(list(create(stream=True))[-1].text) == SAID
    for options in ({"phrases": ["turn left"]}, {"transcribe": False}, {"model": "en-light"}):
        assert create(model=options.get("model", "en"), extra_body={"options": json.dumps(options)}).text == ""


def test_diarized_json_tells_strangers_apart(create):
    answer = create(encoded("enrol-john", "enrol-ljspeech", rate=16000), response_format="diarized_json")
    assert list(dict.fromkeys(segment.speaker for segment in answer.segments)) == ["A", "B"]
    assert all(segment.text for segment in answer.segments)


@pytest.mark.parametrize(("query", "text"), [("", SAID), ("&transcribe=false", ""), ("&phrases=turn%20left", "")])
def test_a_vosk_client_that_gives_no_phrases_gets_plain_words(server, kit, query, text):
    with server.connect(f"/?model=en{query}") as socket:
        socket.send(speech(format="RAW"))
        socket.send('{"eof": 1}')
        replies = kit.rest_of(socket)
    assert "".join(reply.get("text", "") for reply in replies) == text
    assert [word["word"] for reply in replies for word in reply.get("result", [])] == text.split()


def test_twilio_s_words_are_on_the_call_s_clock(server):
    sound = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
    start = {"callSid": "CA7", "streamSid": "MZ7", "tracks": ["inbound"], "mediaFormat": sound}
    start["customParameters"] = {"model": "en", "transcribe": "true"}
    payload = base64.b64encode(speech(format="RAW", subtype="ULAW")).decode()
    with server.connect("/v1/twilio/events") as subscriber, server.connect("/v1/twilio") as twilio:
        subscriber.send('{"type": "subscribe", "call_sid": "CA7"}')
        subscriber.recv(60)
        media = {"track": "inbound", "timestamp": "60000", "payload": payload}
        for event, body in [("start", start), ("media", media), ("stop", {})]:
            twilio.send(json.dumps({"event": event, event: body}))
        final = next(event for event in map(json.loads, subscriber) if event["type"] in ("final", "stopped"))
    assert transcripts([final]) == [SAID]
    assert all(60 < word["start"] < word["end"] < 63 for word in final["transcript_words"])


def test_transcription_has_its_own_limit(server, kit):
    def configure(socket, transcribe):
        socket.send(json.dumps({"type": "configure", "options": {"transcribe": transcribe}}))
        return json.loads(socket.recv(60))

    kit.wait_until(lambda: server.metric("stentor_transcriptions") == 0)
    with ExitStack() as stack:
        first, *_ = [stack.enter_context(server.stream(**ASKED)) for _ in range(Settings().max_transcriptions)]
        with server.connect() as refused:
            refused.send(json.dumps({"type": "start", "options": ASKED}))
            assert (kit.rest_of(refused)[0]["code"], refused.close_code) == ("busy", 1013)
        other = stack.enter_context(server.stream(model="en"))
        assert configure(other, True)["code"] == "busy"
        assert configure(first, False)["type"] == configure(other, True)["type"] == "configured"
        assert transcripts(server.recognize(speech(), **ASKED).json()["utterances"]) == [SAID]
    kit.wait_until(lambda: server.metric("stentor_transcriptions") == 0)


def test_second_passes_do_not_wait_behind_transcripts():
    async def scene():
        scheduler, release = Scheduler(Settings()), threading.Event()
        stuck = [scheduler.transcript(lambda: release.wait(60)) for _ in range(4 * TRANSCRIPT_THREADS)]
        waiting = asyncio.gather(*stuck)
        await asyncio.sleep(0)
        await scheduler.second_pass(release.set)
        return await waiting

    assert all(asyncio.run(scene()))


def test_without_the_download_other_products_clients_keep_the_commands(tmp_path, monkeypatch):
    with RecognizerCache(Settings(data=tmp_path)) as cache:
        cache.models.get()
        monkeypatch.setenv("STENTOR_PRETRAINED", str(tmp_path))
        options, (warning,) = cache.for_dictation(Options())
    assert (options, "stentor fetch" in warning) == (Options(), True)
