import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from tests.support.job_rows import publish_model, queue_job, run_in_transaction, start_job
from tests.support.service import wait_until
from topicd.core.db.migrate import migrate_database
from topicd.core.db.tables import ACTIVE_STATUSES, CorpusRow, DeploymentRow, JobRow, ModelRow, Now, WorkerRow
from topicd.core.jobs import broker, state, workers
from topicd.core.jobs.garbage_collection import OWNER_KEY, sweep_orphaned_files
from topicd.core.jobs.state import Attempt
from topicd.core.jobs.submission import TrainingRequest, submit_job
from topicd.core.resources import Resources
from topicd.core.services import deletion
from topicd.core.services.reconciler import Reconciler
from topicd.core.settings import Settings
from topicd.models.errors import NotFoundError, UnavailableError
from topicd.models.options import TrainingOptions


@pytest.fixture
def transact(resources):
    return partial(run_in_transaction, resources)


def test_concurrent_deliveries_claim_job_once(resources, transact):
    job_id = queue_job(resources)
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda _: transact(state.claim_job, job_id, lease_seconds=60), range(8)))
    assert [claim.attempt for claim in claims if claim] == [1]
    assert transact(state.expire_leases) == []


def test_attempt_with_expired_lease_cannot_publish(resources, transact):
    job_id = queue_job(resources)
    stale = transact(state.claim_job, job_id, lease_seconds=-1)
    assert transact(state.expire_leases) == [job_id]
    successor = transact(state.claim_job, job_id, lease_seconds=60)

    assert not transact(state.renew_lease, Attempt.from_job(stale), stage="topics", progress=0.5, lease_seconds=60)
    assert not transact(publish_model, stale)
    assert transact(publish_model, successor)
    assert transact(lambda session: session.scalars(select(ModelRow.prefix)).all()) == [
        Attempt.from_job(successor).prefix
    ]


def test_cancelled_job_cannot_publish(resources, transact):
    job = start_job(resources)
    transact(state.cancel_job, job.id)
    assert not transact(publish_model, job)
    assert transact(state.get_job, job.id).status == "cancelled"


def test_third_expired_lease_fails_job(resources, transact):
    job_id, statuses = queue_job(resources), []
    for _ in range(3):
        transact(state.claim_job, job_id, lease_seconds=-1)
        transact(state.expire_leases)
        statuses.append(transact(state.get_job, job_id).status)
    assert statuses == ["queued", "queued", "failed"]
    assert transact(state.get_job, job_id).error["code"] == "worker_lost"


def test_progress_never_decreases(resources, transact):
    job = start_job(resources)
    for progress in (0.6, 0.1):
        transact(state.renew_lease, Attempt.from_job(job), stage="topics", progress=progress, lease_seconds=60)
    assert transact(state.get_job, job.id).progress == 0.6


def test_overdue_job_is_republished_once(resources, transact):
    job_id = queue_job(resources)
    transact(lambda session: session.execute(update(JobRow).values(republish_at=0)))
    assert [transact(state.claim_jobs_to_republish) for _ in range(2)] == [[job_id], []]


def test_only_head_of_long_queue_is_republished(resources, transact):
    *head, last = (queue_job(resources) for _ in range(state.MAX_REPUBLISHED_JOBS + 1))
    transact(lambda session: session.execute(update(JobRow).values(republish_at=0)))
    assert transact(state.claim_jobs_to_republish) == head
    transact(state.claim_job, head[0], lease_seconds=60)
    assert transact(state.claim_jobs_to_republish) == [last]


def test_publish_is_idempotent(resources, transact):
    job = start_job(resources)
    assert [transact(publish_model, job) for _ in range(2)] == [True, True]
    assert transact(lambda session: session.scalars(select(ModelRow.id)).all()) == [
        transact(state.get_job, job.id).model_id
    ]


def test_deletion_concurrent_with_submit_and_publish_leaves_no_rows_or_files(resources, transact):
    def resubmit_corpus(corpus_id):
        with suppress(NotFoundError):
            submit_job(resources, TrainingRequest(corpus_id, TrainingOptions()))

    def call_after(seconds, function, *arguments, **keywords):
        time.sleep(seconds)
        function(*arguments, **keywords)

    with ThreadPoolExecutor(3) as pool:
        for delay in range(30):  # Varies when the other operations start during the deletion.
            job = start_job(resources)
            futures = [
                pool.submit(deletion.delete_corpus, resources, job.corpus_id, cascade=True),
                pool.submit(call_after, delay / 1500, resubmit_corpus, job.corpus_id),
                pool.submit(call_after, delay / 1500, transact, publish_model, job),
            ]
            for future in futures:
                future.result()
    for rows in (select(CorpusRow), select(ModelRow), select(JobRow).where(JobRow.status.in_(ACTIVE_STATUSES))):
        assert transact(Session.scalar, rows) is None
    assert not resources.artifacts.list_prefixes("corpora")


def test_worker_is_live_until_it_stops_or_its_heartbeat_expires(resources, transact):
    transact(
        Session.add, WorkerRow(id="silent", host="elsewhere", seen_at=Now() - workers.LIVENESS_TIMEOUT_SECONDS - 1)
    )
    with workers.register_worker(resources):
        wait_until(lambda: transact(workers.has_live_worker, socket.gethostname()))
        assert (transact(workers.count_live_workers), transact(workers.has_live_worker, "elsewhere")) == (1, False)
    transact(workers.delete_dead_workers)
    assert transact(Session.scalar, select(WorkerRow)) is None


def test_embedded_broker_retains_only_undelivered_messages(tmp_path):
    app = broker.create_celery_app(Settings(data_dir=tmp_path, broker_url=None))
    assert broker.publish_job(app, "first") and broker.publish_job(app, "second")
    with app.connection_for_read() as connection:
        connection.default_channel.basic_get("topicd", no_ack=True)
    broker.delete_delivered_messages(app)
    with closing(sqlite3.connect(tmp_path / "broker.db")) as database:
        assert database.execute("SELECT visible FROM kombu_message").fetchall() == [(1,)]


def test_sweep_deletes_only_unreferenced_files(resources, transact):
    published, running = (start_job(resources) for _ in range(2))
    transact(publish_model, published)
    models = {Attempt.from_job(published).prefix, Attempt.from_job(running).prefix}
    for prefix in (*models, f"models/{running.id}-0", "corpora/uploading"):
        resources.artifacts.write(f"{prefix}/file", b"x")

    sweep_orphaned_files(resources)
    assert set(resources.artifacts.list_prefixes("models")) == models
    assert "corpora/uploading" in resources.artifacts.list_prefixes("corpora")
    sweep_orphaned_files(resources, grace_period=timedelta(seconds=-5))
    assert set(resources.artifacts.list_prefixes("corpora")) == {
        f"corpora/{job.corpus_id}" for job in (published, running)
    }


@pytest.mark.parametrize("has_owner_file", [True, False])
def test_other_database_cannot_sweep_storage(resources, transact, tmp_path, has_owner_file):
    job = start_job(resources)
    resources.artifacts.write(f"{Attempt.from_job(job).prefix}/file", b"x")
    if not has_owner_file:
        resources.artifacts._store.delete(OWNER_KEY)
    other_resources = Resources(
        resources.settings.model_copy(update={"database_url": f"sqlite:///{tmp_path}/other.db"})
    )
    migrate_database(other_resources.engine)
    with pytest.raises(UnavailableError, match="another database"):
        sweep_orphaned_files(other_resources)
    sweep_orphaned_files(resources)
    assert resources.artifacts.read(f"{Attempt.from_job(job).prefix}/file") == b"x"
    assert resources.artifacts.read(OWNER_KEY).decode().strip() == transact(Session.scalar, select(DeploymentRow.id))


def test_lease_that_expired_during_database_outage_can_be_renewed(resources, transact):
    job = start_job(resources, lease_seconds=-1)
    Reconciler(resources, broker.create_celery_app(resources.settings)).reconcile_once()
    assert transact(state.renew_lease, Attempt.from_job(job), stage="topics", progress=0.5, lease_seconds=60)
