"""A text's tags are the same through every interface of a real service."""

import asyncio
import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import topicd
from tests.support.service import assert_problem
from topicd.app.serving.inference_service import InferenceRequest, InferenceService
from topicd.app.serving.model_service import ResolvedModel
from topicd.models.document import Document
from topicd.models.results import Inference

pytestmark = pytest.mark.embedded_only

OFF_TOPIC_TEXT = "I took my car to the beach today and had a lovely afternoon with the children."


@pytest.fixture(scope="module")
def texts(corpus):
    """A text of two subjects, a text of one, an off-topic text with one known word, and one with none."""
    space, cooking, _, banking, _ = (" ".join(words) for words in corpus.words)
    return [f"🚀🚀 <b>{space}</b>.\n\n{cooking} 🍳.", banking, OFF_TOPIC_TEXT, "zzzz"]


@pytest.fixture(scope="module")
def client(service):
    with topicd.Client(str(service.http.base_url), progress=False) as client:
        yield client


@pytest.fixture(scope="module")
def score_batch(client, model_id, texts):
    """Return a function that scores `texts`, each split over two text columns, and returns the job."""
    jobs = []

    def score_batch(**options):
        records = [dict(zip(("title", "body"), text.partition("\n\n")[::2], strict=True)) for text in texts]
        jobs.append(client.model(model_id).batch(records, text_column=["title", "body"], **options))
        return jobs[-1]

    yield score_batch
    for job in jobs:
        client.delete_corpus(job.corpus_id)


def approximate_scores(tags):
    return [tag | {"score": pytest.approx(tag["score"], abs=2e-4)} for tag in tags]


def test_text_of_two_subjects_has_a_span_for_each(service, model_id, corpus, texts):
    mixed, *single = service.infer(model_id, [texts[0], *(" ".join(words) for words in corpus.words[:2])])
    passages = {tag["topic"]: [texts[0][start:end] for start, end in tag["spans"]] for tag in mixed["topics"]}
    assert passages.keys() == {result["topic"] for result in single}
    for result, own, other in zip(single, corpus.words[:2], corpus.words[1::-1], strict=True):
        passage = " ".join(passages[result["topic"]])
        assert all(word in passage for word in own) and not any(word in passage for word in other)


def test_tags_are_equal_alone_in_a_batch_stored_exported_and_local(
    service, client, model_id, texts, score_batch, tmp_path
):
    model, job = client.model(model_id), score_batch()
    expected = [approximate_scores(service.infer(model_id, [text])[0]["topics"]) for text in texts]
    assert list(map(len, expected)) == [2, 1, 0, 0]
    assert [result["topics"] for result in service.infer(model_id, texts)] == expected
    stored = service.get("/documents", model=model_id, corpus=job.corpus_id)["items"]
    assert [(document["text"], document["topics"]) for document in stored] == list(zip(texts, expected, strict=True))
    table, local = model.infer(texts), topicd.load(model.export("model.zip", tmp_path / "model.zip")).infer(texts)
    for result in (table, local):
        actual = [[tag.model_dump(mode="json", exclude_defaults=True) for tag in tags] for tags in result.topics]
        assert actual == expected
        assert result.label == [document["label"] for document in stored]

    response = service.http.get(job.result["url"], params={"format": "parquet", "indicators": True})
    for frame in (pd.read_parquet(io.BytesIO(response.content)), table.to_frame(indicators=True)):
        assert frame["topics"].fillna("").tolist() == ["; ".join(tag["label"] for tag in tags) for tags in expected]
        indicated = [np.flatnonzero(row).tolist() for row in frame.filter(like="has_").to_numpy()]
        assert indicated == [sorted(tag["topic"] for tag in tags) for tags in expected]


def test_outliers_are_counted_listed_and_searchable(service, client, model_id, score_batch):
    model, job = client.model(model_id), score_batch()
    topics = model.topics(corpus=job.corpus_id)
    assert (job.result["without_topic"], job.result["without_topic_share"], topics.without_topic) == (2, 0.5, 2)
    assert (sum(topic.documents for topic in topics), sum(topic.mentions for topic in topics)) == (2, 3)
    outliers = list(model.documents("none", corpus=job.corpus_id, sort="upload"))
    assert [(document.id, document.topic, document.topics) for document in outliers] == [
        ("3", None, []),
        ("4", None, []),
    ]
    assert sum(outliers[0].theta) == pytest.approx(1)
    for topic in topics:
        assert len(list(model.documents(topic.id, corpus=job.corpus_id, match="any"))) == topic.mentions
    # An outlier with a known word is ranked by its vector, even if it contains no word of the query.
    assert [hit.id for hit in model.search("rocket", corpus=job.corpus_id, topic="none")] == ["3"]
    assert model.search(OFF_TOPIC_TEXT, corpus=job.corpus_id)[0].id == "3"


