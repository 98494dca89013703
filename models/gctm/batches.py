"""Sparse batches of documents, on the training device."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

_BATCHES_PER_TRANSFER = 50


class SparseRows(NamedTuple):
    """Sparse rows, in the layout that `embedding_bag` reads."""

    columns: Tensor
    offsets: Tensor
    weights: Tensor

    def multiply(self, table: Tensor) -> Tensor:
        return torch.nn.functional.embedding_bag(
            self.columns, table, self.offsets, mode="sum", per_sample_weights=self.weights, include_last_offset=True
        )


def split_rows(matrix: csr_array, bounds: Iterable[int], device: torch.device) -> Iterator[SparseRows]:
    """Yield the rows between consecutive `bounds`, as views of one copy of `matrix` on the device."""
    columns, offsets, weights = (torch.from_numpy(x).to(device) for x in (matrix.indices, matrix.indptr, matrix.data))
    for start, stop in pairwise(bounds):
        low, high = int(matrix.indptr[start]), int(matrix.indptr[stop])
        yield SparseRows(columns[low:high].long(), offsets[start : stop + 1].long() - low, weights[low:high])


class Batch(NamedTuple):
    document_rows: Tensor
    tfidf: SparseRows
    core_tfidf: SparseRows  # the core words' columns
    targets: SparseRows  # the first rows of `core_tfidf`, which the decoder reconstructs
    word_ids: Tensor  # the distinct words of the batch
    transposed_tfidf: SparseRows  # shape (len(word_ids), batch_size)


def iter_shuffled_batches(
    tfidf: csr_array, core_size: int, size: int, max_targets: int, device: torch.device
) -> Iterator[Batch]:
    """Yield batches of `size` indefinitely. Partial batches are dropped, since batch norm fails on a single row."""
    size = min(size, tfidf.shape[0])
    target_count = min(max_targets, size)
    while True:
        order = torch.randperm(tfidf.shape[0]).numpy()[: tfidf.shape[0] // size * size]
        for start in range(0, len(order), _BATCHES_PER_TRANSFER * size):
            documents = order[start : start + _BATCHES_PER_TRANSFER * size]
            rows, bounds = tfidf[documents], range(0, len(documents) + 1, size)
            core_rows = rows[:, :core_size]
            targets = core_rows[np.arange(len(documents)) % size < target_count]
            yield from map(
                Batch,
                torch.from_numpy(documents).to(device).split(size),
                split_rows(rows, bounds, device),
                split_rows(core_rows, bounds, device),
                split_rows(targets, range(0, targets.shape[0] + 1, target_count), device),
                *_transpose_batches(rows, size, device),
                strict=False,
            )


def _transpose_batches(
    rows: csr_array, size: int, device: torch.device
) -> tuple[Sequence[Tensor], Iterator[SparseRows]]:
    batches = [rows[start : start + size].T.tocsr() for start in range(0, rows.shape[0], size)]
    word_ids = [np.flatnonzero(np.diff(batch.indptr)) for batch in batches]
    word_counts = [len(ids) for ids in word_ids]
    stacked = vstack([batch[ids] for batch, ids in zip(batches, word_ids, strict=True)], format="csr")
    id_tensors = torch.from_numpy(np.concatenate(word_ids)).to(device).split(word_counts)
    return id_tensors, split_rows(stacked, [0, *accumulate(word_counts)], device)
