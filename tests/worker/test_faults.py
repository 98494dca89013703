"""The embedded service, with killed processes and a full disk during a job."""

import os
import shutil
import signal
import sys
from contextlib import contextmanager
from functools import partial

import psutil
import pytest
from huggingface_hub import snapshot_download

from tests.support.faults import LEASE_SECONDS, Baseline, has_exited
from tests.support.service import FAST_OPTIONS, LONG_RUNNING_OPTIONS, Service, assert_problem, wait_until
from topicd.models.options import DEFAULT_ENCODER

needs_prlimit = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process's files")


@pytest.fixture(scope="module")
def isolated_service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("isolated_service"), TOPICD_LEASE_SECONDS=str(LEASE_SECONDS)) as service:
        yield service


@pytest.fixture(scope="module")
def baseline(isolated_service, corpus):
    return Baseline(isolated_service, corpus.texts)


@contextmanager
def limit_file_size(pid, *, max_bytes):
    """Simulate a full disk with RLIMIT_FSIZE, which needs no root privileges."""
    process = psutil.Process(pid)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limits)


def test_job_recovers_after_sigkill_of_all_processes(isolated_service, baseline):
    job_id, _ = baseline.start_paused_job(isolated_service)
    partial_file = isolated_service.artifacts / f"models/{job_id}-1/weights.safetensors#1"
    partial_file.parent.mkdir()
    partial_file.write_bytes(b"as obstore leaves it")
    isolated_service.kill()
    isolated_service.start()
    baseline.assert_single_baseline_model(job_id, attempt=2)


@needs_prlimit
def test_full_disk_fails_job_while_saving(isolated_service, baseline):
    job_id, job_pid = baseline.start_paused_job(isolated_service)
    with limit_file_size(job_pid, max_bytes=50_000):  # Enough for topics.json, but not for the weights.
        os.kill(job_pid, signal.SIGCONT)
        job = isolated_service.wait_for_job(job_id, status="failed", attempt=1, model_id=None)
    assert job["error"]["code"] == "storage_full"
    baseline.assert_no_orphaned_files()


@needs_prlimit
def test_full_temporary_directory_rejects_upload_and_fails_job(isolated_service, baseline):
    with limit_file_size(isolated_service.process.pid, max_bytes=8 * 2**20):
        assert_problem(isolated_service.http.post("/corpora", json=["rocket " * 1000] * 1300), 503, "storage_full")
    job_pid = isolated_service.wait_for_job_pid(isolated_service.train(baseline.texts, **FAST_OPTIONS)["id"])
    with limit_file_size(job_pid, max_bytes=100):
        assert (
            isolated_service.wait_for_job(baseline.submit_training(), status="failed")["error"]["code"]
            == "storage_full"
        )
    baseline.assert_next_job_runs()


def test_cancellation_during_training_kills_process_and_deletes_files(isolated_service, baseline):
    for request_line in ("POST /jobs/{id}/cancel", "DELETE /corpora/{corpus_id}?cascade=true"):
        job_id, job_pid = baseline.start_paused_job(isolated_service)
        baseline.write_partial_output(job_id)
        method, url = request_line.format(**isolated_service.get(f"/jobs/{job_id}")).split()
        assert isolated_service.http.request(method, url).is_success
        wait_until(partial(has_exited, job_pid))
        isolated_service.wait_for_job(job_id, status="cancelled", attempt=1, model_id=None)
        baseline.assert_no_orphaned_files()
    baseline.assert_next_job_runs()


def test_job_fails_after_three_process_crashes(isolated_service, baseline):
    job_id = isolated_service.submit_training(baseline.texts, **LONG_RUNNING_OPTIONS)
    for attempt in (1, 2, 3):
        os.kill(isolated_service.wait_for_job_pid(job_id, attempt), signal.SIGKILL)
    job = isolated_service.wait_for_job(job_id, status="failed", attempt=3, model_id=None)
    assert job["error"]["code"] == "training_crashed" and "memory" in job["error"]["detail"]
    baseline.assert_next_job_runs()


def test_killed_worker_is_restarted_and_its_job_process_exits(isolated_service, corpus):
    job_id = isolated_service.submit_training(corpus.texts, **LONG_RUNNING_OPTIONS)
    job_pid = isolated_service.wait_for_job_pid(job_id)
    os.kill(isolated_service.find_events("worker_ready")[-1]["pid"], signal.SIGKILL)
    wait_until(lambda: has_exited(job_pid))
    isolated_service.wait_for_job(job_id, status="running", attempt=2)
    isolated_service.http.post(f"/jobs/{job_id}/cancel")


def test_sigterm_requeues_job_without_counting_failure(isolated_service, corpus):
    job_id = isolated_service.submit_training(corpus.texts, **LONG_RUNNING_OPTIONS)
    job_pid = isolated_service.wait_for_job_pid(job_id)
    isolated_service.process.terminate()
    assert isolated_service.process.wait(60) == 0
    assert has_exited(job_pid)
    assert isolated_service.execute_sql("SELECT status, failures FROM jobs WHERE id = :id", id=job_id) == [
        ("queued", 0)
    ]

    isolated_service.start()
    isolated_service.wait_for_job(job_id, status="running", attempt=2)
    isolated_service.http.post(f"/jobs/{job_id}/cancel")


def test_job_fails_at_time_limit(tmp_path, corpus):
    with Service(tmp_path, TOPICD_JOB_TIME_LIMIT_SECONDS="1") as service:
        job = service.wait_for_job(service.submit_training(corpus.texts, **LONG_RUNNING_OPTIONS), status="failed")
        assert job["error"]["code"] == "time_limit"
        assert has_exited(service.wait_for_job_pid(job["id"]))


def test_encoder_loads_from_directory_when_offline(tmp_path, corpus):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    with Service(tmp_path, **offline, TOPICD_ENCODER_DIR=str(tmp_path / "encoders")) as service:
        error = service.wait_for_job(service.submit_training(corpus.texts, **FAST_OPTIONS), status="failed")["error"]
        assert error["code"] == "encoder_unavailable" and "TOPICD_ENCODER_DIR" in error["detail"]

        files = snapshot_download(DEFAULT_ENCODER, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        shutil.copytree(files, tmp_path / "encoders" / DEFAULT_ENCODER)
        assert service.train(corpus.texts, **FAST_OPTIONS)["model_id"]
