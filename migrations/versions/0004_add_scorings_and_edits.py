"""Add scored corpora, and users' edits of topics"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("models", sa.Column("edits", sa.JSON(none_as_null=True), nullable=False, server_default="{}"))
    id_type = sa.String().with_variant(sa.String(collation="C"), "postgresql")
    op.create_table(
        "scorings",
        sa.Column("id", id_type, primary_key=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("model_id", id_type, sa.ForeignKey("models.id"), nullable=False, index=True),
        sa.Column("corpus_id", id_type, sa.ForeignKey("corpora.id"), nullable=False, index=True),
        sa.Column("job_id", sa.String(), nullable=False, unique=True),
        sa.Column("prefix", sa.String(), nullable=False),
    )
