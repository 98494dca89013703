"""The API, the client and the explorer behind nginx with TLS, configured as in docs/operations.md."""

import json
import re
from pathlib import Path
from urllib.parse import quote

import httpx2
import pytest

import topicd
from tests.support.browser import KEY, BrowserTab
from tests.support.servers import Nginx
from tests.support.service import FAST_OPTIONS, Service, assert_problem

pytestmark = pytest.mark.production

OPERATIONS_PAGE = Path(__file__).parents[2] / "docs/operations.md"
DOCUMENT_ID = "https://example.org//a b/../c?d=%2F"


@pytest.fixture(scope="module")
def upstream(tmp_path_factory, corpus):
    keys = {"TOPICD_API_KEYS": KEY, "TOPICD_READ_KEYS": "reader"}
    limits = {"TOPICD_MAX_REQUEST_MB": "1", "TOPICD_MAX_UPLOAD_MB": "16"}
    with Service(tmp_path_factory.mktemp("upstream"), **keys, **limits) as service:
        documents = [{"id": f"{DOCUMENT_ID}{index or ''}", "text": text} for index, text in enumerate(corpus.texts)]
        service.train(documents, name="proxied", **FAST_OPTIONS)
        yield service


@pytest.fixture(scope="module", params=["", "/topicd"], ids=["root", "sub_path"])
def prefix(request):
    return request.param


@pytest.fixture(scope="module")
def nginx(upstream, prefix):
    blocks = re.findall(r"^```nginx\n(.*?)^```", OPERATIONS_PAGE.read_text(), re.MULTILINE | re.DOTALL)
    [block] = [block for block in blocks if block.startswith(f"location {prefix}/ ")]
    with Nginx(block.replace("127.0.0.1:8000", f"127.0.0.1:{upstream.http.base_url.port}")) as server:
        yield server


@pytest.fixture
def http(nginx, prefix):
    options = {"headers": {"authorization": f"Bearer {KEY}"}, "timeout": 180, "trust_env": False}
    with httpx2.Client(base_url=nginx.origin + prefix, verify=nginx.ssl_context, **options) as client:
        yield client


def test_redirect_preserves_scheme_prefix_and_query(http, nginx, prefix):
    response = http.get("/models/?limit=1", follow_redirects=True)
    assert (response.status_code, response.url) == (200, f"{nginx.origin}{prefix}/models?limit=1")
    assert http.get(nginx.origin + prefix, follow_redirects=True).url.path == f"{prefix}/"


def test_urls_in_responses_resolve_against_the_request(http, upstream, corpus):
    def get_linked(response, url):
        return http.get(response.url.join(url)).raise_for_status()

    accepted = http.post("/documents/batches?model=proxied", json={"documents": corpus.texts[:3]})
    events = get_linked(accepted, accepted.headers["location"] + "/events")
    job = json.loads(re.findall(r"^data: (.*)", events.text, re.MULTILINE)[-1])
    assert job == get_linked(accepted, accepted.headers["location"]).json() == http.get("/jobs").json()["items"][-1]
    assert len(get_linked(accepted, job["result"]["url"]).text.splitlines()) == 4

    archive = http.get("/models/proxied/exports/model.zip").raise_for_status().content
    imported = http.post("/models", files={"file": ("model.zip", archive)})
    assert get_linked(imported, imported.headers["location"]).json()["id"] == imported.json()["id"]
    assert "servers" not in upstream.get("/openapi.json")


def test_percent_encoded_id_is_preserved(http):
    response = http.get(f"/documents/{quote(DOCUMENT_ID, safe='')}", params={"model": "proxied"})
    assert response.raise_for_status().json()["id"] == DOCUMENT_ID


def test_access_control_matches_the_path_without_the_prefix(http, upstream):
    del http.headers["authorization"]
    for path in ("/health", "/ready", "/"):
        assert (http.head(path).status_code, http.get(path).status_code) == (200, 200)
    assert http.head("/models").status_code == 401
    assert_problem(http.get("/models"), 401, "missing_key")
    http.headers["authorization"] = "Bearer reader"
    assert http.get("/topics?model=proxied").status_code == 200
    assert_problem(http.get("/topics?model=proxied&where=a=1"), 403, "read_key")
    assert_problem(http.get("/jobs"), 403, "read_key")
    assert 'route="/topics"' in upstream.http.get("/metrics").text


def test_body_limits_match_the_path_without_the_prefix(http):
    text = "some plain words\n" * 2**16
    # nginx may close a connection whose body was not read, so the next request must not reuse it.
    refused = http.post("/documents/infer", json={"documents": [text]}, headers={"connection": "close"})
    assert_problem(refused, 413, "request_too_large")
    assert http.post("/corpora/preview", files={"file": ("lines.txt", text)}).status_code == 200


def test_prefix_header_cannot_change_route_or_host(upstream):
    def get_with_prefix(path, prefix):
        return upstream.http.get(path, headers={"x-forwarded-prefix": prefix})

    assert "items" in get_with_prefix("/models", "/models").json()
    assert get_with_prefix("/models/", "/models/").headers["location"] == "/models/models"
    for prefix in ("//127.0.0.1", "/\\127.0.0.1", "http://127.0.0.1", "/'<b>"):
        assert_problem(get_with_prefix("/docs", prefix), 400, "invalid_prefix")


def test_python_client_works_through_proxy(nginx, prefix, corpus, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(nginx.ca_file))
    with topicd.Client(nginx.origin + prefix, KEY) as client:
        model = client.model("proxied")
        assert len(model.topics()) == FAST_OPTIONS["topics"]
        assert model.infer(corpus.texts[:2]).theta.shape == (2, FAST_OPTIONS["topics"])


def test_explorer_and_docs_page_work_through_proxy(browser, nginx, prefix):
    with browser.new_context(ignore_https_errors=True) as context:
        tab = BrowserTab(context.new_page(), nginx.origin + prefix)
        tab.expected_statuses = {401}
        tab.open("/", key=None)
        tab.page.get_by_label("Key", exact=True).fill(KEY)
        tab.page.keyboard.press("Enter")
        tab.click("proxied", "link")
        tab.click("Downloads", "link")
        assert tab.download("Download documents.csv").suggested_filename == "proxied-documents.csv"
        assert tab.page.evaluate("Object.keys({ ...sessionStorage, ...localStorage })") == [f"topicd-key{prefix}"]

        tab.page.goto(f"{tab.url}/docs#/Service/health")
        tab.click("Try it out")
        with tab.page.expect_response(f"{tab.url}/health") as response:
            tab.click("Execute")
        assert response.value.status == 200
        assert tab.errors == []
