"""`en` and `en-light` on a real server."""

import asyncio
import json
import threading

import numpy as np

from stentor.clients import SAMPLES
from stentor.engine import Options, Recognizer
from stentor.engine.audio.files import read_audio
from stentor.engine.neural.encoder import Encoder
from stentor.models import load
from stentor.service.live.call import Call
from stentor.service.live.scheduler import Scheduler
from stentor.service.settings import Settings

CLIP = SAMPLES / "commands" / "john-hold-position.opus"
PCM = (np.pad(read_audio(CLIP, 8000), 8000) * 32767).astype("<i2").tobytes()


def test_a_stream_and_a_file_get_the_librarys_results_with_either_model(server):
    for name in ("en", "en-light"):
        stream = Recognizer(load(name), keywords=["position"], trace=False).stream(8000)
        expected = [event for event in stream.feed(PCM) + stream.finish() if event["type"] in ("keyword", "final")]
        events = server.hear(PCM[:9001], PCM[9001:], model=name, keywords=["position"], trace=False)
        assert [event for event in events if event["type"] in ("keyword", "final")] == expected
        assert [event["type"] for event in expected] == ["keyword", "final"]


def test_a_server_without_the_encoder_says_so_in_its_log_and_to_every_client(launch, tmp_path):
    fallen = launch(model="en", pretrained=tmp_path).ready()
    with fallen.connect() as websocket:
        websocket.send('{"type": "start"}')
        (warning,) = json.loads(websocket.recv(60))["warnings"]
    assert "stentor fetch" in warning
    assert fallen.recognize(CLIP.read_bytes()).json()["warnings"] == [warning]
    assert warning in [record["message"] for record in fallen.records()]
    assert fallen.recognize(CLIP.read_bytes(), model="en-light").json()["warnings"] == []


def test_the_encoder_never_runs_on_the_event_loop(monkeypatch):
    threads, states = [], Encoder.states
    monkeypatch.setattr(Encoder, "states", lambda *given: threads.append(threading.current_thread()) or states(*given))

    class Unchanging:
        roster_revision = 0

    async def call():
        options = Options(keywords=["position"])
        recognizer = Recognizer(load("en"), options)
        live = Call(Unchanging(), Scheduler(Settings()), options, recognizer, 0, 8000, "pcm_s16le", lambda _: None)
        await live.feed(PCM)
        await live.finish()

    asyncio.run(call())
    assert threads
    assert threading.main_thread() not in threads
