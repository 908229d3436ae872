"""Who may call: the checks of Host, Origin and key that REST and WebSocket share."""

import hmac
import ipaddress
from enum import IntEnum
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from stentor.service.errors import ForbiddenError, UnauthorizedError
from stentor.service.settings import Settings


class Right(IntEnum):
    NONE = 0
    RECOGNIZE = 1
    ENROL = 2  # and delete, export and import; and store and delete option sets


def bearer(authorization: str | None) -> str | None:
    scheme, _, key = (authorization or "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else None


class Access:
    def __init__(self, settings: Settings) -> None:
        self._hosts = ("localhost", "*.localhost", *settings.allowed_hosts)
        self.origins = [origin.rstrip("/") for origin in settings.allowed_origins]
        self._rights = {key.encode(): Right.RECOGNIZE for key in settings.api_keys}
        self._rights |= {key.encode(): Right.ENROL for key in settings.admin_keys}

    @property
    def needs_key(self) -> bool:
        return bool(self._rights)

    def check_site(self, host: str | None, origin: str | None) -> None:
        """Keeps out other sites' pages, whether they call across origins or point a name of theirs at this server."""
        host = (host or "").lower()
        if not self._serves(host):
            raise ForbiddenError(f"the host {host[:100]!r} is not served here: add it to STENTOR_ALLOWED_HOSTS")
        if origin is None or "*" in self.origins:
            return
        if origin.lower() not in (f"http://{host}", f"https://{host}", *self.origins):
            raise ForbiddenError(f"the origin {origin[:100]!r} is foreign: add it to STENTOR_ALLOWED_ORIGINS")

    def check_key(self, key: str | None, needed: Right) -> None:
        if not self._rights or needed is Right.NONE:
            return
        if not key:
            raise UnauthorizedError("this server needs a key: send `Authorization: Bearer KEY`")
        offered = key.encode(errors="replace")
        held = [right for known, right in self._rights.items() if hmac.compare_digest(known, offered)]
        if not held:
            raise UnauthorizedError("the key is not one of this server's")
        if held[0] < needed:
            raise ForbiddenError(
                "this key cannot change or export speakers, or change option sets: use one of STENTOR_ADMIN_KEYS"
            )

    def _serves(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            # DNS rebinding needs a name, so a bare address is always safe.
            return any(fnmatchcase(name, pattern) for pattern in self._hosts) or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
