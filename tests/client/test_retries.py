"""The client's retry policy, against a mock transport."""

import os
import signal
import time
from email.utils import formatdate

import httpx2
import pytest

import topicd
from topicd.app.client import connection, schemas

JOB = dict.fromkeys(schemas.Job.model_fields) | {
    "id": "job_1",
    "kind": "train",
    "status": "queued",
    "stage": "queued",
    "progress": 0,
    "attempt": 0,
    "options": {},
    "warnings": [],
    "timings": {},
    "created_at": "2026-01-01T00:00:00Z",
}


def build_response(status_code=200, headers=None, **body):
    return httpx2.Response(status_code, json=body, headers=headers)


def build_error_response(status, code, **headers):
    return build_response(status, headers, code=code, detail="Why, and what to do.")


@pytest.fixture
def create_mock_client(monkeypatch):
    monkeypatch.setattr(connection, "INITIAL_BACKOFF_SECONDS", 0.001)

    def create_client(*responses):
        requests, remaining = [], iter(responses)

        def handle_request(request):
            requests.append(request)
            response = next(remaining)
            if isinstance(response, Exception):
                raise response
            return response() if callable(response) else response

        return topicd.Client(
            "http://localhost", progress=False, transport=httpx2.MockTransport(handle_request)
        ), requests

    return create_client


def test_upload_retry_honors_retry_after_and_reuses_body_and_idempotency_key(create_mock_client):
    queue_full = build_error_response(429, "queue_full", **{"retry-after": "1"})
    client, requests = create_mock_client(
        httpx2.ReadError("reset"), queue_full, build_response(202, job_id="job_1"), build_response(**JOB)
    )
    started_at = time.monotonic()
    assert client.submit(iter(["one", "two"])).id == "job_1"
    assert time.monotonic() - started_at >= 1
    assert len({(request.headers["idempotency-key"], request.content) for request in requests[:3]}) == 1
    assert b"two" in requests[2].content


@pytest.mark.parametrize(
    "call", [lambda c: c.cancel("j"), lambda c: c.point("a", "b"), lambda c: c.delete_name("a"), lambda c: c.erase("c")]
)
def test_non_idempotent_request_is_not_retried(create_mock_client, call):
    client, requests = create_mock_client(httpx2.ReadError("reset"))
    with pytest.raises(topicd.ServiceError, match="unreachable"):
        call(client)
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("response", "code", "attempt_count"),
    [
        (lambda: build_error_response(503, "database_unavailable"), "database_unavailable", 4),
        (lambda: httpx2.Response(502, text="<html>"), "unexpected_reply", 4),
        (lambda: httpx2.Response(200, text="<html>"), "unexpected_reply", 1),
        (lambda: build_error_response(503, "model_damaged"), "model_damaged", 1),
        (
            lambda: build_error_response(429, "queue_full", **{"retry-after": formatdate(time.time() + 3600)}),
            "queue_full",
            1,
        ),
    ],
)
def test_get_is_retried_only_on_transient_errors(create_mock_client, response, code, attempt_count):
    client, requests = create_mock_client(*[response] * 4)
    with pytest.raises(topicd.ServiceError) as exception_info:
        client.jobs()
    assert (exception_info.value.code, len(requests)) == (code, attempt_count)


def test_wait_tolerates_service_restart(create_mock_client):
    client, _ = create_mock_client(
        *[httpx2.ConnectError("refused")] * 9, build_response(**JOB | {"status": "succeeded"})
    )
    assert client.wait("job_1").status == "succeeded"


def test_interrupt_before_response_cancels_job(create_mock_client):
    def interrupt_then_accept():
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.2)
        return build_response(202, job_id="job_1")

    client, requests = create_mock_client(interrupt_then_accept, build_response(**JOB))
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # Background shell jobs ignore SIGINT.
    try:
        with pytest.raises(KeyboardInterrupt):
            client.train(["one"])
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert requests[-1].url.path == "/jobs/job_1/cancel"
