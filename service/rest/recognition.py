"""Files in, results out, in the same call."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated

import anyio.to_thread
from fastapi import APIRouter, File, Request, Response, UploadFile
from starlette.requests import ClientDisconnect

from stentor.engine import Options, Recognizer
from stentor.engine.errors import LimitError
from stentor.engine.events import Result
from stentor.service import batch
from stentor.service.errors import RequestError
from stentor.service.rest.common import KEYED, PROBLEMS, FilesForm, Json, OptionsForm, ThisWorker
from stentor.service.worker import Worker

router = APIRouter(tags=["recognition"], dependencies=[KEYED], responses=PROBLEMS)

Progress = Callable[[float], None]


class FileForm(OptionsForm):
    file: UploadFile


@router.post("/v1/recognize", response_model=Result)
async def recognize(form: Annotated[FileForm, File()], request: Request, worker: ThisWorker) -> Response:
    """What was said in one audio file, how, and by whom."""
    if len((await request.form()).getlist("file")) > 1:
        raise RequestError("this call takes one `file`: send several as `files` to /v1/batch")

    def work(recognizer: Recognizer, progress: Progress) -> Json:
        return Json(batch.recognize(recognizer, form.file.file, worker.settings.max_seconds, progress))

    return await answer(request, worker, form.parsed_options(), work)


@router.post("/v1/batch", response_model=batch.Outcomes)
async def recognize_many(form: Annotated[FilesForm, File()], request: Request, worker: ThisWorker) -> Response:
    """Up to 1,000 files with the same options. A bad file gets its own error, and the others their results."""
    limit = worker.settings.max_seconds

    def work(recognizer: Recognizer, progress: Progress) -> Json:
        outcomes, spent, current = [], 0.0, 0.0

        def count(seconds: float) -> None:
            nonlocal current
            current = seconds
            progress(seconds)

        for name, file in form.uploads():
            outcomes.append(batch.outcome_of(name, partial(batch.recognize, recognizer, file, limit, count)))
            spent, current = spent + current, 0.0
            if spent > limit:
                raise LimitError(f"the files together are longer than the limit of {limit:g} seconds: use /v1/jobs")
        return Json({"results": outcomes})

    return await answer(request, worker, form.parsed_options(), work)


async def answer(
    request: Request, worker: Worker, options: Options, work: Callable[[Recognizer, Progress], Response]
) -> Response:
    """Does `work` in a thread that gives way to live streams, and that stops if the client leaves."""
    leaving = asyncio.ensure_future(request.receive())  # after the body, only a disconnection can come

    def progress(_: float) -> None:
        if leaving.done():
            raise ClientDisconnect
        worker.scheduler.give_way()

    try:
        return await anyio.to_thread.run_sync(
            lambda: work(worker.recognizers.recognizer(options), progress), limiter=worker.file_threads
        )
    finally:
        leaving.cancel()
