"""Storing, listing and deleting named options."""

from typing import Annotated

from fastapi import APIRouter, Path, Request
from typing_extensions import TypedDict

from stentor.engine import Options
from stentor.service.json_limits import check_shape
from stentor.service.rest.common import KEYED, PROBLEMS
from stentor.service.rest.dependencies import RecognizersDep, ThreadsDep
from stentor.service.rest.uploads import spooled_body
from stentor.service.storage.option_sets import NAME_RULE, OptionSet, OptionSetInfo

MAX_SET_BYTES = 1 << 20  # as for the options of any other call

router = APIRouter(tags=["option sets"], dependencies=[KEYED], responses=PROBLEMS)

Name = Annotated[str, Path(description=f"{NAME_RULE}.")]
_BODY = {"required": True, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Options"}}}}


class OptionSets(TypedDict):
    option_sets: list[OptionSetInfo]


@router.get("/v1/option-sets")
def list_option_sets(recognizers: RecognizersDep) -> OptionSets:
    return {"option_sets": recognizers.option_sets.list()}


@router.get("/v1/option-sets/{name}")
def get_option_set(name: Name, recognizers: RecognizersDep) -> OptionSet:
    return recognizers.option_sets.get(name)


@router.put("/v1/option-sets/{name}", openapi_extra={"requestBody": _BODY})
async def put_option_set(name: Name, request: Request, recognizers: RecognizersDep, threads: ThreadsDep) -> OptionSet:
    """Creates or replaces the set, which any call can then name as its `option_set`. Running streams keep theirs."""
    async with spooled_body(request, MAX_SET_BYTES, f"an option set is no larger than {MAX_SET_BYTES} bytes") as body:
        text = body.read()
    check_shape(text, "options")
    return await threads.run(request, lambda _: recognizers.store_options(name, Options.parse(text)))


@router.delete("/v1/option-sets/{name}", status_code=204)
def delete_option_set(name: Name, recognizers: RecognizersDep) -> None:
    recognizers.option_sets.delete(name)
