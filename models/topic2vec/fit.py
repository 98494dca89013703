"""Topic2Vec training: subsample frequent words, split the tokens into chunks, and run SGD on batches of chunks."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from topicd.models.arrays import Array
from topicd.models.device import use_matmul_precision
from topicd.models.hyperparameters import Hyperparameters
from topicd.models.progress import ProgressCallback
from topicd.models.text.corpus import TrainingCorpus
from topicd.models.text.token_stream import TokenStream
from topicd.models.topic2vec import steps
from topicd.models.topic2vec.steps import CHUNK_SIZE, Chunks, EmbeddingTables

_CELLS_PER_BLOCK = 2_000_000
SHARED_NEGATIVES, NOISE_EXPONENT, NOISE_ENTRIES_PER_TERM = 16, 0.75, 20
SUBSAMPLING_THRESHOLD = 1e-3
LEARNING_RATE, MIN_RATE_FACTOR = {"skipgram": 0.08, "cbow": 0.15}, 0.01
INITIAL_NORM = 0.3  # Ten times word2vec's, which needs about one more epoch for the same scores.
MIN_BATCH_CHUNKS, MAX_BATCH_CHUNKS, TARGET_STEP_COUNT = 8, 128, 300  # A small corpus gets smaller batches.
_TOKENS_PER_BLOCK = 4_000_000


def _to_token_tensors(stream: TokenStream, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return each token's word id and document index, both of shape (token_count,)."""
    lengths = torch.from_numpy(stream.lengths).int().to(device)
    return torch.from_numpy(stream.ids).to(device), torch.repeat_interleave(lengths)


def sample_token_topics(
    corpus: TrainingCorpus, theta: Array, device: torch.device, prior_counts: Array | float = 0
) -> Array:
    """Return a topic for each token of the distinct documents, sampled by θ × p(word | topic), shape (token_count,).

    `prior_counts` has shape (word_count, topic_count).
    p(word | topic) is estimated from the corpus's word counts, so words outside GCTM's decoder get a topic too.
    """
    theta = theta[corpus.distinct_rows]
    # Squaring prevents the many small entries of θ from biasing every topic toward the corpus mean.
    mass = corpus.counts[corpus.distinct_rows].T @ np.square(theta) + prior_counts + 1e-12
    word_given_topic, mixtures = (torch.from_numpy(array).to(device) for array in (mass / mass.sum(axis=0), theta))
    word_ids, document_rows = _to_token_tensors(corpus.distinct_stream, device)
    block_size, blocks = _CELLS_PER_BLOCK // theta.shape[1], []
    for ids, rows in zip(word_ids.split(block_size), document_rows.split(block_size), strict=True):
        cumulative = (mixtures.index_select(0, rows) * word_given_topic.index_select(0, ids)).cumsum(dim=1)
        thresholds = torch.rand(len(ids), 1, device=device) * cumulative[:, -1:]
        blocks.append(torch.searchsorted(cumulative, thresholds)[:, 0].short())
    return torch.cat(blocks).cpu().numpy()


def count_topic_words(corpus: TrainingCorpus, token_topics: Array, topic_count: int) -> Array:
    """Return token counts, shape (topic_count, word_count)."""
    word_count = len(corpus.vocabulary)
    cells = token_topics.astype(np.int32) * word_count + corpus.distinct_stream.ids
    return np.bincount(cells, minlength=topic_count * word_count).reshape(topic_count, word_count).astype(np.float32)


