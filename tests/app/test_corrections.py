import csv
import io
from concurrent.futures import ThreadPoolExecutor

import pytest

TOPIC_COUNT = 5


class CorrectableModel:
    """A model of the shared service, with helpers for its corrections."""

    def __init__(self, service, model_id, **params):
        self.service, self.id, self.params = service, model_id, {"model": model_id, **params}

    def get(self, path, **params):
        return self.service.get(path, **self.params, **params)

    def send(self, method, path, status=200, **request):
        response = self.service.http.request(method, path, params=self.params, **request)
        assert response.status_code == status, response.text
        return response.json()

    def correct(self, document_id, topics, status=200):
        return self.send("PUT", f"/documents/{document_id}/topics", status, json={"topics": topics})

    def correct_many(self, topics_by_id, status=200):
        items = [{"id": document_id, "topics": topics} for document_id, topics in topics_by_id.items()]
        return self.send("POST", "/documents/corrections", status, json={"corrections": items})

    def upload(self, filename, content, status=200):
        return self.send("POST", "/documents/corrections/uploads", status, files={"file": (filename, content)})

    def list_ids(self, **params):
        return [document["id"] for document in self.get("/documents", limit=1000, **params)["items"]]

    def list_corrections(self):
        items = self.get("/documents", corrected=True, limit=1000)["items"]
        return {document["id"]: [tag["topic"] for tag in document["topics"]] for document in items}

    def export_rows(self, filename, **params):
        response = self.service.http.get(f"/models/{self.id}/exports/{filename}", params=params)
        assert response.status_code == 200, response.text
        return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))

    def run_job(self, path, **request):
        response = self.service.http.post(path, **request)
        assert response.status_code == 202, response.text
        return self.service.wait_for_job(response.json()["job_id"], status="succeeded")

    def merge(self, *groups):
        job = self.run_job(f"/models/{self.id}/merges", json={"groups": groups})
        return CorrectableModel(self.service, job["model_id"])


@pytest.fixture(scope="module")
def trained_model(service, corpus):
    documents = [{"id": f"d/{index}", "text": text, "shop": "ab"[index % 2]} for index, text in enumerate(corpus.texts)]
    documents[299]["id"] = "d/298/topics"
    job = service.train(documents[:300], topics=TOPIC_COUNT)
    yield CorrectableModel(service, job["model_id"])
    service.http.delete(f"/corpora/{job['corpus_id']}", params={"cascade": True})


@pytest.fixture
def model(trained_model):
    """`trained_model`, without corrections."""
    trained_model.correct_many(dict.fromkeys(trained_model.list_corrections()))
    return trained_model


def test_correction_replaces_topics_but_not_theta_until_it_is_deleted(model):
    before = model.get("/documents/d/0")
    other = (before["topic"] + 1) % TOPIC_COUNT
    after = model.correct("d/0", [other, before["topic"], other])
    assert [(tag["topic"], tag["score"]) for tag in after["topics"]] == [(other, 1), (before["topic"], 1)]
    assert [tag["spans"] for tag in after["topics"]] == [[[0, len(before["text"])]], before["topics"][0]["spans"]]
    assert (after["topic"], after["corrected"], before["corrected"]) == (other, True, False)
    assert (after["theta"], after["predicted"]) == (before["theta"], before["topics"])
    assert model.get("/documents/d/0") == after
    assert model.send("DELETE", "/documents/d/0/topics") == before == model.get("/documents/d/0")


