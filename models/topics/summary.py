"""Each topic's record, with its size and its top words, and the model's metrics."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from operator import add
from typing import Any

import numpy as np
from pydantic import JsonValue

from topicd.models.arrays import Array
from topicd.models.results import Topic, build_weighted_words
from topicd.models.topics.ranking import Ranking
from topicd.models.topics.tag_matrix import TagMatrix
from topicd.models.topics.terms import CandidateTerms


@dataclass(frozen=True)
class TopicSizes:
    """Totals by topic, of shape (topic_count,). Those of disjoint sets of documents can be added."""

    document_counts: Array
    mention_counts: Array
    theta_sums: Array
    outlier_count: int

    @classmethod
    def from_scores(cls, tags: TagMatrix, theta_blocks: Iterable[Array]) -> TopicSizes:
        """`theta_blocks` yields the θ of the rows of `tags` that have a topic. An outlier's θ would bias the shares."""
        block_sums = (theta.sum(axis=0, dtype=np.float64) for theta in theta_blocks)
        theta_sums = sum(block_sums, np.zeros(tags.ranks.shape[1]))
        outlier_count = int(np.count_nonzero(~tags.has_topic))
        return cls(tags.count_documents("first"), tags.count_documents("any"), theta_sums, outlier_count)

    @property
    def total_count(self) -> int:
        return int(self.document_counts.sum()) + self.outlier_count

    @property
    def shares(self) -> Array:
        """The mean θ, or zeros without documents."""
        return self.theta_sums / max(int(self.document_counts.sum()), 1)

    def __add__(self, other: TopicSizes) -> TopicSizes:
        return TopicSizes(*map(add, astuple(self), astuple(other), strict=True))

    def to_overrides(self, topics: Sequence[Topic]) -> dict[str, dict[str, Any]]:
        """Return each topic's `documents`, `mentions` and `share`, by topic key."""
        columns = self.document_counts.tolist(), self.mention_counts.tolist(), self.shares.tolist()
        return {
            topic.key: {"documents": documents, "mentions": mentions, "share": share}
            for topic, documents, mentions, share in zip(topics, *columns, strict=True)
        }


def describe_topics(ranking: Ranking, terms: CandidateTerms, theta: Array, recurrence: Array | None) -> list[Topic]:
    """Return the topics with empty labels, which `label_topics` fills."""
    tags = TagMatrix.from_topic_ids(theta.argmax(axis=1), np.ones(len(theta), int), theta.shape[1])
    sizes = TopicSizes.from_scores(tags, [theta])
    top_terms = [ranking.get_top(topic) for topic in range(theta.shape[1])]
    topics = []
    for topic, (ids, weights) in enumerate(top_terms):
        top = build_weighted_words(terms.names, ids, weights)
        topics.append(
            Topic(
                id=topic,
                key=hashlib.sha256(f"{topic} {top}".encode(errors="replace")).hexdigest()[:12],
                label="",
                share=sizes.shares[topic],
                documents=sizes.document_counts[topic],
                coherence=terms.occurrences.compute_coherence(ids),
                recurrence=None if recurrence is None else recurrence[topic],
                words=top,
            )
        )
    return topics


def compute_model_metrics(topics: Sequence[Topic]) -> dict[str, JsonValue]:
    top_words = [entry.word for topic in topics for entry in topic.words]
    return {
        "coherence": sum(topic.coherence for topic in topics) / len(topics),
        "diversity": len(set(top_words)) / max(len(top_words), 1),
        "topic_sizes": [topic.documents for topic in topics],
    }
