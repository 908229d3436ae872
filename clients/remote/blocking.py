"""The async client's methods, made to block. They run on one background event loop, so they work in a notebook too."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from stentor.clients.remote.client import DEFAULT_URL, AsyncClient
from stentor.clients.remote.stream import AsyncStream
from stentor.engine.events import Event

if TYPE_CHECKING:
    from stentor.engine.audio.raw import Encoding

THREAD_NAME = "stentor-client"

P = ParamSpec("P")
T = TypeVar("T")


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a fork leaves the thread behind."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=THREAD_NAME, daemon=True).start()
    return loop


class _Blocking:
    def __init__(self, inner: Any, loop: asyncio.AbstractEventLoop) -> None:
        self._inner, self._loop = inner, loop

    def _wait(self, work: Awaitable[T]) -> T:
        async def run() -> T:
            return await work

        future = asyncio.run_coroutine_threadsafe(run(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def _each(self, items: AsyncIterator[T]) -> Generator[T, None, None]:
        turn = asyncio.Lock()  # after Ctrl-C, closing waits for the step that was cancelled

        async def step() -> T | None:
            async with turn:
                return await anext(items, None)

        async def close() -> None:
            async with turn:
                if isinstance(items, AsyncGenerator):
                    await items.aclose()

        try:
            while (item := self._wait(step())) is not None:
                yield item
        finally:
            if threading.current_thread().name == THREAD_NAME:  # the garbage collector can run there
                asyncio.run_coroutine_threadsafe(close(), self._loop)
            elif not sys.is_finalizing():  # by then, the loop's thread has stopped
                self._wait(close())


def _call(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[_Blocking, P], T]:
    @wraps(method)
    def call(self: _Blocking, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return self._wait(method(self._inner, *arguments, **keywords))

    return call


def _events(
    method: Callable[Concatenate[Any, P], AsyncIterator[Event]],
) -> Callable[Concatenate[_Blocking, P], Generator[Event, None, None]]:
    @wraps(method)
    def events(self: _Blocking, /, *arguments: P.args, **keywords: P.kwargs) -> Generator[Event, None, None]:
        return self._each(method(self._inner, *arguments, **keywords))

    return events


class Stream(_Blocking):
    """As `AsyncStream`. One thread may send while another reads."""

    _inner: AsyncStream

    send = _call(AsyncStream.send)
    configure = _call(AsyncStream.configure)
    flush = _call(AsyncStream.flush)
    end = _call(AsyncStream.end)
    hear = _events(AsyncStream.hear)

    def __iter__(self) -> Iterator[Event]:
        return self._each(self._inner)

    @property
    def id(self) -> str:
        return self._inner.id

    @property
    def styles(self) -> list[str]:
        return self._inner.styles

    @property
    def frame_step(self) -> float:
        return self._inner.frame_step

    @property
    def warnings(self) -> list[str]:
        return self._inner.warnings


class Client(_Blocking):
    """As `AsyncClient`. Threads can share one."""

    _inner: AsyncClient

    def __init__(self, url: str = DEFAULT_URL, key: str | None = None, timeout: float | None = 600) -> None:
        super().__init__(AsyncClient(url, key, timeout), _loop(os.getpid()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _call(AsyncClient.close)
    recognize = _call(AsyncClient.recognize)
    recognize_many = _call(AsyncClient.recognize_many)
    submit = _call(AsyncClient.submit)
    job = _call(AsyncClient.job)
    results = _call(AsyncClient.results)
    delete_job = _call(AsyncClient.delete_job)
    enrol = _call(AsyncClient.enrol)
    speakers = _call(AsyncClient.speakers)
    delete_speaker = _call(AsyncClient.delete_speaker)
    export_speaker = _call(AsyncClient.export_speaker)
    import_speaker = _call(AsyncClient.import_speaker)
    put_option_set = _call(AsyncClient.put_option_set)
    option_set = _call(AsyncClient.option_set)
    option_sets = _call(AsyncClient.option_sets)
    delete_option_set = _call(AsyncClient.delete_option_set)
    models = _call(AsyncClient.models)
    model = _call(AsyncClient.model)
    stream_file = _events(AsyncClient.stream_file)
    microphone = _events(AsyncClient.microphone)

    @contextmanager
    def stream(self, sample_rate: int = 16000, encoding: "Encoding" = "pcm_s16le", **options: Any) -> Iterator[Stream]:
        stack = AsyncExitStack()
        opening = stack.enter_async_context(self._inner.stream(sample_rate, encoding, **options))
        try:
            yield Stream(self._wait(opening), self._loop)
        finally:
            self._wait(stack.aclose())
