import json

from prometheus_client.parser import text_string_to_metric_families

from tests.support.service import wait_until


def read_metrics(service):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_metrics_count_requests_jobs_and_workers(service, model_id):
    key = ("topicd_requests_total", "GET", "/models/{model_id}", "404")
    before = read_metrics(service).get(key, 0)
    service.http.get("/models/none")
    wait_until(lambda: read_metrics(service).get(key) == before + 1)
    samples = read_metrics(service)
    assert samples["topicd_workers",] == service.get("/ready")["workers"] == 1
    assert samples["topicd_jobs", "succeeded"] >= 1 and samples["topicd_job_stage_seconds", "topics"] > 0


def test_log_links_request_id_to_job_id(service):
    response = service.http.post("/corpora", json=["too little"] * 10, headers={"x-request-id": "trace-1"})
    assert response.headers["x-request-id"] == "trace-1"
    job_id = service.wait_for_job(response.json()["job_id"], status="failed")["id"]
    lines = [json.loads(line) for line in service.log.splitlines()]
    assert [line["job_id"] for line in lines if line.get("request_id") == "trace-1" and "job_id" in line] == [job_id]
    assert any(line.get("job_id") == job_id and line["logger"].startswith("topicd.worker") for line in lines)
    assert len(service.http.get("/health", headers={"x-request-id": "two words"}).headers["x-request-id"]) == 16
