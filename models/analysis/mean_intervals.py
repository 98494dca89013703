"""Intervals of group means that hold for small groups, skewed values and rare outcomes.

Each group gets half a pseudo-observation at each end of the two-point distribution that has the mean, variance and
skewness of all values. For a 0/1 outcome, that is the Jeffreys prior. The bounds are the quantiles of the Bayesian
bootstrap, approximated from its first three moments.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from topicd.models.arrays import Array

MAX_SKEWNESS = 2.0
"""The Wilson-Hilferty approximation is inaccurate above it."""


class GroupMoments(NamedTuple):
    """Each field has shape (group_count,). The moments are central."""

    sizes: Array
    means: Array
    variances: Array
    third_moments: Array


def find_prior_points(standardized_values: Array) -> Array:
    """Return the support of the two-point distribution with the values' first three moments, shape (2,)."""
    half_skewness = np.mean(standardized_values**3) / 2
    return np.asarray(half_skewness + np.array([-1, 1]) * np.hypot(half_skewness, 1))


def compute_margins(groups: GroupMoments, prior_points: Array, level: float) -> Array:
    """Return the distances from each mean down and up to its bounds, shape (2, group_count).

    `level` is the probability that an interval misses the true mean.
    """
    sizes = np.maximum(groups.sizes, 1)
    offsets, total = prior_points[:, None] - groups.means, sizes + 1
    shift = offsets.mean(axis=0) / total
    second = (sizes * groups.variances + np.mean(offsets**2, axis=0)) / total
    third = (sizes * groups.third_moments + np.mean(offsets**3, axis=0)) / total
    variance, third = second - shift**2, third - 3 * shift * second + 2 * shift**3
    skewness = (2 * third / variance**1.5 * np.sqrt(total + 1) / (total + 2)).clip(-MAX_SKEWNESS, MAX_SKEWNESS)
    directions = np.array([[-1], [1]])
    normal = directions * stdtrit(total, 1 - level / 2) - skewness / 6
    # Wilson-Hilferty, expanded so that it does not divide by a skewness of 0.
    quantiles = normal + skewness * normal**2 / 6 + skewness**2 * normal**3 / 108
    return np.asarray((directions * (shift + quantiles * np.sqrt(variance / total))).clip(min=0))
