"""An API and separate workers on Postgres, Redis and S3, each of which fails during a job."""

import os
import signal
import time

import pytest
import redis

from tests.support.faults import LEASE_SECONDS, Baseline, has_exited
from tests.support.servers import Servers
from tests.support.service import Service, assert_problem, wait_until
from topicd.core.jobs.broker import create_celery_app, publish_job
from topicd.core.settings import Settings

pytestmark = pytest.mark.production


@pytest.fixture(scope="module")
def servers():
    """Dedicated servers, since these tests stop them."""
    with Servers() as servers:
        yield servers


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, servers):
    settings = servers.create_environment() | {"TOPICD_LEASE_SECONDS": str(LEASE_SECONDS)}
    api = Service(tmp_path_factory.mktemp("production"), worker=False, **settings)
    # The worker starts before the database, as it may on another host.
    servers.postgres.stop()
    with api.create_worker() as worker:
        worker.wait_for_log("Waiting for the database")
        servers.postgres.start()
        with api:
            yield api, worker


@pytest.fixture(scope="module")
def api(deployment):
    return deployment[0]


@pytest.fixture(scope="module")
def worker(deployment):
    return deployment[1]


@pytest.fixture(scope="module")
def baseline(api, corpus):
    return Baseline(api, corpus.texts)


def count_queued_messages(api):
    with redis.Redis.from_url(api.settings["TOPICD_BROKER_URL"]) as client:
        return client.llen("topicd")


def test_job_retries_after_sigkill_of_job_process(worker, baseline):
    job_id, job_pid = baseline.start_paused_job(worker)
    baseline.write_partial_output(job_id)
    os.kill(job_pid, signal.SIGKILL)
    baseline.assert_single_baseline_model(job_id, attempt=2)


def test_job_retries_after_sigkill_of_worker(worker, baseline):
    job_id, job_pid = baseline.start_paused_job(worker)
    baseline.write_partial_output(job_id)
    worker.process.kill()
    os.kill(job_pid, signal.SIGCONT)
    wait_until(lambda: has_exited(job_pid))
    worker.process.wait()
    worker.start()
    baseline.assert_single_baseline_model(job_id, attempt=2)


def test_job_continues_after_sigkill_of_api(api, worker, baseline):
    job_id, job_pid = baseline.start_paused_job(worker)
    api.kill()
    os.kill(job_pid, signal.SIGCONT)
    api.start()
    baseline.assert_single_baseline_model(job_id, attempt=1)


def test_queued_jobs_survive_redis_data_loss(servers, api, worker, baseline):
    running, job_pid = baseline.start_paused_job(worker)
    queued = baseline.submit_training()
    assert count_queued_messages(api) > 0
    servers.redis.kill()
    never_published = baseline.submit_training()
    servers.redis.start()
    os.kill(job_pid, signal.SIGCONT)
    for job_id in (running, queued, never_published):
        api.wait_for_job(job_id)
    for job_id in (running, queued, never_published):
        baseline.assert_single_baseline_model(job_id, attempt=1)


def test_unresponsive_redis_does_not_block_upload(servers, baseline):
    servers.redis.process.send_signal(signal.SIGSTOP)
    try:
        job_id = baseline.submit_training()
    finally:
        servers.redis.process.send_signal(signal.SIGCONT)
    baseline.assert_single_baseline_model(job_id, attempt=1)


def test_training_survives_postgres_restart(servers, api, worker, baseline):
    job_id, job_pid = baseline.start_paused_job(worker)
    servers.postgres.stop()
    try:
        assert_problem(api.http.get(f"/jobs/{job_id}"), 503, "database_unavailable")
        time.sleep(LEASE_SECONDS)
        os.kill(job_pid, signal.SIGCONT)
        worker.wait_for_log("Could not commit")
    finally:
        servers.postgres.start()
    baseline.assert_single_baseline_model(job_id, attempt=1)
    assert baseline.get_failure_count(job_id) == 0


def test_duplicate_delivery_and_expired_lease_each_publish_one_model(api, worker, baseline):
    """One test, because both cases need a second worker, which is slow to start."""
    job_id, job_pid = baseline.start_paused_job(worker)
    with api.create_worker() as second:
        second.wait_for_event("worker_ready")
        assert publish_job(create_celery_app(Settings(broker_url=api.settings["TOPICD_BROKER_URL"])), job_id)
        wait_until(lambda: count_queued_messages(api) == 0)
        os.kill(job_pid, signal.SIGCONT)
        baseline.assert_single_baseline_model(job_id, attempt=1)
        assert not second.find_events("started", job_id=job_id)

        job_id = baseline.submit_training()
        api.wait_for_job(job_id, stage="topics")
        frozen, other = (worker, second) if worker.find_events("started", job_id=job_id) else (second, worker)
        frozen.process.send_signal(signal.SIGSTOP)  # Its job process continues, and writes a model's files.
        try:
            successor_pid = other.wait_for_job_pid(job_id, attempt=2)
            os.kill(successor_pid, signal.SIGSTOP)
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        wait_until(
            lambda: any(frozen.find_events(event, job_id=job_id, attempt=1) for event in ("stopped", "finished"))
        )
        api.wait_for_job(job_id, status="running", attempt=2)
        os.kill(successor_pid, signal.SIGCONT)
        baseline.assert_single_baseline_model(job_id, attempt=2)

        second.process.terminate()
        assert second.process.wait(60) == 0
        assert api.execute_sql("SELECT count(*) FROM workers WHERE seen_at > extract(epoch FROM now()) - 15") == [(1,)]


def test_s3_outage_rejects_upload_and_deletion_but_not_inference(servers, api, baseline):
    """Must run last, because the S3 server loses its objects when it stops."""
    servers.s3.kill()
    assert_problem(api.http.post("/corpora", json=baseline.texts), 503, "storage_unavailable")
    assert_problem(api.http.delete(f"/models/{baseline.model_id}"), 503, "storage_unavailable")
    assert api.infer_thetas(baseline.model_id, baseline.texts[:20]) == baseline.thetas
