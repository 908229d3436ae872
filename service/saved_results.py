"""Checking a result that a caller sends back, and writing it in another format."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from stentor.engine.audio.files import MOST_TRACKS
from stentor.engine.events import Result, Summary, Trace
from stentor.engine.options import describe
from stentor.engine.summary import summary_of
from stentor.service.errors import RequestError
from stentor.service.formats import Format, render
from stentor.service.json_limits import check_shape

MAX_PARTS = 1_500_000  # lists and objects, or fields: more than the largest real result has
MAX_STYLES = 64
LATEST_SECONDS = 1e7


def _failing_fast(schema: Any) -> Any:
    """Else a list of a million wrong items takes seconds, and a gigabyte, to be told of each."""
    if isinstance(schema, list):
        return [_failing_fast(part) for part in schema]
    if isinstance(schema, dict):
        fast = {"fail_fast": True} if schema.get("type") in ("list", "dict") else {}
        return {name: _failing_fast(part) for name, part in schema.items()} | fast
    return schema


class _SavedResult(Result):
    """One saved by version 0.1 has no warnings, and no summary."""

    summary: Annotated[Summary, Field(default=None)]
    warnings: Annotated[list[str], Field(default_factory=list)]


_RESULT = SchemaValidator(_failing_fast(TypeAdapter(_SavedResult).core_schema))


def convert(body: bytes, format: Format, file: str | None) -> bytes:
    check_shape(body, "result", MAX_PARTS, MAX_PARTS)
    return render(_parse(body), format, file)


def _parse(body: bytes) -> Result:
    """The engine's results always pass. One that was put together elsewhere may not."""
    try:
        result: Result = _RESULT.validate_json(body)
    except ValidationError as error:
        raise RequestError(describe(error, "result")) from None
    traces = [*result.get("traces", []), *([result["trace"]] if "trace" in result else [])]
    tracks = {
        len(result.get("traces", [0])) - 1,
        *(each.get("track", 0) for each in (*result["utterances"], *result["alerts"])),
    }
    levels = [each["stress"]["level"] for each in result["utterances"] if each["stress"]]
    if len(result["styles"]) > MAX_STYLES or not tracks <= set(range(MOST_TRACKS)):
        raise RequestError(f"result: it may have up to {MAX_STYLES} styles, and tracks 0 to {MOST_TRACKS - 1}")
    if not all(0 <= time <= LATEST_SECONDS for time in _times(result, traces)):
        raise RequestError(f"result: every time must lie between 0 and {LATEST_SECONDS:.0f} seconds")
    if not all(0 <= level <= 1 for level in levels):
        raise RequestError("result: every stress level must lie between 0 and 1")
    if not all(_is_whole(trace, len(result["styles"])) for trace in traces):
        raise RequestError("result: each frame of a trace needs a channel, a level and a probability for each style")
    result["summary"] = result["summary"] or summary_of(result["utterances"], result["alerts"])
    return result


def _times(result: Result, traces: list[Trace]) -> Iterator[float]:
    yield from (result["duration"], result["frame_step"], *(trace["start"] for trace in traces))
    for alert in result["alerts"]:
        yield from (alert["time"], alert.get("start", 0), alert.get("end", 0))
    for utterance in result["utterances"]:
        yield from (utterance["start"], utterance["end"])
        for word in utterance["words"] + utterance.get("keywords", []) + utterance.get("transcript_words", []):
            yield from (word["start"], word["end"])


def _is_whole(trace: Trace, styles: int) -> bool:
    return len(trace["path"]) == len(trace["scores"]) == len(trace["level"]) and all(
        -1 <= channel < styles and len(scores) == styles and all(0 <= value <= 1.001 for value in (level, *scores))
        for channel, scores, level in zip(trace["path"], trace["scores"], trace["level"], strict=True)
    )
