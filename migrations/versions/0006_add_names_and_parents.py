"""Add aliases, and the parent model of a job"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    with op.batch_alter_table("jobs") as jobs:
        jobs.add_column(sa.Column("parent_id", sa.String()))
        jobs.alter_column("corpus_id", existing_type=sa.String(), nullable=True)
    id_type = sa.String().with_variant(sa.String(collation="C"), "postgresql")
    op.create_table(
        "names",
        sa.Column("id", id_type, primary_key=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("model_id", id_type, sa.ForeignKey("models.id"), nullable=False, index=True),
        sa.Column("previous_model_id", sa.String()),
        sa.Column("moved_at", sa.Double(), nullable=False),
    )
