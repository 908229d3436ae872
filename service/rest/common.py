"""What the routes share: JSON answers, forms, and errors as they are documented."""

from typing import Any, BinaryIO

import orjson
from fastapi import Depends, Response, UploadFile
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from stentor.engine import Options
from stentor.service import metrics
from stentor.service.errors import Problem, signal_for
from stentor.service.json_limits import parse_options

OPENAI_PATH = "/v1/audio/transcriptions"

# For the OpenAPI document alone: the middleware checks keys, before any of the body is read.
KEYED = Depends(HTTPBearer(auto_error=False, description="Needed only by a server that has keys."))

PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The caller's mistake: `message` names the cause."},
    503: {"model": Problem, "description": "The server is full, or its database is away: try again."},
}


class Json(Response):
    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return orjson.dumps(content)


def refusal(path: str, problem: Problem, status: int | None = None) -> Json:
    metrics.ERRORS.labels(problem["code"]).inc()
    status = status or signal_for(problem).status
    headers = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 503: {"Retry-After": "1"}}
    if path == OPENAI_PATH:  # its clients look under `error`, and know a caller's mistake as 400
        error = {**problem, "type": "invalid_request_error" if status < 500 else "server_error", "param": None}
        return Json({**problem, "error": error}, 400 if status == 422 else status, headers.get(status))
    return Json(problem, status, headers.get(status))


class StrictForm(BaseModel):
    model_config = ConfigDict(extra="forbid")


class OptionsForm(StrictForm):
    # With a `contentMediaType`, Swagger UI would offer a file picker.
    options: str = Field(
        "{}", description='An `Options` object (see Schemas) as JSON text, such as `{"phrases": ["turn left"]}`.'
    )

    def parsed_options(self) -> Options:
        return parse_options(self.options)


class FileForm(OptionsForm):
    file: UploadFile


class FilesForm(OptionsForm):
    files: list[UploadFile] = Field(min_length=1)

    def uploads(self) -> list[tuple[str, BinaryIO]]:
        return [((file.filename or "").encode(errors="replace").decode(), file.file) for file in self.files]
