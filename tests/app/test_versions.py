"""Merging, hiding, updating, comparing, novelty, and aliases."""

import csv
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import topicd
from tests.support.service import FAST_OPTIONS, assert_problem, wait_until
from tests.support.synthetic import create_synthetic_corpus
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.fitted.archive import read_zip, write_zip

GROUPS, TOPIC_MAP = [[3, 0], [2, 4]], [0, 1, 2, 0, 2]
MERGE_MATRIX = np.eye(3)[TOPIC_MAP]
NEW_TEXTS = [*create_synthetic_corpus(document_count=10, seed=1).texts, "rocket oven goal loan", "qqq"]


def wait_for_success(service, response):
    assert response.status_code == 202, response.text
    return service.wait_for_job(response.json()["job_id"], status="succeeded")


def merge_topics(service, model, groups, **fields):
    return wait_for_success(service, service.http.post(f"/models/{model}/merges", json={"groups": groups, **fields}))


def edit_topic(service, model, topic, **change):
    return service.http.patch(f"/topics/{topic}", params={"model": model}, json=change).raise_for_status().json()


def list_topics(service, model):
    return service.get("/topics", model=model, include_hidden=True)["items"]


def list_documents(service, model, **params):
    return service.get("/documents", model=model, limit=1000, **params)["items"]


def get_column(items, name):
    return [item[name] for item in items]


def export_model(service, model):
    return service.http.get(f"/models/{model}/exports/model.zip").content


def import_model(service, content, **params):
    return service.http.post("/models", params=params, files={"file": content}).raise_for_status().json()["id"]


def set_alias(service, name, model, **fields):
    return service.http.put(f"/names/{name}", json={"model": model, **fields})


@pytest.fixture(scope="module")
def parent(service, corpus):
    """Topic 3 is labelled, and topic 1 is hidden."""
    records = [{"id": f"t{n}", "subject": text, "kind": corpus.labels[n]} for n, text in enumerate(corpus.texts)]
    job = service.train(records, **FAST_OPTIONS, seed_topic=["rocket,orbit", "oven", "goal", "loan,xqzzyk"])
    edit_topic(service, job["model_id"], 3, label="Money")
    edit_topic(service, job["model_id"], 1, hidden=True)
    yield service.get(f"/models/{job['model_id']}")
    service.http.delete(f"/corpora/{job['corpus_id']}?cascade=true&force=true").raise_for_status()


@pytest.fixture(scope="module")
def merged(service, parent):
    return merge_topics(service, parent["id"], GROUPS, name="joined")


def test_seed_topics_get_first_ids(service, parent, corpus):
    assert get_column(service.infer(parent["id"], corpus.texts[:4]), "topic") == [0, 1, 2, 3]
    assert "seed_word_unknown" in get_column(parent["warnings"], "code")


def test_merged_theta_is_sum_of_source_topics(service, parent, merged):
    record = service.get("/models/joined")
    assert (record["parent_id"], record["topic_map"], record["topics"]) == (parent["id"], TOPIC_MAP, 3)
    assert (merged["kind"], merged["result"]["topic_map"]) == ("merge", TOPIC_MAP)
    for read in (list_documents, lambda service, model: service.infer(model, NEW_TEXTS)):
        old, new = read(service, parent["id"]), read(service, "joined")
        np.testing.assert_allclose(get_column(new, "theta"), get_column(old, "theta") @ MERGE_MATRIX, atol=1e-5)
        assert get_column(new, "novelty") == get_column(old, "novelty")


def test_merged_model_recomputes_topic_statistics(service, parent, merged):
    record = service.get("/models/joined")
    documents, before, after = (
        list_documents(service, "joined"),
        list_topics(service, parent["id"]),
        list_topics(service, "joined"),
    )
    inferred = service.infer("joined", get_column(documents, "text"))
    assert get_column(inferred, "topic") == get_column(documents, "topic")
    np.testing.assert_allclose(get_column(inferred, "novelty"), get_column(documents, "novelty"), atol=1e-3)
    assert get_column(after, "documents") == np.bincount(get_column(documents, "topic")).tolist()
    assert get_column(after, "documents") == record["metrics"]["topic_sizes"]
    np.testing.assert_allclose(get_column(after, "share"), np.mean(get_column(documents, "theta"), axis=0), atol=1e-5)
    assert (after[0]["key"], after[0]["merged_keys"]) == (before[0]["key"], [before[3]["key"]])
    assert after[0]["coherence"] < min(before[0]["coherence"], before[3]["coherence"])
    assert all(after[1][name] == before[1][name] for name in ("key", "label", "words", "coherence"))


