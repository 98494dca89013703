"""One SGD step of negative sampling, batched as matrix products.

One `bmm` scores each chunk of tokens against itself, weighted by the window, and against negatives that the chunk
shares. Topics are rows of the same two tables as the terms, after them. The gradients are written out: autograd with
torch.optim.SGD takes 1.4 times as long per step on one core, and cannot limit the step of an individual row.
"""

from typing import NamedTuple

import torch
from torch import Tensor

CHUNK_SIZE = 32
TOPIC_STRIDE = 8  # Topics are the most frequent tokens, so they are subsampled as word2vec subsamples frequent words.
# The maximum of learning rate × pair count for one row in one step, up to this squared norm of the vectors.
MAX_STEP_SIZE, REFERENCE_SQUARED_NORM, NORM_SAMPLE_CHUNKS = 3.0, 8.0, 8


class Chunks(NamedTuple):
    """Each tensor has shape (chunk_count, CHUNK_SIZE)."""

    words: Tensor
    topics: Tensor
    documents: Tensor


class EmbeddingTables(NamedTuple):
    inputs: Tensor
    outputs: Tensor


def build_window_weights(window: int, device: torch.device) -> Tensor:
    """Return the probability that word2vec's random-width window contains each pair, shape (CHUNK_SIZE, CHUNK_SIZE)."""
    position = torch.arange(CHUNK_SIZE, device=device)
    distance = (position[:, None] - position).abs()
    return ((window + 1 - distance) / window).clamp(min=0).fill_diagonal_(0)


def run_skipgram_step(
    tables: EmbeddingTables, chunks: Chunks, negatives: Tensor, window: Tensor, negatives_per_pair: int, rate: float
) -> None:
    """Equation 5: each word, and its topic, predicts the words around it."""
    pairs = _compute_pair_weights(chunks, window)
    pairs = torch.cat([pairs, pairs[:, ::TOPIC_STRIDE]], dim=1)
    weights = torch.cat([pairs, _compute_negative_weights(pairs, negatives, negatives_per_pair)], dim=2)
    source_ids = torch.cat([chunks.words, chunks.topics[:, ::TOPIC_STRIDE]], dim=1)
    sources, targets = _gather_rows(tables.inputs, source_ids), torch.cat([chunks.words, negatives], dim=1)
    gradients, max_step = _update_outputs(sources, tables.outputs, targets, weights, CHUNK_SIZE, rate)
    _apply_gradients(tables.inputs, source_ids, gradients, weights.sum(dim=2), rate, max_step)


def run_cbow_step(
    tables: EmbeddingTables, chunks: Chunks, negatives: Tensor, window: Tensor, negatives_per_pair: int, rate: float
) -> None:
    """Equation 4: the mean of the words around a token predicts its word and its topic."""
    pairs = _compute_pair_weights(chunks, window)
    width = pairs.sum(dim=2, keepdim=True)
    word_pairs = torch.eye(CHUNK_SIZE, device=window.device) * (width > 0)
    topic_pairs, topics = word_pairs[:, :, ::TOPIC_STRIDE], chunks.topics[:, ::TOPIC_STRIDE]
    negative_topics = topics.roll(1, dims=0)  # Chunks are shuffled, so these are a random sample.
    negative_word_weights = _compute_negative_weights(word_pairs, negatives, negatives_per_pair)
    negative_topic_weights = _compute_negative_weights(topic_pairs, negative_topics, negatives_per_pair)
    weights = torch.cat([word_pairs, topic_pairs, negative_word_weights, negative_topic_weights], dim=2)
    targets = torch.cat([chunks.words, topics, negatives, negative_topics], dim=1)
    means = torch.bmm(pairs / width.clamp(min=1e-6), _gather_rows(tables.inputs, chunks.words))
    gradients, max_step = _update_outputs(means, tables.outputs, targets, weights, CHUNK_SIZE + topics.shape[1], rate)
    # As in word2vec, each word of the window receives the mean's whole gradient.
    pair_counts = pairs @ weights.sum(dim=2, keepdim=True)
    _apply_gradients(tables.inputs, chunks.words, pairs @ gradients, pair_counts, rate, max_step)


def _compute_pair_weights(chunks: Chunks, window: Tensor) -> Tensor:
    return window * (chunks.documents[:, :, None] == chunks.documents[:, None, :])


def _compute_negative_weights(pairs: Tensor, negatives: Tensor, negatives_per_pair: int) -> Tensor:
    """Return weights with which the shared negatives count as `negatives_per_pair` for each positive pair."""
    shared_count = negatives.shape[1]
    return (pairs.sum(dim=2, keepdim=True) * (negatives_per_pair / shared_count)).expand(-1, -1, shared_count)


def _update_outputs(
    sources: Tensor, outputs: Tensor, targets: Tensor, weights: Tensor, positive_count: int, rate: float
) -> tuple[Tensor, Tensor]:
    """Update the rows `targets`, positives first. Return the gradients of `sources`, and their maximum step."""
    rows = _gather_rows(outputs, targets)
    errors = torch.bmm(sources, rows.mT).sigmoid_()
    errors[:, :, :positive_count] -= 1
    errors *= weights
    _apply_gradients(outputs, targets, errors.mT @ sources, weights.sum(dim=1), rate, _compute_max_step(sources))
    return torch.bmm(errors, rows), _compute_max_step(rows)


def _compute_max_step(vectors: Tensor) -> Tensor:
    """The loss's curvature grows with the norm of the other side's `vectors`, so a fixed step would diverge."""
    squared_norm = vectors[:NORM_SAMPLE_CHUNKS].square().sum(dim=2).mean()
    return MAX_STEP_SIZE / (squared_norm / REFERENCE_SQUARED_NORM).clamp(min=1)


def _gather_rows(table: Tensor, ids: Tensor) -> Tensor:
    return table.index_select(0, ids.flatten()).view(*ids.shape, -1)


def _apply_gradients(
    table: Tensor, ids: Tensor, gradients: Tensor, pair_counts: Tensor, rate: float, max_step: Tensor
) -> None:
    """Each gradient is a sum over `pair_counts` pairs. A row in many pairs would overshoot, so its rate is lowered."""
    ids = ids.flatten()
    row_pair_counts = torch.zeros(len(table), device=table.device).index_add_(0, ids, pair_counts.flatten())
    rates = (max_step / row_pair_counts.index_select(0, ids)).clamp(max=rate)
    table.index_add_(0, ids, gradients.flatten(0, 1).mul_(-rates[:, None]))
