"""The recipe's command line, and the steps that need no torch."""

import gzip
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile
from safetensors.numpy import load_file
from scipy.special import expit

from stentor.models.io.loading import ENGLISH, english
from stentor.models.recipe import command
from stentor.models.recipe.assemble import assemble
from stentor.models.recipe.data.pack import read_folder
from stentor.models.recipe.regression import logistic_regression


def recipe(*arguments):
    """The exit status, or the message that stands for one."""
    with pytest.raises(SystemExit) as stop:
        command.main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.mark.parametrize("step", command.STEPS)
def test_every_step_explains_itself(step, capsys):
    status = recipe(step, "--help")
    if "stentor[recipe]" in str(status):
        pytest.skip(status)
    assert status == 0
    assert command.summary(step).split()[0] in capsys.readouterr().out


def test_the_list_of_steps_needs_no_torch():
    program = f"import sys, {command.__name__} as c; c.main([]); assert 'torch' not in sys.modules"
    listing = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert [line.split()[0] for line in listing.splitlines()[2:]] == list(command.STEPS)


def test_the_fields_of_settings_are_options(monkeypatch):
    @dataclass(kw_only=True)
    class Settings:
        steps: int = 5
        learning_rate: float = 0.1
        start: Path | None = None

    calls = []

    def step(packs: Path, settings: Settings):
        calls.append((packs, settings))

    monkeypatch.setattr(command.pkgutil, "resolve_name", lambda _: step)
    assert recipe("train-words", "here", "--learning-rate", "2", "--start", "there") == 0
    assert calls == [(Path("here"), Settings(learning_rate=2.0, start=Path("there")))]


def test_mistakes_are_named(tmp_path, word_model_path):
    assert "no step 'train'" in recipe("train")
    assert "has no packs" in recipe("list-clips", tmp_path)
    assert "not a phone model" in recipe("unpack", word_model_path, tmp_path)


@pytest.mark.parametrize(
    ("step", "corpus", "file"),
    [("prepare", "music", "{}.wav"), ("prepare-voices", "jl", "male1_sad_{}_1.wav")],
)
def test_a_list_of_clips_gives_the_same_packs_from_another_copy(tmp_path, capsys, step, corpus, file):
    def copy(folder, numbers):
        (tmp_path / folder / "wav").mkdir(parents=True)
        for n in numbers:
            noise = np.random.default_rng(n).normal(0, 0.1, 8000)
            soundfile.write(tmp_path / folder / "wav" / file.format(n), noise, 16000)
        return tmp_path / folder / "wav"

    assert recipe(step, corpus, copy("ours", [1, 2, 3]), tmp_path / "packs") == 0
    assert recipe("list-clips", tmp_path / "packs", "--out", tmp_path) == 0
    assert len(gzip.decompress((tmp_path / f"{corpus}.tsv.gz").read_bytes()).splitlines()) == 3
    assert recipe(step, corpus, copy("theirs", [0, 2, 3, 4]), tmp_path / "again", "--lists", tmp_path) == 0
    names = sorted(clip.name for clip in read_folder(tmp_path / "again")[0])
    assert names == [f"wav/{Path(file.format(n)).stem}" for n in (2, 3)]
    assert "1 of 3 listed clips are missing" in capsys.readouterr().err


def test_unpacked_parts_are_floats_and_assemble_to_the_same_towers(tmp_path):
    assert recipe("unpack", ENGLISH, tmp_path) == 0
    style = load_file(tmp_path / "style.safetensors")
    assert (style["head.weight"].dtype, len(style["head.weight"])) == (np.float32, 6)
    again = assemble(tmp_path).towers
    for name in ("words", "style", "speaker"):
        ours, theirs = getattr(again, name).tensors, getattr(english().towers, name).tensors
        assert ours.keys() == theirs.keys()
        for key, tensor in theirs.items():
            np.testing.assert_allclose(ours[key], tensor, rtol=1e-6)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_the_regression_finds_the_minimum_of_its_loss(precision):
    random = np.random.default_rng(0)
    inputs, weights = random.normal([0, 3, 1], [1, 2, 0], (5000, 3)), random.uniform(0, 2, 5000)
    labels = random.logistic(size=5000) < inputs @ [2, -0.5, 1] - 1.5
    fit = logistic_regression(inputs.astype(precision), labels, weights, ridge=0.5, offset=-1.5)
    assert fit == pytest.approx([2, -0.5, 1], abs=0.25)
    assert (weights * (expit(inputs @ fit - 1.5) - labels)) @ inputs + 0.5 * fit == pytest.approx(0, abs=0.01)
