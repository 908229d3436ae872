"""One engine stream on the event loop, kept from holding up the others."""

import asyncio
from collections.abc import Callable
from typing import Any

from stentor.engine import Options, Recognizer, Roster
from stentor.engine.audio.raw import SAMPLE_BYTES, Encoding
from stentor.engine.errors import OptionsError
from stentor.engine.events import Event
from stentor.service import metrics
from stentor.service.errors import StorageError
from stentor.service.live.recognizers import AsyncRecognizers
from stentor.service.live.scheduler import Scheduler, work_time

SLOW_SECONDS = 0.02  # of processor time for one step, where a tenth of a millisecond is usual
STEPS_IN_THREAD = 100


class Call:
    def __init__(
        self,
        recognizers: AsyncRecognizers,
        scheduler: Scheduler,
        options: Options,
        recognizer: Recognizer,
        roster_revision: int,
        sample_rate: int,
        encoding: Encoding,
        emit: Callable[[Event], None],
    ) -> None:
        _check_tracks(options)
        self._recognizers, self._scheduler = recognizers, scheduler
        self._options, self._revision, self._emit = options, roster_revision, emit
        self.recognizer = recognizer
        self._stream = recognizer.stream(sample_rate, encoding)
        self._stream.defers = True
        self._second = sample_rate * SAMPLE_BYTES[encoding]
        self._next_roster: asyncio.Task[Roster | None] | None = None
        self._threaded_steps = 0  # steps still to run in a thread
        self._transcribes = False
        self._set_transcribing(options.transcribe)

    @property
    def duration(self) -> float:
        return self._stream.duration

    async def feed(self, audio: bytes) -> None:
        if self._next_roster or self._revision != self._recognizers.roster_revision:
            await self._follow_roster()
        self._stream.least_seconds = self._scheduler.step_seconds(self._stream)
        for first in range(0, len(audio), self._second):
            if first:
                await self._scheduler.throttle()
            await self._step(self._stream.feed, audio[first : first + self._second])
        metrics.STREAM_AUDIO.inc(len(audio) / self._second)

    async def flush(self) -> None:
        await self._step(self._stream.flush)

    async def finish(self) -> None:
        await self._step(self._stream.finish)

    def close(self) -> None:
        self._set_transcribing(False)

    async def configure(self, changes: dict[str, Any]) -> None:
        """Replaces the options that `changes` names, or with `option_set`, all. An error leaves the call as it was."""
        kept = Options() if "option_set" in changes else self._options
        options = await self._recognizers.resolved(kept.replaced(changes))
        if options.model not in (None, self._options.model or self._recognizers.default_model):
            raise OptionsError("a stream cannot change its model: start another stream")
        options = options.model_copy(update={"model": self._options.model})
        _check_tracks(options)
        skip_unknown = "speakers" not in changes  # one who was deleted since is no new mistake
        recognizer = await self._recognizers.get(options, self.recognizer.model, skip_unknown)
        self._set_transcribing(self._transcribes or options.transcribe)
        await self._step(self._stream.switch, recognizer)
        self._set_transcribing(options.transcribe)
        self._options, self.recognizer, self._next_roster = options, recognizer, None

    def _set_transcribing(self, wanted: bool) -> None:
        if wanted != self._transcribes:
            (self._scheduler.admit_transcription if wanted else self._scheduler.release_transcription)()
            self._transcribes = wanted

    async def _follow_roster(self) -> None:
        """The new roster is fetched in the background, and taken up by a later chunk."""
        if self._next_roster is None:
            self._revision = self._recognizers.roster_revision
            self._next_roster = asyncio.create_task(self._fetch_roster())
        elif self._next_roster.done():
            roster, self._next_roster = self._next_roster.result(), None
            await self._step(self._stream.set_roster, roster)

    async def _fetch_roster(self) -> Roster | None:
        try:
            return await self._recognizers.roster(self.recognizer.model, self._options)
        except StorageError:  # naming nobody is safer than naming one who may have been deleted
            self._revision = -1  # and the next chunk tries again
            return None

    async def _step(self, step: Callable[..., list[Event]], *arguments: object) -> None:
        """On the loop, since a hop to a thread costs more than most steps; but a costly call is sent to one."""
        if self._threaded_steps:
            self._threaded_steps -= 1
            events = await asyncio.to_thread(self._timed, step, arguments)
        else:
            events = self._timed(step, arguments)
        self._emit_all(events)
        if self._stream.has_deferred:
            run = self._scheduler.transcript if self._transcribes else self._scheduler.second_pass
            self._emit_all(await run(self._stream.resume))

    def _emit_all(self, events: list[Event]) -> None:
        for event in events:
            if event["type"] == "final":
                metrics.UTTERANCES.inc()
            self._emit(event)

    def _timed(self, step: Callable[..., list[Event]], arguments: tuple[object, ...]) -> list[Event]:
        began = work_time()
        events = step(*arguments)
        if work_time() - began > SLOW_SECONDS:
            self._threaded_steps = STEPS_IN_THREAD
        return events


def _check_tracks(options: Options) -> None:
    if options.tracks == "split":
        raise OptionsError("options.tracks: a stream has one track, so open a stream for each")
