"""Single periods in which a topic is far more frequent than in the others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from topicd.models.analysis.cells import Cell, CellTable
from topicd.models.analysis.trends import Trend

SIGNIFICANCE_LEVEL = 0.025  # Two-sided, and only the upper side is reported.
MIN_PERIODS = 4
NEIGHBOR_PERIODS = 3
MIN_PROMINENCE = 0.5
MIN_DETRENDED_Z = 3
MIN_REMAINING_TREND_Z = 2


def find_spikes(table: CellTable) -> list[Cell]:
    """Return the spikes by descending excess of documents. The groups of `table` are periods, in order."""
    if np.count_nonzero(~table.is_small) < MIN_PERIODS:
        return []
    cells = table.find_cells(~table.is_small, SIGNIFICANCE_LEVEL)
    return [cell for cell in cells if cell.rate > cell.expected and _is_prominent(table, cell)]


def _is_prominent(table: CellTable, cell: Cell) -> bool:
    """Return whether `cell` exceeds the other periods' line and its neighbours, unlike part of a rise or a step."""
    periods = np.flatnonzero(~table.is_small)
    sizes, position = table.sizes[periods], int(np.searchsorted(periods, cell.group))
    residuals = (table.observed[periods, cell.topic] - table.expected[periods, cell.topic]) / sizes
    offsets = np.arange(len(periods)) - position
    others = offsets != 0
    (_, intercept), covariance = np.polyfit(
        offsets[others], residuals[others], 1, w=np.sqrt(sizes[others]), cov="unscaled"
    )
    unit_variance = table.variance[cell.group, cell.topic] / (sizes[position] * (1 - sizes[position] / sizes.sum()))
    # At the high end of a rise, counts vary more than the pooled rate implies.
    unit_variance *= 1 + max(intercept, 0) * sizes[position] / table.expected[cell.group, cell.topic]
    standard_error = np.sqrt(unit_variance * (1 / sizes[position] + covariance[1, 1]))
    sides = [(offsets * sign > 0) & (np.abs(offsets) <= NEIGHBOR_PERIODS) for sign in (-1, 1)]
    baseline = max(intercept, *(np.average(residuals[side], weights=sizes[side]) for side in sides if side.any()))
    height = residuals[position] - np.average(residuals[others], weights=sizes[others])
    return bool(
        residuals[position] - intercept >= MIN_DETRENDED_Z * standard_error
        and residuals[position] - baseline >= MIN_PROMINENCE * height
    )


def is_due_to_spikes(trend: Trend, table: CellTable, spikes: Sequence[Cell]) -> bool:
    """Return whether `trend` disappears without the periods of its topic's `spikes`."""
    if not (periods := [spike.group for spike in spikes if spike.topic == trend.topic]):
        return False
    weights = table.weights * ~np.isin(table.group_ids, periods)
    remainder = replace(table, indicators=table.indicators[:, [trend.topic]], weights=weights)
    [z] = remainder.compute_trend_z(remainder.observed - remainder.expected)
    return bool(z * np.sign(trend.change) < MIN_REMAINING_TREND_Z)
