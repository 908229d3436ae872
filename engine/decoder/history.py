"""The recent rows of an endless stream, in flat memory."""

import numpy as np

FEWEST_ROWS = 128


class History:
    """A ring that grows only as far as it must: fresh memory costs a stream more than the copying does."""

    def __init__(self, capacity: int, first: int = 0) -> None:
        self._capacity, self._count = capacity, first
        self._ring: np.ndarray = np.zeros(0)

    def append(self, rows: np.ndarray, oldest: int) -> None:
        """Keeps the rows from number `oldest` on, or the last `capacity` of them."""
        needed = min(max(self._count - oldest, 0) + len(rows), self._capacity)
        if needed >= len(self._ring) < self._capacity:
            self._grow(min(max(3 * needed // 2, FEWEST_ROWS), self._capacity), rows)
        at = self._count % len(self._ring)
        fitting = min(len(rows), len(self._ring) - at)
        self._ring[at : at + fitting] = rows[:fitting]
        if fitting < len(rows):
            self._ring[: len(rows) - fitting] = rows[fitting:]
        self._count += len(rows)

    def _grow(self, size: int, like: np.ndarray) -> None:
        ring, numbers = (
            np.zeros((size, *like.shape[1:]), like.dtype),
            np.arange(self._count - len(self._ring), self._count),
        )
        if len(numbers):
            ring[numbers % size] = self.rows(numbers)
        self._ring = ring

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        """A copy of the rows with these numbers, counted from the start of the stream."""
        return np.asarray(self._ring.take(numbers % max(len(self._ring), 1), axis=0))
