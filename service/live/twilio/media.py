"""The socket that Twilio opens, at /v1/twilio. Twilio only sends, so every result goes to the broker."""

from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from pydantic.alias_generators import to_camel

from stentor.engine import Options
from stentor.engine.events import Event
from stentor.service.errors import MessageError
from stentor.service.live.announcing import Announcer, Publish, announced, numbered
from stentor.service.live.call import Call
from stentor.service.live.client import Client
from stentor.service.live.messages import FLAT_LISTS, FLAT_VALUES, option_fields, parse_message
from stentor.service.live.socket import DisconnectedError
from stentor.service.live.streams import Streams

RATE = 8000
SILENCE = b"\xff"
JITTER_SECONDS = 0.1  # a shorter hole in a track's timestamps is not filled
SKEW_SECONDS = 1.0  # how far a track may trail the other before it is taken to have paused
LONGEST_PAUSE = 3.0  # enough silence to end any utterance; the rest of a hole only moves the clock
OWN_PARAMETERS = ("key", "options", *FLAT_LISTS, *FLAT_VALUES)

TrackName = Literal["inbound", "outbound"]


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, val_json_bytes="base64")


class MediaFormat(Part):
    encoding: Literal["audio/x-mulaw"]
    sample_rate: Literal[8000]
    channels: Literal[1]


class Start(Part):
    call_sid: str = Field(max_length=100)
    stream_sid: str = Field(max_length=100)
    tracks: list[TrackName] = Field(min_length=1, max_length=2, fail_fast=True)
    media_format: MediaFormat
    custom_parameters: dict[str, str] = Field({}, max_length=100, fail_fast=True)


class Media(Part):
    track: TrackName
    timestamp: int = Field(ge=0, lt=1 << 40)  # milliseconds, written as a string
    payload: bytes


class Message(Part):
    event: str
    start: Start | None = None
    media: Media | None = None


_MESSAGE = TypeAdapter(Message)


class Track:
    """One party's audio, kept on Twilio's clock across holes."""

    call: Call

    def __init__(self, name: TrackName, publish: Publish) -> None:
        self.announcer = Announcer(lambda event: publish({**event, "track": name}))
        self._skipped = 0.0  # seconds of holes that were not fed
        self._paused = LONGEST_PAUSE  # seconds of silence fed since the last audio

    @property
    def clock(self) -> float:
        return self._skipped + self.call.duration

    def emit(self, event: Event) -> None:
        self.announcer.take(event, self._skipped)

    async def feed(self, time: float, audio: bytes) -> None:
        await self.pause_until(time)
        self._paused = 0.0
        await self.call.feed(audio)

    async def pause_until(self, time: float) -> None:
        if (hole := time - self.clock) >= JITTER_SECONDS:
            filled = min(hole, LONGEST_PAUSE - self._paused)
            await self.call.feed(SILENCE * round(filled * RATE))
            self._paused, self._skipped = self._paused + filled, self._skipped + hole - filled


async def handle(client: Client, streams: Streams, publish: Publish) -> None:
    client.takes_errors = False  # Twilio's reference allows no message on this socket
    message = await _receive(client)
    if message and message.event == "connected":
        message = await _receive(client)
    if message is None:
        return
    if message.event != "start" or not (start := message.start):
        raise MessageError("Twilio's stream opens with `connected` and then `start`")
    client.authenticate(start.custom_parameters.get("key"))
    names = {"source": "twilio", "id": start.stream_sid, "call_sid": start.call_sid, "stream_sid": start.stream_sid}
    publish = numbered(publish, names)
    tracks = {name: Track(name, publish) for name in start.tracks}
    theirs = {name: value for name, value in start.custom_parameters.items() if name not in OWN_PARAMETERS}

    def closing() -> dict[str, Any]:
        return {"summaries": {name: track.announcer.summary() for name, track in tracks.items()}}

    with announced(client, publish, {"tracks": list(tracks), "parameters": theirs}, closing):
        await _listen(client, streams, Options.parse(option_fields(start.custom_parameters) | {"trace": False}), tracks)


async def _listen(client: Client, streams: Streams, options: Options, tracks: Mapping[TrackName, Track]) -> None:
    async with AsyncExitStack() as stack:
        for track in tracks.values():
            track.call = await stack.enter_async_context(streams.call(options, RATE, "mulaw", track.emit))
            stack.push_async_callback(track.call.finish)  # however the call ends, its last words are wanted
        with suppress(DisconnectedError):
            while message := await _receive(client):
                if message.event == "stop":
                    client.socket.ending = None  # Twilio finished first, so nothing was cut short
                    return
                if message.event == "media":
                    await _feed(message.media, tracks)


async def _feed(media: Media | None, tracks: Mapping[TrackName, Track]) -> None:
    if media is None or media.track not in tracks:
        raise MessageError("a `media` message must carry one of the tracks that `start` named")
    time = media.timestamp / 1000
    await tracks[media.track].feed(time, media.payload)
    for track in tracks.values():
        await track.pause_until(time - SKEW_SECONDS)


async def _receive(client: Client) -> Message | None:
    received = await client.socket.receive()
    return None if received is None else parse_message(_MESSAGE, received)
