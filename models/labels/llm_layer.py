"""A language model's texts, which replace a topic's automatic ones and yield to a user's."""

from collections.abc import Sequence

from topicd.models.labels.derivation import get_generated_text
from topicd.models.results import Topic


def apply_llm_texts(topics: Sequence[Topic]) -> list[Topic]:
    """Return `topics` with the texts in `llm`, except where a user wrote one or another topic has the label."""
    topic_by_label = {topic.label.casefold(): topic.id for topic in topics}
    results = []
    for topic in topics:
        changes = {}
        if text := topic.llm:
            if not topic.edited and topic_by_label.setdefault(text.label.casefold(), topic.id) == topic.id:
                changes["label"] = text.label
            if text.description and topic.description == get_generated_text(topic).description:
                changes["description"] = text.description
        results.append(topic.model_copy(update=changes) if changes else topic)
    return results


def revert_llm_text(topic: Topic) -> Topic:
    """Return `topic` as it was before `apply_llm_texts`. It keeps its `llm` field."""
    if topic.llm is None:
        return topic
    generated, changes = get_generated_text(topic), {}
    if not topic.edited and topic.label == topic.llm.label:
        changes["label"] = generated.label
    if topic.description == topic.llm.description:
        changes["description"] = generated.description
    return topic.model_copy(update=changes)
