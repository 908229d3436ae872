"""What the server has, and how it is doing."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from typing_extensions import TypedDict

from stentor.service import metrics
from stentor.service.rest.common import KEYED, PROBLEMS
from stentor.service.rest.dependencies import ModelsDep, SettingsDep, SpeakersDep

router = APIRouter(tags=["status"], responses=PROBLEMS)


class Health(TypedDict):
    status: Literal["ok"]


class Models(TypedDict):
    default: str
    models: list[str]


class ModelInfo(TypedDict):
    name: str
    sample_rate: int
    frame_step: float
    styles: list[str]
    stressed: list[str]
    commands: list[str]


@router.get("/healthz")
async def health() -> Health:
    """The server listens only once its kernels are warm."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(speakers: SpeakersDep) -> Health:
    """As /healthz, and the database answers too."""
    speakers.revision()
    return {"status": "ok"}


@router.get("/metrics", dependencies=[KEYED], response_class=PlainTextResponse, responses={"4XX": {}, 503: {}})
def prometheus_metrics() -> PlainTextResponse:
    return PlainTextResponse(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/models", dependencies=[KEYED])
def list_models(models: ModelsDep) -> Models:
    return {"default": models.default, "models": models.names()}


@router.get("/v1/models/{name}", dependencies=[KEYED])
def get_model(name: str, models: ModelsDep, settings: SettingsDep) -> ModelInfo:
    """Its styles are not listed on a server that has stress turned off."""
    model, stress = models.get(name), settings.stress
    return {
        "name": name,
        "sample_rate": model.rate,
        "frame_step": model.acoustics.frame_step,
        "styles": list(model.styles) if stress else [],
        "stressed": list(model.stressed) if stress else [],
        "commands": list(model.commands),
    }
