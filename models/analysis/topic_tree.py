"""Hierarchical clustering of topics: average linkage on the cosine distances of their Topic2Vec vectors."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from topicd.models.arrays import Array
from topicd.models.fitted.model import TopicModel
from topicd.models.labels.derivation import derive_group_label
from topicd.models.topics.parents import group_by_parent

CROSS_PARENT_PENALTY = 4  # Above any cosine distance, so that each parent is complete before it joins another.


class TreeNode(BaseModel):
    id: int = Field(description="For a leaf, the topic id. Group ids follow the last topic id.")
    topic: int | None = Field(description="Null for a group.")
    label: str
    is_parent: bool = Field(False, description="Whether it is the group of all of a parent's topics.")
    share: float
    children: list[int] = Field(description="The ids of a group's two children, the larger first.")
    topics: list[int] = Field(description="Every topic under it, in drawing order.")
    similarity: float = Field(
        description="The mean cosine between the two children's topics, and at most a child's. 1 for a leaf."
    )


def build_topic_tree(model: TopicModel) -> list[TreeNode]:
    """Return the leaves, then the groups by descending similarity. The last node is the root."""
    visible = [topic for topic in model.topics if not topic.hidden]
    nodes = {
        index: TreeNode(id=t.id, topic=t.id, label=t.label, share=t.share, children=[], topics=[t.id], similarity=1)
        for index, t in enumerate(visible)
    }
    if len(nodes) < 2:
        return list(nodes.values())
    parents = {frozenset(group.topic_ids): group.label for group in group_by_parent(visible)}
    vectors = model.unit_vectors[[model.get_topic_row(topic.id) for topic in visible]].astype(np.float64)
    merges = _cluster_topics(vectors, [(topic.parent or "").casefold() for topic in visible])
    language, used_labels = model.vocabulary.languages[0], {topic.label.casefold() for topic in visible}
    for node_id, index in enumerate(np.argsort(merges[:, 2], kind="stable").tolist(), len(model.topics)):
        first, second, distance, _ = merges[index]
        children = sorted((nodes[int(first)], nodes[int(second)]), key=lambda child: -child.share)
        topics = [topic for child in children for topic in child.topics]
        parent = parents.get(frozenset(topics))
        nodes[len(visible) + index] = TreeNode(
            id=node_id,
            topic=None,
            label=parent or derive_group_label([model.topics[topic] for topic in topics], language, used_labels),
            is_parent=parent is not None,
            share=sum(child.share for child in children),
            children=[child.id for child in children],
            topics=topics,
            similarity=1 - distance,
        )
    return list(nodes.values())


def _cluster_topics(vectors: Array, parents: Sequence[str]) -> Array:
    """Return a linkage matrix in which each parent's topics are one subtree. A blank in `parents` is no parent.

    A merge's distance is at least that of its children, but the rows are not sorted by it.
    """
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    names = np.array(parents)
    penalties = CROSS_PARENT_PENALTY * ((names[:, None] != names) | (names == "")) if any(parents) else 0
    merges: Array = linkage(squareform((1 - vectors @ vectors.T).clip(0, 2) + penalties, checks=False), "average")
    distances = [0.0] * len(parents)
    for first, second, distance, _ in merges:
        unpenalized = distance - CROSS_PARENT_PENALTY * (distance > CROSS_PARENT_PENALTY - 1)
        distances.append(max(unpenalized, distances[int(first)], distances[int(second)]))
    merges[:, 2] = distances[len(parents) :]
    return merges
