"""Add the shards of batches"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("batch_id", sa.String()))
    op.create_index("ix_jobs_batch_id", "jobs", ["batch_id"])
