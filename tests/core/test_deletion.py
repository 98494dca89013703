"""Erasures and deletions with crashes, running jobs and concurrent requests."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from datetime import timedelta

import pytest
from sqlalchemy import select
from sqlalchemy.orm import Session

from tests.support.job_rows import create_upload, publish_model, run_in_transaction, start_job
from topicd.core.db import corpora
from topicd.core.db.tables import ACTIVE_STATUSES, JobRow, ScoringRow
from topicd.core.jobs import state
from topicd.core.jobs.garbage_collection import sweep_orphaned_files
from topicd.core.jobs.publishers import ScoresOutput
from topicd.core.jobs.submission import BatchRequest, TrainingRequest, submit_job
from topicd.core.query.slices import Slice
from topicd.core.services import deletion, erasure
from topicd.core.storage.corpus_file import CorpusDocuments, get_corpus_key
from topicd.models.errors import NotFoundError
from topicd.models.options import TrainingOptions

publish_scores = ScoresOutput().publish


def read_stored_ids(resources, corpus_id):
    """Return the ids in the corpus's file, and assert that no other copy is stored."""
    corpus = run_in_transaction(resources, corpora.get_corpus, corpus_id)
    assert set(resources.artifacts.list_prefixes("corpora")) == {corpus.prefix}
    with resources.artifacts.open_local_copy(get_corpus_key(corpus.prefix)) as file:
        ids = list(dict(CorpusDocuments(file, ["text"]).iter_with_ids()))
    assert corpus.documents == len(ids)
    return ids


def test_erasure_requeues_running_jobs_and_fails_jobs_with_erased_slice(resources):
    job = start_job(resources)
    sliced = submit_job(resources, TrainingRequest(job.corpus_id, TrainingOptions(), slice=Slice(where=["shop:s1"])))
    resources.artifacts.write(f"{state.Attempt(job.id, 1).prefix}/theta.parquet", b"1")
    erasure.erase_records(resources, job.corpus_id, ["1"], Slice())

    assert not run_in_transaction(resources, publish_model, job)
    assert not resources.artifacts.list_prefixes("models")
    requeued = run_in_transaction(resources, state.get_job, job.id)
    assert (requeued.status, requeued.failures) == ("queued", 0)
    assert run_in_transaction(resources, state.get_job, sliced.id).error["code"] == "slice_erased"
    erasure.erase_records(resources, job.corpus_id, list("23456"), Slice())
    assert run_in_transaction(resources, state.get_job, job.id).error["code"] == "no_documents"


def test_concurrent_erasures_all_apply(resources, monkeypatch):
    corpus_id = start_job(resources).corpus_id
    monkeypatch.setattr(erasure, "_erasure_lock", nullcontext())
    with ThreadPoolExecutor(4) as pool:
        erased = list(
            pool.map(
                lambda record_id: erasure.erase_records(resources, corpus_id, [record_id], Slice()).record_count, "1234"
            )
        )
    assert erased == [1] * 4
    assert read_stored_ids(resources, corpus_id) == ["5", "6"]


@pytest.mark.parametrize(
    ("crash_point", "expected_ids"),
    [((erasure._Erasure, "_switch_to_staged_files"), "13456"), ((erasure, "purge_deleted_files"), "3456")],
)
def test_next_erasure_deletes_files_of_crashed_erasure(resources, monkeypatch, crash_point, expected_ids):
    corpus_id = start_job(resources).corpus_id
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(*crash_point, lambda *_: 1 / 0)
        erasure.erase_records(resources, corpus_id, ["1"], Slice())
    assert len(resources.artifacts.list_prefixes("corpora")) == 2
    erasure.erase_records(resources, corpus_id, ["2"], Slice())
    assert read_stored_ids(resources, corpus_id) == list(expected_ids)


def test_deletions_concurrent_with_batches_leave_no_scoring_or_active_job(resources):
    def submit_batch(corpus_id, model_id):
        with suppress(NotFoundError):
            submit_job(resources, BatchRequest(corpus_id, model_id))

    def delete_model(model_id):
        with suppress(NotFoundError):
            deletion.delete_model(resources, model_id)

    with ThreadPoolExecutor(5) as pool:
        for _ in range(5):
            trained = start_job(resources)
            run_in_transaction(resources, publish_model, trained)
            model_id = run_in_transaction(resources, state.get_job, trained.id).model_id
            batch = start_job(resources, BatchRequest(create_upload(), model_id))
            futures = [
                pool.submit(delete_model, model_id),
                pool.submit(run_in_transaction, resources, publish_scores, batch),
                pool.submit(submit_batch, batch.corpus_id, model_id),
                pool.submit(deletion.delete_corpus, resources, trained.corpus_id, cascade=True),
            ]
            for future in futures:
                future.result()
    for rows in (select(ScoringRow), select(JobRow).where(JobRow.status.in_(ACTIVE_STATUSES))):
        assert run_in_transaction(resources, Session.scalar, rows) is None


def test_sweep_retains_batch_scores_and_recent_import(resources):
    trained = start_job(resources)
    run_in_transaction(resources, publish_model, trained)
    batch = start_job(resources, BatchRequest(trained.corpus_id, None))
    assert [run_in_transaction(resources, publish_scores, batch) for _ in range(2)] == [True, True]
    scores = state.Attempt(batch.id, 1).prefix
    for prefix in (scores, "imports/recent"):
        resources.artifacts.write(f"{prefix}/file", b"x")
    sweep_orphaned_files(resources)
    assert set(resources.artifacts.list_prefixes("imports")) == {"imports/recent"}
    sweep_orphaned_files(resources, grace_period=timedelta(seconds=-5))
    assert (set(resources.artifacts.list_prefixes("models")), resources.artifacts.list_prefixes("imports")) == (
        {scores},
        {},
    )
