"""Stored tags, from constructed scores: their file, filters, counts, trends and exports."""

import io
from types import SimpleNamespace

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.stored_rows import seeded
from topicd.app.schemas.documents import DocumentQuery, TrendsQuery
from topicd.app.serving.document_service import build_page
from topicd.app.serving.trends import compute_trends
from topicd.core.db.corpora import ScoredCorpus
from topicd.core.db.json_types import merge_overrides
from topicd.core.db.tables import CorpusRow, generate_id
from topicd.core.exports.documents import TagOptions, open_scored_documents
from topicd.core.ingest.corpus_writer import store_upload
from topicd.core.ingest.source import ReadOptions
from topicd.core.ingest.upload import Upload
from topicd.core.jobs.submission import BatchRequest
from topicd.core.query import cursors
from topicd.core.query.document_index import DocumentIndex, DocumentIndexKey
from topicd.core.query.filters import parse_where
from topicd.core.query.selection import CorpusSelection, read_documents, sum_topic_sizes
from topicd.core.query.slices import Slice, open_slice_documents
from topicd.core.resources import Resources
from topicd.core.settings import Settings
from topicd.core.storage import scores_file
from topicd.core.storage.corpus_file import get_corpus_key
from topicd.core.storage.tags_column import decode_tags, encode_tags
from topicd.models.results import Inference, Tag, Topic

RECORDS = [
    {"title": "Late 📦", "body": "Refund me", "year": 2023},
    {"title": "Refund", "body": "", "year": 2023},
    {"title": "", "body": "", "year": 2023},
    {"title": "Not sure", "body": "", "year": 2024},
    {"title": "", "body": "配送が遅い。壊れた。", "year": 2024},
    {"title": "???", "body": "", "year": 2024},
]
IDS = ["1", "2", "4", "5", "6"]
TAGS = [
    [Tag(2, 0.9301, [(0, 6)]), Tag(0, 0.88, [(8, 14), (15, 17)])],
    [Tag(0, 1.0, [(0, 6)])],
    [],
    [Tag(2, 0.7, [(0, 6)]), Tag(1, 0.0001, [(6, 10)])],
    [],
]
THETA = np.array([[0.4, 0, 0.6], [0.9, 0.1, 0], [0, 1, 0], [0, 0.2, 0.8], [1 / 3] * 3], np.float32)
SCORES = Inference(THETA, TAGS, [2, 1, 1, 2, 0], THETA.astype(np.float16), np.array([0.1, 0.2, 0.99, 0.3, 1]))
TOPICS = [
    Topic(id=index, key=label.lower(), label=label, hidden=index == 1, share=0, documents=0, coherence=0, words=[])
    for index, label in enumerate(["Refunds", "Damage", "Delays"])
]
MODEL = SimpleNamespace(manifest=SimpleNamespace(options=SimpleNamespace(label_column=None)), topics=TOPICS)


class StoredScores:
    def __init__(self, directory, table):
        self.artifacts, self.prefix = Resources(Settings(data_dir=directory)).artifacts, generate_id("scores")
        upload = Upload(io.BytesIO(orjson.dumps(RECORDS)), "json", options=ReadOptions(text_column=["title", "body"]))
        self.corpus: CorpusRow = store_upload(self.artifacts, upload)
        scores_file.write_scores(self.artifacts, self.prefix, [table[:2], table[2:]])
        self.index = DocumentIndex(self.artifacts, DocumentIndexKey(self.corpus.prefix, self.prefix, ("title", "body")))

    def select_documents(self, topic=None, match="first", where=()):
        return [CorpusSelection(self.corpus, self.index, parse_where(where, self.corpus), topic, match=match)]

    def list_documents(self, **options):
        selections = self.select_documents()
        page = cursors.paginate_by_position(selections, None, 99)
        return build_page(MODEL, selections, page, DocumentQuery(**options))["items"]

    def export_documents(self, **options):
        scored, row_filter = ScoredCorpus(self.corpus, self.prefix), parse_where([], self.corpus)
        with open_scored_documents(self.artifacts, MODEL, scored, row_filter, TagOptions(**options)) as documents:
            table = documents.build_documents_table()
            rows = pa.Table.from_batches(table.batches, table.schema)
        assert len(rows) == table.row_count
        return rows.to_pydict()


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return StoredScores(tmp_path_factory.mktemp("tags"), scores_file.build_scores_table(IDS, SCORES))


offsets = st.integers(0, 2**31 - 1)
scores = st.integers(0, 10_000).map(lambda score: round(score / 10_000, 4))
tags = st.builds(Tag, st.integers(0, 999), scores, st.lists(st.tuples(offsets, offsets), max_size=3))


@seeded
@given(st.lists(st.lists(tags, max_size=3), max_size=5), st.integers(0, 2))
def test_tags_survive_parquet_exactly(documents, offset):
    file = io.BytesIO()
    pq.write_table(pa.table({"tags": encode_tags(documents)}), file, row_group_size=2)
    assert decode_tags(pq.ParquetFile(file).read()["tags"][offset:]) == documents[offset:]


def test_stored_document_has_labeled_tags_with_spans_in_its_text(stored):
    first, _, outlier, unspaced, _ = stored.list_documents()
    assert first["topics"][0] == {"topic": 2, "key": "delays", "label": "Delays", "score": 0.9301, "spans": [(0, 6)]}
    assert [first["text"][start:end] for start, end in first["topics"][1]["spans"]] == ["Refund", "me"]
    assert (first["topic"], first["label"], unspaced["topics"][1]["hidden"]) == (2, "Delays", True)
    assert [outlier[name] for name in ("topics", "topic", "key", "label")] == [[], None, None, None]


