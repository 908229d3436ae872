"""Hands each event of a call to the webhook and to the subscribers, whichever worker or replica they are on."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import orjson

from stentor.service import metrics
from stentor.service.errors import BusyError, IdleError, StorageError
from stentor.service.live.socket import Socket
from stentor.service.live.twilio.relay import relay_for
from stentor.service.settings import Settings
from stentor.service.storage.database import Database
from stentor.service.webhook import CLOSING_SECONDS, Webhook

MAX_UNREAD_BYTES = 4 << 20
MAX_UNRELAYED = 10_000

log = logging.getLogger(__name__)


class Broker:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._max_subscribers = settings.max_streams
        self._webhook = Webhook(settings.twilio_webhook, settings.twilio_webhook_secret)
        self._relay = relay_for(settings, database)
        self._subscribers: dict[Socket, str | None] = {}
        self._unrelayed: deque[bytes] = deque()
        self._sending: asyncio.Task[None] | None = None
        self._listening: asyncio.Task[None] | None = None
        self._ready = asyncio.Event()

    def publish(self, event: Mapping[str, Any]) -> None:
        """It never waits: no receiver can hold up a call."""
        line = orjson.dumps(event)
        self._webhook.post(event["stream_sid"], line)
        if len(self._unrelayed) >= MAX_UNRELAYED:
            _report_loss(1)
            return
        self._unrelayed.append(line)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    @asynccontextmanager
    async def subscription(self, socket: Socket, call_sid: str | None) -> AsyncIterator[None]:
        """From its start, no event of the call, or of any call if it is None, is missed without an error."""
        if self._listening is None or self._listening.done():
            self._ready = asyncio.Event()
            self._listening = asyncio.create_task(self._listen(self._ready))
        listening = self._listening
        await self._ready.wait()
        if listening.done():
            raise _cut_off()
        if len(self._subscribers) >= self._max_subscribers:
            raise BusyError(f"the server is at its limit of {self._max_subscribers} subscribers: try again later")
        self._subscribers[socket] = call_sid
        try:
            yield
        finally:
            self._subscribers.pop(socket, None)

    async def close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                await asyncio.gather(self._webhook.close(), *filter(None, [self._sending]))
        if self._listening:
            self._listening.cancel()

    async def _send(self) -> None:
        while self._unrelayed:
            lines = list(self._unrelayed)
            self._unrelayed.clear()
            try:
                await self._relay.send(lines)
            except (OSError, StorageError):
                _report_loss(len(lines))

    async def _listen(self, ready: asyncio.Event) -> None:
        try:
            await self._relay.listen(self._deliver, ready)
        except (OSError, StorageError):
            log.warning("subscribers are cut off from the calls")
        finally:
            ready.set()
            for socket in self._subscribers:
                socket.end_input(_cut_off())

    def _deliver(self, line: bytes) -> None:
        event = orjson.loads(line)
        for socket, call_sid in list(self._subscribers.items()):
            if socket.unsent_bytes > MAX_UNREAD_BYTES:
                socket.end_input(IdleError(f"the subscriber has left {MAX_UNREAD_BYTES} bytes of events unread"))
                del self._subscribers[socket]
            elif call_sid in (None, event["call_sid"]):
                socket.send(event)


def _cut_off() -> StorageError:
    return StorageError("the calls of other workers and replicas cannot be followed: subscribe again")


def _report_loss(events: int) -> None:
    metrics.ERRORS.labels("relay_failed").inc(events)
    log.warning("events did not reach every subscriber", extra={"events": events})
