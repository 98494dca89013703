"""`refit`: a model that has learned corrections, with the same topics."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import batched, compress

import numpy as np
from scipy.optimize import linear_sum_assignment

from topicd.models.arrays import Array
from topicd.models.context.encoding import DocumentEmbedder
from topicd.models.device import translate_gpu_memory_errors
from topicd.models.document import Columns, Document
from topicd.models.errors import InvalidInputError, format_unknown_topic
from topicd.models.fitted.inference import ThetaEstimator
from topicd.models.fitted.model import TopicModel
from topicd.models.fitted.scoring import EmbedDocuments, score_documents
from topicd.models.progress import StageTracker
from topicd.models.results import Inference
from topicd.models.segments.words import WordSequence
from topicd.models.supervision.corrections import apply_changes, find_duplicates, fit_corrections, spread_corrections
from topicd.models.supervision.evaluation import mark_inherited
from topicd.models.supervision.features import MAX_WORDING_FEATURES, Features
from topicd.models.supervision.head import GATE_COUNT, Gate
from topicd.models.supervision.provided_topics import build_indicators
from topicd.models.supervision.regression import add_gates
from topicd.models.text.corpus import hash_bags
from topicd.models.text.hashed_wording import NO_HASHES, select_wording
from topicd.models.text.non_answers import mark_non_answers
from topicd.models.text.tokenized_corpus import TokenizedCorpus
from topicd.models.training.pipeline import TrainingResult
from topicd.models.training.scoring import BLOCK_SIZE, collect_scores
from topicd.models.training.supervised import split_merged_labels
from topicd.models.training.units import split_documents

SAMPLE_SIZE, MAX_CORRECTIONS = 10_000, 50_000
MAX_SAMPLE_CHARACTERS = 10_000_000


@translate_gpu_memory_errors()
def refit(
    model: TopicModel,
    documents: Iterable[Document],
    vectors: Array,
    corrections: Mapping[int, Sequence[int]],
    *,
    report: Callable[[str, float], None],
    columns: Columns | None = None,
) -> TrainingResult:
    """Return `model` after it has learned `corrections`, and the scores of all `documents`, which is re-iterable.

    `vectors` has the documents' stored context vectors. `corrections` maps a document's index to its topic ids, which
    are empty for no topic. A document with a label in `columns` does not follow the corrections of similar ones.
    """
    if unknown := [topic for topics in corrections.values() for topic in topics if not 0 <= topic < len(model.topics)]:
        raise InvalidInputError("unknown_topic", format_unknown_topic(unknown[0], len(model.topics)))
    tracker, options, embed = StageTracker(report), model.manifest.options, model.embed_documents
    if options.unit == "clause" and options.context == "full":  # Clauses' vectors are not stored.
        embed = DocumentEmbedder(model.vocabulary.preprocessor, model.encoder).embed
    uses_vectors = options.context == "full" and options.unit != "clause"

    with tracker.track("topics"):
        if corrections:
            rows = _sample_rows(documents, corrections, options.seed)
            sample = list(compress(documents, np.isin(np.arange(len(vectors)), rows)))
            cells = (columns or {}).get(options.label_column or "")
            is_labelled = np.array([bool(cells and (cells[row] or "").strip()) for row in rows.tolist()])
            expected = [corrections.get(row) for row in rows.tolist()]
            estimator = _learn_corrections(
                model, sample, vectors[rows] if uses_vectors else None, expected, is_labelled, embed
            )
            manifest = model.manifest.model_copy(update={"metrics": mark_inherited(model.manifest.metrics)})
            model = replace(model, inference=estimator, manifest=manifest)
    with tracker.track("scoring") as progress:
        blocks = []
        for index, block in enumerate(batched(documents, BLOCK_SIZE, strict=False)):
            start, tokens = index * BLOCK_SIZE, model.vocabulary.preprocessor.tokenize(block)
            stored = vectors[start : start + len(block)] if uses_vectors else None
            blocks.append(score_documents(model, block, tokens, embed, vectors=stored))
            progress((start + len(block)) / len(vectors))
        model, scores = collect_scores(model, blocks)
    return TrainingResult(model, scores, tracker.timings, [], {})


def _sample_rows(documents: Iterable[Document], corrections: Mapping[int, Sequence[int]], seed: int) -> Array:
    """Return the ascending indexes of the corrected documents and of a random sample."""
    generator, sizes = np.random.default_rng(seed), np.fromiter((d.character_count for d in documents), np.int64)
    rows = generator.permutation(len(sizes))[:SAMPLE_SIZE]
    corrected = generator.permutation(sorted(corrections))[:MAX_CORRECTIONS]
    return np.union1d(rows[sizes[rows].cumsum() <= MAX_SAMPLE_CHARACTERS], corrected)


def _learn_corrections(
    model: TopicModel,
    texts: list[Document],
    vectors: Array | None,
    expected: Sequence[Sequence[int] | None],
    is_labelled: Array,
    embed: EmbedDocuments,
) -> ThetaEstimator:
    """`expected` has each text's correction, or None."""
    vocabulary, estimator, parents = model.vocabulary, model.inference.ensure_head(), np.arange(len(texts))
    assert estimator.head
    if model.manifest.options.unit == "clause":
        texts, parents = split_documents(texts, vocabulary)
    tokens = vocabulary.preprocessor.tokenize(texts)
    bags = vocabulary.vectorize_tokens(tokens)
    if vectors is None:
        has_full_context = model.manifest.options.context == "full"
        sentences = (
            embed(texts) if has_full_context else estimator.context.estimate_sentences(tokens, vocabulary.preprocessor)
        )
        vectors = estimator.context.project(bags.tfidf, sentences)
    head, context = estimator.head, vectors.astype(np.float32)
    logits = estimator.compute_logits(bags.counts, Features.build(context, bags.tfidf, tokens, head.wording_hashes))
    scores = head.compute_scores(logits[:, GATE_COUNT:])

    corrected = np.flatnonzero([expected[parent] is not None for parent in parents.tolist()])
    labels = build_indicators(
        [expected[parent] or () for parent in parents[corrected].tolist()], len(model.topics)
    ).toarray()
    labels = _assign_to_clauses(labels, scores[corrected] @ estimator.merge_matrix, parents[corrected])
    is_whole, needs_acceptance = _mark_exceptions(model, tokens, context, bags.oov_rates, scores)
    gates = np.zeros((len(corrected), GATE_COUNT), bool)
    gates[:, Gate.REJECT] = ~(has_topic := labels.any(axis=1))
    gates[:, Gate.ACCEPT] = has_topic & (needs_acceptance | (bags.stream.lengths == 0))[corrected]
    gates[:, Gate.WHOLE] = has_topic & (is_whole[corrected] | (labels.sum(axis=1) > 1)) & (not head.is_multilabel)
    labels = split_merged_labels(labels, scores[corrected], estimator.merge_matrix)
    if not head.is_multilabel:
        labels /= labels.sum(axis=1, keepdims=True).clip(min=1)
    labels[~has_topic] = scores[corrected[~has_topic]]

    changes = spread_corrections(context, scores, corrected, labels) * ~is_labelled[parents, None]
    targets = apply_changes(scores, changes, is_multilabel=head.is_multilabel)
    sources, gate_targets = find_duplicates(context, corrected), logits[:, :GATE_COUNT] > 0
    targets[sources >= 0], gate_targets[sources >= 0] = labels[sources[sources >= 0]], gates[sources[sources >= 0]]

    distinct_rows = np.unique(hash_bags(tokens.body, 2), return_index=True)[1]
    hashes = NO_HASHES
    if tokens.has_short_texts:
        hashes = select_wording(tokens, np.sort(distinct_rows), parents, vocabulary.preprocessor, MAX_WORDING_FEATURES)
    features = Features.build(context, bags.tfidf, tokens, hashes)
    if has_topic.any():
        head = fit_corrections(head, features, logits[:, GATE_COUNT:], targets, corrected[has_topic])
    return replace(estimator, head=add_gates(head, features, gate_targets, logits[:, :GATE_COUNT]))


