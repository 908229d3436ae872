"""Who runs when: live streams together on a tick, then backlogs one slice at a time, then files."""

import asyncio
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

from stentor.engine.events import Event
from stentor.engine.stream import LEAST_SECONDS, Stream
from stentor.service import metrics
from stentor.service.errors import BusyError
from stentor.service.settings import Settings

SOME_STREAMS, MANY_STREAMS, LONG_STEP_SECONDS = 16, 100, 0.16
TICK_FOR_EACH_STREAM = 0.0006  # a lone stream is served at once; many are worth batching
FULL_LOAD = 0.75  # of a core, in rounds alone: reading the sockets takes most of the rest
# Of a round's length. The loop accepts one connection in each pass, so rounds back to back would leave newcomers and
# health checks waiting for seconds.
IDLE_SHARE = 0.2
LOAD_WINDOW_SECONDS = 2.0
LONGEST_YIELD_SECONDS = 0.25
SECOND_PASS_THREADS = 2  # so that one long utterance holds up no other
MOST_SECOND_PASSES = 32  # waiting or running: about half a second of work
TRANSCRIPT_THREADS = 2
TRANSCRIPT_NICENESS = 10
LONGEST_TRANSCRIPT_WAIT = 2.0  # seconds; behind a longer queue, no further stream may transcribe


def work_time() -> float:
    """A clock for this thread's work. On Windows, CPU time moves in ticks of 15.6 ms, and misses most rounds."""
    return time.perf_counter() if sys.platform == "win32" else time.thread_time()


class Scheduler:
    def __init__(self, settings: Settings) -> None:
        self._longest_tick, self._max_streams = settings.tick_seconds, settings.max_streams
        self.streams = self._second_passes = 0
        self._second_pass_threads = ThreadPoolExecutor(SECOND_PASS_THREADS, "second-pass")
        self._max_transcriptions, self._transcriptions = settings.max_transcriptions, 0
        self._transcript_waits: dict[object, float] = {}  # when each began, oldest first
        self._thread, self._file_turn = threading.local(), threading.Lock()
        self._transcript_threads = ThreadPoolExecutor(
            TRANSCRIPT_THREADS, "transcript", initializer=self._start_transcript_thread
        )
        self._ready: list[asyncio.Future[None]] = []
        self._round_began = self._idle_until = 0.0
        self._backlog = asyncio.Lock()
        self._between_rounds = threading.Event()
        self._between_rounds.set()
        self._load, self._load_time = 0.0, time.perf_counter()
        metrics.LOAD.set(0)

    def admit(self) -> None:
        if self.streams >= self._max_streams:
            raise BusyError(f"the server is at its limit of {self._max_streams} streams: try again later")
        if self.load() > FULL_LOAD or self._second_passes > MOST_SECOND_PASSES:
            raise BusyError("the server has no processor time for another stream: try again later")
        self.streams += 1
        metrics.STREAMS.inc()

    def release(self) -> None:
        self.streams -= 1
        metrics.STREAMS.dec()
        if not self.streams:
            self._load = 0.0
            metrics.LOAD.set(0)

    def admit_transcription(self) -> None:
        """For a stream that has been admitted already."""
        if self._transcriptions >= (most := self._max_transcriptions):
            raise BusyError(f"the server is at its limit of {most} streams that transcribe: try again later")
        if time.monotonic() - next(iter(self._transcript_waits.values()), math.inf) > LONGEST_TRANSCRIPT_WAIT:
            raise BusyError("the server has no processor time to transcribe another stream: try again later")
        self._transcriptions += 1
        metrics.TRANSCRIPTIONS.inc()

    def release_transcription(self) -> None:
        self._transcriptions -= 1
        metrics.TRANSCRIPTIONS.dec()

    def load(self) -> float:
        """The share of a core that rounds have taken lately."""
        return self._load * math.exp((self._load_time - time.perf_counter()) / LOAD_WINDOW_SECONDS)

    def step_seconds(self, stream: Stream) -> float:
        """The audio that a stream gathers before it is scored. Most of a step's cost is the same for any length."""
        can_wait = self.streams >= MANY_STREAMS or (self.streams >= SOME_STREAMS and not stream.is_urgent)
        return LONG_STEP_SECONDS if can_wait else LEAST_SECONDS

    def wake_in_next_round(self, waiter: asyncio.Future[None]) -> None:
        """Streams served back to back find the model's weights in cache, and small chunks are joined on the way."""
        if not self._ready:
            tick = min(self._longest_tick, self.streams * TICK_FOR_EACH_STREAM)
            waiter.get_loop().call_later(self._round_began + tick - time.perf_counter(), self._begin_round)
        self._ready.append(waiter)

    async def throttle(self) -> None:
        """For input that comes faster than speech. Of all such streams, one runs in each pass of the loop."""
        async with self._backlog:
            await asyncio.sleep(0)

    async def second_pass(self, work: Callable[[], list[Event]]) -> list[Event]:
        """Off the loop. Load only delays a second pass, and never skips one."""
        self._second_passes += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._second_pass_threads, work)
        finally:
            self._second_passes -= 1

    async def transcript(self, work: Callable[[], list[Event]]) -> list[Event]:
        """In threads of its own, since another stream's trace waits for that stream's second passes."""
        self._transcript_waits[work] = time.monotonic()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._transcript_threads, work)
        finally:
            del self._transcript_waits[work]

    @contextmanager
    def transcript_turn(self) -> Iterator[None]:
        """Each step of a transcript starts between rounds. All files together take one thread's share of the core."""
        with nullcontext() if hasattr(self._thread, "is_live") else self._file_turn:
            self.yield_to_streams()
            yield

    def yield_to_streams(self) -> None:
        """Called between blocks by the threads that work on files."""
        self._between_rounds.wait(LONGEST_YIELD_SECONDS)

    def _start_transcript_thread(self) -> None:
        """When the core is short, the event loop comes first. Only on Linux has a thread a priority of its own."""
        self._thread.is_live = True
        if sys.platform == "linux":
            os.nice(TRANSCRIPT_NICENESS)

    def _begin_round(self) -> None:
        loop = asyncio.get_running_loop()
        if (idle := self._idle_until - time.perf_counter()) > 0.001:
            loop.call_later(idle, self._begin_round)
            return
        ready, self._ready = self._ready, []
        self._round_began = time.perf_counter()
        self._between_rounds.clear()
        for waiter in ready:
            if not waiter.done():
                waiter.set_result(None)
        # Callbacks run in order, so this one follows every stream that was just woken, and then their writes.
        loop.call_soon(loop.call_soon, self._end_round, work_time())

    def _end_round(self, cpu_before: float) -> None:
        self._between_rounds.set()
        self._load = self.load() + (work_time() - cpu_before) / LOAD_WINDOW_SECONDS
        self._load_time = time.perf_counter()
        self._idle_until = self._load_time + IDLE_SHARE * (self._load_time - self._round_began)
        metrics.LOAD.set(self._load)
        metrics.ROUNDS.observe(self._load_time - self._round_began)
