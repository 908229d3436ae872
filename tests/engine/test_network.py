import numpy as np
import pytest

from stentor.engine.neural.tower import Tower

LOOKAHEADS = [2, 0, 1]


@pytest.fixture(scope="module")
def tensors():
    rng = np.random.default_rng(0)
    shapes = {"input": (64, 195), "head": (41, 64)}
    made = {"lookaheads": np.array(LOOKAHEADS, np.int32)}
    for block, (taps, hidden) in enumerate([(5, 128), (1, 64), (9, 192)]):
        shapes |= {f"blocks.{block}.up": (hidden, 64), f"blocks.{block}.down": (64, hidden)}
        made[f"blocks.{block}.taps"] = rng.normal(size=(taps, 64)).astype(np.float32)
    for name, shape in shapes.items():
        made[f"{name}.weight"] = rng.normal(0, shape[1] ** -0.5, shape).astype(np.float32)
        made[f"{name}.bias"] = rng.normal(0, 0.3, shape[0]).astype(np.float32)
    return made


STEPS = np.random.default_rng(1).normal(-8, 3, (50, 195)).astype(np.float32)


def in_floats(tensors, steps, depth=None):
    def linear(name, x):
        return x @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]

    def rms(x):
        return x / np.sqrt((x**2).mean(axis=1, keepdims=True) + 1e-5)

    def delayed(x, by):
        return np.pad(x, ((by, 0), (0, 0)))[: len(x)]

    x = linear("input", steps * 0.25 + 2)
    for block, lookahead in enumerate(LOOKAHEADS):
        mixed = sum(tap * delayed(x, age) for age, tap in enumerate(tensors[f"blocks.{block}.taps"][::-1]))
        x = delayed(x, lookahead) + linear(f"blocks.{block}.down", linear(f"blocks.{block}.up", rms(mixed)).clip(0))
        if block + 1 == depth:
            return rms(x)
    return linear("head", rms(x))


def test_eight_bits_stay_close_to_floats(tensors):
    tower = Tower(tensors)
    assert tower.delay == 3
    assert tower.run(STEPS, tower.memory(), 0) == pytest.approx(in_floats(tensors, STEPS), abs=0.08)


def test_shown_states_follow_the_step_and_reach_another_tower_unscaled(tensors):
    tower = Tower(tensors)
    outputs, shown = np.zeros((50, 2 + 41), np.float32), np.zeros((50, 195 + 2 * 64), np.float32)
    tower.write(STEPS, tower.memory(), 0, outputs, 2, np.array([1, 3], np.int32), shown)
    assert not outputs[:, :2].any()
    assert np.array_equal(outputs[:, 2:], tower.run(STEPS, tower.memory(), 0))
    assert np.array_equal(shown[:, :195], STEPS)
    states = np.hstack([in_floats(tensors, STEPS, depth) for depth in (1, 3)])
    assert shown[:, 195:] * 0.25 + 2 == pytest.approx(states, abs=0.08)


@pytest.mark.parametrize("seed", range(3))
def test_any_cut_gives_the_very_same_outputs(tensors, seed):
    tower = Tower(tensors)
    memory, cuts = tower.memory(), [0, *sorted(np.random.default_rng(seed).integers(0, 50, 15))]
    pieces = [tower.run(piece, memory, first) for first, piece in zip(cuts, np.split(STEPS, cuts[1:]), strict=True)]
    assert np.array_equal(np.concatenate(pieces), tower.run(STEPS, tower.memory(), 0))


@pytest.mark.parametrize("bias", [-100, -1, 0, 100])
def test_leaving_out_zero_inputs_changes_nothing(tensors, bias):
    tensors = tensors | {"blocks.0.up.bias": np.full(128, bias, np.float32)}
    dense, sparse = Tower(tensors, gathers=False), Tower(tensors, gathers=True)
    assert np.array_equal(sparse.run(STEPS, sparse.memory(), 0), dense.run(STEPS, dense.memory(), 0))


@pytest.mark.parametrize(
    "fault",
    [
        {"blocks.1.up.weight": np.ones((64, 32), np.float32)},
        {"blocks.0.taps": np.ones((2, 64), np.float32)},
        {"head.bias": np.ones(7, np.float32)},
    ],
)
def test_layers_that_do_not_fit_are_refused(tensors, fault):
    with pytest.raises(ValueError, match=r"fit together|same shape"):
        Tower(tensors | fault)
