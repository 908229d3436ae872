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
    return np.concatenate(columns, axis=1).view(fields)[:, 0]
