"""Comparison of two models: which topics match, which changed, and which exist in only one."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from topicd.models.arrays import Array, normalize_rows, top_k_indices
from topicd.models.fitted.model import TopicModel
from topicd.models.results import Topic

MIN_SAME_SIMILARITY, MIN_MATCH_SIMILARITY = 0.7, 0.35
COMPARED_WORDS = 100

Status = Literal["same", "changed", "merged", "new", "gone"]


class Pairing(BaseModel):
    status: Status
    topic: int | None = Field(description="In this model. Null if it is gone.")
    label: str | None
    other_topic: int | None = Field(description="In the other model. Null if the topic is new.")
    other_label: str | None
    similarity: float | None = Field(description="The cosine of the two topics' distinctive words, from 0 to 1.")
    added_words: list[str] = Field([], description="Top words that the other model's topic lacks.")
    dropped_words: list[str] = []


def compare_models(model: TopicModel, other: TopicModel) -> list[Pairing]:
    """Return the pairings: by topic key where the models are related, and otherwise one to one by similarity."""
    similarity = _compute_similarity(model, other)
    by_key = {key: topic.id for topic in model.topics for key in (topic.key, *topic.merged_keys)}
    matches = {old.id: by_key[old.key] for old in other.topics if old.key in by_key}
    rows = np.setdiff1d(np.arange(len(model.topics)), list(matches.values()))
    columns = np.setdiff1d(np.arange(len(other.topics)), list(matches))
    for row, column in zip(*linear_sum_assignment(similarity[np.ix_(rows, columns)], maximize=True), strict=True):
        if similarity[rows[row], columns[column]] >= MIN_MATCH_SIMILARITY:
            matches[int(columns[column])] = int(rows[row])

    pairings = []
    for topic in model.topics:
        matched = [old for old in other.topics if matches.get(old.id) == topic.id]
        pairings += [_pair_topics(topic, old, float(similarity[topic.id, old.id]), len(matched)) for old in matched]
        if not matched:
            pairings.append(_build_pairing("new", topic, None))
    return pairings + [_build_pairing("gone", None, old) for old in other.topics if old.id not in matches]


def _pair_topics(topic: Topic, old: Topic, similarity: float, match_count: int) -> Pairing:
    words, old_words = ([entry.word for entry in source.words] for source in (topic, old))
    has_same_words = words == old_words or 2 * len({*words} & {*old_words}) > len(old_words)
    is_same = similarity >= MIN_SAME_SIMILARITY and has_same_words
    pairing = _build_pairing("merged" if match_count > 1 else "same" if is_same else "changed", topic, old, similarity)
    pairing.added_words = [word for word in words if word not in old_words]
    pairing.dropped_words = [word for word in old_words if word not in words]
    return pairing


def _build_pairing(status: Status, topic: Topic | None, old: Topic | None, similarity: float | None = None) -> Pairing:
    return Pairing(
        status=status,
        topic=topic.id if topic else None,
        label=topic.label if topic else None,
        other_topic=old.id if old else None,
        other_label=old.label if old else None,
        similarity=similarity,
    )


def _compute_similarity(model: TopicModel, other: TopicModel) -> Array:
    columns: dict[str, int] = {}
    entries = [_select_distinctive_words(source, columns) for source in (model, other)]
    first, second = (
        csr_array((weights.ravel(), ids.ravel(), np.arange(len(ids) + 1) * ids.shape[1]), (len(ids), len(columns)))
        for ids, weights in entries
    )
    cosines: Array = (first @ second.T).toarray().clip(0, 1)
    return cosines


def _select_distinctive_words(model: TopicModel, columns: dict[str, int]) -> tuple[Array, Array]:
    """Return each topic's top words by √p × log(p / corpus p), as indexes in `columns`, and their weights."""
    topic_shares = model.word_counts / (model.topic_token_counts[:, None] + 1)
    corpus_shares = model.word_counts.sum(axis=0) / (model.topic_token_counts.sum() + 1)
    weights = np.sqrt(topic_shares) * np.log(np.maximum(topic_shares / (corpus_shares + 1e-12), 1))
    best = top_k_indices(weights, COMPARED_WORDS)
    ids = [[columns.setdefault(model.vocabulary.words[word], len(columns)) for word in row] for row in best.tolist()]
    return np.array(ids), normalize_rows(np.take_along_axis(weights, best, axis=1))
