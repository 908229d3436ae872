"""An answer that says how far its work has come, for a caller who waits on a long file."""

import asyncio
from collections.abc import Awaitable, Callable

import orjson
from fastapi import Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from stentor.engine.events import Result
from stentor.service import metrics
from stentor.service.errors import problem_of

JSON_LINES = "application/jsonl"
REPORT_SECONDS = 0.5


class ProgressLines(Response):
    """Lines of `{"progress"}`, then `{"result"}` or `{"error"}`. `work` itself must notice if the caller leaves."""

    def __init__(self, work: Callable[[], Awaitable[Result]], share_done: Callable[[], float]) -> None:
        super().__init__(headers={"X-Accel-Buffering": "no"}, media_type=JSON_LINES)  # or nginx holds the lines back
        del self.headers["content-length"]
        self._work, self._share_done = work, share_done

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def say(line: object, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": orjson.dumps(line) + b"\n", "more_body": more})

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        outcome = asyncio.ensure_future(self._outcome())
        try:
            while not outcome.done():
                await say({"progress": round(self._share_done(), 3)})
                await asyncio.wait([outcome], timeout=REPORT_SECONDS)
        finally:
            last = await outcome  # the upload is closed after this call, so nothing may still be reading it
        await say(last, more=False)

    async def _outcome(self) -> object:
        try:
            return {"result": await self._work()}
        except ClientDisconnect:
            raise
        except Exception as error:
            problem = problem_of(error)
            metrics.ERRORS.labels(problem["code"]).inc()
            return {"error": problem}
