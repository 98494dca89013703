"""Commands that infer the topics of new texts."""

import io
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from topicd.app.cli.commands.train import FileArgument, resolve_input
from topicd.app.cli.connection import open_client, open_model, suspend_garbage_collection
from topicd.app.cli.flags import ModelFlag, create_command_class, get_options
from topicd.app.cli.formatters import print_corpus_summary, print_inference_results, print_warnings
from topicd.app.cli.output import print_confirmation, print_result
from topicd.core.ingest.decoding import build_decoding_error
from topicd.models.errors import InvalidInputError

if TYPE_CHECKING:
    from topicd.app.client.inference import InferenceTable

commands = typer.Typer()
TABLE_EXTENSIONS = (".csv", ".xlsx", ".parquet")
_EXTENSION_LIST = ", ".join(TABLE_EXTENSIONS)
OutlierThresholdFlag = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, metavar="X", help="A text with a higher novelty gets no topic. By default, the model's."
    ),
]


@commands.command("infer", cls=create_command_class("core.ingest.source:ReadOptions"))
def infer_texts(
    ctx: typer.Context,
    texts: Annotated[list[str] | None, typer.Argument(help="Without any, each line of standard input.")] = None,
    file: Annotated[
        str | None, typer.Option("--file", "-f", help="A .txt with a text on each line, or what `train` reads.")
    ] = None,
    model: ModelFlag = None,
    explain: Annotated[bool, typer.Option("--explain", help="Also give each known word's topic.")] = False,
    filename: Annotated[str | None, typer.Option(help="A name whose ending gives standard input's format.")] = None,
    outlier_threshold: OutlierThresholdFlag = None,
) -> None:
    """Give the topics and θ of arguments, a file, or standard input."""
    options = get_options(ctx) | ({"filename": filename} if filename else {})
    if texts == ["-"]:
        texts = None
    if texts and (file or options):
        raise typer.BadParameter("Give texts, or a file and how to read it, but not both.")
    if not texts and not file and sys.stdin.isatty():
        raise typer.BadParameter("Give a text, --file, or texts on standard input.")
    data = None
    if not texts:
        data = resolve_input(file or "-", upload_options := dict(options))
        if options.keys() <= {"encoding", "encoding_errors"} and _is_plain_text(data, options.get("encoding", "utf-8")):
            texts, data = _read_lines(data, **options), None
    with open_model(ctx, model) as selected:
        documents: dict[Any, Any] = dict(enumerate(texts or (), 1))
        if data is not None:
            with suspend_garbage_collection():
                from topicd.app.cli.local_documents import read_documents

            documents = read_documents(data, upload_options, selected.get_text_columns())
        table = selected.infer(documents.values(), explain=explain, outlier_threshold=outlier_threshold)
    results = _list_results(table, list(documents))
    print_result(ctx, {"model_id": table.model_id, "results": results}, lambda _: print_inference_results(results))


def _is_plain_text(data: Any, encoding: str) -> bool:
    if not isinstance(data, Path):
        return True
    if data.is_dir() or data.suffix.lower() not in ("", ".txt"):
        return False
    if not data.is_file():  # A pipe can be read only once.
        return True
    from topicd.core.ingest.formats import detect_text_format
    from topicd.core.ingest.source import HEAD_BYTES

    with data.open("rb") as file, suppress(UnicodeError, LookupError):  # `_read_lines` reports an invalid encoding.
        return detect_text_format(file.read(HEAD_BYTES), encoding, "text") is None
    return True


def _read_lines(data: Any, encoding: str = "utf-8", encoding_errors: str = "strict") -> list[str]:
    """Return all lines, including blank ones, so that results align with line numbers."""
    if encoding_errors not in ("strict", "replace"):
        raise typer.BadParameter("--encoding-errors must be strict or replace.")
    content: bytes = data.read_bytes() if isinstance(data, Path) else data.read()
    try:
        text = content.decode(encoding, encoding_errors).removeprefix("\ufeff")
    except UnicodeError as error:
        raise build_decoding_error(io.BytesIO(content), encoding, error) from None
    except LookupError:
        raise InvalidInputError("wrong_encoding", f"{encoding!r} is not a text encoding, such as cp1252.") from None
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _list_results(table: InferenceTable, ids: list[Any]) -> list[dict[str, Any]]:
    columns: dict[str, Any] = {"id": map(str, ids), "theta": table.theta.tolist(), "novelty": table.novelty.tolist()}
    columns |= {name: values for name, values in vars(table).items() if isinstance(values, list) and values}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@commands.command("batch", cls=create_command_class("app.schemas.options:FileOptions"))
def score_file(
    ctx: typer.Context,
    file: FileArgument,
    model: ModelFlag = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help=f"Save the records with their topics, as {_EXTENSION_LIST}.")
    ] = None,
    indicators: Annotated[bool, typer.Option("--indicators", help="Add a 0/1 column per topic to --output.")] = False,
    outlier_threshold: OutlierThresholdFlag = None,
) -> None:
    """Score a whole file. It stays as a corpus, for search and trends."""
    if output and output.suffix.lower() not in TABLE_EXTENSIONS:
        raise typer.BadParameter(f"--output must end in one of {_EXTENSION_LIST}.")
    if indicators and not output:
        raise typer.BadParameter("--indicators needs --output.")
    options = get_options(ctx)
    data = resolve_input(file, options)
    with open_client(ctx, runs_jobs=True) as client:
        selected = client.model(model)
        job = selected.batch(data, outlier_threshold=outlier_threshold, **options)
        assert job.corpus_id and job.result
        print_corpus_summary(client.corpus(job.corpus_id))
        print_warnings(job.warnings)
        if output:
            selected.export(f"documents{output.suffix.lower()}", output, corpus=job.corpus_id, indicators=indicators)
    summary = f"Scored {job.result['documents']:,} documents, of which {job.result['fits_badly_share']:.0%} fit badly"
    summary += f" and {job.result['without_topic']:,} have no topic."
    saved = f"Saved {output}. " if output else ""
    print_confirmation(ctx, job, f"{summary} {saved}Other commands take them as --corpus {job.corpus_id}")
