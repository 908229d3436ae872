"""A throw-away data folder with any number of enrolled speakers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from stentor.clients.bench.audio import RATE, BenchmarkAudio
from stentor.engine import Audio, Roster
from stentor.engine.model import Model
from stentor.service.recognizer_cache import RecognizerCache
from stentor.service.settings import Settings

ENROLMENT_SECONDS = 15


class Enrolment(NamedTuple):
    data: Path
    roster: Roster | None


@contextmanager
def enrolled(count: int, audio: BenchmarkAudio, model: Model) -> Iterator[Enrolment]:
    """Each speaker is a stretch of the audio at a speed of its own: good for timing, and no test of accuracy."""
    with TemporaryDirectory(prefix="stentor-bench-") as folder:
        settings = Settings.model_construct(data=Path(folder))  # defaults, whatever the environment says
        with RecognizerCache(settings) as recognizers:
            for number, speed in enumerate(np.linspace(1, 1.25, count)):
                samples = (audio.samples(audio.start_of(number), ENROLMENT_SECONDS) / 32768).astype(np.float32)
                recognizers.enrol(f"speaker-{number}", [Audio(samples, round(RATE * speed))], force=True)
            roster = recognizers.roster(model, "default")
        yield Enrolment(Path(folder), roster)
