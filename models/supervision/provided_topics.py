"""The topics that labels and a codebook define, matched with those of a base model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from topicd.models.codebook import CodebookEntry, ParsedLabels, normalize_label
from topicd.models.document import Document
from topicd.models.results import Topic

_IDENTIFIER_BOUNDARY = re.compile(r"_+|(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[a-z])\.(?=[a-z])")


@dataclass(frozen=True)
class ProvidedTopics:
    topic_count: int
    """Of the base model's topics and the new provided ones."""
    entries: dict[int, CodebookEntry]
    values: dict[int, list[str]]
    """The label column's values, by topic id."""
    labels: csr_array
    """Binary, shape (document_count, topic_count)."""

    @classmethod
    def build(cls, codebook: Sequence[CodebookEntry], parsed: ParsedLabels, base_topics: Sequence[Topic] = ()) -> Self:
        """A name that no base topic has, as its label or as a value of its column, becomes a topic at the end."""
        id_by_key = {normalize_label(topic.label): topic.id for topic in base_topics}
        id_by_key |= {normalize_label(value): topic.id for topic in base_topics for value in topic.label_values}
        topic_count, values = len(base_topics), dict[int, list[str]]()
        for key in map(normalize_label, [*(entry.label for entry in codebook), *parsed.names]):
            if key not in id_by_key:
                id_by_key[key], topic_count = topic_count, topic_count + 1
        topic_ids = [id_by_key[normalize_label(name)] for name in parsed.names]
        for topic, name in zip(topic_ids, parsed.names, strict=True):
            values.setdefault(topic, []).append(name)
        labels = build_indicators([[topic_ids[index] for index in ids] for ids in parsed.ids], topic_count)
        return cls(topic_count, {id_by_key[normalize_label(e.label)]: e for e in codebook}, values, labels)

    @property
    def is_multilabel(self) -> bool:
        return bool((np.diff(self.labels.indptr) > 1).any())

    def list_codebook_texts(self) -> tuple[list[Document], list[int]]:
        """Return the entries' names, descriptions and examples, and each one's topic."""
        texts, topics = list[Document](), list[int]()
        for topic, entry in self.entries.items():
            name = _IDENTIFIER_BOUNDARY.sub(" ", entry.label)
            entry_texts = [name, *([f"{name}: {entry.description}"] if entry.description else []), *entry.examples]
            texts += map(Document, entry_texts)
            topics += [topic] * len(entry_texts)
        return texts, topics

    def apply_texts(self, topics: Sequence[Topic], base_count: int = 0) -> list[Topic]:
        """Return `topics` with the provided texts, which count as a user's edits. Base topics keep their labels."""
        results = list(topics)
        for topic in self.entries.keys() | self.values.keys():
            old, values = topics[topic], self.values.get(topic, [])
            entry = self.entries.get(topic) or CodebookEntry(label=values[0])
            value_by_key = {normalize_label(value): value for value in [entry.label, *values, *old.label_values]}
            changes = {
                "label": old.label if topic < base_count else entry.label,
                "edited": True,
                "description": entry.description or old.description,
                "parent": entry.parent or old.parent,
                "label_values": list(value_by_key.values()),
            }
            results[topic] = old.model_copy(update=changes)
        return results


def select_codebook_entries(entries: Sequence[CodebookEntry], topics: Sequence[Topic]) -> list[CodebookEntry]:
    """Return, for each of `topics` that one of `entries` defined, the last such entry."""
    entry_by_key = {normalize_label(entry.label): entry for entry in entries}
    matches = ([*filter(None, (entry_by_key.get(normalize_label(v)) for v in topic.label_values))] for topic in topics)
    return [topic_entries[0] for topic_entries in matches if topic_entries]


def build_indicators(id_lists: Sequence[Sequence[int]], column_count: int) -> csr_array:
    """Return a binary matrix, shape (len(id_lists), column_count)."""
    offsets = np.cumsum([0, *map(len, id_lists)])
    columns = np.fromiter((index for ids in id_lists for index in ids), np.int64)
    matrix = csr_array((np.ones(len(columns), np.float32), columns, offsets), shape=(len(id_lists), column_count))
    matrix.sum_duplicates()
    return csr_array(matrix.sign())
