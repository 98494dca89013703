"""The baseline job and the invariants that the fault injection tests share."""

import os
import signal

import numpy as np
import psutil

from tests.support.service import FAST_OPTIONS, wait_until
from topicd.core.storage.embeddings_file import EMBEDDINGS_FILE
from topicd.core.storage.scores_file import SCORES_FILE
from topicd.models.fitted.serialization import FILE_NAMES

SLOW_OPTIONS = {**FAST_OPTIONS, "steps": 250}
"""Enough steps to inject a fault during training."""
LEASE_SECONDS = 5


def has_exited(pid):
    # An orphan stays a zombie where nothing reaps it, as in many containers.
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Baseline:
    """A fault-free training, to which runs with faults are compared."""

    def __init__(self, service, texts):
        self.service, self.texts = service, texts
        self.model_id = service.train(texts, **SLOW_OPTIONS)["model_id"]
        self.thetas = service.infer_thetas(self.model_id, texts[:20])

    def submit_training(self):
        return self.service.submit_training(self.texts, **SLOW_OPTIONS)

    def start_paused_job(self, worker):
        """Return a job's id and the pid of its process, which is stopped during training until SIGCONT."""
        job_id = self.submit_training()
        job_pid = worker.wait_for_job_pid(job_id)
        self.service.wait_for_job(job_id, stage="topics")
        os.kill(job_pid, signal.SIGSTOP)
        return job_id, job_pid

    def assert_single_baseline_model(self, job_id, *, attempt):
        job = self.service.wait_for_job(job_id, status="succeeded", attempt=attempt)
        assert [model["id"] for model in self._list_items("/models") if model["job_id"] == job_id] == [job["model_id"]]
        for model_id in (job["model_id"], self.model_id):
            np.testing.assert_allclose(self.service.infer_thetas(model_id, self.texts[:20]), self.thetas, atol=1e-5)
        self.assert_no_orphaned_files()

    def assert_next_job_runs(self):
        self.assert_single_baseline_model(self.submit_training(), attempt=1)

    def assert_no_orphaned_files(self):
        expected = {
            "deployment-id",
            *(f"corpora/{corpus['id']}/records.parquet" for corpus in self._list_items("/corpora")),
        }
        for (prefix,) in self.service.execute_sql("SELECT prefix FROM models"):
            expected.update(f"{prefix}/{name}" for name in (*FILE_NAMES, SCORES_FILE, EMBEDDINGS_FILE))
        # Well before the periodic sweep.
        wait_until(lambda: self.service.list_stored_keys() <= expected, timeout_seconds=30)
        assert self.service.list_stored_keys() == expected

    def write_partial_output(self, job_id):
        """Simulate a first attempt that had started to save."""
        self.service.store.put(f"models/{job_id}-1/topics.json", b"{")

    def get_failure_count(self, job_id):
        return self.service.execute_sql("SELECT failures FROM jobs WHERE id = :id", id=job_id)[0][0]

    def _list_items(self, path):
        return self.service.get(path, limit=1000)["items"]