def test_lists_counts_trends_and_exports_agree_on_corrections(model):
    model.get("/topics/trends", by="shop")  # Fills the caches that the corrections must invalidate.
    first, second, third = model.list_ids(topic=0)[:3]
    model.correct_many({first: [1, 2], second: [], third: [0]})
    documents = model.get("/documents", limit=1000)["items"]
    topics, rows = model.get("/topics"), model.export_rows("documents.csv")
    assert [row["id"] for row in rows if row["corrected"].lower() == "true"] == [first, second, third]
    assert model.list_corrections() == {first: [1, 2], second: [], third: [0]}
    assert model.get("/documents", corrected=False)["total"] == len(documents) - 3
    assert [row["topics"] for row in rows] == ["; ".join(tag["label"] for tag in each["topics"]) for each in documents]
    assert [row["label"] for row in rows] == [each["label"] or "" for each in documents]
    assert topics["without_topic"] == len(outliers := model.list_ids(topic="none")) and second in outliers
    groups = model.get("/topics/trends", by="shop")["items"]
    for topic, exported in zip(topics["items"], model.export_rows("topics.csv"), strict=False):
        topic_id = topic["id"]
        expected = [each["id"] for each in documents if each["topic"] == topic_id]
        listed = model.get(f"/topics/{topic_id}/documents", limit=1000)["items"]
        weights = [each["theta"][topic_id] for each in listed]
        assert {each["id"] for each in listed} == set(expected) and weights == sorted(weights, reverse=True)
        assert [row["id"] for row in model.export_rows("documents.csv", topic=topic_id)] == expected
        assert topic["documents"] == int(exported["documents"]) == len(expected)
        assert sum(group["counts"][topic_id] for group in groups) == len(expected)
        assert topic["mentions"] == sum(tag["topic"] == topic_id for each in documents for tag in each["topics"])
        thetas = [each["theta"][topic_id] for each in documents if each["topics"]]
        assert topic["share"] == pytest.approx(sum(thetas) / len(thetas), abs=1e-5)
    hits = model.get("/documents/search", q=model.get(f"/documents/{first}")["text"], topic=2, match="any")["items"]
    assert (hits[0]["id"], hits[0]["corrected"]) == (first, True)


def test_corrections_apply_to_a_training_slice_but_not_to_the_model_archive(model):
    url = f"/models/{model.id}/exports/model.zip"
    archive = model.service.http.get(url).content
    model.correct_many({document_id: [1] for document_id in model.list_ids(topic=0)})
    assert model.service.http.get(url).content == archive
    corpus_id = model.service.get(f"/models/{model.id}")["corpus_id"]
    response = model.service.http.post(f"/corpora/{corpus_id}/models", params={"model": model.id, "topic": 0})
    assert response.json()["code"] == "empty_slice"


def test_path_that_could_also_erase_a_document_is_refused(model):
    assert model.send("DELETE", "/documents/d/298/topics", 422)["code"] == "ambiguous_id"


def test_invalid_bulk_request_stores_nothing(model):
    assert model.correct_many({"d/1": [0], "missing": [0]}, 404)["code"] == "unknown_document"
    for topic in (TOPIC_COUNT, -1, "no such label"):
        assert model.correct_many({"d/1": [0], "d/2": [topic]}, 422)["code"] == "unknown_topic"
    assert model.list_corrections() == {}
    topics = model.get("/topics")["items"]
    result = model.correct_many({"d/1": [f" {topics[3]['label'].upper()} ", topics[1]["key"]], "d/2": None})
    assert (result["corrected"], result["removed"], result["total"]) == (1, 0, 1)
    assert model.list_corrections() == {"d/1": [3, 1]}


@pytest.mark.parametrize(
    ("filename", "template"),
    [
        ("a.csv", "id,category\nd/1, {0} ; 2\nd/2,\nd/3,No topic\nd/4,4\n"),
        (
            "a.json",
            '[{{"id": "d/1", "label": "{0};2"}}, {{"id": "d/3", "label": "none"}}, {{"id": "d/4", "label": 4}}]',
        ),
    ],
)
def test_file_of_ids_and_labels_is_stored_without_its_blank_rows(model, filename, template):
    content = template.format(model.get("/topics/3")["label"].upper())
    assert model.upload(filename, content)["corrected"] == 3
    assert model.list_corrections() == {"d/1": [3, 2], "d/3": [], "d/4": [4]}


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("id,label\nd/1,0\nd/1,1\n", "duplicate_id"),
        ("id,label\nd/1,0\nd/2,Unknown label\n", "unknown_topic"),
        ("id,first,second\nd/1,0,1\n", "unknown_column"),
        ("ticket,label\nd/1,0\n", "unknown_column"),
    ],
)
def test_invalid_file_stores_nothing(model, content, code):
    assert (model.upload("a.csv", content, 422)["code"], model.list_corrections()) == (code, {})


