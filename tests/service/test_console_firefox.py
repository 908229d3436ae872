"""The console's main path in Firefox, driven by WebDriver BiDi. Its sound card is a PulseAudio of the test's own."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

import pytest
from websockets.sync.client import connect

PREFERENCES = {"media.navigator.permission.disabled": True, "network.proxy.type": 0, "network.dns.disabled": True}


@contextmanager
def running(program, *arguments, **how):
    found = shutil.which(program) or pytest.skip("needs Debian's firefox-esr and pulseaudio")
    with subprocess.Popen([found, *arguments], **how) as process:
        try:
            yield
        finally:
            process.terminate()


class Tab:
    def __init__(self, socket, kit):
        self._socket, self._ids, self._kit = socket, count(), kit
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.getTree")["contexts"][0]["context"]

    def call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        reply = json.loads(self._socket.recv(120))
        assert reply["type"] == "success", reply
        return reply["result"]

    def evaluate(self, expression):
        how = {"target": {"context": self.context}, "awaitPromise": True, "userActivation": True}
        outcome = self.call("script.evaluate", expression=expression, **how)
        assert outcome["type"] == "success", outcome
        return outcome["result"]

    def get(self, selector, then=""):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}){then}")

    def wait(self, selector, then):
        self._kit.wait_until(lambda: self.get(selector, f"?.{then}").get("value"))


@pytest.fixture
def sound_card(kit, tmp_path):
    """The environment of a program that uses it. What is played to its sink `mouth` comes in at its microphone."""
    socket = tmp_path / "pulse"
    modules = [
        f"native-protocol-unix socket={socket} auth-anonymous=1",
        "null-sink sink_name=ears",
        "null-sink sink_name=mouth",
        "remap-source source_name=microphone master=mouth.monitor",
    ]
    environment = os.environ | {"HOME": str(tmp_path), "PULSE_SERVER": f"unix:{socket}"}
    with running("pulseaudio", "-n", "--exit-idle-time=-1", *(f"-Lmodule-{each}" for each in modules), env=environment):
        kit.wait_until(socket.exists)
        yield environment


@pytest.fixture
def tab(kit, sound_card, tmp_path):
    def connected():
        with suppress(OSError):
            return connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None, open_timeout=120)

    port, profile = kit.free_port(), tmp_path / "profile"
    profile.mkdir()
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items()]
    (profile / "user.js").write_text("".join(lines))
    flags = ["--headless", "--no-remote", "--profile", profile, f"--remote-debugging-port={port}"]
    with running("firefox-esr", *flags, env=sound_card), kit.wait_until(connected, 120) as socket:
        yield Tab(socket, kit)


def test_a_file_is_recognized_played_and_kept_and_the_microphone_is_heard(server, tab, sound_card, kit, tmp_path):
    (clip := tmp_path / "a.wav").write_bytes(kit.wav("stop go " * 3, "angry"))
    tab.call("browsingContext.navigate", context=tab.context, url=server.url, wait="complete")
    tab.wait("#status", "textContent === 'Ready'")
    chooser = {"sharedId": tab.get("#file")["sharedId"]}
    tab.call("input.setFiles", context=tab.context, element=chooser, files=[str(clip)])
    tab.wait("#banner-text", "textContent.startsWith('Stress alert')")
    tab.get("#log .said", ".click()")
    start = server.recognize(clip.read_bytes()).json()["utterances"][0]["start"]
    tab.wait("#audio", f"currentTime > {start + 0.5}")
    assert tab.get("#audio", ".played.start(0)")["value"] == pytest.approx(start, abs=0.01)

    tab.call("browsingContext.reload", context=tab.context, wait="complete")
    tab.wait("#log .said", "textContent === 'stop go stop go stop go'")
    tab.get("#listen", ".click()")
    tab.wait("#status", "textContent === 'Listening'")
    clip.write_bytes(kit.wav("left", repeats=30))
    with running("paplay", "--device=mouth", clip, env=sound_card):
        tab.wait("#log", "textContent.includes('left')")
    tab.get("#listen", ".click()")
    tab.wait("#status", "textContent.startsWith('Microphone')")
    assert tab.get("#notices", ".textContent")["value"] == ""
    assert tab.get("#recording-list", ".childElementCount")["value"] == 2
