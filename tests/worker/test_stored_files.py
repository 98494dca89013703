"""The running service's handling of storage that is corrupt, too new, or owned by another database."""

import json

import pytest

from tests.support.service import FAST_OPTIONS, assert_problem, run_topicd


@pytest.mark.parametrize(
    ("name", "corrupt", "code"),
    [
        ("manifest.json", lambda old: json.dumps(json.loads(old) | {"format_version": 99}).encode(), "model_too_new"),
        ("weights.safetensors", lambda old: old[:-1], "model_damaged"),
    ],
)
def test_newer_or_corrupt_model_returns_503_until_restored(service, corpus, name, corrupt, code):
    job = service.train(corpus.texts, **FAST_OPTIONS)
    key = f"models/{job['id']}-1/{name}"
    original = service.read_stored_file(key)
    service.store.put(key, corrupt(original))
    assert_problem(service.http.get("/topics", params={"model": job["model_id"]}), 503, code)
    service.store.put(key, original)
    assert len(service.get("/topics", model=job["model_id"])["items"]) == 5


def test_worker_rejects_empty_database_with_used_storage(service, model_id, tmp_path):
    settings = service.settings | {"TOPICD_DATABASE_URL": f"sqlite:///{tmp_path}/empty.db"}
    initial_keys = service.list_stored_keys()
    status, output = run_topicd(service.directory, "migrate", **settings)
    assert status == 0, output
    status, output = run_topicd(service.directory, "worker", **settings)
    assert status == 1 and "another database" in output and "Traceback" not in output
    assert service.list_stored_keys() >= initial_keys