@pytest.mark.parametrize(("length", "expected"), [(10, [[(0, 6)], [(8, 10)]]), (8, [[(0, 6)], []]), (0, [[], []])])
def test_truncation_clips_spans_and_keeps_tags(stored, length, expected):
    assert [tag["spans"] for tag in stored.list_documents(max_characters=length)[0]["topics"]] == expected


@pytest.mark.parametrize(
    ("topic", "match", "expected"),
    [(0, "first", "2"), (0, "any", "21"), (1, "first", ""), (1, "any", "5"), (2, "any", "51"), ("none", "any", "64")],
)
def test_lists_exports_and_slices_select_the_same_documents(stored, topic, match, expected):
    selections = stored.select_documents(topic, match)
    page = cursors.paginate_by_theta(selections, None, 99)
    assert [document["id"] for document in read_documents(selections, page.hits)] == list(expected)
    assert stored.export_documents(topic=topic, match=match)["id"] == sorted(expected)
    if expected:
        with stored.artifacts.open_local_copy(get_corpus_key(stored.corpus.prefix)) as file:
            corpus_slice = Slice(topic=topic, match=match)
            documents = open_slice_documents(stored.artifacts, file, stored.corpus, corpus_slice, stored.prefix)
            assert list(dict(documents.iter_with_ids())) == sorted(expected)


def test_sizes_count_first_tags_and_mentions_without_outliers(stored):
    sizes = sum_topic_sizes(stored.select_documents())
    assert (sizes.document_counts.tolist(), sizes.mention_counts.tolist()) == ([1, 0, 2], [2, 1, 2])
    assert (sizes.outlier_count, sizes.total_count) == (2, 5)
    assert sizes.shares == pytest.approx(THETA[[0, 1, 3]].mean(axis=0))
    assert scores_file.read_topic_sizes(stored.artifacts, MODEL, stored.prefix) == (5, sizes.to_overrides(TOPICS))
    assert sum_topic_sizes(stored.select_documents(where=["year:2024"])).mention_counts.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("match", "counts", "shares"),
    [
        ("first", [[1, 0, 1], [0, 0, 1]], [[0.65, 0.05, 0.3], [0, 0.2, 0.8]]),
        ("any", [[2, 0, 1], [0, 1, 1]], [[1, 0, 0.5], [0, 1, 1]]),
    ],
)
def test_trends_count_matching_tags(stored, match, counts, shares):
    groups = compute_trends(MODEL, stored.select_documents(), TrendsQuery(by="year", match=match))["items"]
    assert [(group["documents"], group["documents_with_topic"]) for group in groups] == [(2, 2), (3, 1)]
    assert [group["counts"].tolist() for group in groups] == counts
    np.testing.assert_allclose([group["shares"] for group in groups], shares, atol=1e-6)


def test_export_has_labels_and_optional_indicators(stored):
    columns = stored.export_documents(indicators=True)
    assert columns["topics"] == ["Delays; Refunds", "Refunds", None, None, "Delays; Damage", None]
    assert [columns[f"has_{topic}"] for topic in range(3)] == [
        [1, 1, 0, 0, 0, 0],
        [0, 0, 0, 0, 1, 0],
        [1, 0, 0, 0, 1, 0],
    ]
    assert [value is None for value in columns["theta_0"]] == [False, False, True, False, False, True]
    assert list(stored.export_documents()) == list(columns)[:-3]


def test_erasure_keeps_the_other_documents_tags(stored):
    tables = scores_file.read_scores_without_ids(stored.artifacts, stored.prefix, {"2", "4"})
    scores_file.write_scores(stored.artifacts, "scores/erased", tables)
    remaining = pa.concat_tables(scores_file.read_scores(stored.artifacts, "scores/erased"))
    assert decode_tags(remaining["tags"]) == [TAGS[0], TAGS[3], []]


def test_file_without_tags_gives_the_dominant_topic_over_the_whole_text(tmp_path):
    table = scores_file.build_scores_table(IDS, SCORES).drop_columns(["tags", "has_known_words"])
    stored = StoredScores(tmp_path, table)
    documents = stored.list_documents()
    actual = [[(tag["topic"], tag["score"], tag["spans"]) for tag in document["topics"]] for document in documents]
    assert actual == [[(2, 0.6, [(0, 17)])], [(0, 0.9, [(0, 6)])], [], [(2, 0.8, [(0, 10)])], []]
    assert stored.export_documents()["topics"] == ["Delays", "Refunds", None, None, "Delays", None]
    assert stored.index.has_known_words.tolist() == [True, True, False, True, False]


def test_sizes_without_mentions_default_to_documents():
    assert Topic(id=0, key="key", label="label", share=0, documents=7, coherence=0, words=[]).mentions == 7
    assert merge_overrides({}, {"key": {"documents": 3, "share": 1}})["key"]["mentions"] == 3


def test_defaults_do_not_change_idempotency_fingerprints():
    assert "match" not in Slice(topic=1).model_dump_json()
    assert "any" in Slice(topic=1, match="any").model_dump_json()
    fingerprints = [BatchRequest("corpus", "model", None, value).get_fingerprint_fields() for value in (None, 0, 1)]
    assert fingerprints[0] == ("batch", "model")
    assert len(set(fingerprints)) == 3
