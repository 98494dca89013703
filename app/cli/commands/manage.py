"""Commands that edit topics and import a model, and the groups `jobs`, `models`, `corpora` and `names`."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated

import typer

from topicd.app.cli import formatters
from topicd.app.cli.commands.query import TopicArgument
from topicd.app.cli.connection import open_client, open_model
from topicd.app.cli.flags import Command, Group, ModelFlag, create_command_class, get_options
from topicd.app.cli.output import print_confirmation, print_notice, print_result

jobs = typer.Typer(name="jobs", cls=Group, help="List, show, wait for and cancel jobs.")
models = typer.Typer(name="models", cls=Group, help="List, show, rename and delete models.")
corpora = typer.Typer(name="corpora", cls=Group, help="List, show and delete corpora, and erase documents.")
aliases = typer.Typer(name="names", cls=Group, help="List, move and delete the names that point at models.")
commands = typer.Typer()

ForceFlag = Annotated[bool, typer.Option("--force", help="Also delete the names that point at a deleted model.")]
ModelArgument = Annotated[str, typer.Argument(help="A model's id or name.")]


@commands.command("label", cls=Command)
def label_topic(
    ctx: typer.Context,
    topic: TopicArgument,
    text: Annotated[str, typer.Argument(help="The label. An empty one restores the automatic label.")],
    model: ModelFlag = None,
) -> None:
    """Rename a topic."""
    with open_model(ctx, model) as selected:
        print_result(ctx, selected.label(topic, text or None), lambda edited: formatters.print_topics([edited]))


@commands.command("describe", cls=Command)
def describe_topic(
    ctx: typer.Context,
    topic: TopicArgument,
    text: Annotated[str, typer.Argument(help="The description. An empty one restores the automatic description.")],
    model: ModelFlag = None,
) -> None:
    """Set a topic's description."""
    with open_model(ctx, model) as selected:
        edited = selected.describe(topic, text or None)
    print_result(ctx, edited, lambda _: formatters.print_topics([edited], descriptions=True))


@commands.command("parent", cls=Command)
def set_parent(
    ctx: typer.Context,
    topic: TopicArgument,
    text: Annotated[str, typer.Argument(help="The parent theme. An empty one removes it.")],
    model: ModelFlag = None,
) -> None:
    """Group a topic under a parent theme."""
    with open_model(ctx, model) as selected:
        edited = selected.set_parent(topic, text or None)
    outcome = f"is under {edited.parent!r}" if edited.parent else "has no parent"
    print_confirmation(ctx, edited, f"Topic {edited.id} {outcome}.")


@commands.command("llm-label", cls=Command)
def label_with_llm(
    ctx: typer.Context,
    model: ModelFlag = None,
    undo: Annotated[bool, typer.Option("--undo", help="Restore the automatic labels. Sends nothing.")] = False,
) -> None:
    """Label topics with the language model at TOPICD_LLM_URL, which gets top words and excerpts."""
    with open_client(ctx, runs_jobs=not undo) as client:
        selected = client.model(model)
        if undo:
            selected.delete_llm_labels()
        else:
            if language_model := client.language_model():
                print_notice(f"Sending text to {language_model.model} at {language_model.host}.")
            formatters.print_warnings(selected.label_with_llm().warnings)
        topics = selected.topics()
    print_result(ctx, topics, lambda _: formatters.print_topics(topics, descriptions=True))


@commands.command("hide", cls=Command)
def hide_topic(
    ctx: typer.Context,
    topic: TopicArgument,
    model: ModelFlag = None,
    undo: Annotated[bool, typer.Option("--undo", help="Show it again.")] = False,
) -> None:
    """Leave a topic out of lists and charts."""
    with open_model(ctx, model) as selected:
        print_result(ctx, selected.hide(topic, not undo), lambda edited: formatters.print_topics([edited]))


@commands.command("import", cls=Command)
def import_model(
    ctx: typer.Context,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A model.zip.")],
    name: Annotated[str | None, typer.Option(help="A unique name for the model.")] = None,
) -> None:
    """Import a model that any topicd exported."""
    with open_client(ctx, creates_data_directory=True) as client:
        print_result(ctx, client.import_model(file, name).info, lambda info: formatters.print_models([info]))


def _register_group(group: typer.Typer) -> Callable[[Callable[..., None]], None]:
    """Return a decorator that registers `group`, with the function as its `list` subcommand and its default."""

    def register(list_items: Callable[..., None]) -> None:
        @group.callback(invoke_without_command=True)
        @wraps(list_items)
        def run_default(ctx: typer.Context, **flags: object) -> None:
            if ctx.invoked_subcommand is None:
                list_items(ctx, **flags)

        group.command("list", cls=Command)(list_items)
        commands.add_typer(group)

    return register


