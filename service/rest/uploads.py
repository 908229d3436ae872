"""Request bodies, in bounded memory. All the files of a form share one temporary file.

Starlette's parser keeps up to 1 MiB of each part in memory, and opens a file for each larger one.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from io import RawIOBase
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

from fastapi import Request, Response, UploadFile
from fastapi.routing import APIRoute
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException

from stentor.engine.errors import LimitError, StentorError
from stentor.service.errors import StorageError
from stentor.service.storage.disk import storing

MEMORY_BYTES = 1 << 20
MAX_PARTS = 1000  # files, and as many fields
MAX_FIELD_BYTES = 1 << 20
MAX_TEXT_BYTES = 2 << 20  # all the fields together
REFERENCES_FIELD = "known_speaker_references[]"  # OpenAI's: audio sent as text, so it is taken as a file


class Spool:
    """A body's bytes: in memory while they are few, and then in a file with no name."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        self._pending = bytearray()
        self.size = 0

    def append(self, data: bytes) -> None:
        self._pending += data
        self.size += len(data)

    async def flush(self) -> None:
        data, self._pending = self._pending, bytearray()
        await self._run(self._write, data)

    def read(self, start: int = 0, count: int = -1) -> bytes:
        with storing("the upload cannot be read back"):
            self._file.seek(start)
            return self._file.read(count)

    async def close(self) -> None:
        with suppress(OSError):  # closing tries a failed write again
            await self._run(self._file.close)

    async def _run(self, work: Callable[..., None], *arguments: object) -> None:
        if self.size > MEMORY_BYTES:
            await asyncio.to_thread(work, *arguments)
        else:
            work(*arguments)

    def _write(self, data: bytearray) -> None:
        with storing("the upload cannot be stored"):
            self._file.write(data)
            self._file.flush()


@asynccontextmanager
async def spooled_body(request: Request, limit: int, too_large: str) -> AsyncIterator[Spool]:
    spool = Spool()
    try:
        async for piece in request.stream():
            spool.append(piece)
            if spool.size > limit:
                raise LimitError(too_large)
            await spool.flush()
        yield spool
    finally:
        await spool.close()


class _Section(RawIOBase):
    """One file of a spool."""

    def __init__(self, spool: Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size, self._position = spool, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self._size - self._position)
        count = left if size is None or size < 0 else min(size, left)
        data = self._spool.read(self._start + self._position, count) if count else b""
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Form(FormData):
    spool: Spool

    async def close(self) -> None:
        await self.spool.close()


class _FormReader:
    """The callbacks of python-multipart's parser."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self.items: list[tuple[str, Any]] = []
        self.unfinished = False
        self._files = self._text_bytes = 0

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": self._take,
                "on_part_end": self._end,
            },
        )

    def _begin(self) -> None:
        self.unfinished, self._start = True, self._spool.size
        self._header, self._value, self._text = bytearray(), bytearray(), bytearray()
        self._name: str | None = None
        self._filename: str | None = None

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            _, fields = parse_options_header(bytes(self._value))
            self._name, self._filename = (
                _decoded(fields[key]) if key in fields else None for key in (b"name", b"filename")
            )
            if self._name == REFERENCES_FIELD:
                self._filename = ""
        self._header, self._value = bytearray(), bytearray()

    def _take(self, data: bytes, start: int, end: int) -> None:
        if self._filename is not None:
            self._spool.append(data[start:end])
            return
        self._text += data[start:end]
        self._text_bytes += end - start
        if len(self._text) > MAX_FIELD_BYTES or self._text_bytes > MAX_TEXT_BYTES:
            raise HTTPException(400, f"the maximum size is {MAX_FIELD_BYTES} bytes a field, {MAX_TEXT_BYTES} in all")

    def _end(self) -> None:
        if self._name is None:
            raise HTTPException(400, "a part of the form has no name")
        if self._filename is None:
            self.items.append((self._name, _decoded(self._text)))
        else:
            size = self._spool.size - self._start
            file = cast(BinaryIO, _Section(self._spool, self._start, size))
            self.items.append((self._name, UploadFile(file, size=size, filename=self._filename)))
            self._files += 1
        if max(self._files, len(self.items) - self._files) > MAX_PARTS:
            raise HTTPException(400, f"the maximum is {MAX_PARTS} files, and as many fields")
        self.unfinished = False


def _decoded(text: bytes | bytearray) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")


class BodyError(HTTPException):
    """FastAPI turns any other exception that is raised while it reads a body into a nameless 400."""

    def __init__(self, cause: StentorError) -> None:
        super().__init__(400)
        self.cause = cause


class _FormRequest(Request):
    _parsed: FormData | None = None

    async def form(self, **_: object) -> FormData:  # type: ignore[override]
        if self._parsed is None:
            kind, fields = parse_options_header(self.headers.get("content-type"))
            # Every form here needs a file, so one of another kind is as good as empty.
            self._parsed = await self._parse(fields) if kind.lower() == b"multipart/form-data" else FormData()
        return self._parsed

    async def _parse(self, fields: dict[bytes, bytes]) -> FormData:
        if b"boundary" not in fields:
            raise HTTPException(400, "the form's Content-Type has no boundary")
        reader = _FormReader(spool := Spool())
        try:
            parser = reader.parser(fields[b"boundary"])
            async for piece in self.stream():
                parser.write(piece)
                await spool.flush()
            if reader.unfinished:
                raise HTTPException(400, "the form ends in the middle of a part")
        except BaseException as error:
            await spool.close()
            if isinstance(error, FormParserError):
                raise HTTPException(400, "the body is not a multipart form") from None
            raise BodyError(error) if isinstance(error, StorageError) else error from None
        form = _Form(reader.items)
        form.spool = spool
        return form


class FormRoute(APIRoute):
    """For every router that takes a form."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_form(request: Request) -> Response:
            return await handle(_FormRequest(request.scope, request.receive))

        return handle_form
