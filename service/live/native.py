"""Stentor's own protocol, at /v1/stream."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from stentor.engine import Options, Recognizer
from stentor.engine.audio.files import HIGHEST_RATE, LOWEST_RATE
from stentor.engine.audio.raw import Encoding
from stentor.engine.errors import StentorError
from stentor.engine.events import Event
from stentor.service.errors import MessageError
from stentor.service.live.announcing import Announcer, Publish, announced_stream
from stentor.service.live.client import Client
from stentor.service.live.messages import parse_message
from stentor.service.live.streams import Streams


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Start(Message):
    type: Literal["start"]
    sample_rate: int = Field(16000, ge=LOWEST_RATE, le=HIGHEST_RATE)
    encoding: Encoding = "pcm_s16le"
    options: dict[str, Any] | None = None
    key: str | None = None


class Configure(Message):
    type: Literal["configure"]
    options: dict[str, Any]


class Flush(Message):
    type: Literal["flush"]


class Ping(Message):
    type: Literal["ping"]


class End(Message):
    type: Literal["end"]


_MESSAGES: TypeAdapter[Start | Configure | Flush | Ping | End] = TypeAdapter(
    Annotated[Start | Configure | Flush | Ping | End, Field(discriminator="type")]
)


async def handle(client: Client, streams: Streams, publish: Publish) -> None:
    socket = client.socket
    socket.joins_audio = True
    if (first := await socket.receive()) is None:
        return
    if isinstance(first, bytes) or not isinstance(start := parse_message(_MESSAGES, first), Start):
        raise MessageError('the first message must be the text {"type": "start", ...}')
    client.authenticate(start.key)
    with announced_stream(client, publish, "stream") as (stream, announcer):
        await _listen(client, streams, start, stream, announcer)


async def _listen(client: Client, streams: Streams, start: Start, stream: str, announcer: Announcer) -> None:
    socket, options = client.socket, Options.parse(start.options or {})

    def emit(event: Event) -> None:
        socket.send(event)
        announcer.take(event)

    async with streams.call(options, start.sample_rate, start.encoding, emit) as call:
        socket.send(_greeting("ready", call.recognizer) | {"id": stream})
        while (received := await socket.receive()) is not None:
            if isinstance(received, bytes):
                await call.feed(received)
                continue
            try:
                message = parse_message(_MESSAGES, received)
                if isinstance(message, End):
                    socket.ending = None  # the client finished first, so nothing was cut short
                    break
                if isinstance(message, Start):
                    raise MessageError("the stream has started already: send `configure` to change its options")
                if isinstance(message, Flush):
                    await call.flush()
                elif isinstance(message, Ping):
                    socket.send({"type": "pong"})
                else:
                    await call.configure(message.options)
                    socket.send(_greeting("configured", call.recognizer))
            except StentorError as error:
                client.report(error, fatal=False)
        await call.finish()


def _greeting(kind: str, recognizer: Recognizer) -> dict[str, object]:
    return {
        "type": kind,
        "styles": recognizer.styles,
        "frame_step": recognizer.frame_step,
        "warnings": recognizer.warnings,
    }
