"""Each topic's mean of a target, and its effect on the target with the other topics held equal.

If each document has one topic, the topics' indicators sum to the intercept, and only differences between their
least-squares coefficients are identified. So an effect is always such a difference: the topic's coefficient minus the
mean of the others', weighted by their mentions. With one topic per document, that is its mean minus the others' mean.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import ndtri

from topicd.models.analysis.mean_intervals import GroupMoments, compute_margins, find_prior_points
from topicd.models.arrays import Array
from topicd.models.topics.tag_matrix import TagMatrix

INTERVAL_LEVEL = 0.05
SIGNIFICANCE_LEVEL = 0.02
"""For all topics together."""
MIN_SIGNIFICANT_DOCUMENTS = 10
_RANK_TOLERANCE = 1e-9


class Estimates(NamedTuple):
    """NaN where there is no estimate."""

    value: Array
    low: Array
    high: Array


class Drivers(NamedTuple):
    counts: Array
    """The documents that mention each topic, and last those with no topic, shape (topic_count + 1,), as in `means`."""
    means: Estimates
    effects: Estimates
    """Shape (topic_count,), as is `is_significant`."""
    is_significant: Array


class _Regression(NamedTuple):
    coefficients: Array
    effects: Array
    """NaN for a topic that is collinear with others."""
    residual_moments: GroupMoments
    other_variances: Array
    """The part of each effect's variance that is not that of the topic's own mean residual."""


def find_drivers(tags: TagMatrix, target: Array, text_ids: Array) -> Drivers:
    """`target` is finite and not constant, shape (document_count,). Duplicate texts share a value in `text_ids`."""
    magnitude = np.abs(target).max()  # Dividing by it first prevents an overflow.
    center, scale = magnitude * np.mean(target / magnitude), magnitude * np.std(target / magnitude)
    values, has_topic = (target - center) / scale, tags.has_topic
    prior_points = find_prior_points(values)
    indicators = tags.get_indicators("any").astype(np.float64)
    groups = hstack([indicators, csr_array(~has_topic[:, None])], format="csr")
    moments = _compute_moments(groups, values)
    inflation = _estimate_inflation(groups, values, moments.means, text_ids)
    effective_sizes = moments.sizes / inflation
    margins = compute_margins(moments._replace(sizes=effective_sizes), prior_points, INTERVAL_LEVEL)
    means = _build_estimates(groups.T @ target / np.where(moments.sizes, moments.sizes, np.nan), margins * scale)

    regression = _fit_regression(indicators[has_topic], values[has_topic])
    own_moments = regression.residual_moments._replace(sizes=effective_sizes[:-1], means=moments.means[:-1])
    other_errors = np.sqrt(regression.other_variances * inflation[:-1])

    def compute_effect_margins(level: float) -> Array:
        return np.asarray(np.hypot(compute_margins(own_moments, prior_points, level), ndtri(level / 2) * other_errors))

    is_tested = ~np.isnan(regression.effects) & (effective_sizes[:-1] >= MIN_SIGNIFICANT_DOCUMENTS)
    lower, upper = compute_effect_margins(SIGNIFICANCE_LEVEL / max(int(is_tested.sum()), 1))
    thresholds = np.where(is_tested, np.where(regression.effects > 0, lower, upper), np.inf)
    return Drivers(
        moments.sizes.astype(np.int64),
        Estimates._make(each.clip(target.min(), target.max()) for each in means),
        _build_estimates(regression.effects * scale, compute_effect_margins(INTERVAL_LEVEL) * scale),
        _select_significant(regression, thresholds),
    )


def _build_estimates(values: Array, margins: Array) -> Estimates:
    return Estimates(values, values - margins[0], values + margins[1])


def _compute_moments(groups: csr_array, values: Array) -> GroupMoments:
    sizes = groups.sum(axis=0)
    mean, second, third = (groups.T @ values**power / np.maximum(sizes, 1) for power in (1, 2, 3))
    return GroupMoments(sizes, mean, (second - mean**2).clip(min=0), third - 3 * mean * second + 2 * mean**3)


def _estimate_inflation(groups: csr_array, values: Array, means: Array, text_ids: Array) -> Array:
    """Return the factor by which copies of a text that agree on the target raise each mean's variance."""
    rows, columns = groups.nonzero()
    deviations, clusters = values[rows] - means[columns], np.unique(text_ids, return_inverse=True)[1]
    cluster_sums = csr_array((deviations, (clusters[rows], columns)), groups.shape)
    independent = np.bincount(columns, deviations**2, len(means))
    # A group with a constant target has no deviations, so its mean number of copies is used.
    copies = groups.sum(axis=0) / np.maximum(np.bincount(cluster_sums.indices, minlength=len(means)), 1)
    is_constant = independent < _RANK_TOLERANCE
    ratios = cluster_sums.power(2).sum(axis=0) / np.maximum(independent, _RANK_TOLERANCE)
    return np.asarray(np.where(is_constant, copies, ratios).clip(min=1))


