"""Only topicd's settings configure the broker, and TLS connections to it are verified."""

import pytest

from tests.support.servers import TlsRedis, find_free_port
from tests.support.service import FAST_OPTIONS, Service
from topicd.core.jobs import broker
from topicd.core.settings import Settings
from topicd.models.errors import InvalidInputError, UnavailableError


def check_broker(url):
    broker.declare_queue(broker.create_celery_app(Settings(broker_url=url)))


@pytest.fixture(scope="module")
def tls_redis():
    with TlsRedis() as server:
        yield server


def test_api_and_worker_ignore_celery_variables(tmp_path, corpus):
    closed_url = f"redis://127.0.0.1:{find_free_port()}/0"
    urls = ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND")
    others = ("CONFIG_MODULE", "LOADER", "CUSTOM_WORKER_POOL", "WORKER_REVOKES_MAX", "BENCH_EVERY", "TRACE_APP")
    variables = {f"CELERY_{name}": closed_url for name in urls} | {f"CELERY_{name}": "invalid" for name in others}
    with (
        Service(tmp_path, worker=False, DJANGO_SETTINGS_MODULE="invalid", **variables) as service,
        service.create_worker() as worker,
    ):
        assert service.get("/ready")["status"] == "ok"
        worker.wait_for_event("worker_ready")
        job_id = service.submit_training(corpus.texts, **FAST_OPTIONS)
        assert worker.wait_for_job_pid(job_id)
        assert "Traceback" not in service.log + worker.log and "Warning" not in service.log + worker.log


@pytest.mark.parametrize(
    "url", ["nonsense", "redis://:secret@127.0.0.1:port/0", "rediss://:secret@127.0.0.1:1/0?ssl_cert_reqs=require"]
)
def test_invalid_broker_url_raises_invalid_setting(url):
    with pytest.raises(InvalidInputError, match="TOPICD_BROKER_URL") as raised:
        broker.create_celery_app(Settings(broker_url=url))
    assert raised.value.code == "invalid_setting" and "secret" not in raised.value.detail


@pytest.mark.production
@pytest.mark.parametrize(
    "url",
    [
        "rediss://127.0.0.1:{port}/0",
        "rediss://127.0.0.1:{port}/0?ssl_check_hostname=false",
        "rediss://localhost:{port}/0?ssl_ca_certs={ca_file}",
    ],
)
def test_unknown_ca_or_wrong_host_name_is_rejected(tls_redis, url):
    with pytest.raises(UnavailableError, match=r"certificate failed verification.*ssl_ca_certs"):
        check_broker(url.format(port=tls_redis.port, ca_file=tls_redis.ca_file))


@pytest.mark.production
@pytest.mark.parametrize(
    "url",
    [
        "rediss://127.0.0.1:{port}/0?ssl_ca_certs={ca_file}",
        "rediss://localhost:{port}/0?ssl_ca_certs={ca_file}&ssl_check_hostname=false",
        "rediss://localhost:{port}/0?ssl_cert_reqs=none",
    ],
)
def test_tls_parameters_in_url_are_applied(tls_redis, url):
    app = broker.create_celery_app(Settings(broker_url=url.format(port=tls_redis.port, ca_file=tls_redis.ca_file)))
    assert broker.publish_job(app, "job_1")
    with app.connection_for_read() as connection:
        assert connection.default_channel.basic_get("topicd", no_ack=True).payload[0] == ["job_1"]


@pytest.mark.production
def test_system_ca_is_trusted_only_for_matching_host_name(tls_redis, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tls_redis.ca_file))
    check_broker(f"rediss://127.0.0.1:{tls_redis.port}/1")
    with pytest.raises(UnavailableError, match="certificate failed verification"):
        check_broker(f"rediss://localhost:{tls_redis.port}/1")


@pytest.mark.production
def test_worker_verifies_certificate_and_receives_jobs(tls_redis, tmp_path, corpus):
    url = f"rediss://127.0.0.1:{tls_redis.port}/2"
    with Service(tmp_path, worker=False, TOPICD_BROKER_URL=f"{url}?ssl_ca_certs={tls_redis.ca_file}") as service:
        job_id = service.submit_training(corpus.texts, **FAST_OPTIONS)
        with service.create_worker(TOPICD_BROKER_URL=url) as worker:
            worker.wait_for_log("CERTIFICATE_VERIFY_FAILED")
        assert service.get(f"/jobs/{job_id}")["status"] == "queued"
        with service.create_worker() as worker:
            assert worker.wait_for_job_pid(job_id)
