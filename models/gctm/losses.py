"""GCTM's losses, each a mean over the documents of a batch."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, softplus

from topicd.models.gctm.batches import SparseRows
from topicd.models.options import Contrast


def kl_loss(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return the KL divergence from the posterior to a standard normal prior: the first term of Equation 2."""
    return 0.5 * (log_variance.exp() + mean.square() - 1 - log_variance).sum(dim=1).mean()


def reconstruction_loss(logits: Tensor, tfidf: SparseRows) -> Tensor:
    """Return the second term of Equation 2, with TF-IDF in place of counts."""
    loss: Tensor = _SparseCrossEntropy.apply(logits, tfidf)
    return loss


class _SparseCrossEntropy(torch.autograd.Function):
    """Autograd would allocate a dense gradient of the targets, and compute the softmax a second time."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: SparseRows) -> Tensor:
        rows = torch.repeat_interleave(targets.offsets.diff(), output_size=len(targets.columns))
        entries, weights = rows * logits.shape[1] + targets.columns, targets.weights / len(logits)
        probabilities = logits.softmax(dim=1)
        ctx.save_for_backward(probabilities, rows, entries, weights)
        return -torch.dot(probabilities.flatten().index_select(0, entries).log(), weights)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        probabilities, rows, entries, weights = ctx.saved_tensors
        weights = weights * gradients[0]
        gradient = probabilities.mul_(weights.new_zeros(len(probabilities)).index_add_(0, rows, weights)[:, None])
        gradient.view(-1).index_add_(0, entries, -weights)
        return gradient, None


def contrastive_loss(z: Tensor, positive: Tensor, negative: Tensor, negative_weight: float, kind: Contrast) -> Tensor:
    """Return Equation 3 on cosines, or one of the ablations of section 4.2.3."""
    positive_cosine, negative_cosine = cosine_similarity(z, positive), cosine_similarity(z, negative)
    if kind == "positive":
        return -positive_cosine.mean()
    if kind == "negative":
        return negative_cosine.mean()
    # -log(e^p / (e^p + α e^n)) is softplus(n - p + log α).
    return softplus(negative_cosine - positive_cosine + math.log(negative_weight)).mean()


def cosine_loss(decoded: Tensor, context: Tensor) -> Tensor:
    """The rows of `context` have unit length."""
    cosines: Tensor = (decoded * context).sum(dim=1) / decoded.norm(dim=1).clamp(min=1e-8)
    return 1 - cosines.mean()
