import io
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tests.support.service import FAST_OPTIONS, assert_problem
from tests.support.synthetic import TOPIC_WORDS, create_synthetic_corpus

SPECIAL_IDS = ["search", "a/b.c/é 1", "infer"]


@pytest.fixture(scope="module")
def records():
    """The rocket topic rises over the year, and June has no record. The last 40 are duplicates, so they tie."""
    synthetic_corpus, random = (
        create_synthetic_corpus(document_count=2200, document_length=22),
        np.random.default_rng(0),
    )
    months = np.array([1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12])
    records = [
        {
            "id": f"t{n}",
            "text": f" {text}\n",
            "day": f"2024-{random.choice(months, p=None if label else months / months.sum()):02}-15",
            "product": ["card", "loan", None][n % 3],
            "stars": n % 4,
        }
        for n, (text, label) in enumerate(zip(synthetic_corpus.texts, synthetic_corpus.labels, strict=True))
    ]
    for record, name in zip(records, SPECIAL_IDS, strict=False):
        record["id"] = name
    records[5]["text"], records[6]["text"] = "", "qwertz"
    records[7]["text"] += "My Zyxel router, order AB-1234."
    records[8]["text"] += "Zyxels in C++ and 路由器, order AB-12345."
    return records + [records[0] | {"id": f"copy{n}"} for n in range(40)]


@pytest.fixture(scope="module")
def model(service, records):
    return service.train(records, **FAST_OPTIONS)["model_id"]


def fetch_all_pages(service, path, **query):
    items = []
    while True:
        page = service.get(path, **query)
        items += page["items"]
        if not page["next"]:
            return items
        query["after"] = page["next"]


def get_ids(items):
    return [item["id"] for item in items]


@pytest.fixture(scope="module")
def documents(service, model):
    return fetch_all_pages(service, "/documents", model=model, limit=1000)


def test_stored_documents_match_upload_and_inference(service, model, records, documents):
    with_text = [record for record in records if record["text"]]
    assert [{"id": d["id"], "text": d["text"], **d["metadata"]} for d in documents] == with_text
    inferred = service.infer(model, [record["text"] for record in with_text])
    assert [d["topic"] for d in documents] == [result["topic"] for result in inferred]
    assert np.allclose([d["theta"] for d in documents], [result["theta"] for result in inferred], rtol=0, atol=1e-5)


def test_documents_are_retrievable_by_any_id(service, model, documents):
    assert service.get(f"/documents/{SPECIAL_IDS[1]}", model=model) == documents[1]
    assert service.get("/documents", model=model, id=[*SPECIAL_IDS, "none"])["items"] == documents[:3]
    truncated = service.get("/documents/t3", model=model, max_characters=4)
    assert (truncated["text"], truncated["truncated"]) == (documents[3]["text"][:4], True)
    assert_problem(service.http.get("/documents/t5", params={"model": model}), 404, "unknown_document")


def test_pagination_returns_each_document_once_despite_ties(service, model, documents):
    topic = documents[0]["topic"]
    expected = sorted(get_ids(d for d in documents if d["topic"] == topic))
    by_theta = fetch_all_pages(service, f"/topics/{topic}/documents", model=model, limit=17)
    by_score = fetch_all_pages(service, "/documents/search", model=model, q=documents[0]["text"], topic=topic, limit=17)
    assert sorted(get_ids(by_theta)) == sorted(get_ids(by_score)) == expected
    assert (np.diff([d["theta"][topic] for d in by_theta]) <= 0).all()
    assert (np.diff([d["score"] for d in by_score]) <= 0).all()
    assert {d["text"] for d in by_score[:41]} == {documents[0]["text"]}
    assert by_score[0]["score"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("query", "expected_id"),
    [("zyxel", "t7"), ("ab-1234", "t7"), ("QWERTZ?", "t6"), ("C++", "t8"), ("路由器", "t8"), ("the zyxel", "t7")],
)
def test_search_finds_exact_words_outside_the_vocabulary(service, model, query, expected_id):
    page = service.get("/documents/search", model=model, q=query)
    assert (get_ids(page["items"]), page["total"]) == ([expected_id], 1)


def test_search_ranks_a_rare_exact_word_above_similar_documents(service, model):
    assert service.get("/documents/search", model=model, q="garlic zyxel")["items"][0]["id"] == "t7"
    sentence = "is the Zyxel router AB-1234 in a kitchen"
    assert service.get("/documents/search", model=model, q=sentence)["items"][0]["id"] == "t7"


@pytest.mark.parametrize("query", ["people", "time of the year", "rocket"])
def test_search_omits_unrelated_documents_without_a_known_word(service, model, documents, query):
    matches = fetch_all_pages(service, "/documents/search", model=model, q=query, limit=1000)
    assert sorted(get_ids(matches)) == sorted(get_ids(d for d in documents if d["topic"] is not None))
    assert len(matches) == len(documents) - 1


def test_trends_equal_a_pivot_of_the_export(service, model):
    table = pd.read_csv(io.BytesIO(service.http.get(f"/models/{model}/exports/documents.csv").content))
    assert table[table["id"] == "t6"].filter(like="theta_").isna().all(axis=None)
    groups = table.filter(like="theta_").groupby(table["stars"].astype(str))
    items = service.get("/topics/trends", model=model, by="stars")["items"]
    assert sum(item["documents"] - item["documents_with_topic"] for item in items) == 1
    for item in items:
        assert item["shares"] == pytest.approx(groups.mean().loc[item["value"]].tolist(), abs=1e-6)
        assert item["documents_with_topic"] == groups.count().loc[item["value"], "theta_0"]


