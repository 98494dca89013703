"""Selects the findings that are reliable and distinct, and orders them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from topicd.app.schemas.documents import Spike, TrendChange, TrendsResponse
from topicd.app.schemas.segments import SegmentCell, SegmentsResponse
from topicd.app.schemas.summary import Finding, FindingKind

MAX_FINDINGS = 10
MAX_FINDINGS_PER_KIND = 3
SIGNIFICANCE_LEVEL = 0.015
"""For each of trends, spikes and segments. With that of drivers, the summary's own stays below 0.07."""
REPEAT_DISCOUNT = 0.5
"""Multiplies the importance of each further finding of one kind, or about one topic."""
MIN_OWN_FRACTION = 0.5
"""The fraction of a change that must remain once stronger changes of other topics are accounted for."""


class Candidate(NamedTuple):
    finding: Finding
    importance: float
    """Comparable between kinds: roughly the fraction of the documents that the finding affects."""


def select_changes(trends: TrendsResponse) -> tuple[list[TrendChange], list[Spike]]:
    """Return at most one change per topic, since a spike near either end also tilts the fitted line."""
    spikes = {spike.topic: spike for spike in reversed(trends.spikes) if spike.p < SIGNIFICANCE_LEVEL}
    changes = [
        trend
        for trend in trends.rising + trends.falling
        if trend.p < SIGNIFICANCE_LEVEL and (trend.topic not in spikes or trend.p < spikes[trend.topic].p)
    ]
    causes = [*changes, *trends.hidden.rising, *trends.hidden.falling]
    changes = [each for each in _drop_mirror_images(causes, lambda each: (each.start, each.end)) if each in changes]
    return changes, [spike for topic, spike in spikes.items() if all(topic != trend.topic for trend in changes)]


def select_cells(segments: SegmentsResponse, column_count: int) -> list[SegmentCell]:
    """Return at most one cell per topic, if possible one where it is more common."""
    significant = [cell for cell in segments.cells if cell.p < SIGNIFICANCE_LEVEL / column_count]
    cells = [
        cell
        for _, group in groupby(sorted(significant, key=lambda cell: cell.value or ""), lambda cell: cell.value)
        for cell in _drop_mirror_images(group, lambda cell: (cell.expected, cell.rate))
    ]
    cells.sort(key=lambda cell: (cell.change > 0, abs(cell.change) * math.sqrt(cell.documents_with_topic)))
    return list({cell.topic: cell for cell in cells}.values())


def _drop_mirror_images[T](changes: Iterable[T], get_shares: Callable[[T], tuple[float, float]]) -> list[T]:
    """Drop the changes that follow from stronger ones: shares sum to 1, so if one topic grows, all others shrink."""

    def compute_strength(change: T) -> float:
        before, after = (math.asin(math.sqrt(min(max(share, 0), 1))) for share in get_shares(change))
        return abs(after - before)

    kept, remaining_before, remaining_after = [], 1.0, 1.0
    for change in sorted(changes, key=compute_strength, reverse=True):
        before, after = get_shares(change)
        own_change = after - before * remaining_after / max(remaining_before, 1e-9)
        if own_change / (after - before) > MIN_OWN_FRACTION:
            kept.append(change)
            remaining_before, remaining_after = remaining_before - before, remaining_after - after
    return kept


def rank_findings(candidates: Sequence[Candidate]) -> list[Finding]:
    """Return the findings by descending importance. The most important of each kind is always included."""
    remaining, ranked = list(candidates), list[Finding]()
    repeats: Counter[FindingKind | int] = Counter()

    def compute_priority(candidate: Candidate) -> float:
        finding = candidate.finding
        topic_repeats = 0 if finding.kind == "largest" else repeats[finding.topic]  # The largest stay in order.
        return candidate.importance * REPEAT_DISCOUNT ** (repeats[finding.kind] + topic_repeats)

    while remaining and len(ranked) < MAX_FINDINGS:
        unused = [each for each in remaining if not repeats[each.finding.kind]]
        is_space_reserved = len({each.finding.kind for each in unused}) >= MAX_FINDINGS - len(ranked)
        best = max(unused if is_space_reserved else remaining, key=compute_priority).finding
        ranked.append(best)
        repeats.update([best.kind] if best.kind == "largest" else [best.kind, best.topic])
        remaining = [
            each
            for each in remaining
            if each.finding.kind != best.kind
            or (each.finding.topic != best.topic and repeats[best.kind] < MAX_FINDINGS_PER_KIND)
        ]
    return ranked