@_register_group(jobs)
def list_jobs(
    ctx: typer.Context,
    status: Annotated[list[str] | None, typer.Option(help="Only jobs with this status. May repeat.")] = None,
) -> None:
    """List jobs, oldest first."""
    with open_client(ctx) as client:
        print_result(ctx, client.jobs(*status or ()), formatters.print_jobs)


@jobs.command("show", cls=Command)
def show_job(ctx: typer.Context, job: str) -> None:
    """Show a job, with its result or its error."""
    with open_client(ctx) as client:
        print_result(ctx, client.job(job), formatters.print_fields)


@jobs.command("wait", cls=Command)
def wait_for_job(ctx: typer.Context, job: str) -> None:
    """Follow a job to its end, and fail unless it succeeds. Ctrl-C does not cancel it."""
    with open_client(ctx, runs_jobs=True) as client:
        print_result(ctx, client.wait(job), lambda finished_job: formatters.print_jobs([finished_job]))


@jobs.command("cancel", cls=Command)
def cancel_job(ctx: typer.Context, job: str) -> None:
    """Stop a queued or running job."""
    with open_client(ctx) as client:
        print_confirmation(ctx, client.cancel(job), f"Cancelled {job}")


@_register_group(models)
def list_models(ctx: typer.Context) -> None:
    """List models, oldest first."""
    with open_client(ctx) as client:
        print_result(ctx, [model.info for model in client.models()], formatters.print_models)


@models.command("show", cls=Command)
def show_model(ctx: typer.Context, model: Annotated[str | None, typer.Argument()] = None) -> None:
    """Show a model's options, metrics and warnings."""
    with open_model(ctx, model) as selected:
        print_result(ctx, selected.info, formatters.print_fields)


@models.command("rename", cls=Command)
def rename_model(ctx: typer.Context, model: ModelArgument, name: str) -> None:
    """Give a model another name. An empty one removes its name."""
    with open_model(ctx, model) as selected:
        selected.rename(name or None)
        print_result(ctx, selected.info, lambda info: formatters.print_models([info]))


@models.command("delete", cls=Command)
def delete_model(ctx: typer.Context, model: ModelArgument, force: ForceFlag = False) -> None:
    """Delete a model. Its corpus stays."""
    with open_model(ctx, model) as selected:
        selected.delete(force=force)
        print_confirmation(ctx, {"deleted": selected.id}, f"Deleted {selected.id}")


@_register_group(corpora)
def list_corpora(ctx: typer.Context) -> None:
    """List corpora, oldest first."""
    with open_client(ctx) as client:
        print_result(ctx, client.corpora(), formatters.print_corpora)


@corpora.command("show", cls=Command)
def show_corpus(ctx: typer.Context, corpus: str) -> None:
    """Show how a file was read."""
    with open_client(ctx) as client:
        print_result(ctx, client.corpus(corpus), formatters.print_fields)


@corpora.command("delete", cls=Command)
def delete_corpus(
    ctx: typer.Context,
    corpus: str,
    cascade: Annotated[bool, typer.Option("--cascade", help="Also delete its models, and cancel its jobs.")] = False,
    force: ForceFlag = False,
) -> None:
    """Delete a corpus."""
    with open_client(ctx) as client:
        client.delete_corpus(corpus, cascade=cascade, force=force)
        print_confirmation(ctx, {"deleted": corpus}, f"Deleted {corpus}")


@corpora.command("erase", cls=create_command_class("app.schemas.documents:SliceQuery", exclude=("corpus",)))
def erase_documents(
    ctx: typer.Context,
    corpus: str,
    ids: Annotated[list[str] | None, typer.Option("--id", help="A document's id. May repeat.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be erased.")] = False,
) -> None:
    """Erase documents, by id or by filter, from every stored copy."""
    with open_client(ctx) as client:
        erasure = client.erase(corpus, ids or None, dry_run=dry_run, **get_options(ctx))
        print_result(ctx, erasure, formatters.print_fields)


@_register_group(aliases)
def list_aliases(ctx: typer.Context) -> None:
    """List the names that move."""
    with open_client(ctx) as client:
        print_result(ctx, client.names(), formatters.print_aliases)


@aliases.command("point", cls=Command)
def set_alias(ctx: typer.Context, name: str, model: ModelArgument) -> None:
    """Point a name at a model, in one step."""
    with open_client(ctx) as client:
        alias = client.point(name, model)
    previous = f" It meant {alias.previous_model_id}." if alias.previous_model_id else ""
    print_confirmation(ctx, alias, f"{name} now means {alias.model_id}.{previous}")


@aliases.command("delete", cls=Command)
def delete_alias(ctx: typer.Context, name: str) -> None:
    """Delete a name. Its model stays."""
    with open_client(ctx) as client:
        client.delete_name(name)
        print_confirmation(ctx, {"deleted": name}, f"Deleted the name {name}")
