"""Clients that send too much, too little or nothing, and what the others see meanwhile."""

import asyncio
import io
import json
import os
import select
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
import soundfile
from websockets.frames import Frame, Opcode

from stentor.engine import Options
from stentor.engine.errors import LimitError
from stentor.service.errors import BusyError
from stentor.service.live.messages import option_fields
from stentor.service.live.recognizers import AsyncRecognizers
from stentor.service.live.scheduler import Scheduler
from stentor.service.recognizer_cache import RecognizerCache
from stentor.service.settings import Settings

HANDSHAKE = (
    "GET /v1/stream HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n"
)
UPLOAD = "POST /v1/recognize HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: multipart/form-data; boundary=b\r\n"
PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'


def frame(data, opcode=Opcode.BINARY):
    return Frame(opcode, data).serialize(mask=True)


START = frame(b'{"type": "start", "sample_rate": 8000}', Opcode.TEXT)


def raw(server, head):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(60)
    connection.connect(("127.0.0.1", server.port))
    head += "".join(f"{name}: {value}\r\n" for name, value in server.headers.items())
    connection.sendall(f"{head}\r\n".encode())
    return connection


def read_until(connection, wanted):
    data = b""
    while wanted not in data:
        piece = connection.recv(65536)
        assert piece, data
        data += piece
    return data


def raw_stream(server):
    connection = raw(server, HANDSHAKE)
    read_until(connection, b"\r\n\r\n")
    connection.sendall(START)
    read_until(connection, b'"ready"')
    return connection


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def dropped(server):
    return sum(record.get("status") == 0 for record in server.records())


def memory(server):
    return psutil.Process(server.process.pid).memory_info().rss


@pytest.fixture
def strict(strict, kit):
    kit.wait_until(lambda: strict.metric("stentor_streams") == 0)
    return strict


def test_an_upload_is_refused_by_its_stated_size_before_it_is_sent(strict):
    with raw(strict, UPLOAD + "Content-Length: 1000000000000\r\n") as connection:
        assert read_until(connection, b"limit of 500000 bytes").startswith(b"HTTP/1.1 413")


def test_an_upload_of_no_stated_size_is_refused_on_the_way(strict):
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    reply = strict.http.post("/v1/recognize", content=iter([PART, *[bytes(65536)] * 20]), headers=headers)
    assert (reply.status_code, reply.json()["code"]) == (413, "over_limit")


def test_long_audio_is_refused_in_one_file_or_in_many(strict, kit):
    assert "limit of 10 seconds" in strict.recognize(kit.wav("go", repeats=8)).json()["message"]
    reply = strict.http.post("/v1/batch", files=[("files", kit.wav("go"))] * 8)
    assert (reply.status_code, "together" in reply.json()["message"]) == (413, True)


@pytest.mark.parametrize(
    "rules",
    [
        "public <a> = " + "(" * 100_000 + "go" + ")" * 100_000 + ";",
        "public <r0> = <r1> <r1>;" + "".join(f"<r{i}> = <r{i + 1}> <r{i + 1}>;" for i in range(1, 40)) + "<r40> = go;",
    ],
    ids=["nested", "doubling"],
)
def test_a_runaway_grammar_is_refused_in_bounded_memory(server, kit, rules):
    with server.capped(megabytes=300, cpu_seconds=20):
        reply = server.recognize(kit.wav("go"), grammar=f"#JSGF V1.0; grammar g; {rules}")
    assert reply.json()["code"] in ("bad_grammar", "over_limit")


def form(*parts):
    for head, content in parts:
        yield f"--b\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode() + content + b"\r\n"
    yield b"--b--\r\n"


def post_form(server, path, parts):
    return server.http.post(path, content=form(*parts), headers={"Content-Type": "multipart/form-data; boundary=b"})