@use_matmul_precision("reduced")
def fit_topic2vec(
    stream: TokenStream,
    token_topics: Array,
    term_count: int,
    topic_count: int,
    config: Hyperparameters,
    device: torch.device,
    progress: ProgressCallback,
    frozen: tuple[Array, Array] | None = None,
) -> Array:
    """Return shape (term_count + topic_count, vector_size). `frozen` has the rows and values of fixed input vectors."""
    shape = term_count + topic_count, config.vector_size
    inputs = torch.randn(shape, device=device) * (INITIAL_NORM / math.sqrt(shape[1]))
    tables = EmbeddingTables(inputs, torch.zeros(shape, device=device))
    is_frozen = torch.zeros(shape[0], dtype=torch.bool, device=device)
    if frozen:
        frozen_rows, values = (torch.from_numpy(array).to(device) for array in frozen)
        tables.inputs[frozen_rows], is_frozen[frozen_rows] = values, True
        initial = tables.inputs.clone()
    ids, documents = _to_token_tensors(stream, device)
    tokens = Chunks(ids, torch.from_numpy(token_topics).to(device), documents)
    frequency = torch.bincount(ids, minlength=term_count).float()
    # In a small vocabulary every word exceeds the fixed threshold, and subsampling would discard most tokens.
    rarity = max(SUBSAMPLING_THRESHOLD, 1 / term_count) * frequency.sum() / frequency
    noise, window = _build_noise_table(frequency), steps.build_window_weights(config.vector_window, device)
    is_skipgram = config.vectors == "skipgram"
    run_step = steps.run_skipgram_step if is_skipgram else steps.run_cbow_step
    for fraction, batch in _iter_batches(tokens, rarity.sqrt() + rarity, config.vector_epochs):
        chunks = batch._replace(topics=batch.topics + term_count)
        negatives = noise[torch.randint(len(noise), (len(chunks.words), SHARED_NEGATIVES), device=device)]
        rate = LEARNING_RATE[config.vectors] * max(1 - fraction, MIN_RATE_FACTOR)
        run_step(tables, chunks, negatives, window, config.vector_negatives, rate)
        if frozen:
            rows = torch.cat([chunks.words, chunks.topics]).unique()
            tables.inputs[rows] = torch.where(is_frozen[rows, None], initial[rows], tables.inputs[rows])
        progress(fraction)
    return (tables.inputs if is_skipgram else _extract_cbow_vectors(tables, term_count)).cpu().numpy()


def _extract_cbow_vectors(tables: EmbeddingTables, term_count: int) -> Tensor:
    """CBOW's topics are outputs. A word is near a topic if they share contexts, or if it predicts the topic."""
    groups = tables.outputs[:term_count], tables.inputs[:term_count], tables.outputs[term_count:]
    # Negative sampling shifts all rows of a group in one direction, which centering removes.
    term_outputs, term_inputs, topics = (normalize(rows - rows.mean(dim=0)) for rows in groups)
    return torch.cat([term_outputs + term_inputs, topics])


def _build_noise_table(frequency: Tensor) -> Tensor:
    """Return term ids, each repeated in proportion to its probability as a negative sample."""
    weights = frequency**NOISE_EXPONENT
    return torch.repeat_interleave((weights * (NOISE_ENTRIES_PER_TERM * len(weights) / weights.sum())).ceil().long())


def _iter_batches(tokens: Chunks, keep_probability: Tensor, epoch_count: int) -> Iterator[tuple[float, Chunks]]:
    """Yield the completed fraction of training, and the next batch of shuffled chunks."""
    total = len(tokens.words)
    size = min(max(total * epoch_count // (CHUNK_SIZE * TARGET_STEP_COUNT), MIN_BATCH_CHUNKS), MAX_BATCH_CHUNKS)
    block_count = math.ceil(total / _TOKENS_PER_BLOCK)
    for epoch in range(epoch_count):
        for blocks_done, block in enumerate(torch.randperm(block_count).tolist()):
            low, high = total * block // block_count, total * (block + 1) // block_count
            positions = low + _sample_chunks(keep_probability[tokens.words[low:high]])
            batches = list(map(Chunks, *(column[positions].long().split(size) for column in tokens), strict=True))
            for index, chunks in enumerate(batches):
                yield (epoch + (blocks_done + index / len(batches)) / block_count) / epoch_count, chunks


def _sample_chunks(keep_probability: Tensor) -> Tensor:
    """Return the positions of subsampled tokens, as shuffled chunks, shape (chunk_count, CHUNK_SIZE)."""
    token_count, device = len(keep_probability), keep_probability.device
    positions = (torch.rand(token_count, device=device) < keep_probability).nonzero()[:, 0]
    if len(positions) < CHUNK_SIZE:  # A tiny corpus fills one chunk by wrapping around.
        positions = torch.arange(CHUNK_SIZE, device=device) % token_count
    offset = int(torch.randint(CHUNK_SIZE, ())) % (len(positions) - CHUNK_SIZE + 1)
    chunks = positions[offset:].unfold(0, CHUNK_SIZE, CHUNK_SIZE)
    return chunks[torch.randperm(len(chunks), device=device)]
