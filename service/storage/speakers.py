"""Enrolled speakers: their features, and each speaker model's voiceprint of them. No audio is kept."""

import time
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa
from typing_extensions import TypedDict

from stentor.engine.arrays import Floats
from stentor.engine.errors import NotFoundError
from stentor.engine.speakers.roster import EnrolmentClip
from stentor.service.errors import SpeakerError
from stentor.service.storage.clips import pack, seconds_of, unpack
from stentor.service.storage.database import Database
from stentor.service.storage.tables import recordings, roster, speakers, voiceprints

MAX_NAME_LENGTH = 100


class SpeakerInfo(TypedDict):
    name: str
    clips: int
    seconds: float
    created: str
    updated: str


def normal_name(name: str) -> str:
    """Keyboards and file systems spell one accented letter in different ways."""
    return unicodedata.normalize("NFC", name).strip()


def checked_name(name: str) -> str:
    name = normal_name(name)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise SpeakerError(f"a speaker's name has 1 to {MAX_NAME_LENGTH} characters")
    if "/" in name or name in (".", "..") or any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in name):
        raise SpeakerError("a speaker's name cannot hold a slash or a control character, nor be `.` or `..`")
    return name


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


class SpeakerStore:
    """`made_at` is the revision that `clips` gave: a voiceprint is kept only if the enrolment is still that one."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def revision(self) -> int:
        """Grows with every change, by any process."""
        with self._database.transaction() as connection:
            return int(connection.execute(sa.select(roster.c.revision)).scalar_one())

    def has(self, name: str) -> bool:
        with self._database.transaction() as connection:
            return _find(connection, name) is not None

    def get(self, name: str) -> SpeakerInfo:
        with self._database.transaction() as connection:
            return _info(_need(connection, name))

    def clips(self, name: str) -> tuple[int | None, list[EnrolmentClip]]:
        """The enrolment's revision and features; None and nothing if there is none."""
        query = (
            sa.select(speakers.c.revision, recordings.c.features)
            .join_from(speakers, recordings, speakers.c.id == recordings.c.speaker)
            .where(speakers.c.name == checked_name(name))
            .order_by(recordings.c.revision)
        )
        with self._database.transaction() as connection:
            rows = connection.execute(query).all()
        return rows[0].revision if rows else None, [clip for row in rows for clip in unpack(row.features)]

    def export(self, name: str) -> bytes:
        _, clips = self.clips(name)
        if not clips:
            raise _unknown(name)
        return pack(clips)

    def voiceprints(self, model: str) -> tuple[dict[str, Floats | None], list[str]]:
        """Those that `model` made (None where it could not), and the names that it has yet to try."""
        match = (speakers.c.id == voiceprints.c.speaker) & (voiceprints.c.model == model)
        query = sa.select(speakers.c.name, voiceprints.c.model, voiceprints.c.vector)
        with self._database.transaction() as connection:
            rows = connection.execute(query.outerjoin_from(speakers, voiceprints, match)).all()
        made = {name: vector and np.frombuffer(vector, "<f4").copy() for name, tried, vector in rows if tried}
        return made, [name for name, tried, _ in rows if not tried]

    def keep_voiceprint(self, name: str, model: str, vector: Floats | None, made_at: int) -> None:
        with self._database.transaction() as connection:
            _lock(connection, step=0)
            if (speaker := _find(connection, name)) and speaker.revision == made_at:
                _put_voiceprint(connection, speaker.id, model, vector)

    def add(
        self, name: str, clips: Sequence[EnrolmentClip], model: str, vector: Floats, made_at: int | None
    ) -> SpeakerInfo:
        self._database.prepare_to_grow(_size_of(clips))
        with self._database.transaction() as connection:
            revision = _lock(connection)
            before = _find(connection, name)
            after = _append(connection, revision, name, before, clips)
            if (before and before.revision) == made_at:
                _put_voiceprint(connection, after.id, model, vector)
            return _info(after)

    def replace(self, name: str, clips: Sequence[EnrolmentClip], model: str, vector: Floats) -> SpeakerInfo:
        self._database.prepare_to_grow(_size_of(clips))
        with self._database.transaction() as connection:
            revision = _lock(connection)
            if before := _find(connection, name):
                _remove(connection, before.id)
            after = _append(connection, revision, name, None, clips)
            _put_voiceprint(connection, after.id, model, vector)
            return _info(after)

    def delete(self, name: str) -> None:
        def erase(connection: sa.Connection) -> None:
            _lock(connection)
            _remove(connection, _need(connection, name).id)
            if self._database.is_sqlite:
                # Stale copies of the name may lie in the table's pages (see `Erasable`); emptying it zeroes them all.
                others = [row._asdict() for row in connection.execute(sa.select(speakers))]
                connection.execute(sa.delete(speakers))
                if others:
                    connection.execute(sa.insert(speakers), others)

        self._database.even_if_full(erase)

    def list(self) -> list[SpeakerInfo]:
        with self._database.transaction() as connection:
            return sorted(map(_info, connection.execute(sa.select(speakers))), key=lambda info: info["name"])


