"""Array functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def normalize_rows(rows: Array) -> Array:
    """Return `rows` scaled to unit L2 norm. A zero row stays zero."""
    normalized: Array = rows / np.maximum(np.sqrt(np.square(rows).sum(axis=-1, keepdims=True)), 1e-12)
    return normalized


def center_rows(rows: Array) -> Array:
    """Return `rows` minus their mean, scaled to unit L2 norm."""
    return normalize_rows(rows - rows.mean(axis=0))


def top_k_indices(scores: Array, k: int) -> Array:
    """Return the indices of the `k` largest scores along the last axis, in descending order of score."""
    k = min(k, scores.shape[-1])
    indices = np.sort(np.argpartition(-scores, k - 1, axis=-1)[..., :k], axis=-1)
    order = np.argsort(-np.take_along_axis(scores, indices, axis=-1), axis=-1, kind="stable")
    return np.take_along_axis(indices, order, axis=-1)


def sum_by_label(rows: Array, labels: Array, label_count: int) -> Array:
    """Return the sum of the rows with each label, shape (label_count, column_count)."""
    sums = np.zeros((label_count, rows.shape[1]), rows.dtype)
    np.add.at(sums, labels, rows)
    return sums


def compute_npmi(joint: Any, independent: Any, log: Callable[[Any], Any]) -> Any:
    """Return NPMI from p(x, y) and p(x) p(y), elementwise. `log` is numpy's or torch's, to match the arrays."""
    return log(joint / independent) / -log(joint)
