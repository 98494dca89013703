"""Connects a command to the service at --url, or to a private service that runs for the command's duration."""

import gc
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import typer

from topicd.app.cli.flags import get_global_flag
from topicd.models.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from topicd import Client, Model
    from topicd.core.settings import Settings


def read_settings() -> Settings:
    from pydantic import ValidationError

    from topicd.core.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        messages = (f"TOPICD_{str(item['loc'][0]).upper()}: {item['msg']}" for item in error.errors())
        raise InvalidInputError("invalid_setting", "; ".join(messages)) from None


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """For imports, which take most of a command's time. No later collection traverses their objects either."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def open_client(
    ctx: typer.Context, *, runs_jobs: bool = False, creates_data_directory: bool = False
) -> Iterator[Client]:
    """Yield a client. Raises `no_data` if the local database is missing, unless `creates_data_directory` is set."""
    with suspend_garbage_collection():
        from topicd import Client

    with ExitStack() as stack:
        if url := get_global_flag(ctx, "url") or os.environ.get("TOPICD_URL"):
            yield stack.enter_context(Client(url))
            return
        settings = read_settings()
        if not (creates_data_directory or settings.database_url or (settings.data_dir / "topicd.db").exists()):
            raise NotFoundError(
                "no_data",
                f"There is no data in {settings.data_dir.resolve()}. Run `topicd train FILE`, set TOPICD_DATA_DIR, "
                "or name a running service with --url.",
            )
        with suspend_garbage_collection():
            from topicd.app.cli.server import run_private_service

        transport = stack.enter_context(run_private_service(settings, runs_jobs=runs_jobs))
        yield stack.enter_context(Client("http://localhost", key="", transport=transport))


@contextmanager
def open_model(ctx: typer.Context, reference: str | None) -> Iterator[Model]:
    with open_client(ctx) as client:
        yield client.model(reference)
