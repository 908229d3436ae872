"""Signals, crashes, workers and replicas."""

import itertools
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest

NGINX_SITE = Path(__file__).parents[2] / "deploy" / "nginx.conf"


def test_kill_9_loses_no_enrolment_that_was_acknowledged(launch, kit):
    first, acknowledged, numbers = launch().ready(), [], itertools.count()
    files = [("files", kit.wav("left right go stop " * 2))]

    def enrol():
        with suppress(httpx.TransportError):
            for number in numbers:
                first.http.post(f"/v1/speakers/voice {number}", files=files).raise_for_status()
                acknowledged.append(f"voice {number}")

    with ThreadPoolExecutor(4) as pool:
        enrolling = [pool.submit(enrol) for _ in range(4)]
        try:
            kit.wait_until(lambda: len(acknowledged) >= 20)
        finally:
            first.kill()
    assert [task.result() for task in enrolling] == [None] * 4
    second = launch().ready()
    stored = [speaker["name"] for speaker in second.http.get("/v1/speakers").json()["speakers"]]
    assert set(acknowledged) <= set(stored)
    assert len({second.http.get(f"/v1/speakers/{name}/export").content for name in stored}) == 1
    assert second.recognize(kit.wav("go left"), speakers=acknowledged).json()["utterances"][0]["speaker"]["ranking"]


def test_workers_share_speakers_and_metrics_and_sigterm_sends_every_final(launch, kit):
    server = launch(workers=2).ready()
    kit.wait_until(lambda: sum(record["message"] == "kernels are warm" for record in server.records()) == 2)
    workers = [psutil.Process(record["pid"]) for record in server.records() if record["message"] == "kernels are warm"]
    server.enrol("ada").raise_for_status()
    with ExitStack() as stack:
        streams = []
        for paused in workers:  # so that the other one takes the connection
            paused.suspend()
            try:
                streams.append(stack.enter_context(server.stream()))
            finally:
                paused.resume()
        assert server.metric("stentor_streams") == 2
        for websocket in streams:
            websocket.send(kit.pcm("left right")[:-9000])  # it has not reached its endpoint
        server.terminate()
        for websocket in streams:
            *_, final, done, error = (event for event in kit.rest_of(websocket) if event["type"] != "trace")
            assert (final["text"], final["speaker"]["ranking"][0]["name"]) == ("left right", "ada")
            assert (done["type"], error["code"], websocket.close_code) == ("done", "shutting_down", 1012)
    assert server.process.wait(60) == 0
    assert len({record["pid"] for record in server.records() if record["message"] == "stream"}) == 2


@pytest.fixture
def nginx(tmp_path, kit):
    """Starts nginx with the Compose file's own configuration, in front of some ports."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or pytest.skip("needs nginx")
    processes = []

    def start(ports, key):
        proxy = kit.Address(kit.free_port(), key)
        site = NGINX_SITE.read_text().replace("listen 8080", f"listen 127.0.0.1:{proxy.port}")
        site = site.replace("server stentor:8000;", "".join(f"server 127.0.0.1:{port};" for port in ports))
        folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        main = f"daemon off; master_process off; pid pid; error_log stderr; events {{}} http {{ {folders} {site} }}"
        (tmp_path / "nginx.conf").write_text(main)
        processes.append(subprocess.Popen([program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]))
        kit.wait_until(proxy.answers)
        return proxy

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_two_replicas_behind_nginx_with_postgresql(database_url, nginx, launch, kit):
    replicas = [launch(database_url=database_url, admin_keys=kit.ADMIN_KEY) for _ in range(2)]
    doomed, survivor = (replica.ready() for replica in replicas)
    proxy = nginx([doomed.port, survivor.port], kit.ADMIN_KEY)
    audio = kit.pcm("stop go right left", speaker="ben", take=7)

    doomed.enrol("ada").raise_for_status()
    assert survivor.recognize(kit.wav("go left")).json()["utterances"][0]["speaker"]["ranking"][0]["name"] == "ada"
    doomed.enrol("ben").raise_for_status()
    job = doomed.http.post("/v1/jobs", files={"files": kit.wav("go")}).headers["Location"]
    kit.wait_until(lambda: survivor.http.get(job).json()["status"] == "done")

    with ExitStack() as stack:
        streams = [stack.enter_context(proxy.stream()) for _ in range(4)]
        assert doomed.metric("stentor_streams") == survivor.metric("stentor_streams") == 2
        for websocket in streams:
            websocket.send(audio[:20000])
        doomed.kill()
        heard = []
        for websocket in streams:
            with suppress(kit.ConnectionClosed):
                websocket.send(audio[20000:])
                websocket.send('{"type": "end"}')
                final = kit.next_of(websocket, "final")
                heard.append((final["text"], final["speaker"]["ranking"][0]["name"]))
        assert heard == [("stop go right left", "ben")] * 2

    for _ in range(2):
        assert proxy.hear(audio)[-1]["type"] == "done"
        assert proxy.http.get(f"{job}/results", headers={"Origin": proxy.url}).json()["results"][0]["result"]
        assert proxy.recognize(kit.wav("go", repeats=50)).status_code == 200
    assert not (survivor.data / "stentor.db").exists()

    with proxy.stream() as websocket, kit.database_away(database_url):
        assert (survivor.http.get("/healthz").status_code, survivor.http.get("/readyz").status_code) == (200, 503)
        assert survivor.recognize(kit.wav("go")).json()["code"] == "storage_unavailable"
        websocket.send(audio)
        websocket.send('{"type": "end"}')
        assert kit.next_of(websocket, "final")["speaker"]["ranking"][0]["name"] == "ben"
    assert survivor.http.get("/readyz").status_code == 200


def test_a_killed_worker_is_logged_and_replaced_and_none_outlives_a_killed_parent(launch, kit):
    def warm():
        return [record["pid"] for record in server.records() if record["message"] == "kernels are warm"]

    server = launch(workers=2).ready()
    server.expected_errors.append("a worker died")
    kit.wait_until(lambda: len(warm()) == 2)
    doomed = psutil.Process(warm()[0])
    doomed.suspend()  # a supervisor that asks each worker how it is would now be waiting for this one
    time.sleep(1)
    doomed.kill()
    kit.wait_until(lambda: len(warm()) == 3)
    (death,) = (record for record in server.records() if record["level"] == "error")
    assert (death["worker"], death["exit_code"]) == (doomed.pid, -9)

    workers = [psutil.Process(pid) for pid in warm()[1:]]
    try:
        with server.stream() as websocket:
            websocket.send(kit.pcm("left right")[:-9000])
            server.process.kill()
            assert kit.next_of(websocket, "final")["text"] == "left right"
            assert kit.rest_of(websocket)[-1]["code"] == "shutting_down"
        kit.wait_until(lambda: sum(record["message"] == "stopped" for record in server.records()) == 2)
        socket.create_server(("127.0.0.1", server.port)).close()
    finally:
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
