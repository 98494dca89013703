"""Comparison of each topic's count in each group with its count in the other groups, within strata."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, rel_entr

from topicd.models.arrays import Array

# A group is small below a fraction of the typical size, with the threshold clipped to these bounds.
SMALL_GROUP_FRACTION, SMALL_GROUP_BOUNDS = 0.25, (10, 30)
MIN_ODDS_RATIO = 1.5
MIN_RATE_CHANGE = 0.01
MIN_CELL_COUNT = 5
EPSILON = 1e-12


class Cell(NamedTuple):
    topic: int
    group: int
    topic_documents: int
    rate: float
    expected: float
    """The rate in the other groups, with this group's mix of strata."""
    p: float

    @property
    def change(self) -> float:
        return self.rate - self.expected


def find_small_groups(sizes: Array) -> Array:
    """Return whether each group has too few documents to shape a line or lead a ranking."""
    typical_size = sizes @ sizes / max(sizes.sum(), 1)  # The mean over documents, which a long tail does not lower.
    return np.asarray(sizes < _compute_min_size(typical_size))


def _compute_min_size(reference_size: Array) -> Array:
    return np.asarray(np.clip(SMALL_GROUP_FRACTION * reference_size, *SMALL_GROUP_BOUNDS))


def compute_duplicate_weights(text_ids: Array) -> Array:
    """Return weights that sum to 1 over the documents that share a value in `text_ids`."""
    _, indices, copy_counts = np.unique(text_ids, return_inverse=True, return_counts=True)
    return np.asarray(1 / copy_counts[indices])


def compute_mid_ranks(sizes: Array) -> Array:
    """Return centred ranks, so that an outlying early date has no more leverage than the other first documents."""
    return np.asarray((np.cumsum(sizes) - sizes / 2 - sizes.sum() / 2) / max(sizes.sum(), 1))


def encode_one_hot(indices: Array) -> csr_array:
    shape = len(indices), indices.max(initial=0) + 1
    return csr_array((np.ones(len(indices)), indices, np.arange(len(indices) + 1)), shape)


