"""Schema migration with Alembic."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine

from topicd.core.db.engine import MIGRATION_LOCK, acquire_lock
from topicd.models.errors import UnavailableError


def migrate_database(engine: Engine) -> None:
    """Upgrade the schema to the latest revision. Safe to run in concurrent processes."""
    config = _create_alembic_config()
    with engine.begin() as connection:
        acquire_lock(connection, MIGRATION_LOCK)
        if not is_migrated(connection):
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def is_migrated(connection: Connection) -> bool:
    """Return whether the schema is current. Raise UnavailableError if a newer topicd has migrated it."""
    newest_first = [
        script.revision for script in ScriptDirectory.from_config(_create_alembic_config()).walk_revisions()
    ]
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is not None and revision not in newest_first:
        raise UnavailableError(
            "database_too_new",
            f"The database has revision {revision}, and this topicd supports up to {newest_first[0]}. "
            "Upgrade topicd, or restore a backup from before the upgrade.",
        )
    return revision == newest_first[0]


def _create_alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("topicd.migrations")).replace("%", "%%"))
    return config
