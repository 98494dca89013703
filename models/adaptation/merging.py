"""Merging topics. The inference weights do not change: a matrix sums the merged topics' columns of θ."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from topicd.models.arrays import Array, normalize_rows, top_k_indices
from topicd.models.errors import InvalidInputError, format_unknown_topic
from topicd.models.fitted.model import TopicModel
from topicd.models.hyperparameters import TOP_WORDS
from topicd.models.labels.derivation import (
    derive_group_label,
    derive_word_label,
    get_generated_text,
    get_used_labels,
    pool_phrases,
    set_generated_text,
)
from topicd.models.options import TrainingOptions
from topicd.models.results import Topic, build_weighted_words
from topicd.models.supervision.evaluation import Evaluation
from topicd.models.supervision.provided_topics import select_codebook_entries
from topicd.models.text.vocabulary import Vocabulary
from topicd.models.topics.overlap import select_non_overlapping
from topicd.models.topics.ranking import Ranking, move_to_front
from topicd.models.topics.summary import compute_model_metrics

MAX_SEED_CHARACTERS = 1000
FUSION_RANK_OFFSET, FUSION_CANDIDATE_COUNT = 3, 10 * TOP_WORDS
SHARE_SMOOTHING = 1e-4  # Every share is 0 once all documents are erased.


def map_merged_ids(groups: Sequence[Sequence[int]], topic_count: int) -> list[int]:
    """Return each topic's id after the merge. Ids are consecutive, and a group is ordered by its lowest id."""
    listed = [topic for group in groups for topic in group]
    if unknown := [topic for topic in listed if not 0 <= topic < topic_count]:
        raise InvalidInputError("unknown_topic", format_unknown_topic(unknown[0], topic_count))
    if len(set(listed)) < len(listed):
        raise InvalidInputError(
            "overlapping_groups", f"Topic {np.bincount(listed).argmax()} is listed twice. Put it in one group, once."
        )
    sizes = [len(group) for group in groups]
    if not sizes or min(sizes) < 2 or sizes[0] == topic_count:
        raise InvalidInputError(
            "invalid_groups", f"Group sizes are {sizes}. Provide groups of at least 2 and under {topic_count} topics."
        )
    lowest = np.arange(topic_count)
    for group in groups:
        lowest[list(group)] = min(group)
    new_ids: list[int] = np.unique(lowest, return_inverse=True)[1].tolist()
    return new_ids


def check_label_sources(groups: Sequence[Sequence[int]], label_from: Sequence[int]) -> None:
    if sum(not set(group).isdisjoint(label_from) for group in groups) < len(label_from):
        raise InvalidInputError("invalid_groups", "label_from must list topics of the groups, at most one of each.")


def build_merge_matrix(new_ids: Sequence[int]) -> Array:
    """Return a binary matrix, shape (old_topic_count, new_topic_count)."""
    return np.eye(max(new_ids) + 1, dtype=np.float32)[list(new_ids)]


def merge_topics(model: TopicModel, new_ids: Sequence[int], label_from: Collection[int] = ()) -> TopicModel:
    """Return the merged model. A merged topic's counts and `coherence` are estimates, until they are recounted.

    The custom labels of the topics in `label_from` take precedence over the others of their groups.
    """
    matrix, term_count = build_merge_matrix(new_ids), len(model.vocabulary.terms)
    groups = [np.flatnonzero(column) for column in matrix.T]
    shares = np.array([topic.share + SHARE_SMOOTHING for topic in model.topics], dtype=np.float32)
    ranking = _merge_rankings(model.ranking, groups, shares, model.vocabulary)
    vectors, is_single = normalize_rows(matrix.T * shares @ model.unit_vectors[term_count:]), matrix.sum(axis=0) == 1
    vectors[is_single] = matrix.T[is_single] @ model.vectors[term_count:]
    topics = [_merge_topic_records(model, new_id, group, ranking, label_from) for new_id, group in enumerate(groups)]
    options, metrics = _merge_options(model.manifest.options, new_ids, topics), dict(model.manifest.metrics)
    if "evaluation" in metrics:
        metrics["evaluation"] = Evaluation.model_validate(metrics["evaluation"]).merge_topics(new_ids).model_dump()
    merged = replace(
        model,
        manifest=model.manifest.model_copy(update={"options": options, "metrics": metrics}),
        inference=replace(model.inference, merge_matrix=model.inference.merge_matrix @ matrix),
        ranking=ranking,
        word_counts=matrix.T @ model.word_counts,
        vectors=np.vstack([model.vectors[:term_count], vectors]),
    )
    language = model.vocabulary.languages[0]
    for new_id in np.flatnonzero(~is_single).tolist():
        topic, sources = topics[new_id], [model.topics[old_id] for old_id in groups[new_id].tolist()]
        if topic.phrases:
            label = derive_group_label(sources, language, get_used_labels(t for t in topics if t is not topic))
        else:
            label = derive_word_label(topic, topics, language)
        topics[new_id] = set_generated_text(topic, label, language)
    return replace_topics(merged, topics)


