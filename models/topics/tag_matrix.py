"""The tags of many documents as one sparse matrix, from which counts, filters and trends derive."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, vstack

from topicd.models.arrays import Array
from topicd.models.results import NO_TOPIC, Tag, TagMatch, TopicSelector

BLOCK_SIZE = 2048


@dataclass(frozen=True)
class TagMatrix:
    ranks: csr_array
    """Each topic's position among each document's tags, from 1, shape (document_count, topic_count)."""

    @classmethod
    def from_topic_ids(cls, topic_ids: Array, tag_counts: Array, topic_count: int) -> Self:
        """`topic_ids` concatenates the documents' tags, in order. `tag_counts` has shape (document_count,)."""
        offsets = np.concatenate([[0], np.cumsum(tag_counts, dtype=np.int64)])
        positions = np.arange(1, len(topic_ids) + 1) - np.repeat(offsets[:-1], tag_counts)
        ranks = csr_array((positions.astype(np.int16), topic_ids, offsets), (len(tag_counts), topic_count), copy=True)
        ranks.sum_duplicates()  # scipy would otherwise sort in place on first use, which is not thread-safe.
        return cls(ranks)

    @classmethod
    def from_tags(cls, documents: Sequence[Sequence[Tag]], topic_count: int) -> Self:
        topic_ids = np.fromiter((tag.topic for tags in documents for tag in tags), np.int32)
        return cls.from_topic_ids(topic_ids, np.fromiter(map(len, documents), np.int32), topic_count)

    @classmethod
    def concatenate(cls, matrices: Sequence[Self]) -> Self:
        return cls(vstack([matrix.ranks for matrix in matrices], format="csr"))

    @property
    def has_topic(self) -> Array:
        """False for an outlier, shape (document_count,)."""
        mask: Array = np.diff(self.ranks.indptr) > 0
        return mask

    def select_rows(self, rows: Array) -> Self:
        return type(self)(self.ranks[rows])

    def get_indicators(self, match: TagMatch) -> csr_array:
        """Return whether each document has each topic, shape (document_count, topic_count)."""
        return self.ranks == 1 if match == "first" else self.ranks > 0

    def iter_indicator_blocks(self, match: TagMatch) -> Iterator[Array]:
        """Yield the rows of `get_indicators` as dense blocks."""
        indicators = self.get_indicators(match)
        return (indicators[start : start + BLOCK_SIZE].toarray() for start in range(0, indicators.shape[0], BLOCK_SIZE))

    def compute_mask(self, topic: TopicSelector, match: TagMatch) -> Array:
        """Return whether each document has `topic`, shape (document_count,)."""
        if topic == NO_TOPIC:
            return ~self.has_topic
        ranks: Array = self.ranks[:, [topic]].toarray().ravel()
        mask: Array = ranks == 1 if match == "first" else ranks > 0
        return mask

    def compute_group_mask(self, topics: Sequence[int], match: TagMatch) -> Array:
        """Return whether each document has any of `topics`, shape (document_count,)."""
        mask: Array = np.diff(self.get_indicators(match)[:, list(topics)].indptr) > 0
        return mask

    def count_groups(self, groups: Sequence[Sequence[int]]) -> Array:
        """Return the number of documents that have any topic of each of `groups`, shape (group_count,)."""
        membership = np.zeros((self.ranks.shape[1], len(groups)), bool)
        for index, topics in enumerate(groups):
            membership[list(topics), index] = True
        return np.bincount((self.get_indicators("any") @ csr_array(membership)).indices, minlength=len(groups))

    def count_documents(self, match: TagMatch) -> Array:
        """Return the number of documents that have each topic, shape (topic_count,)."""
        return np.bincount(self.get_indicators(match).indices, minlength=self.ranks.shape[1])

    def count_by_group(self, group_indices: Array, group_count: int, match: TagMatch) -> Array:
        """Return `count_documents` for each group, shape (group_count, topic_count)."""
        (rows, topics), topic_count = self.get_indicators(match).nonzero(), self.ranks.shape[1]
        counts = np.bincount(group_indices[rows] * topic_count + topics, minlength=group_count * topic_count)
        return counts.reshape(group_count, topic_count)
