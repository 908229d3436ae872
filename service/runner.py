"""The thread that works through queued jobs, one at a time in each worker."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from stentor.engine import Options
from stentor.engine.errors import AudioError
from stentor.engine.events import Result
from stentor.service.batch import AbandonedError, Outcome, recognize
from stentor.service.errors import StorageError, problem_of
from stentor.service.recognizer_cache import RecognizerCache
from stentor.service.settings import Settings
from stentor.service.storage.jobs import JobStore, Lease

MAX_ATTEMPTS = 3
POLL_SECONDS = 1.0
SWEEP_SECONDS = 60.0

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self, settings: Settings, recognizers: RecognizerCache, store: JobStore, yield_to_streams: Callable[[], None]
    ) -> None:
        self._settings, self._recognizers, self._store, self._yield_to_streams = (
            settings,
            recognizers,
            store,
            yield_to_streams,
        )
        self._wanted, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="jobs", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wanted.set()

    def stop(self) -> None:
        """Returns once the job in hand is back in the queue."""
        self._stopping = True
        self.wake()
        self._thread.join(self._settings.job_lease_seconds)

    def _run(self) -> None:
        next_sweep = 0.0
        while not self._stopping:
            self._wanted.clear()
            try:
                if time.monotonic() > next_sweep:
                    self._store.sweep()
                    next_sweep = time.monotonic() + min(SWEEP_SECONDS, self._settings.job_keep_seconds)
                if lease := self._store.claim():
                    self._work(lease)
                    continue
            except Exception:  # the lease runs out, and the job is tried again
                log.exception("the job runner failed")
            self._wanted.wait(POLL_SECONDS)

    def _work(self, lease: Lease) -> None:
        try:
            self._work_through(lease)
        except (AbandonedError, FileNotFoundError):
            if not self._store.update(lease, status="queued", attempts=lease.attempts - 1):
                return  # it was deleted, or is another runner's now
            if not self._stopping:
                raise

    def _work_through(self, lease: Lease) -> None:
        folder, seconds, attempts = self._store.folder(lease.job), lease.seconds, lease.attempts
        options, names = folder.request()
        for number, name in enumerate(names):
            if not folder.outcome(number).exists():
                report = partial(self._report, lease, number, len(names))
                outcome = self._outcome(lease, name, attempts, partial(self._recognize, lease, options, number, report))
                folder.finish_file(number, outcome)
                seconds, attempts = seconds + (outcome["result"]["duration"] if "result" in outcome else 0), 1
                self._renew(lease, progress=(number + 1) / len(names), seconds=seconds, attempts=attempts)
            folder.audio(number).unlink(missing_ok=True)
        self._store.update(lease, status="done", progress=1)
        log.info("job done", extra={"files": len(names), "audio_seconds": round(seconds, 2)})

    def _outcome(self, lease: Lease, name: str, attempts: int, work: Callable[[], Result]) -> Outcome:
        try:
            if attempts > MAX_ATTEMPTS:
                raise AudioError(f"the server stopped {MAX_ATTEMPTS} times while it worked on this file")
            return {"name": name, "result": work()}
        except (AbandonedError, StorageError):
            raise
        except Exception as error:
            self._renew(lease)  # the file may be gone because the job was deleted
            return {"name": name, "error": problem_of(error)}

    def _recognize(self, lease: Lease, options: Options, number: int, report: Callable[[float], None]) -> Result:
        recognizer = self._recognizers.recognizer(options, skip_unknown=True)
        path, due = self._store.folder(lease.job).audio(number), 0.0
        size = max(path.stat().st_size, 1)
        # A trace is held in memory until its file is done.
        limit = self._settings.max_seconds if options.trace else self._settings.max_job_seconds

        def progress(_: float) -> None:
            nonlocal due
            self._yield_to_streams()
            if self._stopping or time.monotonic() > due:
                due = time.monotonic() + min(POLL_SECONDS, self._settings.job_lease_seconds / 4)
                report(file.tell() / size)

        with path.open("rb") as file:
            return recognize(recognizer, file, limit, progress)

    def _report(self, lease: Lease, number: int, files: int, share: float) -> None:
        with suppress(StorageError):  # a short outage need not cost the work done so far
            self._renew(lease, progress=(number + share) / files)

    def _renew(self, lease: Lease, **fields: object) -> None:
        if not self._store.update(lease, **fields) or self._stopping:
            raise AbandonedError
