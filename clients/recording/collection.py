"""A folder of takes and its manifest. Files are only ever created, and the manifest only ever grows."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from stentor.clients.terminal import CommandError
from stentor.engine.text.normalization import word_key
from stentor.models.data.manifest import Row, read_manifest

MANIFEST_NAME = "manifest.jsonl"


class Prompt(NamedTuple):
    text: str
    style: str
    lost: Path | None = None  # a file that the manifest lists but that has been deleted, and is to be made again


class Collection:
    def __init__(self, folder: Path, speaker: str, split: str | None) -> None:
        self.manifest, self._speaker, self._split = folder / MANIFEST_NAME, speaker, split
        folder.mkdir(parents=True, exist_ok=True)
        with self.manifest.open("a+b") as file:  # a folder that cannot be written is found before the first take
            file.seek(0)
            content = file.read().removeprefix(b"\xef\xbb\xbf").strip()
        self._rows: list[Row] = read_manifest(self.manifest) if content else []
        if content and not content.startswith(b"{"):
            raise CommandError(f"{self.manifest} is not JSON Lines, so takes cannot be added to it")

    def remaining(self, words: Sequence[str], styles: Sequence[str], takes: int) -> list[Prompt]:
        """A style at a time, and the whole list before any word again, so that a word's takes differ."""
        mine = [row for row in self._rows if word_key(row.speaker or "") == word_key(self._speaker)]
        prompts = []
        for style in styles:
            rows = [row for row in mine if word_key(row.style or "") == word_key(style)]
            held = Counter(word_key(row.text) for row in rows if _tests(row.split) == _tests(self._split))
            prompts += [Prompt(row.text, style, path) for row in rows if not (path := _path(row)).exists()]
            prompts += [Prompt(word, style) for take in range(takes) for word in words if held[word_key(word)] <= take]
        return prompts

    def add(self, prompt: Prompt, wav: bytes, notes: Mapping[str, object]) -> None:
        """The audio is on disk before its row is."""
        if prompt.lost and _create(prompt.lost, wav):
            return
        listed = set(map(_path, self._rows))
        path = next(path for path in self._paths(prompt) if path not in listed and _create(path, wav))
        audio = path.relative_to(self.manifest.parent).as_posix()
        row = {"audio": audio, "text": prompt.text, "style": prompt.style, "speaker": self._speaker}
        line = json.dumps({**row, **({"split": self._split} if self._split else {}), **notes}, ensure_ascii=False)
        with self.manifest.open("a+b") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            gap = "" if file.read(1) in (b"", b"\n") else "\n"  # editors leave the last line open
            file.write(f"{gap}{line}\n".encode())
            file.flush()
            os.fsync(file.fileno())

    def _paths(self, prompt: Prompt) -> Iterator[Path]:
        name = "_".join(map(_slug, (self._speaker, prompt.style, prompt.text)))
        return (self.manifest.parent / "audio" / f"{name}_{number}.wav" for number in count(1))


def _tests(split: str | None) -> bool:
    return split not in ("train", None)


def _path(row: Row) -> Path:
    assert isinstance(row.audio, Path)
    return row.audio


def _slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.casefold()).strip("-").encode()[:60].decode(errors="ignore") or "x"


def _create(path: Path, content: bytes) -> bool:
    """False if the name is taken."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        path.unlink()  # half a take must not pass for a whole one
        raise
    return True
