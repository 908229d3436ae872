"""The recent rows of an endless stream, in flat memory."""

from collections.abc import Callable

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
        self._write(self._count, rows)
        self._count += len(rows)

    def rows(self, first: int, stop: int) -> np.ndarray:
        """A copy of the rows with these numbers, counted from the start of the stream."""
        at = first % max(len(self._ring), 1)
        head = self._ring[at : at + stop - first]
        rows = np.empty((stop - first, *head.shape[1:]), head.dtype)
        rows[: len(head)], rows[len(head) :] = head, self._ring[: len(rows) - len(head)]
        return rows

    def rewrite(self, first: int, change: Callable[[np.ndarray], None]) -> None:
        """Has `change` alter the rows from this number on, in place, as far as they are still held."""
        rows = self.rows(max(first, self._count - len(self._ring)), self._count)
        change(rows)
        if len(rows):
            self._write(self._count - len(rows), rows)

    def _grow(self, size: int, like: np.ndarray) -> None:
        kept = self.rows(self._count - len(self._ring), self._count)
        self._ring = np.zeros((size, *like.shape[1:]), like.dtype)
        if len(kept):
            self._write(self._count - len(kept), kept)

    def _write(self, first: int, rows: np.ndarray) -> None:
        at = first % len(self._ring)
        fitting = min(len(rows), len(self._ring) - at)
        self._ring[at : at + fitting] = rows[:fitting]
        if fitting < len(rows):
            self._ring[: len(rows) - fitting] = rows[fitting:]
