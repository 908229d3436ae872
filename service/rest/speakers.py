"""Enrolling, listing, exporting and deleting speakers."""

from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO

import anyio.to_thread
from fastapi import APIRouter, File, Path, Request, Response, UploadFile
from pydantic import Field
from typing_extensions import TypedDict

from stentor.engine.errors import LimitError
from stentor.service.rest.common import KEYED, PROBLEMS, StrictForm, ThisWorker
from stentor.service.storage.speakers import SpeakerInfo

MAX_EXPORT_BYTES = 32 << 20  # the longest enrolment takes 24 MB

router = APIRouter(tags=["speakers"], dependencies=[KEYED], responses=PROBLEMS)

Name = Annotated[str, Path(description="1 to 100 characters of any script, with no slash.")]
_BYTES: dict[str, Any] = {"content": {"application/octet-stream": {}}}


class Speakers(TypedDict):
    speakers: list[SpeakerInfo]


class EnrolmentForm(StrictForm):
    files: list[UploadFile] = Field(min_length=1, description="About 15 seconds of calm speech in all.")
    model: str = Field("", description="The model that checks for enough speech. Every model can use the enrolment.")


@router.get("/v1/speakers")
def list_speakers(worker: ThisWorker) -> Speakers:
    return {"speakers": worker.recognizers.speakers.list()}


@router.get("/v1/speakers/{name}")
def get_speaker(name: Name, worker: ThisWorker) -> SpeakerInfo:
    return worker.recognizers.speakers.get(name)


@router.post("/v1/speakers/{name}")
async def enrol(name: Name, form: Annotated[EnrolmentForm, File()], worker: ThisWorker) -> SpeakerInfo:
    """Enrols the speaker, or adds to the enrolment. Features are stored, and the audio is not."""

    def recordings() -> Iterator[BinaryIO]:
        for upload in form.files:
            worker.scheduler.give_way()
            yield upload.file

    return await anyio.to_thread.run_sync(
        worker.recognizers.enrol, name, recordings(), form.model or None, limiter=worker.file_threads
    )


@router.delete("/v1/speakers/{name}", status_code=204)
def delete_speaker(name: Name, worker: ThisWorker) -> None:
    """Removes the name, its features and every voiceprint."""
    worker.recognizers.speakers.delete(name)


@router.get("/v1/speakers/{name}/export", response_class=Response, responses={200: _BYTES})
def export_speaker(name: Name, worker: ThisWorker) -> Response:
    """The enrolment's features, as safetensors. They are as sensitive as the audio was."""
    return Response(worker.recognizers.speakers.export(name), media_type="application/octet-stream")


@router.put("/v1/speakers/{name}/export", openapi_extra={"requestBody": {"required": True, **_BYTES}})
async def import_speaker(name: Name, request: Request, worker: ThisWorker) -> SpeakerInfo:
    """Creates or replaces the enrolment from an export."""
    export = bytearray()
    async for piece in request.stream():
        export += piece
        if len(export) > MAX_EXPORT_BYTES:
            raise LimitError(f"an export is no larger than {MAX_EXPORT_BYTES} bytes")
    return await anyio.to_thread.run_sync(worker.recognizers.restore, name, bytes(export), limiter=worker.file_threads)
