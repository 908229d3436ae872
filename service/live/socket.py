"""One WebSocket's messages, over the `websockets` library's sans-I/O protocol.

Input is parsed only as its reader asks for it, a slice at a time, so a client that floods or stops reading fills its
own TCP window and costs the others nothing.
"""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import orjson
from websockets.exceptions import PayloadTooBig
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import State
from websockets.server import ServerProtocol
from websockets.typing import Subprotocol

from stentor.engine.errors import LimitError, StentorError
from stentor.service.errors import IdleError, MessageError
from stentor.service.live.scheduler import Scheduler
from stentor.service.settings import Settings

SLICE_BYTES = 32 << 10
READ_AHEAD_BYTES = 128 << 10
WRITE_BEHIND_BYTES = 256 << 10
CLOSING_SECONDS = 10


class DisconnectedError(Exception):
    """The client has closed the socket, or vanished."""


def _subprotocol(_: ServerProtocol, offered: Sequence[Subprotocol]) -> Subprotocol | None:
    """Vosk's Asterisk module asks for `ws`, which means nothing more."""
    return Subprotocol("ws") if "ws" in offered else None


class Socket:
    def __init__(self, transport: asyncio.Transport, scheduler: Scheduler, settings: Settings) -> None:
        self._transport, self._scheduler, self._max_bytes = transport, scheduler, settings.max_message_bytes
        self._loop = asyncio.get_running_loop()
        self._protocol = ServerProtocol(max_size=self._max_bytes, select_subprotocol=_subprotocol)
        self._unread, self._fragments, self._kind = bytearray(), bytearray(), Opcode.BINARY
        self._messages: deque[bytes | str] = deque()
        self._waiter: asyncio.Future[None] | None = None
        self._waiting_since: float | None = None
        self._reading, self._writable, self._lost = True, True, False
        self._unsent, self._held_close = bytearray(), b""
        self.joins_audio = False  # whether binary messages that are waiting together may be received as one
        self.ending: StentorError | None = None  # why `receive` gave None
        self.idle_seconds = settings.idle_seconds
        self._idle_timer = self._loop.call_soon(self.set_idle_timeout, settings.idle_seconds)
        self._ping_seconds, self._has_sent = settings.ping_seconds, False
        self._ping_timer = self._loop.call_later(self._ping_seconds / 2, self._keep_alive)
        transport.set_write_buffer_limits(WRITE_BEHIND_BYTES)

    @property
    def unsent_bytes(self) -> int:
        return self._transport.get_write_buffer_size()

    def read_request(self, head: bytes) -> Request | None:
        self._protocol.receive_data(head)
        return next((event for event in self._protocol.events_received() if isinstance(event, Request)), None)

    def acceptance(self, request: Request) -> Response:
        """101, unless the request is no WebSocket handshake."""
        return self._protocol.accept(request)

    def respond(self, response: Response) -> None:
        if self._protocol.eof_sent:  # it could not parse the request, and may have no answer of its own
            self._protocol.data_to_send()
            self._held_close = response.serialize()
        else:
            self._protocol.send_response(response)
        self._flush()

    async def receive(self) -> bytes | str | None:
        """The next message, or None once the server has ended the input. Raises DisconnectedError."""
        self._waiting_since = self._loop.time()
        while not self._messages and not self.ending:
            if self._protocol.state is not State.OPEN:
                raise DisconnectedError
            await self._next_slice()
        self._waiting_since = None
        return self._messages.popleft() if self._messages else None

    def send(self, event: object) -> None:
        """As JSON. It never waits: while the client is not reading, `receive` does."""
        if self._protocol.state is State.OPEN or self._held_close:
            if not self._unsent:  # after the round: a write in its midst would cost the next stream its warm cache
                self._loop.call_soon(self._write_events)
            self._unsent += Frame(Opcode.TEXT, orjson.dumps(event)).serialize(mask=False)

    async def close(self, code: CloseCode, reason: str = "") -> None:
        """Reads on until the client closes too: closing over unread input would reset what it has yet to read."""
        self._idle_timer.cancel()
        self._waiting_since = None
        try:
            if self._protocol.state is State.OPEN:
                self._protocol.send_close(code, reason)
            self._flush()
            with suppress(DisconnectedError, TimeoutError):
                async with asyncio.timeout(self.idle_seconds if code is CloseCode.NORMAL_CLOSURE else CLOSING_SECONDS):
                    while True:
                        self._messages.clear()
                        await self._next_slice()
                        self._flush()
        finally:
            self._transport.abort()

    def set_idle_timeout(self, seconds: float) -> None:
        """How long `receive` waits. One timer serves many messages."""
        self._idle_timer.cancel()
        waited = 0.0 if self._waiting_since is None else self._loop.time() - self._waiting_since
        if waited < seconds:
            self._idle_timer = self._loop.call_later(seconds - waited + 0.001, self.set_idle_timeout, seconds)
        else:
            cause = "sent nothing" if self._writable else "read no events"
            self._end(IdleError(f"the client has {cause} for {seconds:g} seconds"))

    def end_input(self, reason: StentorError) -> None:
        """`receive` gives what has arrived so far, and then None."""
        if not self.ending and not self._lost:
            self._parse(len(self._unread))
            self._end(reason)

    def on_data(self, data: bytes) -> None:
        self._unread += data
        if self._reading and len(self._unread) > READ_AHEAD_BYTES:
            self._reading = False
            self._transport.pause_reading()
        self._wake()

    def on_writable(self, writable: bool) -> None:
        self._writable = writable
        self._wake()

    def on_lost(self) -> None:
        self._lost = True
        self._ping_timer.cancel()
        self._wake()

    def _keep_alive(self) -> None:
        """Proxies cut a connection on which the server says nothing. A pong is no message, so the client stays idle."""
        if not self._has_sent and self._writable and self._protocol.state is State.OPEN:
            self._protocol.send_ping(b"")
            self._flush()
            self._has_sent = True
        else:
            self._has_sent = False
        self._ping_timer = self._loop.call_later(self._ping_seconds / 2, self._keep_alive)

    def _end(self, reason: StentorError) -> None:
        self.ending = self.ending or reason
        self._wake()

    def _wake(self) -> None:
        if self._waiter is not None:
            self._scheduler.wake_in_next_round(self._waiter)
            self._waiter = None

    async def _next_slice(self) -> None:
        if self._unread and self._writable and not self._lost:
            await self._scheduler.throttle()
        elif not self._lost:
            self._waiter = self._loop.create_future()
            await self._waiter
        if self._lost:
            raise DisconnectedError
        if self._writable:
            self._parse(SLICE_BYTES)

    def _parse(self, count: int) -> None:
        was_sound = self._protocol.parser_exc is None
        self._protocol.receive_data(self._unread[:count])
        del self._unread[:count]
        if not self._reading and not self._unread:
            self._reading = True
            self._transport.resume_reading()
        for frame in self._protocol.events_received():
            if isinstance(frame, Frame) and frame.opcode in (Opcode.BINARY, Opcode.TEXT, Opcode.CONT):
                self._take(frame)
        if was_sound and (fault := self._protocol.parser_exc):
            # The protocol's close frame is held back, so that the finals and an `error` event can go before it.
            self._held_close = b"".join(self._protocol.data_to_send())
            too_big = LimitError(f"a message is larger than the limit of {self._max_bytes} bytes")
            self._end(too_big if isinstance(fault, PayloadTooBig) else MessageError(f"not WebSocket frames: {fault}"))
        elif not self._held_close:
            self._flush()

    def _take(self, frame: Frame) -> None:
        data = frame.data
        if frame.opcode is not Opcode.CONT:
            self._kind = frame.opcode
        if not frame.fin or self._fragments:
            self._fragments += data
            if not frame.fin:
                return
            data, self._fragments = self._fragments, bytearray()
        if self._kind is Opcode.TEXT:
            try:
                self._messages.append(str(data, "utf-8"))
            except UnicodeDecodeError:
                self._end(MessageError("a text message is not UTF-8: send audio in binary messages"))
        elif self.joins_audio and self._messages and isinstance(last := self._messages[-1], bytes):
            self._messages[-1] = last + data
        else:
            self._messages.append(bytes(data))

    def _write_events(self) -> None:
        if self._unsent and not self._transport.is_closing():
            self._transport.write(self._unsent)
            self._has_sent = True
        self._unsent = bytearray()

    def _flush(self) -> None:
        pieces = [self._held_close, b""] if self._held_close else self._protocol.data_to_send()
        self._held_close = b""
        for piece in pieces:
            self._write_events()
            if self._transport.is_closing():
                return
            if piece:
                self._transport.write(piece)
            elif self._transport.can_write_eof():
                with suppress(OSError):  # the client has reset the connection
                    self._transport.write_eof()
