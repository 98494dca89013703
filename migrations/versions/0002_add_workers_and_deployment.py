"""Add workers and the deployment's id, and sort ids by their bytes"""

import secrets
import time

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "workers",
        sa.Column("id", ID, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("host", sa.String(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_workers")),
    )
    deployment = op.create_table(
        "deployment",
        sa.Column("id", ID, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deployment")),
    )
    op.bulk_insert(deployment, [{"id": f"deployment_{secrets.token_hex(12)}", "created_at": time.time()}])
    if op.get_bind().dialect.name == "postgresql":
        for table in ("corpora", "jobs", "models"):
            op.alter_column(table, "id", type_=ID)