def test_only_edited_rows_of_an_export_are_stored(model):
    model.send("PATCH", "/topics/1", json={"label": "=Formula; with a separator"})
    rows, ids = model.export_rows("documents.csv"), model.list_ids(topic=0)
    by_id = {row["id"]: row for row in rows}

    def upload_rows(status=200):
        writer = csv.DictWriter(file := io.StringIO(), rows[0])
        writer.writeheader()
        writer.writerows(rows)
        return model.upload("documents.csv", file.getvalue(), status)

    model.correct(ids[0], [4])  # After the export, so its unedited row must not revert this.
    by_id[ids[1]]["label"], by_id[ids[2]]["topic"], by_id[ids[3]]["topics"] = "=formula; with a separator", "2", ""
    by_id[ids[4]]["topics"] = f"{by_id[ids[4]]['label']}; 3"
    assert upload_rows()["corrected"] == 4
    assert model.list_corrections() == dict(zip(ids, [[4], [1], [2], [], [0, 3]], strict=False))
    by_id[ids[5]] |= {"topic": "2", "theta_0": "0"}
    assert upload_rows(422)["code"] == "other_model"
    workbook = model.service.http.get(f"/models/{model.id}/exports/documents.xlsx").content
    assert model.upload("documents.xlsx", workbook)["corrected"] == 0


def test_concurrent_corrections_are_all_stored(model):
    expected = {f"d/{index}": [index % TOPIC_COUNT] for index in range(24)}
    with ThreadPoolExecutor(8) as executor:
        list(executor.map(model.correct, expected, expected.values()))
    assert model.list_corrections() == expected


def test_review_pages_list_each_document_once_while_it_is_corrected(model):
    model.correct(last := model.list_ids(sort="uncertainty")[0], [0])
    expected, actual, cursor = model.list_ids(sort="uncertainty"), [], {}
    assert expected[-1] == last
    while cursor.get("after", True):
        page = model.get("/documents", sort="uncertainty", limit=70, **cursor)
        actual += [document["id"] for document in page["items"]]
        model.correct_many({document["id"]: [1] for document in page["items"][::2]})
        cursor = {"after": page["next"]}
    assert actual == expected


def test_merge_inherits_corrections_by_topic_key(model):
    model.correct_many({"d/0": [4], "d/1": [3, 1, 0], "d/2": []})
    merged = model.merge([1, 3])
    assert merged.list_corrections() == {"d/0": [3], "d/1": [1, 0], "d/2": []}
    merged.correct("d/3", [0])
    assert "d/3" not in model.list_corrections()
    assert model.service.http.delete(f"/models/{merged.id}").status_code == 204
    assert model.service.execute_sql("SELECT id FROM corrections WHERE model_id = :id", id=merged.id) == []


def test_refit_learns_corrections_of_every_corpus_and_erasure_removes_them(model, corpus):
    service, path = model.service, f"/models/{model.id}/refits"
    assert service.http.post(path).json()["code"] == "no_corrections"
    documents = [{"id": f"new{index}", "text": text} for index, text in enumerate(corpus.texts[300:310])]
    corpus_id = model.run_job("/documents/batches", params=model.params, json={"documents": documents})["corpus_id"]
    CorrectableModel(service, model.id, corpus=corpus_id).correct_many({"new0": [2], "new1": [3]})
    expected = {document_id: [1] for document_id in model.list_ids(topic=0)[::2]}
    model.correct_many(expected)
    model.send("PATCH", "/topics/2", json={"label": "Edited label"})
    job = model.run_job(path, json={"name": "refitted"})
    refitted, result = CorrectableModel(service, job["model_id"]), job["result"]
    old_topics, new_topics = (each.get("/topics")["items"] for each in (model, refitted))
    assert [(each["key"], each["label"]) for each in new_topics] == [
        (each["key"], each["label"]) for each in old_topics
    ]
    assert refitted.list_corrections() == expected
    assert result["corrections"] == len(expected) + 2
    assert result["corrections_predicted"] > result["corrections_predicted_before"]
    old_tags, new_tags = (
        [[tag["topic"] for tag in each["predicted"][:1]] for each in version.get("/documents", limit=1000)["items"]]
        for version in (model, refitted)
    )
    assert result["changed_documents"] == sum(old != new for old, new in zip(old_tags, new_tags, strict=True))

    model.run_job("/documents/batches", params={"model": refitted.id, "corpus": corpus_id})
    batch = CorrectableModel(service, refitted.id, corpus=corpus_id)
    assert batch.list_corrections() == {"new0": [2], "new1": [3]}
    count_query = "SELECT count(*) FROM corrections WHERE corpus_id = :id"
    batch.send("DELETE", "/documents/new0")
    assert (batch.list_corrections(), service.execute_sql(count_query, id=corpus_id)) == ({"new1": [3]}, [(2,)])
    assert service.http.delete(f"/corpora/{corpus_id}").status_code == 204
    assert service.execute_sql(count_query, id=corpus_id) == [(0,)]
