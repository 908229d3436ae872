"""The CPU cost of `en` through each interface, against PocketSphinx's."""

import json
import os
import subprocess
import time
import wave
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path

from stentor.clients.bench import Figures, sphinx
from stentor.clients.bench.audio import PHRASES, RATE, BenchmarkAudio, Pcm, chunks, matched
from stentor.clients.bench.crowd import Crowd, enrolled
from stentor.clients.bench.server import STENTOR, Server, default_environment, serving
from stentor.clients.terminal import CommandError
from stentor.engine import Recognizer, warm_up
from stentor.engine.events import Event, Utterance
from stentor.engine.model import Model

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


SMALL = Case("usual"), Case("1 s", seconds=1), Case("20 ms chunks", copies=50, chunk_ms=20)
LARGE = Case("5,000 phrases", phrases=5000), Case("1 h", seconds=3600, copies=1), Case("1,000 speakers", speakers=1000)

Hypothesis = list[list[Utterance]]  # for each copy


class Trial:
    """One case, ready to go through any interface."""

    def __init__(self, case: Case, bench_audio: BenchmarkAudio, model: Model, crowd: Crowd, server: Server) -> None:
        self._case, self._model, self._crowd, self._server = case, model, crowd, server
        self._phrases = bench_audio.many_phrases(case.phrases)
        starts = [bench_audio.start_of(copy) for copy in range(case.copies)]
        self.commands = [bench_audio.commands(start, case.seconds) for start in starts]
        self._voices = [bench_audio.samples(start, case.seconds) for start in starts]
        self._files = [_wav(crowd.data / f"{copy}.wav", voice) for copy, voice in enumerate(self._voices)]
        self._phrases_file = crowd.data / "phrases.txt"
        self._phrases_file.write_text("\n".join(self._phrases), encoding="utf-8")

    def interfaces(self) -> dict[str, tuple[Callable[[], Hypothesis], Callable[[], float]]]:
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
        return Recognizer(self._model, roster=self._crowd.roster, phrases=self._phrases)

    def _library_file(self) -> Hypothesis:
        recognizer = self._recognizer()
        return [recognizer.recognize(file)["utterances"] for file in self._files]

    def _library_stream(self) -> Hypothesis:
        recognizer = self._recognizer()
        return [list(finals(play(recognizer, voice, self._case.chunk_ms))) for voice in self._voices]

    def _cli(self) -> Hypothesis:
        flags = ["--json", "--workers", "1", "--data", self._crowd.data, "--phrases-file", self._phrases_file]
        command = [*STENTOR, "recognize", *map(str, flags), *map(str, self._files)]
        done = subprocess.run(command, env=default_environment(), capture_output=True, text=True)
        if done.returncode:
            raise CommandError(f"`stentor recognize` failed: {done.stderr[-300:].strip()}")
        return [json.loads(line)["utterances"] for line in done.stdout.splitlines()]

    def _rest(self) -> Hypothesis:
        return [self._server.recognize(file.read_bytes(), self._phrases) for file in self._files]

    def _websocket(self) -> Hypothesis:
        paced = self._case.seconds <= LONGEST_PACED_SECONDS
        return [call.finals for call in self._server.calls(self._voices, self._phrases, self._case.chunk_ms, paced)]


def play(recognizer: Recognizer, voice: Pcm, chunk_ms: int) -> Iterator[Event]:
    stream = recognizer.stream(RATE)
    for chunk in chunks(voice, chunk_ms):
        yield from stream.feed(chunk)
    yield from stream.finish()


def finals(events: Iterator[Event]) -> Iterator[Utterance]:
    return (event for event in events if event["type"] == "final")


def _wav(path: Path, samples: Pcm) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, len(samples), "NONE", ""))
        file.writeframes(samples.tobytes())
    return path


def measure(cases: Sequence[Case], bench_audio: BenchmarkAudio, model: Model) -> Iterator[Figures]:
    peer_on = cache(lambda phrases, chunk_ms: sphinx.measure(bench_audio, phrases, chunk_ms))
    for speakers, alike in groupby(cases, lambda case: case.speakers):
        with enrolled(speakers, bench_audio, model) as crowd, serving(crowd.data) as server:
            for case in alike:
                Trial(replace(case, seconds=0.5, copies=1), bench_audio, model, crowd, server).warm_up()
                peer, trial = peer_on(case.phrases, case.chunk_ms), Trial(case, bench_audio, model, crowd, server)
                yield _row(case, "PocketSphinx", peer.speed, peer.speed, peer.right)
                for interface, (run, clock) in trial.interfaces().items():
                    began, heard, ended = clock(), run(), clock()
                    speed = case.copies * case.seconds / (ended - began) if ended > began else None
                    right = sum(len(matched(*pair)) for pair in zip(trial.commands, heard, strict=True))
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
