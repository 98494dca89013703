"""The positive and negative word graphs (Equations 6 to 8), from co-occurrence in sliding windows, and their GCN."""

import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from topicd.models.arrays import compute_npmi
from topicd.models.device import build_sparse_tensor, multiply_sparse
from topicd.models.hyperparameters import Hyperparameters
from topicd.models.text.token_stream import TokenStream

with warnings.catch_warnings():
    # On import, torch-geometric scripts some pooling layers, none of which GCTM uses.
    warnings.filterwarnings("ignore", r"`torch\.jit\.script` is", FutureWarning)
    from torch_geometric.nn import GCNConv
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import add_self_loops, to_undirected

MAX_EDGES_PER_WORD = 32
_PAIRS_PER_BLOCK = 4_000_000
_BLOCKS_PER_MERGE = 16  # bounds memory by the number of distinct pairs

_PairCounts = tuple[Tensor, Tensor]  # keys `i * word_count + j`, and the number of windows that contain each pair
GCN_HIDDEN_SIZE = 32


class Edges(NamedTuple):
    endpoints: Tensor  # shape (2, edge_count)
    weight: Tensor


class WordGraphs(NamedTuple):
    positive: Edges
    negative: Edges


def build_word_graphs(
    stream: TokenStream, word_count: int, config: Hyperparameters, device: torch.device
) -> WordGraphs:
    """Return each word's strongest edges. Only words that share a window have an edge, even a negative one."""
    pairs, npmi = compute_window_npmi(stream, word_count, config.graph_window, device)
    related, unrelated = npmi >= config.positive_threshold, npmi <= -config.negative_threshold
    positive = _select_strongest_edges(Edges(pairs[:, related], npmi[related]), word_count)
    negative = _select_strongest_edges(Edges(pairs[:, unrelated], -npmi[unrelated]), word_count)
    return WordGraphs(Edges(*add_self_loops(*positive, fill_value=1.0, num_nodes=word_count)), negative)


def build_adjacency(edges: Edges, word_count: int) -> Tensor:
    """Return the sparse matrix D^-1/2 A D^-1/2, without adding self-loops."""
    endpoints, weight = gcn_norm(*edges, num_nodes=word_count, add_self_loops=False)
    return build_sparse_tensor(endpoints, weight, word_count)


def compute_negative_cosine(negative: Edges, tfidf: csr_array) -> float:
    """Return the documents' mean cosine with their negative samples (Equation 13). Low means few false negatives."""
    documents = torch.from_numpy(tfidf.T.toarray()).to(negative.weight.device)
    samples = multiply_sparse(build_adjacency(negative, tfidf.shape[1]), documents)
    return float(torch.cosine_similarity(documents, samples, dim=0).mean())


