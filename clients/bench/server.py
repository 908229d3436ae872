"""A `stentor serve` of the benchmark's own, on loopback, and live streams into it."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil
from websockets.asyncio.client import connect

from stentor.clients.bench.audio import RATE, Pcm, chunks
from stentor.clients.terminal import CommandError
from stentor.engine.events import Utterance
from stentor.models.io.pretrained import FOLDER_VARIABLE

STENTOR = (sys.executable, "-m", "stentor.clients")
START_SECONDS = 300  # room to compile every kernel
STAGGER_SECONDS = 2


def default_environment() -> dict[str, str]:
    """Without the user's settings, which could point at their real database. Python may cache its bytecode."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == FOLDER_VARIABLE or not name.upper().startswith(("STENTOR_", "PYTHONDONTWRITEBYTECODE"))
    }


@dataclass
class Call:
    """What one stream got back. Times are by the wall clock, from the stream's first sample."""

    finals: list[Utterance] = field(default_factory=list)
    arrivals: dict[float, float] = field(default_factory=dict)  # of each final, by its start
    trace_ages: list[float] = field(default_factory=list)


class Server:
    def __init__(self, pid: int, http: httpx.Client) -> None:
        self.process, self.http = psutil.Process(pid), http

    def cpu_seconds(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))

    def recognize(self, file: bytes, options: Mapping[str, object]) -> list[Utterance]:
        reply = self.http.post("/v1/recognize", files={"file": file}, data={"options": json.dumps(options)})
        if reply.is_error:
            raise CommandError(f"the server refused a file: {reply.text}")
        return list(reply.json()["utterances"])

    def calls(self, waveforms: Sequence[Pcm], options: Mapping[str, object], chunk_ms: int, paced: bool) -> list[Call]:
        """One stream for each waveform, all at once: at a microphone's pace, or flat out."""

        async def together() -> list[Call]:
            gap = STAGGER_SECONDS / len(waveforms)
            calls = (
                self._call(waveform, options, chunk_ms, paced, gap * order) for order, waveform in enumerate(waveforms)
            )
            return await asyncio.gather(*calls)

        return asyncio.run(together())

    async def _call(
        self, waveform: Pcm, options: Mapping[str, object], chunk_ms: int, paced: bool, delay: float
    ) -> Call:
        await asyncio.sleep(delay)
        url = str(self.http.base_url.copy_with(scheme="ws", path="/v1/stream"))
        async with connect(url, compression=None, proxy=None, ping_interval=None) as stream:
            start = {"type": "start", "sample_rate": RATE, "encoding": "pcm_s16le", "options": options}
            await stream.send(json.dumps(start))

            async def speak() -> None:
                for count, chunk in enumerate(chunks(waveform, chunk_ms), 1):
                    await asyncio.sleep(began + count * chunk_ms / 1000 - time.monotonic() if paced else 0)
                    await stream.send(chunk)
                await stream.send('{"type": "end"}')

            call = Call()
            async for message in stream:
                event = json.loads(message)
                if event["type"] == "ready":
                    began, speaking = time.monotonic(), asyncio.create_task(speak())
                elif event["type"] == "trace":
                    call.trace_ages.append(time.monotonic() - began - event["start"])
                elif event["type"] == "final":
                    call.finals.append(event)
                    call.arrivals[event["start"]] = time.monotonic() - began
                elif event["type"] == "error":
                    raise CommandError(f"the server ended a stream: {event['message']}")
            await speaking
            return call


@contextmanager
def serving(data: Path) -> Iterator[Server]:
    """With default settings. Yields once `/healthz` answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*STENTOR, "serve", "--port", str(port), "--data", str(data)]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=default_environment(), stdout=log, stderr=log) as process,
    ):
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=START_SECONDS, trust_env=False) as http:
                deadline = time.monotonic() + START_SECONDS
                while not _healthy(http):
                    if process.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        raise CommandError(f"the server did not start: {log.read()[-300:].strip()}")
                    time.sleep(0.05)
                yield Server(process.pid, http)
        finally:
            process.kill()  # its data folder is thrown away, so there is nothing to drain


def _healthy(http: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return http.get("/healthz").is_success
    return False
