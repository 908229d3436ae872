"""Writing files so that a full disk or a power cut loses nothing."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from stentor.service.errors import StorageError


@contextmanager
def storing(failure: str) -> Iterator[None]:
    """The operating system's refusals, as StorageError."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"{failure}: {error.strerror or error}") from error


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f"{uuid4()}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """A new name outlives a power cut only once its folder is on disk."""
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
