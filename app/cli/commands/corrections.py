"""Commands that correct documents' topics, and refit a model to the corrections."""

from pathlib import Path
from typing import Annotated

import typer

from topicd.app.cli import formatters
from topicd.app.cli.connection import open_client, open_model
from topicd.app.cli.flags import Command, ModelFlag, create_command_class, get_options
from topicd.app.cli.output import print_confirmation, print_lines, print_result, print_table

commands = typer.Typer()

MAX_LISTED_CHANGES = 10


@commands.command(
    "correct",
    cls=create_command_class(
        "app.schemas.corrections:CorrectionFileOptions", exclude=("text_column", "date_order", "decimal")
    ),
)
def correct_documents(
    ctx: typer.Context,
    document_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="A document's id.")] = None,
    topics: Annotated[
        list[str] | None, typer.Argument(help="Its topics' numbers or labels, the main one first, or `none`.")
    ] = None,
    model: ModelFlag = None,
    file: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A table of ids and labels, or an edited documents export."),
    ] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Confirm the document's present topics.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Remove the document's correction.")] = False,
) -> None:
    """Set a document's topics, or those of many from a file."""
    options = get_options(ctx)
    if [bool(topics), accept, undo, file is not None].count(True) != 1 or (document_id is None) == (file is None):
        raise typer.BadParameter("Give an ID with either its topics, --accept or --undo. Or give only --file.")
    with open_model(ctx, model) as selected:
        if document_id is None:
            assert file is not None
            result = selected.correct_from(file, **options)
            message = f"Stored {result.corrected:,} correction(s). {result.total:,} document(s) are now corrected."
            print_confirmation(ctx, result, message)
            return
        if undo:
            document = selected.delete_correction(document_id, **options)
        elif accept:
            document = selected.accept(document_id, **options)
        else:
            references = [int(topic) if topic.isdecimal() else topic for topic in topics or ()]
            document = selected.correct(document_id, [] if references == ["none"] else references, **options)
    labels = "; ".join(f"{tag.topic}: {tag.label}" for tag in document.topics) or "no topic"
    print_confirmation(ctx, document, f"Document {document.id} has {labels}")


@commands.command("refit", cls=Command)
def refit_model(
    ctx: typer.Context,
    model: ModelFlag = None,
    name: Annotated[str | None, typer.Option(help="A unique name for the new model.")] = None,
) -> None:
    """Create a model that has learned the corrections, with the same topics."""
    with open_client(ctx, runs_jobs=True) as client:
        job = client.job(client.model(model).refit(name=name).info.job_id or "")
    formatters.print_warnings(job.warnings)
    result = job.result or {}

    def print_changes(_: object) -> None:
        print_lines(
            f"Model {name or job.model_id}: {result['changed_documents']:,} of {result['documents']:,} documents "
            "changed topic.",
            f"It agrees with {result['corrections_predicted']:,} of the {result['corrections']:,} corrections that it "
            f"learned from, and its parent with {result['corrections_predicted_before']:,}. This is not its accuracy.",
        )
        if changes := result["changes"][:MAX_LISTED_CHANGES]:
            rows = [[change[key] for key in ("topic", "gained", "lost", "label")] for change in changes]
            print_table([">Topic", ">Gained", ">Lost", "Label"], rows)

    print_result(ctx, result, print_changes)
