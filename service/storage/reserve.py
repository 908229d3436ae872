"""Disk space held back for SQLite's journal, without which nothing could be deleted from a full disk."""

import os
from contextlib import suppress
from pathlib import Path

from stentor.service.storage.disk import storing

LARGEST_DELETION = 32 << 20  # the longest enrolment takes 24 MB
MARGIN = 256 << 10


class Reserve:
    def __init__(self, database_file: Path) -> None:
        self._database_file, self._path = database_file, database_file.with_suffix(".reserve")

    def extend(self, growth: int) -> None:
        """Before the database grows by so many bytes. If there is no room, it raises StorageError and takes none."""
        with storing("the enrolment cannot be stored"):
            before = self._path.stat().st_size if self._path.exists() else 0
            try:
                self._fill(growth)
            except OSError:
                os.truncate(self._path, before)
                raise

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def restore(self) -> None:
        """As far as there is room."""
        with suppress(OSError):
            self._fill(0)

    def _fill(self, growth: int) -> None:
        """A journal holds each changed page once. Random bytes take space on a compressing file system too."""
        with self._path.open("ab", buffering=0) as file:
            wanted = min(self._database_file.stat().st_size + growth, LARGEST_DELETION) + MARGIN
            while (missing := wanted - file.seek(0, os.SEEK_END)) > 0:
                file.write(os.urandom(min(missing, 1 << 20)))
