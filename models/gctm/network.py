"""GCTM's logistic-normal variational autoencoder (Equation 1)."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import batch_norm, softplus

from topicd.models.gctm.batches import Batch
from topicd.models.hyperparameters import Hyperparameters

NORM_EPSILON = 1e-8  # The variance can fall below the default of 1e-5, and then the posterior collapses.


def apply_dropout(values: Tensor, probability: float) -> Tensor:
    """torch's `dropout` draws its mask several times more slowly on a CPU."""
    return values * torch.rand_like(values).ge_(probability).div_(1 - probability)


class GctmNetwork(nn.Module):
    def __init__(self, context_size: int, background: Tensor, beta: Tensor, config: Hyperparameters) -> None:
        """`background` is the core words' log frequency, and `beta` has shape (topic_count, core_size)."""
        super().__init__()
        topic_count = len(beta)
        self.config = config
        self.context_layer = nn.Linear(context_size, config.hidden_size)
        self.posterior_layer = nn.Linear(config.hidden_size, 2 * topic_count, bias=False)
        self.posterior_shift = nn.Parameter(torch.zeros(2 * topic_count))
        self.beta = nn.Parameter(beta)
        self.context_decoder = nn.Linear(topic_count, context_size)
        self.background = nn.Buffer(background)

    def encode(self, word_sums: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Return the batch-normalized mean and log-variance of z, each of shape (batch_size, topic_count)."""
        hidden = softplus(word_sums + self.context_layer(context))
        raw = self.posterior_layer(apply_dropout(hidden, self.config.dropout))
        outputs = batch_norm(raw, None, None, training=True, eps=NORM_EPSILON) + self.posterior_shift
        mean, log_variance = outputs.chunk(2, dim=1)
        return mean, log_variance

    def decode(self, z: Tensor) -> Tensor:
        """Return logits, shape (batch_size, core_size)."""
        return torch.addmm(self.background, z.softmax(dim=1), self.beta)


class SparseEmbedding:
    """The encoder's word weights, with an optimizer that updates only the rows of a batch's words.

    A word's mean squared gradient follows from its TF-IDF in the corpus, so its Adam-style rate is precomputed. A step
    for 30,000 words on one core takes 9 ms: torch's fused Adam takes 19, Adagrad 28 and SparseAdam 62.
    """

    def __init__(self, tfidf: csr_array, width: int, batch_size: int, device: torch.device) -> None:
        document_count, word_count = tfidf.shape
        squares = np.bincount(tfidf.indices, np.square(tfidf.data), word_count) * min(batch_size / document_count, 1)
        self.weights = torch.zeros(word_count, width, device=device)
        self._rates = torch.from_numpy((squares + 1e-12) ** -0.5).float().to(device)[:, None]
        self._squared_gradients, self._step_count = torch.zeros(width, device=device), 0

    def embed_batch(self, batch: Batch) -> Tensor:
        """Return a leaf tensor, shape (batch_size, width). Pass its gradient to `apply_gradient`."""
        return batch.tfidf.multiply(self.weights).requires_grad_()

    def apply_gradient(self, batch: Batch, gradient: Tensor, rate: float) -> None:
        self._squared_gradients += gradient.square().mean(dim=0)
        self._step_count += 1
        scaled = gradient * (self._squared_gradients / self._step_count + 1e-16).rsqrt() * -rate
        updates = batch.transposed_tfidf.multiply(scaled).mul_(self._rates[batch.word_ids])
        self.weights.index_add_(0, batch.word_ids, updates)
