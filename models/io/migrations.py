"""Brings the tensors of every released model file to today's shape, with the same results."""

import numpy as np

from stentor.engine.errors import ModelError
from stentor.engine.neural.confidence import Context, Fit
from stentor.engine.neural.speaker_space import CONDITIONS, CROWD_TERMS, LIKENESSES
from stentor.engine.neural.tower import Tensors
from stentor.engine.neural.towers import TIMBRE


def migrated(kind: str, version: int, tensors: Tensors) -> Tensors:
    try:
        if kind == "phones" and "speaker.head.bias" not in tensors:
            tensors = _with_speaker_tower(tensors)
        if kind == "phones" and "speakers.damping" not in tensors:
            tensors = _with_new_speaker_terms(tensors)
        if kind == "phones" and version < 3:
            tensors = _with_new_features(tensors)
    except (ValueError, IndexError, TypeError) as error:
        raise ModelError(f"its tensors do not fit together: {error}") from None
    return tensors


def _with_new_features(tensors: Tensors) -> Tensors:
    """Format 3 gave confidence four more features, which an older network ignores."""
    hidden = tensors["confidence.hidden"]
    for name in ("worst_window", "worst_skipped", "other_speech", "clipped"):
        hidden = np.insert(hidden, (Fit._fields + Context._fields).index(name), 0, axis=0)
    return {**tensors, "confidence.hidden": hidden}


def _with_new_speaker_terms(tensors: Tensors) -> Tensors:
    """Before format 3, the timbre was a step's middle row, and one calibration weighed only the joint closeness."""
    old = tensors["speakers.calibration"]
    calibration = np.zeros((LIKENESSES, CONDITIONS), np.float32)
    calibration[[0, -1], : old.shape[1]] = old
    added = {"row_shares": [0, 1, 0], "damping": [0], "timbre_weight": [0.9], "crowd_weights": [0] * CROWD_TERMS}
    return {
        **tensors,
        **{f"speakers.{name}": np.array(values, np.float32) for name, values in added.items()},
        "speakers.calibration": calibration,
        "speakers.turn_calibration": calibration.copy(),
    }


def _with_speaker_tower(tensors: Tensors) -> Tensors:
    """In format 1, the style tower's later outputs told the speaker, with no timbre, no cohort and four conditions."""
    styles, values = len(tensors["speakers.usual_calm"]), len(tensors["speakers.whitening"])
    speaker = {
        name.replace("voice.", "speaker.", 1): tensor[styles : styles + values] if ".head." in name else tensor
        for name, tensor in tensors.items()
        if name.startswith("voice.")
    }
    outputs = len(tensors["voice.head.bias"])
    return {
        **tensors,
        **speaker,
        "speakers.offsets": np.pad(tensors["speakers.offsets"], ((0, outputs), (0, TIMBRE))),
        "speakers.timbre_whitening": np.zeros((TIMBRE, TIMBRE), np.float32),
        "speakers.cohort": np.zeros((0, values + TIMBRE), np.float32),
    }