def test_inherited_edits_can_be_reverted(service, merged):
    assert [(t["edited"], t["hidden"]) for t in list_topics(service, "joined")] == [(1, 0), (0, 1), (0, 0)]
    assert list_topics(service, "joined")[0]["label"] == "Money"
    reverted = edit_topic(service, "joined", 0, label=None)
    assert reverted["label"] == reverted["generated"]["label"] != "Money"
    assert not edit_topic(service, "joined", 1, hidden=None)["hidden"]


def test_imported_merged_model_can_be_merged_idempotently(service, merged):
    copy = import_model(service, export_model(service, "joined"))
    request = {"json": {"groups": [[1, 2]]}, "headers": {"idempotency-key": "merge"}}
    job = wait_for_success(service, service.http.post(f"/models/{copy}/merges", **request))
    assert service.http.post(f"/models/{copy}/merges", **request).json() == {"corpus_id": None, "job_id": job["id"]}
    expected = service.infer_thetas("joined", NEW_TEXTS) @ np.eye(2)[[0, 1, 1]]
    np.testing.assert_allclose(service.infer_thetas(job["model_id"], NEW_TEXTS), expected, atol=1e-5)
    for model in (copy, job["model_id"]):
        assert service.http.delete(f"/models/{model}").status_code == 204


def test_slice_model_can_be_merged_between_erasures(service, corpus):
    job = service.train(
        [{"text": t, "half": n % 2} for n, t in enumerate(corpus.texts)], **FAST_OPTIONS, where="half:0"
    )
    erase_path = f"/corpora/{job['corpus_id']}/documents"
    service.http.delete(erase_path, params={"id": 1}).raise_for_status()
    child = merge_topics(service, job["model_id"], [[0, 1]])["model_id"]
    assert child in service.http.delete(erase_path, params={"id": 3}).json()["models"]
    assert get_column(list_documents(service, child), "id") == [str(n) for n in range(5, 400, 2)]
    record = service.get(f"/models/{child}")
    assert (record["documents"], record["slice"]["where"]) == (198, ["half:0"])

    service.http.delete(erase_path, params={"where": "half:0..1"}).raise_for_status()
    last = merge_topics(service, child, [[0, 1]])["model_id"]
    assert (list_documents(service, last), get_column(list_topics(service, last), "documents")) == ([], [0, 0, 0])
    assert service.get(f"/models/{last}")["slice"]["where"] == ["(erased)"]
    assert service.http.delete(f"/corpora/{job['corpus_id']}?cascade=true").status_code == 204


def test_hidden_topic_is_omitted_from_lists_and_keeps_its_id(service, parent):
    model = parent["id"]
    assert get_column(service.get("/topics", model=model)["items"], "id") == [0, 2, 3, 4]
    assert service.get("/topics/1", model=model)["hidden"]
    for path, params in [("/topics/tree", {}), ("/topics/0/neighbors", {"kind": "topic"})]:
        assert 1 not in get_column(service.get(path, model=model, **params)["items"], "topic")
    trends = service.get("/topics/trends", model=model, by="kind")
    assert sorted(get_column(trends["falling"], "topic")) == [0]
    assert len(trends["items"][0]["shares"]) == len(service.infer_thetas(model, ["oven"])[0]) == 5


def test_comparison_pairs_merged_topics_with_source_topics(service, parent, merged):
    response = service.get("/models/joined/compare")
    assert response["other_model_id"] == parent["id"]
    assert [(item["other_topic"], item["topic"], item["status"]) for item in response["items"]] == [
        (0, 0, "merged"),
        (3, 0, "merged"),
        (1, 1, "same"),
        (2, 2, "merged"),
        (4, 2, "merged"),
    ]
    assert_problem(service.http.get(f"/models/{parent['id']}/compare"), 422, "model_required")


