import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from stentor.clients import SAMPLES
from stentor.engine import Recognizer
from stentor.engine.errors import ModelError, NotFoundError
from stentor.engine.speakers.roster import Roster
from stentor.models import load, save
from stentor.models.data.synthetic import say
from stentor.models.io import file, phone_file, word_file


def test_a_loaded_model_gives_the_same_results(word_model, word_model_path):
    audio = say("left go", "sad")
    saved, loaded = (Recognizer(model, trace=True).recognize(audio) for model in (word_model, load(word_model_path)))
    assert loaded == saved
    assert loaded["utterances"][0]["text"] == "left go"


@pytest.fixture(params=["as released", "saved again"])
def format_1(request, tmp_path):
    """Opens a file that the first release wrote. The figures below are what that release gave."""

    def opened(name):
        model = load(Path(__file__).parent / "format-1" / f"{name}.safetensors")
        save(model, tmp_path / name)
        return model if request.param == "as released" else load(tmp_path / name)

    return opened


def test_a_word_model_of_format_1_gives_its_old_result(format_1):
    (heard,) = Recognizer(format_1("words")).recognize(say("left go", "angry"))["utterances"]
    assert (heard["text"], heard["stress"]["style"]) == ("left go", "angry")
    assert heard["confidence"] == pytest.approx(0.847, abs=0.02)


def test_a_phone_model_of_format_1_gives_its_old_result(format_1):
    model = format_1("phones")  # tiny networks of random weights
    roster = Roster.enrol(model.speakers, {name: [say("left go left go", speaker=name)] for name in ("ada", "bob")})
    (heard,) = Recognizer(model, roster=roster).recognize(say("left go", "angry"))["utterances"]
    assert heard["stress"]["scores"] == pytest.approx({"neutral": 0.705, "loud": 0.295}, abs=0.005)
    scores = {entry["name"]: entry["score"] for entry in heard["speaker"]["ranking"]}
    assert scores == pytest.approx({"bob": 13.78, "ada": 12.36}, abs=0.1)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not a model"),
        (lambda data: b"RIFF" * 100, "not a model"),
        (lambda data: data[:-100], "cut short"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b'"version":"3"', b'"version":"9"'), "format version is 9"),
        (lambda data: data.replace(b'"kind":"words"', b'"kind":"songs"'), "kind 'songs'"),
        (lambda data: safetensors.numpy.save({"weights": np.zeros(3)}), "not a Stentor model"),
    ],
)
def test_damaged_and_foreign_files_are_named(word_model_path, tmp_path, damage, cause):
    (tmp_path / "model").write_bytes(damage(word_model_path.read_bytes()))
    with pytest.raises(ModelError, match=cause):
        load(tmp_path / "model")


def test_every_tensor_is_checked(word_model, tmp_path):
    description, tensors = word_file.pack(word_model)
    for name, tensor in tensors.items():
        if ".blocks." in name and ".blocks.0." not in name:
            continue
        without = {other: value for other, value in tensors.items() if other != name}
        for wrong in (
            {},
            {name: tensor[1:] if "taps" not in name else tensor[:, 1:]},
            {name: tensor * np.nan},
            {name: tensor.astype(np.float64)},
        ):
            (tmp_path / "model").write_bytes(file.serialise("words", description, without | wrong))
            with pytest.raises(ModelError, match="templates.network" if "templates.network" in name else name):
                load(tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rate": 11025}, "description.rate"),
        ({"lengths": [1, 2, 3, 4]}, "moves"),
        ({"stressed": ["bored"]}, "stressed"),
        ({"commands": ["go", "Go", "left", "right"]}, "twice"),
    ],
)
def test_the_description_is_checked(word_model, tmp_path, change, cause):
    description, tensors = word_file.pack(word_model)
    (tmp_path / "model").write_bytes(file.serialise("words", json.dumps(json.loads(description) | change), tensors))
    with pytest.raises(ModelError, match=cause):
        load(tmp_path / "model")


def test_a_phone_models_channels_are_checked():
    description, tensors = phone_file.pack(load("en-light"))
    for name in ("channels.weights", "channels.offsets", "channels.log_transitions"):
        without = {other: value for other, value in tensors.items() if other != name}
        for wrong in ({}, {name: tensors[name][1:]}, {name: tensors[name] + 1e30}):
            with pytest.raises((ModelError, KeyError), match="channels"):
                phone_file.unpack(description, without | wrong)


def test_an_absent_model_and_a_folder_are_named(tmp_path):
    with pytest.raises(NotFoundError, match="no model"):
        load(tmp_path / "absent")
    with pytest.raises(ModelError, match="not a file"):
        load(tmp_path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(word_model, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ModelError, match="No space left"):
        save(word_model, tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_the_released_model_of_format_2_opens_and_hears_the_demo(tmp_path):
    command = ["git", "show", "20c9dd1:models/bundled/en.safetensors"]
    shown = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, check=False)
    if shown.returncode:
        pytest.skip("needs the project's history")
    (tmp_path / "released").write_bytes(shown.stdout)
    phrases = ["turn left at the old bridge", "hold your present position"]
    recognizer = Recognizer(load(tmp_path / "released"), phrases=phrases, keywords=["help"])
    heard = recognizer.recognize(SAMPLES / "demo.opus")["utterances"]
    assert [utterance["text"] for utterance in heard if utterance["text"]] == phrases
    assert [keyword["word"] for utterance in heard for keyword in utterance["keywords"]] == ["help"]
    assert [utterance["stress"]["level"] > 0.5 for utterance in heard] == [False] * 5 + [True]
