"""The CPU cost of a model through each interface, against PocketSphinx's."""

import json
import os
import subprocess
import time
import wave
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from pathlib import Path

from stentor.clients.bench import Figures, sphinx
from stentor.clients.bench.audio import PHRASES, RATE, BenchmarkAudio, Pcm, chunks, matched
from stentor.clients.bench.server import STENTOR, Server, default_environment, serving
from stentor.clients.bench.speakers import Enrolment, enrolled
from stentor.clients.terminal import CommandError
from stentor.engine import Options, Recognizer, warm_up
from stentor.engine.events import Event, Utterance
from stentor.models import load

USUAL_CHUNK_MS = 100
LONGEST_PACED_SECONDS = 60


@dataclass(frozen=True)
class Case:
    name: str
    seconds: float = 6
    copies: int = 100  # so many files, requests or simultaneous streams
    phrases: int = PHRASES
    speakers: int = 1
    chunk_ms: int = USUAL_CHUNK_MS
    options: Mapping[str, bool | list[str]] = field(default_factory=dict)  # switches, and lists


SMALL = Case("usual"), Case("1 s", seconds=1), Case("20 ms chunks", copies=50, chunk_ms=20)
LARGE = Case("5,000 phrases", phrases=5000), Case("1 h", seconds=3600, copies=1), Case("1,000 speakers", speakers=1000)
FEATURE_OPTIONS: dict[str, dict[str, bool | list[str]]] = {
    "plain": {},
    "keywords": {"keywords": ["help", "fire", "mayday", "emergency", "officer down"]},
    "prosody": {"prosody": True},
    "diarize": {"diarize": True},
    "transcribe": {"transcribe": True},
}
FEATURES = tuple(
    Case(f"{name}, {size}", seconds, copies, options=options)
    for size, seconds, copies in (("6 s", 6, 4), ("5 min", 300, 1))
    for name, options in FEATURE_OPTIONS.items()
)

Results = list[list[Utterance]]  # for each copy

_loaded = cache(load)  # so that one model's compiled grammars serve every trial


class Trial:
    """One case, ready to go through any interface."""

    def __init__(self, case: Case, audio: BenchmarkAudio, model: str, enrolment: Enrolment, server: Server) -> None:
        self._case, self._model, self._enrolment, self._server = case, _loaded(model), enrolment, server
        phrases, self._flags = audio.many_phrases(case.phrases), ["--model", model]
        self._options = {"model": model, "phrases": phrases, **case.options}
        for name, value in case.options.items():
            self._flags += [f"--{name}", ",".join(value)] if isinstance(value, list) else [f"--{name}"]
        starts = [audio.start_of(copy) for copy in range(case.copies)]
        self.commands = [audio.commands(start, case.seconds) for start in starts]
        self._waveforms = [audio.samples(start, case.seconds) for start in starts]
        self._files = [_wav(enrolment.data / f"{copy}.wav", waveform) for copy, waveform in enumerate(self._waveforms)]
        self._phrases_file = enrolment.data / "phrases.txt"
        self._phrases_file.write_text("\n".join(phrases), encoding="utf-8")

    def interfaces(self) -> dict[str, tuple[Callable[[], Results], Callable[[], float]]]:
        """Each with the CPU clock of the process that does the work."""
        streams = {
            "library, stream": (self._library_stream, time.process_time),
            "WebSocket": (self._websocket, self._server.cpu_seconds),
        }
        files = {
            "library, file": (self._library_file, time.process_time),
            "CLI": (self._cli, lambda: os.times().children_user + os.times().children_system),
            "REST": (self._rest, self._server.cpu_seconds),
        }
        return {**files, **streams} if self._case.chunk_ms == USUAL_CHUNK_MS else {**streams}

    def warm_up(self) -> None:
        """So that kernels and the grammar are compiled, here and in the server."""
        warm_up(self._model)
        self._library_file()
        self._rest()

    def _recognizer(self) -> Recognizer:
        return Recognizer(self._model, Options.parse(self._options), self._enrolment.roster)

    def _library_file(self) -> Results:
        recognizer = self._recognizer()
        return [recognizer.recognize(file)["utterances"] for file in self._files]

    def _library_stream(self) -> Results:
        recognizer = self._recognizer()
        return [list(finals(play(recognizer, waveform, self._case.chunk_ms))) for waveform in self._waveforms]

    def _cli(self) -> Results:
        flags = [*self._flags, "--phrases-file", str(self._phrases_file)]
        return recognize_by_command(self._files, self._enrolment.data, flags)

    def _rest(self) -> Results:
        return [self._server.recognize(file.read_bytes(), self._options) for file in self._files]

    def _websocket(self) -> Results:
        paced = self._case.seconds <= LONGEST_PACED_SECONDS
        return [call.finals for call in self._server.calls(self._waveforms, self._options, self._case.chunk_ms, paced)]


def recognize_by_command(files: Sequence[Path], data: Path, flags: Sequence[str]) -> Results:
    command = [*STENTOR, "recognize", "--json", "--workers", "1", "--data", str(data), *flags, *map(str, files)]
    done = subprocess.run(command, env=default_environment(), capture_output=True, text=True)
    if done.returncode:
        raise CommandError(f"`stentor recognize` failed: {done.stderr[-300:].strip()}")
    return [json.loads(line)["utterances"] for line in done.stdout.splitlines()]


def play(recognizer: Recognizer, waveform: Pcm, chunk_ms: int) -> Iterator[Event]:
    stream = recognizer.stream(RATE)
    for chunk in chunks(waveform, chunk_ms):
        yield from stream.feed(chunk)
    yield from stream.finish()


def finals(events: Iterator[Event]) -> Iterator[Utterance]:
    return (event for event in events if event["type"] == "final")


def _wav(path: Path, samples: Pcm) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, len(samples), "NONE", ""))
        file.writeframes(samples.tobytes())
    return path


def measure(cases: Sequence[Case], audio: BenchmarkAudio, model: str) -> Iterator[Figures]:
    peer_on = cache(lambda phrases, chunk_ms: sphinx.measure(audio, phrases, chunk_ms))
    for speakers, alike in groupby(cases, lambda case: case.speakers):
        with enrolled(speakers, audio, _loaded(model)) as enrolment, serving(enrolment.data) as server:
            for case in alike:
                Trial(replace(case, seconds=0.5, copies=1), audio, model, enrolment, server).warm_up()
                peer, trial = peer_on(case.phrases, case.chunk_ms), Trial(case, audio, model, enrolment, server)
                yield _row(case, "PocketSphinx", peer.speed, peer.speed, peer.right)
                for interface, (run, clock) in trial.interfaces().items():
                    began, hypotheses, ended = clock(), run(), clock()
                    speed = case.copies * case.seconds / (ended - began) if ended > began else None
                    right = sum(len(matched(*pair)) for pair in zip(trial.commands, hypotheses, strict=True))
                    due = sum(map(len, trial.commands))
                    yield _row(case, interface, speed, peer.speed, right / due if due else None)


def _row(case: Case, interface: str, speed: float | None, peer_speed: float, right: float | None) -> Figures:
    return {
        "case": case.name,
        "interface": interface,
        "audio_s_per_cpu_s": speed,
        "times_peer": speed and speed / peer_speed,
        "percent_right": right and 100 * right,
    }