def test_segments_agree_with_trends_for_each_split_column(service, model):
    columns = [item["name"] for item in service.get("/topics/splits", model=model)["items"]]
    assert columns == ["product", "stars"]
    for column in columns:
        segments, trends = (service.get(f"/topics/{name}", model=model, by=column) for name in ("segments", "trends"))
        assert [item["counts"] for item in segments["items"]] == [item["counts"] for item in trends["items"]]
        assert service.get("/topics/trends", model=model, by="day", adjust_by=column)["adjusted_by"] == column


def test_search_without_known_word_returns_nothing(service, model):
    assert service.get("/documents/search", model=model, q="xylophonic") == {"items": [], "next": None, "total": 0}


def test_representative_documents_have_no_duplicates(service, model, documents):
    topic = documents[0]["topic"]
    items = service.get(f"/topics/{topic}/documents", model=model, representative=True)["items"]
    assert len({d["text"] for d in items}) == len(items) == 5
    copies = service.get(f"/topics/{topic}/documents", model=model, representative=True, where="stars:0", limit=50)
    assert max(Counter(d["text"] for d in copies["items"]).values()) == 1


def test_slice_counts_match_aggregated_documents(service, model, documents):
    where = ["product:card", "product:", "stars:1..2"]
    selected = [d for d in documents if d["metadata"]["product"] != "loan" and 1 <= d["metadata"]["stars"] <= 2]
    assert service.get("/documents", model=model, where=where)["total"] == len(selected)
    counted = [d for d in selected if d["topic"] is not None]
    assert len(counted) == len(selected) - 1
    topics = service.get("/topics", model=model, where=where)["items"]
    assert [t["documents"] for t in topics] == np.bincount([d["topic"] for d in counted]).tolist()
    assert [t["share"] for t in topics] == pytest.approx(np.mean([d["theta"] for d in counted], axis=0), abs=1e-6)
    assert service.get("/topics/1", model=model, where=where) == topics[1]


def test_trends_report_rising_topic_and_match_slices(service, model):
    trends = service.get("/topics/trends", model=model, by="day")
    assert [item["value"] for item in trends["items"]] == [f"2024-{month:02}" for month in range(1, 13)]
    assert [trend["topic"] for trend in trends["rising"]] == [service.infer(model, TOPIC_WORDS[:1])[0]["topic"]]
    assert trends["items"][5]["documents"] == 0
    for by in ("day", "product", "stars"):
        for item in service.get("/topics/trends", model=model, by=by)["items"]:
            topics = service.get("/topics", model=model, where=f"{by}:{item['value'] or ''}")["items"]
            assert item["counts"] == [topic["documents"] for topic in topics]
            assert item["shares"] == pytest.approx([topic["share"] for topic in topics], abs=1e-6)


@pytest.mark.parametrize("path", ["/documents", "/topics/0/documents", "/documents/search", "/topics/trends"])
def test_empty_slice_returns_empty_list(service, model, path):
    query = {"/documents/search": {"q": "rocket"}, "/topics/trends": {"by": "day"}}.get(path, {})
    assert service.get(path, model=model, where="product:none", **query)["items"] == []


@pytest.mark.parametrize(
    ("path", "query", "status", "code"),
    [
        ("/documents", {"after": "é"}, 422, "invalid_cursor"),
        ("/documents", {"topic": 5}, 404, "unknown_topic"),
        ("/documents", {"corpus": "none"}, 404, "unknown_corpus"),
        ("/topics", {"where": "stars:many"}, 422, "invalid_where"),
        ("/topics/trends", {"by": "size"}, 422, "unknown_column"),
        ("/topics/trends", {"by": "stars", "period": "day"}, 422, "invalid_option"),
    ],
)
def test_invalid_queries_return_problem_json(service, model, path, query, status, code):
    assert_problem(service.http.get(path, params={"model": model, **query}), status, code)


def test_batch_corpus_is_queryable_and_reflects_erasure_immediately(service, model, records, documents):
    response = service.http.post("/documents/batches", params={"model": model}, json={"documents": records[10:40]})
    batch = service.wait_for_job(response.json()["job_id"], status="succeeded")["corpus_id"]
    both = [documents[0]["corpus_id"], batch]
    trends = service.get("/topics/trends", model=model, corpus=both, by="corpus")["items"]
    assert [item["value"] for item in trends] == both
    assert [item["documents"] for item in trends] == [len(documents), 30]
    first = service.get("/documents", model=model, corpus=batch, limit=10)
    service.http.delete(f"/corpora/{batch}/documents", params={"id": get_ids(first["items"])}).raise_for_status()
    assert get_ids(fetch_all_pages(service, "/documents", model=model, corpus=batch, after=first["next"])) == get_ids(
        records[20:40]
    )
    assert sum(topic["documents"] for topic in service.get("/topics", model=model, corpus=batch)["items"]) == 20
    service.http.delete(f"/corpora/{batch}", params={"cascade": True}).raise_for_status()


def test_provided_tokens_are_returned_and_used_by_explain(service):
    records = [
        {"text": text.replace("e", "E", 1), "tokens": text.split()[:5]} for text in create_synthetic_corpus().texts
    ]
    model = service.train(records, **FAST_OPTIONS)["model_id"]
    stored = service.get("/documents/1", model=model, explain=True)
    body = {"model": model, "documents": records[:1], "explain": True}
    [inferred] = service.http.post("/documents/infer", json=body).json()["results"]
    assert stored["tokens"] == records[0]["tokens"] and stored["words"] == inferred["words"] != []
    assert "tokens" not in service.get("/documents/1", model=model, max_characters=10)
