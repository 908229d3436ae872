"""Many files through one recognizer: in this process, on all cores, or on a Dask cluster."""

import io
import os
import pickle
import signal
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from stentor.clients.terminal import CommandError, note, require_extra
from stentor.engine import Options, Recognizer, Roster
from stentor.engine.audio.files import AUDIO_SUFFIXES, RAW_SUFFIXES
from stentor.engine.errors import AudioError, StentorError
from stentor.engine.events import Result
from stentor.engine.model import Model

# A process takes a second or two to start, so each one must have about that much work.
FILES_PER_PROCESS, BYTES_PER_PROCESS = 200, 8_000_000
TRANSCRIPT_COST = 10  # times the work
CONNECT_SECONDS = 10

Outcome = Result | StentorError


@dataclass
class Job:
    """All that a worker needs, so it reads neither the data folder nor a model file."""

    model: Model
    options: Options
    roster: Roster | None

    @cached_property
    def recognizer(self) -> Recognizer:
        return Recognizer(self.model, self.options, self.roster)

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self.model, self.options, self.roster)

    def run(self, file: Path | bytes | StentorError) -> Outcome:
        if isinstance(file, StentorError):
            return file
        try:
            return self.recognizer.recognize(io.BytesIO(file) if isinstance(file, bytes) else file)
        except StentorError as error:
            return error


def audio_files(paths: Sequence[Path], raw: bool = False) -> list[Path]:
    """The paths in order, each folder replaced by the audio files under it, sorted by name."""
    suffixes = AUDIO_SUFFIXES | RAW_SUFFIXES if raw else AUDIO_SUFFIXES
    return [file for path in paths for file in (_audio_under(path, suffixes) if path.is_dir() else [path])]


def _audio_under(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    audio = sorted(file for file in files if file.suffix.lower() in suffixes)
    if not audio:
        raise CommandError(f"{folder}: this folder holds no audio files")
    if len(audio) < len(files):
        note(f"{folder}: left out {len(files) - len(audio)} of {len(files)} files, whose names are not those of audio")
    return audio


def on_this_machine(job: Job, files: Sequence[Path], workers: int | None = None) -> Iterator[Outcome]:
    workers = min(workers or _workers_worth_starting(files, job.options), len(files))
    if workers == 1:
        with threadpool_limits(1):
            yield from map(job.run, files)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"), initializer=_adopt, initargs=(job,))
    try:
        yield from pool.map(_run_adopted, files)
    except BrokenExecutor:
        raise CommandError("a worker process was killed; is the machine out of memory?") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _workers_worth_starting(files: Sequence[Path], options: Options) -> int:
    shares = len(files) / FILES_PER_PROCESS
    for file in files:
        with suppress(OSError):  # reported in its turn
            shares += file.stat().st_size / BYTES_PER_PROCESS
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, int(shares * (TRANSCRIPT_COST if options.transcribe else 1))))


_adopted: Job


def _adopt(job: Job) -> None:
    global _adopted
    _adopted = job
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, with no traceback


def _run_adopted(file: Path) -> Outcome:
    return _adopted.run(file)


def on_cluster(job: Job, files: Sequence[Path], scheduler: str) -> Iterator[Outcome]:
    """Files travel to the workers, a few at a time, so no folder need be shared."""
    require_extra("dask", "distributed")
    from distributed import Client
    from distributed.client import ClosedClientError

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CommandError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        try:
            yield from _through(client, job, files)
        except (CancelledError, OSError, ClosedClientError) as error:
            raise CommandError(f"the Dask scheduler at {scheduler} dropped the batch: {error}") from None


def _through(client: Any, job: Job, files: Sequence[Path]) -> Iterator[Outcome]:
    from distributed import KilledWorker

    def await_worker() -> None:
        if not client.nthreads():
            note("waiting for the cluster to have a worker")
            client.wait_for_workers(1)

    def outcome(future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=CONNECT_SECONDS)
            except KilledWorker:
                return AudioError("every worker that took this file died")
            except TimeoutError:
                await_worker()

    await_worker()
    window, pending = 4 * sum(client.nthreads().values()), deque[Any]()
    with warnings.catch_warnings():  # scattered data, which Dask would advise, dies with the workers that hold it
        warnings.filterwarnings("ignore", "Sending large graph")
        shared_job = client.submit(pickle.loads, pickle.dumps(job), pure=False)
        for file in files:
            pending.append(client.submit(Job.run, shared_job, _content(file), pure=False))
            if len(pending) >= window:
                yield outcome(pending.popleft())
    yield from map(outcome, pending)


def _content(file: Path) -> bytes | StentorError:
    try:
        return file.read_bytes()
    except OSError as error:
        return AudioError(f"the file cannot be read: {error.strerror}")
