"""Prometheus metrics. With several workers, each writes to files in one folder, and any of them reports the sum."""

import os
from pathlib import Path

import psutil
from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

STREAMS = Gauge("stentor_streams", "Live streams.", multiprocess_mode="livesum")
TRANSCRIPTIONS = Gauge("stentor_transcriptions", "Live streams that transcribe.", multiprocess_mode="livesum")
SOCKETS = Gauge("stentor_sockets", "Open WebSockets, started or not.", multiprocess_mode="livesum")
LOAD = Gauge("stentor_live_load", "Share of a core that live streams take.", multiprocess_mode="livemax")
ROUNDS = Histogram("stentor_round_seconds", "Time to serve every stream that had audio waiting.")
UTTERANCES = Counter("stentor_stream_finals", "Finals sent on live streams.")
ERRORS = Counter("stentor_errors", "Errors and refusals sent to callers.", ["code"])
REQUESTS = Histogram("stentor_request_seconds", "REST requests.", ["route", "status"])
_AUDIO = Counter("stentor_audio_seconds", "Audio recognized.", ["source"])
STREAM_AUDIO, FILE_AUDIO = _AUDIO.labels("stream"), _AUDIO.labels("file")


def exposition() -> bytes:
    if FOLDER_VARIABLE not in os.environ:
        return generate_latest(REGISTRY)
    _forget_dead_workers(Path(os.environ[FOLDER_VARIABLE]))
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


def _forget_dead_workers(folder: Path) -> None:
    """A killed worker's streams are gone, though its files still count them."""
    for pid in {int(path.stem.rpartition("_")[2]) for path in folder.glob("gauge_live*.db")}:
        if not psutil.pid_exists(pid):
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
