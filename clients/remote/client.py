"""The server's calls. Options are keywords, as for `Recognizer`, and the server checks them."""

import asyncio
import io
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import ExitStack, aclosing, asynccontextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self
from urllib.parse import quote

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, WebSocketException

from stentor.clients.microphone import Microphone
from stentor.clients.remote.errors import ServerError, refusal, unreachable
from stentor.clients.remote.stream import AsyncStream, as_json
from stentor.engine.errors import OptionsError
from stentor.engine.events import Event, Result
from stentor.engine.options import Options

if TYPE_CHECKING:
    from stentor.engine.audio.raw import Encoding
    from stentor.service.batch import Outcome
    from stentor.service.rest.status import ModelInfo, Models
    from stentor.service.storage.jobs import Job
    from stentor.service.storage.option_sets import OptionSet, OptionSetInfo
    from stentor.service.storage.speakers import SpeakerInfo

DEFAULT_URL = "http://127.0.0.1:8000"
KEY_VARIABLE = "STENTOR_KEY"
CONNECT_SECONDS = 10
POLL_SECONDS = 0.5
SMALL_FILE_BYTES = 256 << 10

File = str | Path | BinaryIO | bytes


class AsyncClient:
    def __init__(self, url: str = DEFAULT_URL, key: str | None = None, timeout: float | None = 600) -> None:
        """`key` defaults to STENTOR_KEY. `timeout` is the longest wait for a REST call's answer, in seconds."""
        self._url, key = _base_url(url), (key or os.environ.get(KEY_VARIABLE, "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise OptionsError("a key is printable ASCII")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._address = self._url.netloc.decode()
        self._direct = self._url.host in ("localhost", "127.0.0.1", "::1")  # a proxy's loopback is not this machine's
        self._http = httpx.AsyncClient(
            base_url=self._url,
            headers=self._headers,
            timeout=httpx.Timeout(timeout, connect=CONNECT_SECONDS),
            transport=httpx.AsyncHTTPTransport() if self._direct else None,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def recognize(self, /, file: File, **options: Any) -> Result:
        result: Result = await self._upload("v1/recognize", "file", [file], options=as_json(options))
        return result

    async def recognize_many(self, /, files: Iterable[File], **options: Any) -> list["Outcome"]:
        """Each file's result or error, in their order."""
        return list((await self._upload("v1/batch", "files", files, options=as_json(options)))["results"])

    async def submit(self, /, files: Iterable[File], **options: Any) -> "Job":
        job: Job = await self._upload("v1/jobs", "files", files, options=as_json(options))
        return job

    async def job(self, id: str) -> "Job":
        job: Job = await self._json("GET", f"v1/jobs/{_segment(id)}")
        return job

    async def results(self, id: str) -> list["Outcome"]:
        """Waits until the job is done."""
        while (await self.job(id))["status"] != "done":
            await asyncio.sleep(POLL_SECONDS)
        return list((await self._json("GET", f"v1/jobs/{_segment(id)}/results"))["results"])

    async def delete_job(self, id: str) -> None:
        await self._request("DELETE", f"v1/jobs/{_segment(id)}")

    async def enrol(
        self, name: str, files: File | Iterable[File], model: str = "", force: bool | None = None
    ) -> "SpeakerInfo":
        """Enrols the speaker, or adds to the enrolment. `force` takes recordings that sound like another person."""
        fields = {"model": model} | ({} if force is None else {"force": str(force).lower()})
        speaker: SpeakerInfo = await self._upload(f"v1/speakers/{_segment(name)}", "files", files, **fields)
        return speaker

    async def speakers(self) -> list["SpeakerInfo"]:
        return list((await self._json("GET", "v1/speakers"))["speakers"])

    async def delete_speaker(self, name: str) -> None:
        await self._request("DELETE", f"v1/speakers/{_segment(name)}")

    async def export_speaker(self, name: str) -> bytes:
        return (await self._request("GET", f"v1/speakers/{_segment(name)}/export")).content

    async def import_speaker(self, name: str, export: bytes) -> "SpeakerInfo":
        """Creates or replaces the enrolment."""
        speaker: SpeakerInfo = await self._json("PUT", f"v1/speakers/{_segment(name)}/export", content=export)
        return speaker

    async def put_option_set(self, name: str, /, **options: Any) -> "OptionSet":
        """Creates or replaces the set, which any call can then name as its `option_set`."""
        stored: OptionSet = await self._json("PUT", f"v1/option-sets/{_segment(name)}", content=as_json(options))
        return stored

    async def option_set(self, name: str) -> "OptionSet":
        stored: OptionSet = await self._json("GET", f"v1/option-sets/{_segment(name)}")
        return stored

    async def option_sets(self) -> list["OptionSetInfo"]:
        return list((await self._json("GET", "v1/option-sets"))["option_sets"])

    async def delete_option_set(self, name: str) -> None:
        await self._request("DELETE", f"v1/option-sets/{_segment(name)}")

    async def models(self) -> "Models":
        models: Models = await self._json("GET", "v1/models")
        return models

    async def model(self, name: str) -> "ModelInfo":
        model: ModelInfo = await self._json("GET", f"v1/models/{_segment(name)}")
        return model

    @asynccontextmanager
    async def stream(
        self, sample_rate: int = 16000, encoding: "Encoding" = "pcm_s16le", **options: Any
    ) -> AsyncIterator[AsyncStream]:
        url = self._url.join("v1/stream").copy_with(scheme=self._url.scheme.replace("http", "ws"))
        try:
            socket = await connect(
                str(url),
                additional_headers=self._headers,
                open_timeout=CONNECT_SECONDS,
                compression=None,
                max_size=None,
                max_queue=None,
                proxy=None if self._direct else True,
            )
        except InvalidStatus as error:
            raise refusal(error.response.status_code, error.response.body) from None
        except (OSError, WebSocketException) as error:
            raise unreachable(self._address, error) from error
        async with socket, aclosing(AsyncStream(socket, encoding)) as stream:
            await stream.start(sample_rate, options)
            yield stream

    async def stream_file(self, /, file: File, **options: Any) -> AsyncGenerator[Event, None]:
        """Decodes the file here, and streams it as fast as the server hears it."""
        from stentor.engine.audio.files import read_blocks  # PyAV, which no other call needs

        raw = Options.parse({"raw": options.pop("raw", None)}).raw
        blocks = read_blocks(io.BytesIO(file) if isinstance(file, bytes) else file, raw=raw)
        first = await asyncio.to_thread(blocks.__next__)
        samples = (block.mixed() for block in chain([first], blocks))
        async with self.stream(first.rate, "pcm_f32le", **options) as stream, aclosing(stream.hear(samples)) as events:
            async for event in events:
                yield event

    async def microphone(
        self, /, device: str | None = None, seconds: float | None = None, **options: Any
    ) -> AsyncGenerator[Event, None]:
        """Streams an input device, for `seconds` or until the generator is closed."""
        microphone = Microphone(device)
        async with self.stream(microphone.rate, **options) as stream:
            with microphone.listen(seconds, until_ctrl_c=False) as blocks:
                async with aclosing(stream.hear(blocks)) as events:
                    async for event in events:
                        yield event

    async def _upload(self, path: str, field: str, files: File | Iterable[File], **fields: str) -> Any:
        with ExitStack() as stack:
            several: Any = [files] if isinstance(files, str | Path | bytes) or hasattr(files, "read") else files
            parts = [(field, _part(file, stack)) for file in several]
            return await self._json("POST", path, files=parts, data=fields)

    async def _json(self, method: str, path: str, **body: Any) -> Any:
        response = await self._request(method, path, **body)
        try:
            return response.json()
        except ValueError:
            raise refusal(response.status_code, b"") from None

    async def _request(self, method: str, path: str, **body: Any) -> httpx.Response:
        try:
            response = await self._http.request(method, path, **body)
        except httpx.HTTPError as error:
            raise unreachable(self._address, error) from error
        if not response.is_success:
            raise refusal(response.status_code, response.content)
        return response


def _base_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(re.sub("^ws", "http", text) if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536:
            return url.copy_with(path=url.path.rstrip("/").removesuffix("/v1/stream") + "/")
    except httpx.InvalidURL:
        pass
    raise OptionsError(f"{text!r} is not a server's address, such as {DEFAULT_URL}")


def _segment(name: str) -> str:
    if name in ("", ".", "..") or "/" in name:  # even escaped, it would name another path
        raise ServerError("bad_request", f"{name!r} is not a name: none is empty, `.` or `..`, or holds a slash")
    return quote(name, safe="")


def _part(file: File, stack: ExitStack) -> tuple[str, BinaryIO | bytes]:
    """Small files are read at once, since a thousand could not all be open."""
    if not isinstance(file, str | Path):
        return Path(str(getattr(file, "name", "audio"))).name, file
    path = Path(file)
    name = path.name.encode(errors="replace").decode()
    return name, path.read_bytes() if path.stat().st_size < SMALL_FILE_BYTES else stack.enter_context(path.open("rb"))
