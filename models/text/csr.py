"""Row operations on CSR matrices, without scipy's argument checks, which cost more than inferring one document."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array


def build_csr(values: Array, columns: Array, offsets: Array, width: int) -> csr_array:
    """Return a matrix with row boundaries `offsets` and duplicate entries summed. Modifies `values` and `columns`."""
    rows = _copy_shallow(_get_empty_matrix(len(offsets) - 1, width))
    index_dtype = np.int32 if len(values) < 2**31 else np.int64
    rows.data, rows.indices, rows.indptr = values, columns.astype(index_dtype, copy=False), offsets.astype(index_dtype)
    rows.sum_duplicates()
    return rows


def compute_document_frequencies(counts: csr_array, parents: Array) -> Array:
    """Return the number of documents with an entry in each column. `parents` has each row's document, ascending."""
    offsets = counts.indptr[np.append(np.flatnonzero(np.diff(parents, prepend=-1)), len(parents))]
    document_counts = build_csr(counts.data.copy(), counts.indices.copy(), offsets, counts.shape[1])
    return np.bincount(document_counts.indices, minlength=counts.shape[1])


def add_matrices(first: csr_array, second: csr_array) -> csr_array:
    size = len(first.data) + len(second.data)
    values, columns, is_first = np.empty(size, np.float32), np.empty(size, np.int32), np.ones(size, bool)
    positions = np.arange(len(second.data)) + first.indptr[1:].repeat(_count_row_entries(second))
    values[positions], columns[positions], is_first[positions] = second.data, second.indices, False
    values[is_first], columns[is_first] = first.data, first.indices
    return build_csr(values, columns, np.add(first.indptr, second.indptr, dtype=np.int64), first.shape[1])


@lru_cache(maxsize=16)
def _get_empty_matrix(height: int, width: int) -> csr_array:
    return csr_array((height, width), dtype=np.float32)


def _copy_shallow(rows: csr_array) -> csr_array:
    """Equivalent to `copy.copy`, which is five times slower."""
    result = object.__new__(csr_array)
    result.__dict__.update(rows.__dict__)
    return result


def replace_data(rows: csr_array, data: Array) -> csr_array:
    result = _copy_shallow(rows)
    result.data = data
    return result


def scale_rows(rows: csr_array, factors: Array) -> csr_array:
    return replace_data(rows, rows.data * factors.repeat(_count_row_entries(rows)))


def sum_rows(rows: csr_array, data: Array) -> Array:
    sums, is_nonempty = np.zeros(rows.shape[0], dtype=np.float32), _count_row_entries(rows) > 0
    sums[is_nonempty] = np.add.reduceat(data, rows.indptr[:-1][is_nonempty])
    return sums


def compute_row_norms(rows: csr_array) -> Array:
    return np.maximum(np.sqrt(sum_rows(rows, np.square(rows.data))), np.float32(1e-6))


def _count_row_entries(rows: csr_array) -> Array:
    sizes: Array = rows.indptr[1:] - rows.indptr[:-1]
    return sizes
