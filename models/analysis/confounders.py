"""Detection of the columns whose changing mix moves topics' shares."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import entr, ndtr

from topicd.models.analysis.cells import EPSILON, CellTable, encode_one_hot
from topicd.models.arrays import Array

MAX_CONFOUNDERS = 3
DRIFT_SIGNIFICANCE_LEVEL = 0.02
MIN_MIX_Z = 1
MIN_RESIDUAL_Z = 2
# A column that leaves less of the variance of time within its groups is a proxy for time, such as a version.
MIN_WITHIN_VARIANCE = 0.15
# The fraction of the topics' entropy above which a column is a classification of the texts. With few groups, a
# segment with topics of its own reaches a half too.
MAX_INFORMATION, MAX_INFORMATION_FEW_GROUPS, FEW_GROUPS = 0.5, 0.9, 4


def find_confounders(table: CellTable, first_topics: Array, columns: Mapping[str, Array]) -> list[str]:
    """Return the columns to adjust by, strongest first. `columns` has each document's stratum, by column name."""
    strengths = {name: _measure_confounding(table, first_topics, strata) for name, strata in columns.items()}
    return sorted(filter(strengths.__getitem__, strengths), key=lambda name: -strengths[name])[:MAX_CONFOUNDERS]


def _measure_confounding(table: CellTable, first_topics: Array, strata: Array) -> float:
    """Return the largest z score that the mix of `strata` gives a trend or a period, or 0 if it is no confounder."""
    adjusted = table.stratify(strata)
    if adjusted.rank_spreads.sum() <= MIN_WITHIN_VARIANCE * table.rank_spreads.sum():
        return 0
    # Row 0 is the linear trend, and the others are the periods. The 1 keeps a fraction of a document from counting.
    shift = adjusted.expected - table.expected
    mix_z = np.vstack([table.compute_trend_z(shift), shift / np.sqrt(table.variance + 1)])
    strongest = np.unravel_index(np.abs(mix_z).argmax(), mix_z.shape)
    strength = float(abs(mix_z[strongest]))
    if strength < MIN_MIX_Z:
        return 0
    drift = replace(table, indicators=encode_one_hot(strata))
    if not _has_change(drift) or _is_classification(drift.stratify(first_topics)):
        return 0
    # A rating shifts because a topic rises. The topic then still rises within each rating, while the ratings are
    # constant within each topic. Adjusting by such an outcome would hide part of a real change.
    residual_z = np.vstack([adjusted.compute_trend_z(adjusted.observed - adjusted.expected), adjusted.z])
    has_residual = residual_z[strongest] * np.sign(mix_z[strongest]) >= MIN_RESIDUAL_Z
    return 0 if has_residual and not _has_change(drift.stratify(first_topics)) else strength


def _has_change(table: CellTable) -> bool:
    """Return whether any indicator has a linear trend, or differs in one period."""
    trend_z = np.abs(table.compute_trend_z(table.observed - table.expected))
    p = min(2 * ndtr(-trend_z.max()) * len(trend_z), table.compute_adjusted_p(table.sizes > 0).min())
    return bool(p < DRIFT_SIGNIFICANCE_LEVEL)


def _is_classification(table: CellTable) -> bool:
    """Return whether the indicators, a column's groups, largely determine the strata, the topics."""
    joint = table.stratum_rates * table.mix.sum(axis=0)[:, None] / table.sizes.sum()
    topic_entropy, group_fractions = entr(joint.sum(axis=1)).sum(), joint.sum(axis=0)
    information = topic_entropy + entr(group_fractions).sum() - entr(joint).sum()
    limit = MAX_INFORMATION if np.count_nonzero(group_fractions) > FEW_GROUPS else MAX_INFORMATION_FEW_GROUPS
    return bool(information / max(topic_entropy, EPSILON) > limit)
