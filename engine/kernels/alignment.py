"""Arrays that start on a cache line, so that no vector load straddles two."""

import math
from typing import Final

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.kernels.jit import kernel

CACHE_LINE: Final = 64
LINE_FLOATS: Final = CACHE_LINE // 4


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros."""
    spare = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % CACHE_LINE)


@kernel
def aligned_rows(count: int, width: int) -> Floats:
    """For use inside a kernel. They are not cleared."""
    spare = np.empty(count * width + LINE_FLOATS, np.float32)
    first = -np.int64(spare.ctypes.data) % CACHE_LINE // 4
    return spare[first : first + count * width].reshape(count, width)