def _size_of(clips: Sequence[EnrolmentClip]) -> int:
    return sum(rows.nbytes for clip in clips for rows in clip.values())


def _lock(connection: sa.Connection, step: int = 1) -> int:
    """Keeps other writers out until the transaction ends, and returns the new revision."""
    connection.execute(sa.update(roster).values(revision=roster.c.revision + step))
    return int(connection.execute(sa.select(roster.c.revision)).scalar_one())


def _find(connection: sa.Connection, name: str) -> sa.Row[Any] | None:
    return connection.execute(sa.select(speakers).where(speakers.c.name == checked_name(name))).first()


def _need(connection: sa.Connection, name: str) -> sa.Row[Any]:
    if (speaker := _find(connection, name)) is None:
        raise _unknown(name)
    return speaker


def _unknown(name: str) -> NotFoundError:
    return NotFoundError(f"no speaker is enrolled as {name!r}")


def _append(
    connection: sa.Connection, revision: int, name: str, before: sa.Row[Any] | None, clips: Sequence[EnrolmentClip]
) -> sa.Row[Any]:
    now, seconds = time.time(), sum(map(seconds_of, clips))
    if before is None:
        fields = {"name": checked_name(name), "id": revision, "clips": len(clips), "seconds": seconds, "created": now}
        connection.execute(sa.insert(speakers).values(revision=revision, updated=now, **fields))
    else:
        fields = {"revision": revision, "clips": before.clips + len(clips), "seconds": before.seconds + seconds}
        connection.execute(sa.update(speakers).where(speakers.c.id == before.id).values(updated=now, **fields))
        connection.execute(sa.delete(voiceprints).where(voiceprints.c.speaker == before.id))
    after = _need(connection, name)
    connection.execute(sa.insert(recordings).values(speaker=after.id, revision=revision, features=pack(clips)))
    return after


def _put_voiceprint(connection: sa.Connection, speaker: int, model: str, vector: Floats | None) -> None:
    connection.execute(sa.delete(voiceprints).where(voiceprints.c.speaker == speaker, voiceprints.c.model == model))
    data = None if vector is None else vector.astype("<f4").tobytes()
    connection.execute(sa.insert(voiceprints).values(speaker=speaker, model=model, vector=data))


def _remove(connection: sa.Connection, speaker: int) -> None:
    for column in (voiceprints.c.speaker, recordings.c.speaker, speakers.c.id):
        connection.execute(sa.delete(column.table).where(column == speaker))


def _info(row: sa.Row[Any]) -> SpeakerInfo:
    return {
        "name": row.name,
        "clips": row.clips,
        "seconds": round(row.seconds, 2),
        "created": timestamp(row.created),
        "updated": timestamp(row.updated),
    }
