"""Fitting the context projection: the principal components of LSA vectors and encoder embeddings together."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from topicd.models.context.encoding import CorpusEmbeddings
from topicd.models.context.group_projection import fit_group_projection
from topicd.models.context.projection import ContextProjection
from topicd.models.device import multiply_sparse, to_sparse_tensor
from topicd.models.text.corpus import TrainingCorpus

LSA_SIZE, LSA_ITERATIONS = 96, 5
CONTEXT_SIZE = 320
FULL_LSA_WEIGHT_WORDS = 50  # From this mean of distinct words per document, LSA weighs as much as the encoder.
WHITENING_EXPONENT, MIN_RELATIVE_VARIANCE = -0.25, 1e-3
SAMPLE_SIZE = 30_000


def fit_context(corpus: TrainingCorpus, embeddings: CorpusEmbeddings, device: torch.device) -> ContextProjection:
    sample = corpus.distinct_rows[np.sort(torch.randperm(len(corpus.distinct_rows))[:SAMPLE_SIZE].numpy())]
    tfidf, mask = corpus.tfidf[sample], embeddings.language_mask
    rows = to_sparse_tensor(tfidf, device)
    # Languages share no words, so LSA would only separate them.
    table = _fit_lsa(tfidf, rows) if mask is None else torch.zeros(tfidf.shape[1], 0, device=device)
    if embeddings.words is not None:
        table = torch.cat([table, _whiten_words(torch.from_numpy(embeddings.words).to(device), rows)], dim=1)
    points, scale = multiply_sparse(rows, table) if table.numel() else table.new_zeros(len(sample), 0), None
    if embeddings.sentences is not None:
        sentences = torch.from_numpy(embeddings.sentences[sample]).to(device)
        scale = 1 / _compute_spread(sentences)
        points = torch.cat([points, scale * sentences], dim=1)

    axes = _compute_principal_axes(points)[1][:, -CONTEXT_SIZE:]
    if mask is not None:
        axes = axes @ _fit_language_projection(points @ axes, torch.from_numpy(mask[sample]).to(device))
    for cells in corpus.ignored_columns.values():
        projection = fit_group_projection(
            (points @ axes).cpu().numpy(), [cells[row] for row in sample], corpus.parents[sample]
        )
        axes = axes @ torch.from_numpy(projection).to(device)
    return ContextProjection(
        table=(table @ axes[: table.shape[1]]).cpu().numpy(),
        centre=(points.mean(dim=0) @ axes).cpu().numpy(),
        sentence_weights=None if scale is None else (scale * axes[table.shape[1] :]).cpu().contiguous().numpy(),
        student=embeddings.student,
    )


def _whiten_words(words: Tensor, rows: Tensor) -> Tensor:
    """Return partially whitened embeddings, since their means per document concentrate in a few directions."""
    variances, axes = _compute_principal_axes(multiply_sparse(rows, words))
    words = words @ (axes * variances.clamp(min=MIN_RELATIVE_VARIANCE * variances[-1] + 1e-12) ** WHITENING_EXPONENT)
    return words / _compute_spread(multiply_sparse(rows, words))


def _fit_lsa(tfidf: csr_array, rows: Tensor) -> Tensor:
    """Return the scaled leading right singular space, shape (word_count, LSA_SIZE), by a randomized range finder."""
    columns = to_sparse_tensor(tfidf.T.tocsr(), rows.device)
    basis = torch.randn(tfidf.shape[1], min(LSA_SIZE, *tfidf.shape), device=rows.device)
    for _ in range(LSA_ITERATIONS):
        basis = torch.linalg.qr(multiply_sparse(columns, multiply_sparse(rows, basis))).Q.contiguous()
    return basis.mul(
        min(1.0, tfidf.nnz / len(rows) / FULL_LSA_WEIGHT_WORDS) ** 0.5 / _compute_spread(multiply_sparse(rows, basis))
    )


def _fit_language_projection(points: Tensor, languages: Tensor) -> Tensor:
    """Return a projection that equalizes the languages' means, so that inference needs no language detection."""
    means = normalize(languages.T[languages.any(dim=0)].float(), p=1) @ points
    differences = (means[1:] - means[:1]).T
    language_subspace: Tensor = differences @ torch.linalg.pinv(differences)
    return torch.eye(len(language_subspace), device=points.device) - language_subspace


def _compute_spread(points: Tensor) -> float:
    return float((points - points.mean(dim=0)).norm(dim=1).mean()) + 1e-6


def _compute_principal_axes(points: Tensor) -> tuple[Tensor, Tensor]:
    """Return the variances in ascending order, and their axes as columns."""
    variances, axes = torch.linalg.eigh(points.T.cov().double())
    return variances.float(), axes.float()
