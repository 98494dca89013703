"""Nearest neighbors by meaning and wording, and their weighted graph."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from topicd.models.device import build_sparse_tensor, multiply_dense

MAX_NEIGHBORS, MIN_DOCUMENTS_PER_NEIGHBOR, SEARCH_BLOCK_SIZE = 30, 20, 256
LEXICAL_WEIGHT = 0.6  # of the lexical cosine, relative to the context vectors'
# A feature in n documents costs n² products. The most frequent, which weigh least, are dropped to bound the total.
MAX_PRODUCTS_PER_PAIR, MIN_PRODUCT_LIMIT = 0.4, 10_000_000
RANK_OFFSET, RANK_EXPONENT = 2, -0.3  # An edge's weight is (rank + offset) ** exponent.
# It also falls with the similarity relative to a near neighbor's, since most neighbors of a rare subject are unrelated.
REFERENCE_RANK, SIMILARITY_EXPONENT, MIN_SIMILARITY_RATIO = 3, 4, 0.05
_MAX_PRODUCT_THREADS = 4  # scipy's product is single-threaded, and each one in progress holds a block in memory.


def find_neighbors(points: Tensor, lexical_features: csr_array | None) -> tuple[Tensor, Tensor]:
    """Return each point's neighbors and their similarities, nearest first, shape (point_count, neighbor_count)."""
    neighbor_count = min(MAX_NEIGHBORS, max(1, len(points) // MIN_DOCUMENTS_PER_NEIGHBOR))
    features = (
        csr_array((len(points), 0), dtype=np.float32)
        if lexical_features is None
        else _drop_frequent_features(lexical_features)
    )
    columns = LEXICAL_WEIGHT * features.T.tocsr()
    slices, blocks = [slice(i, i + SEARCH_BLOCK_SIZE) for i in range(0, len(points), SEARCH_BLOCK_SIZE)], []
    with ThreadPoolExecutor(thread_count := min(torch.get_num_threads(), _MAX_PRODUCT_THREADS)) as pool:
        products = pool.map(lambda rows: (features[rows] @ columns).toarray(), slices, buffersize=thread_count)
        for rows, product in zip(slices, products, strict=True):
            similarities = torch.from_numpy(product).to(points)
            similarities += multiply_dense(points[rows], points.T)
            similarities.diagonal(rows.start).fill_(-torch.inf)
            blocks.append(similarities.topk(neighbor_count))
    return torch.cat([block.indices for block in blocks]), torch.cat([block.values for block in blocks])


def build_adjacency(neighbors: Tensor, similarities: Tensor) -> Tensor:
    """Return a sparse, symmetric and degree-normalized matrix, shape (point_count, point_count)."""
    (size, neighbor_count), device = neighbors.shape, neighbors.device
    edges = torch.stack([torch.arange(size, device=device).repeat_interleave(neighbor_count), neighbors.flatten()])
    edges = torch.cat([edges, edges.flip(0)], dim=1)
    references = similarities[:, :REFERENCE_RANK][:, -1:].clamp(min=1e-6)
    weights = (similarities / references).clamp(MIN_SIMILARITY_RATIO, 1) ** SIMILARITY_EXPONENT
    weights = (
        (weights * (torch.arange(neighbor_count, device=device) + RANK_OFFSET) ** RANK_EXPONENT).flatten().repeat(2)
    )
    scale = torch.zeros(size, device=device).index_add_(0, edges[0], weights).rsqrt()
    return build_sparse_tensor(edges, weights * scale[edges[0]] * scale[edges[1]], size)


def _drop_frequent_features(features: csr_array) -> csr_array:
    frequencies = np.bincount(features.indices, minlength=features.shape[1])
    order, limit = (
        frequencies.argsort(kind="stable"),
        max(MAX_PRODUCTS_PER_PAIR * features.shape[0] ** 2, MIN_PRODUCT_LIMIT),
    )
    return features[:, np.sort(order[np.square(frequencies[order]).cumsum() <= limit])]
