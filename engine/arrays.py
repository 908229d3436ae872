"""Names for the array types that the engine passes around."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]


def records(columns: Sequence[Floats], fields: np.dtype) -> Records:
    """Blocks of float columns, side by side, as one record for each row."""
    return as_records(np.concatenate(columns, axis=1), fields)


def as_records(rows: Floats, fields: np.dtype) -> Records:
    """A view of contiguous rows, which is quicker to make than `view`'s."""
    return np.ndarray(len(rows), fields, rows)


def as_rows(frames: Records) -> Floats:
    """Records whose fields are all floats, as a contiguous row for each."""
    return np.ndarray((len(frames), frames.itemsize // 4), np.float32, np.ascontiguousarray(frames))
