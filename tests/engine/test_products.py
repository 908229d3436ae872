import numpy as np
import pytest
from scipy.special import softmax

from stentor.engine.kernels.product import in_strips, product
from stentor.engine.neural.attention import attend


@pytest.mark.parametrize(("count", "width"), [(0, 5), (1, 1), (7, 32), (70, 75)])
def test_a_product_is_numpys_and_a_row_depends_on_no_other(count, width):
    rng = np.random.default_rng(count)
    rows, matrix = rng.normal(size=(count, 9)).astype(np.float32), rng.normal(size=(9, width)).astype(np.float32)
    whole = product(rows, in_strips(matrix), width)
    assert whole == pytest.approx(rows @ matrix, abs=1e-5)
    assert np.array_equal(product(rows[1:], in_strips(matrix), width), whole[1:])
    with pytest.raises(ValueError, match="do not fit"):
        product(rows[:, 1:], in_strips(matrix), width)


@pytest.mark.parametrize(("count", "sharpness"), [(1, 1), (32, 0.1), (45, 1), (45, 100)])
def test_attention_is_a_softmax_over_every_row(count, sharpness):
    queries, keys, values = np.random.default_rng(count).normal(size=(3, 2, count, 52)).astype(np.float32)
    queries *= np.float32(sharpness / 7)
    expected = np.hstack(softmax(queries @ keys.transpose(0, 2, 1), axis=2) @ values)
    with_ones = np.pad(values, ((0, 0), (0, 0), (0, 1)), constant_values=1)
    assert attend(queries, keys, with_ones) == pytest.approx(expected, abs=2e-4)
