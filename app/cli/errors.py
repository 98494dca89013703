"""Converts exceptions and signals to a message and an exit status, instead of a traceback."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from topicd.app.client.errors import UNREACHABLE
from topicd.app.client.progress import escape_control_characters
from topicd.core.errors import format_detail
from topicd.models.errors import TopicdError, UnavailableError

EXIT_FAILURE, EXIT_USAGE, EXIT_UNREACHABLE = 1, 2, 3
_EXIT_STATUSES = {
    UNREACHABLE: EXIT_UNREACHABLE,
    **dict.fromkeys(("invalid_option", "unknown_option", "invalid_url", "model_required"), EXIT_USAGE),
}
# The service's error messages name routes and query parameters; these hints name the CLI's equivalents.
_HINTS = {
    "missing_key": "Set TOPICD_API_KEY to the key.",
    "wrong_key": "The key comes from TOPICD_API_KEY.",
    "no_model": "`topicd train FILE` makes one.",
    "model_required": "`topicd models` lists them, and --model chooses one.",
    "unknown_model": "`topicd models` lists them.",
    "unknown_job": "`topicd jobs` lists them.",
    "unknown_corpus": "`topicd corpora` lists them.",
}


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Also treat SIGTERM and SIGHUP as Ctrl-C. The exit status of each is 128 plus the signal number."""
    received_signal = signal.SIGINT

    def raise_interrupt(signal_number: int, _frame: object) -> None:
        nonlocal received_signal
        received_signal = signal.Signals(signal_number)
        raise KeyboardInterrupt

    # Under nohup, SIGHUP stays ignored.
    handled_signals = [sig for sig in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(sig) is signal.SIG_DFL]
    for sig in handled_signals:
        signal.signal(sig, raise_interrupt)
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        raise SystemExit(128 + received_signal) from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
        raise SystemExit(128 + signal.SIGPIPE) from None
    except TopicdError as error:
        _print_error(f"{format_detail(error)} [{error.code}]")
        if hint := _HINTS.get(error.code):
            _print_error(hint)
        raise SystemExit(_EXIT_STATUSES.get(error.code, EXIT_FAILURE)) from None
    except (OSError, UnicodeError) as error:
        _print_error(str(error))
        raise SystemExit(EXIT_FAILURE) from None
    finally:
        for sig in handled_signals:
            signal.signal(sig, signal.SIG_DFL)


@contextmanager
def translate_database_errors() -> Iterator[None]:
    from sqlalchemy.exc import OperationalError

    try:
        yield
    except OperationalError as error:
        raise UnavailableError("database_unavailable", f"Cannot open the database: {error.orig}") from error


def _print_error(message: str) -> None:
    print(f"topicd: {escape_control_characters(message)}", file=sys.stderr)
