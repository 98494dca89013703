"""Extending a base model's inference with new words and topics. Its existing weights are frozen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, vstack
from scipy.special import logsumexp

from topicd.models.adaptation.alignment import VocabularyAlignment
from topicd.models.arrays import Array, normalize_rows
from topicd.models.context.projection import ContextProjection
from topicd.models.fitted.model import TopicModel
from topicd.models.gctm.inference import CONTEXT_SCALE, GctmInference
from topicd.models.lda.inference import LdaInference
from topicd.models.text.corpus import TrainingCorpus
from topicd.models.text.csr import compute_row_norms, replace_data, scale_rows
from topicd.models.text.token_stream import TokenStream

MAX_SYNTHETIC_DOCUMENTS, MIN_DOCUMENTS_PER_TOPIC = 3000, 20
MIN_SYNTHETIC_LENGTH, MAX_SYNTHETIC_LENGTH = 5, 100
WORD_RIDGE = 0.1  # the L2 penalty of the regression for new words' context rows, relative to the mean eigenvalue
TOPIC_RIDGE = 0.1  # the L2 penalty on a new topic's weights, relative to the summed cross-entropy
MEMBER_THETA = 0.9  # the target θ of a new topic in its cluster's documents
MIN_LOGIT = -8  # the lower bound of a new topic's logit, relative to the base topics' mean log-partition
LDA_PSEUDOCOUNT = 0.01


class SyntheticDocuments(NamedTuple):
    """They represent a base model's corpus, only as negative examples for new topics."""

    tfidf: csr_array  # shape (document_count, base_word_count)
    contexts: Array


class ExtensionInputs(NamedTuple):
    alignment: VocabularyAlignment
    corpus: TrainingCorpus
    contexts: Array  # of the distinct documents, shape (document_count, context_size)
    memberships: Array  # shape (document_count, new_topic_count)
    negatives: SyntheticDocuments
    base_token_count: float
    max_steps: int


def sample_synthetic_documents(base: TopicModel, seed: int) -> SyntheticDocuments:
    generator, word_count = np.random.default_rng(seed), len(base.vocabulary)
    word_counts = base.word_counts.astype(np.float64) + 1e-9
    length = int(np.clip(word_counts.sum() / base.training_document_count, MIN_SYNTHETIC_LENGTH, MAX_SYNTHETIC_LENGTH))
    sizes = min(base.training_document_count, MAX_SYNTHETIC_DOCUMENTS) * word_counts.sum(axis=1) / word_counts.sum()
    ids = np.concatenate(
        [
            generator.choice(word_count, max(int(size), MIN_DOCUMENTS_PER_TOPIC) * length, p=row / row.sum())
            for size, row in zip(sizes, word_counts, strict=True)
        ]
    )
    counts = TokenStream(ids, np.arange(0, len(ids) + 1, length)).count_words(word_count)
    tfidf = replace_data(counts, (1 + np.log(counts.data)) * base.vocabulary.idf[counts.indices])
    tfidf = scale_rows(tfidf, 1 / compute_row_norms(tfidf))
    # A bag of words has no sentence embedding, so the nearest centroid of real documents substitutes for it.
    projected, centroids = tfidf @ base.inference.context.table, base.novelty.centroids
    projected = normalize_rows(projected - projected.mean(axis=0))
    return SyntheticDocuments(tfidf, normalize_rows(projected + centroids[(projected @ centroids.T).argmax(axis=1)]))


def extend_context(
    base: ContextProjection, local: ContextProjection, alignment: VocabularyAlignment, corpus: TrainingCorpus
) -> ContextProjection:
    """Return `base` with rows for new words, regressed from `local`, which is fitted to `corpus` alone."""
    table, is_new = alignment.remap_rows(base.table), alignment.is_new_word
    frequencies = np.bincount(corpus.counts.indices, minlength=len(table))
    shared = np.flatnonzero(~is_new & (frequencies > 0))
    weighted = local.table[shared].T * np.log1p(frequencies[shared])
    gram = weighted @ local.table[shared]
    gram += (WORD_RIDGE * gram.diagonal().mean() + 1e-9) * np.eye(len(gram))
    table[is_new] = local.table[is_new] @ np.linalg.solve(gram, weighted @ table[shared])
    return replace(base, table=table)


