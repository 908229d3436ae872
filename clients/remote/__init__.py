"""A client for a Stentor server. `AsyncClient` holds the logic, and `Client` runs it on a thread of its own."""

from stentor.clients.push_to_talk import FLUSH
from stentor.clients.remote.blocking import Client, Stream
from stentor.clients.remote.client import AsyncClient
from stentor.clients.remote.errors import ServerError
from stentor.clients.remote.stream import AsyncStream

__all__ = ["FLUSH", "AsyncClient", "AsyncStream", "Client", "ServerError", "Stream"]
