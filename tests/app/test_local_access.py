import pytest

from tests.support.service import FAST_OPTIONS, assert_problem, wait_until

pytestmark = pytest.mark.embedded_only


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"host": "rebound.example"}, "foreign_host"),
        ({"host": "localhost.example:8000"}, "foreign_host"),
        ({"host": "["}, "foreign_host"),
        ({"origin": "https://page.example"}, "foreign_origin"),
        ({"origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"origin": "null"}, "foreign_origin"),
    ],
)
def test_foreign_host_or_origin_is_rejected(service, headers, code):
    assert_problem(service.http.get("/models", headers=headers), 403, code)


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000"])
def test_same_origin_request_is_allowed(service, host):
    assert service.http.get("/models", headers={"host": host, "origin": f"http://{host}"}).status_code == 200


def test_logs_contain_no_user_text(service, model_id, corpus):
    secret = "zanzibarsecret"
    logged_before = service.log.count("GET /documents/infer 200")
    service.get("/documents/infer", model=model_id, text=f"rocket {secret}")
    service.infer(model_id, [secret])
    service.http.get(f"/words/{secret}/neighbors", params={"model": model_id})
    service.http.get(f"/{secret}")
    service.http.post("/corpora", files={"file": (f"{secret}.json", f'["{secret}')})
    service.train([f"{text} {secret}" for text in corpus.texts], **FAST_OPTIONS, stop_words=secret)
    wait_until(lambda: service.log.count("GET /documents/infer 200") > logged_before)
    assert "GET /words/{word}/neighbors 404" in service.log
    assert secret not in service.log
