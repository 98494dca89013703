"""Races between alias changes, deletions and jobs, each in its critical interleaving."""

import io

import pytest
from sqlalchemy import event

from tests.support.job_rows import MODEL_SUMMARY
from topicd.app.dependencies import Services
from topicd.core.db import models
from topicd.core.db.tables import ModelRow
from topicd.core.ingest.upload import Upload
from topicd.core.jobs import state
from topicd.core.jobs.submission import MergeRequest, TrainingRequest, submit_job
from topicd.core.services import deletion
from topicd.models.errors import NotFoundError, UnavailableError
from topicd.models.options import TrainingOptions


@pytest.fixture(autouse=True)
def _create_models(resources):
    with resources.transaction() as session:
        session.add_all(ModelRow(id=name, prefix=f"models/{name}", summary=MODEL_SUMMARY) for name in ("old", "new"))
    set_live_alias(resources, "old")


def set_live_alias(resources, model):
    with resources.transaction() as session:
        models.set_alias(session, "live", model)


def test_alias_resolves_in_one_query(resources):
    statements = []
    event.listen(resources.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    with resources.transaction() as session:
        model = models.resolve_model(session, "live")
    assert (model.id, model.names, len(statements)) == ("old", ["live"], 1)


def test_request_retries_with_new_target_if_old_model_is_deleted(resources, settings):
    services = Services(settings)

    def operation(row):
        if row.id == "old":
            set_live_alias(resources, "new")
            deletion.delete_model(resources, "old")
            services.models.load_model(row)
        return row.id

    assert services.models.run_with_model("live", operation) == "new"
    set_live_alias(resources, "new")
    with pytest.raises(NotFoundError):
        services.models.run_with_model(
            "new", lambda row: deletion.delete_model(resources, "new", force=True) or services.models.load_model(row)
        )
    services.resources.engine.dispose()


def test_request_retries_once_if_erasure_replaced_its_file(resources, settings):
    services, model_ids = Services(settings), []

    def operation(row):
        model_ids.append(row.id)
        return resources.artifacts.read("corpora/erased/records.parquet")

    with pytest.raises(UnavailableError):
        services.models.run_with_model("live", operation)
    assert model_ids == ["old", "old"]
    services.resources.engine.dispose()


def test_deleting_parent_fails_dependent_jobs(resources):
    update = TrainingRequest(Upload(io.BytesIO(b"some text"), "text"), TrainingOptions(), base_model="live")
    jobs = [submit_job(resources, request) for request in (update, MergeRequest("live", [[0, 1]]))]
    set_live_alias(resources, "new")
    deletion.delete_model(resources, "old")
    with resources.transaction() as session:
        assert [state.get_job(session, job.id).error["code"] for job in jobs] == ["unknown_model"] * 2
