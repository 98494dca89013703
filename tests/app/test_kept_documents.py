"""Updates with `keep_documents`, and trainings that are refused for having too few documents."""

import csv
import io

import pytest

from tests.support.service import FAST_OPTIONS, assert_problem

UPDATE_OPTIONS = {"steps": 60, "vector_epochs": 1, "keep_documents": True}


def list_ids(service, model_id, **params):
    return [item["id"] for item in service.get("/documents", model=model_id, limit=1000, **params)["items"]]


def test_update_keeps_documents_corrections_and_erasure(service, corpus):
    january = [{"text": text, "day": "15/01/2024", "shop": "a"} for text in corpus.texts[:100]]
    march = [{"body": text, "Day": "01/03/2024"} for text in corpus.texts[100:140]]
    base = service.train(january, **FAST_OPTIONS)
    accepted = service.http.post("/documents/batches", params={"model": base["model_id"]}, json=march).json()
    batch = service.wait_for_job(accepted["job_id"], status="succeeded")
    for job, document_id in ((base, "1"), (batch, "2")):
        params = {"model": base["model_id"], "corpus": job["corpus_id"]}
        body = {"corrections": [{"id": document_id, "topics": [4]}]}
        service.http.post("/documents/corrections", params=params, json=body).raise_for_status()

    params = UPDATE_OPTIONS | {"base_model": base["model_id"]}
    accepted = service.http.post(f"/corpora/{batch['corpus_id']}/models", params=params).json()
    update = service.wait_for_job(accepted["job_id"], status="succeeded")
    model_id, combined_path = update["model_id"], f"/corpora/{update['corpus_id']}"
    expected_ids = [*map(str, range(1, 101)), *(f"2:{number}" for number in range(1, 41))]
    assert list_ids(service, model_id) == expected_ids
    assert service.get(f"/models/{model_id}")["metrics"]["learned_from"] == 140
    assert list_ids(service, model_id, corrected=True) == ["1", "2:2"]
    # March's dates are ambiguous alone, and take January's order.
    trends = service.get("/topics/trends", model=model_id, by="day", period="month")
    assert [item["documents"] for item in trends["items"] if item["documents"]] == [100, 40]
    export = service.http.get(f"/models/{model_id}/exports/documents.csv").content.decode("utf-8-sig")
    assert [(row["id"], row["text"]) for row in csv.DictReader(io.StringIO(export))] == [
        *zip(expected_ids, corpus.texts, strict=False)
    ]

    # The first and the second part both have the record numbers 1 to 4.
    erased = service.http.delete(f"/corpora/{base['corpus_id']}/documents", params={"id": "1"}).json()
    assert (erased["erased"], erased["models"]) == (1, [base["model_id"], model_id])
    service.http.delete(f"/corpora/{batch['corpus_id']}/documents", params={"id": "3"}).raise_for_status()
    service.http.delete(f"{combined_path}/documents", params={"id": ["4", "2:2"]}).raise_for_status()
    assert set(expected_ids) - set(list_ids(service, model_id)) == {"1", "4", "2:2", "2:3"}
    assert list_ids(service, model_id, corrected=True) == []
    assert list_ids(service, base["model_id"])[:3] == ["2", "3", "5"]
    assert list_ids(service, base["model_id"], corpus=batch["corpus_id"])[:3] == ["1", "4", "5"]

    # A direct upload is stored only in the combined corpus, whose parts outlive the corpora between them.
    prefixes = service.list_stored_prefixes("corpora/")
    job_id = service.submit_training(march[:10], base_model=model_id, **UPDATE_OPTIONS)
    latest = service.wait_for_job(job_id, status="succeeded")
    assert service.list_stored_prefixes("corpora/") - prefixes == {f"corpora/{latest['corpus_id']}"}
    service.http.delete(combined_path, params={"cascade": True}).raise_for_status()
    service.http.delete(f"/corpora/{batch['corpus_id']}/documents", params={"id": "1"}).raise_for_status()
    assert list_ids(service, latest["model_id"], id=["2", "2:1", "2:4", "3:1"]) == ["2", "2:4", "3:1"]
    for job in (base, batch, latest):
        service.http.delete(f"/corpora/{job['corpus_id']}", params={"cascade": True}).raise_for_status()


@pytest.mark.parametrize(
    ("document_count", "options", "code"),
    [
        (9, {}, "corpus_too_small"),
        (9, {"base_model": "shared", "keep_documents": True}, "corpus_too_small"),
        (18, {"where": "shop:0"}, "corpus_too_small"),
        (12, {"topics": 13}, "too_many_topics"),
        (24, {"topics": 13, "where": "shop:0"}, "too_many_topics"),
        (12, {"keep_documents": True}, "invalid_option"),
        (24, {"base_model": "shared", "keep_documents": True, "where": "shop:0"}, "invalid_option"),
    ],
)
def test_invalid_training_is_refused_before_queuing(service, model_id, corpus, document_count, options, code):
    records = [{"text": text, "shop": str(index % 2)} for index, text in enumerate(corpus.texts[:document_count])]
    prefixes = service.list_stored_prefixes("corpora/")
    assert_problem(service.http.post("/corpora", params=options, json=records), 422, code)
    assert service.list_stored_prefixes("corpora/") <= prefixes
