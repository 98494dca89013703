"""Detecting a full disk, and reserving the space that SQLite needs to commit a deletion on one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from topicd.core.db.engine import get_sqlite_directory
from topicd.core.resources import Resources
from topicd.models.errors import UnavailableError

MIN_FREE_BYTES = 2**18
RESERVE_BYTES = 2**22
RESERVE_FILE = "reserved-space"


def check_free_space(resources: Resources) -> None:
    """Raise `storage_full` if a local file system that the service writes to has under MIN_FREE_BYTES free."""
    directories = {
        "the database": get_sqlite_directory(resources.engine),
        "the store": resources.artifacts.directory,
        "the temporary directory": Path(tempfile.gettempdir()),
    }
    for name, directory in directories.items():
        if directory and shutil.disk_usage(directory).free < MIN_FREE_BYTES:
            detail = f"The disk of {name} is full. Delete a model or a corpus, or add space."
            raise UnavailableError("storage_full", detail)


@contextmanager
def release_reserved_space(resources: Resources) -> Iterator[None]:
    """Delete the reserve file beside a SQLite database while the block runs, and write it again afterwards."""
    if (directory := get_sqlite_directory(resources.engine)) is None:
        yield
        return
    path = directory / RESERVE_FILE
    path.unlink(missing_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):  # If the disk is still full, a partial file is the reserve.
            path.write_bytes(os.urandom(RESERVE_BYTES))  # A compressing file system would allocate nothing for zeros.
