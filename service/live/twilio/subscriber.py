"""The socket on which an application follows calls, at /v1/twilio/events."""

import asyncio
from typing import Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter

from stentor.service.access import Right
from stentor.service.errors import ForbiddenError, MessageError, ShutdownError
from stentor.service.live.client import Client
from stentor.service.live.messages import parse_message
from stentor.service.live.twilio.broker import Broker

FOREVER = 10 * 365 * 86400
LAST_FINALS_SECONDS = 1.0


class Subscribe(BaseModel):
    model_config = ConfigDict(extra="forbid")

    type: Literal["subscribe"]
    call_sid: str | None = None
    key: str | None = None


_SUBSCRIBE = TypeAdapter(Subscribe)


async def handle(client: Client, broker: Broker) -> None:
    socket = client.socket
    if (first := await socket.receive()) is None:
        return
    request = parse_message(_SUBSCRIBE, first)
    client.authenticate(request.key)
    if request.call_sid is None:  # the key that is given to Twilio must not let its holder overhear every call
        try:
            client.require(Right.ENROL)
        except ForbiddenError:
            raise ForbiddenError("following every call needs one of STENTOR_ADMIN_KEYS: or name a `call_sid`") from None
    async with broker.subscription(socket, request.call_sid):
        socket.send({"type": "subscribed"})
        socket.set_idle_timeout(FOREVER)
        while (received := await socket.receive()) is not None:
            if received:
                raise MessageError("a subscriber sends nothing after `subscribe`")
        if isinstance(socket.ending, ShutdownError):  # the calls are being ended at this same moment
            await asyncio.sleep(LAST_FINALS_SECONDS)
