"""Hours of audio through one stream, faster than real time."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import psutil

from stentor.clients.bench import Figures
from stentor.clients.bench.audio import RATE, BenchmarkAudio, chunks, matched
from stentor.clients.bench.speakers import enrolled
from stentor.engine import Recognizer
from stentor.engine.events import Utterance
from stentor.engine.model import Model

CHUNK_MS = 100
SPEAKERS = 20
STRETCHES = 24  # an hour each, in a day's soak
MOST_GROWTH_MB = 5
MOST_DRIFT_SECONDS = 0.01
MOST_POINTS_LOST = 1


@dataclass
class Stretch:
    percent_right: float
    offset: float  # the median of a right final's end less that of its command
    megabytes: float


def measure(audio: BenchmarkAudio, model: Model, hours: float) -> Iterator[Figures]:
    """Each stretch is a whole number of repeats of the audio, so the first and the last hold the same commands."""
    with enrolled(SPEAKERS, audio, model) as enrolment:
        recognizer = Recognizer(model, roster=enrolment.roster, phrases=audio.phrases)
    repeats = int(np.ceil(hours * 3600 / STRETCHES / audio.period))
    length, once = repeats * audio.period, audio.samples(0, audio.period)
    stream, stretches = recognizer.stream(RATE), list[Stretch]()
    frames, tiled, began = 0, True, time.process_time()
    for number in range(STRETCHES):
        finals: list[Utterance] = []
        for event in (
            event for _ in range(repeats) for piece in chunks(once, CHUNK_MS) for event in stream.feed(piece)
        ):
            if event["type"] == "final":
                finals.append(event)
            elif event["type"] == "trace":
                tiled &= abs(event["start"] - frames * recognizer.frame_step) < 1e-3
                frames += len(event["path"])
        stretches.append(_score(audio, number * length, length, finals))
    cpu, seconds = time.process_time() - began, STRETCHES * length
    closing = stream.finish()
    frames += sum(len(event["path"]) for event in closing if event["type"] == "trace")
    tiled &= abs(frames * recognizer.frame_step - seconds) <= recognizer.frame_step
    first, last = stretches[0], stretches[-1]
    growth, drift = last.megabytes - first.megabytes, last.offset - first.offset
    yield {
        "hours": seconds / 3600,
        "audio_s_per_cpu_s": seconds / cpu,
        "memory_growth_MB": growth,
        "drift_ms": 1000 * drift if np.isfinite(drift) else None,
        "trace_tiles": tiled,
        "first_percent_right": first.percent_right,
        "last_percent_right": last.percent_right,
        "passed": tiled
        and abs(stream.duration - seconds) < 1e-3
        and growth <= MOST_GROWTH_MB
        and abs(drift) <= MOST_DRIFT_SECONDS
        and last.percent_right >= first.percent_right - MOST_POINTS_LOST,
    }


def _score(audio: BenchmarkAudio, start: float, length: float, finals: list[Utterance]) -> Stretch:
    commands = [
        command._replace(start=command.start + start, end=command.end + start)
        for command in audio.commands(start, length)
    ]
    offsets = [final["end"] - command.end for command, final in matched(commands, finals).items()]
    return Stretch(
        100 * len(offsets) / len(commands),
        float(np.median(offsets)) if offsets else np.nan,
        psutil.Process().memory_info().rss / 1e6,
    )