def test_a_form_of_many_parts_takes_little_memory_and_few_descriptors(server, kit):
    padding = b"JUNK" + struct.pack("<I", 1_000_000) + bytes(1_000_000)
    words = ["go", "stop"]
    files = [('name="files"; filename="a"', kit.wav(word) + padding) for word in words] * 150
    descriptors = psutil.Process(server.process.pid).num_fds() + 100
    with server.capped(megabytes=200, cpu_seconds=60), server.limited(psutil.RLIMIT_NOFILE, descriptors):
        outcomes = post_form(server, "/v1/batch", files).json()["results"]
        assert [outcome["result"]["utterances"][0]["text"] for outcome in outcomes] == words * 150
        for parts in ([('name="keywords[]"', b"x" * 1_000_000)] * 300, [('name="file"; filename="a"', b"")] * 1001):
            assert "maximum" in post_form(server, "/v1/audio/transcriptions", parts).json()["message"].lower()


def silence(seconds):
    file = io.BytesIO()
    soundfile.write(file, np.zeros(seconds * 4000, np.int16), 4000, format="FLAC")
    return file.getvalue()


def test_long_files_do_not_keep_a_short_one_waiting(server, kit):
    body = PART + silence(7000) + b"\r\n--b--\r\n"
    count, began = dropped(server), server.cpu_seconds()
    with server.capped(megabytes=300, cpu_seconds=30):
        with ExitStack() as stack:
            uploads = [stack.enter_context(raw(server, UPLOAD + f"Content-Length: {len(body)}\r\n")) for _ in range(8)]
            for upload in uploads:
                upload.sendall(body)
            kit.wait_until(lambda: server.cpu_seconds() > began + 0.5)
            assert server.recognize(kit.wav("go")).json()["utterances"][0]["text"] == "go"
            assert select.select(uploads, [], [], 0)[0] == []
        kit.wait_until(lambda: dropped(server) == count + 8)


@pytest.mark.parametrize("stated", [100 * 3600 * 4000, 0], ids=["stated", "unstated"])
def test_hours_of_silence_over_the_limit_are_refused_without_being_recognized(server, stated):
    audio = bytearray(silence(8000))
    audio[22:26] = stated.to_bytes(4)  # the count of samples in FLAC's header
    with server.capped(megabytes=100, cpu_seconds=10):  # the trace of two hours would not fit
        assert "limit of 7200 seconds" in server.recognize(bytes(audio), trace=True).json()["message"]


def test_long_files_that_wait_for_their_turn_get_whole_results(server, kit):
    audio = kit.wav("left go", repeats=80)
    with ThreadPoolExecutor(7) as pool:
        first, *others = pool.map(lambda _: server.recognize(audio).json(), range(7))
    assert [utterance["text"] for utterance in first["utterances"]] == ["left go"] * 80
    assert others == [first] * 6


NESTED = '{"x": [' + "[[[[[[[[[[]]]]]]]]]]," * 49_000 + "0]}"


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/v1/stream", f'{{"type": "start", "options": {NESTED}}}'),
        ("/v1/stream", json.dumps({"type": "start", **dict.fromkeys(range(80_000), 0)})),
        ("/", f'{{"config": {{"options": {NESTED}}}}}'),
        ("/v1/twilio/events", NESTED),
    ],
    ids=range(4),
)
def test_a_message_that_is_costly_to_parse_is_refused_unparsed(server, kit, path, message):
    with server.capped(megabytes=100, cpu_seconds=5), server.connect(path) as websocket:
        websocket.send(message)
        assert [event["code"] for event in kit.rest_of(websocket)] == ["over_limit"]


def test_options_that_are_costly_to_parse_are_refused_and_the_largest_real_ones_pass(server, kit):
    reply = server.http.post("/v1/recognize", files={"file": kit.wav("go")}, data={"options": NESTED})
    assert reply.json()["code"] == "over_limit"
    with pytest.raises(LimitError):
        option_fields({"options": NESTED})
    pronunciations = {f"w{number}": ["G OW"] for number in range(20_000)}
    largest = {"pronunciations": pronunciations, "grammar": '\\"[{:\\' * 60_000}
    assert option_fields({"options": json.dumps(largest)})["grammar"] == largest["grammar"]


