"""Parsing text messages and URL parameters, for every protocol."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from stentor.engine.errors import LimitError
from stentor.engine.options import describe
from stentor.service.errors import MessageError
from stentor.service.json_limits import check_shape, parse_options

MAX_TEXT_LENGTH = 1 << 20  # as for the `options` field of a form
FLAT_LISTS = ("phrases", "keywords", "wake", "speakers")
FLAT_VALUES = ("option_set", "model", "grammar", "transcribe", "diarize")

T = TypeVar("T")


def parse_message(kind: TypeAdapter[T], text: str | bytes) -> T:
    if len(text) > MAX_TEXT_LENGTH:
        raise LimitError(f"a text message is longer than the limit of {MAX_TEXT_LENGTH} characters")
    check_shape(text, "message")
    try:
        return kind.validate_json(text)
    except ValidationError as error:
        raise MessageError(describe(error, "message")[:1000]) from None


def option_fields(parameters: Mapping[str, str]) -> dict[str, Any]:
    """From a peer that can pass only named strings: `options` as JSON text, under the commonest ones spelled flat."""
    fields = parse_options(parameters.get("options")).model_dump(exclude_unset=True)
    for name in FLAT_LISTS:
        if parameters.get(name):
            fields[name] = listed(parameters[name])
    return fields | {name: parameters[name] for name in FLAT_VALUES if parameters.get(name)}


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def later(event: Mapping[str, Any], seconds: float) -> dict[str, Any]:
    """A final, an alert, a keyword or a word, on a clock that had run for `seconds` when its stream began."""
    moved = {name: round(event[name] + seconds, 3) for name in ("start", "end", "time") if name in event}
    lists = ("words", "keywords", "transcript_words")
    words = {name: [later(word, seconds) for word in event[name]] for name in lists if name in event}
    return {**event, **moved, **words}
