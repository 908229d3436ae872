"""A little of everything that leans on a dependency. CI also runs this at the lowest versions that are declared."""

import importlib
import io
import json
import pkgutil
import subprocess
import sys

import av
import numpy as np
import pytest

from stentor.clients import SAMPLES
from stentor.clients.remote import Client

NEED_EXTRAS = (
    "stentor.models.recipe",
    "stentor.models.papers",
    "stentor.clients.bench",
    "stentor.service.formats.plot",
)
COMMAND = SAMPLES / "commands" / "john-turn-left.opus"


def texts(utterances):
    return [utterance["text"] for utterance in utterances]


@pytest.mark.parametrize("package", ["engine", "models", "service", "clients"])
def test_every_module_imports(package):
    root = importlib.import_module(f"stentor.{package}")
    names = [module.name for module in pkgutil.walk_packages(root.__path__, f"{root.__name__}.")]
    assert names
    for name in names:
        if not name.startswith(NEED_EXTRAS) and not name.endswith(("__main__", "migrations.env")):
            importlib.import_module(name)


def test_the_command_line_recognizes(tmp_path):
    command = ["recognize", COMMAND, "--model", "en-light", "--phrases", "turn left,stop", "--data", tmp_path, "--json"]
    out = subprocess.check_output([sys.executable, "-m", "stentor.clients", *command])
    assert texts(json.loads(out)["utterances"]) == ["turn left"]


def test_surround_sound_is_heard(server, kit):
    file, samples = io.BytesIO(), np.frombuffer(kit.pcm("left"), "<i2")
    with av.open(file, "w", format="ipod") as container:
        track = container.add_stream("aac", rate=16000, layout="7.1")
        frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        frame.sample_rate, frame.pts = 8000, 0
        container.mux([*track.encode(frame), *track.encode(None)])
    assert texts(server.recognize(file.getvalue()).json()["utterances"]) == ["left"]


def test_a_handshake_may_state_an_empty_body(server, kit):
    with server.connect(additional_headers={"Content-Length": "0"}) as websocket:
        for message in ('{"type": "start", "sample_rate": 8000}', kit.pcm("go"), '{"type": "end"}'):
            websocket.send(message)
        assert texts(event for event in kit.rest_of(websocket) if event["type"] == "final") == ["go"]


def test_the_client_streams(server, kit):
    with Client(server.url) as client:
        assert texts(event for event in client.stream_file(kit.wav("stop")) if event["type"] == "final") == ["stop"]


def test_a_job_names_an_enrolled_speaker(nobody, kit):
    nobody.enrol("ada").raise_for_status()
    job = nobody.http.post("/v1/jobs", files={"files": kit.wav("left right go stop")}).headers["Location"]
    kit.wait_until(lambda: nobody.http.get(job).json()["status"] == "done")
    (outcome,) = nobody.http.get(f"{job}/results").json()["results"]
    assert outcome["result"]["utterances"][0]["speaker"]["ranking"][0]["name"] == "ada"
    assert "left right go stop" in nobody.http.post("/v1/formats/srt", json=outcome["result"]).text


def test_the_pages_and_errors_are_served(server):
    assert {server.http.get(path).status_code for path in ("/", "/docs", "/openapi.json", "/metrics", "/readyz")} == {
        200
    }
    assert server.recognize(b"", phrases=[7]).json()["code"] == "bad_options"
