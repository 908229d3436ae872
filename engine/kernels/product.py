"""Small products of float matrices. BLAS would lay out the right-hand one afresh for each, which takes as long again.

A row's result depends on no other row.
"""

from typing import Final

import numpy as np

from stentor.engine.arrays import Floats
from stentor.engine.kernels.alignment import aligned
from stentor.engine.kernels.jit import inner_kernel, kernel
from stentor.engine.kernels.lanes import load, spread, store
from stentor.engine.kernels.tile import PRODUCT

STRIP: Final = 32  # columns that lie together
_LANES: Final = STRIP if PRODUCT.lanes == 16 else STRIP // 2  # four rows of so many sums fit in registers
_BLOCK: Final = 64  # rows that stay in the cache while every strip passes


def in_strips(matrix: Floats) -> Floats:
    """[strips, rows, STRIP], padded with zeros."""
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % STRIP))).reshape(len(matrix), -1, STRIP).swapaxes(0, 1)
    strips = aligned(padded.shape, np.float32)
    strips[:] = padded
    return strips


def product(rows: Floats, strips: Floats, width: int) -> Floats:
    """rows @ matrix, for a matrix of that width `in_strips`."""
    if rows.shape[1] != strips.shape[1] or width > len(strips) * STRIP:
        raise ValueError("the matrices do not fit together")
    out = np.empty((len(rows), width), np.float32)
    multiply(np.ascontiguousarray(rows, np.float32), strips, out)
    return out


@kernel
def multiply(rows: Floats, strips: Floats, out: Floats) -> None:
    """As `product`, into `out`. Columns of `rows` beyond the strips' length are ignored."""
    spare = np.empty(_LANES, np.float32)
    for first in range(0, len(rows), _BLOCK):
        last = min(first + _BLOCK, len(rows)) - 1
        for column in range(0, out.shape[1], _LANES):
            strip, lane = strips[column // STRIP], column % STRIP
            for a in range(first, last + 1, 4):
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                sum_a = sum_b = sum_c = sum_d = spread(0, load(spare, 0, _LANES))
                for i in range(len(strip)):
                    weights = load(strip, i * STRIP + lane, _LANES)
                    sum_a, sum_b = sum_a + weights * rows[a, i], sum_b + weights * rows[b, i]
                    sum_c, sum_d = sum_c + weights * rows[c, i], sum_d + weights * rows[d, i]
                _put(sum_a, out[a], column, spare)
                _put(sum_b, out[b], column, spare)
                _put(sum_c, out[c], column, spare)
                _put(sum_d, out[d], column, spare)


@inner_kernel
def _put(sums: object, row: Floats, column: int, spare: Floats) -> None:
    if column + _LANES <= len(row):
        store(row, column, sums)
    else:
        store(spare, 0, sums)
        for i in range(len(row) - column):
            row[column + i] = spare[i]
