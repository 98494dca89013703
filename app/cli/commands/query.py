"""Read-only commands. None starts a worker."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from topicd.app.cli import formatters, trend_formatters
from topicd.app.cli.connection import open_model
from topicd.app.cli.flags import Command, ModelFlag, create_command_class, get_global_flag, get_options
from topicd.app.cli.output import print_confirmation, print_result
from topicd.app.cli.supervision import print_evaluation

commands = typer.Typer()

EXCERPT_CHARACTERS = 200
TopicArgument = Annotated[int, typer.Argument(help="A topic's number.")]
LimitFlag = Annotated[int, typer.Option("-n", "--limit", min=1, help="How many to show.")]


@commands.command("topics", cls=create_command_class("app.schemas.documents:SliceQuery"))
def list_topics(
    ctx: typer.Context,
    model: ModelFlag = None,
    include_hidden: Annotated[bool, typer.Option("--include-hidden", help="Also list hidden topics.")] = False,
    descriptions: Annotated[bool, typer.Option("--descriptions", help="Show descriptions, not top words.")] = False,
) -> None:
    """List a model's topics."""
    with open_model(ctx, model) as selected:
        topics = selected.topics(include_hidden=include_hidden, **get_options(ctx))
    print_result(
        ctx,
        topics,
        lambda _: formatters.print_topics(topics, topics.without_topic, topics.parents, descriptions=descriptions),
    )


@commands.command("evaluation", cls=Command)
def show_evaluation(ctx: typer.Context, model: ModelFlag = None) -> None:
    """Show a model's precision and recall on held-out labels."""
    with open_model(ctx, model) as selected:
        evaluation, topics = selected.info.metrics.get("evaluation"), selected.topics(include_hidden=True)
    print_result(ctx, evaluation, lambda _: print_evaluation(evaluation, topics))


@commands.command("words", cls=Command)
def list_words(
    ctx: typer.Context,
    topic: TopicArgument,
    model: ModelFlag = None,
    n: LimitFlag = 10,
    rank: Annotated[str, typer.Option(metavar="distinctive|probability|beta", help="The order.")] = "distinctive",
) -> None:
    """List a topic's words."""
    with open_model(ctx, model) as selected:
        print_result(ctx, selected.words(topic, n, cast(Any, rank)), formatters.print_words)


@commands.command("neighbors", cls=Command)
def list_neighbors(
    ctx: typer.Context,
    of: Annotated[str, typer.Argument(metavar="TOPIC|WORD", help="A topic's number, or a word.")],
    model: ModelFlag = None,
    n: LimitFlag = 10,
    kind: Annotated[str, typer.Option(metavar="word|topic|all", help="What to list.")] = "word",
) -> None:
    """List the words or topics nearest to a topic or a word."""
    with open_model(ctx, model) as selected:
        neighbors = selected.neighbors(int(of) if of.isdecimal() else of, n, cast(Any, kind))
    print_result(ctx, neighbors, formatters.print_neighbors)


@commands.command("documents", cls=create_command_class("app.schemas.documents:DocumentsQuery"))
def list_documents(ctx: typer.Context, model: ModelFlag = None, n: LimitFlag = 10) -> None:
    """List stored documents. With --topic, its strongest first."""
    with open_model(ctx, model) as selected:
        print_result(ctx, list(selected.documents(limit=n, **_get_document_options(ctx))), formatters.print_documents)


@commands.command("search", cls=create_command_class("app.schemas.documents:SearchQuery", exclude=("q",)))
def search_documents(
    ctx: typer.Context,
    query: Annotated[str, typer.Argument(help="What to look for, in your own words.")],
    model: ModelFlag = None,
    n: LimitFlag = 10,
) -> None:
    """Find the stored documents that have these words, or are closest in meaning."""
    with open_model(ctx, model) as selected:
        hits = selected.search(query, n, **_get_document_options(ctx))
    print_result(ctx, hits, lambda _: formatters.print_documents(hits, "score"))


def _get_document_options(ctx: typer.Context) -> dict[str, Any]:
    defaults = {} if get_global_flag(ctx, "json") else {"max_characters": EXCERPT_CHARACTERS}
    return defaults | get_options(ctx)


@commands.command("trends", cls=create_command_class("app.schemas.documents:TrendsQuery", exclude=("by",)))
def show_trends(
    ctx: typer.Context,
    by: Annotated[str, typer.Option(help="A column, or `corpus` to set corpora side by side.")],
    model: ModelFlag = None,
    topic: Annotated[int | None, typer.Option(help="Show this topic, in place of each group's largest.")] = None,
) -> None:
    """Show topics by a column, and which rise, fall or spike."""
    with open_model(ctx, model) as selected:
        labels = {item.id: item.label for item in (selected.topics() if topic is None else [selected.topic(topic)])}
        trends = selected.trends(by, **get_options(ctx))
    print_result(ctx, trends, lambda _: trend_formatters.print_trends(trends, labels, topic))


@commands.command("segments", cls=create_command_class("app.schemas.segments:SegmentsQuery", exclude=("by",)))
def show_segments(
    ctx: typer.Context,
    by: Annotated[str, typer.Option(help="A column. `topicd splits` lists the suitable ones.")],
    model: ModelFlag = None,
) -> None:
    """Show the topics that stand out in each group of a column."""
    with open_model(ctx, model) as selected:
        segments = selected.segments(by, **get_options(ctx))
    print_result(ctx, segments, lambda _: trend_formatters.print_segments(segments))


@commands.command("splits", cls=create_command_class("app.schemas.documents:SliceQuery"))
def list_split_columns(ctx: typer.Context, model: ModelFlag = None) -> None:
    """List the columns that suit `segments --by` and `trends --adjust-by`."""
    with open_model(ctx, model) as selected:
        columns = selected.split_columns(**get_options(ctx))
    print_result(ctx, columns, lambda _: trend_formatters.print_split_columns(columns))


@commands.command("compare", cls=Command)
def compare_models(
    ctx: typer.Context,
    other: Annotated[str | None, typer.Argument(help="The other model. By default, this one's parent.")] = None,
    model: ModelFlag = None,
) -> None:
    """Compare a model's topics with another's."""
    with open_model(ctx, model) as selected:
        print_result(ctx, selected.compare(other), formatters.print_comparison)


@commands.command(
    "export", cls=create_command_class("app.schemas.options:ExportQuery", "app.schemas.options:ReportQuery")
)
def export_file(
    ctx: typer.Context,
    file: Annotated[
        str, typer.Argument(help="Such as documents.csv, documents.xlsx, topic-terms.csv, report.html or model.zip.")
    ] = "documents.csv",
    model: ModelFlag = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="A file, or - for a pipe. By default MODEL-FILE.")
    ] = None,
) -> None:
    """Save the records with their topics, a report, or the model."""
    if output == "-" and (sys.stdout.isatty() or get_global_flag(ctx, "json")):
        raise typer.BadParameter("--output - is for a pipe or a redirection, and does not go with --json.")
    with open_model(ctx, model) as selected:
        if output != "-":
            path = selected.export(file, output, **get_options(ctx))
            print_confirmation(ctx, {"path": str(path)}, f"Saved {path}")
            return
        with tempfile.TemporaryDirectory() as directory:
            path = selected.export(file, Path(directory, "export"), **get_options(ctx))
            with path.open("rb") as exported_file:
                shutil.copyfileobj(exported_file, sys.stdout.buffer)