def test_update_keeps_keys_edits_and_text_column(service, parent):
    texts = create_synthetic_corpus(document_count=200, seed=2).texts
    records = [{"subject": text, "notes": f"Note {n} is longer. {text} {text}"} for n, text in enumerate(texts)]
    job = service.train(records, base_model=parent["id"], steps=60, vector_epochs=1)
    record = service.get(f"/models/{job['model_id']}")
    assert record["parent_id"] == record["options"]["base_model"] == job["options"]["base_model"] == parent["id"]
    assert service.get(f"/corpora/{job['corpus_id']}")["text_column"] == "subject"
    for name in ("key", "edited", "hidden"):
        assert get_column(list_topics(service, record["id"]), name)[:5] == get_column(
            list_topics(service, parent["id"]), name
        )
    assert list_topics(service, record["id"])[3]["label"] == "Money"
    edit_topic(service, record["id"], 3, label=None)
    for topic in list_topics(service, record["id"]):
        assert topic["label"] == topic["generated"]["label"]
    pairs = service.get(f"/models/{parent['id']}/compare", **{"with": record["id"]})["items"]
    assert get_column(pairs, "status")[:5] == ["same"] * 5
    assert service.http.delete(f"/corpora/{job['corpus_id']}?cascade=true").status_code == 204


def test_stale_generated_label_can_be_reset(service, parent):
    model = read_zip(io.BytesIO(export_model(service, parent["id"])), EncoderRegistry(), max_mb=100)
    first, *rest = model.topics
    write_zip(replace(model, topics=[first.model_copy(update={"label": "former, words"}), *rest]), file := io.BytesIO())
    copy = import_model(service, file.getvalue())

    for label, expected in [(None, (first.label, False)), ("Mine", ("Mine", True)), (None, (first.label, False))]:
        edit_topic(service, copy, 0, label=label)
        assert (list_topics(service, copy)[0]["label"], list_topics(service, copy)[0]["edited"]) == expected
    assert service.http.delete(f"/models/{copy}").status_code == 204


def test_update_in_another_language_fails_job(service, parent):
    texts = [f"Der Zug ist heute wieder nicht gekommen, und wir haben {n} Stunden gewartet." for n in range(30)]
    job = service.wait_for_job(service.submit_training(texts, base_model=parent["id"]), status="failed")
    assert job["error"]["code"] == "language_mismatch"
    assert service.http.delete(f"/corpora/{job['corpus_id']}").status_code == 204


def test_invalid_merge_and_update_requests_change_nothing(service, parent, merged):
    model, body = parent["id"], {"documents": ["Some words"]}
    merges_path, retrain_path = f"/models/{model}/merges", f"/corpora/{parent['corpus_id']}/models"
    before = service.list_stored_keys(), service.get("/jobs", limit=1000)
    for path, params, json_body, status, code in [
        (merges_path, {}, {"groups": [[0, 5]]}, 422, "unknown_topic"),
        (merges_path, {}, {"groups": [[0, 1], [1, 2]]}, 422, "overlapping_groups"),
        (merges_path, {}, {"groups": [[0]]}, 422, "invalid_groups"),
        (merges_path, {}, {"groups": []}, 422, "invalid_groups"),
        (merges_path, {}, {"groups": [[0, 1, 2, 3, 4]]}, 422, "invalid_groups"),
        (merges_path, {}, {"groups": [[0, True]]}, 422, "invalid_request"),
        (merges_path, {}, {"groups": GROUPS, "name": "joined"}, 409, "name_taken"),
        ("/models/gone/merges", {}, {"groups": GROUPS}, 404, "unknown_model"),
        ("/corpora", {"base_model": "gone"}, body, 404, "unknown_model"),
        (retrain_path, {"base_model": "gone"}, None, 404, "unknown_model"),
        (retrain_path, {"base_model": model, "topics": 4}, None, 422, "invalid_option"),
        (retrain_path, {"base_model": model, "context": "full"}, None, 422, "invalid_option"),
        ("/corpora", {"base_model": model, "seed_topic": "oven"}, body, 422, "invalid_option"),
        ("/corpora", {"topics": 2, "seed_topic": ["a", "b", "c"]}, body, 422, "invalid_option"),
        ("/corpora", {"topics": 5, "granularity": "fine"}, body, 422, "invalid_option"),
        ("/corpora", {"base_model": model, "granularity": "fine"}, body, 422, "invalid_option"),
        ("/corpora", {"seed_topic": " ,"}, body, 422, "invalid_option"),
        ("/corpora", {"seed_topic": "oven", "method": "lda"}, body, 422, "invalid_option"),
    ]:
        assert_problem(service.http.post(path, params=params, json=json_body), status, code)
    assert (service.list_stored_keys(), service.get("/jobs", limit=1000)) == before


