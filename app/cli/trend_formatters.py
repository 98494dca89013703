"""Human-readable output of trends and segments."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from topicd.app.cli.output import print_lines, print_notice, print_table

if TYPE_CHECKING:
    from topicd.app.client import schemas

BLANK_GROUP = "(blank)"


def print_trends(trends: schemas.Trends, labels: dict[int, str], topic: int | None) -> None:
    """Print each group's share of `topic`, or of the group's largest topic if `topic` is None."""
    rows = []
    for group in trends.items:
        topic_id = max(labels, key=group.shares.__getitem__, default=0) if topic is None else topic
        interval = f"{group.low[topic_id]:.1%} to {group.high[topic_id]:.1%}"
        share = f"{group.shares[topic_id]:.1%}", interval, f"{topic_id}: {labels.get(topic_id, '')}"
        counts = f"{group.documents:,}", f"{group.documents_with_topic:,}"
        rows.append((group.value or BLANK_GROUP, *counts, *(share if group.documents_with_topic else [None] * 3)))
    topic_header = "Largest topic" if topic is None else "Topic"
    print_table([trends.by, ">Documents", ">With a topic", ">Share", ">95% interval", topic_header], rows)
    if change_rows := [
        (description, f"{item.change * 100:+.1f}", f"{item.topic}: {item.label}")
        for description, item in _iter_changes(trends)
        if topic in (None, item.topic)
    ]:
        print_lines("")
        print_table(["Trend", ">Points", "Topic"], change_rows)
    if trends.adjusted_by:
        print_notice(f"Changes are measured within the groups of {trends.adjusted_by}.")
    _print_omitted_count(trends.omitted)


def _iter_changes(
    trends: schemas.Trends,
) -> Iterator[tuple[str, schemas.TrendChange | schemas.SegmentCell | schemas.ExplainedChange]]:
    for findings, suffix in ((trends, ""), (trends.hidden, " (hidden topic)")):
        yield from ((f"rising{suffix}", item) for item in findings.rising)
        yield from ((f"falling{suffix}", item) for item in findings.falling)
        yield from ((f"spike in {item.value}{suffix}", item) for item in findings.spikes)
    for item in trends.explained:
        yield f"mix of {item.column}" + (f" in {item.value}" if item.value else ""), item


def print_segments(segments: schemas.Segments) -> None:
    rows = (
        (
            cell.value or BLANK_GROUP,
            f"{cell.count:,} of {cell.documents_with_topic:,}",
            f"{cell.rate:.1%}",
            f"{cell.expected:.1%}",
            f"{cell.topic}: {cell.label}",
        )
        for cell in segments.cells
    )
    print_table([segments.by, ">Documents", ">Rate", ">Elsewhere", "Topic"], rows, "No topic stands out in any group.")
    _print_omitted_count(segments.omitted)


def print_split_columns(columns: Sequence[schemas.SplitColumn]) -> None:
    rows = ((column.name, column.kind, f"{column.groups:,}") for column in columns)
    print_table(["Column", "Kind", ">Groups"], rows, "No column splits the documents into groups.")


def _print_omitted_count(document_count: int) -> None:
    if document_count:
        print_notice(f"{document_count:,} documents are in smaller categories.")
