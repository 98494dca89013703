import io
import threading
import weakref
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from topicd.app.serving.document_cache import DocumentCache
from topicd.core.db.corpora import ScoredCorpus
from topicd.core.db.tables import CorpusRow, generate_id
from topicd.core.errors import ConflictError
from topicd.core.query import cursors
from topicd.core.query.document_index import DocumentIndex, DocumentIndexKey
from topicd.core.query.filters import RowFilter
from topicd.core.query.representatives import select_representatives
from topicd.core.query.search import compute_similarities
from topicd.core.query.selection import CorpusSelection, Hit, read_documents, sum_topic_sizes
from topicd.core.resources import Resources
from topicd.core.settings import Settings
from topicd.core.storage.corpus_file import TOKENS_TYPE, get_corpus_key
from topicd.core.storage.scores_file import build_scores_table, write_scores
from topicd.models.results import Inference, Tag

VECTORS = np.eye(8, dtype=np.float16)


@pytest.fixture
def resources(tmp_path):
    return Resources(Settings(data_dir=tmp_path))


def create_selection(resources, numbers, scored=None, *, id_column="id", texts=None, **cells):
    """Return a selection of records with `numbers` as ids, of which `scored` have scores. Many scores tie."""
    prefix, scored = generate_id("corpus"), np.array(numbers if scored is None else scored, int)
    ids = pa.array(map(str, numbers), pa.string())
    cells = {"text": pa.array(texts) if texts else ids, **cells}
    table = pa.table({"id": ids, "tokens": pa.nulls(len(ids), TOKENS_TYPE)} | {f"column:{n}": cells[n] for n in cells})
    file = io.BytesIO()
    with pq.ParquetWriter(file, table.schema) as writer:
        for batch in table.to_batches(7) if len(ids) else ():
            writer.write_batch(batch)
    resources.artifacts.write(get_corpus_key(prefix), file.getvalue())
    theta = np.array([[0.9, 0.1], [0.6, 0.4]], np.float32)[scored % 2]
    inference = Inference(theta, [[Tag(0, 1, [])]] * len(scored), [1] * len(scored), VECTORS[scored % 8], theta[:, 1])
    scores = build_scores_table(list(map(str, scored)), inference)
    write_scores(resources.artifacts, prefix, [scores[:5], scores[5:]])
    corpus = CorpusRow(id=prefix, prefix=prefix, columns=list(cells), text_columns=["text"], id_column=id_column)
    return CorpusSelection(
        corpus, DocumentIndex(resources.artifacts, DocumentIndexKey(prefix, prefix, ("text",))), RowFilter(()), topic=0
    )


def read_ids(selections, hits):
    return [int(document["id"]) for document in read_documents(selections, hits)]


def paginate_by_cosine(selections, after, limit):
    return cursors.paginate_by_score(
        selections, [compute_similarities(selection, VECTORS[1]) for selection in selections], after, limit
    )


PAGINATORS = [cursors.paginate_by_position, cursors.paginate_by_theta, paginate_by_cosine]


def test_corpus_and_scores_are_joined_by_id(resources):
    selections = [create_selection(resources, [*range(1, 10), *range(20, 40)], range(3, 30, 3))]
    documents = read_documents(selections, cursors.paginate_by_position(selections, None, 99).hits)
    assert [(document["text"], document["theta"][0] > 0.7) for document in documents] == [
        (str(n), n % 2 == 0) for n in (3, 6, 9, 21, 24, 27)
    ]


@pytest.mark.parametrize("paginate", PAGINATORS)
def test_fully_erased_corpus_returns_empty_results(resources, paginate):
    selections = [create_selection(resources, [])]
    assert paginate(selections, None, 5) == ([], None, 0)
    assert (read_documents(selections, []), sum_topic_sizes(selections).shares.tolist()) == ([], [0, 0])


def test_topic_sizes_are_summed_over_corpora(resources):
    selections = [create_selection(resources, range(1, 21)), create_selection(resources, [2, 4, 6, 8, 10])]
    sizes = sum_topic_sizes(selections)
    assert sizes.document_counts.tolist() == [25, 0]
    assert sizes.shares == pytest.approx([(15 * 0.9 + 10 * 0.6) / 25, (15 * 0.1 + 10 * 0.4) / 25])


@pytest.mark.parametrize("paginate", PAGINATORS)
def test_pagination_spans_corpora(resources, paginate):
    selections, hits, after = (
        [create_selection(resources, range(1, 21)), create_selection(resources, range(1, 14))],
        [],
        None,
    )
    while after or not hits:
        page, after, _ = paginate(selections, after, 4)
        hits += page
    assert hits == paginate(selections, None, 99).hits
    assert len(set(hits)) == len(hits) == 33


@pytest.mark.parametrize("paginate", PAGINATORS)
@pytest.mark.parametrize(("erased", "id_column"), [(slice(0, 20), "id"), (slice(18, 30), "id"), (slice(5, 35), None)])
def test_cursor_stays_valid_after_erasure(resources, paginate, erased, id_column):
    before = [create_selection(resources, range(1, 51), id_column=id_column)]
    all_ids = read_ids(before, paginate(before, None, 99).hits)
    after = [create_selection(resources, [n for n in range(1, 51) if n not in all_ids[erased]], id_column=id_column)]
    next_page = paginate(after, paginate(before, None, 20).next_cursor, 99)
    assert read_ids(after, next_page.hits) == [n for n in all_ids[20:] if n not in all_ids[erased]]


def test_cursor_expires_when_all_anchors_are_erased(resources):
    cursor = cursors.paginate_by_position([create_selection(resources, range(1, 51))], None, 20).next_cursor
    with pytest.raises(ConflictError, match="Start again"):
        cursors.paginate_by_position([create_selection(resources, [1, 50])], cursor, 20)


def test_representatives_exclude_near_duplicates(resources):
    texts = [f"Dear bank, please close my account {n} today, says {name}" for n, name in enumerate("ABCDE")]
    selections = [create_selection(resources, range(1, 7), texts=[*texts, "Where is my card?"])]
    assert sorted(number == 6 for number in read_ids(selections, select_representatives(selections, 5))) == [
        False,
        True,
    ]


def test_metadata_preserves_parquet_types(resources):
    cells = {
        "at": pa.array([datetime(2024, 3, 1)]),
        "tags": pa.array([["a"]]),
        "k": pa.array(["x"]).dictionary_encode(),
    }
    [document] = read_documents([create_selection(resources, [1], **cells)], [Hit(0, 0)])
    assert document["metadata"] == {"at": datetime(2024, 3, 1), "tags": ["a"], "k": "x"}


def test_unreferenced_index_is_evicted_and_released(resources):
    CorpusRow.metadata.create_all(resources.engine)
    corpus, stopped = create_selection(resources, [1]).corpus, threading.Event()
    stopped.set()
    cache = DocumentCache(resources, stopped)
    with resources.transaction() as session:
        required_fields = {"format": "csv", "documents": 1, "skipped": 0, "warnings": []}
        session.add(CorpusRow(id="c", prefix=corpus.prefix, columns=[], text_columns=[], **required_fields))
    table = weakref.ref(cache.get_index(ScoredCorpus(corpus, corpus.prefix)).table)
    cache.evict_stale()
    assert table() is not None
    with resources.transaction() as session:
        session.get(CorpusRow, "c").prefix = "rewritten"
    cache.evict_stale()
    assert table() is None
