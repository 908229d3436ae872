"""The refusals that only a server makes, and how every error looks on the wire."""

import logging
from typing import NamedTuple

from typing_extensions import TypedDict
from websockets.frames import CloseCode

from stentor.engine.errors import StentorError

log = logging.getLogger(__name__)


class MessageError(StentorError):
    code = "bad_message"


class RequestError(StentorError):
    code = "bad_request"


class SpeakerError(StentorError):
    code = "bad_speaker"


class UnauthorizedError(StentorError):
    code = "unauthorized"


class ForbiddenError(StentorError):
    code = "forbidden"


class IdleError(StentorError):
    code = "idle"


class UnfinishedError(StentorError):
    code = "unfinished"


class BusyError(StentorError):
    code = "busy"


class ShutdownError(StentorError):
    code = "shutting_down"


class StorageError(StentorError):
    code = "storage_unavailable"


class Problem(TypedDict):
    code: str
    message: str


class Signal(NamedTuple):
    status: int
    close_code: CloseCode


_SIGNALS = {
    "unauthorized": Signal(401, CloseCode.POLICY_VIOLATION),
    "forbidden": Signal(403, CloseCode.POLICY_VIOLATION),
    "not_found": Signal(404, CloseCode.POLICY_VIOLATION),
    "idle": Signal(408, CloseCode.POLICY_VIOLATION),
    "unfinished": Signal(409, CloseCode.POLICY_VIOLATION),
    "different_speaker": Signal(409, CloseCode.POLICY_VIOLATION),
    "over_limit": Signal(413, CloseCode.MESSAGE_TOO_BIG),
    "internal": Signal(500, CloseCode.INTERNAL_ERROR),
    "busy": Signal(503, CloseCode.TRY_AGAIN_LATER),
    "storage_unavailable": Signal(503, CloseCode.TRY_AGAIN_LATER),
    "shutting_down": Signal(503, CloseCode.SERVICE_RESTART),
}


def signal_for(problem: Problem) -> Signal:
    return _SIGNALS.get(problem["code"], Signal(422, CloseCode.POLICY_VIOLATION))


def problem_of(error: Exception) -> Problem:
    """What the caller is told. The server's own faults are logged instead."""
    if isinstance(error, StentorError):
        # A message may quote the caller's text, and JSON cannot carry a lone surrogate.
        return {"code": error.code, "message": str(error).encode(errors="replace").decode()}
    log.error("internal error", exc_info=error)
    return {"code": "internal", "message": "the server failed; its log has the details"}
