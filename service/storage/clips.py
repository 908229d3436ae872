"""An enrolment's features as bytes, for the database and for export.

The format is safetensors: `version` holds 1, and `CLIP/RATE` each clip's float16 mel rows at each rate.
"""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from stentor.engine.features.spectrum import BANDS, FRAME_STEP
from stentor.engine.speakers.roster import EnrolmentClip
from stentor.service.errors import SpeakerError

VERSION = 1
_LARGEST_FEATURE = 100  # they are logarithms of ratios, within about 17 of zero


def seconds_of(clip: EnrolmentClip) -> float:
    return max(map(len, clip.values())) * FRAME_STEP


def pack(clips: Sequence[EnrolmentClip]) -> bytes:
    tensors = {f"{number}/{rate}": rows for number, clip in enumerate(clips) for rate, rows in clip.items()}
    return safetensors.numpy.save({"version": np.array([VERSION], np.int32), **tensors})


def unpack(data: bytes) -> list[EnrolmentClip]:
    try:
        tensors = safetensors.numpy.load(data)
        version = tensors.pop("version").item()
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise SpeakerError("the file is not an exported enrolment, or is damaged") from error
    if version != VERSION:
        raise SpeakerError(f"the export has format {version}, which this release cannot read")
    numbers = range(len(tensors) // len(BANDS))
    if not tensors or tensors.keys() != {f"{number}/{rate}" for number in numbers for rate in BANDS}:
        raise SpeakerError("the export is damaged: some of its clips are missing")
    clips: list[EnrolmentClip] = [{rate: tensors[f"{number}/{rate}"] for rate in BANDS} for number in numbers]
    if not all(_are_features(rows, rate) for clip in clips for rate, rows in clip.items()):
        raise SpeakerError("the export is damaged: it does not hold mel features")
    return clips


def _are_features(rows: np.ndarray, rate: int) -> bool:
    shaped = rows.dtype == np.float16 and rows.shape[1:] == (BANDS[rate] + 1,)
    return shaped and bool((np.abs(rows) < _LARGEST_FEATURE).all())
