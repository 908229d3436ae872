"""What the webhook and Twilio's subscribers are told of a stream."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any, cast
from uuid import uuid4

from stentor.engine.events import Event
from stentor.engine.summary import Summarizer
from stentor.service.errors import MessageError, problem_of
from stentor.service.live.client import Client
from stentor.service.live.messages import later
from stentor.service.live.socket import DisconnectedError

MAX_LABEL_LENGTH = 200

Publish = Callable[[Mapping[str, Any]], None]


class Announcer:
    """Of one track."""

    def __init__(self, publish: Publish) -> None:
        self._publish, self._summarizer = publish, Summarizer()
        self.summary = self._summarizer.summary

    def take(self, event: Event, offset: float = 0.0) -> None:
        """`offset` is how long the caller's clock had run when the engine's began."""
        if event["type"] in ("final", "alert", "keyword"):
            moved = later(event, offset)
            self._summarizer.add([cast(Event, moved)])
            self._publish(moved)


def numbered(publish: Publish, names: Mapping[str, Any]) -> Publish:
    numbers = count(1)
    return lambda event: publish({**event, **names, "sequence": next(numbers)})


@contextmanager
def announced(
    client: Client, publish: Publish, opening: Mapping[str, Any], closing: Callable[[], Mapping[str, Any]]
) -> Iterator[None]:
    """Between `started` and `stopped`, with any error that refused the stream or cut it short."""
    publish({"type": "started", **opening})
    try:
        yield
        if client.socket.ending:
            raise client.socket.ending
    except DisconnectedError:
        raise
    except Exception as error:
        publish({"type": "error", **problem_of(error)})
        raise
    finally:
        publish({"type": "stopped", **closing()})


@contextmanager
def announced_stream(client: Client, publish: Publish, source: str) -> Iterator[tuple[str, Announcer]]:
    """Of one track, under a new id."""
    label, stream = client.query.get("label"), str(uuid4())
    if label and len(label) > MAX_LABEL_LENGTH:
        raise MessageError(f"URL.label: it may have up to {MAX_LABEL_LENGTH} characters")
    publish = numbered(publish, {"source": source, "id": stream, "label": label})
    announcer = Announcer(publish)
    with announced(client, publish, {}, lambda: {"summary": announcer.summary()}):
        yield stream, announcer
