"""Each limit, on a service that sets them low and has no worker."""

import gzip
import http.client
import io
import json
import socket
import zipfile

import pytest

from tests.support.service import Service, assert_problem

LIMITS = {
    "TOPICD_MAX_UPLOAD_MB": "1",
    "TOPICD_MAX_UNPACKED_MB": "2",
    "TOPICD_MAX_REQUEST_MB": "0.5",
    "TOPICD_MAX_DOCUMENTS": "50",
    "TOPICD_MAX_DOCUMENT_CHARACTERS": "1000",
    "TOPICD_MAX_QUEUED_JOBS": "2",
}
LONG_TEXT = "word " * 201


@pytest.fixture(scope="module")
def limited_service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("limited"), worker=False, **LIMITS) as service:
        yield service


def make_text_zip(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.txt", content)
    return file.getvalue()


REJECTED_UPLOADS = [
    ("a.txt", b"a b\n" * 300_000, 413, "upload_too_large"),
    ("a.txt.gz", gzip.compress(b"\n" * 2**22), 413, "unpacked_too_large"),
    ("a.zip", make_text_zip(a=b" " * 2**22), 413, "unpacked_too_large"),
    ("a.txt", "a b\n" * 51, 413, "too_many_documents"),
    ("a.json", json.dumps(["a b"] * 51), 413, "too_many_documents"),
    ("a.txt", LONG_TEXT, 413, "document_too_long"),
    ("a.csv", f"text\n{LONG_TEXT}", 413, "document_too_long"),
    ("a.csv", 'id,text\n1,"' + "word\n" * 201 + '"', 413, "document_too_long"),
    ("a.json", json.dumps([LONG_TEXT]), 413, "document_too_long"),
    ("a.jsonl", '"' + LONG_TEXT * 500, 413, "document_too_long"),
    ("a.zip", make_text_zip(a=LONG_TEXT), 413, "document_too_long"),
    ("a.jsonl", '{"text": "a b", "deep": ' + "[" * 64 + "]" * 64 + "}", 422, "nested_too_deeply"),
]


@pytest.mark.parametrize(
    ("name", "content", "status", "code"), REJECTED_UPLOADS, ids=[f"{r[0]}-{r[3]}" for r in REJECTED_UPLOADS]
)
def test_upload_over_limit_is_rejected_and_stores_nothing(limited_service, name, content, status, code):
    before = limited_service.list_stored_keys()
    assert_problem(limited_service.http.post("/corpora", files={"file": (name, content)}), status, code)
    assert limited_service.list_stored_keys() == before


@pytest.mark.parametrize("path", ["/corpora?filename=a.txt", "/documents/infer"])
@pytest.mark.parametrize(
    "start",
    [b"Content-Length: 9999999999\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n200000\r\n" + b"a" * 2**21],
    ids=["stated", "chunked"],
)
def test_oversized_body_is_rejected_before_it_ends(limited_service, path, start):
    with socket.create_connection(
        (limited_service.http.base_url.host, limited_service.http.base_url.port), timeout=60
    ) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n".encode() + start)
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(
    ("head", "status", "code"),
    [
        (b"GET /documents/infer?text=" + b"a" * 70_000 + b" HTTP/1.1\r\n\r\n", 414, "url_too_long"),
        (b"GET /health HTTP/1.1\r\nCookie: ".ljust(2**20 + 1, b"a"), 400, "bad_request"),
        (b"GET /documents/infer?text=two words HTTP/1.1\r\n\r\n", 400, "bad_request"),
    ],
    ids=["url", "header", "space"],
)
def test_unparsable_request_head_returns_problem_json(limited_service, head, status, code):
    with socket.create_connection(
        (limited_service.http.base_url.host, limited_service.http.base_url.port), timeout=60
    ) as connection:
        connection.sendall(head)
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert (response.status, json.load(response)["code"]) == (status, code)


def test_inference_enforces_limits(limited_service):
    def infer(documents):
        return limited_service.http.post("/documents/infer", json={"documents": documents})

    assert_problem(infer(["a"] * 10_001), 413, "batch_too_large", "10,000")
    assert_problem(infer(["a", LONG_TEXT]), 413, "document_too_long", "Document 2")
    assert_problem(infer(["a" * 1000] * 600), 413, "request_too_large", "TOPICD_MAX_REQUEST_MB")
    deep = limited_service.http.post(
        "/documents/infer", content="[" * 100_000, headers={"content-type": "application/json"}
    )
    assert_problem(deep, 400, "bad_request")


def test_full_queue_rejects_jobs_and_queued_job_warns_of_no_worker(limited_service):
    def upload_corpus(key):
        return limited_service.http.post(
            "/corpora", json=[f"a b{n}" for n in range(50)], headers={"idempotency-key": key}
        )

    first, second = upload_corpus("first").json(), upload_corpus("second").json()
    for rejected in (upload_corpus("third"), limited_service.http.post(f"/corpora/{first['corpus_id']}/models")):
        assert_problem(rejected, 429, "queue_full")
        assert int(rejected.headers["retry-after"]) > 0
    assert upload_corpus("first").json() == first

    job = limited_service.get(f"/jobs/{first['job_id']}")
    assert (job["stage"], job["warnings"][0]["code"]) == ("waiting for a worker", "no_worker")
    assert limited_service.get("/ready")["workers"] == 0
    assert {"topicd_queue_depth 2.0", "topicd_workers 0.0"} < set(
        limited_service.http.get("/metrics").text.splitlines()
    )

    limited_service.http.post(f"/jobs/{second['job_id']}/cancel")
    third = upload_corpus("third").json()
    for accepted in (first, third):
        assert limited_service.http.post(f"/jobs/{accepted['job_id']}/cancel").json()["warnings"] == []
