"""Options stored under a name, for callers that cannot send a whole grammar or would rather not."""

import re
import time
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from typing_extensions import TypedDict

from stentor.engine.errors import NotFoundError, OptionsError
from stentor.engine.options import SET_NAME, Options
from stentor.service.storage.database import Database
from stentor.service.storage.speakers import timestamp
from stentor.service.storage.tables import option_sets

NAME_RULE = "1 to 64 ASCII letters, digits, `_`, `-` or `.`, starting with a letter or digit"


class OptionSetInfo(TypedDict):
    name: str
    created: str
    updated: str


class OptionSet(OptionSetInfo):
    options: dict[str, Any]  # only the fields that were given, so the others follow the defaults


class OptionSetStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, name: str, options: Options) -> OptionSet:
        """Creates or replaces the set."""
        text = options.model_dump_json(exclude_unset=True)
        changes = {"options": text, "updated": time.time()}
        self._database.prepare_to_grow(len(text))
        insert = (sqlite if self._database.is_sqlite else postgresql).insert(option_sets)
        statement = insert.values(name=_checked(name), created=changes["updated"], **changes)
        with self._database.transaction() as connection:
            connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=changes))
            return _read(connection, name)

    def get(self, name: str) -> OptionSet:
        with self._database.transaction() as connection:
            return _read(connection, name)

    def list(self) -> list[OptionSetInfo]:
        with self._database.transaction() as connection:
            rows = connection.execute(sa.select(option_sets.c.name, option_sets.c.created, option_sets.c.updated)).all()
        return [_info(*row) for row in sorted(rows)]

    def delete(self, name: str) -> None:
        statement = sa.delete(option_sets).where(option_sets.c.name == _checked(name))
        if not self._database.even_if_full(lambda connection: connection.execute(statement).rowcount):
            raise _missing(name)


def _read(connection: sa.Connection, name: str) -> OptionSet:
    row = connection.execute(sa.select(option_sets).where(option_sets.c.name == _checked(name))).first()
    if row is None:
        raise _missing(name)
    return {**_info(name, row.created, row.updated), "options": orjson.loads(row.options)}


def _info(name: str, created: float, updated: float) -> OptionSetInfo:
    return {"name": name, "created": timestamp(created), "updated": timestamp(updated)}


def _checked(name: str) -> str:
    if not re.fullmatch(SET_NAME, name):
        raise OptionsError(f"an option set's name has {NAME_RULE}")
    return name


def _missing(name: str) -> NotFoundError:
    return NotFoundError(f"no option set is stored as {name!r}")
