import io

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.support.service import FAST_OPTIONS, assert_problem

pytestmark = pytest.mark.embedded_only


def test_theta_is_equal_for_single_batch_and_get_requests(service, model_id, corpus):
    batch = service.infer_thetas(model_id, corpus.texts[:300])
    for number in (0, 7, 299):
        text = corpus.texts[number]
        [by_get] = service.get("/documents/infer", model="shared", text=text)["results"]
        assert by_get["theta"] == pytest.approx(batch[number], abs=1e-5)
        assert service.infer_thetas(model_id, [{"text": text, "year": 1}])[0] == pytest.approx(batch[number], abs=1e-5)


def test_text_without_known_words_has_null_topic(service, model_id):
    for result in service.infer(model_id, ["", "qwertz xylophonic", None, {"text": "rocket", "tokens": []}]):
        assert (result["known_words"], result["topic"], result["label"], result["key"]) == (0, None, None, None)
        assert sum(result["theta"]) == pytest.approx(1, abs=1e-5)


def test_empty_request_returns_no_results(service, model_id):
    assert service.infer(model_id, []) == []


def test_inference_accepts_lone_surrogate_and_nul(service, model_id):
    body = rb'{"documents": ["rocket \ud83d orbit \u0000 moon"]}'
    response = service.http.post(
        "/documents/infer?model=shared", content=body, headers={"content-type": "application/json"}
    )
    assert response.json()["results"][0]["known_words"] == 3


def test_stored_theta_is_aligned_with_records_that_have_text(service, corpus):
    job = service.train(["", *corpus.texts[:50], " ", *corpus.texts[50:]], **FAST_OPTIONS)
    stored = pq.read_table(io.BytesIO(service.read_stored_file(f"models/{job['id']}-1/theta.parquet"))).to_pydict()
    assert stored["id"] == [str(number) for number in range(2, 403) if number != 52]
    np.testing.assert_allclose(stored["theta"], service.infer_thetas(job["model_id"], corpus.texts), atol=1e-5)


def test_provided_tokens_replace_tokenization(service, corpus):
    documents = [{"text": text, "tokens": [f"x/{word}" for word in text.split()]} for text in corpus.texts]
    model = service.train(documents, **FAST_OPTIONS)["model_id"]
    assert all(word["word"].startswith("x/") for word in service.get("/topics/0/words", model=model)["items"])
    assert len(service.get("/words/x%2Frocket/neighbors", model=model)["items"]) == 10
    assert service.infer(model, documents[:1])[0]["known_words"] == 30


def test_words_and_neighbors_apply_query_parameters(service, model_id):
    topic = service.get("/topics/2", model=model_id)
    assert topic == service.get("/topics", model=model_id)["items"][2]
    assert service.get("/topics/2/words", model=model_id)["items"] == topic["words"]
    probable = service.get("/topics/2/words", model=model_id, n=20, rank="probability")["items"]
    assert len(probable) == 20 and sum(word["weight"] for word in probable) <= 1 + 1e-5

    others = service.get("/topics/2/neighbors", model=model_id, kind="topic")["items"]
    assert sorted(other["topic"] for other in others) == [0, 1, 3, 4]
    mixed = service.get("/words/rocket/neighbors", model=model_id, kind="all", n=1000)["items"]
    assert {neighbor["kind"] for neighbor in mixed} == {"word", "topic"}
    assert mixed == sorted(mixed, key=lambda neighbor: -neighbor["similarity"])


def test_model_parameter_is_required_with_several_models(service, model_id, corpus):
    other = service.train(corpus.texts, **FAST_OPTIONS)["model_id"]
    assert_problem(service.http.get("/topics"), 422, "model_required", other)
    conflicting = service.http.post(f"/documents/infer?model={other}", json={"model": model_id, "documents": ["a"]})
    assert_problem(conflicting, 422, "invalid_request", "different models")


def test_lda_model_supports_topic_and_inference_routes(service, corpus):
    model = service.train(corpus.texts, topics=5, method="lda", vectors="cbow", runs=2)["model_id"]
    record = service.get(f"/models/{model}")
    assert (record["options"]["method"], record["encoder"]) == ("lda", None)
    assert sum(record["metrics"]["topic_sizes"]) == len(corpus.texts)
    [result] = service.infer(model, ["rocket orbit moon"])
    topic = service.get("/topics", model=model)["items"][result["topic"]]
    assert topic["recurrence"] == 2
    for route, query in [
        *((f"/topics/{topic['id']}/words", {"rank": rank}) for rank in ("distinctive", "probability", "beta")),
        (f"/topics/{topic['id']}/neighbors", {}),
        ("/words/rocket/neighbors", {}),
    ]:
        assert {item["word"] for item in service.get(route, model=model, n=5, **query)["items"]} < set(corpus.words[0])


def test_option_unsupported_by_method_is_rejected(service):
    response = service.http.post("/corpora?method=lda&contrast=none", json={"documents": ["text"]})
    assert_problem(response, 422, "invalid_option", "contrast")
