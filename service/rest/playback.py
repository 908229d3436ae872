"""A file's sound on the clock of its result. Players cannot open some formats, and seek by guessing in others."""

from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import Annotated, Any, BinaryIO

import numpy as np
from fastapi import APIRouter, File, Request, Response
from fastapi.responses import StreamingResponse

from stentor.engine.audio.files import read_pieces
from stentor.engine.options import RawAudio
from stentor.service.rest.common import KEYED, PROBLEMS, FileForm
from stentor.service.rest.dependencies import RecognizersDep, SettingsDep, ThreadsDep
from stentor.service.rest.threads import Progress
from stentor.service.rest.uploads import FormRoute

RATE = 16000
PIECES_A_TURN = 10  # about half a minute; then another request may have the thread

router = APIRouter(tags=["recognition"], dependencies=[KEYED], responses=PROBLEMS, route_class=FormRoute)

_BYTES: dict[str, Any] = {"content": {"application/octet-stream": {}}}


@router.post("/v1/decode", response_class=Response, responses={200: _BYTES})
async def decode(
    form: Annotated[FileForm, File()],
    request: Request,
    recognizers: RecognizersDep,
    threads: ThreadsDep,
    settings: SettingsDep,
) -> Response:
    """The file's sound, mixed, as 16 kHz `pcm_s16le`. Its times are those of the file's result."""
    options = await threads.run(request, lambda _: recognizers.resolved(form.parsed_options()))
    pieces = _pcm(form.file.file, options.raw, settings.max_seconds)

    def turn(progress: Progress) -> list[bytes]:
        progress(0)
        return list(islice(pieces, PIECES_A_TURN))

    async def body(taken: list[bytes]) -> AsyncIterator[bytes]:
        while taken:
            yield b"".join(taken)
            taken = await threads.run(request, turn)

    first = await threads.run(request, turn)  # while a bad file can still get its own status
    return StreamingResponse(body(first), media_type="application/octet-stream")


def _pcm(file: BinaryIO, raw: RawAudio | None, max_seconds: float) -> Iterator[bytes]:
    loudest = 1.0  # floats may be saved at an integer's scale
    for piece in read_pieces(file, RATE, max_seconds, lambda _: None, raw):
        loudest = max(loudest, float(np.abs(piece).max(initial=0)))
        yield np.rint(piece * (32767 / loudest)).astype("<i2").tobytes()
