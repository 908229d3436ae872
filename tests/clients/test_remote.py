"""The Python client and `stentor mic --server`, against a real server on loopback."""

import asyncio
import io
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np
import pytest

from stentor.clients.remote import FLUSH, AsyncClient, Client, ServerError
from stentor.engine import Recognizer
from stentor.engine.errors import AudioError, OptionsError
from stentor.models.data.synthetic import say

KEY = "admin-key-0123456789"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def url(tmp_path_factory, word_model_path):
    data, port = tmp_path_factory.mktemp("served"), free_port()
    (data / "models").mkdir()
    shutil.copy(word_model_path, data / "models" / "words")
    settings = {"PORT": port, "DATA": data, "MODEL": "words", "ADMIN_KEYS": KEY, "IDLE_SECONDS": 2}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STENTOR_")}
    environment |= {f"STENTOR_{name}": str(value) for name, value in settings.items()}
    with subprocess.Popen([sys.executable, "-m", "stentor.service"], env=environment) as process:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
        process.kill()


@pytest.fixture
def client(url):
    with Client(url, KEY) as client:
        yield client


def texts(events):
    return [event["text"] for event in events if event["type"] == "final"]


def code_of(call, *arguments, **options):
    with pytest.raises(ServerError) as raised:
        call(*arguments, **options)
    return raised.value.code


def test_a_file_in_any_form_gives_the_library_s_result(client, wav, word_model):
    path = Path(wav("a.wav", "left go", style="angry"))
    expected = Recognizer(word_model, phrases=["left go"]).recognize(path)
    for file in (path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes())):
        assert client.recognize(file, phrases={"left go"}) == expected
    assert texts(client.stream_file(path, phrases=["left go"])) == ["left go"]


def test_many_files_and_jobs(client, wav):
    files = [wav("a.wav", "left"), b"not audio"]
    good, bad = client.recognize_many(files)
    assert (good["name"], good["result"]["utterances"][0]["text"]) == ("a.wav", "left")
    assert bad["error"]["code"] == "bad_audio"
    job = client.submit(files)["id"]
    assert client.results(job) == [good, bad]
    client.delete_job(job)
    assert code_of(client.job, job) == "not_found"


def test_speakers_and_models(client, wav):
    name = "Zoë #1? 100%"
    assert client.enrol(name, wav("a.wav", "left right go stop " * 3))["clips"] == 1
    client.import_speaker("twin", client.export_speaker(name))
    assert {speaker["name"] for speaker in client.speakers()} == {name, "twin"}
    assert code_of(client.delete_speaker, "../jobs") == "bad_request"
    for each in (name, "twin"):
        client.delete_speaker(each)
    assert client.speakers() == []
    assert client.model(client.models()["default"])["sample_rate"] == 8000


def test_a_stream_takes_samples_or_bytes_and_new_options(client):
    left, stop = say("left", pause=1).samples, (say("stop", pause=1).samples * 32767).astype(np.int16)
    with client.stream(8000, phrases=["left"]) as stream:
        assert "angry" in stream.styles
        stream.send(left)
        assert code_of(stream.configure, phrases=["up"]) == "bad_grammar"
        stream.configure(phrases=["stop"])
        stream.send(stop)
        stream.send(stop.tobytes())
        with pytest.raises(AudioError, match=r"-1\.\.1"):
            stream.send(left * 32767)
        stream.end()
        events = list(stream)
    assert (texts(events), events[-1]["type"]) == (["left", "stop", "stop"], "done")


def test_more_than_a_message_may_be_sent_before_anything_is_read(client):
    samples = np.concatenate([np.zeros(6 * 192_000, np.float32), say("go", rate=192_000).samples])
    with client.stream(192_000, "pcm_f32le") as stream:
        stream.send(samples)
        stream.end()
        assert list(stream)[-1]["duration"] == pytest.approx(len(samples) / 192_000, abs=1e-5)