def _fit_regression(indicators: csr_array, values: Array) -> _Regression:
    """Solve the normal equations, in time linear in the number of tags."""
    counts, row_count = indicators.sum(axis=0), max(len(values), 1)
    rates, centered = counts / row_count, values - values.sum() / row_count

    def compute_centered_gram(weights: Array) -> Array:
        sums = indicators.T @ weights
        products = (indicators.T @ (indicators * weights[:, None])).toarray()
        return np.asarray(products - np.outer(sums, rates) - np.outer(rates, sums - weights.sum() * rates))

    gram, norms = compute_centered_gram(np.ones(len(values))), np.sqrt(np.outer(counts, counts).clip(min=1))
    inverse = np.linalg.pinv(gram / norms, _RANK_TOLERANCE, hermitian=True) / norms
    coefficients = inverse @ (indicators.T @ centered)
    residuals = centered - indicators @ coefficients + rates @ coefficients
    other_counts = np.maximum(counts.sum() - counts, 1)
    contrasts = np.diag(1 + counts / other_counts) - counts / other_counts[:, None]
    weights = contrasts @ inverse
    robust_variances = np.sum(weights @ compute_centered_gram(residuals**2) * weights, axis=1)
    moments, sizes = _compute_moments(indicators, residuals), np.maximum(counts, 1)
    # The robust estimate is too low if a small topic in the comparison has no event by chance.
    pooled_variance = (residuals @ residuals + 1) / max(row_count - np.count_nonzero(counts), 1)
    pooled_variances = pooled_variance * (np.sum(weights * contrasts, axis=1) - 1 / sizes)
    other_variances = np.maximum(robust_variances - moments.variances / sizes, pooled_variances).clip(min=0)
    is_separable = _find_independent_columns((gram + np.outer(counts, rates)) / norms) & (counts < len(values))
    return _Regression(coefficients, np.where(is_separable, contrasts @ coefficients, np.nan), moments, other_variances)


def _find_independent_columns(gram: Array) -> Array:
    """Return whether each column is not a linear combination of the others."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    return np.asarray(np.sum(eigenvectors[:, eigenvalues < _RANK_TOLERANCE] ** 2, axis=1) < _RANK_TOLERANCE)


def _select_significant(regression: _Regression, thresholds: Array) -> Array:
    """Return whether each effect exceeds its threshold, also when stronger topics are left out of the comparison.

    One topic that lowers the target gives every other a positive effect, which is not a second finding.
    """
    counts, coefficients = regression.residual_moments.sizes, regression.coefficients
    effects = np.nan_to_num(regression.effects)
    is_selected = np.zeros(len(counts), bool)
    while True:
        weights = counts * ~is_selected
        other_counts = weights.sum() - weights
        differences = coefficients - (weights @ coefficients - weights * coefficients) / np.maximum(other_counts, 1)
        is_candidate = ~is_selected & (other_counts > 0) & (np.abs(effects) > thresholds)
        scores = np.where(is_candidate, differences * np.sign(effects) / thresholds, 0)
        if scores.max() <= 1:
            return is_selected
        is_selected[scores.argmax()] = True
