"""Posts events to a URL that the operator has set: in order within a stream or job, and those side by side."""

import asyncio
import hmac
import logging
import time
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

from stentor.service import metrics

if TYPE_CHECKING:
    import httpx

WAITS = (0, 0.5, 2, 8)  # seconds before each attempt
ATTEMPT_SECONDS = 5
MAX_WAITING_BYTES = 32 << 20
CLOSING_SECONDS = 5

log = logging.getLogger(__name__)


class Webhook:
    def __init__(self, url: str | None, secret: str | None, kinds: Collection[str] = ()) -> None:
        """If `kinds` names any types of event, it publishes only those."""
        self._url, self._secret, self._kinds = url or "", secret, kinds
        self._queues: dict[str, deque[bytes]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._waiting_bytes = 0
        self._http = _http_client() if url else None

    def publish(self, event: Mapping[str, Any]) -> None:
        """It never waits. Call it on the event loop."""
        if self._http and (not self._kinds or event["type"] in self._kinds):
            self.post(event["id"], orjson.dumps(event))

    def post(self, stream: str, body: bytes) -> None:
        if not self._http:
            return
        if self._waiting_bytes > MAX_WAITING_BYTES:
            _report_loss("too many are waiting")
            return
        if stream not in self._queues:
            self._queues[stream] = deque()
            self._tasks.add(task := asyncio.create_task(self._work_through(self._http, stream)))
            task.add_done_callback(self._tasks.discard)
        self._queues[stream].append(body)
        self._waiting_bytes += len(body)

    async def close(self) -> None:
        if self._http:
            with suppress(TimeoutError):
                async with asyncio.timeout(CLOSING_SECONDS):
                    await asyncio.gather(*self._tasks)
            await self._http.aclose()

    async def _work_through(self, http: "httpx.AsyncClient", stream: str) -> None:
        queue = self._queues[stream]
        try:
            while queue:
                await self._deliver(http, queue[0])
                self._waiting_bytes -= len(queue.popleft())
        finally:
            for body in self._queues.pop(stream):
                self._waiting_bytes -= len(body)
                _report_loss("the server stopped")

    async def _deliver(self, http: "httpx.AsyncClient", body: bytes) -> None:
        import httpx

        for wait in WAITS:
            await asyncio.sleep(wait)
            status = None
            with suppress(httpx.HTTPError, TimeoutError):
                async with asyncio.timeout(ATTEMPT_SECONDS):
                    status = (await http.post(self._url, content=body, headers=self._headers(body))).status_code
            if status and 200 <= status < 300:
                return
            if status and status < 500 and status not in (408, 429):
                break
        _report_loss(f"status {status}" if status else "no answer")

    def _headers(self, body: bytes) -> dict[str, str]:
        headers, now = {"Content-Type": "application/json"}, int(time.time())
        if self._secret:
            digest = hmac.new(self._secret.encode(), b"%d.%b" % (now, body), "sha256").hexdigest()
            headers |= {"Stentor-Timestamp": str(now), "Stentor-Signature": digest}
        return headers


def _http_client() -> "httpx.AsyncClient":
    import httpx  # slow to import, and most servers have no webhook

    return httpx.AsyncClient(follow_redirects=False, timeout=None)


def _report_loss(cause: str) -> None:
    metrics.ERRORS.labels("webhook_failed").inc()
    log.warning("an event did not reach the webhook", extra={"cause": cause})
