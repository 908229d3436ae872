"""Audio in, events out: features, scoring, graphs, the decoder and speakers."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stentor.engine.audio.files import Audio
    from stentor.engine.options import Options
    from stentor.engine.recognizer import Recognizer, speaker_model
    from stentor.engine.speakers.roster import Roster
    from stentor.engine.stream import Stream
    from stentor.engine.warmup import warm_up

__all__ = ["Audio", "Options", "Recognizer", "Roster", "Stream", "speaker_model", "warm_up"]

_HOMES = {
    "Audio": "audio.files",
    "Options": "options",
    "Recognizer": "recognizer",
    "Roster": "speakers.roster",
    "Stream": "stream",
    "speaker_model": "recognizer",
    "warm_up": "warmup",
}


def __getattr__(name: str) -> object:
    """Imported on first use, so that a remote client can take the events and errors without numba, SciPy or PyAV."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
