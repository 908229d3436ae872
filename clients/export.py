"""`stentor recognize --format`: results to stdout, or to a folder with one file for each recording."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from stentor.clients.terminal import CommandError, check_new, out, plain
from stentor.engine.events import Result
from stentor.service.formats import FORMATS, check_installed, render


class Export:
    def __init__(self, name: str, files: Sequence[Path], folder: Path | None, force: bool) -> None:
        """Raises at once whatever would stop the results from being written."""
        if name not in FORMATS:
            raise CommandError(f"--format takes one of {', '.join(FORMATS)}, not {name!r}")
        self._format, self._folder, self._begun = name, folder, False
        self.about = FORMATS[self._format]
        check_installed(self._format)
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            self._root = Path(os.path.commonpath([_absolute(file).parent for file in files]))
            self._force, self._written = force, set[Path]()
            for file in files:
                check_new(self._target(folder, file), force)
        elif (len(files) > 1 and not self.about.joins) or (name == "png" and sys.stdout.isatty()):
            raise CommandError(f"{self.about.title} takes a file for each recording: name a folder with --out")

    def write(self, file: Path, result: Result) -> None:
        content = render(result, self._format, str(file), continued=self._begun)
        if self._folder:
            target = self._target(self._folder, file)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb" if self._force or target in self._written else "xb") as written:
                written.write(content)
            self._written.add(target)  # a recording may be named twice
            return
        self._begun = True
        if sys.stdout.isatty():
            out.print(*map(plain, content.decode("utf-8-sig").splitlines()), sep="\n", soft_wrap=True)
        else:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()

    def _target(self, folder: Path, file: Path) -> Path:
        """The recording's own extension stays, so that a.wav and a.mp3 do not share a result."""
        return folder / f"{_absolute(file).relative_to(self._root)}{self.about.suffix}"


def _absolute(path: Path) -> Path:
    """With no `..` left in it, but with links unfollowed, so that a result is named as its recording was."""
    return Path(os.path.normpath(path.absolute()))
