"""What the server has, and how it is doing."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from typing_extensions import TypedDict

from stentor.service import metrics
from stentor.service.rest.common import KEYED, PROBLEMS
from stentor.service.rest.dependencies import JobsDep, ModelsDep, SettingsDep

router = APIRouter(tags=["status"], responses=PROBLEMS)


class Health(TypedDict):
    status: Literal["ok"]


class OpenAiModel(TypedDict):
    """The fields that OpenAI's clients read."""

    id: str
    object: Literal["model"]
    created: int
    owned_by: str


class Models(TypedDict):
    default: str
    models: list[str]
    object: Literal["list"]
    data: list[OpenAiModel]


class ModelInfo(OpenAiModel):
    name: str
    sample_rate: int
    frame_step: float
    diarizes: bool
    styles: list[str]
    stressed: list[str]
    commands: list[str]
    transcribes: bool


@router.get("/healthz")
async def health() -> Health:
    """The server listens only once its kernels are warm."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(jobs: JobsDep) -> Health:
    """As /healthz, and the database answers, the data folder can be written to, and no job is paused."""
    jobs.check_storage()
    return {"status": "ok"}


@router.get("/metrics", dependencies=[KEYED], response_class=PlainTextResponse, responses={"4XX": {}, 503: {}})
def prometheus_metrics() -> PlainTextResponse:
    return PlainTextResponse(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/models", dependencies=[KEYED])
def list_models(models: ModelsDep) -> Models:
    names = models.names()
    return {"default": models.default, "models": names, "object": "list", "data": list(map(_for_openai, names))}


@router.get("/v1/models/{name}", dependencies=[KEYED])
def get_model(name: str, models: ModelsDep, settings: SettingsDep) -> ModelInfo:
    """Its styles are not listed on a server that has stress turned off."""
    model, stress = models.get(name), settings.stress
    return {
        **_for_openai(name),
        "name": name,
        "sample_rate": model.rate,
        "frame_step": model.acoustics.frame_step,
        "diarizes": model.diarizer() is not None,
        "styles": list(model.styles) if stress else [],
        "stressed": list(model.stressed) if stress else [],
        "commands": list(model.commands),
        "transcribes": model.transcriber is not None,
    }


def _for_openai(name: str) -> OpenAiModel:
    return {"id": name, "object": "model", "created": 0, "owned_by": "stentor"}
