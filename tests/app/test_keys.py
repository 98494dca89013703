import re
import socket

import httpx2
import pytest
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from tests.support.service import FAST_OPTIONS, Service, assert_problem
from tests.support.synthetic import create_synthetic_corpus
from topicd.app.dependencies import Services
from topicd.app.main import create_app
from topicd.app.middleware.route_policy import Access, PolicyTable
from topicd.core.settings import Settings

PUBLIC_ROUTES = {
    "GET /",
    "GET /health",
    "GET /ready",
    "GET /docs",
    "GET /openapi.json",
    "GET /static-offline-docs",
    "GET /explorer/{file}",
}
READ_KEY_ROUTES = {
    "GET /metrics",
    "GET /models",
    "GET /models/{model_id}",
    "GET /models/{model_id}/compare",
    "GET /models/{model_id}/summary",
    "GET /names",
    "GET /names/{name}",
    "GET /topics",
    "GET /topics/map",
    "GET /topics/tree",
    "GET /topics/{topic_id}",
    "GET /topics/{topic_id}/words",
    "GET /topics/{topic_id}/neighbors",
    "GET /words/{word}/neighbors",
    "GET /documents/infer",
    "POST /documents/infer",
}
UPLOAD_ROUTES = {
    "POST /codebooks/preview",
    "POST /corpora",
    "POST /corpora/preview",
    "POST /documents/batches",
    "POST /documents/corrections/uploads",
    "POST /models",
}
FULL_KEY_ROUTES = UPLOAD_ROUTES | {
    "GET /docs/oauth2-redirect",
    "GET /corpora",
    "GET /corpora/{corpus_id}",
    "DELETE /corpora/{corpus_id}",
    "POST /corpora/{corpus_id}/models",
    "DELETE /corpora/{corpus_id}/documents",
    "POST /corpora/{corpus_id}/erasures",
    "GET /document-map",
    "GET /document-map/documents",
    "GET /documents",
    "GET /documents/search",
    "GET /documents/{document_id}",
    "DELETE /documents/{document_id}",
    "PUT /documents/{document_id}/topics",
    "DELETE /documents/{document_id}/topics",
    "POST /documents/corrections",
    "POST /models/{model_id}/refits",
    "GET /jobs",
    "GET /jobs/{job_id}",
    "GET /jobs/{job_id}/events",
    "GET /jobs/{job_id}/result",
    "POST /jobs/{job_id}/cancel",
    "PATCH /models/{model_id}",
    "DELETE /models/{model_id}",
    "POST /models/{model_id}/merges",
    "POST /models/{model_id}/labelings",
    "DELETE /models/{model_id}/labelings",
    "GET /language-model",
    "GET /models/{model_id}/exports/report.html",
    "GET /models/{model_id}/exports/{file}",
    "PUT /names/{name}",
    "DELETE /names/{name}",
    "GET /topics/drivers",
    "GET /topics/trends",
    "GET /topics/segments",
    "GET /topics/splits",
    "GET /topics/{topic_id}/documents",
    "PATCH /topics/{topic_id}",
}


@pytest.fixture(scope="module")
def keyed_service(tmp_path_factory):
    directory = tmp_path_factory.mktemp("locked")
    (directory / "keys").write_text("\ufefffiled-1\r\n\r\nfiled-2\r\n")
    keys = {"TOPICD_API_KEYS": "full-1, full-2", "TOPICD_READ_KEYS": "reader", "TOPICD_API_KEYS_FILE": "keys"}
    with Service(directory, worker=False, **keys) as service:
        yield service


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return create_app(Services(Settings(data_dir=tmp_path_factory.mktemp("routes"))))


@pytest.fixture(scope="module")
def routes(app):
    """Every route of the application, including those outside the OpenAPI spec."""
    return {
        f"{method} {route.path_format.removesuffix('/{path}')}"
        for route in iter_route_contexts(app.routes)
        for method in (route.methods or {"GET"}) - {"HEAD"}
    }


def fill_route(route):
    """Return the method and a concrete path."""
    return re.sub(r"\{\w+\}", "0", route).replace("/static-offline-docs", "/static-offline-docs/favicon.png").split()


def send_request(service, route, authorization=None):
    method, path = fill_route(route)
    headers = {"authorization": authorization} if authorization else {}
    return httpx2.request(method, service.http.base_url.join(path), headers=headers, trust_env=False)


def test_declared_policies_match_access_and_upload_tables(app, routes):
    table = PolicyTable(app.routes)
    policies = {route: table.get_policy(*fill_route(route)) for route in routes}
    assert {access: {route for route in routes if policies[route].access is access} for access in Access} == {
        Access.PUBLIC: PUBLIC_ROUTES,
        Access.READ_KEY: READ_KEY_ROUTES,
        Access.FULL_KEY: FULL_KEY_ROUTES,
    }
    assert {route for route in routes if policies[route].accepts_upload} == UPLOAD_ROUTES


