"""Large JSON bodies: malformed ones are rejected with bounded work, and valid ones are processed."""

import json

import numpy as np
import pytest

from tests.support.service import assert_problem
from topicd.app import json_body
from topicd.app.schemas.inference import InferBody
from topicd.models.errors import InvalidInputError

pytestmark = pytest.mark.embedded_only

INFER_ROUTE = "POST /documents/infer"
ROUTES = [
    INFER_ROUTE,
    "POST /corpora/none/erasures",
    "POST /models/shared/merges",
    "PATCH /models/shared",
    "PATCH /topics/0?model=shared",
    "PUT /names/none",
    "PUT /documents/none/topics?model=shared",
    "POST /documents/corrections?model=shared",
    "POST /models/shared/refits",
]
RETRAIN_ROUTE = "POST /corpora/none/models"  # Its body is optional, and every error in it has one message.


def send_json(service, route, body):
    content = body if isinstance(body, str) else json.dumps(body)
    return service.http.request(*route.split(), content=content, headers={"content-type": "application/json"})


def test_every_route_with_a_json_body_is_listed(service):
    paths = service.get("/openapi.json")["paths"]
    bodies = [
        operation.get("requestBody", {}).get("content", {}) for path in paths.values() for operation in path.values()
    ]
    assert sum(list(content) == ["application/json"] for content in bodies) == len([*ROUTES, RETRAIN_ROUTE])


def test_retraining_rejects_a_malformed_body(service):
    for body in ({f"key{number}": 0 for number in range(20_000)}, "[" * 100_000, " " * 100_000 + "[1,]"):
        assert_problem(send_json(service, RETRAIN_ROUTE, body), 422, "invalid_request", '{"codebook": [...]}')


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_limits_its_body(service, model_id, route):
    unknown_keys = {f"key{number}": 0 for number in range(20_000)}
    assert_problem(send_json(service, route, unknown_keys), 422, "invalid_request", "over 10,000 keys in one object")
    assert_problem(send_json(service, route, "[" * 100_000), 400, "bad_request")
    assert_problem(send_json(service, route, " " * 100_000 + "[1,]"), 422, "invalid_request", "not valid JSON")
    assert len(send_json(service, route, {"k" * 10**6: 0}).content) < 2000


@pytest.mark.parametrize(
    ("route", "body", "detail_substring"),
    [
        (INFER_ROUTE, {"documents": [{"text": "", "tokens": [1] * 400}] * 400}, "documents.1.tokens.0"),
        (INFER_ROUTE, {"documents": [], "model": "m" * 70_000}, "65,535"),
        (ROUTES[1], {"ids": [None] * 10_000}, "ids.0"),
        (ROUTES[1], {"where": ["w" * 70_000]}, "65,535"),
        (ROUTES[2], {"groups": [["a"] * 100] * 100}, "groups.0.0"),
    ],
    ids=["tokens", "model", "ids", "where", "groups"],
)
def test_validation_stops_at_the_first_invalid_item_of_a_list(service, model_id, route, body, detail_substring):
    response = send_json(service, route, body)
    assert_problem(response, 422, "invalid_request", detail_substring)
    assert not any(location in response.text for location in ("tokens.1", "ids.1", "groups.0.1", "groups.1"))


def test_document_limit_takes_precedence_over_parser_limits(service):
    assert_problem(send_json(service, INFER_ROUTE, {"documents": [[]] * 300_000}), 413, "batch_too_large")


@pytest.mark.parametrize(
    ("limit", "unit"),
    [
        ("MAX_VALUES", "values"),
        ("MAX_CONTAINERS", "lists and objects"),
        ("MAX_KEYS", "keys"),
        ("MAX_LIST_ITEMS", "items in one list"),
    ],
)
def test_parsing_stops_at_a_limit_before_the_rest_of_the_body(monkeypatch, limit, unit):
    monkeypatch.setattr(json_body, limit, 1000)
    with pytest.raises(InvalidInputError, match=f"over 1,000 {unit}"):
        json_body.parse_body(b'{"other": [' + b'{"a": 1},' * 20_000 + b"not JSON", InferBody)


def test_chunked_inference_matches_small_requests(service, model_id, corpus):
    documents = [{"text": None, "tokens": [*text.split(), "\ud800"], "id": 1} for text in corpus.texts[:8]]
    results = send_json(service, INFER_ROUTE, {"model": model_id, "documents": documents * 1250}).json()["results"]
    expected = send_json(service, INFER_ROUTE, {"model": model_id, "documents": documents}).json()["results"]
    actual_thetas, expected_thetas = ([result["theta"] for result in items] for items in (results, expected * 1250))
    np.testing.assert_allclose(actual_thetas, expected_thetas, atol=1e-5)
