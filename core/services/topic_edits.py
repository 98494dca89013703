"""Users' edits of topics. They are stored in the model's row, since its files are immutable."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import update
from sqlalchemy.orm import Session

from topicd.core.db.json_types import TopicOverrides, merge_overrides
from topicd.core.db.models import lock_overrides
from topicd.core.db.tables import ModelRow
from topicd.core.errors import ConflictError
from topicd.models.errors import NotFoundError
from topicd.models.fitted.model import TopicModel
from topicd.models.labels.derivation import add_missing_texts, derive_word_label, get_generated_text, is_label_stale
from topicd.models.labels.llm_layer import revert_llm_text
from topicd.models.results import Topic


def edit_topic(
    session: Session, model_id: str, stored_model: TopicModel, topic_id: int, change: Mapping[str, Any]
) -> Topic:
    """Apply `change`, in which None reverts a field, and return the edited topic."""
    key = stored_model.get_topic(topic_id).key
    if (overrides := lock_overrides(session, model_id)) is None:
        raise NotFoundError("unknown_model", f"Model {model_id} has just been deleted.")
    edits, topic_sizes = overrides
    old_topics = stored_model.apply_edits(merge_overrides(edits, topic_sizes)).topics
    if "label" in change:
        change = {**change, "edited": None}
        if change["label"] is None:
            change |= _refresh_label(stored_model, topic_id, old_topics)
    # A parent has no automatic value to revert to, so None is stored, and overrides one in the model's files.
    edit = {**edits.get(key, {}), **change}
    edits[key] = {name: value for name, value in edit.items() if value is not None or name == "parent"}
    topics = stored_model.apply_edits(merge_overrides(edits, topic_sizes)).topics
    if "label" in change:
        # An automatic label stays unique under a language model's, since that can be deleted.
        label = revert_llm_text(topics[topic_id]).label.casefold()
        for other in (*old_topics, *map(revert_llm_text, old_topics)):
            if other.id != topic_id and other.label.casefold() == label:
                raise ConflictError("label_taken", f"Topic {other.id} has the label {other.label!r}. Choose another.")
    session.execute(update(ModelRow).where(ModelRow.id == model_id).values(edits=edits))
    return topics[topic_id]


def _refresh_label(stored_model: TopicModel, topic_id: int, topics: Sequence[Topic]) -> dict[str, Any]:
    """Return the edit that restores the automatic label. An update by 0.1.0 stored its base model's, perhaps stale."""
    stored, vocabulary = stored_model.get_topic(topic_id), stored_model.vocabulary
    label = get_generated_text(stored).label
    if is_label_stale(stored, stored.words, frozenset(), vocabulary):
        label = derive_word_label(stored, topics, vocabulary.languages[0])
    return {} if label == stored.label else {"label": label, "edited": False}


def split_edits(model: TopicModel) -> tuple[TopicModel, TopicOverrides]:
    """Return `model` without the edits that it inherited, and those edits, so that a user can revert them."""
    topics, edits = [], {}
    for topic in map(revert_llm_text, add_missing_texts(model.topics, model.vocabulary.languages[0])):
        defaults = get_generated_text(topic).model_dump() | {"hidden": False}
        edit = {name: value for name, default in defaults.items() if (value := getattr(topic, name)) != default}
        if topic.edited:
            edit["label"] = topic.label
        elif "label" in edit:
            edit["edited"] = False
        if edit:
            edits[topic.key] = edit
        topics.append(topic.model_copy(update=defaults | {"edited": False}))
    return replace(model, topics=topics), edits