def replace_topics(model: TopicModel, topics: Sequence[Topic]) -> TopicModel:
    """Return the model with `topics`, and with the metrics that derive from them."""
    metrics = model.manifest.metrics | compute_model_metrics(topics)
    return replace(model, topics=topics, manifest=model.manifest.model_copy(update={"metrics": metrics}))


def replace_ranking(model: TopicModel, ranking: Ranking, coherences: Mapping[int, float]) -> TopicModel:
    """Return the model with `ranking`, and with new words, coherence and texts for the topics in `coherences`."""
    topics, language = list(model.topics), model.vocabulary.languages[0]
    for topic, coherence in coherences.items():
        words = build_weighted_words(model.vocabulary.terms, *ranking.get_top(topic))
        changed = topics[topic].model_copy(update={"words": words, "coherence": coherence})
        label = get_generated_text(changed).label if changed.phrases else derive_word_label(changed, topics, language)
        topics[topic] = set_generated_text(changed, label, language)
    return replace_topics(replace(model, ranking=ranking), topics)


def _merge_rankings(ranking: Ranking, groups: Sequence[Array], topic_shares: Array, vocabulary: Vocabulary) -> Ranking:
    """Return one row per group of topic ids, by reciprocal rank fusion in which larger topics weigh more."""
    merged, term_count = Ranking(*(array[[group[0] for group in groups]] for array in ranking)), len(vocabulary.terms)
    for topic, group in enumerate(groups):
        if len(group) == 1:
            continue
        ids, weights = ranking.words[group], ranking.weights[group].clip(min=0)
        shares = topic_shares[group, None] / topic_shares[group].sum()
        rank_scores = (weights > 0) * np.sqrt(shares) / (np.arange(ids.shape[1]) + FUSION_RANK_OFFSET)
        scores = np.bincount(ids.ravel(), rank_scores.ravel(), term_count)
        ranked = top_k_indices(scores, ids.shape[1])
        names = (vocabulary.terms[term] for term in ranked[: min(FUSION_CANDIDATE_COUNT, np.count_nonzero(scores))])
        top = np.fromiter(select_non_overlapping(names, vocabulary.languages), np.int64)
        mean_weights = np.bincount(ids.ravel(), (shares * weights).ravel(), term_count)[ranked]
        merged.words[topic], merged.weights[topic] = move_to_front(ranked, mean_weights, top)
    return merged


def _merge_options(options: TrainingOptions, new_ids: Sequence[int], topics: Sequence[Topic]) -> TrainingOptions:
    """Seeds are merged with their topics, so that each seed's index is still its topic's id."""
    groups: dict[int, list[str]] = {}
    for new_id, seed in zip(new_ids, options.seed_topic, strict=False):
        groups.setdefault(new_id, []).append(seed)
    seeds = [",".join(group)[:MAX_SEED_CHARACTERS] for group in groups.values()]
    codebook = select_codebook_entries(options.codebook, topics)
    return options.apply_resolved_values({"topics": len(topics), "seed_topic": seeds, "codebook": codebook})


def _merge_topic_records(
    model: TopicModel, new_id: int, old_ids: Array, ranking: Ranking, label_from: Collection[int]
) -> Topic:
    group = [model.topics[old_id] for old_id in map(int, old_ids)]
    if len(group) == 1:
        return group[0].model_copy(update={"id": new_id})
    edited = sorted((topic for topic in group if topic.edited), key=lambda topic: topic.id not in label_from)
    label_source = (edited or group)[0]
    descriptions = [t.description for t in edited if t.description != get_generated_text(t).description]
    return Topic(
        id=new_id,
        key=group[0].key,
        merged_keys=[key for topic in group for key in (topic.key, *topic.merged_keys)][1:],
        label=label_source.label,
        description=descriptions[0] if descriptions else "",
        parent=label_source.parent or next((topic.parent for topic in group if topic.parent), None),
        label_values=[value for topic in group for value in topic.label_values],
        edited=label_source.edited,
        hidden=all(topic.hidden for topic in group),
        share=min(sum(topic.share for topic in group), 1),
        documents=sum(topic.documents for topic in group),
        mentions=min(sum(topic.mentions for topic in group), sum(topic.documents for topic in model.topics)),
        coherence=sum(topic.coherence for topic in group) / len(group),
        words=build_weighted_words(model.vocabulary.terms, *ranking.get_top(new_id)),
        phrases=pool_phrases(group)[0] if all(topic.phrases for topic in group) else [],
    )