def test_every_documented_route_declares_policy_and_operation_id(app):
    for route in iter_route_contexts(app.routes):
        if getattr(route, "include_in_schema", False):
            assert route.operation_id and hasattr(route.endpoint, "route_policy"), route.path


def test_undeclared_route_requires_full_key():
    app = FastAPI()
    app.get("/new")(lambda: None)
    assert PolicyTable(app.routes).get_policy("GET", "/new").access is Access.FULL_KEY


@pytest.mark.parametrize(("route", "status"), [("GET /nowhere", 404), ("PUT /health", 405), ("GET /models/", 307)])
def test_unmatched_request_requires_full_key(keyed_service, route, status):
    responses = [send_request(keyed_service, route, key) for key in (None, "Bearer reader", "Bearer full-1")]
    assert [response.status_code for response in responses] == [401, 403, status]


def test_head_has_access_of_get(keyed_service):
    assert [send_request(keyed_service, f"HEAD {path}").status_code for path in ("/health", "/models")] == [200, 401]


@pytest.mark.parametrize("authorization", [None, "Bearer", "Bearer full", "Bearer full-1x", "Basic full-1"])
def test_only_public_routes_are_reachable_without_valid_key(keyed_service, routes, authorization):
    assert routes > PUBLIC_ROUTES | READ_KEY_ROUTES
    assert {
        route for route in routes if send_request(keyed_service, route, authorization).status_code != 401
    } == PUBLIC_ROUTES


def test_read_key_reaches_only_read_and_public_routes(keyed_service, routes):
    assert {
        route for route in routes if send_request(keyed_service, route, "Bearer reader").status_code != 403
    } == PUBLIC_ROUTES | READ_KEY_ROUTES
    assert_problem(send_request(keyed_service, "GET /corpora", "Bearer reader"), 403, "read_key")


@pytest.mark.parametrize("key", ["full-1", "full-2", "filed-1", "filed-2"])
def test_each_full_key_is_accepted_with_any_host(keyed_service, key):
    headers = {"authorization": f"bearer {key}", "host": "topics.example"}
    assert keyed_service.http.get("/corpora", headers=headers).status_code == 200
    assert key not in keyed_service.log


def test_401_distinguishes_missing_and_wrong_key(keyed_service):
    assert_problem(send_request(keyed_service, "GET /models"), 401, "missing_key")
    response = send_request(keyed_service, "GET /models", "Bearer clé".encode())
    assert_problem(response, 401, "wrong_key")
    assert response.headers["www-authenticate"] == "Bearer"


def test_openapi_requires_key_except_for_probes(keyed_service):
    spec = keyed_service.get("/openapi.json")
    assert spec["security"] == [{"key": []}]
    public_paths = {
        path for path, operations in spec["paths"].items() if operations.get("get", {}).get("security") == []
    }
    assert public_paths == {"/health", "/ready"}


def test_key_is_checked_before_body_is_read(keyed_service):
    with socket.create_connection(
        (keyed_service.http.base_url.host, keyed_service.http.base_url.port), timeout=60
    ) as connection:
        connection.sendall(b"POST /corpora HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\nExpect: 100-continue\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 401"


@pytest.mark.parametrize("route", ["GET /topics?where=a:b", "GET /topics/0?n=1&%63orpus=c", "GET /topics/trends?by=a"])
def test_read_key_cannot_count_slices(keyed_service, route):
    assert_problem(send_request(keyed_service, route, "Bearer reader"), 403, "read_key")


def test_model_response_redacts_document_quotes_for_read_key(tmp_path):
    passage = "this message is confidential and meant only for the person named above"
    rows = [f"secret,{text} {passage}" for text in create_synthetic_corpus().texts]
    with Service(tmp_path, TOPICD_API_KEYS="full", TOPICD_READ_KEYS="reader") as service:
        table = "\n".join(["Secret export", "team,text", *rows])
        options = {"filename": "a.csv", "where": "team:secret", **FAST_OPTIONS}
        job = service.wait_for_job(service.http.post("/corpora", params=options, content=table).json()["job_id"])
        paths = "/models", f"/models/{job['model_id']}"
        for key, expected_count in (("full", 1), ("reader", 0)):
            for path in paths:
                response = service.http.get(path, headers={"authorization": f"Bearer {key}"}).raise_for_status().text
                assert [response.count(quote) for quote in ("Secret export", "team:secret", passage)] == [
                    expected_count
                ] * 3
