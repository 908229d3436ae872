"""An upgraded HTTP connection, as Uvicorn sees it.

Uvicorn hands WebSockets to this class in place of its own. Going round ASGI halves the cost of a chunk, and lets a
shutdown send each stream's finals before it closes.
"""

import asyncio
from typing import Any, cast

from uvicorn.server import ServerState

from stentor.service import metrics
from stentor.service.errors import ShutdownError
from stentor.service.live.router import Router
from stentor.service.live.scheduler import Scheduler
from stentor.service.live.socket import Socket
from stentor.service.settings import Settings


class Connection(asyncio.Protocol):
    def __init__(self, server_state: ServerState, app_state: dict[str, Any], **_: object) -> None:
        self._connections: set[Any] = server_state.connections
        self._tasks = server_state.tasks
        self._router: Router = app_state["websockets"]
        self._scheduler: Scheduler = app_state["scheduler"]
        self._settings: Settings = app_state["settings"]
        self._task: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._socket = Socket(self._transport, self._scheduler, self._settings)
        self._connections.add(self)
        metrics.SOCKETS.inc()

    def data_received(self, data: bytes) -> None:
        if self._task:
            self._socket.on_data(data)
        else:  # Uvicorn's first delivery is the whole head of the request
            self._task = asyncio.create_task(self._router.serve(self._socket, self._socket.read_request(data)))
            self._tasks.add(self._task)
            self._task.add_done_callback(self._tasks.discard)

    def pause_writing(self) -> None:
        self._socket.on_writable(False)

    def resume_writing(self) -> None:
        self._socket.on_writable(True)

    def connection_lost(self, exc: Exception | None) -> None:
        self._socket.on_lost()
        self._connections.discard(self)
        metrics.SOCKETS.dec()

    def shutdown(self) -> None:
        """Uvicorn calls this on SIGTERM, and waits for the connection to close."""
        reason = ShutdownError("the server is shutting down: connect again to go on")
        asyncio.get_running_loop().call_later(self._settings.drain_seconds, self._socket.end_input, reason)
