"""The warning about topics that consist of one sender's documents, such as one brand's."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
import regex
from pydantic import JsonValue

from topicd.models.arrays import Array
from topicd.models.groups import DocumentGroups
from topicd.models.languages.segmentation import SEGMENTED_CHARACTER
from topicd.models.text.column_terms import MIN_NAME_RATIO

MIN_TOPIC_DOCUMENTS = 10
MIN_PURITY = 0.85  # the fraction of a topic's documents that have the value
MAX_BASE_RATE = 0.6  # the same fraction in the corpus
# The fraction of texts that name their value. In a column of subjects, only a few values are names, such as "Visa".
MIN_TOPIC_NAMING_RATE, MIN_COLUMN_NAMING_RATE = 0.5, 0.15
MAX_SEARCHED_TEXTS = 200
MAX_NAME_LENGTH = 100
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


def find_mirror_warnings(
    column: str, cells: Sequence[str], topics: Array, texts: Sequence[str]
) -> Iterator[dict[str, JsonValue]]:
    """Yield a warning if some topics mirror `column`. `topics` is each document's topic, or -1.

    A good topic also mirrors a column of subject categories. So the texts must name the value, as they name a brand.
    """
    groups = DocumentGroups.from_cells(cells)
    mirroring_topics: list[JsonValue] = []
    for topic, group in _find_pure_topics(groups, topics):
        pattern, is_inside = _compile_name(groups.values[group]), groups.ids == group
        inside, outside = (
            _compute_match_rate(pattern, texts, mask) for mask in (is_inside & (topics == topic), ~is_inside)
        )
        if inside >= max(MIN_TOPIC_NAMING_RATE, MIN_NAME_RATIO * outside):
            mirroring_topics.append(topic)
    if mirroring_topics and _compute_naming_rate(groups, texts) >= MIN_COLUMN_NAMING_RATE:
        # A read key sees this warning, so it quotes no cell.
        detail = (
            f"Nearly all documents of each of these topics have one value of the column {column!r}, which their texts "
            f"name: {', '.join(map(str, mirroring_topics))}. Unless that column is the subject, train a new model with "
            f"ignore_column={column}."
        )
        yield {"code": "topic_mirrors_column", "detail": detail, "topics": mirroring_topics, "column": column}


def _find_pure_topics(groups: DocumentGroups, topics: Array) -> Iterator[tuple[int, int]]:
    """Yield (topic, group) for each topic that consists of a group which does not dominate the corpus."""
    is_counted, group_sizes = (topics >= 0) & (groups.ids >= 0), groups.sizes
    topic_sizes = np.bincount(topics[topics >= 0])
    pairs, counts = np.unique(topics[is_counted] * len(group_sizes) + groups.ids[is_counted], return_counts=True)
    topic_ids, group_ids = np.divmod(pairs, max(len(group_sizes), 1))
    is_pure = counts >= np.maximum(MIN_PURITY * topic_sizes[topic_ids], MIN_TOPIC_DOCUMENTS)
    is_pure &= group_sizes[group_ids] <= MAX_BASE_RATE * len(topics)
    return zip(topic_ids[is_pure].tolist(), group_ids[is_pure].tolist(), strict=True)


def _compile_name(value: str) -> regex.Pattern[str]:
    """Return a pattern for `value` as a proper name: as in its cell, or its start capitalized or in a handle."""
    words = _WORD.findall(value := value[:MAX_NAME_LENGTH])
    if not any(map(str.isalpha, value)):
        return regex.compile("(?!)")
    if SEGMENTED_CHARACTER.search(value):
        return regex.compile(regex.escape(words[0]))
    name = r"\W?".join(words)
    start = words[0] if len(words[0]) >= 3 else r"\W?".join(words[:2])
    return regex.compile(
        rf"[@#](?i:{start})|\b(?=\p{{Lu}})(?i:{start})\b|(?<!\w){regex.escape(value)}(?!\w)"
        rf"|^(?!.*\p{{Lu}}).*\b(?i:{name})\b",  # In a text without capitals, case is no evidence.
        regex.DOTALL,
    )


def _compute_match_rate(pattern: regex.Pattern[str], texts: Sequence[str], mask: Array) -> float:
    return fmean(bool(pattern.search(texts[row])) for row in _sample_rows(mask))


def _compute_naming_rate(groups: DocumentGroups, texts: Sequence[str]) -> float:
    rows = _sample_rows(groups.ids >= 0)
    return fmean(bool(_compile_name(groups.values[groups.ids[row]]).search(texts[row])) for row in rows)


def _sample_rows(mask: Array) -> Array:
    return np.random.default_rng(0).permutation(np.flatnonzero(mask))[:MAX_SEARCHED_TEXTS]
