"""A batch sharded over three workers, which are killed one at a time. With --production, on Postgres, Redis and S3."""

import io
import os
import signal
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest

from tests.support.faults import LEASE_SECONDS, has_exited
from tests.support.service import FAST_OPTIONS, Service, wait_until
from topicd.core.storage.scores_file import to_matrix


class Cluster:
    def __init__(self, api, stack, texts):
        self.api, self.workers = api, [stack.enter_context(api.create_worker())]
        self.trained = api.train(texts, **FAST_OPTIONS)
        self.single_worker_scores = self.read_scores(self.submit_batch())
        self.workers += [stack.enter_context(api.create_worker()) for _ in range(2)]
        for worker in self.workers:
            worker.wait_for_event("worker_ready")

    def submit_batch(self):
        params = {"model": self.trained["model_id"], "corpus": self.trained["corpus_id"]}
        return self.api.http.post("/documents/batches", params=params).json()["job_id"]

    def read_scores(self, job_id, attempt=1):
        self.api.wait_for_job(job_id, status="succeeded", attempt=attempt)
        key = f"models/{job_id}-{attempt}/theta.parquet"
        self.assert_only_files(job_id, key)
        return pq.read_table(io.BytesIO(self.api.read_stored_file(key)))

    def assert_only_files(self, job_id, *keys):
        wait_until(lambda: self.api.list_stored_keys(f"models/{job_id}") == {*keys}, timeout_seconds=30)
        assert not self.list_shard_ids(job_id, "queued") and not self.list_shard_ids(job_id, "succeeded")

    def list_shard_ids(self, job_id, status):
        rows = self.api.execute_sql(
            "SELECT id FROM jobs WHERE batch_id = :id AND status = :status", id=job_id, status=status
        )
        return {shard_id for (shard_id,) in rows}

    def start_paused_batch(self):
        """Return a batch's id, its owner and the other workers. Some shards are finished; each worker is paused."""
        signal_job_processes(self.workers, signal.SIGSTOP)
        job_id = self.submit_batch()
        [owner] = wait_until(
            lambda: [worker for worker in self.workers if worker.find_events("started", job_id=job_id, shard=None)]
        )
        signal_job_processes([owner], signal.SIGCONT)
        wait_until(lambda: find_shard_events(owner, "finished", job_id=job_id))
        signal_job_processes([owner], signal.SIGSTOP)
        for worker in self.workers:
            wait_until(partial(find_shard_events, worker, "started", job_id=job_id, attempt=1))
        return job_id, owner, [worker for worker in self.workers if worker is not owner]

    def kill_worker(self, worker):
        worker.kill()
        self.workers.remove(worker)
        signal_job_processes(self.workers, signal.SIGCONT)


def list_job_pids(worker):
    """Return the other members of the worker's process group."""
    job_pids = []
    for pid in psutil.pids():
        with suppress(ProcessLookupError):
            if os.getpgid(pid) == worker.process.pid != pid:
                job_pids.append(pid)
    return job_pids


def signal_job_processes(workers, signal_number):
    for worker in workers:
        for pid in list_job_pids(worker):
            with suppress(ProcessLookupError):
                os.kill(pid, signal_number)


def find_shard_events(worker, event, **fields):
    return [record for record in worker.find_events(event, **fields) if record["shard"]]


@pytest.fixture(scope="module")
def cluster(request, tmp_path_factory, corpus):
    settings = request.getfixturevalue("servers").create_environment() if request.config.option.production else {}
    settings |= {"TOPICD_LEASE_SECONDS": str(LEASE_SECONDS), "TOPICD_BATCH_PART_SECONDS": "0.0004"}
    with ExitStack() as stack:
        api = stack.enter_context(Service(tmp_path_factory.mktemp("cluster"), worker=False, **settings))
        # The blank records form a shard without documents.
        yield Cluster(api, stack, [*corpus.texts[:200], *[""] * 200, *corpus.texts[200:]])


def test_sharded_scores_match_training_scores(cluster):
    assert len(find_shard_events(cluster.workers[0], "finished")) > 20
    trained = pq.read_table(io.BytesIO(cluster.api.read_stored_file(f"models/{cluster.trained['id']}-1/theta.parquet")))
    assert cluster.single_worker_scores.schema == trained.schema and cluster.single_worker_scores["id"] == trained["id"]
    np.testing.assert_allclose(to_matrix(cluster.single_worker_scores["theta"]), to_matrix(trained["theta"]), atol=1e-5)


def test_killed_helper_retries_one_shard_and_scores_are_unchanged(cluster):
    job_id, owner, (killed, helper) = cluster.start_paused_batch()
    assert [job["id"] for job in cluster.api.get("/jobs", status=["queued", "running"])["items"]] == [job_id]
    metrics = cluster.api.http.get("/metrics").text
    assert "topicd_queue_depth 0" in metrics and 'topicd_jobs{status="running"} 1.0' in metrics
    assert 0 < wait_until(lambda: cluster.api.get(f"/jobs/{job_id}")["progress"]) < 1

    cluster.kill_worker(killed)
    assert cluster.read_scores(job_id).equals(cluster.single_worker_scores)
    assert cluster.api.get(f"/jobs/{job_id}")["result"]["documents"] == 400
    assert find_shard_events(helper, "finished", job_id=job_id)
    assert sum(len(find_shard_events(worker, "finished", job_id=job_id, attempt=2)) for worker in (owner, helper)) == 1


def test_cancellation_stops_every_worker_and_deletes_files(cluster):
    job_id, owner, [helper] = cluster.start_paused_batch()
    [job_pid] = list_job_pids(helper)
    assert cluster.api.http.post(f"/jobs/{job_id}/cancel").is_success
    owner.wait_for_event("stopped", job_id=job_id, shard=None, attempt=1)
    wait_until(lambda: has_exited(job_pid))
    helper.wait_for_event("stopped", job_id=job_id)  # Its next process exists now, so the next test can pause it.
    cluster.assert_only_files(job_id)


def test_finished_shards_survive_killed_owner(cluster):
    job_id, owner, [helper] = cluster.start_paused_batch()
    finished_ids = cluster.list_shard_ids(job_id, "succeeded")
    cluster.kill_worker(owner)
    assert cluster.read_scores(job_id, attempt=2).equals(cluster.single_worker_scores)
    assert finished_ids
    events = [record for worker in (owner, helper) for record in find_shard_events(worker, "finished", job_id=job_id)]
    assert sorted(record["shard"] for record in events if record["shard"] in finished_ids) == sorted(finished_ids)
