"""A cache of tensors that are slow to derive from a file. Losing it costs only time."""

import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

Tensors = Mapping[str, np.ndarray]

_SOURCE = "source"


def cached(name: str, source: Path, derive: Callable[[], Tensors]) -> Tensors:
    """Derived again if the source has changed, or the copy is damaged. Change `name` when `derive` changes."""
    try:
        Path.home()  # raises if there is none, where the cache would go into a folder called "~"
        path, status = user_cache_path("stentor", appauthor=False) / f"{name}.npz", source.stat()
    except (OSError, RuntimeError):
        return derive()
    stamp = f"{source.resolve()} {status.st_size} {status.st_mtime_ns}"
    # A ZIP file has a checksum for each member, and its reader raises errors of many kinds.
    with suppress(Exception), path.open("rb") as file, np.load(file) as stored:
        if stored[_SOURCE] == stamp:
            return {key: stored[key] for key in stored if key != _SOURCE}
    tensors, draft = derive(), path.with_suffix(f".{secrets.token_hex(8)}.part")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as out:
                np.savez(out, **tensors, **{_SOURCE: np.array(stamp)})  # type: ignore[arg-type]
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return tensors
