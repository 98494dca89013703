"""Files in a directory or a bucket. Each corpus and each model has a separate prefix, such as `corpora/<id>`."""

import errno
import io
import logging
import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, cast

import obstore
from obstore.exceptions import BaseError as ObstoreError
from obstore.store import LocalStore, ObjectStore, from_url

from topicd.core.settings import Settings
from topicd.core.storage.errors import translate_disk_full_errors, translate_storage_errors
from topicd.models.errors import InvalidInputError, UnavailableError

FILE_MISSING = "file_missing"
PROBE_TIMEOUT_SECONDS = 2
TRANSFER_TIMEOUT_SECONDS = 3600
"""obstore's timeout covers a whole download, and its default is too short for a large corpus."""

log = logging.getLogger(__name__)


class ArtifactStore:
    def __init__(self, settings: Settings, *, retry_seconds: float = 3) -> None:
        location = settings.storage_url or str(settings.get_embedded_path("artifacts"))
        self.directory: Path | None = None  # None for a bucket.
        with translate_storage_errors(), _translate_location_errors():
            if (local := _open_directory(location)) is None:
                self._store = _open_bucket(location, retry_seconds=retry_seconds)
                self._probe_store = _open_bucket(location, retry_seconds=0, timeout_seconds=PROBE_TIMEOUT_SECONDS)
                # obstore counts retry_timeout from a request's start, not from its first failure, so a transfer that
                # has run for longer would get no retry. Transfers are limited by count instead: one retry a second.
                self._transfer_store = _open_bucket(
                    location,
                    retry_seconds=TRANSFER_TIMEOUT_SECONDS,
                    max_retries=math.ceil(retry_seconds),
                    backoff_seconds=(1, 1),
                )
            else:
                self._store = self._probe_store = self._transfer_store = local
                self.directory = local.prefix

    def _start_transfer(self, key: str) -> ObjectStore:
        """Fail within `retry_seconds` if the bucket is down, where each retry of a transfer could take a timeout."""
        if not self.directory:
            with suppress(FileNotFoundError):
                obstore.head(self._store, key)
        return self._transfer_store

    def check_available(self) -> None:
        """Raise UnavailableError unless the store responds without retries."""
        with translate_storage_errors():
            if self.directory:
                self.directory.stat()
            obstore.list_with_delimiter(self._probe_store)

    def write(self, key: str, content: bytes | IO[bytes]) -> None:
        with translate_storage_errors():
            obstore.put(self._start_transfer(key), key, content)
            if self.directory:
                # obstore does not fsync, and a row must not reference a file that a power failure could lose.
                for path in (Path(key), *Path(key).parents):
                    _fsync_path(self.directory / path)

    def read(self, key: str) -> bytes:
        with _translate_read_errors(key):
            return obstore.get(self._start_transfer(key), key).bytes().to_bytes()

    @contextmanager
    def open_writer(self, key: str) -> Iterator[IO[bytes]]:
        """Yield a temporary file, which is stored under `key` if the block succeeds."""
        with translate_disk_full_errors(), tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            self.write(key, file)

    @contextmanager
    def open_local_copy(self, key: str) -> Iterator[IO[bytes]]:
        with translate_disk_full_errors(), tempfile.TemporaryFile() as copy:
            with _translate_read_errors(key):
                copy.writelines(obstore.get(self._start_transfer(key), key).stream())
                copy.flush()
            yield copy

    @contextmanager
    def open_local_path(self, key: str) -> Iterator[Path]:
        """Yield the path of an open descriptor, which survives a concurrent delete, for a library that needs a path."""
        with ExitStack() as stack:
            with _translate_read_errors(key):
                opener = (self.directory / key).open("rb") if self.directory else self.open_local_copy(key)
                file = stack.enter_context(opener)
            file.seek(0)
            yield Path(f"/dev/fd/{file.fileno()}")

    def get_size(self, key: str) -> int:
        with _translate_read_errors(key):
            return obstore.head(self._store, key)["size"]

    def open_range_reader(self, key: str) -> IO[bytes]:
        """Return a seekable file that fetches only the byte ranges that are read."""
        return cast(IO[bytes], _RangeReader(self._transfer_store, key, self.get_size(key)))

    def try_delete(self, prefix: str) -> None:
        """Delete unreferenced files. If the store is unavailable, the next sweep deletes them."""
        try:
            self.delete(prefix)
        except UnavailableError:
            log.warning("Could not delete %s. The next sweep tries again.", prefix)

    def delete(self, path: str) -> None:
        """Delete a prefix with all its files, or one file of a prefix, or raise UnavailableError."""
        is_file = path.count("/") > 1
        with translate_storage_errors():
            if self.directory and is_file:
                (self.directory / path).unlink(missing_ok=True)
            elif self.directory:
                _remove_directory(self.directory / path)
            elif keys := [path] if is_file else [entry["path"] for entry in obstore.list(self._store, path).collect()]:
                obstore.delete(self._store, keys)

    def list_prefixes(self, directory: str) -> dict[str, datetime]:
        """Return the prefixes in `directory`, each with its last modification time."""
        with translate_storage_errors():
            if self.directory:
                return {f"{directory}/{name}": time for name, time in _list_subdirectories(self.directory / directory)}
            entries = sorted(obstore.list(self._store, directory).collect(), key=lambda entry: entry["last_modified"])
        return {"/".join(entry["path"].split("/")[:2]): entry["last_modified"] for entry in entries}