def test_novelty_is_equal_in_all_outputs(service, parent, tmp_path):
    model = parent["id"]
    novelty = get_column(service.infer(model, NEW_TEXTS), "novelty")
    assert min(novelty[-2:]) > 0.95 > np.median(novelty)
    job = wait_for_success(
        service, service.http.post(f"/documents/batches?model={model}", json={"documents": NEW_TEXTS})
    )
    outlier_count = sum(value > 0.95 for value in novelty)
    assert (job["result"]["fits_badly"], job["result"]["fits_badly_share"]) == (
        outlier_count,
        outlier_count / len(NEW_TEXTS),
    )
    rows = csv.DictReader(io.StringIO(service.http.get(job["result"]["url"]).text))
    (tmp_path / "model.zip").write_bytes(export_model(service, model))
    for values in (
        [float(row["novelty"]) for row in rows],
        get_column(list_documents(service, model, corpus=job["corpus_id"]), "novelty"),
        topicd.load(tmp_path / "model.zip").infer(NEW_TEXTS).novelty,
    ):
        np.testing.assert_allclose(values, novelty, atol=1e-4)
    assert service.http.delete(f"/corpora/{job['corpus_id']}").status_code == 204


def test_documents_sorted_by_novelty_are_paginated_in_descending_order(service, parent):
    model = parent["id"]
    first = service.get("/documents", model=model, sort="novelty", limit=150)
    by_novelty = first["items"] + list_documents(service, model, sort="novelty", after=first["next"])
    assert get_column(by_novelty, "novelty") == sorted(
        get_column(list_documents(service, model), "novelty"), reverse=True
    )
    assert len(set(get_column(by_novelty, "id"))) == 400


def test_alias_update_is_conditional_and_reversible_and_blocks_model_deletion(service, parent, merged):
    copy, model = import_model(service, export_model(service, "joined"), name="live"), parent["id"]
    assert_problem(set_alias(service, "live", model, **{"from": None}), 409, "name_moved", copy)
    assert_problem(set_alias(service, "live", "gone"), 404, "unknown_model")
    assert_problem(set_alias(service, copy, model), 422, "invalid_request")
    moved = set_alias(service, "live", model, **{"from": copy}).json()
    assert (moved["name"], moved["model_id"], moved["previous_model_id"]) == ("live", model, copy)
    assert service.get("/names")["items"] == [moved] == [set_alias(service, "live", model).json()]
    assert (service.get("/models/live")["names"], service.get(f"/models/{copy}")["name"]) == (["live"], None)
    assert_problem(set_alias(service, "live", copy, **{"from": "joined"}), 409, "name_moved")
    assert_problem(service.http.patch(f"/models/{copy}", json={"name": "live"}), 409, "name_taken")
    for path in (f"/models/{model}", f"/corpora/{parent['corpus_id']}?cascade=true"):
        assert_problem(service.http.delete(path), 409, "model_in_use", "live")

    assert set_alias(service, "live", copy).json()["previous_model_id"] == model
    assert set_alias(service, "spare", "live").json()["model_id"] == copy
    assert service.http.delete("/names/spare").status_code == 204
    assert service.http.delete("/models/live?force=true").status_code == 204
    assert_problem(service.http.delete("/names/live"), 404, "unknown_name")
    assert service.get("/names")["items"] == []


def test_inference_succeeds_while_alias_changes_and_old_models_are_deleted(service, parent, merged):
    text, sources = NEW_TEXTS[:1], [parent["id"], "joined"]
    variants = [(export_model(service, model), service.infer_thetas(model, text)[0]) for model in sources]
    theta_by_model = {import_model(service, content): theta for content, theta in variants * 6}
    first, *rest = theta_by_model
    set_alias(service, "moving", first).raise_for_status()
    stop, responses = threading.Event(), []

    def send_requests():
        while not stop.is_set():
            responses.append(service.http.get("/documents/infer", params={"model": "moving", "text": text}))

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(send_requests) for _ in range(4)]
        try:
            for number, model in enumerate(rest):
                previous = set_alias(service, "moving", model).json()["previous_model_id"]
                assert service.http.delete(f"/models/{previous}").status_code == 204
                if number % 3 == 0:  # The others are deleted while they may still be loading.
                    wait_until(lambda model=model: any(model in response.text for response in responses[-8:]), 20)
        finally:
            stop.set()
    for caller in callers:
        caller.result()
    for response in responses:
        assert response.status_code == 200, response.text
        assert response.json()["results"][0]["theta"] == pytest.approx(
            theta_by_model[response.json()["model_id"]], abs=1e-5
        )
    assert service.http.delete("/models/moving?force=true").status_code == 204
