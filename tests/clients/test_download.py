"""`en` where its pretrained files cannot be had."""

import socket

import pytest

from stentor.clients import SAMPLES
from stentor.models import load, save
from stentor.models.io import pretrained

RECOGNIZE = ("recognize", SAMPLES / "commands" / "ljspeech-turn-left.opus", "--phrases", "turn left,stop", "--json")


@pytest.fixture
def no_hub(monkeypatch, tmp_path):
    """An empty cache, and a hub that takes connections but never answers."""
    with socket.create_server(("127.0.0.1", 0)) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
        monkeypatch.setenv("no_proxy", "*")
        yield


def test_en_falls_back_to_en_light_and_says_so_once(no_hub, stentor_process, stentor):
    ran = stentor_process(*RECOGNIZE)
    (result,), (light,) = ran.json, stentor(*RECOGNIZE, "--model", "en-light").json
    (warning,) = result["warnings"]
    assert "stentor fetch" in warning
    assert (ran.status, ran.err) == (0, f"warning: {warning}\n")
    assert result["utterances"] == light["utterances"]
    assert (light["utterances"][0]["text"], light["warnings"]) == ("turn left", [])


def test_fetch_fails_in_one_line(no_hub, stentor_process):
    stentor_process("fetch", "--to", "folder").fails_with("could not be downloaded")


def test_a_damaged_file_in_the_named_folder_is_not_used(monkeypatch, tmp_path):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx" / "encoder_model.onnx").write_bytes(b"cut short")
    monkeypatch.setenv("STENTOR_PRETRAINED", str(tmp_path))
    model = load("en")
    assert model.second_pass is None
    assert "checksum" in model.warnings[0]


def test_a_folder_that_was_fetched_to_serves_with_no_hub(stentor, monkeypatch, tmp_path):
    assert stentor("fetch", "--to", tmp_path / "folder").status == 0
    monkeypatch.setenv("STENTOR_PRETRAINED", str(tmp_path / "folder"))
    monkeypatch.setattr(pretrained, "download", lambda *_, **__: pytest.fail("the hub was asked"))
    assert load("en").second_pass
    assert stentor(*RECOGNIZE).json[0]["warnings"] == []


def test_a_saved_copy_keeps_its_second_pass_but_holds_no_encoder(tmp_path):
    save(load("en"), tmp_path / "copy")
    assert load(tmp_path / "copy").second_pass
    assert (tmp_path / "copy").stat().st_size < 14e6
