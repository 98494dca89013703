"""One version of a model's corrections, aligned with the rows of a `DocumentIndex`."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from topicd.core.db.corrections import StoredCorrection
from topicd.core.query.corrections import resolve_topic_keys
from topicd.core.query.document_index import DocumentIndex
from topicd.models.arrays import Array
from topicd.models.results import Topic
from topicd.models.topics.tag_matrix import TagMatrix

UNCORRECTED = np.iinfo(np.int32).max


class CorrectionOverlay:
    """Built in memory, without reading the index's table."""

    def __init__(
        self, index: DocumentIndex, version: int, stored: Sequence[StoredCorrection], topics: Sequence[Topic]
    ) -> None:
        self.version, self.corrections = version, resolve_topic_keys(stored, topics)
        rows = index.find_id_rows(list(self.corrections))
        is_scored = rows >= 0  # An inherited correction may be of a document outside this model's slice.
        self.first_versions: Array = np.full(len(index.rows), UNCORRECTED, np.int32)
        """The version at which each row was first corrected."""
        self.first_versions[rows[is_scored]] = np.array([each.first_version for each in stored])[is_scored]
        topic_lists = self.corrections.values()
        topic_ids = np.fromiter(chain.from_iterable(topic_lists), np.int32)
        corrected = TagMatrix.from_topic_ids(topic_ids, np.fromiter(map(len, topic_lists), np.int32), len(topics))
        sources = index.rows.copy()
        sources[rows[is_scored]] = len(index.rows) + np.flatnonzero(is_scored)
        self.tags = TagMatrix.concatenate([index.tags, corrected]).select_rows(sources)
