"""What a refit changed, for its job's result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from topicd.models.arrays import Array
from topicd.models.results import Topic

NO_TOPIC_ID = -1


def count_topic_changes(topics: Sequence[Topic], old_topics: Array, new_topics: Array) -> dict[str, Any]:
    """Compare two models' own first topics of the same documents. `changes` has the most changed topics first."""
    is_changed = old_topics != new_topics
    gained, lost = (
        np.bincount(ids[is_changed & (ids != NO_TOPIC_ID)], minlength=len(topics)) for ids in (new_topics, old_topics)
    )
    changes = [
        {"topic": topic, "label": topics[topic].label, "gained": int(gained[topic]), "lost": int(lost[topic])}
        for topic in np.argsort(-(gained + lost), kind="stable").tolist()
        if gained[topic] or lost[topic]
    ]
    return {"changed_documents": int(is_changed.sum()), "changes": changes}


def count_agreements(corrections: Mapping[int, Sequence[int]], first_topics: Sequence[int]) -> int:
    """Return the number of corrections that include the model's first topic, or are empty for one of its outliers.

    This is no accuracy: corrections are a biased sample, and a refit is trained on them.
    """
    return sum(first_topics[index] in (topic_ids or [NO_TOPIC_ID]) for index, topic_ids in corrections.items())
