"""From a WebSocket's handshake to the coroutine that speaks its protocol."""

from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from urllib.parse import parse_qsl

import orjson
from websockets.datastructures import Headers
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from stentor.engine.errors import NotFoundError, StentorError
from stentor.service import metrics
from stentor.service.access import Access, Right, bearer
from stentor.service.errors import RequestError, problem_of, signal_for
from stentor.service.live.client import Client
from stentor.service.live.socket import DisconnectedError, Socket

Handler = Callable[[Client], Awaitable[None]]


class Router:
    def __init__(self, handlers: Mapping[str, Handler], access: Access) -> None:
        self._handlers, self._access = handlers, access
        self._unauthenticated: set[Client] = set()

    async def serve(self, socket: Socket, request: Request | None) -> None:
        client = Client(socket, self._access, self._unauthenticated)
        code, reason = CloseCode.NORMAL_CLOSURE, ""
        try:
            if handle := self._handshake(request, client):
                await handle(client)
            else:
                code = CloseCode.POLICY_VIOLATION
            if socket.ending:
                raise socket.ending
        except DisconnectedError:
            pass
        except Exception as error:
            problem = client.report(error, fatal=True)
            code, reason = signal_for(problem).close_code, problem["code"]
        finally:
            await socket.close(code, reason)
            self._unauthenticated.discard(client)

    def _handshake(self, request: Request | None, client: Client) -> Handler | None:
        try:
            if request is None:
                raise RequestError("the request is not a WebSocket handshake, or has a header over 8 KB")
            handle = self._admit(request, client)
            response = client.socket.acceptance(request)
        except StentorError as error:
            handle, response = None, _refusal(error)
        client.socket.respond(response)
        return handle if response.status_code == HTTPStatus.SWITCHING_PROTOCOLS else None

    def _admit(self, request: Request, client: Client) -> Handler:
        host, origin, authorization = (
            ", ".join(request.headers.get_all(name)) or None for name in ("Host", "Origin", "Authorization")
        )
        self._access.check_site(host, origin)
        path, _, query = request.path.partition("?")
        client.query, client.key = dict(parse_qsl(query)), bearer(authorization)
        if (handle := self._handlers.get(path)) is None:
            raise NotFoundError(f"no WebSocket is served at this path: use {' or '.join(self._handlers)}")
        if self._access.needs_key and authorization is None:  # a browser cannot send the header
            client.defer_authentication()
        else:
            client.require(Right.RECOGNIZE)
        return handle


def _refusal(error: StentorError) -> Response:
    problem = problem_of(error)
    metrics.ERRORS.labels(problem["code"]).inc()
    status, body = HTTPStatus(signal_for(problem).status), orjson.dumps(problem)
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body)), "Connection": "close"}
    return Response(status.value, status.phrase, Headers(headers), body)
