"""The schema as the last migration leaves it. Times are Unix seconds."""

import sqlalchemy as sa

SQLITE_PAGE = 4096


class Erasable(sa.TypeDecorator[bytes]):
    """Bytes of which SQLite keeps no copy once their row is deleted.

    `secure_delete` zeroes a deleted row, but not the stale copies of its first page that balancing the tree left
    behind. A page of zeros in front pushes the whole value into overflow pages, which are never copied.
    """

    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else bytes(SQLITE_PAGE) + value

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else value[SQLITE_PAGE:]


metadata = sa.MetaData()

# One row, made with the schema: a data folder knows its database by it.
instance = sa.Table("instance", metadata, sa.Column("id", sa.Uuid, nullable=False))

# One row, counted up by every change to the speakers: it is the writers' lock, and the readers' cache key.
roster = sa.Table("roster", metadata, sa.Column("revision", sa.BigInteger, nullable=False))

speakers = sa.Table(
    "speakers",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("id", sa.BigInteger, nullable=False, unique=True),  # the revision that enrolled them
    sa.Column("revision", sa.BigInteger, nullable=False),  # the revision that last added to them
    sa.Column("clips", sa.Integer, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("updated", sa.Double, nullable=False),
)

recordings = sa.Table(
    "recordings",
    metadata,
    sa.Column("speaker", sa.BigInteger, primary_key=True),
    sa.Column("revision", sa.BigInteger, primary_key=True),
    sa.Column("features", Erasable, nullable=False),  # `clips.pack` of all that one call added
)

voiceprints = sa.Table(
    "voiceprints",
    metadata,
    sa.Column("speaker", sa.BigInteger, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),  # the speaker model's identity
    sa.Column("vector", Erasable),  # little-endian float32; null if that model cannot use the enrolment
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Uuid, primary_key=True),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("files", sa.Integer, nullable=False),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("runner", sa.Uuid),  # who holds the lease, which `updated` renews
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("updated", sa.Double, nullable=False),
)

option_sets = sa.Table(
    "option_sets",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("options", sa.Text, nullable=False),  # JSON
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("updated", sa.Double, nullable=False),
)
