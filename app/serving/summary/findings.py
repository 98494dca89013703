"""Builds each kind of finding, with its sentence, its figures, its chart and the filter of its documents."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from topicd.app.schemas import summary as schemas
from topicd.app.schemas.documents import SliceQuery, Spike, TrendChange, TrendsResponse
from topicd.app.schemas.drivers import Driver, DriversResponse
from topicd.app.schemas.segments import SegmentCell, SegmentsResponse
from topicd.app.schemas.summary import Chart, ChartPoint, DocumentFilter, Finding
from topicd.app.serving.summary import wording
from topicd.app.serving.summary.analyses import Analyses
from topicd.app.serving.summary.selection import MAX_FINDINGS_PER_KIND, Candidate, select_cells, select_changes
from topicd.core.query.narrowing import narrow_where
from topicd.models.results import TagMatch

MAX_BARS = 5
SIZE_WEIGHT = 0.25
"""A topic's size is less informative than a change or a difference that affects as many documents."""
_GROUP_FIELDS = {"value", "count", "documents_with_topic", "rate", "expected", "change", "p"}


@dataclass(frozen=True)
class FindingBuilder:
    analyses: Analyses
    query: SliceQuery

    def iter_candidates(self) -> Iterator[Candidate]:
        yield from self._iter_largest()
        if trends := self.analyses.trends:
            changes, spikes = select_changes(trends)
            yield from (self._build_trend(change, trends) for change in changes)
            yield from (self._build_spike(spike, trends) for spike in spikes)
        for segments in self.analyses.segments:
            cells = select_cells(segments, len(self.analyses.segments))
            yield from (self._build_segment(cell, segments) for cell in cells)
        if drivers := self.analyses.drivers:
            yield from (self._build_driver(driver, drivers) for driver in drivers.items if driver.significant)

    def _iter_largest(self) -> Iterator[Candidate]:
        counts, total = self.analyses.counts, self.analyses.document_count
        visible = [topic for topic in self.analyses.topics if counts[topic.id] and not topic.hidden]
        largest = sorted(visible, key=lambda topic: -counts[topic.id])[:MAX_BARS]
        for topic in largest[:MAX_FINDINGS_PER_KIND]:
            count = counts[topic.id]
            points = [
                ChartPoint(name=each.label, value=counts[each.id] / total, highlighted=each is topic)
                for each in largest
            ]
            evidence = schemas.LargestEvidence(
                request=self._build_request("/topics"),
                filter=self._build_filter(topic.id),
                chart=Chart(type="bars", unit="rate", title="Share of documents", points=points),
                documents=count,
                total=total,
                rate=count / total,
            )
            text = wording.describe_size(topic.label, count, total, sum(counts[each.id] > count for each in largest))
            finding = Finding(kind="largest", topic=topic.id, label=topic.label, text=text, evidence=evidence)
            yield Candidate(finding, SIZE_WEIGHT * evidence.rate)

    def _build_trend(self, trend: TrendChange, trends: TrendsResponse) -> Candidate:
        topic = trend.topic
        points = [
            ChartPoint(name=wording.format_group(group.value), value=None)
            if group.small
            else ChartPoint(
                name=wording.format_group(group.value),
                value=group.shares[topic],
                low=group.low[topic],
                high=group.high[topic],
            )
            for group in trends.items
            if group.value is not None
        ]
        evidence = schemas.TrendEvidence(
            request=self._build_request("/topics/trends", by=trends.by),
            filter=self._build_filter(topic),
            chart=Chart(type="line", unit="rate", title=f"Share by {trends.period or trends.by}", points=points),
            **trends.model_dump(include={"by", "period", "adjusted_by"}),
            **trend.model_dump(include={"start", "end", "change", "p"}),
        )
        kind: schemas.FindingKind = "rising" if trend.change > 0 else "falling"
        text = wording.describe_trend(trend, trends)
        finding = Finding(kind=kind, topic=topic, label=trend.label, text=text, evidence=evidence)
        return Candidate(finding, abs(trend.change))

    def _build_spike(self, spike: Spike, trends: TrendsResponse) -> Candidate:
        points = [
            ChartPoint(name=wording.format_group(group.value), value=spike.rate, highlighted=True)
            if group.value == spike.value
            else ChartPoint(
                name=wording.format_group(group.value),
                value=None if group.small else group.counts[spike.topic] / max(group.documents_with_topic, 1),
            )
            for group in trends.items
            if group.value is not None
        ]
        title = f"Share of documents by {trends.period or trends.by}"
        evidence = schemas.GroupEvidence(
            request=self._build_request("/topics/trends", by=trends.by),
            filter=self._build_group_filter(spike.topic, trends.by, spike.value),
            chart=Chart(type="line", unit="rate", title=title, points=points, reference=spike.expected),
            by=trends.by,
            **spike.model_dump(include=_GROUP_FIELDS),
        )
        text = wording.describe_spike(spike, trends.period)
        finding = Finding(kind="spike", topic=spike.topic, label=spike.label, text=text, evidence=evidence)
        return Candidate(finding, self._compute_group_importance(evidence))

    def _build_segment(self, cell: SegmentCell, segments: SegmentsResponse) -> Candidate:
        groups = [group for group in segments.items if not group.small]
        shown = sorted(groups, key=lambda group: (group.value != cell.value, -group.documents))[:MAX_BARS]
        points = [
            ChartPoint(
                name=wording.format_group(group.value),
                value=group.rates[cell.topic],
                highlighted=group.value == cell.value,
            )
            for group in groups
            if group in shown
        ]
        if segments.kind == "corpus":
            document_filter = self._build_filter(cell.topic).model_copy(update={"corpus": [cell.value]})
        else:
            document_filter = self._build_group_filter(cell.topic, segments.by, cell.value)
        title = f"Share of documents by {segments.by}"
        evidence = schemas.GroupEvidence(
            request=self._build_request("/topics/segments", by=segments.by),
            filter=document_filter,
            chart=Chart(type="bars", unit="rate", title=title, points=points, reference=cell.expected),
            by=segments.by,
            **cell.model_dump(include=_GROUP_FIELDS),
        )
        text = wording.describe_segment(cell, segments.by)
        finding = Finding(kind="segment", topic=cell.topic, label=cell.label, text=text, evidence=evidence)
        return Candidate(finding, self._compute_group_importance(evidence))

    def _build_driver(self, driver: Driver, drivers: DriversResponse) -> Candidate:
        points = [
            ChartPoint(name=driver.label, value=driver.value, low=driver.low, high=driver.high, highlighted=True),
            ChartPoint(name="All documents", value=drivers.overall),
        ]
        title = f"{'Rate of' if drivers.kind == 'rate' else 'Average'} {drivers.target}"
        evidence = schemas.DriverEvidence(
            request=self._build_request("/topics/drivers", target=drivers.target),
            filter=self._build_filter(driver.topic, "any"),
            chart=Chart(type="bars", unit=drivers.kind, title=title, points=points, reference=drivers.overall),
            target=drivers.target,
            overall=drivers.overall,
            **driver.model_dump(include=set(schemas.DriverEvidence.model_fields)),
        )
        text = wording.describe_driver(driver.label, evidence, drivers)
        finding = Finding(kind="driver", topic=driver.topic, label=driver.label, text=text, evidence=evidence)
        return Candidate(finding, abs(driver.impact or 0) / self.analyses.target_deviation)

    def _compute_group_importance(self, group: schemas.GroupEvidence) -> float:
        # The square root keeps a sharp difference in a small group from always ranking last.
        return abs(group.change) * math.sqrt(group.documents_with_topic / self.analyses.document_count)

    def _build_request(self, path: str, **parameters: Any) -> str:
        return f"{path}?{urlencode(self.query.model_dump(exclude_defaults=True) | parameters, doseq=True)}"

    def _build_filter(self, topic: int, match: TagMatch = "first") -> DocumentFilter:
        return DocumentFilter(topic=topic, match=match, where=self.query.where, corpus=self.query.corpus)

    def _build_group_filter(self, topic: int, column: str, value: str | None) -> DocumentFilter:
        where = narrow_where(self.analyses.selections, column, value)
        return DocumentFilter(topic=topic, match="first", where=where, corpus=self.query.corpus)
