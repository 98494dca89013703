"""GCTM's training loop (Equation 4)."""

import math
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from topicd.models.arrays import Array
from topicd.models.device import to_sparse_tensor, use_matmul_precision
from topicd.models.gctm import losses
from topicd.models.gctm.batches import Batch, iter_shuffled_batches
from topicd.models.gctm.graphs import WordGCN, WordGraphs
from topicd.models.gctm.inference import CONTEXT_SCALE, GctmInference
from topicd.models.gctm.network import NORM_EPSILON, GctmNetwork, SparseEmbedding, apply_dropout
from topicd.models.hyperparameters import Hyperparameters
from topicd.models.progress import ProgressCallback

BETA_SMOOTHING, INITIAL_BETA_SCALE = 0.1, 0.3
INITIAL_RATE_FACTOR, WARMUP_FRACTION = 0.1, 0.05


class TrainingSet(NamedTuple):
    tfidf: csr_array
    core_size: int
    context_vectors: Tensor  # Its device is the training device.
    graphs: WordGraphs
    memberships: Tensor | None  # in the initial clusters, shape (document_count, topic_count)


@use_matmul_precision("reduced")
def fit_gctm(
    data: TrainingSet, topic_count: int, config: Hyperparameters, progress: ProgressCallback
) -> tuple[GctmInference, Array]:
    """Return the inference weights, and β, shape (topic_count, core_size)."""
    device, core_size = data.context_vectors.device, data.core_size
    network = GctmNetwork(data.context_vectors.shape[1], *_initialize_decoder(data, topic_count), config).to(device)
    embedding = SparseEmbedding(data.tfidf, config.hidden_size, config.batch_size, device)
    gcns = nn.ModuleList(WordGCN(edges, core_size, topic_count, config.gcn_layers) for edges in data.graphs).to(device)
    parameters = [
        parameter for parameter in [*network.parameters(), *gcns.parameters()] if parameter is not network.beta
    ]
    groups = [{"params": parameters, "factor": 1}, {"params": [network.beta], "factor": config.decoder_rate_factor}]
    optimizer = torch.optim.Adam(groups, betas=config.adam_betas, fused=True)

    batches = iter_shuffled_batches(data.tfidf, core_size, config.batch_size, config.max_reconstructed_rows, device)
    word_topics = None
    for step, batch in enumerate(islice(batches, config.steps)):
        if config.contrast != "none" and step % config.gcn_interval == 0:
            # Columns of β± sum to 1. Scaled to a mean of 1, they stay well above the cosine's epsilon.
            word_topics = core_size * torch.cat([gcn() for gcn in gcns], dim=1)
        rate = config.learning_rate * _compute_rate_factor(step / config.steps)
        for group in optimizer.param_groups:
            group["lr"] = group["factor"] * rate
        optimizer.zero_grad()
        word_sums = embedding.embed_batch(batch)
        _compute_loss(network, data, batch, word_sums, word_topics).backward()
        optimizer.step()
        assert word_sums.grad is not None
        embedding.apply_gradient(batch, word_sums.grad, rate * config.word_rate_factor)
        word_topics = None if word_topics is None else word_topics.detach()
        progress((step + 1) / config.steps)
    return _export_encoder(network, embedding, data), network.beta.numpy(force=True)


def _compute_loss(
    network: GctmNetwork, data: TrainingSet, batch: Batch, word_sums: Tensor, word_topics: Tensor | None
) -> Tensor:
    config, context = network.config, data.context_vectors[batch.document_rows]
    mean, log_variance = network.encode(word_sums, CONTEXT_SCALE * context)
    z = apply_dropout(mean + torch.randn_like(mean) * (0.5 * log_variance).exp(), config.dropout)
    loss = losses.kl_loss(mean, log_variance)
    logits = network.decode(z[: config.max_reconstructed_rows])
    loss += config.reconstruction_weight * losses.reconstruction_loss(logits, batch.targets)
    loss += config.context_weight * losses.cosine_loss(network.context_decoder(mean), context)
    if word_topics is not None:
        positive, negative = batch.core_tfidf.multiply(word_topics).chunk(2, dim=1)  # Equation 11
        contrast = losses.contrastive_loss(z, positive, negative, config.negative_weight, config.contrast)
        loss += config.contrast_weight * contrast
    if data.memberships is not None:
        loss += config.cluster_weight * cross_entropy(mean, data.memberships[batch.document_rows])
    return loss


def _initialize_decoder(data: TrainingSet, topic_count: int) -> tuple[Tensor, Tensor]:
    """Return the core words' log frequency, and β: each cluster's smoothed log-ratio to it, or else random."""
    tfidf, device = data.tfidf[:, : data.core_size], data.context_vectors.device
    frequency = normalize(torch.from_numpy(tfidf.sum(axis=0)).to(device) + 1e-6, p=1, dim=0)
    if data.memberships is None:
        return frequency.log(), nn.init.xavier_uniform_(torch.empty(topic_count, len(frequency), device=device))
    mass = (to_sparse_tensor(tfidf.T.tocsr(), device) @ data.memberships).T
    smoothed = normalize(normalize(mass, p=1) + BETA_SMOOTHING * frequency, p=1)
    return frequency.log(), INITIAL_BETA_SCALE * (smoothed / frequency).log().contiguous()


def _compute_rate_factor(fraction: float) -> float:
    """Return a linear warmup times a cosine decay, at `fraction` of the steps."""
    return min(1, INITIAL_RATE_FACTOR + fraction / WARMUP_FRACTION) * 0.5 * (1 + math.cos(math.pi * fraction))


def _export_encoder(network: GctmNetwork, embedding: SparseEmbedding, data: TrainingSet) -> GctmInference:
    """Return the encoder in numpy, with the batch norm folded in at the whole corpus's statistics."""
    topic_count = len(network.beta)
    raw = GctmInference(
        word_weights=embedding.weights.numpy(force=True),
        context_weights=network.context_layer.weight.T.contiguous().numpy(force=True),
        hidden_bias=network.context_layer.bias.numpy(force=True),
        topic_weights=network.posterior_layer.weight[:topic_count].T.contiguous().numpy(force=True),
        topic_bias=network.posterior_shift[:topic_count].numpy(force=True),
    )
    logits = raw.compute_raw_logits(data.tfidf, data.context_vectors.numpy(force=True))
    scale = 1 / np.sqrt(logits.var(axis=0, dtype=np.float64) + NORM_EPSILON)
    bias = (raw.topic_bias - logits.mean(axis=0, dtype=np.float64) * scale).astype(np.float32)
    return replace(raw, topic_weights=(raw.topic_weights * scale).astype(np.float32), topic_bias=bias)
