"""Topics' shares in groups of documents, with confidence intervals and a test for trends across groups."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.special import ndtr

from topicd.models.analysis.cells import EPSILON, compute_mid_ranks
from topicd.models.arrays import Array

Z_95 = 1.959964
SIGNIFICANCE_LEVEL = 0.025  # Spikes have a budget of their own.
PRIOR_DOCUMENTS = 10


class Trend(NamedTuple):
    topic: int
    change: float
    p: float
    start: float
    """The fitted share in the first group."""


class Trends(NamedTuple):
    shares: Array
    """Shape (group_count, topic_count), as are `low` and `high`."""
    low: Array
    high: Array
    significant: list[list[Trend]]
    """Without adjustment, then within each of `adjustments`. Each is in descending order of absolute change."""


def find_trends(
    theta: Iterable[Array],
    group_ids: Array,
    text_ids: Array,
    shape: tuple[int, int],
    ordered_count: int,
    adjustments: Sequence[Array] = (),
) -> Trends:
    """Return shares and trends. `theta` yields blocks of rows, and duplicate texts share a value in `text_ids`.

    `shape` is (group_count, topic_count). Only the first `ordered_count` groups have an order, and are tested.
    Each of `adjustments` has a stratum for each document.
    """
    group_count = shape[0]
    text_ids = np.unique(text_ids, return_inverse=True)[1]
    _, clusters, sizes = np.unique(text_ids * group_count + group_ids, return_inverse=True, return_counts=True)
    copy_counts = sizes[clusters]  # of each document's text, within its group
    tests = [
        _TrendTest(group_ids, text_ids, copy_counts, strata, ordered_count, shape[1])
        for strata in (np.zeros_like(group_ids), *adjustments)
    ]
    sums, squares = np.zeros(shape), np.zeros(shape)
    start = 0
    for block in theta:
        rows, values = slice(start, start + len(block)), block.astype(np.float64)
        start, squared = rows.stop, np.square(values)
        present, indices = np.unique(group_ids[rows], return_inverse=True)
        membership = csc_array((np.ones(len(block)), indices, np.arange(len(block) + 1)), (len(present), len(block)))
        sums[present] += membership @ values
        squares[present] += membership @ squared
        for test in tests:
            test.add_block(rows, values, squared)
    counts = np.bincount(group_ids, minlength=group_count)[:, None]
    # Kish's effective size: duplicates add no information.
    effective_sizes = counts**2 / np.maximum(np.bincount(group_ids, copy_counts, group_count), 1)[:, None]
    shares = (sums / np.maximum(counts, 1)).clip(0, 1)
    dispersion = _estimate_dispersion(sums, squares, counts, effective_sizes)
    low, high = _compute_wilson_interval(shares, effective_sizes / dispersion)
    return Trends(shares, low, high, [test.find_significant() for test in tests])


def _estimate_dispersion(sums: Array, squares: Array, counts: Array, sizes: Array) -> Array:
    """Return θ's variance as a fraction of the Bernoulli variance at its mean, shape (group_count, topic_count).

    θ is skewed: a group that has none of a topic's documents by chance shows almost no variance. So each group's
    estimate is shrunk toward the corpus's, more strongly the less it has of the topic.
    """

    def shrink(sums: Array, squares: Array, counts: Array, size: Array, prior: Array | float, weight: float) -> Array:
        mean, mean_square = sums / np.maximum(counts, 1), squares / np.maximum(counts, 1)
        max_variance = np.maximum(mean * (1 - mean), EPSILON)
        observed, evidence = ((mean_square - mean**2) / max_variance).clip(0, 1), size * max_variance
        return np.asarray((evidence * observed + weight * prior) / (evidence + weight))

    overall = shrink(sums.sum(axis=0), squares.sum(axis=0), counts.sum(axis=0), sizes.sum(axis=0), 1, 1)
    return shrink(sums, squares, counts, sizes, overall, PRIOR_DOCUMENTS)


def _compute_wilson_interval(shares: Array, size: Array) -> tuple[Array, Array]:
    """Return the bounds of the Wilson score interval, which are 0 and 1 where `size` is 0."""
    center = (size * shares + Z_95**2 / 2) / (size + Z_95**2)
    half_width = Z_95 * np.sqrt(size * shares * (1 - shares) + Z_95**2 / 4) / (size + Z_95**2)
    return (center - half_width).clip(0, shares), (center + half_width).clip(shares, 1)


class _TrendTest:
    """A score test of θ against its group's rank, within strata. Duplicates of a text share one document's weight."""

    def __init__(
        self, group_ids: Array, text_ids: Array, copy_counts: Array, strata: Array, ordered_count: int, topic_count: int
    ) -> None:
        is_tested = group_ids < ordered_count
        weights = is_tested / np.maximum(np.bincount(text_ids, is_tested), 1)[text_ids]
        ranks = compute_mid_ranks(np.bincount(group_ids, weights))[group_ids]
        # The line is not extrapolated past the longest stratum, where strata follow one another.
        lows, highs = np.full((2, strata.max(initial=0) + 1), [[np.inf], [-np.inf]])
        np.minimum.at(lows, strata[is_tested], ranks[is_tested])
        np.maximum.at(highs, strata[is_tested], ranks[is_tested])
        first_rank, self._span = float(lows.min(initial=0)), float((highs - lows).max(initial=0))
        self._first_rank = first_rank * self._span / max(float(highs.max(initial=0)) - first_rank, EPSILON)
        self._strata, self._sizes = strata, np.bincount(strata, weights).clip(EPSILON)
        deviations = ranks - (np.bincount(strata, weights * ranks) / self._sizes)[strata]
        self._spread = float(weights @ deviations**2)
        self._leverage = weights * deviations
        self._weights = np.column_stack([weights, copy_counts * self._leverage**2])
        self._scores = np.zeros(topic_count)
        # Each stratum has two rows, one for each column of `_weights`.
        self._sums, self._squares = np.zeros((2, 2 * len(self._sizes), topic_count))

    def add_block(self, rows: slice, theta: Array, squared: Array) -> None:
        indices = (2 * self._strata[rows, None] + np.arange(2)).ravel()
        offsets = 2 * np.arange(len(theta) + 1)
        weights = csc_array((self._weights[rows].ravel(), indices, offsets), (len(self._sums), len(theta)))
        self._scores += self._leverage[rows] @ theta
        self._sums += weights @ theta
        self._squares += weights @ squared

    def find_significant(self) -> list[Trend]:
        if self._spread < EPSILON:
            return []
        sizes, leverage = self._sizes[:, None], np.bincount(self._strata, self._weights[:, 1])
        means = self._sums[::2] / sizes
        # Skew can shrink either variance estimate, but not both.
        permutation_variance = leverage @ (
            (self._squares[::2] - sizes * means**2) / (sizes - 1).clip(1).clip(max=sizes)
        )
        observed_variance = (self._squares[1::2] - 2 * means * self._sums[1::2]).sum(axis=0) + leverage @ means**2
        standard_error = np.sqrt(np.maximum(permutation_variance, observed_variance).clip(EPSILON))
        p = _adjust_holm(2 * ndtr(-np.abs(self._scores) / standard_error))
        slope = self._scores / self._spread
        change = (slope * self._span).clip(-1, 1)
        start = self._sums[::2].sum(axis=0) / sizes.sum() + slope * self._first_rank
        start = start.clip((-change).clip(0), (1 - change).clip(max=1))
        topics = np.flatnonzero(p < SIGNIFICANCE_LEVEL).tolist()
        trends = [Trend(topic, float(change[topic]), float(p[topic]), float(start[topic])) for topic in topics]
        return sorted(trends, key=lambda trend: -abs(trend.change))


def _adjust_holm(p: Array) -> Array:
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted
