"""The rows and files of shards, under every event that ends or restarts their batch."""

import io
import json

import pytest
from sqlalchemy import select, update

from tests.support.job_rows import create_upload, publish_model, run_in_transaction, start_job
from topicd.core.db.tables import IS_SHARD, JobRow, Now, WorkerRow
from topicd.core.ingest import corpus_writer
from topicd.core.ingest.upload import Upload
from topicd.core.jobs import shards, state
from topicd.core.jobs.garbage_collection import purge_deleted_files, sweep_orphaned_files
from topicd.core.jobs.publishers import ShardOutput
from topicd.core.jobs.state import Attempt
from topicd.core.jobs.submission import BatchRequest, submit_job
from topicd.core.query.slices import Slice
from topicd.core.services import deletion, erasure
from topicd.core.storage.corpus_file import CorpusDocuments, get_corpus_key
from topicd.models.errors import NotFoundError, UnavailableError
from topicd.worker.handlers.registry import build_job_spec

RANGES = [(0, 2), (2, 4), (4, 5), (5, 6)]
publish_shard = ShardOutput().publish


@pytest.fixture
def batch(resources):
    """A batch whose first shard has succeeded and whose second is running. Both have a file."""
    run_in_transaction(resources, publish_model, start_job(resources))
    batch = start_job(resources, BatchRequest(create_upload(), None, outlier_threshold=0.5))
    run_in_transaction(resources, shards.create_shards, Attempt(batch.id, 1), RANGES)
    claimed = [run_in_transaction(resources, shards.claim_shard_if_idle, lease_seconds=60) for _ in range(2)]
    for shard in claimed:
        resources.artifacts.write(f"{Attempt(shard.id, 1).prefix}/scores", b"1")
    assert [run_in_transaction(resources, publish_shard, claimed[0]) for _ in range(2)] == [True, True]
    return batch


def list_shard_ids(resources):
    return run_in_transaction(
        resources, lambda session: session.scalars(select(JobRow.id).where(IS_SHARD).order_by(JobRow.id)).all()
    )


def test_shard_inherits_the_outlier_threshold_of_its_batch(resources, batch):
    shard = run_in_transaction(resources, shards.claim_shard_if_idle, lease_seconds=60)
    assert [run_in_transaction(resources, build_job_spec, job).outlier_threshold for job in (batch, shard)] == [0.5] * 2


@pytest.mark.parametrize("event", ["cancel", "erasure", "erasure while queued", "corpus", "model"])
def test_shards_are_deleted_with_their_files(resources, batch, event):
    second = run_in_transaction(resources, lambda session: session.get(JobRow, list_shard_ids(resources)[1]))
    if event == "cancel":
        run_in_transaction(resources, state.cancel_job, batch.id)
        purge_deleted_files(resources)
    elif event == "corpus":
        deletion.delete_corpus(resources, batch.corpus_id, cascade=True)
    elif event == "model":
        deletion.delete_model(resources, batch.source_model_id)
    else:
        if event.endswith("queued"):
            run_in_transaction(resources, state.requeue_jobs, JobRow.id == batch.id)
        erasure.erase_records(resources, batch.corpus_id, ["1"], Slice())
    run_in_transaction(
        resources, shards.create_shards, Attempt(batch.id, 1), RANGES
    )  # From an owner whose attempt is stale.
    assert not run_in_transaction(resources, publish_shard, second)
    assert not list_shard_ids(resources) and not resources.artifacts.list_prefixes("models")


def test_finished_shard_survives_owner_loss_and_sweep(resources, batch):
    shard_ids = list_shard_ids(resources)
    run_in_transaction(resources, lambda session: session.execute(update(JobRow).values(lease_expires_at=0)))
    assert run_in_transaction(resources, state.expire_leases) == [batch.id, shard_ids[1]]
    sweep_orphaned_files(resources)
    assert set(resources.artifacts.list_prefixes("models")) == {Attempt(shard_ids[0], 1).prefix}

    run_in_transaction(resources, state.claim_job, batch.id, lease_seconds=60)
    run_in_transaction(resources, shards.create_shards, Attempt(batch.id, 2), RANGES)
    assert run_in_transaction(resources, shards.get_shard_status, batch.id) == (0.25, None, None)
    while shard := run_in_transaction(resources, shards.claim_shard, batch.id, lease_seconds=60):
        run_in_transaction(resources, publish_shard, shard)
    prefixes = [Attempt(*attempt).prefix for attempt in zip(shard_ids, (1, 2, 1, 1), strict=True)]
    assert run_in_transaction(resources, shards.get_shard_status, batch.id) == (1, None, prefixes)


def test_shards_are_not_exposed_as_jobs(resources, batch):
    unclaimed = list_shard_ids(resources)[2:]
    assert run_in_transaction(resources, state.count_queued_jobs) == 0
    assert not run_in_transaction(resources, state.claim_jobs_to_republish)
    with pytest.raises(NotFoundError):
        run_in_transaction(resources, state.cancel_job, unclaimed[0])


def test_one_shard_is_published_per_idle_worker_unless_a_job_is_queued(resources, batch):
    unclaimed = list_shard_ids(resources)[2:]
    for idle_count in range(3):
        run_in_transaction(
            resources, lambda session, name: session.add(WorkerRow(id=name, host="h", seen_at=Now())), str(idle_count)
        )
        assert run_in_transaction(resources, shards.list_shards_to_publish) == unclaimed[:idle_count]

    submit_job(resources, BatchRequest(batch.corpus_id, None))
    assert not run_in_transaction(resources, shards.list_shards_to_publish)
    assert not run_in_transaction(resources, shards.claim_shard_if_idle, lease_seconds=60)


def test_record_ranges_partition_stored_corpus(resources):
    texts = [f"text {n}" if n % 7 else "" for n in range(5000)]
    corpus = corpus_writer.store_upload(resources.artifacts, Upload(io.BytesIO(json.dumps(texts).encode()), "json"))
    with resources.artifacts.open_range_reader(get_corpus_key(corpus.prefix)) as file:
        ranges = range(1), range(1, 2048), range(2048, 2050), range(2050, 5000)
        read_texts = [document.text for records in ranges for document in CorpusDocuments(file, ["text"], records)]
        assert read_texts == [*filter(None, texts)]

        documents = CorpusDocuments(file, ["text"])
        resources.artifacts.delete(corpus.prefix)
        with pytest.raises(UnavailableError, match="missing"):
            list(documents)
