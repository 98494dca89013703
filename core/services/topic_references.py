"""Resolving the topic numbers, keys and labels in a correction."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from topicd.models.errors import InvalidInputError, format_unknown_topic
from topicd.models.results import Topic

MAX_QUOTED_CHARACTERS = 200


def normalize_label(label: str) -> str:
    return label.strip().casefold()


class TopicResolver:
    def __init__(self, topics: Sequence[Topic]) -> None:
        self.topics = topics
        self._ids = {key: topic.id for topic in topics for key in (topic.key, *topic.merged_keys)}
        self._ids |= {normalize_label(topic.label): topic.id for topic in topics}

    def find_topic(self, name: str) -> int | None:
        """Return the id of the topic whose label or key is `name`, ignoring case and outer spaces."""
        return self._ids.get(normalize_label(name))

    def resolve_topics(self, references: Iterable[int | str]) -> list[int]:
        """Return distinct topic ids, in the order of `references`."""
        return list(dict.fromkeys(map(self._resolve_topic, references)))

    def _resolve_topic(self, reference: int | str) -> int:
        if isinstance(reference, int):
            if not 0 <= reference < len(self.topics):
                raise InvalidInputError("unknown_topic", format_unknown_topic(reference, len(self.topics)))
            return reference
        if (topic := self.find_topic(reference)) is not None:
            return topic
        name = reference[:MAX_QUOTED_CHARACTERS]
        similar = get_close_matches(name, [topic.label for topic in self.topics], 1)
        fix = f"The closest is {similar[0]!r}." if similar else "GET /topics lists them."
        raise InvalidInputError("unknown_topic", f"No topic has the label or key {name!r}. {fix}")