def test_stored_counts_match_the_stored_tags_after_a_merge(service, client, model_id):
    merged = client.model(model_id).merge([0, 1])
    for reference in (model_id, merged.id):
        page = service.get("/topics", model=reference)
        documents = service.get("/documents", model=reference, limit=1000)["items"]
        tagged = [[tag["topic"] for tag in document["topics"]] for document in documents]
        assert (page["documents"], page["without_topic"]) == (len(tagged), tagged.count([]))
        for topic in page["items"]:
            assert topic["documents"] == sum(ids[:1] == [topic["id"]] for ids in tagged)
            assert topic["mentions"] == sum(topic["id"] in ids for ids in tagged)
        inferred = service.infer(reference, [document["text"] for document in documents])
        assert [result["topics"] for result in inferred] == [approximate_scores(each["topics"]) for each in documents]
        *rows, last = csv.DictReader(service.http.get(f"/models/{reference}/exports/topics.csv").iter_lines())
        assert [int(row["mentions"]) for row in rows] == [topic["mentions"] for topic in page["items"]]
        assert (last["label"], int(last["documents"])) == ("No topic", page["without_topic"])
    merged.delete()


def test_outlier_threshold_overrides_the_models_own(client, model_id, texts, score_batch):
    for threshold, outlier_count in ((1, 1), (0, 4)):
        assert client.model(model_id).infer(texts, outlier_threshold=threshold).topic.count(None) == outlier_count
        assert score_batch(outlier_threshold=threshold).result["without_topic"] == outlier_count


@pytest.mark.parametrize(
    ("path", "query", "code"),
    [
        ("/documents/infer", {"text": "rocket", "outlier_threshold": "1.5"}, "invalid_option"),
        ("/documents/infer", {"text": "rocket", "outlier_threshold": "nan"}, "invalid_option"),
        ("/documents", {"topic": "all"}, "invalid_option"),
        ("/documents", {"topic": 0, "match": "every"}, "invalid_option"),
        ("/topics/all/documents", {}, "invalid_request"),
    ],
)
def test_invalid_tag_option_is_rejected(service, model_id, path, query, code):
    assert_problem(service.http.get(path, params={"model": model_id, **query}), 422, code, "Input should be")


def test_conflicting_thresholds_and_inapplicable_export_options_are_rejected(service, model_id):
    body = {"model": model_id, "documents": ["rocket"], "outlier_threshold": 0}
    response = service.http.post("/documents/infer", params={"outlier_threshold": 1}, json=body)
    assert_problem(response, 422, "invalid_request", "different outlier thresholds")
    exports = f"/models/{model_id}/exports"
    assert_problem(service.http.get(f"{exports}/doc-topics.csv?indicators=true"), 422, "invalid_option")
    assert_problem(service.http.get(f"{exports}/topics.csv?topic=0"), 422, "invalid_option")
    assert_problem(service.http.get(f"{exports}/documents.csv?topic=5"), 404, "unknown_topic")


def test_batched_requests_keep_their_own_threshold():
    def infer_threshold_as_novelty(documents, outlier_threshold):
        count = len(documents)
        return Inference(np.ones((count, 1)), [[]] * count, [1] * count, None, np.full(count, outlier_threshold))

    resolved = ResolvedModel("model", SimpleNamespace(topics=[], infer=infer_threshold_as_novelty))
    models = SimpleNamespace(resolve=lambda _: resolved, resolve_without_blocking=lambda _: None)
    inference = InferenceService(models, SimpleNamespace(check_document_length=lambda *_: None))
    thresholds = [0.25, 0.5, 0.75] * 4

    async def send_concurrently():
        requests = (InferenceRequest([Document("text")], False, threshold) for threshold in thresholds)
        return await asyncio.gather(*(inference.infer_documents(None, request) for request in requests))

    with ThreadPoolExecutor() as executor:  # Playwright's event loop may be running in the main thread.
        responses = executor.submit(asyncio.run, send_concurrently()).result()
    assert [json.loads(response)["results"][0]["novelty"] for response in responses] == thresholds
