"""Add the columns and tables for batches, slices and erasure"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("source_model_id", sa.String()))
    op.add_column("jobs", sa.Column("slice", sa.JSON(none_as_null=True)))
    op.add_column("jobs", sa.Column("result", sa.JSON(none_as_null=True)))
    op.add_column("models", sa.Column("rewritten_prefix", sa.String()))
    op.create_table(
        "discards",
        sa.Column("id", sa.String().with_variant(sa.String(collation="C"), "postgresql"), primary_key=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("corpus_id", sa.String()),
        sa.Column("due_at", sa.Double(), nullable=False),
    )
