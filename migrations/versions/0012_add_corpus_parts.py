"""Record the uploads that a combined corpus copies"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("corpora", sa.Column("parts", sa.JSON(), nullable=False, server_default="{}"))
