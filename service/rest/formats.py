"""A result in, and the same result out in another format."""

from typing import Annotated, Any

import anyio.to_process
import anyio.to_thread
from fastapi import APIRouter, Query, Request, Response
from typing_extensions import TypedDict

from stentor.service import saved_results
from stentor.service.formats import FORMATS, Format, FormatError, check_installed
from stentor.service.rest.common import KEYED, PROBLEMS
from stentor.service.rest.dependencies import ThreadsDep
from stentor.service.rest.uploads import spooled_body

MAX_RESULT_BYTES = 16 << 20
LARGE_RESULT_BYTES = 128 << 10

router = APIRouter(tags=["formats"], dependencies=[KEYED], responses=PROBLEMS)

_one_process = anyio.Lock()
_BODY = {"required": True, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Result"}}}}
_ANSWER: dict[str, Any] = {"content": {about.media_type: {} for about in FORMATS.values()}}


class FormatInfo(TypedDict):
    name: Format
    title: str
    suffix: str
    needs_trace: bool
    unavailable: str | None


class Formats(TypedDict):
    formats: list[FormatInfo]


@router.get("/v1/formats")
def list_formats() -> Formats:
    """`unavailable` says why this server cannot write a format."""
    return {"formats": [_info(name) for name in FORMATS]}


@router.post(
    "/v1/formats/{format}", response_class=Response, responses={200: _ANSWER}, openapi_extra={"requestBody": _BODY}
)
async def convert(
    format: Format,
    request: Request,
    threads: ThreadsDep,
    file: Annotated[str | None, Query(max_length=255, description="Labels a table's rows, or titles a plot.")] = None,
) -> Response:
    """Writes a result of /v1/recognize in another format. Nothing is stored."""
    too_large = f"the result is larger than the limit of {MAX_RESULT_BYTES} bytes: leave its trace out"
    async with spooled_body(request, MAX_RESULT_BYTES, too_large) as body:
        if body.size < LARGE_RESULT_BYTES:
            written = await threads.run(request, lambda _: saved_results.convert(body.read(), format, file))
        else:  # parsing it would hold the GIL, and so every live stream, for up to seconds
            async with _one_process:
                text = await anyio.to_thread.run_sync(body.read)
                written = await anyio.to_process.run_sync(saved_results.convert, text, format, file)
    about = FORMATS[format]
    headers = {
        "Content-Disposition": f'attachment; filename="result{about.suffix}"',
        "X-Content-Type-Options": "nosniff",
    }
    return Response(written, headers=headers, media_type=about.media_type)


def _info(name: Format) -> FormatInfo:
    about, unavailable = FORMATS[name], None
    try:
        check_installed(name)
    except FormatError as error:
        unavailable = str(error)
    return {
        "name": name,
        "title": about.title,
        "suffix": about.suffix,
        "needs_trace": about.needs_trace,
        "unavailable": unavailable,
    }
