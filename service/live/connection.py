"""From an upgraded HTTP connection to the coroutine that speaks its protocol.

Uvicorn hands WebSockets to this class in place of its own. Going round ASGI halves the cost of a chunk, and lets a
shutdown send each stream's finals before it closes.
"""

import asyncio
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any, cast
from urllib.parse import parse_qsl

import orjson
from uvicorn.server import ServerState
from websockets.datastructures import Headers
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from stentor.engine.errors import NotFoundError, StentorError
from stentor.service import metrics
from stentor.service.access import Right, bearer
from stentor.service.errors import RequestError, ShutdownError, problem_of, signal_for
from stentor.service.live import native, vosk
from stentor.service.live.client import Client
from stentor.service.live.socket import DisconnectedError, Socket
from stentor.service.live.twilio import media, subscriber
from stentor.service.worker import Worker

PROTOCOLS: dict[str, Callable[[Client], Awaitable[None]]] = {
    "/v1/stream": native.converse,
    "/": vosk.converse,
    "/v1/twilio": media.converse,
    "/v1/twilio/events": subscriber.converse,
}


class Connection(asyncio.Protocol):
    def __init__(self, server_state: ServerState, app_state: dict[str, Any], **_: object) -> None:
        self._connections: set[Any] = server_state.connections
        self._tasks = server_state.tasks
        self._worker: Worker = app_state["worker"]
        self._task: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._socket = Socket(self._transport, self._worker.scheduler, self._worker.settings)
        self._connections.add(self)
        metrics.SOCKETS.inc()

    def data_received(self, data: bytes) -> None:
        if self._task:
            self._socket.on_data(data)
        else:  # Uvicorn's first delivery is the whole head of the request
            self._task = asyncio.create_task(self._serve(self._socket.read_request(data)))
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
        asyncio.get_running_loop().call_later(self._worker.settings.drain_seconds, self._socket.end_input, reason)

    async def _serve(self, request: Request | None) -> None:
        client, code = Client(self._socket, self._worker), CloseCode.NORMAL_CLOSURE
        try:
            if converse := self._shake_hands(request, client):
                await converse(client)
            else:
                code = CloseCode.POLICY_VIOLATION
            if self._socket.ending:
                raise self._socket.ending
        except DisconnectedError:
            pass
        except Exception as error:
            code = signal_for(client.report(error, fatal=True)).close_code
        finally:
            await self._socket.close(code)
            self._worker.strangers.discard(client)

    def _shake_hands(self, request: Request | None, client: Client) -> Callable[[Client], Awaitable[None]] | None:
        try:
            if request is None:
                raise RequestError("the request is not a WebSocket handshake, or has a header over 8 KB")
            converse = self._admit(request, client)
            response = self._socket.acceptance(request)
        except StentorError as error:
            converse, response = None, _refusal(error)
        self._socket.respond(response)
        return converse if response.status_code == HTTPStatus.SWITCHING_PROTOCOLS else None

    def _admit(self, request: Request, client: Client) -> Callable[[Client], Awaitable[None]]:
        host, origin, authorization = (
            ", ".join(request.headers.get_all(name)) or None for name in ("Host", "Origin", "Authorization")
        )
        access = self._worker.access
        access.check_site(host, origin)
        path, _, query = request.path.partition("?")
        client.query, client.key = dict(parse_qsl(query)), bearer(authorization)
        if (converse := PROTOCOLS.get(path)) is None:
            raise NotFoundError(f"no WebSocket is served at this path: use {' or '.join(PROTOCOLS)}")
        if access.needs_key and authorization is None:  # a browser cannot send the header, and shows its key later
            client.await_key()
        else:
            access.check_key(client.key, Right.RECOGNIZE)
        return converse


def _refusal(error: StentorError) -> Response:
    problem = problem_of(error)
    metrics.ERRORS.labels(problem["code"]).inc()
    status, body = HTTPStatus(signal_for(problem).status), orjson.dumps(problem)
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body)), "Connection": "close"}
    return Response(status.value, status.phrase, Headers(headers), body)
