"""Record that an erasure has restarted a job"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("restarted_by_erasure", sa.Boolean(), nullable=False, server_default=sa.false()))
