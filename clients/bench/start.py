"""How long `stentor recognize` takes over one short clip, from launch to exit."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from stentor.clients import SAMPLES
from stentor.clients.bench import Figures
from stentor.clients.bench.interfaces import recognize_by_command

CLIP = SAMPLES / "commands" / "john-stop.opus"
RUNS = 5


def measure(model: str) -> Iterator[Figures]:
    """After one run that fills the caches. Nobody is enrolled."""
    times = []
    with TemporaryDirectory(prefix="stentor-bench-") as data:
        for _ in range(1 + RUNS):
            began = time.monotonic()
            recognize_by_command([CLIP], Path(data), ["--model", model, "--phrases", "stop,go"])
            times.append(time.monotonic() - began)
    yield {"model": model, "median_s": statistics.median(times[1:]), "slowest_s": max(times[1:])}
