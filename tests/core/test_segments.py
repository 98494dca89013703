"""Adjusted trends, segments and split columns of a stored corpus with constructed scores."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from topicd.app.cli.trend_formatters import print_segments, print_trends
from topicd.app.client import schemas as client_schemas
from topicd.app.responses import build_json_response
from topicd.app.schemas.documents import SliceQuery, TrendsQuery, TrendsResponse
from topicd.app.schemas.segments import SegmentsQuery, SegmentsResponse
from topicd.app.serving.segments import compute_segments, list_split_columns
from topicd.app.serving.trends import compute_trends
from topicd.core.db.corpora import ScoredCorpus
from topicd.core.exports.documents import TagOptions, open_scored_documents
from topicd.core.ingest.corpus_writer import store_upload
from topicd.core.ingest.source import ReadOptions
from topicd.core.ingest.upload import Upload
from topicd.core.query.document_index import DocumentIndex, DocumentIndexKey
from topicd.core.query.filters import parse_where
from topicd.core.query.selection import CorpusSelection
from topicd.core.resources import Resources
from topicd.core.settings import Settings
from topicd.core.storage import scores_file
from topicd.models.errors import InvalidInputError
from topicd.models.results import Inference, Tag, Topic

DOCUMENT_COUNT, TOPIC_COUNT = 6000, 8
MIX_TOPIC, RISING_TOPIC, SPIKE_TOPIC = 0, 1, 2


def create_model(hidden_topic=None):
    topics = [
        Topic(id=n, key=f"k{n}", label=f"T{n}", hidden=n == hidden_topic, share=0, documents=0, coherence=0, words=[])
        for n in range(TOPIC_COUNT)
    ]
    return SimpleNamespace(topics=topics, manifest=SimpleNamespace(options=SimpleNamespace(label_column="label")))


def create_documents():
    """Return records and scores. Airline C starts in July, and January has three documents."""
    generator, ids = np.random.default_rng(0), np.arange(DOCUMENT_COUNT)
    months = np.where(ids < 3, 1, generator.integers(2, 13, DOCUMENT_COUNT))
    is_late = (months >= 7) & (generator.random(DOCUMENT_COUNT) < 0.5)
    rates = np.column_stack([0.05 + 0.3 * is_late, 0.015 * months, np.where(months == 5, 0.25, 0.05)])
    topics = (rates.cumsum(axis=1) < generator.random((DOCUMENT_COUNT, 1))).sum(axis=1)
    topics = np.where(topics < 3, topics, generator.integers(3, TOPIC_COUNT, DOCUMENT_COUNT))
    records = pd.DataFrame(
        {
            "id": [f"d{n}" for n in ids],
            "text": [f"Message {n}" for n in ids],
            "day": [f"2024-{month:02}-15" for month in months],
            "year": 2023 + ids % 2,
            "airline": np.where(is_late, "C", generator.choice(["A", "B"], DOCUMENT_COUNT)),
            "stars": generator.integers(1, 6, DOCUMENT_COUNT),
            "price": generator.random(DOCUMENT_COUNT) * 100,
            "ticket": generator.permutation(DOCUMENT_COUNT),
            "customerId": ids % 100,
            "author": [f"user{n // 2}" for n in ids],
            "reply": [f"Thank you for your message. {n % 3} " * 5 for n in ids],
            "source": "web",
            "label": [f"L{topic}" for topic in topics],
            "label_code": topics * 10,
        }
    )
    second_tags = [Tag(TOPIC_COUNT - 1, 0.5, [])]
    tags = [
        [] if n % 50 == 49 else [Tag(topic, 0.9, []), *(second_tags if n % 7 == 0 and topic < 3 else [])]
        for n, topic in enumerate(topics.tolist())
    ]
    theta = np.eye(TOPIC_COUNT, dtype=np.float32)[topics]
    return records, Inference(theta, tags, [2] * DOCUMENT_COUNT, theta.astype(np.float16), np.zeros(DOCUMENT_COUNT))


class StoredCorpus:
    def __init__(self, directory):
        records, scores = create_documents()
        artifacts, text_columns = Resources(Settings(data_dir=directory)).artifacts, ["text"]
        content = io.BytesIO(records.to_csv(index=False).encode())
        self.corpus = store_upload(artifacts, Upload(content, "csv", options=ReadOptions(text_column=text_columns)))
        scores_file.write_scores(artifacts, "scores", [scores_file.build_scores_table(list(records["id"]), scores)])
        self.index = DocumentIndex(artifacts, DocumentIndexKey(self.corpus.prefix, "scores", ("text",)))
        scored, row_filter = ScoredCorpus(self.corpus, "scores"), parse_where([], self.corpus)
        with open_scored_documents(artifacts, create_model(), scored, row_filter, TagOptions(indicators=True)) as each:
            table = each.build_documents_table()
            self.export = pa.Table.from_batches(table.batches, table.schema).to_pandas().dropna(subset="topic")

    def select_documents(self, query):
        return [CorpusSelection(self.corpus, self.index, parse_where(query.where, self.corpus))]

    def get_trends(self, hidden_topic=None, **options):
        query = TrendsQuery(by="day", period="month", **options)
        body = compute_trends(create_model(hidden_topic), self.select_documents(query), query)
        return TrendsResponse.model_validate_json(build_json_response(body).body)

    def get_segments(self, hidden_topic=None, **options):
        query = SegmentsQuery(**options)
        body = compute_segments(create_model(hidden_topic), self.select_documents(query), query)
        return SegmentsResponse.model_validate_json(build_json_response(body).body)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return StoredCorpus(tmp_path_factory.mktemp("segments"))


def get_topic_ids(findings):
    return [finding.topic for finding in findings]


def test_split_columns_exclude_ids_free_text_times_and_labels(stored):
    def list_names(**options):
        query = SliceQuery(**options)
        return [column.name for column in list_split_columns(create_model(), stored.select_documents(query), query)]

    assert list_names() == ["airline", "stars", "price"]
    assert list_names(where=["airline:A"]) == ["stars", "price"]


@pytest.mark.parametrize("adjust_by", ["auto", "Airline"])
def test_trends_hold_within_the_confounder(stored, adjust_by):
    trends = stored.get_trends(adjust_by=adjust_by)
    assert (trends.adjusted_by, get_topic_ids(trends.rising)) == ("airline", [RISING_TOPIC])
    assert (trends.rising[0].start, trends.rising[0].end) == pytest.approx((0.02, 0.18), abs=0.04)
    assert [(each.topic, each.column) for each in trends.explained if each.kind == "rising"] == [(MIX_TOPIC, "airline")]
    assert [item.small for item in trends.items] == [True] + [False] * 11


def test_unadjusted_trends_have_the_same_items(stored):
    trends = stored.get_trends(adjust_by="none")
    assert (trends.adjusted_by, trends.explained) == (None, [])
    assert sorted(get_topic_ids(trends.rising)) == [MIX_TOPIC, RISING_TOPIC]
    assert trends.items == stored.get_trends().items


@pytest.mark.parametrize("column", ["id", "text", "day", "author", "label_code", "missing"])
def test_unusable_adjustment_is_refused(stored, column):
    with pytest.raises(InvalidInputError, match=f"adjust_by is '{column}'.*'airline'"):
        stored.get_trends(adjust_by=column)


@pytest.mark.parametrize("where", ["airline:none", "day:2024-01", "day:2024-03", "airline:C"])
def test_degenerate_slices_have_no_spike_or_adjustment(stored, where):
    trends = stored.get_trends(where=[where])
    assert (trends.adjusted_by, trends.spikes) == (None, [])
    assert stored.get_trends(where=[where], adjust_by="airline").rising == trends.rising
    assert not stored.get_segments(by="airline", where=[where]).cells


def test_hidden_topics_are_reported_separately(stored):
    trends = stored.get_trends(hidden_topic=RISING_TOPIC)
    assert (trends.rising, get_topic_ids(trends.hidden.rising)) == ([], [RISING_TOPIC])
    assert MIX_TOPIC not in get_topic_ids(stored.get_segments(hidden_topic=MIX_TOPIC, by="airline").cells)


def test_spike_equals_a_pivot_of_the_export(stored):
    [spike] = stored.get_trends().spikes
    assert (spike.topic, spike.value) == (SPIKE_TOPIC, "2024-05")
    in_period = stored.export["day"].astype(str).str.startswith(spike.value)
    has_topic, airlines = stored.export["topic"] == SPIKE_TOPIC, stored.export["airline"]
    assert (spike.count, spike.documents_with_topic) == (has_topic[in_period].sum(), in_period.sum())
    expected = airlines[in_period].map(has_topic[~in_period].groupby(airlines).mean()).mean()
    rate = has_topic[in_period].mean()
    assert (spike.rate, spike.expected, spike.change) == pytest.approx((rate, expected, rate - expected))


@pytest.mark.parametrize("match", ["first", "any"])
@pytest.mark.parametrize("categories", [2, 50])
def test_segments_equal_a_pivot_of_the_export(stored, match, categories):
    segments, airlines = stored.get_segments(by="airline", match=match, categories=categories), stored.export["airline"]
    indicators = stored.export.filter(like="has_") if match == "any" else pd.get_dummies(stored.export["topic"])
    assert segments.overall == pytest.approx(indicators.mean().tolist())
    assert segments.omitted + sum(item.documents for item in segments.items) == DOCUMENT_COUNT
    for item in segments.items:
        assert item.counts == indicators[airlines == item.value].sum().tolist()
        assert item.rates == pytest.approx(indicators[airlines == item.value].mean().tolist())
    assert segments.cells[0].topic == MIX_TOPIC
    for cell in segments.cells:
        column, in_group = indicators.iloc[:, cell.topic], airlines == cell.value
        assert (cell.count, cell.documents_with_topic) == (column[in_group].sum(), in_group.sum())
        assert (cell.rate, cell.expected) == pytest.approx((column[in_group].mean(), column[~in_group].mean()))


def test_command_line_prints_the_findings(stored, capsys):
    trends = stored.get_trends(hidden_topic=RISING_TOPIC).model_dump()
    print_trends(client_schemas.Trends(**trends), {0: "T0"}, None)
    print_segments(client_schemas.Segments(**stored.get_segments(by="airline").model_dump()))
    output = capsys.readouterr().out
    assert all(text in output for text in ("rising (hidden topic)", "spike in 2024-05", "mix of airline", "Elsewhere"))
