import shutil
from pathlib import Path

import pytest

from stentor.models.data.synthetic import say

SPEECH = "left go right stop " * 3


@pytest.fixture
def speakers(stentor, data, word_model_path, monkeypatch):
    (data / "models").mkdir(parents=True)
    shutil.copy(word_model_path, data / "models" / "words")
    monkeypatch.setenv("STENTOR_MODEL", "words")
    return lambda *arguments: stentor("speakers", *arguments)


def listed(speakers):
    (entries,) = speakers("list", "--json").json
    return {entry["name"]: entry["clips"] for entry in entries}


def ranking(ran):
    (utterance,) = ran.json[0]["utterances"]
    return [entry["name"] for entry in utterance["speaker"]["ranking"]]


def test_another_persons_recordings_are_added_only_with_force(stentor, data, speech):
    def run(command, speaker, sentences, *flags):
        files = (speech / "crema" / f"{speaker}_{sentence}_NEU_XX.opus" for sentence in sentences.split())
        return stentor("speakers", command, "ada", *files, "--model", "en-light", *flags)

    assert run("enrol", 1010, "TIE IOM IWW").status == run("add", 1010, "TAI MTI").status == 0
    refused = run("add", 1032, "TAI MTI")
    assert (refused.status, "another voice" in refused.err) == (1, True)
    assert stentor("speakers", "list", "--json").json[0][0]["clips"] == 5
    assert run("add", 1032, "TAI MTI", "--force").status == 0


def test_recognize_knows_the_enrolled_speakers(speakers, stentor, wav):
    assert speakers("enrol", "Zoë", wav("zoe.wav", SPEECH, speaker="ada")).status == 0
    assert speakers("enrol", "[b]ben", wav("ben.wav", SPEECH, speaker="ben", style="sad")).status == 0
    clip = wav("clip.wav", "stop go left right", speaker="ada", take=1)
    assert ranking(stentor("recognize", clip, "--json")) == ["Zoë", "[b]ben"]
    assert ranking(stentor("recognize", clip, clip, "--json", "--workers", "2")) == ["Zoë", "[b]ben"]
    assert ranking(stentor("recognize", clip, "--json", "--speakers", "Zoe\u0308")) == ["Zoë"]
    assert "[b]ben" in speakers("list").out


def test_add_export_delete_and_import(speakers, wav):
    wav("more/1.wav", SPEECH, take=1), wav("more/2.wav", SPEECH, take=2)
    speakers("enrol", "ada", wav("ada.wav", SPEECH))
    speakers("add", "ada", "more")
    assert listed(speakers) == {"ada": 3}
    speakers("export", "ada", "ada.voice")
    assert Path("ada.voice").stat().st_mode & 0o077 == 0
    speakers("delete", "ada")
    assert listed(speakers) == {}
    speakers("import", "lovelace", "ada.voice")
    assert listed(speakers) == {"lovelace": 3}


def test_a_slip_changes_nothing(speakers, wav):
    speakers("enrol", "ada", wav("ada.wav", SPEECH))
    speakers("export", "ada", "ada.voice")
    recording = Path("ada.wav").read_bytes()
    speakers("enrol", "ada", "ada.wav").fails_with("enrolled already")
    speakers("import", "ada", "ada.voice").fails_with("enrolled already")
    speakers("add", "adda", "ada.wav").fails_with("no speaker is enrolled as 'adda'")
    speakers("add", "ada", "ada.wav", "ada.voice").fails_with("recording 2")
    speakers("export", "ada", "ada.wav").fails_with("ada.wav: File exists")
    speakers("export", "ben", "ben.voice").fails_with("'ben'")
    speakers("delete", "ben").fails_with("'ben'")
    assert listed(speakers) == {"ada": 1}
    assert Path("ada.wav").read_bytes() == recording
    assert not Path("ben.voice").exists()


def test_enrolment_from_the_microphone(speakers, stentor_process, microphone):
    seconds = microphone(say(SPEECH))
    ran = stentor_process("speakers", "enrol", "ada", "--seconds", seconds)
    assert ran.status == 0
    assert "Speak calmly" in ran.err
    assert speakers("list", "--json").json[0][0]["seconds"] == pytest.approx(seconds, abs=0.02)
