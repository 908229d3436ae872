"""Enrolling, listing, exporting and deleting speakers."""

from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, File, Path, Request, Response, UploadFile
from pydantic import Field
from typing_extensions import TypedDict

from stentor.service.rest.common import KEYED, PROBLEMS, StrictForm
from stentor.service.rest.dependencies import RecognizersDep, SpeakersDep, ThreadsDep
from stentor.service.rest.threads import Progress
from stentor.service.rest.uploads import FormRoute, spooled_body
from stentor.service.storage.speakers import SpeakerInfo

MAX_EXPORT_BYTES = 32 << 20  # the longest enrolment takes 24 MB

router = APIRouter(tags=["speakers"], dependencies=[KEYED], responses=PROBLEMS, route_class=FormRoute)

Name = Annotated[str, Path(description="1 to 100 characters of any script, with no slash.")]
_BYTES: dict[str, Any] = {"content": {"application/octet-stream": {}}}


class Speakers(TypedDict):
    speakers: list[SpeakerInfo]


class EnrolmentForm(StrictForm):
    files: list[UploadFile] = Field(min_length=1, description="About 15 seconds of calm speech in all.")
    model: str = Field("", description="The model that checks for enough speech. Every model can use the enrolment.")
    force: bool | None = Field(
        None, description="Take recordings that sound like another person. Default: for a new name only."
    )


@router.get("/v1/speakers")
def list_speakers(speakers: SpeakersDep) -> Speakers:
    return {"speakers": speakers.list()}


@router.get("/v1/speakers/{name}")
def get_speaker(name: Name, speakers: SpeakersDep) -> SpeakerInfo:
    return speakers.get(name)


@router.post("/v1/speakers/{name}")
async def enrol(
    name: Name,
    form: Annotated[EnrolmentForm, File()],
    request: Request,
    recognizers: RecognizersDep,
    threads: ThreadsDep,
) -> SpeakerInfo:
    """Enrols the speaker, or adds to the enrolment. Features are stored, and the audio is not."""

    def recordings(progress: Progress) -> Iterator[BinaryIO]:
        for upload in form.files:
            progress(0)
            yield upload.file

    return await threads.run(
        request, lambda progress: recognizers.enrol(name, recordings(progress), form.model or None, form.force)
    )


@router.delete("/v1/speakers/{name}", status_code=204)
def delete_speaker(name: Name, speakers: SpeakersDep) -> None:
    """Removes the name, its features and every voiceprint."""
    speakers.delete(name)


@router.get("/v1/speakers/{name}/export", response_class=Response, responses={200: _BYTES})
def export_speaker(name: Name, speakers: SpeakersDep) -> Response:
    """The enrolment's features, as safetensors. They are as sensitive as the audio was."""
    return Response(speakers.export(name), media_type="application/octet-stream")


@router.put("/v1/speakers/{name}/export", openapi_extra={"requestBody": {"required": True, **_BYTES}})
async def import_speaker(name: Name, request: Request, recognizers: RecognizersDep, threads: ThreadsDep) -> SpeakerInfo:
    """Creates or replaces the enrolment from an export."""
    async with spooled_body(request, MAX_EXPORT_BYTES, f"an export is no larger than {MAX_EXPORT_BYTES} bytes") as body:
        return await threads.run(request, lambda _: recognizers.restore(name, body.read()))
