import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select
from sqlalchemy.orm import Session

from tests.app.test_erasure import find_secrets
from tests.support.service import FAST_OPTIONS
from topicd.core.db.engine import acquire_deletion_lock, create_database_engine
from topicd.core.settings import Settings

ERASURE_INTERVAL_SECONDS = 0.3


@pytest.fixture(scope="module")
def training_job(service, corpus):
    job = service.train([{"id": f"zq{n:03}qz", "text": text} for n, text in enumerate(corpus.texts)], **FAST_OPTIONS)
    yield job
    service.http.delete(f"/corpora/{job['corpus_id']}?cascade=true").raise_for_status()


def erase_record(service, job, record_id):
    return service.http.delete(f"/corpora/{job['corpus_id']}/documents", params={"id": record_id})


def test_queued_erasures_do_not_block_other_requests(service, training_job):
    engine = create_database_engine(
        Settings(data_dir=service.directory / "data", database_url=service.settings.get("TOPICD_DATABASE_URL"))
    )
    with ThreadPoolExecutor(60) as pool:
        with Session(engine) as session:
            acquire_deletion_lock(session)  # No erasure can finish until this block ends.
            responses = [pool.submit(erase_record, service, training_job, f"zq{n:03}qz") for n in range(340, 400)]
            for _ in range(10):
                assert service.get("/ready")["status"] == "ok"
                assert service.get(f"/corpora/{training_job['corpus_id']}")["documents"] == 400
                session.execute(select(1))
                time.sleep(0.05)
            assert not any(response.done() for response in responses)
        assert [response.result().json()["erased"] for response in responses] == [1] * 60
    engine.dispose()


def test_job_finishes_under_repeated_erasures_without_erased_documents(service, training_job):
    unused_ids, erased_ids = (f"zq{n:03}qz" for n in range(300)), []
    corpus_path = f"/corpora/{training_job['corpus_id']}"
    job_id = service.http.post(f"{corpus_path}/models", params=FAST_OPTIONS | {"steps": 500}).json()["job_id"]
    service.wait_for_job(job_id, status="running")
    while (job := service.get(f"/jobs/{job_id}"))["status"] in ("queued", "running"):
        erased_ids.append(next(unused_ids))
        assert erase_record(service, training_job, erased_ids[-1]).json()["erased"] == 1
        time.sleep(ERASURE_INTERVAL_SECONDS)

    assert (job["status"], job["attempt"]) == ("succeeded", 2), job
    assert find_secrets(service, erased_ids) == set()
    model = service.get(f"/models/{job['model_id']}")
    assert [warning["code"] for warning in model["warnings"]].count("trained_on_erased_documents") == 1
    assert "repeats" not in model["set_aside"]
    sizes = [topic["documents"] for topic in service.get("/topics", model=model["id"])["items"]]
    assert sum(sizes) == model["documents"] == service.get(corpus_path)["documents"]
    assert sizes == model["metrics"]["topic_sizes"]
