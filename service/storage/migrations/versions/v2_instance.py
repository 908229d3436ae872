"""An identifier for the database, by which a data folder knows it."""

from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    instance = op.create_table("instance", sa.Column("id", sa.Uuid, nullable=False))
    op.bulk_insert(instance, [{"id": uuid4()}])