def compute_window_npmi(stream: TokenStream, word_count: int, window: int, device: torch.device) -> Edges:
    """Return the NPMI of each pair i < j that shares a window. A document shorter than `window` is one window."""
    ids = torch.from_numpy(stream.ids).to(device).long()
    first, last = _find_window_ranges(ids, stream, window)
    window_count = float(np.where(stream.lengths > 0, np.maximum(stream.lengths - window + 1, 1), 0).sum())
    range_sizes = (last - first + 1).clamp(min=0).float()
    marginal = torch.zeros(word_count, device=device).index_add_(0, ids, range_sizes) / window_count

    blocks: list[_PairCounts] = []
    for block in _count_pairs(ids, first, last, word_count, window):
        blocks = [_merge_counts(blocks), block] if len(blocks) == _BLOCKS_PER_MERGE else [*blocks, block]
    keys, counts = _merge_counts(blocks)
    pairs, joint = torch.stack([keys // word_count, keys % word_count]).long(), counts / window_count
    npmi = compute_npmi(joint, marginal[pairs[0]] * marginal[pairs[1]], torch.log)
    return Edges(pairs, npmi.masked_fill(joint >= 1, 1.0))


def _find_window_ranges(ids: Tensor, stream: TokenStream, window: int) -> tuple[Tensor, Tensor]:
    """Return for each token the first and last start of the windows in which it is its word's first occurrence.

    A window then counts once for a word or a pair, however often they repeat in it, and windows are never materialized.
    """
    offsets = torch.from_numpy(stream.offsets).to(ids.device)
    start = offsets[:-1].repeat_interleave(offsets.diff())
    end = offsets[1:].repeat_interleave(offsets.diff())
    position = torch.arange(len(ids), device=ids.device)
    sorted_ids, order = ids.sort(stable=True)
    previous = torch.full_like(ids, -1)
    previous[order[1:]] = torch.where(sorted_ids[1:] == sorted_ids[:-1], order[:-1], -1)
    first = torch.maximum(torch.maximum(start, position - window + 1), previous + 1)
    last = torch.minimum(position, torch.maximum(start, end - window))
    return first.int(), last.int()


def _count_pairs(ids: Tensor, first: Tensor, last: Tensor, word_count: int, window: int) -> Iterator[_PairCounts]:
    ids = ids.to(torch.int32 if word_count**2 < 2**31 else torch.int64)  # narrow keys sort twice as fast
    following = [
        torch.nn.functional.pad(row, (0, window), value=pad)[1:].unfold(0, window - 1, 1)
        for row, pad in ((ids, 0), (first, len(ids)), (last, -1))
    ]
    stride = _PAIRS_PER_BLOCK // window
    for start in range(0, max(len(ids), 1), stride):
        block = slice(start, min(start + stride, len(ids)))
        other, other_first, other_last = (rows[block] for rows in following)
        shared = torch.minimum(last[block, None], other_last) - torch.maximum(first[block, None], other_first) + 1
        keys = torch.minimum(ids[block, None], other) * word_count + torch.maximum(ids[block, None], other)
        cooccurring = (shared > 0).flatten().nonzero()[:, 0]
        yield _sum_by_key(keys.flatten()[cooccurring], shared.flatten()[cooccurring].float())


def _merge_counts(blocks: list[_PairCounts]) -> _PairCounts:
    return _sum_by_key(*map(torch.cat, zip(*blocks, strict=True)))


def _sum_by_key(keys: Tensor, counts: Tensor) -> _PairCounts:
    keys, order = keys.sort()
    distinct, group = keys.unique_consecutive(return_inverse=True)
    return distinct, counts.new_zeros(len(distinct)).index_add_(0, group, counts[order])


def _select_strongest_edges(pairs: Edges, word_count: int) -> Edges:
    """Return the undirected union of each word's MAX_EDGES_PER_WORD strongest edges."""
    index, weight = torch.cat([pairs.endpoints, pairs.endpoints.flip(0)], dim=1), pairs.weight.repeat(2)
    # One integer sort orders by word, then by descending weight.
    order = (index[0] * 2**16 + ((1 - weight.clamp(0, 1)) * (2**16 - 1)).long()).argsort(stable=True)
    degree = torch.bincount(index[0], minlength=word_count)
    rank = torch.arange(MAX_EDGES_PER_WORD, device=index.device)
    selected = order[((degree.cumsum(0) - degree)[:, None] + rank)[rank < degree[:, None]]]
    return Edges(*to_undirected(index[:, selected], weight[selected], num_nodes=word_count, reduce="max"))


class WordGCN(nn.Module):
    """Computes β+ or β- (Equations 9 and 10), shape (word_count, topic_count). Each column sums to 1."""

    def __init__(self, edges: Edges, word_count: int, topic_count: int, layer_count: int) -> None:
        super().__init__()
        self.adjacency = build_adjacency(edges, word_count)
        widths = [GCN_HIDDEN_SIZE] * (layer_count - 1) + [topic_count]
        # The input features are the identity, so the first layer's weight is an embedding table.
        self.table = nn.Parameter(nn.init.xavier_uniform_(torch.empty(word_count, widths[0])))
        self.convolutions = nn.ModuleList(
            _SymmetricConv(*pair, normalize=False, bias=False) for pair in pairwise(widths)
        )

    def forward(self) -> Tensor:
        hidden: Tensor = _SymmetricProduct.apply(self.adjacency, self.table)
        for convolution in self.convolutions:
            hidden = convolution(hidden.relu(), self.adjacency)
        return hidden.softmax(dim=0)


class _SymmetricConv(GCNConv):  # type: ignore[misc]
    def propagate(self, edge_index: Tensor, x: Tensor, **_: object) -> Any:
        """Overriding this method also stops PyG from generating code for it, which it leaves in a temporary file."""
        return _SymmetricProduct.apply(edge_index, x)


class _SymmetricProduct(torch.autograd.Function):
    """Autograd would transpose the matrix in every backward pass, which makes a step 5 times as slow."""

    @staticmethod
    def forward(ctx: Any, adjacency: Tensor, features: Tensor) -> Tensor:
        ctx.adjacency = adjacency
        return multiply_sparse(adjacency, features)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, multiply_sparse(ctx.adjacency, gradients[0])
