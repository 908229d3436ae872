import numpy as np
import pytest

from stentor.engine.decoder.history import History


@pytest.mark.parametrize("seed", range(5))
def test_every_row_since_the_oldest_survives_growth_and_wrapping(seed):
    rng, capacity, first = np.random.default_rng(seed), 500, 7 * seed
    history, count, oldest = History(capacity, first), first, first
    for _ in range(300):
        numbers = np.arange(count, count + rng.integers(0, 40))
        history.append(np.stack((numbers, -numbers), axis=1).astype(np.float32), oldest)
        count += len(numbers)
        kept = np.arange(max(oldest, count - capacity), count)
        assert history.rows(count - len(kept), count).tolist() == [[n, -n] for n in kept]
        if rng.random() < 0.1 / (1 + seed):
            oldest = rng.integers(oldest, count + 1)