def test_a_large_result_is_converted_outside_the_worker(server, kit):
    result = server.recognize(kit.wav("left go", repeats=40), trace=True)
    assert len(result.content) > 200_000
    costly = '{"x": [' + "[]," * 5_000_000 + "0]}"
    with server.capped(megabytes=200, cpu_seconds=5):
        assert server.http.post("/v1/formats/srt", content=result.content).text.count("left go") == 40
        assert server.http.post("/v1/formats/srt", content=costly).json()["code"] == "over_limit"


def test_load_is_measured_on_windows_whose_thread_clock_misses_short_rounds(monkeypatch):
    async def one_round():
        with monkeypatch.context() as patch:
            patch.setattr("sys.platform", "win32")
            patch.setattr(time, "thread_time", lambda: 0.0)
            scheduler = Scheduler(Settings.load())
            scheduler.wake_in_next_round(woken := asyncio.get_running_loop().create_future())
            await woken
            for _ in range(3):
                await asyncio.sleep(0)
            return scheduler.load()

    assert asyncio.run(one_round()) > 0


def test_a_quiet_socket_is_pinged_and_is_idle_all_the_same(strict):
    with raw_stream(strict) as connection:
        for _ in range(2):
            read_until(connection, Frame(Opcode.PING, b"").serialize(mask=False))
            connection.sendall(frame(b"", Opcode.PONG))
        read_until(connection, b'"idle"')


def test_a_message_too_large_still_gets_the_finals_before_it(strict, kit):
    with strict.stream() as websocket:
        websocket.send(kit.pcm("stop"))
        websocket.send(bytes(100_001))
        events = kit.rest_of(websocket)
        assert next(event["text"] for event in events if event["type"] == "final") == "stop"
        assert ("100000 bytes" in events[-1]["message"], websocket.close_code) == (True, 1009)


def test_a_full_server_refuses_new_streams_and_keeps_those_it_has(strict, kit):
    with strict.stream() as first, strict.stream(), strict.connect() as third:
        third.send('{"type": "start"}')
        assert (kit.rest_of(third)[0]["code"], third.close_code) == ("busy", 1013)
        first.send(kit.pcm("go"))
        first.send('{"type": "end"}')
        assert kit.next_of(first, "final")["text"] == "go"
    kit.wait_until(lambda: strict.metric("stentor_streams") == 0)
    assert strict.hear()[-1]["type"] == "done"


def test_a_server_with_no_processor_time_to_spare_is_full(monkeypatch):
    scheduler = Scheduler(Settings.load())
    scheduler.admit()
    monkeypatch.setattr(scheduler, "load", lambda: 0.9)
    with pytest.raises(BusyError, match="processor"):
        scheduler.admit()


def test_silent_clients_are_let_go(strict, kit):
    with ExitStack() as stack:
        started, unstarted = stack.enter_context(strict.stream()), stack.enter_context(strict.connect())
        started.send(kit.pcm("go")[:-9000])
        head = UPLOAD + "Content-Length: 1000\r\nExpect: 100-continue\r\n"
        uploads = [stack.enter_context(raw(strict, head)) for _ in range(2)]
        for upload in uploads:
            read_until(upload, b"Continue\r\n\r\n")
        headless = stack.enter_context(socket.create_connection(("127.0.0.1", strict.port), 60))
        headless.sendall(b"GET /healthz HTTP/1.1\r\nHo")
        assert strict.recognize(kit.wav("go")).json()["code"] == "busy"

        events = kit.rest_of(started)
        assert [event["type"] for event in events[-3:]] == ["final", "done", "error"]
        assert events[-1]["code"] == kit.rest_of(unstarted)[0]["code"] == "idle"
        assert all(read_until(upload, b"stalled").startswith(b"HTTP/1.1 408") for upload in uploads)
        assert headless.recv(1) == b""
    assert strict.recognize(kit.wav("go")).status_code == 200