@dataclass(frozen=True, eq=False)
class CellTable:
    """Mantel-Haenszel statistics of shape (group_count, topic_count). The other arrays have a row per document."""

    indicators: csr_array
    weights: Array
    group_ids: Array
    group_count: int
    strata: Array

    @classmethod
    def from_documents(cls, indicators: csr_array, text_ids: Array, group_ids: Array, group_count: int) -> Self:
        """Return a table with one stratum, in which the duplicates of a text share one document's weight."""
        return cls(indicators, compute_duplicate_weights(text_ids), group_ids, group_count, np.zeros_like(group_ids))

    def stratify(self, strata: Array) -> Self:
        return replace(self, strata=strata)

    def sum_indicators(self, ids: Array, id_count: int, weights: Array) -> Array:
        """Return the weighted count of each topic for each value of `ids`, shape (id_count, topic_count)."""
        membership = csr_array((weights, ids, np.arange(len(ids) + 1)), (len(ids), id_count))
        return np.asarray((membership.T @ self.indicators).toarray(), np.float64)

    def _cross_tabulate(self, weights: Array) -> Array:
        shape = self.group_count, self.strata.max(initial=0) + 1
        return np.bincount(self.group_ids * shape[1] + self.strata, weights, shape[0] * shape[1]).reshape(shape)

    @cached_property
    def mix(self) -> Array:
        """The weight of each stratum in each group, shape (group_count, stratum_count)."""
        return self._cross_tabulate(self.weights)

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(self.mix.sum(axis=1))

    @cached_property
    def is_small(self) -> Array:
        return find_small_groups(np.bincount(self.group_ids, minlength=self.group_count))

    @cached_property
    def stratum_rates(self) -> Array:
        sums = self.sum_indicators(self.strata, self.mix.shape[1], self.weights)
        sizes: Array = self.mix.sum(axis=0).clip(EPSILON)  # mypy takes 40 s to infer these lines as one expression.
        rates: Array = sums / sizes[:, None]
        return rates.clip(0, 1)

    @cached_property
    def observed(self) -> Array:
        return self.sum_indicators(self.group_ids, self.group_count, self.weights)

    @cached_property
    def expected(self) -> Array:
        return np.asarray(self.mix @ self.stratum_rates)

    @cached_property
    def _stratum_variances(self) -> Array:
        sizes = self.mix.sum(axis=0)[:, None]
        return np.asarray(self.stratum_rates * (1 - self.stratum_rates) * sizes / (sizes - 1).clip(1))

    @cached_property
    def variance(self) -> Array:
        fractions = self.mix / self.mix.sum(axis=0).clip(EPSILON)
        return np.asarray((self.mix * (1 - fractions)) @ self._stratum_variances).clip(EPSILON)

    @cached_property
    def z(self) -> Array:
        """The signed root of each cell's 2x2 likelihood ratio, which unlike Pearson's holds for rare topics."""
        sizes, totals, excess = self.sizes[:, None], self.observed.sum(axis=0), self.observed - self.expected
        corrected = np.sign(excess) * (np.abs(excess) - 0.5).clip(0)  # For continuity.
        outside = totals - self.expected
        margins = self.expected, sizes - self.expected, outside, sizes.sum() - sizes - outside
        deviance, precision = np.zeros_like(excess), np.zeros_like(excess)
        for margin, sign in zip(margins, (1, -1, -1, 1), strict=True):
            deviance += 2 * rel_entr((margin + sign * corrected).clip(0), margin.clip(EPSILON))
            precision += 1 / margin.clip(EPSILON)
        return np.asarray(np.sign(corrected) * np.sqrt(deviance.clip(0) / (precision * self.variance)))

    @cached_property
    def rank_spreads(self) -> Array:
        """Each stratum's sum of squared deviations of the groups' mid-ranks, shape (stratum_count,)."""
        ranks = compute_mid_ranks(self.sizes)
        return np.asarray(ranks**2 @ self.mix - (ranks @ self.mix) ** 2 / self.mix.sum(axis=0).clip(EPSILON)).clip(0)

    def compute_trend_z(self, excess: Array) -> Array:
        """Return each topic's z score for a linear trend in `excess`, which has the shape of `observed`."""
        variance = (self.rank_spreads @ self._stratum_variances).clip(EPSILON)
        return np.asarray(compute_mid_ranks(self.sizes) @ excess / np.sqrt(variance))

    def compute_adjusted_p(self, is_tested: Array) -> Array:
        """Return two-sided p values with Bonferroni's correction, and 1 for the groups outside `is_tested`."""
        # Two groups that hold all of the documents mirror each other, and are one test.
        group_count = min(np.count_nonzero(is_tested), np.count_nonzero(self.sizes) - 1)
        p: Array = 2 * ndtr(-np.abs(self.z)) * max(group_count, 1) * self.z.shape[1]
        p[~is_tested] = 1
        return p.clip(max=1)

    def find_cells(self, is_tested: Array, significance_level: float) -> list[Cell]:
        """Return the cells that are significant and large enough to matter, by descending excess or deficit."""
        p = self.compute_adjusted_p(is_tested & ~self.is_small)
        if not (is_significant := p < significance_level).any():
            return []
        sizes, counts, expected_counts = self._count_unweighted()
        rates, expected = counts / sizes.clip(1), (expected_counts / sizes.clip(1)).clip(0, 1)
        high, low = np.maximum(rates, expected), np.minimum(rates, expected)
        is_large = (high * (1 - low) >= MIN_ODDS_RATIO * low * (1 - high)) & (high - low >= MIN_RATE_CHANGE)
        is_large &= (np.maximum(counts, expected_counts) >= MIN_CELL_COUNT) & ((rates - expected) * self.z > 0)
        is_large &= sizes.sum() - sizes >= _compute_min_size(sizes)  # The comparison must not be small either.
        groups, topics = np.nonzero(is_significant & is_large)
        order = np.argsort(-np.abs(counts - expected_counts)[groups, topics].round(6), kind="stable")
        return [
            Cell(topic, group, int(counts[group, topic]), *(float(each[group, topic]) for each in (rates, expected, p)))
            for group, topic in zip(groups[order].tolist(), topics[order].tolist(), strict=True)
        ]

    def _count_unweighted(self) -> tuple[Array, Array, Array]:
        """Return the groups' sizes, their counts, and the counts at the other groups' rates in each stratum."""
        ones = np.ones(len(self.weights))
        mix = self._cross_tabulate(ones)
        outside = mix.sum(axis=0) - mix
        ratios = np.where(outside > 0, mix / outside.clip(1), 0)
        # A stratum that only one group has cannot be compared, so its documents count as expected.
        own_weights = np.where(outside > 0, -ratios, 1)[self.group_ids, self.strata]
        expected = ratios @ self.sum_indicators(self.strata, mix.shape[1], ones)
        expected += self.sum_indicators(self.group_ids, self.group_count, own_weights)
        return mix.sum(axis=1, keepdims=True), self.sum_indicators(self.group_ids, self.group_count, ones), expected