def test_whatever_cuts_a_stream_short_is_raised_after_its_finals(client):
    def broken():
        yield say("left", pause=0.1).samples
        raise OSError("unplugged")

    events = []
    with client.stream(8000) as stream, pytest.raises(OSError, match="unplugged"):
        events.extend(stream.hear(broken()))
    with client.stream(8000) as stream:
        stream.send(say("go", pause=0.1).samples)
        assert code_of(events.extend, stream) == code_of(stream.send, b"") == "idle"
    assert texts(events) == ["left", "go"]


def test_the_async_client_runs_streams_side_by_side(url, wav):
    async def spoken(text):
        for piece in np.array_split(say(text).samples, 7):
            yield piece

    async def hear(client, text):
        async with client.stream(8000) as stream:
            return texts([event async for event in stream.hear(spoken(text))])

    async def run():
        async with AsyncClient(url.replace("http", "ws") + "/v1/stream", KEY) as client:
            assert await asyncio.gather(hear(client, "left"), hear(client, "stop")) == [["left"], ["stop"]]
            assert (await client.recognize(wav("a.wav", "go")))["utterances"][0]["text"] == "go"

    asyncio.run(run())


def test_refusals_have_the_server_s_codes(url, client, wav):
    file = wav("a.wav", "go")
    for caller, options, code in [
        (Client(url), {}, "unauthorized"),
        (Client(url, "wrong"), {}, "unauthorized"),
        (Client(f"127.0.0.1:{free_port()}"), {}, "unreachable"),
        (client, {"nope": 1}, "bad_options"),
    ]:
        assert code_of(caller.recognize, file, **options) == code_of(list, caller.stream_file(file, **options)) == code
    with pytest.raises(OptionsError, match="not a server's address"):
        Client("ftp://127.0.0.1")


def test_the_microphone_from_python_and_from_the_command(url, microphone, stentor_process, monkeypatch):
    monkeypatch.setenv("STENTOR_KEY", KEY)
    seconds = microphone(say("go stop", "angry", pause=1))
    ran = stentor_process("mic", "--server", url, "--phrases", "go stop,left", "--seconds", seconds, "--json")
    assert (ran.status, texts(ran.json)) == (0, ["go stop"])
    assert ran.json[-1]["duration"] == pytest.approx(seconds, abs=1e-3)
    script = f"""
from stentor.clients.remote import Client
events = Client({url!r}).microphone(seconds={seconds})
print(next(event for event in events if event["type"] == "final")["text"])  # and leaves the rest unread
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "go stop\n", "")


def test_importing_the_client_loads_no_engine_library():
    program = "import sys, stentor.clients.remote; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "httpx" in loaded
    assert not loaded & {"numba", "llvmlite", "scipy", "av"}


def test_option_sets(client, wav):
    stored = client.put_option_set("ways", grammar="public <turn> = left {way};")
    assert client.option_set("ways") == stored
    assert [each["name"] for each in client.option_sets()] == ["ways"]
    assert client.recognize(wav("a.wav", "left"), option_set="ways")["utterances"][0]["values"] == {"way": "left"}
    client.delete_option_set("ways")
    assert code_of(client.option_set, "ways") == "not_found"


def test_flush_by_call_and_among_chunks(url, client):
    left, stop = (say(word, pause=0.6).samples[:-4500] for word in ("left", "stop"))
    with client.stream(8000) as stream:
        stream.send(left)
        stream.flush()
        assert texts(takewhile(lambda event: event["type"] != "flushed", stream)) == ["left"]

    async def run():
        async with AsyncClient(url, KEY) as client, client.stream(8000, trace=False, keywords=["stop"]) as stream:
            return [event["type"] async for event in stream.hear([left, FLUSH, left[:0], stop, FLUSH])]

    kinds = [kind for kind in asyncio.run(run()) if kind != "partial"]
    assert kinds == ["final", "flushed", "keyword", "final", "flushed", "done"]
