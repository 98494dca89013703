import pytest

from tests.support.service import FAST_OPTIONS, assert_problem

pytestmark = pytest.mark.embedded_only

LEFT_HALF = "-1,-1,5000,-1,5000,10001,-1,10001"
WHOLE_MAP = "-1,-1,10001,-1,10001,10001,-1,10001"


@pytest.fixture(scope="module")
def records(corpus):
    texts = [*corpus.texts[:150], "qwertz"]
    return [{"id": f"t{n}", "text": text, "product": ["card", "loan", None][n % 3]} for n, text in enumerate(texts)]


@pytest.fixture(scope="module")
def job(service, records):
    return service.train(records, **FAST_OPTIONS)


def fetch_points(service, model, **query):
    """Return each document's x, y and topic by its id."""
    body = service.get("/document-map", model=model, ids=True, **query)
    return dict(zip(body["ids"], zip(body["x"], body["y"], body["topics"], strict=True), strict=True))


def fetch_region_ids(service, model, region, **query):
    page = service.get("/document-map/documents", model=model, region=region, limit=40, **query)
    rest = fetch_region_ids(service, model, region, **query | {"after": page["next"]}) if page["next"] else []
    return sorted([item["id"] for item in page["items"]] + rest)


def test_points_labels_and_groups_match_stored_documents(service, job):
    model = job["model_id"]
    body = service.get("/document-map", model=model, by="product", ids=True)
    products = [body["groups"]["values"][index] for index in body["groups"]["indices"]]
    assert dict(zip(body["ids"], zip(body["topics"], products, strict=True), strict=True)) == {
        item["id"]: (-1 if item["topic"] is None else item["topic"], item["metadata"]["product"])
        for item in service.get("/documents", model=model, limit=1000)["items"]
    }
    assert -1 in body["topics"] and set(body["corpus_ids"]) == {job["corpus_id"]}
    assert {(label["topic"], label["label"], label["documents"]) for label in body["labels"]} == {
        (topic["id"], topic["label"], topic["documents"]) for topic in service.get("/topics", model=model)["items"]
    }
    sample = service.get("/document-map", model=model, limit=10)
    assert (sample["total"], sample["x"], sample["ids"]) == (151, body["x"][:10], None)


def test_positions_do_not_depend_on_where_or_corpus(service, job, records):
    model = job["model_id"]
    points = fetch_points(service, model)
    assert len(set(points.values())) == len(records)
    expected = {record["id"]: points[record["id"]] for record in records[::3]}
    assert fetch_points(service, model, where="product:card") == expected
    assert fetch_points(service, model, where="product:unknown", by="product") == {}
    assert fetch_region_ids(service, model, LEFT_HALF) == sorted(key for key, (x, _, _) in points.items() if x < 5000)
    assert fetch_region_ids(service, model, WHOLE_MAP, where="product:card") == sorted(expected)

    accepted = service.http.post("/documents/batches", params={"model": model}, json={"documents": records[::3]})
    corpus_id = service.wait_for_job(accepted.json()["job_id"], status="succeeded")["corpus_id"]
    assert fetch_points(service, model, corpus=corpus_id) == expected
    both = service.get("/document-map", model=model, corpus=[corpus_id, job["corpus_id"]], by="corpus", ids=True)
    assert [both["groups"]["values"][index] for index in both["groups"]["indices"]] == both["corpus_ids"]


@pytest.mark.parametrize("region", ["1,2,3,4", "1,2,3,4,5,6,7", "1,2,3,4,5,nan", ",".join(["1"] * 402)])
def test_invalid_region_is_rejected(service, job, region):
    response = service.http.get("/document-map/documents", params={"model": job["model_id"], "region": region})
    assert_problem(response, 422, "invalid_option", "region")


def test_map_follows_corrections_hidden_topics_and_erasures(service, job):
    """Modifies the module's model, so it is the last test."""
    model, query = job["model_id"], {"model": job["model_id"]}
    points = fetch_points(service, model)
    x, y, topic = points["t0"]
    service.http.put("/documents/t0/topics", params=query, json={"topics": []}).raise_for_status()
    points["t0"] = x, y, -1
    service.http.patch(f"/topics/{topic}", params=query, json={"hidden": True}).raise_for_status()
    visible = {key: point for key, point in points.items() if point[2] != topic}
    assert fetch_points(service, model) == visible
    assert fetch_points(service, model, include_hidden=True) == points
    assert service.get("/document-map", model=model)["hidden"] == len(points) - len(visible) > 0

    service.http.delete("/documents/t0", params=query).raise_for_status()
    expected_ids = sorted(visible.keys() - {"t0"})
    assert sorted(fetch_points(service, model)) == fetch_region_ids(service, model, WHOLE_MAP) == expected_ids