@pytest.mark.parametrize("flood", ["audio", "pings", "mistakes"])
def test_a_client_that_floods_and_never_reads_is_held_back_and_harms_no_other(server, kit, flood):
    data = {
        "audio": frame(kit.pcm("left right go stop")),
        "pings": frame(bytes(125), Opcode.PING) * 500,
        "mistakes": frame(b"{}", Opcode.TEXT) * 1000,
    }[flood]
    before, held_back = memory(server), threading.Event()

    def send():
        with suppress(TimeoutError):
            for _ in range((1 << 30) // len(data)):
                connection.sendall(data)
            return
        held_back.set()

    with server.capped(megabytes=100, cpu_seconds=60), raw_stream(server) as connection:
        connection.settimeout(1)
        flooding = threading.Thread(target=send)
        flooding.start()
        assert next(event for event in server.hear(kit.pcm("stop")) if event["type"] == "final")["text"] == "stop"
        flooding.join()
        assert held_back.is_set()
        assert memory(server) - before < 30e6
        reset(connection)
    kit.wait_until(lambda: server.metric("stentor_sockets") == 0)


def test_bytes_that_are_no_frames_are_named(server):
    with raw_stream(server) as connection:
        connection.sendall(b"\xff" * 100)
        assert b"not WebSocket frames" in read_until(connection, b'"fatal":true')


@pytest.mark.parametrize(
    "head",
    [
        HANDSHAKE.replace("GET", "POST"),
        HANDSHAKE.replace("Version: 13", "Version: 8"),
        HANDSHAKE.replace("Sec-WebSocket-Key", "Other"),
        HANDSHAKE + "Content-Length: 1\r\n",
        HANDSHAKE + f"Cookie: {'x' * 10_000}\r\n",
        HANDSHAKE + "Origin: http://127.0.0.1\r\n" * 2,
    ],
    ids=range(6),
)
def test_a_bad_handshake_gets_one_4xx(server, head):
    with raw(server, head) as connection, connection.makefile("rb") as answer:
        text = answer.read()
    assert (text[:10], text.count(b"HTTP/1.1 4")) == (b"HTTP/1.1 4", 1), text


def test_a_request_whose_client_has_left_is_dropped(server, kit):
    body = PART + kit.wav("left right go stop", repeats=1000) + b"\r\n--b--\r\n"
    before = server.metric("stentor_audio_seconds_total")
    count = dropped(server)
    with raw(server, UPLOAD + f"Content-Length: {len(body)}\r\n") as connection:
        connection.sendall(body)
    kit.wait_until(lambda: dropped(server) > count)
    assert server.metric("stentor_audio_seconds_total") == before


def test_connects_and_aborts_leak_nothing(server, kit):
    """Set ABORTS=10000 for the full soak."""
    process, audio = psutil.Process(server.process.pid), frame(kit.pcm("go")[:16000])

    def abort(count):
        for number in range(count):
            stage = number % 5
            connection = raw_stream(server) if stage > 2 else raw(server, HANDSHAKE)
            if stage in (1, 2):
                read_until(connection, b"\r\n\r\n")
            connection.sendall([b"", START[:9], START, audio, audio[:-99]][stage])
            reset(connection) if number % 2 else connection.close()
        kit.wait_until(lambda: server.metric("stentor_sockets") == server.metric("stentor_streams") == 0)
        return process.num_fds(), memory(server)

    count = int(os.environ.get("ABORTS", "1000"))
    (files, before), (files_after, after) = abort(300), abort(count)
    print(f"{count} aborts: {files_after - files:+} files, {(after - before) / 1e6:+.1f} MB")
    assert files_after <= files
    assert after - before < 8e6


def test_costly_grammars_leave_threads_for_other_streams(tmp_path):
    cache, compiled = RecognizerCache(Settings(data=tmp_path)), threading.Event()
    recognizers = AsyncRecognizers(cache)
    cache.recognizer = lambda options, *_: compiled.wait(60) if options.phrases else "ready"

    async def start_streams(phrases):
        calls = [asyncio.create_task(recognizers.get(Options(phrases=[phrase]))) for phrase in phrases]
        await asyncio.sleep(0)
        return calls

    async def others_go_on():
        try:
            calls = await start_streams(["the same"] * 40)
            assert await asyncio.wait_for(recognizers.get(Options()), 30) == "ready"
            calls += await start_streams(map(str, range(40)))
            assert await asyncio.wait_for(asyncio.to_thread(str, "a step"), 30) == "a step"
        finally:
            compiled.set()
        assert all(await asyncio.gather(*calls))

    with cache:
        asyncio.run(others_go_on())
