"""The one middleware: access, limits and the log line, around every request."""

import asyncio
import logging
import re
import time

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stentor.engine.errors import LimitError
from stentor.service import metrics
from stentor.service.access import Access, Right, bearer
from stentor.service.errors import BusyError, IdleError, problem_of
from stentor.service.rest.common import refusal
from stentor.service.rest.uploads import BodyError
from stentor.service.settings import Settings

_PROBES = ("/healthz", "/readyz", "/metrics")
_SPEAKER_LISTING = re.compile(r"/v1/speakers(/[^/]*)?")

log = logging.getLogger(__name__)


def needed_right(method: str, path: str) -> Right:
    if path.startswith("/v1/speakers") and not (method == "GET" and _SPEAKER_LISTING.fullmatch(path)):
        return Right.ENROL
    if path.startswith("/v1/option-sets") and method != "GET":
        return Right.ENROL
    return Right.RECOGNIZE if path.startswith(("/v1/", "/metrics")) else Right.NONE


class AccessMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings, self._access, self._uploads = app, settings, Access(settings), 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.monotonic(), 0

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._pass(scope, receive, send_noting_status)
        except ClientDisconnect:
            pass
        except Exception as error:
            problem = problem_of(error)
            if not status:
                await refusal(scope["path"], problem)(scope, receive, send_noting_status)
        # The route's pattern, never the path, which may hold a name.
        route = f"{scope['method']} {scope['route'].path}" if "route" in scope and status != 405 else "other"
        seconds = time.monotonic() - began
        metrics.REQUESTS.labels(route, status).observe(seconds)
        level = logging.DEBUG if scope["path"] in _PROBES and status == 200 else logging.INFO
        log.log(level, "request", extra={"route": route, "status": status, "seconds": round(seconds, 4)})
        return None

    async def _pass(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, settings = Headers(scope=scope), self._settings
        self._access.check_site(headers.get("host"), headers.get("origin"))
        self._access.check_key(bearer(headers.get("authorization")), needed_right(scope["method"], scope["path"]))
        if scope["method"] not in ("POST", "PUT"):
            return await self._app(scope, receive, send)
        limit = settings.max_job_bytes if scope["path"] == "/v1/jobs" else settings.max_upload_bytes
        if int(headers.get("content-length", 0)) > limit:
            raise _too_large(limit)
        if self._uploads >= settings.max_requests:
            raise BusyError(f"the server is at its limit of {settings.max_requests} uploads: try again later")
        self._uploads += 1
        try:
            return await self._app(scope, _bounded(receive, limit, settings.idle_seconds), send)
        finally:
            self._uploads -= 1


def _bounded(receive: Receive, limit: int, idle_seconds: float) -> Receive:
    received, complete = 0, False

    async def receive_within_limits() -> Message:
        nonlocal received, complete
        try:
            async with asyncio.timeout(None if complete else idle_seconds):
                message = await receive()
        except TimeoutError:
            raise BodyError(IdleError(f"the upload stalled for {idle_seconds:g} seconds")) from None
        received, complete = received + len(message.get("body", b"")), not message.get("more_body")
        if received > limit:
            raise BodyError(_too_large(limit))
        return message

    return receive_within_limits


def _too_large(limit: int) -> LimitError:
    return LimitError(f"the upload is larger than the limit of {limit} bytes")
