"""The threads that do a request's long work, below live streams in priority."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import anyio.to_thread
from fastapi import Request
from starlette.requests import ClientDisconnect

THREADS = 4

T = TypeVar("T")
Checkpoint = Callable[[], None]


class FileThreads:
    def __init__(self, yield_to_streams: Callable[[], None]) -> None:
        self._yield_to_streams, self._limiter = yield_to_streams, anyio.CapacityLimiter(THREADS)

    async def run(self, request: Request, work: Callable[[Checkpoint], T]) -> T:
        """`work` calls its argument often, which waits for live streams, and raises if the client has left."""
        leaving = asyncio.ensure_future(request.receive())  # after the body, only a disconnection can come

        def checkpoint() -> None:
            if leaving.done():
                raise ClientDisconnect
            self._yield_to_streams()

        try:
            return await anyio.to_thread.run_sync(work, checkpoint, limiter=self._limiter)
        finally:
            leaving.cancel()
