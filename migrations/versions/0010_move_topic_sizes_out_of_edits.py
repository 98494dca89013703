"""Move the topic sizes that an erasure recomputes from models.edits to models.topic_sizes"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("models", sa.Column("topic_sizes", sa.JSON(none_as_null=True), nullable=False, server_default="{}"))
    models = sa.table("models", sa.column("id"), sa.column("edits", sa.JSON), sa.column("topic_sizes", sa.JSON))
    connection = op.get_bind()
    for model_id, edits in connection.execute(sa.select(models.c.id, models.c.edits)).all():
        sizes = {
            key: {"documents": edit.pop("documents"), "share": edit.pop("share")}
            for key, edit in edits.items()
            if "documents" in edit
        }
        user_edits = {key: edit for key, edit in edits.items() if edit}
        connection.execute(models.update().where(models.c.id == model_id).values(edits=user_edits, topic_sizes=sizes))
