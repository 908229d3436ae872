"""The FastAPI application. Live streams do not pass through it: see `live.connection`."""

from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from stentor.engine import Options
from stentor.engine.options import describe_faults
from stentor.service import console, logs, worker
from stentor.service.access import Access
from stentor.service.errors import Problem, RequestError, problem_of
from stentor.service.rest import formats, jobs, openai, option_sets, playback, recognition, speakers, status
from stentor.service.rest.common import refusal
from stentor.service.rest.middleware import AccessMiddleware
from stentor.service.rest.uploads import BodyError
from stentor.service.settings import Settings

DESCRIPTION = """What was said, how it was said, and who said it.

Live audio goes to the WebSocket `/v1/stream`, which OpenAPI cannot describe: see `docs/api.md`."""


def create_app() -> FastAPI:
    """Uvicorn calls this in each worker."""
    settings = Settings.load()
    logs.configure(settings)

    app = FastAPIOffline(  # it serves Swagger UI from its own files
        title="Stentor",
        version=version("stentor"),
        description=DESCRIPTION,
        lifespan=lambda _: worker.running(settings),
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _refuse_request, RequestValidationError: _refuse_fields},
    )
    for routes in (recognition, playback, speakers, option_sets, jobs, formats, openai, status, console):
        app.include_router(routes.router)
    app.add_middleware(AccessMiddleware, settings=settings)
    if origins := Access(settings).origins:
        app.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"])
    app.openapi = partial(_with_options, app.openapi)  # type: ignore[method-assign]
    return app


def _with_options(generate: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """`Options` travels as JSON text inside a form, and so is no route's own model."""
    document, options = generate(), Options.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= {**options.pop("$defs"), "Options": options}
    return document


async def _refuse_request(request: Request, error: HTTPException) -> Response:
    if isinstance(error, BodyError):
        return refusal(request.scope["path"], problem_of(error.cause))
    code = HTTPStatus(error.status_code).name.lower()
    problem: Problem = {"code": code, "message": f"{request.method} {request.scope['path'][:200]}: {error.detail}"}
    response = refusal(request.scope["path"], problem, error.status_code)
    response.headers.update(error.headers or {})
    return response


async def _refuse_fields(request: Request, error: RequestValidationError) -> Response:
    return refusal(request.scope["path"], problem_of(RequestError(describe_faults(error.errors(), "request"))))
