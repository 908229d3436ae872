"""Real server processes on loopback, with a model of synthetic words."""

import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import numpy as np
import psutil
import pytest
import soundfile
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from stentor.models.data.synthetic import say

USER_KEY, ADMIN_KEY = "user-key-0123456789", "admin-key-0123456789"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@cache
def pcm(text, style="neutral", speaker="ada", take=1):
    return (say(text, style, speaker, take, pause=0.6).samples * 32767).astype("<i2").tobytes()


def wav(text, style="neutral", speaker="ada", take=1, repeats=1):
    file = io.BytesIO()
    soundfile.write(file, np.frombuffer(pcm(text, style, speaker, take) * repeats, "<i2"), 8000, format="WAV")
    return file.getvalue()


def rest_of(websocket):
    """Every event until the socket closes."""
    events = []
    with suppress(ConnectionClosed):
        while True:
            events.append(json.loads(websocket.recv(60)))
    return events


def next_of(websocket, *kinds):
    while (event := json.loads(websocket.recv(60)))["type"] not in kinds:
        pass
    return event


class Address:
    """A client's view of a server or proxy."""

    def __init__(self, port, key=None):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=120, trust_env=False)

    def answers(self):
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").status_code == 200

    def recognize(self, audio, **options):
        return self.http.post("/v1/recognize", files={"file": audio}, data={"options": json.dumps(options)})

    def enrol(self, name, voice=None, take=2):
        files = [("files", wav("left right go stop " * 2, speaker=voice or name, take=take + i)) for i in range(2)]
        return self.http.post(f"/v1/speakers/{quote(name, safe='')}", files=files)

    def connect(self, path="/v1/stream", **how):
        how = {"additional_headers": self.headers, "max_queue": None, "close_timeout": 1, "proxy": None} | how
        return connect(f"ws://127.0.0.1:{self.port}{path}", **how)

    @contextmanager
    def stream(self, **options):
        with self.connect() as websocket:
            websocket.send(json.dumps({"type": "start", "sample_rate": 8000, "options": options}))
            ready = json.loads(websocket.recv(60))
            assert ready["type"] == "ready", ready
            yield websocket

    def hear(self, *chunks, **options):
        with self.stream(**options) as websocket:
            for chunk in (*chunks, '{"type": "end"}'):
                websocket.send(chunk)
            return rest_of(websocket)

    def metric(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith((f"{name} ", f"{name}{{")))


