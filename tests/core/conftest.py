import os

import pytest

from topicd.core.db.migrate import migrate_database
from topicd.core.jobs.garbage_collection import claim_storage
from topicd.core.resources import Resources
from topicd.core.settings import Settings


@pytest.fixture
def settings(tmp_path, create_deployment, monkeypatch):
    """The settings of a new deployment, before migration."""
    for name in [name for name in os.environ if name.startswith(("TOPICD_", "AWS_"))]:
        monkeypatch.delenv(name)
    for name, value in create_deployment().items():
        monkeypatch.setenv(name, value)
    return Settings(data_dir=tmp_path)


@pytest.fixture
def resources(settings, monkeypatch):
    # Most of these tests queue jobs on tiny uploads, which no worker trains on.
    monkeypatch.setattr("topicd.core.jobs.submission.check_document_count", lambda _: None)
    resources = Resources(settings)
    migrate_database(resources.engine)
    claim_storage(resources)
    yield resources
    resources.engine.dispose()
