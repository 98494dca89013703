import pytest

from tests.support.service import FAST_OPTIONS, assert_problem

JSON = "application/json"


@pytest.mark.parametrize(
    ("query", "content_type", "body", "code", "detail_substring"),
    [
        ("", "text/csv", b"", "empty_upload", "no records"),
        ("", JSON, b'{"documents": []}', "empty_upload", "no records"),
        ("", JSON, b'{"documents": ["a",', "malformed_file", "Line 1"),
        ("", JSON, b'{"documents": [{"text": NaN}]}', "no_text", "text_column"),
        ("", JSON, b'{"documents": ["a b"], "topics": 5}', "malformed_file", "query parameters"),
        ("", "image/png", b"\x89PNG", "unsupported_format", "image/png"),
        ("", "text/plain", b"caf\xe9 au lait", "wrong_encoding", "encoding=cp1252"),
        ("", "multipart/form-data; boundary=b", b"--b--\r\n", "missing_file", "-F file="),
        ("topcs=5", "text/plain", b"a b", "unknown_option", "topcs"),
        ("topics=1", "text/plain", b"a b", "invalid_option", "topics"),
        ("topics=4&topics=5", "text/plain", b"a b", "invalid_option", "twice"),
        ("max_df=nan", "text/plain", b"a b", "invalid_option", "max_df"),
        ("encoding=rot13", "text/plain", b"a b", "invalid_option", "rot13"),
        ("name=a/b", "text/plain", b"a b", "invalid_option", "slash"),
        ("encoder=someone/else", "text/plain", b"a b", "encoder_not_allowed", "TOPICD_ENCODERS"),
        ("text_column=body", "text/csv", b"id,text\n1,a b", "unknown_column", "['id', 'text']"),
    ],
)
def test_invalid_upload_reports_cause_and_stores_nothing(service, query, content_type, body, code, detail_substring):
    before = service.list_stored_keys("corpora/")
    response = service.http.post(f"/corpora?{query}", content=body, headers={"content-type": content_type})
    assert_problem(response, 422, code, detail_substring)
    assert service.list_stored_keys("corpora/") == before


def test_invalid_forms_return_problem_json(service):
    typo = service.http.post("/corpora", files={"file": ("a.txt", "a b")}, data={"topcs": "5"})
    assert_problem(typo, 422, "unknown_option", "topcs")
    no_boundary = service.http.post("/corpora", content=b"x", headers={"content-type": "multipart/form-data"})
    assert_problem(no_boundary, 400, "bad_request", "boundary")


@pytest.mark.parametrize(
    ("method", "path", "status", "code"),
    [
        ("GET", "/jobs/nope", 404, "unknown_job"),
        ("GET", "/jobs/nope/events", 404, "unknown_job"),
        ("POST", "/jobs/nope/cancel", 404, "unknown_job"),
        ("GET", "/corpora/nope", 404, "unknown_corpus"),
        ("DELETE", "/corpora/nope", 404, "unknown_corpus"),
        ("POST", "/corpora/nope/models", 404, "unknown_corpus"),
        ("GET", "/models/nope", 404, "unknown_model"),
        ("DELETE", "/models/nope", 404, "unknown_model"),
        ("GET", "/topics?model=nope", 404, "unknown_model"),
        ("GET", "/topics/5/words?model=shared", 404, "unknown_topic"),
        ("GET", "/topics/-1/neighbors?model=shared", 404, "unknown_topic"),
        ("GET", "/words/qwertz/neighbors?model=shared", 404, "unknown_word"),
        ("GET", "/topics/first?model=shared", 422, "invalid_request"),
        ("GET", "/topics/0/words?model=shared&n=0", 422, "invalid_option"),
        ("GET", "/topics?model=shared&modle=x", 422, "unknown_option"),
        ("GET", "/documents/infer?model=shared", 422, "invalid_option"),
        ("GET", "/jobs?limit=1001", 422, "invalid_option"),
        ("GET", "/nowhere", 404, "not_found"),
        ("PUT", "/corpora", 405, "method_not_allowed"),
    ],
)
def test_unknown_resources_and_options_return_problem_json(service, model_id, method, path, status, code):
    assert_problem(service.http.request(method, path), status, code)


@pytest.mark.parametrize(
    ("body", "detail_substring"),
    [
        (b'{"documents": [{"text": NaN}]}', "documents.0.text"),
        (b'{"documents": [{"body": "a"}]}', "documents.0.text"),
        (b'{"documents": "a"}', "list"),
        (b'{"documents": [', "not valid JSON"),
        (rb'{"documents": [], "model": "\ud800"}', "model"),
        (b"", "JSON object"),
    ],
)
def test_invalid_inference_body_returns_422(service, body, detail_substring):
    response = service.http.post("/documents/infer", content=body, headers={"content-type": JSON})
    assert_problem(response, 422, "invalid_request", detail_substring)


def test_corpus_of_duplicates_fails_job_without_retry(service):
    job = service.wait_for_job(service.submit_training(["one rocket", "two ovens"] * 5), status="failed")
    assert (job["error"]["code"], job["model_id"], job["attempt"]) == ("corpus_too_small", None, 1)


def test_missing_model_files_return_503(service, corpus):
    job = service.train(corpus.texts, **FAST_OPTIONS)
    service.store.delete(list(service.list_stored_keys(f"models/{job['id']}")))
    assert_problem(service.http.get("/topics", params={"model": job["model_id"]}), 503, "file_missing", "backup")
