"""Prometheus metrics. Requests are this process's own; jobs and workers come from the database, and so are shared."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from topicd.core.db.tables import IS_SHARD, JobRow, Now, Status
from topicd.core.jobs import workers
from topicd.core.resources import Resources

RECENT_JOB_COUNT = 100
_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics(Collector):
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self.registry = registry = CollectorRegistry()
        self._request_count = Counter("topicd_requests", "Requests.", ["method", "route", "status"], registry=registry)
        self._latency = Histogram(
            "topicd_request_seconds",
            "Response latency.",
            ["method", "route"],
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def record_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._request_count.labels(method, route, status).inc()
        self._latency.labels(method, route).observe(seconds)

    def collect(self) -> list[GaugeMetricFamily]:
        try:
            with self._resources.transaction() as session:
                gauges = list(_collect_job_gauges(session))
        except OperationalError:  # The other metrics are still needed during an outage.
            gauges = []
        return [*gauges, GaugeMetricFamily("topicd_database_up", "1 if the database is reachable.", bool(gauges))]


def _collect_job_gauges(session: Session) -> Iterator[GaugeMetricFamily]:
    def has_status(status: Status) -> ColumnElement[bool]:
        return (JobRow.status == status) & ~IS_SHARD

    by_status = select(JobRow.status, func.count()).where(~IS_SHARD).group_by(JobRow.status)
    job_counts = {status.value: 0 for status in Status} | dict(session.execute(by_status).all())
    yield _build_labeled_gauge("status", "topicd_jobs", "Jobs.", job_counts)
    yield GaugeMetricFamily("topicd_queue_depth", "Jobs that wait for a worker.", job_counts[Status.QUEUED.value])
    oldest = session.scalar(select(Now() - func.min(JobRow.created_at)).where(has_status(Status.QUEUED)))
    yield GaugeMetricFamily("topicd_queue_oldest_seconds", "The age of the oldest queued job.", oldest or 0)
    running = select(JobRow.stage, func.count()).where(has_status(Status.RUNNING)).group_by(JobRow.stage)
    yield _build_labeled_gauge("stage", "topicd_running_jobs", "Running jobs.", dict(session.execute(running).all()))

    newest_first = select(JobRow.timings).where(has_status(Status.SUCCEEDED)).order_by(JobRow.id.desc())
    by_stage = defaultdict(list)
    for timings in session.scalars(newest_first.limit(RECENT_JOB_COUNT)):
        for stage, seconds in timings.items():
            by_stage[stage].append(seconds)
    means = {stage: fmean(seconds) for stage, seconds in by_stage.items()}
    description = f"Mean time, over the last {RECENT_JOB_COUNT} jobs."
    yield _build_labeled_gauge("stage", "topicd_job_stage_seconds", description, means)
    yield GaugeMetricFamily("topicd_workers", "Live workers.", workers.count_live_workers(session))


def _build_labeled_gauge(label: str, name: str, description: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, description, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
