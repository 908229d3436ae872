"""Through PortAudio and a virtual ALSA device."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from rich.console import Console

from stentor.clients.live_view import LiveView
from stentor.clients.push_to_talk import FLUSH, gated
from stentor.engine import Audio, Recognizer
from stentor.models.data.synthetic import say


def test_words_styles_and_the_whole_trace_come_from_the_device(stentor_process, microphone, word_model_path):
    spoken = [say("left", pause=1), say("go stop", "angry", pause=1)]
    seconds = microphone(Audio(np.concatenate([audio.samples for audio in spoken]), spoken[0].rate))
    ran = stentor_process("mic", "--model", word_model_path, "--seconds", seconds, "--json")
    assert ran.status == 0
    assert "44100 Hz" in ran.err
    finals = [(event["text"], event["stress"]["style"]) for event in ran.json if event["type"] == "final"]
    assert finals == [("left", "neutral"), ("go stop", "angry")]
    assert abs(ran.json[-1]["duration"] - seconds) < 1e-4
    assert abs(sum(len(event["path"]) for event in ran.json if event["type"] == "trace") - 100 * seconds) <= 1


def test_ctrl_c_finishes_the_stream(microphone, word_model_path):
    os.mkfifo(source := microphone())
    feed = os.open(source, os.O_RDWR | os.O_NONBLOCK)  # a pipe lets the test set the device's pace
    command = [sys.executable, "-m", "stentor.clients", "mic", "--model", word_model_path, "--json"]
    with open("events", "w") as events, subprocess.Popen(command, stdout=events) as process:  # noqa: PTH123
        interrupted, deadline = False, time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(BlockingIOError):
                os.write(feed, bytes(16384))
            if not interrupted and os.fstat(events.fileno()).st_size:
                process.send_signal(signal.SIGINT)
                interrupted = True
            time.sleep(0.02)
        process.kill()
    os.close(feed)
    assert process.returncode == 0
    assert json.loads(source.with_name("events").read_text().splitlines()[-1])["type"] == "done"


def test_devices_are_listed_and_chosen_by_name(stentor_process, microphone):
    microphone(say("go"))
    assert ["0", "default", "44100"] in map(str.split, stentor_process("mic", "--list-devices").out.splitlines())
    stentor_process("mic", "--device", "headset").fails_with("'headset' does not name exactly one input device")


def test_no_device(stentor_process, alsa):
    alsa("pcm.default { type hw card 31 }")  # there is no such card
    stentor_process("mic").fails_with("no microphone was found")


@pytest.mark.parametrize("command", ["mic", "mic --list-devices", "speakers enrol ada"])
def test_portaudio_that_fails_to_start(stentor_process, alsa, command):
    alsa("pcm.default {")
    stentor_process(*command.split()).fails_with("PortAudio")


def test_no_portaudio(stentor, monkeypatch):
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    monkeypatch.setattr("ctypes.util.find_library", lambda name: None)
    monkeypatch.setattr("platform.system", lambda: "Linux")  # other systems' wheels hold a copy
    stentor("mic").fails_with("apt install libportaudio2")


def test_the_view_draws_the_path_in_the_lane_of_its_style(word_model):
    audio, view = say("left go", "fearful"), LiveView("[b]mic", word_model.styles, word_model.acoustics.frame_step)
    samples = audio.samples[: -round(0.4 * audio.rate)]
    view.meter(samples)
    view.show(Recognizer(word_model).stream(audio.rate).feed(samples))
    for width in (20, 200, 60):
        screen = Console(file=io.StringIO(), width=width)
        screen.print(view)
    title, *lines, _ = screen.file.getvalue().splitlines()
    rows = {line.split()[1]: line for line in lines}
    assert "[b]mic" in title
    assert max(word_model.styles, key=lambda style: rows[style].count("▇")) == "fearful"
    assert "left" in rows["words"]
    assert "dB" in rows["input"]


def test_push_to_talk_hears_only_between_two_presses_of_enter(microphone, word_model_path):
    os.mkfifo(source := microphone())
    feed = os.open(source, os.O_RDWR | os.O_NONBLOCK)
    command = [sys.executable, "-m", "stentor.clients", "mic", "--model", word_model_path, "--json", "--push-to-talk"]
    output = source.with_name("events")
    with output.open("w") as events, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=events) as process:
        for awaited in ('"trace"', '"flushed"'):
            os.write(process.stdin.fileno(), b"\n")
            deadline = time.monotonic() + 60
            while awaited not in output.read_text() and time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    os.write(feed, bytes(16384))
                time.sleep(0.02)
        process.kill()
    os.close(feed)
    assert [json.loads(line)["type"] for line in output.read_text().splitlines()][-1] == "flushed"


def test_the_gate_passes_the_block_in_which_the_button_is_released():
    passed = gated(np.ones((5, 3)), iter([False, True, True, False, False]).__next__)
    assert [block if block is FLUSH else len(block) for block in passed] == [0, 3, 3, 3, FLUSH, 0]


def test_the_view_prints_a_keyword_at_once(capsys):
    LiveView("mic", [], 0.03).show([{"type": "keyword", "word": "help", "start": 1.5, "end": 2, "confidence": 0.9}])
    assert capsys.readouterr().out.split() == ["1.50", "keyword", "help", "90%"]
