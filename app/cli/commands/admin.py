"""Commands that run and maintain a deployment."""

import os
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from topicd.app.cli.connection import read_settings
from topicd.app.cli.errors import exit_on_error, translate_database_errors
from topicd.models.errors import InvalidInputError, UnavailableError

if TYPE_CHECKING:
    from topicd.core.settings import Settings

commands = typer.Typer()

LOOPBACK = "127.0.0.1"
PortFlag = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]


@contextmanager
def _initialize_process() -> Iterator[Settings]:
    """Configure logging and yield the settings. For these commands, an interrupt is a normal exit."""
    from topicd.core.logging_config import configure_logging

    with exit_on_error(), suppress(KeyboardInterrupt):
        settings = read_settings()
        configure_logging(settings)
        yield settings


@commands.command("serve")
def serve_api(
    host: Annotated[str, typer.Option(help="The address to listen on. Beyond loopback, it needs a key.")] = LOOPBACK,
    port: PortFlag = 8000,
    worker: Annotated[bool, typer.Option(help="Also run a worker, and restart it if it dies.")] = True,
) -> None:
    """Run the API and a worker."""
    from topicd.app.cli.server import run_service

    with _initialize_process() as settings, run_service(settings, host=host, port=port, with_worker=worker) as service:
        service.wait()


@commands.command("worker")
def run_worker(exit_with_stdin: Annotated[bool, typer.Option(hidden=True)] = False) -> None:
    """Run one more worker, which trains one job at a time."""
    from topicd.worker import main

    with _initialize_process() as settings:
        main.run_worker(settings, exit_with_stdin=exit_with_stdin)


@commands.command("demo")
def run_demo(
    port: PortFlag = 8000,
    exit_after: Annotated[bool, typer.Option("--exit", help="Stop at the end, in place of serving on.")] = False,
) -> None:
    """Serve, and find the State of the Union addresses' topics."""
    from topicd.app.cli.demo import print_demo, print_next_steps
    from topicd.app.cli.server import run_service

    os.environ.setdefault("TOPICD_LOG_LEVEL", "WARNING")  # The worker process inherits it.
    with (
        _initialize_process() as settings,
        run_service(settings, host=LOOPBACK, port=port, with_worker=True) as service,
    ):
        print_demo(service.url, next(iter(settings.api_keys), None))
        if not exit_after:
            print_next_steps(service.url)
            service.wait()


@commands.command("migrate")
def run_migrations() -> None:
    """Bring the database's tables up to date. `serve` does so too."""
    from topicd.core.db.engine import create_database_engine
    from topicd.core.db.migrate import migrate_database

    with _initialize_process() as settings, translate_database_errors():
        migrate_database(create_database_engine(settings))


@commands.command("key")
def show_keys(quiet: Annotated[bool, typer.Option("--quiet", help="Make the file, but show nothing.")] = False) -> None:
    """Show the keys in TOPICD_API_KEYS_FILE. If the file is missing, make it with a new key."""
    with _initialize_process() as settings:
        if (path := settings.api_keys_file) is None:
            raise InvalidInputError("no_key_file", "Set TOPICD_API_KEYS_FILE to the file that is to hold the key.")
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as staged_file:  # Readable only by its owner.
                print(secrets.token_urlsafe(32), file=staged_file, flush=True)
                os.fsync(staged_file.fileno())
                # Linking is atomic, and never replaces a file that another process created concurrently.
                with suppress(FileExistsError):
                    path.hardlink_to(staged_file.name)
        if not quiet:
            print(path.read_text().strip())


@commands.command("check-worker")
def check_worker() -> None:
    """Fail unless a worker on this host is alive. It is a container's health check."""
    from sqlalchemy.orm import Session

    from topicd.core.db.engine import create_database_engine
    from topicd.core.jobs.workers import has_live_worker

    host = socket.gethostname()
    with _initialize_process() as settings, translate_database_errors():
        with Session(create_database_engine(settings)) as session:
            is_alive = has_live_worker(session, host)
        if not is_alive:
            raise UnavailableError("no_worker", f"No worker on {host} has reported lately.")


@commands.command("fetch-encoder")
def fetch_encoder(name: Annotated[str | None, typer.Argument(help="By default, the English one.")] = None) -> None:
    """Download a sentence encoder ahead of its first job. Checks that it loads."""
    from topicd.models.encoders.base import EncoderIdentity
    from topicd.models.encoders.registry import EncoderRegistry
    from topicd.models.options import DEFAULT_ENCODER

    with _initialize_process() as settings:
        EncoderRegistry(settings.encoder_dir).load(EncoderIdentity(name=name or DEFAULT_ENCODER))
