"""Batch scoring, and training on a slice."""

import csv
import io

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.support.service import FAST_OPTIONS, assert_problem


@pytest.fixture(scope="module")
def training_job(service, corpus):
    records = [
        {"id": f"t{n}", "subject": text, "shop": "ab"[n % 2], "stars": n % 7} for n, text in enumerate(corpus.texts)
    ]
    job = service.train(records, **FAST_OPTIONS)
    yield job
    assert service.http.delete(f"/corpora/{job['corpus_id']}?cascade=true").status_code == 204


def wait_for_success(service, response):
    assert response.status_code == 202, response.text
    assert response.headers["location"] == f"/jobs/{response.json()['job_id']}"
    return service.wait_for_job(response.json()["job_id"], status="succeeded")


def read_scores(service, job):
    return pq.read_table(io.BytesIO(service.read_stored_file(f"models/{job['id']}-1/theta.parquet"))).to_pydict()


def test_batch_theta_matches_training_and_inference(service, training_job, corpus):
    model, texts, file = training_job["model_id"], [*corpus.texts * 6, "qqq"], io.StringIO()
    rows = [
        [text, f"Note {n} on a longer column that would be taken for the text. {text}"] for n, text in enumerate(texts)
    ]
    csv.writer(file).writerows([["Subject", "notes"], *rows, ["", "no subject"]])
    request = {"files": {"file": ("feb.csv", file.getvalue())}, "data": {"model": model}}
    job = wait_for_success(
        service, service.http.post("/documents/batches", **request, headers={"idempotency-key": "feb"})
    )

    assert (job["kind"], job["model_id"], training_job["kind"]) == ("batch", model, "train")
    assert (job["result"]["documents"], job["result"]["without_topic"]) == (2401, 1)
    stored = read_scores(service, job)
    assert stored["id"] == [str(n) for n in range(1, 2402)]
    np.testing.assert_allclose(stored["theta"][2000:2400], read_scores(service, training_job)["theta"], atol=1e-5)
    np.testing.assert_allclose(stored["theta"][-50:], service.infer_thetas(model, texts[-50:]), atol=1e-5)
    record = service.get(f"/corpora/{job['corpus_id']}")
    assert (record["text_column"], record["skipped"], record["scored_by"]) == ("Subject", 1, [model])
    assert service.get(f"/models/{model}")["scored_corpora"] == [job["corpus_id"]]
    repeated = service.http.post("/documents/batches", **request, headers={"idempotency-key": "feb"})
    assert repeated.json()["job_id"] == job["id"]

    assert service.http.delete(f"/corpora/{job['corpus_id']}").status_code == 204
    assert not service.list_stored_keys(f"models/{job['id']}")
    assert service.get(f"/models/{model}")["scored_corpora"] == []


def test_retraining_with_topic_uses_only_its_documents(service, training_job):
    params = {**FAST_OPTIONS, "topics": 2, "model": training_job["model_id"], "topic": 1, "where": "shop:b"}
    job = wait_for_success(service, service.http.post(f"/corpora/{training_job['corpus_id']}/models", params=params))
    topics = read_scores(service, training_job)["topic"]
    assert read_scores(service, job)["id"] == [f"t{n}" for n in range(1, 400, 2) if topics[n] == 1]
    assert service.get(f"/models/{job['model_id']}")["slice"]["topic"] == 1


def test_slice_model_trains_on_matching_rows_and_deletion_removes_its_scorings(service, training_job):
    corpus_id, retrain_path = training_job["corpus_id"], f"/corpora/{training_job['corpus_id']}/models"
    job = wait_for_success(
        service, service.http.post(retrain_path, params={**FAST_OPTIONS, "where": ["shop:a", "stars:1..5"]})
    )
    assert read_scores(service, job)["id"] == [f"t{n}" for n in range(0, 400, 2) if 1 <= n % 7 <= 5]
    model = job["model_id"]
    assert service.get(f"/models/{model}")["slice"]["where"] == ["shop:a", "stars:1..5"]

    query = {"model": model, "corpus": corpus_id}
    batch = wait_for_success(service, service.http.post("/documents/batches", params=query))
    assert len(read_scores(service, batch)["id"]) == 400
    assert service.http.delete(f"/models/{model}").status_code == 204
    assert not service.list_stored_keys(f"models/{batch['id']}")
    assert service.get(f"/corpora/{corpus_id}")["scored_by"] == []


def test_model_trained_on_sample_scores_and_counts_all_documents(service, training_job, corpus):
    response = service.http.post(f"/corpora/{training_job['corpus_id']}/models", params=FAST_OPTIONS | {"sample": 150})
    model = service.wait_for_job(response.json()["job_id"], status="succeeded")["model_id"]

    record = service.get(f"/models/{model}")
    assert (record["documents"], record["metrics"]["learned_from"]) == (len(corpus.texts), 150)
    stored = np.array([item["theta"] for item in service.get("/documents", model=model, limit=1000)["items"]])
    np.testing.assert_allclose(stored, service.infer_thetas(model, corpus.texts), atol=1e-5)
    sizes = [topic["documents"] for topic in service.get("/topics", model=model)["items"]]
    assert sizes == np.bincount(stored.argmax(axis=1)).tolist()


def test_invalid_job_requests_are_rejected_and_store_nothing(service, training_job):
    model, corpus_id = training_job["model_id"], training_job["corpus_id"]
    retrain_path, batches_path = f"/corpora/{corpus_id}/models", "/documents/batches"
    body, before = {"documents": [{"text": "Some words here", "shop": "a"}]}, service.list_stored_keys("corpora")
    for path, params, json_body, status, code in [
        ("/corpora", {"where": "shop"}, body, 422, "invalid_where"),
        ("/corpora", {"where": "colour:red"}, body, 422, "unknown_column"),
        ("/corpora", {"where": "shop:z"}, body, 422, "empty_slice"),
        (retrain_path, {"where": "stars:many"}, None, 422, "invalid_where"),
        (retrain_path, {"where": "shop:z", "model": model, "topic": 0}, None, 422, "empty_slice"),
        (retrain_path, {"model": model, "topic": 5}, None, 422, "unknown_topic"),
        (retrain_path, {"model": model}, None, 422, "invalid_option"),
        (batches_path, {"model": "nobody"}, body, 404, "unknown_model"),
        (batches_path, {"model": model, "topics": 3}, body, 422, "unknown_option"),
        (batches_path, {"model": model, "corpus": corpus_id}, body, 422, "invalid_request"),
        (batches_path, {"model": model, "corpus": "nothing"}, None, 404, "unknown_corpus"),
    ]:
        assert_problem(service.http.post(path, params=params, json=json_body), status, code)
    assert service.list_stored_keys("corpora") == before
