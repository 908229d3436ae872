"""Vosk's WebSocket protocol, at /. Each audio message, `reset` and `eof` gets exactly one reply, and `config` none."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from stentor.engine import Options
from stentor.engine.audio.files import HIGHEST_RATE, LOWEST_RATE
from stentor.engine.audio.wav import LONGEST_HEADER, wav_header
from stentor.engine.events import Event
from stentor.engine.model import Model
from stentor.engine.options import MAX_PHRASE_LENGTH, MAX_PHRASES, describe
from stentor.service.catalogue import Catalogue
from stentor.service.errors import MessageError
from stentor.service.live.announcing import Announcer, Publish, announced_stream
from stentor.service.live.call import Call
from stentor.service.live.client import Client
from stentor.service.live.messages import listed, option_fields, parse_message
from stentor.service.live.streams import Slot, Streams
from stentor.service.live.vosk_replies import UNKNOWN, Replies

MOST_ALTERNATIVES = 10
WHOLE_PHRASE_ODDS = 1_000_000  # against any other sequence of the phrases' words


class Config(BaseModel):
    """With Vosk's defaults. Like Vosk, it ignores any other field."""

    sample_rate: float | None = Field(None, ge=LOWEST_RATE, le=HIGHEST_RATE)
    phrase_list: list[Annotated[str, Field(max_length=MAX_PHRASE_LENGTH)]] | None = Field(
        None, max_length=MAX_PHRASES, fail_fast=True
    )
    words: bool = True
    max_alternatives: int = Field(0, ge=0)
    model: str | None = None
    options: dict[str, Any] = {}
    key: str | None = None


class Message(BaseModel):
    config: Config | None = None
    eof: bool = False
    reset: bool = False


_MESSAGE = TypeAdapter(Message)


async def handle(client: Client, streams: Streams, models: Catalogue, default_rate: int, publish: Publish) -> None:
    socket = client.socket
    if "key" in client.query:  # Asterisk's module can send neither a header nor a `config`
        client.authenticate(client.query["key"])
    if (message := await _receive(client)) is None:
        return
    client.authenticate(message.config.key if isinstance(message, Message) and message.config else None)
    with announced_stream(client, publish, "vosk") as (_, announcer), streams.slot() as slot:
        session = Session(slot, models, client.query, default_rate, announcer)
        while message is not None:
            if isinstance(message, bytes):
                await session.feed(message)
                socket.send(session.replies.progress())
            elif message.config:
                await session.configure(message.config)
            elif message.reset:
                await session.finish()
                socket.send(session.replies.result())
            elif message.eof:
                socket.ending = None  # the client finished first, so nothing was cut short
                break
            else:
                raise MessageError(
                    "Vosk's text messages are `config`, `reset` and `eof`; Stentor's own go to /v1/stream"
                )
            message = await _receive(client)
        await session.finish()
        summary = announcer.summary()
        socket.send(session.replies.result() | ({"summary": summary} if summary["utterances"] else {}))


async def _receive(client: Client) -> Message | bytes | None:
    received = await client.socket.receive()
    return parse_message(_MESSAGE, received) if isinstance(received, str) else received


class Session:
    """A call begins with the first audio, and again after each `reset` or change of `config`. The clock runs on."""

    def __init__(
        self, slot: Slot, models: Catalogue, query: Mapping[str, str], default_rate: int, announcer: Announcer
    ) -> None:
        self._announcer = announcer
        self._slot, self._models, self._query, self._default_rate = slot, models, query, default_rate
        self._config = _config_in(query)
        self._call: Call | None = None
        self.replies = Replies()
        self._shape_replies()

    async def feed(self, audio: bytes) -> None:
        if self._call is None:
            options = await self._slot.resolved(await asyncio.to_thread(self._options))
            options, has_unknown = await asyncio.to_thread(self._with_phrase_list, options)
            options = await self._slot.for_dictation(options)
            self.replies.transcribes = options.transcribe
            self.replies.unmatched = UNKNOWN if has_unknown else ""
            header = wav_header(audio[:LONGEST_HEADER])
            rate = self._config.sample_rate or (header and header.rate) or self._default_rate
            self._call = await self._slot.open(options, round(rate), "pcm_s16le", self._emit)
        await self._call.feed(audio)

    async def configure(self, changes: Config) -> None:
        config = self._config.model_copy(update={name: getattr(changes, name) for name in changes.model_fields_set})
        if dict(config) != dict(self._config):
            await self.finish()
            self._config = config
            self._shape_replies()

    async def finish(self) -> None:
        if self._call:
            await self._call.finish()
            self.replies.offset += self._call.duration
            self._call = None

    def _emit(self, event: Event) -> None:
        self.replies.take(event)
        self._announcer.take(event, self.replies.offset)

    def _shape_replies(self) -> None:
        self.replies.words, self.replies.alternatives = self._config.words, self._config.max_alternatives > 0

    def _options(self) -> Options:
        """And whether any list of phrases has `[unk]`, which is no phrase but the text of all other speech."""
        config = self._config
        fields = option_fields(self._query) | config.options
        fields |= {"trace": False, "alternatives": min(config.max_alternatives, MOST_ALTERNATIVES)}
        return Options.parse(fields | ({"model": config.model} if config.model else {}))

    def _with_phrase_list(self, options: Options) -> tuple[Options, bool]:
        whole, vocabulary = options.phrases or (), self._config.phrase_list or ()
        changes: dict[str, Any] = {"phrases": _without_unknown(whole) or None}
        if phrases := _without_unknown(vocabulary):
            changes = {"phrases": None, "grammar": grammar_of(phrases, self._models.get(options.model))}
        has_unknown = any(UNKNOWN in phrase for phrase in (*whole, *vocabulary))
        return Options.parse(options.model_dump(exclude_unset=True) | changes), has_unknown


def _config_in(query: Mapping[str, str]) -> Config:
    """For clients that send no `config`."""
    fields: dict[str, Any] = {
        name: query[name] for name in ("sample_rate", "words", "max_alternatives") if name in query
    }
    if "phrase_list" in query:
        fields["phrase_list"] = listed(query["phrase_list"])
    try:
        return Config.model_validate(fields)
    except ValidationError as error:
        raise MessageError(describe(error, "URL")) from None


def _without_unknown(phrases: Sequence[str]) -> list[str]:
    return [words for phrase in phrases if (words := phrase.replace(UNKNOWN, " ").strip())]


def grammar_of(phrases: Sequence[str], model: Model) -> str:
    """Vosk favours the listed phrases but hears their words in any order, so people list a vocabulary as one phrase."""
    tokens = [model.lexicon.tokens(phrase) for phrase in phrases]
    whole = "|".join(_quoted(" ".join(phrase)) for phrase in tokens)
    words = "|".join(map(_quoted, dict.fromkeys(token for phrase in tokens for token in phrase)))
    return f"public <phrase_list> = /{WHOLE_PHRASE_ODDS}/ ({whole}) | /1/ ({words})+;"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
