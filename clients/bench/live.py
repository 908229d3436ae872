"""What a live caller feels, and what each one costs in memory."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from stentor.clients.bench import Figures
from stentor.clients.bench.audio import BenchmarkAudio, matched
from stentor.clients.bench.interfaces import USUAL_CHUNK_MS
from stentor.clients.bench.server import serving
from stentor.clients.bench.speakers import enrolled
from stentor.models import load

SPEAKERS = 20
WARM_UP_SECONDS = 3
FINAL_ROOM = 2.0  # a command that ends later than this before its stream does gets its final from `end`


def measure(audio: BenchmarkAudio, model: str, loads: Sequence[int], seconds: float = 12) -> Iterator[Figures]:
    """A fresh server for each number of streams, so that its memory starts clean."""
    options = {"model": model, "phrases": audio.phrases}
    with enrolled(SPEAKERS, audio, load(model)) as enrolment:
        with serving(enrolment.data):
            pass  # leaves the kernels compiled, so that every timed start is warm
        for streams in loads:
            starts = [audio.start_of(copy) for copy in range(streams)]
            waveforms = [audio.samples(start, seconds) for start in starts]
            launched = time.monotonic()
            with serving(enrolment.data) as server, ThreadPoolExecutor(1) as caller:
                server.calls([audio.samples(0, WARM_UP_SECONDS)], options, USUAL_CHUNK_MS, paced=False)
                warm_start = time.monotonic() - launched
                idle = peak = server.process.memory_info().rss
                cpu = server.cpu_seconds()
                running = caller.submit(server.calls, waveforms, options, USUAL_CHUNK_MS, paced=True)
                while wait([running], timeout=0.25).not_done:
                    peak = max(peak, server.process.memory_info().rss)
                calls, cpu = running.result(), server.cpu_seconds() - cpu
            said = [audio.commands(start, seconds - FINAL_ROOM) for start in starts]
            delays = [
                call.arrivals[final["start"]] - min(command.end, final["end"])
                for commands, call in zip(said, calls, strict=True)
                for command, final in matched(commands, call.finals).items()
            ]
            yield {
                "streams": streams,
                "warm_start_s": warm_start,
                "final_p50_ms": _milliseconds(delays, 50),
                "final_p95_ms": _milliseconds(delays, 95),
                "trace_age_p99_ms": _milliseconds([age for call in calls for age in call.trace_ages], 99),
                "percent_of_core": 100 * cpu / seconds,
                "idle_MB": idle / 1e6,
                "MB_per_stream": (peak - idle) / streams / 1e6,
                "percent_right": 100 * len(delays) / max(1, sum(map(len, said))),
            }


def _milliseconds(seconds: Sequence[float], percentile: int) -> float | None:
    return 1000 * float(np.percentile(seconds, percentile)) if seconds else None
