"""Run by Alembic: on the service's connection, or from its command line on the database that the settings name."""

from alembic import context
from sqlalchemy import Connection

from topicd.core.db.engine import create_database_engine
from topicd.core.db.tables import BaseRow
from topicd.core.settings import Settings


def run_migrations(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=BaseRow.metadata, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if "connection" in context.config.attributes:
    run_migrations(context.config.attributes["connection"])
else:
    with create_database_engine(Settings()).begin() as cli_connection:
        run_migrations(cli_connection)
