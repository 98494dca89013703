"""Commands that create a model."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from topicd.app.cli.connection import open_client
from topicd.app.cli.flags import Command, ModelFlag, create_command_class, get_global_flag, get_options
from topicd.app.cli.formatters import print_corpus_summary, print_jobs, print_topics, print_warnings
from topicd.app.cli.output import print_lines, print_notice, print_result
from topicd.app.cli.supervision import print_codebook, print_evaluation

if TYPE_CHECKING:
    from topicd import Client, Model
    from topicd.app.client.schemas import Codebook

commands = typer.Typer()

FileArgument = Annotated[
    str, typer.Argument(metavar="FILE", help="A file, a directory of documents, or - for standard input.")
]
DOCUMENT_OPTIONS = ("text_column", "id_column", "date_order", "decimal")
CODEBOOK_HELP = "A spreadsheet, CSV or JSON file of topics: Label, and optionally Description, Examples and Parent."
CodebookFlag = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, metavar="FILE", help=CODEBOOK_HELP)]


def resolve_input(file: str, options: dict[str, Any]) -> Any:
    """Return a path, or standard input for "-". For the latter, `options["filename"]` defaults to a text file."""
    if file == "-":
        options.setdefault("filename", "input.txt")
        return sys.stdin.buffer
    from topicd.app.client.inputs import resolve_existing_path

    return resolve_existing_path(file)  # Fails before a service is started.


@commands.command("train", cls=create_command_class("app.schemas.options:UploadOptions", exclude=("codebook",)))
def train_model(
    ctx: typer.Context,
    file: FileArgument,
    wait: Annotated[bool, typer.Option(help="With --no-wait, only queue the job for a running service.")] = True,
    codebook: CodebookFlag = None,
) -> None:
    """Find the topics of a file or a directory."""
    options = get_options(ctx)
    data = resolve_input(file, options)
    with open_client(ctx, runs_jobs=wait, creates_data_directory=True) as client:
        options["codebook"] = _read_codebook(client, codebook)
        if not wait:
            job = client.submit(data, **options)
            print_result(ctx, job, lambda job: print_jobs([job]))
            return
        if count := len(client.jobs("queued", "running")):
            print_notice(f"{count} other job(s) came first, so this one may have to wait. `topicd jobs` lists them.")
        model = client.train(data, **options)
        print_corpus_summary(model.corpus())
        _print_new_model(ctx, client, model)


@commands.command("retrain", cls=create_command_class("app.schemas.options:RetrainOptions", exclude=("codebook",)))
def retrain_model(ctx: typer.Context, model: ModelFlag = None, codebook: CodebookFlag = None) -> None:
    """Train again on a model's corpus, a slice, or one topic."""
    with open_client(ctx, runs_jobs=True) as client:
        options: dict[str, Any] = get_options(ctx) | {"codebook": _read_codebook(client, codebook)}
        _print_new_model(ctx, client, client.model(model).retrain(**options))


@commands.command("codebook", cls=create_command_class("app.schemas.options:FileOptions", exclude=DOCUMENT_OPTIONS))
def show_codebook(
    ctx: typer.Context, file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help=CODEBOOK_HELP)]
) -> None:
    """Show how a codebook is read. With --json, convert it."""
    with open_client(ctx, creates_data_directory=True) as client:
        codebook = client.read_codebook(file, **get_options(ctx))
    print_warnings(codebook.warnings)
    print_result(ctx, codebook.items, print_codebook)


@commands.command("add-topic", cls=Command)
def add_topic(
    ctx: typer.Context,
    label: Annotated[str, typer.Argument(help="The new topic's label.")],
    model: ModelFlag = None,
    description: Annotated[str | None, typer.Option(help="What belongs in the topic.")] = None,
    example: Annotated[list[str] | None, typer.Option(help="A text that belongs in the topic. May repeat.")] = None,
    parent: Annotated[str | None, typer.Option(help="The theme that groups the topic.")] = None,
    name: Annotated[str | None, typer.Option(help="A unique name for the new model.")] = None,
) -> None:
    """Make a new model with one more topic, from the stored corpus."""
    entry = {"label": label, "description": description, "examples": example, "parent": parent}
    with open_client(ctx, runs_jobs=True) as client:
        _print_new_model(ctx, client, client.model(model).add_topics([entry], name=name))


def _read_codebook(client: Client, path: Path | None) -> Codebook | None:
    if path is None:
        return None
    codebook = client.read_codebook(path)
    print_warnings(codebook.warnings)
    print_notice(f"Read {len(codebook.items):,} topics in {path.name}.")
    return codebook


@commands.command("merge", cls=Command)
def merge_topics(
    ctx: typer.Context,
    groups: Annotated[list[str], typer.Argument(help="Topics to join, such as 0,3 5,7.")],
    model: ModelFlag = None,
    name: Annotated[str | None, typer.Option(help="A unique name for the new model.")] = None,
    label_from: Annotated[list[int] | None, typer.Option(help="A topic whose custom label its group keeps.")] = None,
) -> None:
    """Make a new model in which each group of topics is one."""
    try:
        topic_groups = [[int(topic) for topic in group.split(",")] for group in groups]
    except ValueError:
        raise typer.BadParameter("A group is topic numbers with commas between, such as 0,3.") from None
    with open_client(ctx, runs_jobs=True) as client:
        _print_new_model(ctx, client, client.model(model).merge(*topic_groups, name=name, label_from=label_from or ()))


def _print_new_model(ctx: typer.Context, client: Client, model: Model) -> None:
    info, topics = model.info, model.topics()
    print_warnings([*(client.job(info.job_id).warnings if info.job_id else []), *info.warnings])
    result = {"model_id": model.id, "model": info, "topics": topics, "without_topic": topics.without_topic}
    result |= {"parents": topics.parents}
    print_result(ctx, result, lambda _: print_topics(topics, topics.without_topic, topics.parents))
    if not get_global_flag(ctx, "json") and "evaluation" in info.metrics:
        print_lines("")
        print_evaluation(info.metrics["evaluation"], model.topics(include_hidden=True))
    sys.stdout.flush()
    reference = shlex.quote(model.name or model.id)
    print_notice(f"Made a model of {info.topics} topics. Other commands take it as --model {reference}")
