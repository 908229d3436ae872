"""What a protocol's coroutine is given: a socket, the caller's standing, and a way to start calls."""

import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from stentor.engine import Options
from stentor.engine.audio.raw import Encoding
from stentor.engine.events import Event
from stentor.service import metrics
from stentor.service.access import Right
from stentor.service.errors import BusyError, Problem, problem_of
from stentor.service.live.call import Call
from stentor.service.live.socket import Socket
from stentor.service.worker import Worker

MAX_STRANGERS = 128
STRANGERS_SECONDS = 10

log = logging.getLogger(__name__)


class Seat:
    """A place among the worker's live streams, for one call at a time."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._earlier = worker, 0.0
        self._call: Call | None = None

    @property
    def duration(self) -> float:
        return self._earlier + (self._call.duration if self._call else 0)

    async def open(self, options: Options, sample_rate: int, encoding: Encoding, emit: Callable[[Event], None]) -> Call:
        revision = self._worker.roster_revision
        recognizer = await self._worker.recognizer(options)
        call = Call(self._worker, options, recognizer, revision, sample_rate, encoding, emit)
        self._earlier, self._call = self.duration, call
        return call


class Client:
    def __init__(self, socket: Socket, worker: Worker) -> None:
        self.socket, self.worker = socket, worker
        self.query: dict[str, str] = {}
        self.key: str | None = None
        self._owes_key = False

    def await_key(self) -> None:
        """Until it shows a key, a client has little time and holds no stream."""
        if len(self.worker.strangers) >= MAX_STRANGERS:
            raise BusyError("too many sockets have yet to show a key: send `Authorization`, or try again later")
        self._owes_key = True
        self.worker.strangers.add(self)
        self.socket.set_patience(min(STRANGERS_SECONDS, self.worker.settings.idle_seconds))

    def show_key(self, key: str | None) -> None:
        """`key` stands in for a missing header."""
        if self._owes_key:
            self.worker.access.check_key(key, Right.RECOGNIZE)
            self.key, self._owes_key = key, False
            self.worker.strangers.discard(self)
            self.socket.set_patience(self.worker.settings.idle_seconds)

    @contextmanager
    def seat(self) -> Iterator[Seat]:
        self.show_key(None)
        self.worker.scheduler.admit()
        seat, began = Seat(self.worker), time.monotonic()
        try:
            yield seat
        finally:
            self.worker.scheduler.release()
            times = {"seconds": round(time.monotonic() - began, 2), "audio_seconds": round(seat.duration, 2)}
            log.info("stream", extra=times)

    @asynccontextmanager
    async def call(
        self, options: Options, sample_rate: int, encoding: Encoding, emit: Callable[[Event], None], key: str | None
    ) -> AsyncIterator[Call]:
        """One stream of audio, under the server's keys and limits."""
        self.show_key(key)
        with self.seat() as seat:
            yield await seat.open(options, sample_rate, encoding, emit)

    def report(self, error: Exception, fatal: bool) -> Problem:
        problem = problem_of(error)
        metrics.ERRORS.labels(problem["code"]).inc()
        if fatal:
            log.info("socket closed on an error", extra={"code": problem["code"]})
        self.socket.send({"type": "error", **problem, "fatal": fatal})
        return problem
