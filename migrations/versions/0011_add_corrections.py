"""Add users' corrections of documents' topics"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

ID_TYPE = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("models", sa.Column("corrections_version", sa.Integer(), nullable=False, server_default="0"))
    op.create_table(
        "corrections",
        sa.Column("id", ID_TYPE, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("model_id", ID_TYPE, nullable=False),
        sa.Column("corpus_id", ID_TYPE, nullable=False),
        sa.Column("document_id", sa.JSON(), nullable=False),
        sa.Column("topic_keys", sa.JSON(), nullable=False),
        sa.Column("first_version", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_corrections_model_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", "model_id", "corpus_id", name="pk_corrections"),
    )
    op.create_index("ix_corrections_model_id", "corrections", ["model_id"])
    op.create_index("ix_corrections_corpus_id", "corrections", ["corpus_id"])
