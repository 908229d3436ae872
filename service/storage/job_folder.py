"""One job's files: `request.json`, `N.audio` for each file still to do, and `N.json` for each file done."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import FileIO, RawIOBase
from pathlib import Path
from typing import Any, BinaryIO, cast
from uuid import UUID

import orjson

from stentor.engine import Options
from stentor.engine.errors import NotFoundError
from stentor.service.errors import StorageError
from stentor.service.storage.disk import storing, sync_folder, write_atomically


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._request = path, path / "request.json"

    def create(self, database: UUID, options: Options, uploads: Sequence[tuple[str, BinaryIO]]) -> None:
        with storing("the upload cannot be stored"):
            self.path.mkdir(0o700, parents=True)
            for number, (_, upload) in enumerate(uploads):
                with self.audio(number).open("wb") as file:
                    shutil.copyfileobj(upload, file)
                    file.flush()
                    os.fsync(file.fileno())
            request = {"options": options.model_dump(exclude_unset=True), "names": [name for name, _ in uploads]}
            write_atomically(self._request, orjson.dumps({"database": database, **request}))
            sync_folder(self.path.parent)

    def request(self) -> tuple[Options, list[str]]:
        with storing("the job cannot be read"):
            request = orjson.loads(self._request.read_bytes())
        return Options.parse(request["options"]), request["names"]

    def is_foreign_to(self, database: UUID) -> bool:
        """Whether it may be a job of another database. An upload that was cut short is nobody's."""
        return self._request.exists() and orjson.loads(self._request.read_bytes()).get("database") != str(database)

    def audio(self, number: int) -> Path:
        return self.path / f"{number}.audio"

    @contextmanager
    def reading_audio(self, number: int) -> Iterator[tuple[BinaryIO, int]]:
        """The file and its size. If the disk fails, StorageError takes the place of whatever the decoder made of it."""
        with storing("the job's audio cannot be read"):
            if not self.audio(number).exists():
                raise NotFoundError("the file's audio was removed from the server's data folder")
            size, file = self.audio(number).stat().st_size, FileIO(self.audio(number))
        with file, _FaultRecorder(file) as recorder:
            try:
                yield cast(BinaryIO, recorder), size
            finally:
                if recorder.fault:
                    raise StorageError(f"the job's audio cannot be read: {recorder.fault.strerror}")

    def outcome(self, number: int) -> Path:
        return self.path / f"{number}.json"

    def write_outcome(self, number: int, outcome: bytes) -> None:
        with storing("the job's result cannot be written"):
            write_atomically(self.outcome(number), outcome)

    def remove_audio(self, number: int) -> None:
        with storing("the job's audio cannot be removed"):
            self.audio(number).unlink(missing_ok=True)

    def remove_drafts(self) -> None:
        """A runner that was killed may have left one."""
        with storing("the job's drafts cannot be removed"):
            for draft in self.path.glob("*.draft"):
                draft.unlink(missing_ok=True)

    def remove(self) -> None:
        for _ in range(2):  # its runner may add a file during the first pass
            shutil.rmtree(self.path, ignore_errors=True)
        if self.path.is_dir():
            raise StorageError("the job's files cannot be removed from the data folder")


def job_folders(root: Path) -> list[JobFolder]:
    return [JobFolder(path) for path in root.glob("????????-????-????-????-????????????")]


class _FaultRecorder(RawIOBase):
    """FFmpeg takes a failed read for damage in the file."""

    def __init__(self, file: FileIO) -> None:
        self._file = file
        self.fault: OSError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            return self._file.readinto(buffer) or 0
        except OSError as error:
            self.fault = error
            raise
