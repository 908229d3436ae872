"""Uvicorn's HTTP connection, with a timeout for a client that never finishes a head or never reads an answer."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol  # unlike httptools, it limits the size of a head


class HttpConnection(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def handle_websocket_upgrade(self, event: object) -> None:
        self._watchdog.cancel()
        super().handle_websocket_upgrade(event)  # type: ignore[arg-type]

    def _watch(self, before: object) -> None:
        unsent = self.transport.get_write_buffer_size()
        working = self.cycle is not None and not self.cycle.response_complete and not unsent
        now = (self.cycle, unsent)
        if now == before and not working:
            self.transport.abort()
        else:
            idle_seconds = self.app_state["settings"].idle_seconds
            self._watchdog = self.loop.call_later(idle_seconds, self._watch, None if working else now)
