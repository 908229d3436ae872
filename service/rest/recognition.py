"""Files in, results out, in the same call."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, File, Query, Request, Response

from stentor.engine.errors import LimitError
from stentor.engine.events import Result
from stentor.service import batch
from stentor.service.errors import RequestError
from stentor.service.rest.common import KEYED, PROBLEMS, FileForm, FilesForm, Json
from stentor.service.rest.dependencies import RecognizersDep, SettingsDep, ThreadsDep
from stentor.service.rest.progress import JSON_LINES, ProgressLines
from stentor.service.rest.threads import Progress
from stentor.service.rest.uploads import FormRoute

router = APIRouter(tags=["recognition"], dependencies=[KEYED], responses=PROBLEMS, route_class=FormRoute)


@router.post("/v1/recognize", response_model=Result, responses={200: {"content": {JSON_LINES: {}}}})
async def recognize(
    form: Annotated[FileForm, File()],
    request: Request,
    recognizers: RecognizersDep,
    threads: ThreadsDep,
    settings: SettingsDep,
    progress: Annotated[bool, Query(description="Answer in JSON Lines: progress, then the result or error.")] = False,
) -> Response:
    """What was said in one audio file, how, and by whom."""
    if len((await request.form()).getlist("file")) > 1:
        raise RequestError("this call takes one `file`: send several as `files` to /v1/batch")

    file, share = form.file.file, 0.0

    def work(report: Progress) -> Result:
        def note(seconds: float) -> None:
            nonlocal share
            share = min(1, file.tell() / (form.file.size or 1))
            report(seconds)

        return batch.recognize(recognizers.recognizer(form.parsed_options()), file, settings.max_seconds, note)

    if progress:
        return ProgressLines(partial(threads.run, request, work), lambda: share)
    return await threads.run(request, lambda report: Json(work(report)))


@router.post("/v1/batch", response_model=batch.Outcomes)
async def recognize_many(
    form: Annotated[FilesForm, File()],
    request: Request,
    recognizers: RecognizersDep,
    threads: ThreadsDep,
    settings: SettingsDep,
) -> Response:
    """Up to 1,000 files with the same options. A bad file gets its own error, and the others their results."""
    limit = settings.max_seconds

    def work(progress: Progress) -> Json:
        recognizer = recognizers.recognizer(form.parsed_options())
        outcomes, spent, current = [], 0.0, 0.0

        def count(seconds: float) -> None:
            nonlocal current
            current = seconds
            progress(spent + seconds)
            if spent + seconds > limit:
                raise LimitError(f"the files together are longer than the limit of {limit:g} seconds: use /v1/jobs")

        for name, file in form.uploads():
            outcomes.append(batch.outcome_of(name, partial(batch.recognize, recognizer, file, limit, count)))
            spent, current = spent + current, 0.0
            count(0)  # the file's outcome may have taken the error, which is the whole request's
        return Json({"results": outcomes})

    return await threads.run(request, work)
