"""A long part of a result table is also kept by column."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("result_parts", sa.Column("packed", sa.LargeBinary()))
