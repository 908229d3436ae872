"""The queue of jobs. The database holds their state; a folder that replicas share holds audio, options and results."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import BinaryIO, Literal, NamedTuple
from uuid import UUID, uuid4

import sqlalchemy as sa
from typing_extensions import TypedDict

from stentor.engine import Options
from stentor.engine.errors import NotFoundError
from stentor.service.errors import BusyError, StorageError, UnfinishedError
from stentor.service.settings import Settings
from stentor.service.storage.database import Database
from stentor.service.storage.disk import storing
from stentor.service.storage.job_folder import JobFolder, job_folders
from stentor.service.storage.speakers import timestamp
from stentor.service.storage.tables import jobs

_PROBE_BYTES = 64 << 10
_ORPHAN_SECONDS = 3600  # a folder this old with no row was left by a crash during its upload


class Job(TypedDict):
    id: str
    status: Literal["queued", "running", "paused", "done"]
    files: int
    progress: float
    seconds: float
    created: str
    updated: str


class Lease(NamedTuple):
    job: UUID
    runner: UUID
    attempts: int  # runners that have taken the job since it last finished a file, this one included
    seconds: float


class JobStore:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings, self._root = database, settings, settings.jobs_folder

    def folder(self, job: UUID) -> JobFolder:
        return JobFolder(self._root / str(job))

    def submit(self, options: Options, uploads: Sequence[tuple[str, BinaryIO]]) -> Job:
        with self._database.transaction() as connection:
            waiting = connection.execute(sa.select(sa.func.count()).where(jobs.c.status != "done")).scalar_one()
        if waiting >= self._settings.max_jobs:
            raise BusyError(f"the queue is full, with {waiting} jobs: try again later")
        folder = self.folder(job := uuid4())
        try:
            folder.create(self._database.id, options, uploads)
            fields = {"status": "queued", "files": len(uploads), "progress": 0, "seconds": 0, "attempts": 0}
            with self._database.transaction() as connection:
                connection.execute(sa.insert(jobs).values(id=job, created=time.time(), updated=time.time(), **fields))
        except BaseException:
            folder.remove()
            raise
        return self.get(job)

    def get(self, job: UUID) -> Job:
        with self._database.transaction() as connection:
            row = connection.execute(sa.select(jobs).where(jobs.c.id == job)).first()
        if row is None:
            raise NotFoundError(f"there is no job {job}: it was deleted, has expired or never was")
        return {
            "id": str(job),
            "status": row.status,
            "files": row.files,
            "progress": round(row.progress, 3),
            "seconds": round(row.seconds, 2),
            "created": timestamp(row.created),
            "updated": timestamp(row.updated),
        }

    def outcomes(self, job: UUID) -> Iterator[bytes]:
        """Each file's outcome as JSON, read as it is wanted."""
        state = self.get(job)
        if state["status"] != "done":
            raise UnfinishedError(f"the job is {state['status']}, and {state['progress']:.0%} done")
        if not all(self.folder(job).outcome(number).exists() for number in range(state["files"])):
            raise StorageError("the job's results are not in this server's data folder: replicas must share DATA/jobs")
        return (self.folder(job).outcome(number).read_bytes() for number in range(state["files"]))

    def delete(self, job: UUID) -> None:
        self.get(job)
        try:
            self._database.even_if_full(lambda connection: connection.execute(sa.delete(jobs).where(jobs.c.id == job)))
        finally:  # if the disk is too full even for that, this makes room for the next try
            self.folder(job).remove()

    def claim(self) -> Lease | None:
        """The oldest job that is queued, or whose runner has not been heard from."""
        lapsed = jobs.c.updated < time.time() - self._settings.job_lease_seconds
        free = (jobs.c.status == "queued") | (jobs.c.status.in_(["running", "paused"]) & lapsed)
        with self._database.transaction() as connection:
            for row in connection.execute(sa.select(jobs).where(free).order_by(jobs.c.created)).all():
                if not self.folder(row.id).path.is_dir():  # left to a replica that can see its audio
                    continue
                lease = Lease(row.id, uuid4(), row.attempts + 1, row.seconds)
                taken = {"status": "running", "runner": lease.runner, "attempts": lease.attempts}
                update = sa.update(jobs).where(free, jobs.c.id == row.id).values(updated=time.time(), **taken)
                if connection.execute(update).rowcount:
                    return lease
        return None

    def update(self, lease: Lease, **fields: object) -> bool:
        """Renews the lease too. False if the job was deleted, or another runner has taken it."""
        with self._database.transaction() as connection:
            return bool(connection.execute(_held(lease).values(updated=time.time(), **fields)).rowcount)

    def pause(self, lease: Lease) -> bool:
        """As `update`. A storage fault is no attempt at the file."""
        paused = _held(lease).values(updated=time.time(), status="paused", attempts=0)
        return self._database.even_if_full(lambda connection: bool(connection.execute(paused).rowcount))

    def check_storage(self) -> None:
        """Raises StorageError if the database is away, a job here is paused, or the data folder takes no more."""
        with self._database.transaction() as connection:
            paused = connection.execute(sa.select(jobs.c.id).where(jobs.c.status == "paused")).scalars().all()
        with storing("the data folder cannot be written to"):
            if any(self.folder(job).path.is_dir() for job in paused):
                raise StorageError("a job is paused by a storage fault, such as a full disk: the log has the cause")
            with TemporaryFile(dir=self._root if self._root.is_dir() else self._settings.data) as probe:
                probe.write(bytes(_PROBE_BYTES))

    def sweep(self) -> None:
        """Removes expired results, and the folders that a crash left with no job."""
        expired = (jobs.c.status == "done") & (jobs.c.updated < time.time() - self._settings.job_keep_seconds)
        with self._database.transaction() as connection:
            rows = connection.execute(sa.select(jobs.c.id, expired)).all()
        for job in (job for job, is_expired in rows if is_expired):
            with suppress(NotFoundError):  # another replica was quicker
                self.delete(job)
        known = {str(job) for job, _ in rows}
        for folder in job_folders(self._root):
            with suppress(OSError, ValueError):  # one that is gone, or cannot be read, is left as it is
                is_orphan = (
                    folder.path.name not in known and folder.path.stat().st_mtime < time.time() - _ORPHAN_SECONDS
                )
                if is_orphan and not folder.is_foreign_to(self._database.id):
                    folder.remove()


def _held(lease: Lease) -> sa.Update:
    return sa.update(jobs).where(jobs.c.id == lease.job, jobs.c.runner == lease.runner)
