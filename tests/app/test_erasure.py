import io
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support.service import FAST_OPTIONS, assert_problem
from topicd.core.storage.embeddings_file import get_embeddings_key

SECRET_RECORD = {"text": "zqtextsecret", "id": "zqidsecret", "customer": "zqcustomersecret", "stars": "zqstarssecret"}
AMBIGUOUS_DATE = "07/08/1987"


def iter_stored_data(service):
    """Yield (name, bytes) for each file, each Parquet file's decoded values, and each database table."""
    for key in service.list_stored_keys():
        yield key, (content := service.read_stored_file(key))
        if key.endswith(".parquet"):
            yield key, repr(pq.read_table(io.BytesIO(content)).to_pydict()).encode()
    for table in ("corpora", "jobs", "models", "scorings", "discards"):
        yield table, repr(service.execute_sql(f"SELECT * FROM {table}")).encode()
    for path in Path(service.directory, "data").glob("*.db*"):
        yield path.name, path.read_bytes()


def find_secrets(service, secrets):
    return {(secret, name) for name, data in iter_stored_data(service) for secret in secrets if secret.encode() in data}


def run_job(service, path, **params):
    return service.wait_for_job(service.http.post(path, params=params).json()["job_id"], status="succeeded")


@pytest.fixture
def records(corpus):
    return [
        {"id": f"t/{n}", "text": text, "customer": "ab"[n % 2], "stars": str(n % 5), "day": "01/02/2024"}
        for n, text in enumerate(corpus.texts)
    ]


def test_erasure_removes_documents_from_all_storage(service, records):
    secret_record = {
        **SECRET_RECORD,
        "text": f"{records[0]['text']} {SECRET_RECORD['text']} " * 6,
        "day": AMBIGUOUS_DATE,
    }
    where = ["customer:a", f"customer:{SECRET_RECORD['customer']}"]
    other_scores = service.list_stored_keys("scores")  # The service is shared.
    job = service.train([secret_record, *records, {"id": "blank", "text": ""}], **FAST_OPTIONS, where=where)
    model, corpus_id = job["model_id"], job["corpus_id"]
    path, secrets = f"/corpora/{corpus_id}", [*SECRET_RECORD.values(), AMBIGUOUS_DATE]
    other_slice_job = run_job(service, f"{path}/models", **FAST_OPTIONS, where="customer:b")
    batch = run_job(service, "/documents/batches", model=model, corpus=corpus_id)
    assert {secret for secret, name in find_secrets(service, secrets) if name == "jobs"} == {
        SECRET_RECORD["customer"],
        SECRET_RECORD["stars"],
        AMBIGUOUS_DATE,
    }
    thetas = service.infer_thetas(model, [records[0]["text"]])

    ids = [SECRET_RECORD["id"], "blank", "nobody"]
    expected = {"corpus_id": corpus_id, "erased": 2, "not_found": ["nobody"], "models": [model], "documents": 400}
    keys = service.list_stored_keys()
    dry_run = service.http.delete(f"{path}/documents", params={"id": ids, "dry_run": True})
    assert (dry_run.json(), service.list_stored_keys()) == (expected | {"dry_run": True}, keys)
    assert service.http.post(f"{path}/erasures", json={"ids": ids}).json() == expected | {"dry_run": False}

    assert find_secrets(service, secrets) == set()
    embeddings_keys = {get_embeddings_key(f"models/{each['id']}-1") for each in (job, other_slice_job)}
    assert embeddings_keys <= set(keys)
    assert embeddings_keys.isdisjoint(service.list_stored_keys())
    assert (service.get(path)["documents"], service.get(path)["skipped"]) == (400, 0)
    assert service.get(f"/models/{model}")["slice"]["where"] == ["customer:a", "(erased)"]
    assert service.get(f"/models/{model}")["documents"] == 200
    sizes = [topic["documents"] for topic in service.get("/topics", model=model)["items"]]
    assert sum(sizes) == 200 and service.get(f"/models/{model}")["metrics"]["topic_sizes"] == sizes
    assert service.infer_thetas(model, [records[0]["text"]]) == thetas
    [(prefix,)] = service.execute_sql("SELECT prefix FROM scorings WHERE job_id = :id", id=batch["id"])
    remaining = pq.read_table(io.BytesIO(service.read_stored_file(f"{prefix}/theta.parquet")))
    assert remaining["id"].to_pylist() == [record["id"] for record in records]

    assert service.get("/documents/t/2", model=model)["text"] == records[2]["text"]
    assert service.http.delete("/documents/t/2", params={"model": model}).json()["erased"] == 1
    assert_problem(service.http.get("/documents/t/2", params={"model": model}), 404, "unknown_document")
    assert_problem(service.http.delete("/documents/t/2", params={"model": model}), 404, "unknown_document")
    assert_problem(service.http.delete(f"{path}/documents?where=day:2024"), 422, "ambiguous_column", "date_order")

    final_erasure = service.http.delete(f"{path}/documents", params={"where": "stars:0..4"}).json()
    assert (final_erasure["erased"], final_erasure["documents"], len(final_erasure["models"])) == (399, 0, 2)
    assert_problem(service.http.post(f"{path}/models"), 409, "no_documents")
    assert service.get("/documents", model=model)["items"] == []
    assert service.get("/topics/0/documents", model=model)["items"] == []
    assert service.get("/documents/search", model=model, q="rocket")["items"] == []
    assert service.get("/topics/trends", model=model, by="customer")["items"] == []
    assert len(service.http.get(f"/jobs/{batch['id']}/result").text.splitlines()) == 1
    for name in ("documents.xlsx", "documents.parquet", "doc-topics.csv", "model.zip"):
        assert service.http.get(f"/models/{model}/exports/{name}").status_code == 200
    assert service.infer_thetas(model, [records[0]["text"]]) == thetas
    assert service.http.delete(f"{path}?cascade=true").status_code == 204
    assert not (service.list_stored_keys("scores") - other_scores) | service.list_stored_keys(f"models/{job['id']}")


def test_corpus_deletion_redacts_its_jobs(service, records):
    where = f"customer:{SECRET_RECORD['customer']}"
    duplicates = [SECRET_RECORD | {"id": f"copy-{index}"} for index in range(10)]
    job = service.wait_for_job(service.submit_training([*duplicates, *records], where=where), status="failed")
    assert (SECRET_RECORD["stars"], "jobs") in find_secrets(service, SECRET_RECORD.values())
    assert service.http.delete(f"/corpora/{job['corpus_id']}").status_code == 204
    assert find_secrets(service, SECRET_RECORD.values()) == set()


def test_erasure_without_ids_or_filter_is_rejected(service, model_id):
    path = f"/corpora/{service.get(f'/models/{model_id}')['corpus_id']}"
    assert_problem(service.http.delete(f"{path}/documents"), 422, "invalid_request")
    no_ids = service.http.post(f"{path}/erasures", json={"ids": [], "where": ["customer:a"]})
    assert_problem(no_ids, 422, "invalid_request", "ids is empty")
