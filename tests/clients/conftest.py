import json
import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
import soundfile

from stentor.clients.cli import run
from stentor.engine.audio.files import read_audio
from stentor.models.data.synthetic import say

DEVICE_RATE = 44100  # what PortAudio chooses for an ALSA device that takes any rate


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def fails_with(self, cause, status=1):
        assert (self.status, self.out) == (status, "")
        (line,) = self.err.splitlines()
        assert line.startswith("error: ")
        assert cause in line


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """An empty data folder, and an empty working folder, in place of the user's."""
    for name in [name for name in os.environ if name.startswith("STENTOR_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STENTOR_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "data"


@pytest.fixture
def stentor(capsys):
    """Runs a command in this process."""

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return call


@pytest.fixture
def stentor_process():
    def call(*arguments):
        command = [sys.executable, "-m", "stentor.clients", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        return Ran(done.returncode, done.stdout, done.stderr)

    return call


@pytest.fixture
def wav(tmp_path):
    """Writes synthetic words to a file, and gives its relative path."""

    def write(name, text, **how):
        audio = say(text, **how)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, audio.samples, audio.rate, format="WAV")
        return name

    return write


@pytest.fixture
def alsa(tmp_path, monkeypatch):
    """Sets the whole ALSA configuration of the processes that the test starts."""
    if sys.platform != "linux":
        pytest.skip("needs ALSA")
    try:
        import sounddevice  # noqa: F401
    except OSError:
        pytest.skip("needs PortAudio")

    def configure(text):
        (tmp_path / "alsa.conf").write_text(text)
        monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "alsa.conf"))

    return configure


@pytest.fixture
def microphone(alsa, tmp_path):
    """Makes ALSA's file plug-in the default input device. It plays the audio, and its length is given back."""

    def play(audio=None):
        source = tmp_path / "microphone.raw"
        alsa(f'pcm.default {{ type file slave.pcm {{ type null }} file "/dev/null" infile "{source}" format raw }}')
        if audio is None:
            return source
        np.pad(read_audio(audio, DEVICE_RATE), (0, DEVICE_RATE)).tofile(source)
        return len(audio.samples) / audio.rate

    return play
