"""Add a corpus's format version and its ambiguous id columns"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("corpora", sa.Column("format_version", sa.Integer(), nullable=False, server_default="1"))
    op.add_column("corpora", sa.Column("ambiguous_id_columns", sa.JSON(), nullable=False, server_default="[]"))
