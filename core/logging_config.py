"""Logging for every process. Logs must not contain users' text."""

import json
import logging
import os
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

from tqdm import tqdm

from topicd.core.settings import Settings

_fields: ContextVar[Mapping[str, object]] = ContextVar("log_fields", default=MappingProxyType({}))


@contextmanager
def log_context(**fields: object) -> Iterator[None]:
    """Add fields, such as a request's or a job's id, to each line logged within the block."""
    token = _fields.set({**_fields.get(), **fields})
    try:
        yield
    finally:
        _fields.reset(token)


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        ids = "".join(f" [{value}]" for name, value in _fields.get().items() if name.endswith("_id"))
        return f"{self.formatTime(record)} {record.levelname} {record.name}: {record.message}{ids}"

    def formatException(self, ei: Any) -> str:
        """Return frames and exception types only, since an exception's message often quotes its input."""
        sections, error = [], traceback.TracebackException(*ei)
        while True:
            sections.append("".join(error.stack.format()) + next(error.format_exception_only()).split(":")[0].strip())
            cause = error.__cause__ or error.__context__
            if cause is None:
                return "\nwhich caused\n".join(reversed(sections))
            error = cause


class _JsonFormatter(_TextFormatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            **_fields.get(),
        }
        if record.exc_info and record.exc_info[0]:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def configure_logging(settings: Settings) -> None:
    use_text = sys.stderr.isatty() if settings.log_format == "auto" else settings.log_format == "text"
    handler = logging.StreamHandler()
    handler.setFormatter(_TextFormatter() if use_text else _JsonFormatter())
    # Libraries stay at WARNING, because below it they log requests, statements and samples of their input.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("topicd").setLevel(settings.log_level)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # Even a disabled progress bar creates a named semaphore by default, which leaks when the process is killed.
    tqdm.set_lock(threading.RLock())
