"""The sentences of a summary."""

import math
import re
from collections.abc import Iterator, Sequence

from topicd.app.schemas.documents import ExplainedChange, Spike, TrendChange, TrendsResponse
from topicd.app.schemas.drivers import DriversResponse
from topicd.app.schemas.segments import SegmentCell
from topicd.app.schemas.summary import DriverEvidence
from topicd.app.serving.summary.analyses import Analyses

MAX_NAME_CHARACTERS = 80
MAX_EXPLAINED_CHANGES = 3
READ_KEY_NOTE = "Trends, groups and drivers come from the stored documents, so they need a full key."
NO_CORPUS_NOTE = "This imported model has no documents. Score a file with it to get trends, groups and drivers."
_APPARENT_CHANGES = {"rising": "rise", "falling": "fall", "spike": "spike"}
_NUMBER_RANGE = re.compile(r"(\d+)\.\.(\d+)")


def format_percent(rate: float) -> str:
    return f"{rate:.1%}" if 0 < rate < 0.1 or 0.99 < rate < 1 else f"{min(max(rate, 0), 1):.0%}"


def format_group(value: str | None) -> str:
    if value is None:
        return "blank"
    if bounds := _NUMBER_RANGE.fullmatch(value):  # The syntax of `where` does not read well in a sentence.
        return "–".join(bounds.groups())
    return value if len(value) <= MAX_NAME_CHARACTERS else f"{value[:MAX_NAME_CHARACTERS]}…"


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _join_phrases(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def describe_size(label: str, count: int, total: int, larger_topic_count: int) -> str:
    rank = ["the largest", "the second largest", "the third largest"]
    return (
        f"“{label}” is {rank[larger_topic_count]} topic: {count:,} of {_format_count(total, 'document')} "
        f"({format_percent(count / total)}) are mainly about it."
    )


def describe_trend(trend: TrendChange, trends: TrendsResponse) -> str:
    groups = [group for group in trends.items if group.value and not group.small]
    span = f" between {format_group(groups[0].value)} and {format_group(groups[-1].value)}" if groups else ""
    # The fitted line misses the ends of a curved trend, so the chart's values are used unless they contradict it.
    start, end, shares = trend.start, trend.end, [group.shares[trend.topic] for group in groups]
    if shares and not trends.adjusted_by and (shares[-1] - shares[0]) * trend.change > 0:
        start, end = shares[0], shares[-1]
    adjustment = f", after allowing for the mix of {trends.adjusted_by}" if trends.adjusted_by else ""
    return (
        f"“{trend.label}” is {'rising' if trend.change > 0 else 'falling'}: its share went from about "
        f"{format_percent(start)} to {format_percent(end)}{span}{adjustment}."
    )


def describe_spike(spike: Spike, period: str | None) -> str:
    return (
        f"“{spike.label}” spiked {'on' if period == 'day' else 'in'} {format_group(spike.value)}: "
        f"{format_percent(spike.rate)} of documents ({spike.count:,} of {spike.documents_with_topic:,}), against "
        f"{format_percent(spike.expected)} at other times."
    )


def describe_segment(cell: SegmentCell, column: str) -> str:
    return (
        f"“{cell.label}” is {'more' if cell.change > 0 else 'less'} common where {column} is "
        f"{format_group(cell.value)}: {format_percent(cell.rate)} of documents ({cell.count:,} of "
        f"{cell.documents_with_topic:,}), against {format_percent(cell.expected)} elsewhere."
    )


def describe_driver(label: str, driver: DriverEvidence, drivers: DriversResponse) -> str:
    direction = "higher" if driver.effect > 0 else "lower"
    size = abs(driver.effect) * (100 if drivers.kind == "rate" else 1)
    decimals = max(1 - math.floor(math.log10(size)), 0)  # Two significant digits of the effect.
    documents = f"the {driver.documents:,} documents that mention it"
    if drivers.kind == "rate":
        comparison = (
            f"a {direction} rate of {driver.target}: {format_percent(driver.value)} in {documents}, against "
            f"{format_percent(driver.overall)} overall"
        )
        difference = f"{size:.{decimals}f} percentage points"
    else:
        comparison = (
            f"{direction} {driver.target}: an average of {driver.value:,.{decimals}f} in {documents}, against "
            f"{driver.overall:,.{decimals}f} overall"
        )
        difference = f"{size:,.{decimals}f}"
    return f"“{label}” goes with {comparison}. All else equal, it is {difference} {direction} than other topics."


def iter_notes(analyses: Analyses, *, nothing_stands_out: bool) -> Iterator[str]:
    checks = _list_checks(analyses)
    if not analyses.document_count:
        yield "No document is selected."
    elif nothing_stands_out and checks:
        yield "Nothing stands out: the checks found no clear change over time, difference between groups or driver."
    elif analyses.selections and not checks:
        yield "Nothing stands out: no column of dates, groups or ratings was checked."
    if analyses.trends:
        yield from map(_describe_explained_change, analyses.trends.explained[:MAX_EXPLAINED_CHANGES])
    if outlier_count := analyses.outlier_count:
        yield (
            f"No topic fits {_format_count(outlier_count, 'document')} "
            f"({format_percent(outlier_count / analyses.document_count)}). Trends and groups leave them out."
        )
    if hidden_count := sum(topic.hidden for topic in analyses.topics):
        yield f"This summary leaves out {_format_count(hidden_count, 'hidden topic')}."
    if (drivers := analyses.drivers) and drivers.blank:
        yield f"Drivers leave out {_format_count(drivers.blank, 'document')} with no value for {drivers.target}."
    if checks:
        yield f"Checked: {'; '.join(checks)}."
    yield from analyses.notes


def _list_checks(analyses: Analyses) -> list[str]:
    checks = [f"changes over {analyses.trends.by}"] if analyses.trends else []
    if analyses.segments:
        checks.append(f"differences by {_join_phrases([segments.by for segments in analyses.segments])}")
    return checks + ([f"drivers of {analyses.drivers.target}"] if analyses.drivers else [])


def _describe_explained_change(change: ExplainedChange) -> str:
    verb = _APPARENT_CHANGES[change.kind]
    return (
        f"“{change.label}” only appears to {verb}{f' in {change.value}' if change.value else ''}, because the mix of "
        f"{change.column} changes. Within each {change.column}, there is no clear {verb}."
    )
