"""Batches and merges with an erasure at every stage, using the real supervisor and handlers in one process."""

import io
import json

from sqlalchemy import select

from tests.core.conftest import resources, settings  # noqa: F401
from tests.support.job_rows import queue_job, run_in_transaction, start_job
from tests.support.service import FAST_OPTIONS
from topicd.core.db.tables import ModelRow, ScoringRow
from topicd.core.ingest.upload import Upload
from topicd.core.jobs import state
from topicd.core.jobs.submission import BatchRequest, MergeRequest, TrainingRequest
from topicd.core.query.slices import Slice
from topicd.core.services.erasure import erase_records
from topicd.core.storage.scores_file import read_scores
from topicd.models.options import TrainingOptions
from topicd.worker import supervisor
from topicd.worker.handlers.base import JobContext
from topicd.worker.handlers.registry import parse_spec, serialize_spec
from topicd.worker.messages import Report
from topicd.worker.runner import capture_outcome


class InProcessHandle:
    """Runs each spec synchronously, between two calls of `hook`."""

    is_alive, pid = True, 0

    def __init__(self, context):
        self._context, self.hook = context, lambda: None

    def send_spec(self, spec):
        self.hook()
        outcome = capture_outcome(lambda: parse_spec(serialize_spec(spec)).run(self._context))
        self._line = Report(event=outcome).model_dump_json()
        self.hook()

    def receive_report(self, timeout):
        return Report.model_validate_json(self._line)


def test_restarted_job_publishes_only_remaining_documents(resources, corpus, monkeypatch):  # noqa: F811
    worker_settings = resources.settings.model_copy(update={"batch_part_seconds": 1e-3})
    handle = InProcessHandle(JobContext(worker_settings, lambda *_: None))
    monkeypatch.setattr(supervisor, "ProcessHandle", lambda: handle)
    worker = supervisor.Supervisor(resources)
    upload = Upload(io.BytesIO(json.dumps(corpus.texts).encode()), "json")
    training_id = queue_job(resources, TrainingRequest(upload, TrainingOptions(**FAST_OPTIONS)))
    worker.run_job(training_id)
    training = run_in_transaction(resources, state.get_job, training_id)
    corpus_id, model_id = training.corpus_id, training.model_id
    remaining_ids = [str(number) for number in range(1, 401)]

    def erase_next_record():
        erase_records(resources, corpus_id, [remaining_ids.pop(0)], Slice())

    for request, table in (BatchRequest(corpus_id, model_id), ScoringRow), (MergeRequest(model_id, [[0, 1]]), ModelRow):
        job_id = start_job(resources, request).id
        erase_next_record()
        # Before and after each spec: the input is deleted; the scores are outdated; the same two while pruning.
        schedule = iter([True, False, False, True, True, False, False, True])
        handle.hook = lambda schedule=schedule: next(schedule, False) and erase_next_record()
        worker.run_job(job_id)

        job = run_in_transaction(resources, state.get_job, job_id)
        assert (job.status, job.attempt, job.failures) == ("succeeded", 2, 0), job.error
        assert next(schedule, None) is None
        with resources.transaction() as session:
            row = session.scalar(select(table).where(table.job_id == job_id))
        tables = read_scores(resources.artifacts, row.prefix)
        assert [record_id for rows in tables for record_id in rows["id"].to_pylist()] == remaining_ids
        assert job.result["documents"] == len(remaining_ids)

    with resources.transaction() as session:
        for model in session.scalars(select(ModelRow)):
            assert model.edits == {}
            assert sum(size["documents"] for size in model.topic_sizes.values()) == len(remaining_ids)