def _mark_exceptions(
    model: TopicModel, tokens: TokenizedCorpus, context: Array, oov_rates: Array, scores: Array
) -> tuple[Array, Array]:
    """Return whether tagging may cut each text, and whether it would give it no topic."""
    may_be_cut, is_rejected = np.zeros((2, len(context)), bool)
    if model.segmenter:
        sequence = WordSequence(tokens, model.vocabulary.languages)
        may_be_cut[model.segmenter.propose_cuts(sequence, sequence.documents)[0]] = True
        is_rejected = mark_non_answers(tokens, model.vocabulary)
    if (threshold := model.manifest.options.outlier_threshold) is not None:
        distances = model.novelty.compute_distances(Inference(scores, [], [], context), oov_rates)
        is_rejected |= model.novelty.rank_segments(distances) > threshold
    return may_be_cut, is_rejected


def _assign_to_clauses(labels: Array, scores: Array, parents: Array) -> Array:
    """Return `labels`, with a document's topics divided among its clauses so that each topic has one."""
    assigned = np.zeros_like(labels)
    for rows in np.split(np.arange(len(parents)), np.flatnonzero(np.diff(parents)) + 1):
        if len(topics := np.flatnonzero(labels[rows[0]])):
            fits = np.log(scores[np.ix_(rows, topics)] + 1e-9)
            best_rows, best_topics = rows[fits.argmax(axis=0)], topics[fits.argmax(axis=1)]
            row_indexes, topic_indexes = linear_sum_assignment(fits, maximize=True)
            best_rows[topic_indexes], best_topics[row_indexes] = rows[row_indexes], topics[topic_indexes]
            assigned[best_rows, topics] = assigned[rows, best_topics] = 1
    return assigned
