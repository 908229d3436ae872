"""The thread that works through queued jobs, one at a time in each worker."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import orjson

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

T = TypeVar("T")

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        settings: Settings,
        recognizers: RecognizerCache,
        store: JobStore,
        yield_to_streams: Callable[[], None],
        publish: Callable[[dict[str, Any]], object] = lambda _: None,
    ) -> None:
        self._publish = publish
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
        next_sweep, failing = 0.0, False
        while not self._stopping:
            self._wanted.clear()
            try:
                if time.monotonic() > next_sweep:
                    next_sweep = time.monotonic() + min(SWEEP_SECONDS, self._settings.job_keep_seconds)
                    self._store.sweep()
                lease, failing = self._store.claim(), False
                if lease:
                    self._work(lease)
                    continue
            except StorageError as error:
                if not failing:
                    log.warning("jobs are held up by a storage fault", extra={"cause": str(error)})
                failing = True
            except Exception:  # the lease runs out, and the job is tried again
                log.exception("the job runner failed")
            self._wanted.wait(POLL_SECONDS)

    def _work(self, lease: Lease) -> None:
        try:
            self._work_through(lease)
        except AbandonedError:  # this changes nothing if it was deleted, or is another runner's now
            self._store.update(lease, status="queued", attempts=lease.attempts - 1)

    def _work_through(self, lease: Lease) -> None:
        folder, seconds, attempts = self._store.folder(lease.job), lease.seconds, lease.attempts
        options, names = folder.request()
        folder.remove_drafts()
        for number, name in enumerate(names):
            if not folder.outcome(number).exists():
                report = partial(self._report, lease, number, len(names))
                work = partial(self._recognize, lease, options, number, report)
                outcome = self._retrying(lease, partial(self._outcome, lease, name, attempts, work))
                self._retrying(lease, partial(folder.write_outcome, number, orjson.dumps(outcome)))
                self._announce(lease, number, outcome)
                seconds, attempts = seconds + (outcome["result"]["duration"] if "result" in outcome else 0), 1
            self._retrying(lease, partial(folder.remove_audio, number))
            done = {"progress": (number + 1) / len(names), "seconds": seconds, "attempts": attempts}
            self._retrying(lease, partial(self._renew, lease, **done))
        if self._retrying(lease, partial(self._store.update, lease, status="done", progress=1), resumed="done"):
            totals = {"files": len(names), "seconds": round(seconds, 2)}
            self._publish({"type": "done", **totals, "source": "job", "id": str(lease.job), "sequence": 1})
        log.info("job done", extra={"files": len(names), "audio_seconds": round(seconds, 2)})

    def _announce(self, lease: Lease, number: int, outcome: Outcome) -> None:
        if result := outcome.get("result"):
            events: list[dict[str, Any]] = [{"type": "alert", **alert} for alert in result["alerts"]]
            events.append({"type": "file", "duration": result["duration"], "summary": result["summary"]})
        else:
            events = [{"type": "file", "error": outcome["error"]}]
        names = {"source": "job", "id": str(lease.job), "file": number, "name": outcome["name"]}
        for sequence, event in enumerate(events, 1):
            self._publish({**event, **names, "sequence": sequence})

    def _retrying(self, lease: Lease, step: Callable[[], T], resumed: str = "running") -> T:
        """A storage fault is not the file's: the job is paused, with all that it has, until `step` succeeds."""
        failed = recorded = False
        while True:
            try:
                if failed:
                    self._renew(lease)
                value = step()
                if failed:
                    self._store.update(lease, status=resumed)
                    log.info("job resumed")
                return value
            except StorageError as error:
                with suppress(StorageError):
                    if not recorded and not (recorded := self._store.pause(lease)):
                        raise AbandonedError from None
                if self._stopping or not self._store.folder(lease.job).path.exists():
                    raise AbandonedError from None
                if not failed:
                    log.warning("job paused by a storage fault", extra={"cause": str(error)})
                failed = True
            time.sleep(min(POLL_SECONDS, self._settings.job_lease_seconds / 4))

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
        due = 0.0
        # A trace is held in memory until its file is done.
        limit = self._settings.max_seconds if options.trace else self._settings.max_job_seconds

        def progress(_: float) -> None:
            nonlocal due
            self._yield_to_streams()
            if self._stopping or time.monotonic() > due:
                due = time.monotonic() + min(POLL_SECONDS, self._settings.job_lease_seconds / 4)
                report(file.tell() / max(size, 1))

        with self._store.folder(lease.job).reading_audio(number) as (file, size):
            return recognize(recognizer, file, limit, progress)

    def _report(self, lease: Lease, number: int, files: int, share: float) -> None:
        with suppress(StorageError):  # a short outage need not cost the work done so far
            self._renew(lease, progress=(number + share) / files)

    def _renew(self, lease: Lease, **fields: object) -> None:
        if not self._store.update(lease, **fields) or self._stopping:
            raise AbandonedError
