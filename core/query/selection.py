"""The documents that a request selects from each of its corpora."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from topicd.core.columns.cells import to_python_values
from topicd.core.db.tables import CorpusRow
from topicd.core.query.corrections import Corrections, apply_corrections
from topicd.core.query.document_index import DocumentIndex
from topicd.core.query.filters import RowFilter
from topicd.core.query.overlay import UNCORRECTED, CorrectionOverlay
from topicd.core.storage.corpus_file import USER_COLUMN_PREFIX
from topicd.core.storage.scores_file import to_matrix
from topicd.core.storage.tags_column import decode_tags
from topicd.models.arrays import Array
from topicd.models.results import NO_TOPIC, TagMatch, TopicSelector
from topicd.models.topics.summary import TopicSizes
from topicd.models.topics.tag_matrix import TagMatrix


@dataclass(frozen=True, eq=False)
class CorpusSelection:
    corpus: CorpusRow
    index: DocumentIndex
    row_filter: RowFilter
    topic: TopicSelector | None = None
    ids: Sequence[str] = ()
    """If empty, documents are not filtered by id."""
    match: TagMatch = "first"
    overlay: CorrectionOverlay | None = None
    corrected: bool | None = None
    """If not None, selects only the corrected documents, or only the others."""
    topic_group: tuple[int, ...] = ()
    """If not empty, selects only documents with one of these topics."""

    @property
    def tags(self) -> TagMatrix:
        """The tags of all of the index's rows, with the corrections."""
        return (self.overlay or self.index).tags

    @property
    def corrections(self) -> Corrections:
        return self.overlay.corrections if self.overlay else {}

    @property
    def corrections_version(self) -> int:
        return self.overlay.version if self.overlay else 0

    def compute_corrected_mask(self, version: int = UNCORRECTED - 1) -> Array:
        """Return whether each of the index's rows has a correction that it already had at `version`."""
        return self.overlay.first_versions <= version if self.overlay else np.zeros(len(self.index.rows), bool)

    @cached_property
    def rows(self) -> Array:
        """The selected row indices, ascending."""
        mask = self.index.get_mask(self.row_filter) if self.row_filter.conditions else None
        if self.topic is not None:
            mask = self.tags.compute_mask(self.topic, self.match) & (mask is None or mask)
        if self.topic_group:
            mask = self.tags.compute_group_mask(self.topic_group, self.match) & (mask is None or mask)
        if self.corrected is not None:
            mask = (self.compute_corrected_mask() == self.corrected) & (mask is None or mask)
        if self.ids:
            rows = np.array(sorted({row for row in map(self.index.find_row, self.ids) if row is not None}), int)
            return rows if mask is None else rows[mask[rows]]
        return self.index.rows if mask is None else np.flatnonzero(mask)

    @cached_property
    def topic_weights(self) -> Array:
        """Each selected row's θ of `topic`, or an outlier's novelty, by which that topic's documents are sorted."""
        if self.topic == NO_TOPIC:
            return self.index.novelty[self.rows]
        assert self.topic is not None
        topic: int = self.topic

        def read_weights(rows: Array) -> Array:
            blocks = self.index.iter_matrix_blocks("theta", rows)
            return np.concatenate([np.empty(0, np.float32), *(theta[:, topic].copy() for theta in blocks)])

        if (uncorrected := self._uncorrected) is None:
            return self._get_or_compute("weights", lambda: read_weights(self.rows))
        weights, added_rows = np.zeros(len(self.index.rows), np.float32), _subtract_rows(self.rows, uncorrected.rows)
        weights[uncorrected.rows], weights[added_rows] = uncorrected.topic_weights, read_weights(added_rows)
        return weights[self.rows]

    def get_topic_sizes(self) -> TopicSizes:
        def compute_sizes() -> TopicSizes:
            theta_blocks = self.index.iter_matrix_blocks("theta", self._rows_with_topic)
            return TopicSizes.from_scores(self.tags.select_rows(self.rows), theta_blocks)

        if (uncorrected := self._uncorrected) is None:
            return self._get_or_compute("sizes", compute_sizes)
        new_rows, old_rows = self._rows_with_topic, uncorrected._rows_with_topic
        theta_terms = chain(
            [uncorrected.get_topic_sizes().theta_sums[None]],
            self.index.iter_matrix_blocks("theta", _subtract_rows(new_rows, old_rows)),
            map(np.negative, self.index.iter_matrix_blocks("theta", _subtract_rows(old_rows, new_rows))),
        )
        sizes = TopicSizes.from_scores(self.tags.select_rows(self.rows), theta_terms)
        return replace(sizes, theta_sums=sizes.theta_sums.clip(min=0))  # The subtraction has rounding errors.

    @property
    def _rows_with_topic(self) -> Array:
        rows: Array = self.rows[self.tags.has_topic[self.rows]]
        return rows

    @property
    def _uncorrected(self) -> CorpusSelection | None:
        """This selection by the model's own tags, or None if that is the same.

        Only its results are cached. Corrections adjust them, so that θ is read only for the rows that differ.
        """
        return replace(self, overlay=None, corrected=None) if self.overlay or self.corrected else None

    def _get_or_compute[T](self, name: str, compute: Callable[[], T]) -> T:
        return self.index.get_or_compute(
            (name, self.row_filter, self.topic, self.match, self.topic_group, *self.ids), compute
        )


def _subtract_rows(rows: Array, other_rows: Array) -> Array:
    return rows[np.isin(rows, other_rows, invert=True, kind="table")]


class Hit(NamedTuple):
    selection_index: int
    row: int
    score: float | None = None


def sum_topic_sizes(selections: Sequence[CorpusSelection]) -> TopicSizes:
    return reduce(add, (selection.get_topic_sizes() for selection in selections))


def read_documents(selections: Sequence[CorpusSelection], hits: Sequence[Hit]) -> list[dict[str, Any]]:
    by_selection = []
    for index, selection in enumerate(selections):
        rows = np.array([hit.row for hit in hits if hit.selection_index == index], int)
        by_selection.append(iter(_read_selection_documents(selection, rows)))
    return [next(by_selection[hit.selection_index]) for hit in hits]


def _read_selection_documents(selection: CorpusSelection, rows: Array) -> list[dict[str, Any]]:
    batch, corpus = selection.index.table.take(rows), selection.corpus
    metadata_columns = [name for name in corpus.columns if name != corpus.id_column and name not in corpus.text_columns]
    cells = {name: to_python_values(batch[USER_COLUMN_PREFIX + name]) for name in metadata_columns}
    ids, texts, tokens = (batch[name].to_pylist() for name in ("id", "text", "tokens"))
    scores = apply_corrections(pa.table(batch.select(["id", "tags"])), selection.corrections)
    tags, predicted, corrected = (
        decode_tags(scores["tags"]),
        decode_tags(batch["tags"]),
        scores["corrected"].to_pylist(),
    )
    return [
        {
            "id": ids[index],
            "corpus_id": corpus.id,
            "text": texts[index],
            "tokens": tokens[index],
            "metadata": {name: values[index] for name, values in cells.items()},
            "theta": theta,
            "topics": tags[index],
            "predicted": predicted[index],
            "corrected": corrected[index],
            "novelty": selection.index.novelty[rows[index]],
        }
        for index, theta in enumerate(to_matrix(batch["theta"]))
    ]
