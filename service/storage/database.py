"""Opening the database, and bringing its schema up to date."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID

import sqlalchemy as sa

from stentor.service.errors import StorageError
from stentor.service.settings import Settings
from stentor.service.storage import binding
from stentor.service.storage.reserve import Reserve
from stentor.service.storage.tables import SQLITE_PAGE, instance

SCHEMA_VERSION = "3"

T = TypeVar("T")

_MIGRATION_LOCK = 0x5354454E  # any number on which the replicas agree
_migrating = threading.Lock()  # Alembic keeps its state in globals


class Database:
    def __init__(self, settings: Settings, serving: bool = False) -> None:
        """With `serving`, the data folder must be this database's, and is from then on."""
        self._settings, self.is_sqlite = settings, not settings.database_url
        self._engine = _open_postgresql(settings.database_url) if settings.database_url else _open_sqlite(settings)
        self._reserve = Reserve(settings.database_file) if self.is_sqlite else None
        try:
            self.id = self._migrate(serving)
            if serving:
                binding.bind(settings, self.id)
        except StorageError:
            self.close()
            raise
        if serving and self._reserve:
            self._reserve.restore()

    @property
    def connect_arguments(self) -> dict[str, Any]:
        """The driver's own, for a connection outside the pool."""
        return dict(self._engine.dialect.create_connect_args(self._engine.url)[1])

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """It is on disk by the time that the block ends."""
        try:
            with self._engine.begin() as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StorageError(f"the database cannot be used: {cause}") from error

    def even_if_full(self, change: Callable[[sa.Connection], T]) -> T:
        """A transaction that does not grow the database, and must work on a full disk too."""
        try:
            with self.transaction() as connection:
                return change(connection)
        except StorageError:
            if self._reserve is None:
                raise
            self._reserve.release()
            try:
                with self.transaction() as connection:
                    return change(connection)
            finally:
                self._reserve.restore()

    def prepare_to_grow(self, size: int) -> None:
        """Nothing is added that a full disk would have no room to delete."""
        if self._reserve:
            self._reserve.extend(size)

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self, serving: bool) -> UUID:
        creating = _creation_mark(self._settings)
        with self.transaction() as connection:
            # Workers and replicas start together: one migrates, and the others wait for it.
            lock = "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            connection.exec_driver_sql(lock)
            version = "0"
            if sa.inspect(connection).has_table("alembic_version"):
                version = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
            elif self.is_sqlite and not creating.exists():
                raise StorageError(
                    f"{self._settings.database_file} is empty or damaged: restore it, or delete it to start afresh"
                )
            elif serving:
                binding.check_unused(self._settings)
            if not version.isdecimal() or int(version) > int(SCHEMA_VERSION):
                raise StorageError(f"the database has schema {version}, of a later release or of another program")
            if version != SCHEMA_VERSION:
                _upgrade(connection)
            identifier: UUID = connection.execute(sa.select(instance.c.id)).scalar_one()
        if self.is_sqlite and creating.exists():
            creating.unlink(missing_ok=True)
        return identifier


def _creation_mark(settings: Settings) -> Path:
    """It exists until a new SQLite file has its schema. SQLite itself takes a file cut to nothing for a new one."""
    return settings.database_file.with_suffix(".creating")


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    setup = config.Config(attributes={"connection": connection})
    setup.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with _migrating:
        command.upgrade(setup, SCHEMA_VERSION)


def _open_sqlite(settings: Settings) -> sa.Engine:
    try:
        settings.data.mkdir(0o700, parents=True, exist_ok=True)
        binding.check_sqlite(settings)
        if not settings.database_file.exists():
            _creation_mark(settings).touch()
            settings.database_file.touch(0o600)
    except OSError as error:
        raise StorageError(f"cannot write to {settings.data} ({error.strerror}): give --data a folder") from error
    url = sa.URL.create("sqlite", database=str(settings.database_file))
    engine = sa.create_engine(url, hide_parameters=True, max_overflow=-1, connect_args={"timeout": 30})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # A write-ahead log would keep deleted pages; the rollback journal is removed at each commit.
        for pragma in (f"page_size={SQLITE_PAGE}", "journal_mode=DELETE", "synchronous=EXTRA", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _open_postgresql(text: str) -> sa.Engine:
    try:
        url = _parse_url(text)
        if url.get_backend_name() not in ("postgres", "postgresql"):
            raise ValueError
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "5", **url.query})
        return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True)
    except (sa.exc.ArgumentError, ValueError):
        raise StorageError("STENTOR_DATABASE_URL must read postgresql://USER:PASSWORD@HOST/DATABASE") from None
    except ImportError as error:
        raise StorageError('PostgreSQL needs the `postgres` extra: pip install ".[postgres]"') from error


def _parse_url(text: str) -> sa.URL:
    try:
        return sa.make_url(text)
    except ValueError:  # `HOST:PORT,HOST:PORT`, which only libpq reads
        import psycopg

        try:
            fields = psycopg.conninfo.conninfo_to_dict(text)
        except psycopg.Error:
            raise ValueError from None
        return sa.URL.create("postgresql", query={name: str(value) for name, value in fields.items()})