class Server(Address):
    def __init__(self, data, model_path, wrapper=(), **settings):
        super().__init__(free_port(), settings.get("admin_keys"))
        (data / "models").mkdir(parents=True, exist_ok=True)
        if not (data / "models" / "words").exists():
            shutil.copy(model_path, data / "models" / "words")
        self.expected_errors = []
        self.data, self.log = data, data.parent / f"server-{self.port}.log"
        settings = {"port": self.port, "data": data, "model": "words", "drain_seconds": 0.2} | settings
        environment = {name: value for name, value in os.environ.items() if not name.startswith("STENTOR_")}
        environment |= {f"STENTOR_{name.upper()}": str(value) for name, value in settings.items()}
        with self.log.open("wb") as log:
            command = [*wrapper, sys.executable, "-m", "stentor.service"]
            self.process = subprocess.Popen(command, env=environment, stderr=log)

    def ready(self):
        wait_until(lambda: self.answers() or self.process.poll() is not None, 300)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def records(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    @contextmanager
    def limited(self, resource, value):
        """Under a limit that the kernel enforces."""
        process = psutil.Process(self.process.pid)
        before = process.rlimit(resource)
        process.rlimit(resource, (value, before[1]))
        try:
            yield
        finally:
            process.rlimit(resource, before)

    @contextmanager
    def capped(self, megabytes, cpu_seconds):
        """Past so much more memory its allocations fail, and past so much more time it is killed."""
        process = psutil.Process(self.process.pid)
        with (
            self.limited(psutil.RLIMIT_DATA, process.memory_info().data + (megabytes << 20)),
            self.limited(psutil.RLIMIT_CPU, round(self.cpu_seconds()) + cpu_seconds),
        ):
            yield

    def cpu_seconds(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)

    def kill(self):
        if self.process.poll() is None:
            for process in [self.process, *psutil.Process(self.process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.http.close()
        errors = [json.loads(line) for line in self.log.read_text().splitlines() if '"level":"error"' in line]
        assert not [error for error in errors if error["message"] not in self.expected_errors]


@pytest.fixture(scope="session")
def kit():
    """The helpers of this file, which test modules cannot import."""
    return SimpleNamespace(**globals())


@pytest.fixture(scope="package")
def server(tmp_path_factory, word_model_path):
    """Default settings, and its most talkative log."""
    server = Server(tmp_path_factory.mktemp("plain") / "data", word_model_path, log_level="debug")
    yield server.ready()
    server.close()


@pytest.fixture(scope="package")
def strict(tmp_path_factory, word_model_path):
    """Keys, tight limits and no stress."""
    server = Server(
        tmp_path_factory.mktemp("strict") / "data",
        word_model_path,
        api_keys=USER_KEY,
        admin_keys=ADMIN_KEY,
        allowed_hosts="*.speech.example",
        allowed_origins="https://app.example",
        stress=False,
        max_streams=2,
        max_requests=2,
        max_message_bytes=100_000,
        max_upload_bytes=500_000,
        max_seconds=10,
        max_job_seconds=20,
        idle_seconds=1.5,
        ping_seconds=0.2,
        vosk_sample_rate=16000,
        log_level="debug",
    )
    yield server.ready()
    server.close()


@pytest.fixture
def launch(tmp_path, word_model_path):
    """Starts servers that share one data folder; `ready()` waits for one."""
    servers = []

    def launch(**settings):
        servers.append(Server(tmp_path / "data", word_model_path, **settings))
        return servers[-1]

    yield launch
    for server in servers:
        server.close()


@pytest.fixture
def nobody(server):
    """The plain server, with nobody enrolled afterwards."""
    yield server
    for speaker in server.http.get("/v1/speakers").json()["speakers"]:
        server.http.delete(f"/v1/speakers/{quote(speaker['name'], safe='')}").raise_for_status()


@pytest.fixture
def orders(server):
    """The name of a stored set: "left" and "right" are the intent `turn`, with a `way`."""
    grammar = "public <turn> = (left | right) {way}; public <halt> = stop;"
    server.http.put("/v1/option-sets/orders", json={"grammar": grammar}).raise_for_status()
    yield "orders"
    server.http.delete("/v1/option-sets/orders")


@pytest.fixture(scope="package")
def postgresql():
    """The URL of a PostgreSQL server of the tests' own, without a database's name."""
    pytest.importorskip("psycopg")
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    programs = Path(found[-1] or pytest.skip("needs PostgreSQL")).parent
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        how = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "check": True}
        subprocess.run([programs / "initdb", "-D.", "-Ustentor", "-Atrust", "-EUTF8", "--no-locale", "-N"], **how)
        options = f"-p {port} -h 127.0.0.1 -k {folder} -F"
        subprocess.run([programs / "pg_ctl", "-D.", "-o", options, "-l", "log", "start"], **how)
        yield f"postgresql://stentor@127.0.0.1:{port}"
        subprocess.run([programs / "pg_ctl", "-D.", "-m", "immediate", "stop"], **how)


def administer(server_url, *statements):
    import psycopg

    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


@pytest.fixture
def database_url(postgresql):
    name = f"test_{uuid.uuid4().hex}"
    administer(postgresql, f"CREATE DATABASE {name}")
    return f"{postgresql}/{name}"


@contextmanager
def database_away(url):
    server_url, _, name = url.rpartition("/")
    disconnect = f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
    administer(server_url, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false", disconnect)
    yield
    administer(server_url, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