def extend_gctm(base: GctmInference, inputs: ExtensionInputs) -> GctmInference:
    """Add one hidden unit and one output per new topic, so that the base topics' logits do not change."""
    alignment, corpus, contexts, memberships, negatives, _, max_steps = inputs
    base = replace(base, word_weights=alignment.remap_rows(base.word_weights))
    if not (new_count := memberships.shape[1]):
        return base
    tfidf = vstack([corpus.tfidf[corpus.distinct_rows], negatives.tfidf @ alignment.word_matrix.T], format="csr")
    contexts, core_size = np.vstack([contexts, negatives.contexts]), corpus.vocabulary.core_size
    log_partitions = logsumexp(base.compute_raw_logits(tfidf, contexts) + base.topic_bias, axis=1)
    offset = log_partitions.mean()
    targets = np.pad(MEMBER_THETA * memberships, ((0, len(negatives.contexts)), (0, 0)))
    word_weights, context_weights, bias = _fit_logits(
        tfidf[:, :core_size], contexts, log_partitions - offset, targets, max_steps
    )
    topic_weights = np.pad(base.topic_weights, (0, new_count))
    topic_weights[-new_count:, -new_count:] = np.eye(new_count)
    # softplus(x - MIN_LOGIT) + MIN_LOGIT is x above MIN_LOGIT.
    return GctmInference(
        word_weights=_append_columns(
            base.word_weights, np.pad(word_weights, ((0, tfidf.shape[1] - core_size), (0, 0)))
        ),
        context_weights=_append_columns(base.context_weights, context_weights / CONTEXT_SCALE),
        hidden_bias=_append_columns(base.hidden_bias, bias[0] - MIN_LOGIT),
        topic_weights=topic_weights,
        topic_bias=_append_columns(base.topic_bias, np.full(new_count, offset + MIN_LOGIT)),
    )


def extend_lda(base: LdaInference, inputs: ExtensionInputs) -> LdaInference:
    """Estimate new words' and new topics' probabilities from their counts in the distinct documents."""
    alignment, corpus, _, memberships, _, base_token_count, _ = inputs
    counts, is_new, old_count = corpus.counts[corpus.distinct_rows], alignment.is_new_word, len(base.prior)
    theta = base.infer_theta(counts @ alignment.word_matrix) * (1 - memberships.sum(axis=1, keepdims=True))
    old_counts, new_counts = counts.T @ theta, counts.T @ memberships + LDA_PSEUDOCOUNT
    probabilities = alignment.remap_rows(base.word_probabilities)
    probabilities[is_new] = old_counts[is_new] / (old_counts.sum(axis=0) + base_token_count / old_count + 1)
    return LdaInference(
        _append_columns(probabilities, new_counts / new_counts.sum(axis=0)).clip(1e-12, 1),
        _append_columns(base.prior, np.full(memberships.shape[1], np.median(base.prior))),
    )


def _fit_logits(tfidf: csr_array, contexts: Array, old_logits: Array, targets: Array, max_steps: int) -> list[Array]:
    """Return word weights, context weights and bias of a softmax regression in which one class has `old_logits`."""
    new_count, bounds = targets.shape[1], np.cumsum([tfidf.shape[1], contexts.shape[1]])

    def compute_loss(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(-1, new_count).astype(np.float32)
        word_weights, context_weights, bias = np.split(weights, bounds)
        logits = (tfidf @ word_weights + contexts @ context_weights + bias).astype(np.float64) - old_logits[:, None]
        log_partitions = np.logaddexp(0, logsumexp(logits, axis=1, keepdims=True))
        errors = (np.exp(logits - log_partitions) - targets).astype(np.float32)
        gradient = np.vstack([tfidf.T @ errors, contexts.T @ errors, errors.sum(axis=0)]).astype(np.float64)
        gradient[:-1] += TOPIC_RIDGE * weights[:-1]
        penalty = TOPIC_RIDGE / 2 * np.square(weights[:-1]).sum()
        return float(log_partitions.sum() - (targets * logits).sum() + penalty), gradient.ravel()

    initial = np.zeros((bounds[-1] + 1) * new_count)
    options = {"maxiter": max_steps, "maxcor": 5, "ftol": 1e-5}
    fitted = minimize(compute_loss, initial, jac=True, method="L-BFGS-B", options=options).x
    return np.split(fitted.reshape(-1, new_count), bounds)


def _append_columns(old: Array, new: Array) -> Array:
    return np.concatenate([old, new], axis=-1, dtype=np.float32)
