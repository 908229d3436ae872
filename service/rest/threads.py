"""The threads that do requests' work. They yield to live streams, and long audio cannot take them all."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import TypeVar

import anyio.from_thread
import anyio.to_thread
from fastapi import Request
from starlette.requests import ClientDisconnect

SHORT_THREADS = LONG_THREADS = 4
SHORT_SECONDS = 60  # of audio
SHORT_STEPS = 100  # for work that recognizes little, such as decoding a file to learn its length

T = TypeVar("T")
Progress = Callable[[float], None]


class FileThreads:
    """Every request starts as a short one, since a file's header cannot be trusted for its length.

    One that proves long moves to the other pool. If that is full, it waits with nothing in memory, and starts again.
    """

    def __init__(self, yield_to_streams: Callable[[], None]) -> None:
        self._yield_to_streams = yield_to_streams
        self._short, self._long = anyio.Semaphore(SHORT_THREADS), anyio.Semaphore(LONG_THREADS)
        self._limiter = anyio.CapacityLimiter(SHORT_THREADS + LONG_THREADS)

    async def run(self, request: Request, work: Callable[[Progress], T]) -> T:
        """`work` often tells its argument the seconds of audio done. That may raise, and `work` may then be rerun."""
        leaving = asyncio.ensure_future(request.receive())  # after the body, only a disconnection can come
        try:
            with suppress(anyio.WouldBlock):
                return await self._run_in(self._short, work, leaving.done)
            return await self._run_in(self._long, work, leaving.done)
        finally:
            leaving.cancel()

    async def _run_in(self, pool: anyio.Semaphore, work: Callable[[Progress], T], has_left: Callable[[], bool]) -> T:
        steps = count()

        def promote() -> None:
            nonlocal pool
            self._long.acquire_nowait()
            pool.release()
            pool = self._long

        def progress(seconds: float) -> None:
            if has_left():
                raise ClientDisconnect
            if (seconds > SHORT_SECONDS or next(steps) > SHORT_STEPS) and pool is self._short:
                anyio.from_thread.run_sync(promote)
            self._yield_to_streams()

        await pool.acquire()
        try:
            return await anyio.to_thread.run_sync(work, progress, limiter=self._limiter)
        finally:
            pool.release()
