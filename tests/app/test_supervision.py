import csv
import io
import json

import pytest

from tests.support.service import FAST_OPTIONS, assert_problem

NAMES = ["Space", "Cooking", "Football", "Banking", "Health"]


@pytest.fixture(scope="module")
def records(corpus):
    return [
        {"text": text, "team": NAMES[label], "ticket": f"T{index}", "source": "web", "empty": None}
        for index, (text, label) in enumerate(zip(corpus.texts, corpus.labels, strict=True))
    ]


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ({"label_column": "queue"}, "unknown_column", "team"),
        ({"label_column": "text"}, "invalid_option", "text column"),
        ({"label_column": "ticket"}, "invalid_labels", "unique"),
        ({"label_column": "source"}, "invalid_labels", "single label"),
        ({"label_column": "empty"}, "invalid_labels", "blank"),
        ({"label_column": "team", "where": "team:Space"}, "invalid_labels", "single label"),
        ({"label_column": "team", "topics": 3}, "invalid_option", "5 labels"),
        ({"label_separator": ";"}, "invalid_option", "needs label_column"),
        ({"codebook": '["a"]'}, "invalid_option", "2 topics"),
        ({"codebook": '["a", "A "]'}, "invalid_codebook", "repeats"),
        ({"codebook": "codes.csv"}, "invalid_codebook", "not valid JSON"),
    ],
)
def test_invalid_supervision_is_rejected_before_queuing(service, records, options, code, cause):
    corpus_count = len(service.list_stored_prefixes("corpora"))
    response = service.http.post("/corpora", data=options, files={"file": ("a.json", json.dumps(records))})
    assert_problem(response, 422, code, cause)
    assert len(service.list_stored_prefixes("corpora")) <= corpus_count


def test_codebook_is_accepted_in_each_form(service, records, model_id):
    codebook = [{"label": "Space", "examples": ["A private remark"]}, {"label": "Cooking"}]
    table = ("codes.csv", "Code,Example\nSpace,A private remark\nCooking,\n")
    upload, stored = (
        ("a.json", json.dumps(records)),
        f"/corpora/{service.get(f'/models/{model_id}')['corpus_id']}/models",
    )
    expected = service.http.post("/codebooks/preview", files={"file": table}).json()["items"]
    assert expected[0]["examples"] == ["A private remark"]
    for path, request in [
        ("/corpora", {"json": {"documents": records, "codebook": codebook}}),
        ("/corpora", {"files": {"file": upload}, "data": {"codebook": json.dumps(codebook)}}),
        ("/corpora", {"files": {"file": upload, "codebook": table}}),
        (stored, {"json": {"codebook": codebook}}),
        (stored, {"data": {"codebook": json.dumps(codebook)}}),
        (stored, {"files": {"codebook": table}}),
    ]:
        # This conflict shows that the codebook was read, without training a model.
        response = service.http.post(path, params={"seed_topic": "a"}, **request)
        assert_problem(response, 422, "invalid_option", "codebook and seed_topic")
    job_id = service.http.post(stored, json={"codebook": codebook}).json()["job_id"]
    assert service.get(f"/jobs/{job_id}")["options"]["codebook"] == expected
    job = service.http.post(f"/jobs/{job_id}/cancel").json()
    assert [entry["examples"] for entry in job["options"]["codebook"]] == [[], []]
    response = service.http.post(
        "/corpora", json={"documents": records, "codebook": codebook}, params={"codebook": "[]"}
    )
    assert_problem(response, 422, "invalid_option", "twice")


def test_parents_group_topics_and_count_each_document_once(service, corpus):
    pairs = [f"{first}. {second}." for first, second in zip(corpus.texts[:100], corpus.texts[1:], strict=False)]
    model = service.train([*corpus.texts, *pairs], **FAST_OPTIONS)["model_id"]
    for topic, parent in enumerate(["Work", "Home", "work", "Work", "Home"]):
        service.http.patch(f"/topics/{topic}", params={"model": model}, json={"parent": parent})
    assert service.http.patch("/topics/4", params={"model": model}, json={"parent": None}).json()["parent"] is None
    documents = service.get("/documents", model=model, limit=1000)["items"]
    tags = [[tag["topic"] for tag in document["topics"]] for document in documents]
    page = service.get("/topics", model=model)
    work, home = page["parents"]
    assert (work["label"], work["topics"], home["topics"]) == ("Work", [0, 2, 3], [1])
    assert work["documents"] == sum(bool({0, 2, 3} & set(topics[:1])) for topics in tags)
    assert work["mentions"] == sum(bool({0, 2, 3} & set(topics)) for topics in tags)
    assert work["mentions"] < sum(page["items"][topic]["mentions"] for topic in work["topics"])
    for match, count in (("first", "documents"), ("any", "mentions")):
        assert service.get("/documents", model=model, parent="WORK", match=match)["total"] == work[count]
    assert_problem(
        service.http.get("/documents", params={"model": model, "parent": "x"}), 404, "unknown_parent", "Home"
    )

    nodes = service.get("/topics/tree", model=model)["items"]
    assert [(node["label"], sorted(node["topics"])) for node in nodes if node["is_parent"]] == [("Work", [0, 2, 3])]
    assert [node["id"] for node in nodes] == [*range(9)]
    assert nodes == sorted(nodes, key=lambda node: -node["similarity"])
    assert all(child < node["id"] for node in nodes for child in node["children"])

    def read_export(name):
        return list(csv.DictReader(io.StringIO(service.http.get(f"/models/{model}/exports/{name}").text)))

    rows = read_export("documents.csv")
    assert sum(row["parent"] == "Work" for row in rows) == work["documents"]
    assert sum(row["parents"].count("Work") for row in rows) == work["mentions"]
    assert [row["parent"] for row in read_export("topics.csv")] == ["Work", "Home", "work", "Work", "", ""]
    codebook = service.get(f"/models/{model}/exports/codebook.json")
    assert codebook[1] == {name: page["items"][1][name] for name in ("label", "description", "parent")}
    assert len(service.http.post("/codebooks/preview", json=codebook).json()["items"]) == 5
