"""Carries lines from the worker that has a call to every worker that has subscribers, itself included."""

import asyncio
import os
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa

from stentor.service.errors import StorageError
from stentor.service.settings import Settings
from stentor.service.storage.database import Database

FOLDER_VARIABLE = "STENTOR_RELAY_FOLDER"  # the server sets it for its workers
LONGEST_LINE = 8 << 20
STALL_SECONDS = 5
PIECE_CHARACTERS = 1900  # of up to four bytes each, under NOTIFY's limit of 8,000

Deliver = Callable[[bytes], None]


class Relay(Protocol):
    async def send(self, lines: Sequence[bytes]) -> None: ...

    async def listen(self, deliver: Deliver, ready: asyncio.Event) -> None:
        """Until it is cancelled, or raises OSError or StorageError."""


def relay_for(settings: Settings, database: Database) -> Relay:
    if settings.database_url:
        return PostgresqlRelay(database)
    return FolderRelay(Path(os.environ[FOLDER_VARIABLE])) if FOLDER_VARIABLE in os.environ else LoneRelay()


class LoneRelay:
    _deliver: Deliver | None = None

    async def send(self, lines: Sequence[bytes]) -> None:
        if self._deliver:
            for line in lines:
                self._deliver(line)

    async def listen(self, deliver: Deliver, ready: asyncio.Event) -> None:
        self._deliver = deliver
        ready.set()
        await asyncio.Future()


class FolderRelay:
    """Between the workers of one machine, over Unix sockets in a private folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def send(self, lines: Sequence[bytes]) -> None:
        sends = [self._send_to(path, b"\n".join([*lines, b""])) for path in self._folder.iterdir()]
        for failure in filter(None, await asyncio.gather(*sends, return_exceptions=True)):
            raise failure

    async def listen(self, deliver: Deliver, ready: asyncio.Event) -> None:
        async def take(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer), suppress(OSError):
                while (line := await reader.readline()).endswith(b"\n"):
                    deliver(line)

        if not hasattr(asyncio, "start_unix_server"):
            raise OSError("this system has no Unix sockets")
        async with await asyncio.start_unix_server(take, str(self._folder / str(os.getpid())), limit=LONGEST_LINE):
            ready.set()
            await asyncio.Future()

    async def _send_to(self, path: Path, text: bytes) -> None:
        with suppress(ConnectionRefusedError, FileNotFoundError):  # that worker is gone, and its subscribers too
            async with asyncio.timeout(STALL_SECONDS):
                reader, writer = await asyncio.open_unix_connection(str(path))
                with closing(writer):
                    writer.write(text)
                    writer.write_eof()
                    await reader.read()  # it closes once it has delivered them, which keeps the next ones in order


class PostgresqlRelay:
    """Between replicas, by NOTIFY. No table holds what was said."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._channel = f"stentor_{database.id.hex}"  # installations in two schemas of one database share its channels

    async def send(self, lines: Sequence[bytes]) -> None:
        text, batch = b"\n".join(lines).decode(), uuid.uuid4().hex
        starts = range(0, len(text), PIECE_CHARACTERS)
        # Counted down, to mark the last piece and because PostgreSQL drops a repeated payload.
        pieces = [f"{batch} {len(starts) - n} {text[at : at + PIECE_CHARACTERS]}" for n, at in enumerate(starts, 1)]
        await asyncio.to_thread(self._notify, pieces)

    async def listen(self, deliver: Deliver, ready: asyncio.Event) -> None:
        import psycopg

        batches = defaultdict[str, str](str)
        try:
            async with await psycopg.AsyncConnection.connect(
                **self._database.connect_arguments, autocommit=True
            ) as connection:
                await connection.execute(f"LISTEN {self._channel}")
                ready.set()
                async for notice in connection.notifies():
                    batch, left, piece = notice.payload.split(" ", 2)
                    batches[batch] += piece
                    if left == "0":
                        for line in batches.pop(batch).split("\n"):
                            deliver(line.encode())
        except psycopg.Error as error:
            raise StorageError("the database cannot be listened to") from error

    def _notify(self, pieces: Sequence[str]) -> None:
        with self._database.transaction() as connection:
            for piece in pieces:
                connection.execute(sa.select(sa.func.pg_notify(self._channel, piece)))
