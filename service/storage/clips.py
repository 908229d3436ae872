"""An enrolment's features as bytes, for the database and for export.

The format is safetensors: `version` holds 2, `CLIP/RATE` each clip's float16 mel rows at each rate, and `crc32` the
checksum of those rows. Version 1 has no checksum.
"""

import zlib
from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from stentor.engine.features.spectrum import BANDS, FRAME_STEP
from stentor.engine.speakers.roster import EnrolmentClip
from stentor.service.errors import SpeakerError

VERSION = 2
_LARGEST_FEATURE = 100  # they are logarithms of ratios, within about 17 of zero


def seconds_of(clip: EnrolmentClip) -> float:
    return max(map(len, clip.values())) * FRAME_STEP


def pack(clips: Sequence[EnrolmentClip]) -> bytes:
    tensors = {f"{number}/{rate}": rows for number, clip in enumerate(clips) for rate, rows in clip.items()}
    return safetensors.numpy.save({"version": np.array([VERSION], np.int32), "crc32": _checksum(clips), **tensors})


def unpack(data: bytes) -> list[EnrolmentClip]:
    try:
        tensors = safetensors.numpy.load(data)
        version = tensors.pop("version").item()
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise SpeakerError("the file is not an exported enrolment, or is damaged") from error
    if version not in (1, VERSION):
        raise SpeakerError(f"the export is damaged, or of a later release: it has format {version}")
    checksum = tensors.pop("crc32", np.zeros(0))
    numbers = range(len(tensors) // len(BANDS))
    if not tensors or tensors.keys() != {f"{number}/{rate}" for number in numbers for rate in BANDS}:
        raise SpeakerError("the export is damaged: some of its clips are missing")
    clips: list[EnrolmentClip] = [{rate: tensors[f"{number}/{rate}"] for rate in BANDS} for number in numbers]
    if not all(_are_features(rows, rate) for clip in clips for rate, rows in clip.items()):
        raise SpeakerError("the export is damaged: it does not hold mel features")
    if not (_within_level(clips) if version == 1 else checksum.tobytes() == _checksum(clips).tobytes()):
        raise SpeakerError("the export is damaged: its features have changed since it was made")
    return clips


def _checksum(clips: Sequence[EnrolmentClip]) -> np.ndarray:
    value = 0
    for clip in clips:
        for rate in BANDS:
            value = zlib.crc32(clip[rate].tobytes(), value)
    return np.array([value], np.uint32)


def _within_level(clips: Sequence[EnrolmentClip]) -> bool:
    """A frame's bands are log shares of a level that is at least their sum. Zeroed bytes read as shares of 1 each."""
    return all((np.exp(rows[:, :-1], dtype=np.float64).sum(1) < 1.02).all() for clip in clips for rows in clip.values())


def _are_features(rows: np.ndarray, rate: int) -> bool:
    shaped = rows.dtype == np.float16 and rows.shape[1:] == (BANDS[rate] + 1,)
    return shaped and bool((np.abs(rows) < _LARGEST_FEATURE).all())
