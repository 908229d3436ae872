"""Long uploads, recognized in the background."""

from collections.abc import Iterator
from typing import Annotated
from uuid import UUID

import orjson
from fastapi import APIRouter, File, Response
from fastapi.responses import StreamingResponse

from stentor.engine.summary import summary_of
from stentor.service.batch import Outcomes
from stentor.service.rest.common import KEYED, PROBLEMS, FilesForm
from stentor.service.rest.dependencies import JobsDep, RecognizersDep, RunnerDep
from stentor.service.rest.uploads import FormRoute
from stentor.service.storage.jobs import Job

router = APIRouter(tags=["jobs"], dependencies=[KEYED], responses=PROBLEMS, route_class=FormRoute)


@router.post("/v1/jobs", status_code=202)
def submit_job(
    form: Annotated[FilesForm, File()],
    response: Response,
    recognizers: RecognizersDep,
    jobs: JobsDep,
    runner: RunnerDep,
) -> Job:
    """Queues the files. The job survives a restart, and each file's audio is deleted once it is recognized."""
    options = recognizers.resolved(form.parsed_options())  # a set may change while the job waits
    recognizers.recognizer(options)  # a mistake in them is refused now, not hours later
    job = jobs.submit(options, form.uploads())
    runner.wake()
    response.headers["Location"] = f"/v1/jobs/{job['id']}"
    return job


@router.get("/v1/jobs/{id}")
def get_job(id: UUID, jobs: JobsDep) -> Job:
    return jobs.get(id)


@router.get("/v1/jobs/{id}/results", response_model=Outcomes)
def get_results(id: UUID, jobs: JobsDep) -> Response:
    """As /v1/batch answers; 409 until the job is done."""
    return StreamingResponse(_joined(map(_up_to_date, jobs.outcomes(id))), media_type="application/json")


@router.delete("/v1/jobs/{id}", status_code=204)
def delete_job(id: UUID, jobs: JobsDep) -> None:
    """Cancels the job if it is not done, and removes its audio and results."""
    jobs.delete(id)


def _joined(outcomes: Iterator[bytes]) -> Iterator[bytes]:
    yield b'{"results":[' + next(outcomes)
    for outcome in outcomes:
        yield b"," + outcome
    yield b"]}"


def _up_to_date(stored: bytes) -> bytes:
    """A result stored by version 0.1 has no warnings or summary. Others are not parsed: one may be megabytes."""
    if b'"summary":{"talk_time":' in stored:
        return stored
    outcome = orjson.loads(stored)
    if result := outcome.get("result"):
        result |= {
            "summary": summary_of(result["utterances"], result["alerts"]),
            "warnings": result.get("warnings", []),
        }
    return orjson.dumps(outcome)
