from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.service import FAST_OPTIONS, LONG_RUNNING_OPTIONS, assert_problem


def test_retraining_with_same_seed_is_deterministic(service, corpus):
    first = service.train(corpus.texts, **FAST_OPTIONS, stop_words=["rocket", "oven"])
    response = service.http.post(f"/corpora/{first['corpus_id']}/models", params=first["options"])
    assert (response.status_code, response.json()["corpus_id"]) == (202, first["corpus_id"])
    second = service.wait_for_job(response.json()["job_id"], status="succeeded")
    assert service.get("/topics", model=first["model_id"]) == service.get("/topics", model=second["model_id"])
    assert service.infer(second["model_id"], ["rocket oven"])[0]["known_words"] == 0


def test_repeated_idempotency_key_creates_one_job(service):
    def upload_text(text):
        return service.http.post("/corpora?filename=a.txt", content=text, headers={"idempotency-key": "once"})

    before = service.list_stored_prefixes("corpora/")
    with ThreadPoolExecutor(4) as pool:
        responses = [response.json() for response in pool.map(upload_text, ["some text\n" * 5000] * 4)]
    assert responses == [upload_text("some text\n" * 5000).json()] * 4
    assert service.list_stored_prefixes("corpora/") - before == {f"corpora/{responses[0]['corpus_id']}"}
    assert_problem(upload_text("other text"), 422, "idempotency_key_reused", responses[0]["job_id"])


@pytest.mark.parametrize("path", ["/corpora", "/jobs", "/models"])
def test_pagination_returns_each_item_once(service, model_id, corpus, path):
    service.train(corpus.texts, **FAST_OPTIONS)
    page = service.get(path, limit=1)
    ids = [page["items"][0]["id"]]
    while page["next"]:
        page = service.get(path, limit=1, after=page["next"])
        ids.append(page["items"][0]["id"])
    assert len(ids) > 1 and ids == [item["id"] for item in service.get(path, limit=1000)["items"]]


def test_model_can_be_renamed_and_deleted(service, model_id, corpus):
    job = service.train(corpus.texts, **FAST_OPTIONS, name="draft")
    assert_problem(service.http.post("/corpora?name=draft", json=["a b"]), 409, "name_taken", job["model_id"])
    assert_problem(service.http.patch("/models/draft", json={"name": "shared"}), 409, "name_taken", model_id)
    assert service.http.patch("/models/draft", json={"name": "final"}).json()["name"] == "final"
    assert service.http.patch("/models/final", json={}).json()["id"] == job["model_id"]
    assert len(service.get("/topics", model="final")["items"]) == 5
    assert_problem(service.http.post(f"/jobs/{job['id']}/cancel"), 409, "job_ended")

    assert service.http.delete("/models/final").status_code == 204
    assert_problem(service.http.get("/topics", params={"model": job["model_id"]}), 404, "unknown_model")
    assert not service.list_stored_keys(f"models/{job['id']}")
    assert service.http.delete(f"/corpora/{job['corpus_id']}").status_code == 204


def test_deleting_corpus_in_use_requires_cascade(service, corpus):
    job = service.train(corpus.texts, **FAST_OPTIONS)
    path = f"/corpora/{job['corpus_id']}"
    assert_problem(service.http.delete(path), 409, "corpus_in_use", "cascade=true")
    assert service.get(f"/models/{job['model_id']}")["corpus_id"] == job["corpus_id"]

    assert service.http.delete(path, params={"cascade": True}).status_code == 204
    assert_problem(service.http.get(path), 404, "unknown_corpus")
    assert_problem(service.http.get(f"/models/{job['model_id']}"), 404, "unknown_model")
    assert not service.list_stored_keys(f"models/{job['id']}") | service.list_stored_keys(path[1:])


def test_cancelling_frees_the_worker_for_the_next_job(service, corpus):
    running, queued, deleted = (service.submit_training(corpus.texts, **LONG_RUNNING_OPTIONS) for _ in range(3))
    service.wait_for_job(running, stage="topics")
    assert [job["id"] for job in service.get("/jobs", status="queued")["items"]] == [queued, deleted]

    service.http.delete(f"/corpora/{service.get(f'/jobs/{deleted}')['corpus_id']}?cascade=true")
    for job_id in (queued, running):
        assert service.http.post(f"/jobs/{job_id}/cancel").json()["status"] == "cancelled"
    service.train(corpus.texts, **FAST_OPTIONS)
    ended = [service.wait_for_job(job_id, status="cancelled", model_id=None) for job_id in (running, queued, deleted)]
    assert [job["attempt"] for job in ended] == [1, 0, 0]
