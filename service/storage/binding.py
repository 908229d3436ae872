"""Which database a data folder belongs to. The first server to use the folder writes it down."""

from pathlib import Path
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, ValidationError

from stentor.service.errors import StorageError
from stentor.service.settings import Settings
from stentor.service.storage.disk import storing, write_atomically
from stentor.service.storage.job_folder import job_folders


class Binding(BaseModel):
    kind: Literal["sqlite", "postgresql"]
    id: UUID


def check_sqlite(settings: Settings) -> None:
    """Before the folder's SQLite file is opened or created."""
    bound = _read(settings.binding_file)
    if bound and bound.kind == "postgresql":
        raise StorageError(
            f"{settings.data} belongs to a PostgreSQL database: set STENTOR_DATABASE_URL, or {_unbinding(settings)}"
        )
    if not settings.database_file.exists():
        if bound:
            raise StorageError(f"{settings.database_file} is missing: restore it, or {_unbinding(settings)}")
        check_unused(settings)


def check_unused(settings: Settings) -> None:
    """Before a database is created for the folder."""
    if job_folders(settings.jobs_folder):
        raise StorageError(
            f"{settings.data} holds the jobs of another database: "
            f"set STENTOR_DATABASE_URL to it or restore stentor.db, or {_unbinding(settings)}"
        )


def bind(settings: Settings, database: UUID) -> None:
    """A folder moves from SQLite to PostgreSQL by itself if it leaves no job behind. It makes no other move."""
    wanted = Binding(kind="postgresql" if settings.database_url else "sqlite", id=database)
    bound = _read(settings.binding_file)
    if bound == wanted:
        return
    if bound and ((bound.kind, wanted.kind) != ("sqlite", "postgresql") or job_folders(settings.jobs_folder)):
        raise StorageError(
            f"{settings.data} belongs to another database ({bound.kind} {bound.id}): "
            f"check STENTOR_DATABASE_URL and --data, or {_unbinding(settings)}"
        )
    with storing(f"cannot write to {settings.data}"):
        settings.data.mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(settings.binding_file, wanted.model_dump_json().encode())


def _read(path: Path) -> Binding | None:
    try:
        with storing(f"cannot read {path}"):
            return Binding.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise StorageError(f"{path} is damaged: delete it, and start the server with the folder's database") from None


def _unbinding(settings: Settings) -> str:
    return f"start afresh by deleting the folder's {settings.binding_file.name} and {settings.jobs_folder.name}/"
