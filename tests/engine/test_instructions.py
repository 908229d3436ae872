"""Every instruction set that this processor has gives the exact sums. Needing only numba, it also runs under QEMU."""

import os
import subprocess
import sys

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest

from stentor.engine.kernels.linear import apply_layer, pack_layers, quantise_rows
from stentor.engine.kernels.processor import Instructions, best_instructions
from stentor.engine.kernels.tile import DEPTH, LEVEL, TILE_COLUMNS, TILE_ROWS, ZERO_POINT, multiply_tile

MNEMONICS = {
    Instructions.AVX512_VNNI: "vpdpbusd",
    Instructions.AVX_VNNI: "vpdpbusd",
    Instructions.AVX2: "vpmaddwd",
    Instructions.ARM_DOT: "sdot",
}
LESSER = {
    Instructions.AVX_VNNI: ["avx2", "avxvnni"],
    Instructions.AVX2: ["avx2"],
    Instructions.PORTABLE: [],
}


def test_a_tile_is_exact_to_the_ends_of_both_ranges():
    multiply = numba.njit(lambda levels, tile, sums: multiply_tile(levels, len(levels), tile, levels.shape[1], sums))
    rng = np.random.default_rng(0)
    weights = rng.integers(-128, 128, (TILE_COLUMNS, 100), np.int8)
    weights[0], weights[1] = 127, -128
    tile = weights.reshape(TILE_COLUMNS, -1, DEPTH).transpose(1, 0, 2).ravel()
    for rows in range(1, TILE_ROWS + 1):
        levels, sums = rng.integers(0, 256, (rows, 100)) - ZERO_POINT, np.zeros((TILE_ROWS, TILE_COLUMNS), np.int32)
        levels[0, :50], levels[-1, 50:] = 255 - ZERO_POINT, -ZERO_POINT
        multiply(levels.astype(LEVEL), tile, sums)
        assert np.array_equal(sums[:rows], levels @ weights.T)
        assert not sums[rows:].any()
    if mnemonic := MNEMONICS.get(best_instructions()):
        assert mnemonic in multiply.inspect_asm(multiply.signatures[0])


@pytest.mark.parametrize("count", [0, 1, 7, 20])
def test_a_layer_adds_no_error_to_rows_that_eight_bits_can_hold(count):
    rng = np.random.default_rng(count)
    rows, bias = rng.integers(0, 256, (count, 72)), rng.normal(size=70).astype(np.float32)
    rows[:, :2] = 0, 255
    rows = (rows / 64 - 1).astype(np.float32)
    weight, scale = quantise_rows(rng.normal(size=(70, 72)))
    out = apply_layer(rows, *pack_layers([(weight, scale, bias)]), 0)
    assert out[:, :70] == pytest.approx(rows.astype(float) @ weight.T * scale + bias, abs=1e-4)


@pytest.mark.parametrize("instructions", LESSER, ids=lambda instructions: instructions.value)
def test_lesser_processors_are_exact_too(instructions):
    if not all(llvm.get_host_cpu_features().get(feature) for feature in LESSER[instructions]):
        pytest.skip(f"this processor cannot run {instructions.value}")
    features = ",".join(f"+{feature}" for feature in LESSER[instructions])
    script = (
        "import runpy, sys; tests = runpy.run_path(sys.argv[1]); print(tests['best_instructions']().value); "
        "tests['test_a_tile_is_exact_to_the_ends_of_both_ranges']()"
    )
    lesser = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    printed = subprocess.check_output([sys.executable, "-c", script, __file__], env=lesser, text=True)
    assert printed.strip() == instructions.value