class _RangeReader(io.RawIOBase):
    """Unlike obstore's reader, translates errors where they occur, inside the caller's reads."""

    def __init__(self, store: ObjectStore, key: str, size: int) -> None:
        self._store, self._key, self._size, self._position = store, key, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._size if size < 0 else min(start + size, self._size)
        if end <= start:
            return b""
        self._position = end
        with _translate_read_errors(self._key):
            return obstore.get_range(self._store, self._key, start=start, end=end).to_bytes()


@contextmanager
def _translate_location_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, ObstoreError, FileExistsError, NotADirectoryError) as error:
        # Without the value or obstore's message, since a URL may contain credentials.
        raise InvalidInputError(
            "invalid_setting",
            "TOPICD_STORAGE_URL must be a directory's path, file:///absolute/path, "
            "or s3://bucket/prefix with valid AWS_* variables.",
        ) from error


def _open_directory(location: str) -> LocalStore | None:
    """Return None if `location` is a URL with a scheme other than `file`."""
    if location.startswith("file:"):
        return LocalStore.from_url(location, mkdir=True)
    if re.match(r"\s*[A-Za-z][A-Za-z0-9+.-]*:", location):
        return None
    directory = Path(location).expanduser().resolve()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return LocalStore(directory)


def _open_bucket(
    url: str,
    *,
    retry_seconds: float,
    timeout_seconds: float = TRANSFER_TIMEOUT_SECONDS,
    max_retries: int = 1000,
    backoff_seconds: tuple[float, float] = (0.1, 2),
) -> ObjectStore:
    """The endpoint, region and credentials come from the standard AWS_* variables."""
    min_backoff, max_backoff = (timedelta(seconds=seconds) for seconds in backoff_seconds)
    return from_url(
        url,
        client_options={
            "allow_http": True,  # Matters only if the operator names an http endpoint.
            "connect_timeout": timedelta(seconds=PROBE_TIMEOUT_SECONDS),
            "read_timeout": timedelta(seconds=60),
            "timeout": timedelta(seconds=timeout_seconds),
        },
        retry_config={
            "max_retries": max_retries,
            "retry_timeout": timedelta(seconds=retry_seconds),
            "backoff": {"init_backoff": min_backoff, "max_backoff": max_backoff, "base": 2},
        },
    )


# A directory is listed and emptied directly, because obstore hides the partial files that a killed writer leaves.
def _list_subdirectories(directory: Path) -> Iterator[tuple[str, datetime]]:
    for path in directory.glob("*/"):
        with suppress(FileNotFoundError):
            yield path.name, datetime.fromtimestamp(path.stat().st_mtime, UTC)


def _remove_directory(directory: Path) -> None:
    while directory.exists():
        try:
            shutil.rmtree(directory)
        except OSError as error:
            # Another process may be deleting it too, or still writing an unreferenced file.
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                raise


def _fsync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def suppress_missing_file() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        if error.code != FILE_MISSING:
            raise


@contextmanager
def _translate_read_errors(key: str) -> Iterator[None]:
    with translate_storage_errors():
        try:
            yield
        except FileNotFoundError as error:
            detail = f"The stored file {key} is missing. Restore it from a backup, or upload and train again."
            raise UnavailableError(FILE_MISSING, detail) from error
