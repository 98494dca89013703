import json
import subprocess
import sys

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text

from tests.support.job_rows import MODEL_SUMMARY
from topicd.core.db import corpora, models
from topicd.core.db.engine import create_database_engine
from topicd.core.db.migrate import _create_alembic_config, migrate_database
from topicd.core.db.tables import BaseRow, DeploymentRow, ModelRow, fetch_page
from topicd.core.jobs import state
from topicd.core.settings import Settings
from topicd.models.errors import InvalidInputError, NotFoundError, UnavailableError

MIGRATE_ON_INPUT = """
from topicd.core.db.engine import Settings, create_database_engine
from topicd.core.db.migrate import migrate_database
engine = create_database_engine(Settings())
print(flush=True)
input()
migrate_database(engine)
"""


def test_migrations_match_schema_and_are_idempotent(resources):
    migrate_database(resources.engine)
    with resources.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), BaseRow.metadata) == []


def test_concurrent_processes_migrate_once(settings, monkeypatch):
    monkeypatch.setenv("TOPICD_DATA_DIR", str(settings.data_dir))
    arguments = [sys.executable, "-P", "-c", MIGRATE_ON_INPUT]
    processes = [
        subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(3)
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    assert [process.wait() for process in processes] == [0, 0, 0]
    with create_database_engine(settings).connect() as connection:
        assert connection.scalar(select(func.count(DeploymentRow.id))) == 1


def test_migration_moves_topic_sizes_out_of_edits(settings):
    sizes = {"a": {"documents": 3, "share": 0.25}, "b": {"documents": 0, "share": 0.75}}
    user_edits = {"a": {"label": "Café", "hidden": True}}
    stored_edits = {"erased": sizes | {"a": sizes["a"] | user_edits["a"]}, "edited": user_edits, "unedited": {}}
    engine, config = create_database_engine(settings), _create_alembic_config()
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0007")
        insert = text("INSERT INTO models (id, created_at, prefix, summary, edits) VALUES (:id, 0, :id, '{}', :edits)")
        connection.execute(insert, [{"id": key, "edits": json.dumps(edits)} for key, edits in stored_edits.items()])
    migrate_database(engine)
    with engine.connect() as connection:
        rows = connection.execute(select(ModelRow.id, ModelRow.edits, ModelRow.topic_sizes).order_by(ModelRow.id))
        assert rows.all() == [("edited", user_edits, {}), ("erased", user_edits, sizes), ("unedited", {}, {})]
        for model_id, edits in stored_edits.items():
            # Each document of 0.1.0 had one topic.
            mentions = {key: {"mentions": edit["documents"]} for key, edit in edits.items() if "documents" in edit}
            expected = {key: edit | mentions.get(key, {}) for key, edit in edits.items()}
            assert models.find_model_version(connection, model_id).parse_overrides() == expected
    engine.dispose()


def test_database_with_newer_revision_is_rejected(resources):
    with resources.transaction() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UnavailableError, match=r"9999.*Upgrade topicd"):
        migrate_database(resources.engine)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_every_postgres_scheme_uses_psycopg(scheme):
    assert create_database_engine(Settings(database_url=f"{scheme}://user@127.0.0.1/name")).driver == "psycopg"


@pytest.mark.parametrize("url", ["nonsense", "mysql://user:secret@127.0.0.1/name"])
def test_invalid_database_url_error_names_setting(url):
    with pytest.raises(InvalidInputError, match="TOPICD_DATABASE_URL"):
        create_database_engine(Settings(database_url=url))


@pytest.mark.parametrize("value", ["a\0b", "a\ud800b"], ids=["nul", "surrogate"])
def test_nul_and_surrogate_characters_are_stored_and_queried(resources, value):
    with resources.transaction() as session:
        for get_row in (corpora.get_corpus, state.get_job, models.get_model):
            with pytest.raises(NotFoundError):
                get_row(session, value)
        summary = MODEL_SUMMARY.model_copy(update={"metrics": {"word": value}, "device": value})
        session.add(ModelRow(id="model_1", name=value, prefix="models/1", summary=summary))
    with resources.transaction() as session:
        assert models.get_model(session, value).summary == summary
        assert [model.id for model in fetch_page(session, ModelRow, after=value, limit=1)[0]] == ["model_1"]
