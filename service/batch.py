"""Recognizing uploaded files, for requests and jobs alike."""

from collections.abc import Callable
from typing import BinaryIO, NotRequired

from typing_extensions import TypedDict

from stentor.engine import Recognizer
from stentor.engine.errors import StentorError
from stentor.engine.events import Result
from stentor.service import metrics
from stentor.service.errors import Problem, StorageError, problem_of


class Outcome(TypedDict):
    """One file's result, or its error."""

    name: str
    result: NotRequired[Result]
    error: NotRequired[Problem]


class Outcomes(TypedDict):
    results: list[Outcome]


class AbandonedError(Exception):
    """Raised from `progress`: nobody wants the result any more."""


def recognize(recognizer: Recognizer, file: BinaryIO, max_seconds: float, progress: Callable[[float], None]) -> Result:
    result = recognizer.recognize(file, max_seconds, progress)
    metrics.FILE_AUDIO.inc(result["duration"])
    return result


def outcome_of(name: str, work: Callable[[], Result]) -> Outcome:
    try:
        return {"name": name, "result": work()}
    except StorageError:  # not this file's fault
        raise
    except StentorError as error:
        return {"name": name, "error": problem_of(error)}
