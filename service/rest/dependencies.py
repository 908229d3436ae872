"""What a route can ask for. Each is an entry of the lifespan's state, which `worker.running` makes."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Request

from stentor.service.catalogue import Catalogue
from stentor.service.recognizer_cache import RecognizerCache
from stentor.service.rest.threads import FileThreads
from stentor.service.runner import Runner
from stentor.service.settings import Settings
from stentor.service.storage.jobs import JobStore
from stentor.service.storage.speakers import SpeakerStore


def _from_state(name: str) -> Callable[[Request], Any]:
    async def provide(request: Request) -> Any:
        return request.scope["state"][name]

    return provide


SettingsDep = Annotated[Settings, Depends(_from_state("settings"))]
ModelsDep = Annotated[Catalogue, Depends(_from_state("models"))]
RecognizersDep = Annotated[RecognizerCache, Depends(_from_state("recognizers"))]
SpeakersDep = Annotated[SpeakerStore, Depends(_from_state("speakers"))]
JobsDep = Annotated[JobStore, Depends(_from_state("jobs"))]
RunnerDep = Annotated[Runner, Depends(_from_state("runner"))]
ThreadsDep = Annotated[FileThreads, Depends(_from_state("threads"))]
