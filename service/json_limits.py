"""Refusing JSON whose shape makes it costly to parse. A parser holds the GIL, so a thread would stall streams too."""

from stentor.engine import Options
from stentor.engine.errors import LimitError
from stentor.engine.options import MAX_PHRASES

# Room for options that have a list of pronunciations, and a keyword's confidence, for each of the most phrases.
MAX_CONTAINERS = MAX_PHRASES + 1000
MAX_KEYS = 2 * MAX_PHRASES + 1000


def check_shape(text: str | bytes, subject: str, containers: int = MAX_CONTAINERS, keys: int = MAX_KEYS) -> None:
    if len(text) <= min(containers, keys):
        return
    data = text.encode(errors="replace") if isinstance(text, str) else text
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_strings = b"".join(unescaped.split(b'"')[::2])
    if outside_strings.count(b"[") + outside_strings.count(b"{") > containers or outside_strings.count(b":") > keys:
        raise LimitError(f"{subject}: JSON may hold up to {containers} lists and objects, and {keys} fields")


def parse_options(text: str | None) -> Options:
    check_shape(text or "", "options")
    return Options.parse(text or "{}")
