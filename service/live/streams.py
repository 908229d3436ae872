"""Opening calls, within the server's limit on live streams."""

import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from stentor.engine import Options
from stentor.engine.audio.raw import Encoding
from stentor.engine.events import Event
from stentor.service.live.call import Call
from stentor.service.live.recognizers import AsyncRecognizers
from stentor.service.live.scheduler import Scheduler

log = logging.getLogger(__name__)


class Slot:
    """A place among the worker's live streams, for one call at a time."""

    def __init__(self, recognizers: AsyncRecognizers, scheduler: Scheduler) -> None:
        self._recognizers, self._scheduler, self._earlier = recognizers, scheduler, 0.0
        self._call: Call | None = None

    @property
    def duration(self) -> float:
        return self._earlier + (self._call.duration if self._call else 0)

    async def resolved(self, options: Options) -> Options:
        return await self._recognizers.resolved(options)

    async def for_dictation(self, options: Options) -> Options:
        return await self._recognizers.for_dictation(options)

    def close_call(self) -> None:
        if self._call:
            self._call.close()

    async def open(self, options: Options, sample_rate: int, encoding: Encoding, emit: Callable[[Event], None]) -> Call:
        revision = self._recognizers.roster_revision
        options = await self.resolved(options)
        recognizer = await self._recognizers.get(options)
        self.close_call()
        call = Call(self._recognizers, self._scheduler, options, recognizer, revision, sample_rate, encoding, emit)
        self._earlier, self._call = self.duration, call
        return call


class Streams:
    def __init__(self, recognizers: AsyncRecognizers, scheduler: Scheduler) -> None:
        self._recognizers, self._scheduler = recognizers, scheduler

    @contextmanager
    def slot(self) -> Iterator[Slot]:
        self._scheduler.admit()
        slot, began = Slot(self._recognizers, self._scheduler), time.monotonic()
        try:
            yield slot
        finally:
            slot.close_call()
            self._scheduler.release()
            times = {"seconds": round(time.monotonic() - began, 2), "audio_seconds": round(slot.duration, 2)}
            log.info("stream", extra=times)

    @asynccontextmanager
    async def call(
        self, options: Options, sample_rate: int, encoding: Encoding, emit: Callable[[Event], None]
    ) -> AsyncIterator[Call]:
        with self.slot() as slot:
            yield await slot.open(options, sample_rate, encoding, emit)
