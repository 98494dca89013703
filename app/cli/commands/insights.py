"""Commands that say what matters: the summary, the drivers of a rating or an outcome, and the map of documents."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from topicd.app.cli.connection import open_model
from topicd.app.cli.flags import ModelFlag, create_command_class, get_options
from topicd.app.cli.formatters import NO_TOPIC_CELL
from topicd.app.cli.output import print_lines, print_notice, print_result, print_table

if TYPE_CHECKING:
    from topicd.app.client import schemas

commands = typer.Typer()


@commands.command("summary", cls=create_command_class("app.schemas.summary:SummaryQuery"))
def show_summary(ctx: typer.Context, model: ModelFlag = None) -> None:
    """Show the most important findings, in plain sentences."""
    with open_model(ctx, model) as selected:
        print_result(ctx, selected.summary(**get_options(ctx)), _print_summary)


@commands.command("drivers", cls=create_command_class("app.schemas.drivers:DriversQuery", exclude=("target",)))
def show_drivers(
    ctx: typer.Context,
    target: Annotated[str, typer.Option(help="A number column, or a clause such as sentiment:negative.")],
    model: ModelFlag = None,
) -> None:
    """Show which topics go with a higher or lower rating or outcome."""
    with open_model(ctx, model) as selected:
        print_result(ctx, selected.drivers(target, **get_options(ctx)), _print_drivers)


@commands.command("map", cls=create_command_class("app.schemas.document_map:DocumentMapQuery", exclude=("ids",)))
def show_document_map(ctx: typer.Context, model: ModelFlag = None) -> None:
    """List each document's position on the map, and its first topic."""
    with open_model(ctx, model) as selected:
        print_result(ctx, selected.document_map(**get_options(ctx)), _print_document_map)


def _print_document_map(points: schemas.DocumentMap) -> None:
    topics = [NO_TOPIC_CELL if topic < 0 else topic for topic in points.topics]
    columns: list[tuple[str, Sequence[object]]]
    columns = [("Id", points.ids or []), (">X", points.x), (">Y", points.y), (">Topic", topics)]
    if groups := points.groups:
        columns.append((groups.by, [None if index < 0 else groups.values[index] for index in groups.indices]))
    headers, cells = zip(*columns, strict=True)
    print_table(headers, zip(*cells, strict=True), "No document fits.")
    if len(topics) < points.total:
        print_notice(f"This is a sample of {len(topics):,} of the {points.total:,} documents.")


def _print_summary(summary: schemas.Summary) -> None:
    for rank, finding in enumerate(summary.items, 1):
        quotes = (f"    > {' '.join(quote.text.split())}{'…' * quote.truncated}" for quote in finding.quotes)
        print_lines(f"{rank:>2}. {finding.text}", *quotes)
    print_lines("", *summary.notes)


def _print_drivers(drivers: schemas.Drivers) -> None:
    precision = ".1%" if drivers.kind == "rate" else ",.2f"

    def format_estimate(sign: str, *estimate: float | None) -> list[str | None]:
        if None in estimate:
            return [None, None]
        value, low, high = (format(number, sign + precision) for number in estimate)
        return [value, f"{low} to {high}"]

    rows = [
        [
            item.topic,
            f"{item.documents:,}",
            *format_estimate("", item.value, item.low, item.high),
            *format_estimate("+", item.effect, item.effect_low, item.effect_high),
            "yes" if item.significant else "",
            item.label,
        ]
        for item in drivers.items
    ]
    headers = [">Topic", ">Mentions", f">{drivers.kind.title()}", ">95% interval", ">Effect", ">95% interval"]
    print_table([*headers, "Significant", "Label"], rows)
    blanks = f" Left out as blank: {drivers.blank:,}." if drivers.blank else ""
    print_lines("", f"Overall: {drivers.overall:{precision}} in {drivers.documents:,} documents.{blanks}")
