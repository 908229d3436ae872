"""One live stream. Events are read in the background, so sending never waits on a caller who has yet to read."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import orjson
from pydantic_core import to_json
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from stentor.clients.pcm import INT16_RANGE, pcm16
from stentor.clients.push_to_talk import Flush
from stentor.clients.remote.errors import ServerError
from stentor.engine.errors import AudioError, StentorError
from stentor.engine.events import Event

if TYPE_CHECKING:
    from stentor.engine.audio.raw import Encoding

MESSAGE_BYTES = 64 << 10

Chunk = bytes | np.ndarray
Source = Iterable[Chunk | Flush] | AsyncIterable[Chunk | Flush]


def as_json(fields: Mapping[str, Any]) -> str:
    """Also of sets, tuples and the engine's own option objects."""
    return to_json(fields).decode()


class AsyncStream:
    """Made by `AsyncClient.stream`. Iterating gives its events up to `done`, and raises if it ends in any other way."""

    id: str  # as the operator's webhook names the stream
    styles: list[str]
    frame_step: float
    warnings: list[str]

    def __init__(self, socket: ClientConnection, encoding: "Encoding") -> None:
        self._socket, self._encoding = socket, encoding
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._answers: deque[asyncio.Future[ServerError | None]] = deque()  # to `start`, `configure` and `flush`
        self._failure: Exception | None = None
        self._ended = self._done = False
        self._reader = asyncio.create_task(self._read())

    async def start(self, sample_rate: int, options: Mapping[str, Any]) -> None:
        await self._ask({"type": "start", "sample_rate": sample_rate, "encoding": self._encoding, "options": options})

    async def send(self, audio: Chunk) -> None:
        """Bytes in the stream's encoding, or one track of int16 samples or of floats in -1..1. Any length will do."""
        data = _encoded(audio, self._encoding) if isinstance(audio, np.ndarray) else audio
        for first in range(0, max(len(data), 1), MESSAGE_BYTES):  # an empty message keeps an idle stream open
            await self._send(data[first : first + MESSAGE_BYTES])

    async def configure(self, /, **options: Any) -> None:
        """Replaces these options for the audio that follows. If it raises, the stream goes on as it was."""
        await self._ask({"type": "configure", "options": options})

    async def flush(self) -> None:
        """The talk button was released. When it returns, the finals for the audio so far and `flushed` can be read."""
        await self._ask({"type": "flush"})

    async def end(self) -> None:
        """No more audio comes. The last events follow, and then `done`."""
        if not self._ended:
            self._ended = True
            with suppress(ConnectionClosed):  # the events say why
                await self._socket.send('{"type": "end"}')

    async def hear(self, chunks: Source) -> AsyncGenerator[Event, None]:
        """Sends all the chunks and ends the stream, and meanwhile gives its events. `FLUSH` among them flushes."""
        sending = asyncio.create_task(self._send_all(chunks))
        try:
            async for event in self:
                yield event
        finally:
            sending.cancel()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if event := await self._events.get():
            return event
        self._events.put_nowait(None)
        raise self._failure or StopAsyncIteration

    async def aclose(self) -> None:
        await self._socket.close()
        await self._reader

    async def _send_all(self, chunks: Source) -> None:
        try:
            if isinstance(chunks, AsyncIterable):
                async for chunk in chunks:
                    await self._pass_on(chunk)
            else:
                source = iter(chunks)  # it may block, as a device or a pipe does
                while (piece := await asyncio.to_thread(lambda: next(source, None))) is not None:
                    await self._pass_on(piece)
        except Exception as error:  # raised after the events of the audio that did go
            self._failure = self._failure or error
        await self.end()

    async def _pass_on(self, chunk: Chunk | Flush) -> None:
        await (self.flush() if isinstance(chunk, Flush) else self.send(chunk))

    async def _ask(self, message: Mapping[str, Any]) -> None:
        text, answer = as_json(message), asyncio.get_running_loop().create_future()
        self._answers.append(answer)
        await self._send(text)
        if error := await answer:
            raise error

    async def _send(self, message: bytes | str) -> None:
        if self._ended:
            raise StentorError("the stream has ended")
        try:
            await self._socket.send(message)
        except ConnectionClosed:
            await asyncio.shield(self._reader)
            raise self._failure or _disconnected() from None

    async def _read(self) -> None:
        cause = None
        try:
            with suppress(ConnectionClosed):
                async for text in self._socket:
                    self._take(orjson.loads(text))
        except ServerError as error:
            cause = error
        except (ValueError, LookupError, TypeError):
            cause = ServerError("bad_answer", "the stream's messages are not Stentor's: check the URL")
        await self._socket.close()
        self._failure = self._failure or cause or (None if self._done else _disconnected())
        while self._answers:
            self._answer(cause or _disconnected())
        self._events.put_nowait(None)

    def _take(self, message: Any) -> None:
        if message["type"] in ("ready", "configured"):
            self.styles, self.frame_step = message["styles"], message["frame_step"]
            if "id" in message:
                self.id = message["id"]
            self.warnings = message.get("warnings", [])  # a server of version 0.1 sends none
            self._answer(None)
        elif message["type"] != "error":
            self._done = message["type"] == "done"
            self._events.put_nowait(message)
            if message["type"] == "flushed":
                self._answer(None)
        elif message["fatal"]:
            raise ServerError(message["code"], message["message"])
        else:
            self._answer(ServerError(message["code"], message["message"]))

    def _answer(self, error: ServerError | None) -> None:
        if not (answer := self._answers.popleft()).cancelled():
            answer.set_result(error)


def _disconnected() -> ServerError:
    return ServerError("disconnected", "the connection was lost before the stream was done")


def _encoded(array: np.ndarray, encoding: "Encoding") -> bytes:
    from stentor.engine.audio.files import as_samples

    if array.dtype.kind != "f" and array.dtype != np.int16:
        raise AudioError(f"samples must be floats or int16, not {array.dtype}")
    samples = as_samples(array) / np.float32(1 if array.dtype.kind == "f" else INT16_RANGE)
    if encoding == "pcm_f32le":
        return samples.astype("<f4").tobytes()
    if encoding != "pcm_s16le":
        raise AudioError(f"a {encoding} stream takes bytes, not samples")
    if np.abs(samples).max(initial=0) > 2:
        raise AudioError("floats must lie in -1..1 on a pcm_s16le stream: scale them, or use pcm_f32le")
    return pcm16(samples)
