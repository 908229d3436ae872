"""`stentor record`, through PortAudio and a virtual ALSA device."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from stentor.clients.recording.collection import Collection, Prompt
from stentor.clients.recording.take import TakeError, take_from
from stentor.engine import Recognizer
from stentor.engine.audio.files import read_audio
from stentor.models import load
from stentor.models.data.synthetic import say

RATE = 44100


class Speaker:
    """Reads the prompts and answers them. The device opens its file anew for each take."""

    def __init__(self, process, source):
        self.process, self.source, self.takes = process, source, 0

    def answer(self, asked, key="", text=None, style="neutral"):
        while "q: quit" not in (line := self.process.stderr.readline()):
            assert line, "the command has ended"
        assert asked in line
        self.takes += 1
        spoken = read_audio(say(text, style, take=self.takes, pause=1.2), RATE) if text else np.zeros(0, np.float32)
        np.pad(spoken, (0, 4 * RATE)).tofile(self.source)
        if key == "ctrl-c":
            self.process.send_signal(signal.SIGINT)
        else:
            print(key, file=self.process.stdin, flush=True)

    def leave(self):
        return self.process.wait(60), self.process.stdout.read()


@contextmanager
def recording(source, *flags):
    command = [sys.executable, "-m", "stentor.clients", "record", "takes", "--speaker", "ada", "--seconds", "4", *flags]
    source.touch()  # or ALSA does not list the device
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(command, text=True, preexec_fn=heed_ctrl_c, **pipes) as process:
        try:
            yield Speaker(process, source)
        finally:
            process.kill()


def rows():
    return [json.loads(line) for line in Path("takes/manifest.jsonl").read_text().splitlines()]


def test_an_interrupted_session_goes_on_and_trains_a_model(microphone, stentor):
    source, flags = microphone(), ["--words", "left,stop,Left", "--styles", "neutral,angry", "--takes", "1"]
    with recording(source, *flags) as speaker:
        speaker.answer("1/4  neutral  left")  # says nothing
        speaker.answer("1/4  neutral  left", text="go")
        speaker.answer("2/4  neutral  stop", "r", text="left")
        speaker.answer("2/4  neutral  stop", "ctrl-c")
        assert speaker.leave()[0] == 130
    (first,) = Path("takes/audio").iterdir()
    before = first.read_bytes()
    with recording(source, *flags) as speaker:
        speaker.answer("1/3  neutral  stop", text="stop")
        speaker.answer("That is all for neutral")
        speaker.answer("2/3  angry  left", text="left", style="angry")
        speaker.answer("3/3  angry  stop", text="stop", style="angry")
        speaker.answer("That is all for angry", "q")
        status, printed = speaker.leave()
    assert (status, first.read_bytes(), len(rows())) == (0, before, 4)
    assert stentor(*printed.partition("Next: stentor ")[2].split()).status == 0
    for text, style in [("left", "neutral"), ("stop", "angry")]:
        (heard,) = Recognizer(load("words.model")).recognize(say(text, style, take=9))["utterances"]
        assert (heard["text"], heard["stress"]["style"]) == (text, style)


def test_noise_fades_in_to_the_level_that_the_speaker_sets(alsa, tmp_path):
    source, headphones, played = tmp_path / "microphone.raw", tmp_path / "headphones.raw", bytearray()
    os.mkfifo(headphones)  # a pipe lets the test set the device's pace
    device = "type file slave.pcm { type null } format raw"
    alsa(
        f'pcm.default {{ type asym playback.pcm {{ {device} file "{headphones}" }} '
        f'capture.pcm {{ {device} file "/dev/null" infile "{source}" }} }}'
    )
    pipe, over = os.open(headphones, os.O_RDWR), threading.Event()

    def wear():
        while not over.is_set():
            played.extend(os.read(pipe, 1 << 16))
            time.sleep(0.005)

    def decibels(first, seconds):
        stop = first + 8 * round(seconds * RATE)
        deadline = time.monotonic() + 30
        while len(played) < stop and time.monotonic() < deadline:
            time.sleep(0.01)
        return 20 * np.log10(np.frombuffer(played[first:stop], np.float32).std())

    threading.Thread(target=wear, daemon=True).start()
    with recording(source, "--words", "go", "--styles", "Lombard", "--takes", "1", "--noise-db", "-33") as speaker:
        assert "Recording from" in speaker.process.stderr.readline()
        assert not played
        speaker.answer("Wear closed headphones")
        assert decibels(0, 0.2) < -60
        speaker.answer("-33 dBFS", "+")
        speaker.answer("-30 dBFS")
        assert decibels(len(played) // 8 * 8 + 16 * RATE, 2) == pytest.approx(-30, abs=0.5)
        speaker.answer("Lombard  go", text="go")
        speaker.answer("That is all")
        assert speaker.leave()[0] == 0
    over.set()
    assert [(row["style"], row["noise_db"]) for row in rows()] == [("Lombard", -30)]


def test_nothing_is_overwritten_and_a_deleted_take_is_asked_for_again(tmp_path):
    def collection(speaker="ada", split="train"):
        return Collection(tmp_path / "takes", speaker, split)

    words = ["../go", "go", "左"]
    Path("takes/audio").mkdir(parents=True)
    Path("takes/audio/ada_calm_go_1.wav").write_bytes(b"somebody's")
    for word in words:
        collection().add(Prompt(word, "calm"), word.encode(), {})
        Path("takes/manifest.jsonl").write_text(Path("takes/manifest.jsonl").read_text().rstrip())
    assert Path("takes/audio/ada_calm_go_1.wav").read_bytes() == b"somebody's"
    assert [Path("takes", row["audio"]).read_text() for row in rows()] == words
    assert collection("ADA").remaining(["GO", "左"], ["Calm"], 1) == []
    for other in (collection("ben"), collection(split="test")):
        assert len(other.remaining(words, ["calm"], 2)) == 6

    Path("takes", rows()[1]["audio"]).unlink()
    (lost,) = collection().remaining(words, ["calm"], 1)
    collection().add(lost, b"again", {})
    assert [Path("takes", row["audio"]).read_text() for row in rows()] == ["../go", "again", "左"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda samples: np.clip(samples * 40, -1, 1), "clipped"),
        (lambda samples: samples[round(1.1 * RATE) :], "cut off"),
        (lambda samples: samples[: round(1.6 * RATE)], "raise --seconds"),
        (lambda samples: samples * 0, "muted"),
    ],
)
def test_a_spoiled_take_is_refused_with_its_cause(spoil, cause):
    samples = spoil(read_audio(say("left go", pause=1.2), RATE))
    with pytest.raises(TakeError, match=cause):
        take_from(iter(np.split(samples, range(RATE // 20, len(samples), RATE // 20))), lambda: None)


def test_mistakes_in_the_flags_come_before_any_device_or_folder(stentor):
    stentor("record", "takes", "--speaker", "ada").fails_with("nothing to say")
    stentor("record", "takes", "--speaker", "ada", "--words", "go", "--noisy", "loud").fails_with("not one of --styles")
    assert not Path("takes").exists()
