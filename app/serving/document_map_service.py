"""The map of stored documents, and the documents in a region of it. Not thread-safe: call it in the MAPS executor."""

from collections.abc import Sequence
from itertools import batched, chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from topicd.app.schemas.document_map import DocumentMapQuery, MapSliceQuery, RegionQuery
from topicd.app.schemas.documents import SliceQuery, TrendsQuery
from topicd.app.serving.document_service import DocumentService, build_page
from topicd.app.serving.grouped_documents import GroupedDocuments
from topicd.app.serving.model_service import ModelService
from topicd.core.db.tables import ModelRow
from topicd.core.query.cursors import paginate_by_score
from topicd.core.query.document_index import DocumentIndex, DocumentIndexKey
from topicd.core.query.selection import CorpusSelection
from topicd.models.analysis import document_map
from topicd.models.analysis.document_map import OUTLIER, Landmarks
from topicd.models.arrays import Array
from topicd.models.fitted.model import TopicModel
from topicd.models.topics.tag_matrix import TagMatrix

MAX_CATEGORIES = 10
BLOCKS_PER_BATCH = 8  # Each batch has a fixed cost per topic.


class _Points(NamedTuple):
    """The arrays concatenate the selections' rows."""

    model: TopicModel
    selections: Sequence[CorpusSelection]
    positions: Array
    topics: Array
    is_visible: Array


class DocumentMapService:
    def __init__(self, models: ModelService, documents: DocumentService) -> None:
        self._models, self._documents = models, documents
        # An entry is freed with its index, which an erasure replaces. The index's own cache would evict it too soon.
        self._landmarks = WeakKeyDictionary[DocumentIndex, Landmarks]()
        self._positions = WeakKeyDictionary[DocumentIndex, tuple[DocumentIndexKey, Array]]()

    def get_map(self, query: DocumentMapQuery) -> dict[str, Any]:
        """Return a dict in the shape of `DocumentMapResponse`."""
        points = self._models.run_with_model(query.model, lambda row: self._select_points(row, query))
        selections, visible = points.selections, np.flatnonzero(points.is_visible)
        # Digest order is pseudorandom: a prefix is a fair sample, and no part of the upload is always drawn on top.
        digests = np.concatenate([each.index.id_digests[each.rows] for each in selections])
        sample = visible[np.argsort(digests[visible], kind="stable")[: query.limit]]
        positions, topics = points.positions[sample], points.topics[sample]
        x, y = np.ascontiguousarray(positions.T)
        body: dict[str, Any] = {
            "total": len(visible),
            "hidden": len(digests) - len(visible),
            "x": x,
            "y": y,
            "topics": topics,
        }
        body["labels"] = _build_labels(points.model, positions, topics)
        body["groups"] = None if query.by is None else _build_groups(selections, sample, query.by, query)
        return body | (_read_ids(selections, sample) if query.ids else {"ids": None, "corpus_ids": None})

    def list_region_documents(self, query: RegionQuery) -> dict[str, Any]:
        points = self._models.run_with_model(query.model, lambda row: self._select_points(row, query))
        vertices = np.array(query.region.split(","), np.float64).reshape(-1, 2)
        is_inside = points.is_visible & document_map.compute_polygon_mask(points.positions, vertices)
        # Equal scores are ordered by id digest, so that the first page is a fair sample of the region.
        offsets = np.cumsum([len(selection.rows) for selection in points.selections])[:-1]
        scores = np.split(np.where(is_inside, 0, np.nan), offsets)
        page = paginate_by_score(points.selections, scores, query.after, query.limit)
        return build_page(points.model, points.selections, page, query)

    def _select_points(self, row: ModelRow, query: MapSliceQuery) -> _Points:
        model, selections = self._documents.select_documents(row, query)
        # The training corpus provides the landmarks, so that every corpus of a model has the same coordinates.
        training = self._documents.select_documents(row, SliceQuery())[1] if row.corpus_id and query.corpus else []
        reference = next((each.index for each in chain(training, selections) if len(each.index.rows)), None)
        positions = [self._get_positions(each.index, reference)[each.rows] for each in selections]
        topics = np.concatenate([_get_first_topics(each.tags)[each.rows] for each in selections])
        hidden_ids = [topic.id for topic in model.topics if topic.hidden and not query.include_hidden]
        return _Points(model, selections, np.concatenate(positions), topics, ~np.isin(topics, hidden_ids))

    def _get_positions(self, index: DocumentIndex, reference: DocumentIndex | None) -> Array:
        """Return the position of each of the index's rows. They use the model's own tags, without corrections."""
        if reference is None or not len(index.rows):
            return np.empty((0, 2), np.int16)
        if index not in self._positions or self._positions[index][0] != reference.key:
            landmarks, topics = self._get_landmarks(reference), _get_first_topics(index.tags)
            positions, start = np.empty((len(index.rows), 2), np.int16), 0
            for blocks in batched(index.iter_matrix_blocks("vector", index.rows), BLOCKS_PER_BATCH, strict=False):
                vectors = np.concatenate(blocks)
                rows = slice(start, start := start + len(vectors))
                positions[rows] = document_map.compute_positions(
                    landmarks, vectors, topics[rows], index.id_digests[rows]
                )
            self._positions[index] = reference.key, positions
        return self._positions[index][1]

    def _get_landmarks(self, index: DocumentIndex) -> Landmarks:
        if index not in self._landmarks:
            topics = _get_first_topics(index.tags)
            rows = document_map.select_landmark_rows(topics, index.id_digests)
            vectors = np.concatenate(list(index.iter_matrix_blocks("vector", rows)))
            self._landmarks[index] = document_map.fit_landmarks(vectors, topics[rows])
        return self._landmarks[index]


def _get_first_topics(tags: TagMatrix) -> Array:
    """Return each document's first topic, or OUTLIER, shape (document_count,)."""
    topics = np.full(len(tags.has_topic), OUTLIER, np.int32)
    rows, topic_ids = tags.get_indicators("first").nonzero()
    topics[rows] = topic_ids
    return topics


def _build_labels(model: TopicModel, positions: Array, topics: Array) -> list[dict[str, Any]]:
    labels: list[dict[str, Any]] = []
    for topic in model.topics:
        if len(topic_positions := positions[topics == topic.id]):
            x, y = document_map.find_densest_position(topic_positions).tolist()
            labels.append({"topic": topic.id, "label": topic.label, "documents": len(topic_positions), "x": x, "y": y})
    return sorted(labels, key=lambda label: -label["documents"])


def _build_groups(selections: Sequence[CorpusSelection], sample: Array, by: str, query: SliceQuery) -> dict[str, Any]:
    grouped = GroupedDocuments(selections, TrendsQuery(by=by, categories=MAX_CATEGORIES, **query.slice_fields))
    values, indices = grouped.groups.values, grouped.groups.group_indices[sample]
    return {"by": grouped.column_name, "kind": grouped.kind, "values": values, "indices": indices}


def _read_ids(selections: Sequence[CorpusSelection], sample: Array) -> dict[str, list[str]]:
    chunks = [chunk for each in selections for chunk in each.index.table.scan_column("id", each.rows)]
    corpus_ids = np.array([each.corpus.id for each in selections], object)
    return {
        "ids": pa.chunked_array(chunks).take(sample).to_pylist() if len(sample) else [],
        "corpus_ids": corpus_ids.repeat([len(each.rows) for each in selections])[sample].tolist(),
    }
