"""The other end of a WebSocket: its socket, its URL's parameters and its key."""

import logging

from stentor.service import metrics
from stentor.service.access import Access, Right
from stentor.service.errors import BusyError, Problem, problem_of
from stentor.service.live.socket import Socket

MAX_UNAUTHENTICATED = 128
AUTHENTICATION_SECONDS = 10

log = logging.getLogger(__name__)


class Client:
    def __init__(self, socket: Socket, access: Access, unauthenticated: set["Client"]) -> None:
        """`unauthenticated` is shared by a worker's clients, and holds those that have yet to send their key."""
        self.socket, self._access, self._unauthenticated = socket, access, unauthenticated
        self.query: dict[str, str] = {}
        self.key: str | None = None
        self.takes_errors = True  # if not, it has the close frame alone to go by

    def defer_authentication(self) -> None:
        """Until it sends a key, a client has little time and holds no stream."""
        if len(self._unauthenticated) >= MAX_UNAUTHENTICATED:
            raise BusyError("too many sockets have yet to show a key: send `Authorization`, or try again later")
        self._unauthenticated.add(self)
        self.socket.set_idle_timeout(min(AUTHENTICATION_SECONDS, self.socket.idle_seconds))

    def authenticate(self, key: str | None) -> None:
        """Every protocol calls this before it does any work. `key` stands in for a missing header."""
        if self in self._unauthenticated:
            self._access.check_key(key, Right.RECOGNIZE)
            self.key = key
            self._unauthenticated.discard(self)
            self.socket.set_idle_timeout(self.socket.idle_seconds)

    def require(self, right: Right) -> None:
        self._access.check_key(self.key, right)

    def report(self, error: Exception, fatal: bool) -> Problem:
        problem = problem_of(error)
        metrics.ERRORS.labels(problem["code"]).inc()
        if fatal:
            log.info("socket closed on an error", extra={"code": problem["code"]})
        if self.takes_errors:
            self.socket.send({"type": "error", **problem, "fatal": fatal})
        return problem
