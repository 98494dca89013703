"""Human-readable output for each type of result."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from topicd.app.cli.output import print_lines, print_notice, print_table

if TYPE_CHECKING:
    from topicd.app.client import schemas
    from topicd.core.ingest.conversion import CorpusMetadata
    from topicd.models.results import Neighbor, Topic, WeightedWord

MAX_WARNINGS = 10
NO_TOPIC_CELL, NO_TOPIC_LABEL = "none", "No topic"  # Importing `models.results` would slow down every command.


def print_topics(
    items: Sequence[Topic],
    outlier_count: int = 0,
    parents: Sequence[schemas.Parent] = (),
    *,
    descriptions: bool = False,
) -> None:
    """Print each of `parents` above its indented topics, and then the other topics."""

    def format_counts(item: Topic | schemas.Parent) -> tuple[str | None, ...]:
        return f"{item.share:.1%}", f"{item.documents:,}", None if item.mentions is None else f"{item.mentions:,}"

    def format_row(topic: Topic, indent: str = "") -> Sequence[object]:
        label = indent + ("(hidden) " if topic.hidden else "") + topic.label
        words = ", ".join(word.word for word in topic.words)
        return topic.id, *format_counts(topic), label, topic.description if descriptions else words

    remaining, rows = {topic.id: topic for topic in items}, list[Sequence[object]]()
    for parent in parents:
        rows.append(("", *format_counts(parent), parent.label, ""))
        rows += [format_row(remaining.pop(topic_id), "  ") for topic_id in parent.topics]
    rows += map(format_row, remaining.values())
    if rows and outlier_count:
        rows.append((NO_TOPIC_CELL, None, f"{outlier_count:,}", None, NO_TOPIC_LABEL, ""))
    headers = [">Topic", ">Share", ">Documents", ">Mentions", "Label", "Description" if descriptions else "Top words"]
    print_table(headers, rows, "Every topic is hidden. Add --include-hidden.")


def print_words(items: Sequence[WeightedWord]) -> None:
    print_table([">Weight", "Word"], [(f"{item.weight:.4f}", item.word) for item in items])


def print_neighbors(items: Sequence[Neighbor]) -> None:
    names = [item.word if item.kind == "word" else f"topic {item.topic}: {item.label}" for item in items]
    print_table([">Similarity", "Neighbour"], zip((f"{item.similarity:.2f}" for item in items), names, strict=True))


def print_inference_results(results: Sequence[dict[str, Any]]) -> None:
    """Print a row for each topic of each text."""

    def iter_rows() -> Iterator[Sequence[object]]:
        for item in results:
            novelty = f"{item['novelty']:.2f}"
            for tag in item["topics"]:
                yield item["id"], tag.topic, f"{item['theta'][tag.topic]:.0%}", f"{tag.score:.2f}", novelty, tag.label
            if not item["topics"]:
                cause = "" if item["known_words"] else " (no known word)"
                yield item["id"], NO_TOPIC_CELL, None, None, novelty, NO_TOPIC_LABEL + cause

    print_table([">Text", ">Topic", ">Share", ">Score", ">Novelty", "Label"], iter_rows(), "There was no text.")
    for item in results:
        if item.get("words"):
            print_lines(f"{item['id']}: " + " ".join(f"{word.word}/{word.topic}" for word in item["words"]))


def print_documents(items: Sequence[schemas.StoredDocument], metric: str = "novelty") -> None:
    def format_row(item: schemas.StoredDocument) -> Sequence[object]:
        topics = ",".join(str(tag.topic) for tag in item.topics) or NO_TOPIC_CELL
        topics += " (corrected)" * item.corrected
        return item.id, topics, f"{getattr(item, metric):.2f}", item.text + "…" * item.truncated

    print_table(["Id", ">Topics", f">{metric.title()}", "Text"], map(format_row, items), "No document fits.")


def print_comparison(items: Sequence[schemas.TopicPairing]) -> None:
    def format_row(item: schemas.TopicPairing) -> Sequence[object]:
        similarity = None if item.similarity is None else f"{item.similarity:.2f}"
        changes = [f"+{word}" for word in item.added_words] + [f"-{word}" for word in item.dropped_words]
        label = (item.label or item.other_label or "") + (f" ({', '.join(changes)})" if changes else "")
        return item.status, item.topic, item.other_topic, similarity, label

    print_table(["Status", ">Topic", ">Other", ">Similarity", "Label"], map(format_row, items))


def print_models(items: Sequence[schemas.ModelInfo]) -> None:
    def format_row(model: schemas.ModelInfo) -> Sequence[object]:
        names = ", ".join(filter(None, [model.name, *model.names])) or None
        return model.id, _format_time(model.created_at), model.topics, f"{model.documents:,}", names

    headers = ["Model", "Created", ">Topics", ">Documents", "Names"]
    print_table(headers, map(format_row, items), "No model yet. `topicd train FILE` makes one.")


def print_jobs(items: Sequence[schemas.Job]) -> None:
    def format_row(job: schemas.Job) -> Sequence[object]:
        status = f"failed: {job.error.code}" if job.error else job.status
        if job.status == "running":
            status = f"running {job.progress:.0%}"
        return job.id, _format_time(job.created_at), job.kind, status, job.model_name or job.model_id

    print_table(["Job", "Created", "Kind", "Status", "Model"], map(format_row, items), "No job.")


def print_corpora(items: Sequence[schemas.CorpusInfo]) -> None:
    rows = [(item.id, _format_time(item.created_at), f"{item.documents:,}", item.filename) for item in items]
    print_table(["Corpus", "Created", ">Documents", "File"], rows, "No corpus.")


def print_aliases(items: Sequence[schemas.Alias]) -> None:
    rows = [(alias.name, alias.model_id, alias.previous_model_id) for alias in items]
    print_table(["Name", "Model", "Before"], rows, "No name. `topicd names point` makes one.")


def print_fields(record: Any) -> None:
    """Print a row for each field of a pydantic model. Containers nested in a dict appear only with --json."""

    def format_value(value: Any) -> str:
        if isinstance(value, dict):
            scalars = {name: item for name, item in value.items() if isinstance(item, str | int | float)}
            return ", ".join(f"{name}={format_value(item)}" for name, item in scalars.items())
        if isinstance(value, list):
            return "; ".join(map(format_value, value))
        return str(round(value, 4) if isinstance(value, float) else value)

    fields = record.model_dump(mode="json").items()
    rows = [(name, text) for name, value in fields if value is not None and (text := format_value(value))]
    print_table(["Field", "Value"], rows)


def print_corpus_summary(corpus: schemas.CorpusInfo | CorpusMetadata) -> None:
    """Print how the file was parsed, because the text column may have been detected automatically."""
    column = f", from the column {' and '.join(map(repr, corpus.text_columns))}" if len(corpus.columns) > 1 else ""
    skipped = f" {corpus.skipped:,} records have no text." if corpus.skipped else ""
    print_notice(f"Read {corpus.documents:,} documents in {corpus.filename or 'the upload'}{column}.{skipped}")


def print_warnings(notices: Sequence[schemas.Notice]) -> None:
    details = list(dict.fromkeys(notice.detail for notice in notices))
    for detail in details[:MAX_WARNINGS]:
        print_notice(f"Warning: {detail}")
    if len(details) > MAX_WARNINGS:
        print_notice(f"{len(details) - MAX_WARNINGS} more warnings are in `topicd jobs show`.")


def _format_time(timestamp: datetime) -> str:
    return f"{timestamp.astimezone():%Y-%m-%d %H:%M}"
