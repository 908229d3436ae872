import subprocess
import sys

import pytest

from stentor.clients.flags import Listening
from stentor.clients.terminal import plain
from stentor.engine import Options


def test_help_lists_every_command_without_loading_the_engine():
    script = "import sys; from stentor.clients.cli import run; run([]); assert 'numpy' not in sys.modules"
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    for command in ("serve", "recognize", "train", "evaluate", "mic", "demo", "speakers", "bench"):
        assert command in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["transcribe"], "transcribe"),
        (["recognize"], "FILE"),
        (["recognize", "a.wav", "--workers", "0"], "--workers"),
        (["bench", "everything"], "everything"),
    ],
)
def test_a_mistake_in_the_flags_is_one_line(stentor, arguments, cause):
    stentor(*arguments).fails_with(cause, status=2)


def test_serve_passes_its_flags_on(stentor):
    stentor("serve", "--port", "70000").fails_with("port")


def test_the_flags_reach_every_option(tmp_path):
    (tmp_path / "more.txt").write_text("yes, please\n\nno\n")
    alike = {"option_set": "cockpit", "wake_seconds": 2, "min_confidence": 0.2, "alternatives": 3, "tracks": "split"}
    alike |= dict.fromkeys(("transcribe", "diarize", "prosody", "trace"), True)
    alike |= {"stress": False, "speaker_method": "hmm2"}
    options = Listening(
        phrases=["a, b", "c"],
        phrases_file=tmp_path / "more.txt",
        keywords=["help"],
        keyword_confidence=["fire=0.4"],
        wake=["hey,computer"],
        fillers=[""],
        endpoint=["complete=0.5,longest=9"],
        pronounce=["nav=N AE V", "nav = N AA V"],
        alert_seconds=4,
        speakers=["ada,ben"],
        encoding="mulaw",
        rate=8000,
        **alike,
    ).options()
    assert options.model_fields_set == set(Options.model_fields) - {"model", "grammar"}
    assert options == Options(
        phrases=["a", "b", "c", "yes, please", "no"],
        keywords={"help": None, "fire": 0.4},
        wake=["hey", "computer"],
        fillers=[],
        endpoint={"complete": 0.5, "longest": 9},
        pronunciations={"nav": ["N AE V", "N AA V"]},
        alert={"seconds": 4},
        speakers=["ada", "ben"],
        raw={"encoding": "mulaw", "sample_rate": 8000},
        **alike,
    )
    assert Listening().options() == Options()
    assert Listening(alert=False).options().alert is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_phrase_files_from_windows_editors(tmp_path, encoding):
    (tmp_path / "phrases.txt").write_bytes("café au lait\r\n\r\nstop \r\n".encode(encoding))
    assert Listening(phrases_file=tmp_path / "phrases.txt").options().phrases == ("café au lait", "stop")


def test_phrase_files_that_were_joined_or_saved_by_a_spreadsheet(tmp_path):
    content = '\ufeffgo\t\r\n\ufeff"stop, now"\r\n"say ""yes"""\r\n"left" or "right"\r\n\x1a'
    (tmp_path / "phrases.txt").write_bytes(content.encode())
    phrases = Listening(phrases_file=tmp_path / "phrases.txt").options().phrases
    assert phrases == ("go", "stop, now", 'say "yes"', '"left" or "right"')


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \r\n", "phrases.txt is empty"),
        (rb"{\rtf1\ansi go}", "phrases.txt: this is not plain text"),
        ("go\ncafé".encode("cp1252"), "phrases.txt, line 2: the text is not UTF-8"),
    ],
)
def test_a_phrase_file_that_cannot_be_read_is_named(stentor, wav, tmp_path, content, cause):
    (tmp_path / "phrases.txt").write_bytes(content)
    stentor("recognize", wav("a.wav", "go"), "--phrases-file", "phrases.txt").fails_with(cause)


def test_a_name_that_stdout_cannot_encode_is_escaped(stentor_process, wav, word_model_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    ran = stentor_process("recognize", wav("李.wav", "go"), "--model", word_model_path)
    assert ran.status == 0
    assert r"\u674e.wav" in ran.out


def test_users_text_stays_text():
    assert plain("[red]Åda 李\x1b[2J\x9b\n\u202e\udcff").plain == r"[red]Åda 李\x1b[2J\x9b\n\u202e\udcff"
