"""Trends and spikes that hold within the groups of confounding columns, and those that the columns explain."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from topicd.models.analysis.cells import Cell, CellTable
from topicd.models.analysis.spikes import find_spikes, is_due_to_spikes
from topicd.models.analysis.trends import Trend
from topicd.models.arrays import Array

type ChangeKind = Literal["rising", "falling", "spike"]


class ChangeKey(NamedTuple):
    kind: ChangeKind
    topic: int
    group: int | None = None


class Explanation(NamedTuple):
    key: ChangeKey
    change: float
    """Without adjustment."""
    column: str


class Changes(NamedTuple):
    findings: dict[ChangeKey, Trend | Cell]
    explained: list[Explanation]


def find_changes(
    table: CellTable, confounders: Mapping[str, Array], trends: Sequence[Sequence[Trend]], *, is_time: bool
) -> Changes:
    """Return the findings within the first of `confounders` that also hold within each of the others.

    `trends` is `Trends.significant` for those confounders. Spikes are searched for only if `is_time`.
    """
    tables = [table, *map(table.stratify, confounders.values())]
    unadjusted, *adjusted = (_index_findings(*pair, is_time) for pair in zip(tables, trends, strict=True))
    by_column = dict(zip(confounders, adjusted, strict=True))

    def find_explaining_column(key: ChangeKey) -> str | None:
        return next((name for name, findings in by_column.items() if key not in findings), None)

    candidates = adjusted[0] if adjusted else unadjusted
    return Changes(
        {key: finding for key, finding in candidates.items() if find_explaining_column(key) is None},
        [
            Explanation(key, finding.change, column)
            for key, finding in unadjusted.items()
            if (column := find_explaining_column(key)) is not None
        ],
    )


def _index_findings(table: CellTable, trends: Sequence[Trend], is_time: bool) -> dict[ChangeKey, Trend | Cell]:
    spikes = find_spikes(table) if is_time else []
    findings: dict[ChangeKey, Trend | Cell] = {
        ChangeKey("rising" if trend.change > 0 else "falling", trend.topic): trend
        for trend in trends
        if not is_due_to_spikes(trend, table, spikes)
    }
    return findings | {ChangeKey("spike", spike.topic, spike.group): spike for spike in spikes}
