"""Add the kinds of a corpus's columns"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("corpora", sa.Column("column_kinds", sa.JSON(none_as_null=True), nullable=False, server_default="{}"))
