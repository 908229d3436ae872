"""Files in, results out, in the same call."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, File, Request, Response, UploadFile

from stentor.engine.errors import LimitError
from stentor.engine.events import Result
from stentor.service import batch
from stentor.service.errors import RequestError
from stentor.service.rest.common import KEYED, PROBLEMS, FilesForm, Json, OptionsForm
from stentor.service.rest.dependencies import RecognizersDep, SettingsDep, ThreadsDep
from stentor.service.rest.threads import Progress
from stentor.service.rest.uploads import FormRoute

router = APIRouter(tags=["recognition"], dependencies=[KEYED], responses=PROBLEMS, route_class=FormRoute)


class FileForm(OptionsForm):
    file: UploadFile


@router.post("/v1/recognize", response_model=Result)
async def recognize(
    form: Annotated[FileForm, File()],
    request: Request,
    recognizers: RecognizersDep,
    threads: ThreadsDep,
    settings: SettingsDep,
) -> Response:
    """What was said in one audio file, how, and by whom."""
    if len((await request.form()).getlist("file")) > 1:
        raise RequestError("this call takes one `file`: send several as `files` to /v1/batch")

    def work(progress: Progress) -> Json:
        recognizer = recognizers.recognizer(form.parsed_options())
        return Json(batch.recognize(recognizer, form.file.file, settings.max_seconds, progress))

    return await threads.run(request, work)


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
