"""Converts a path, stream, iterable or DataFrame to a file for upload."""

import io
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeGuard

from topicd.app.client.connection import to_json
from topicd.app.client.progress import escape_control_characters
from topicd.models.document import is_missing
from topicd.models.errors import InvalidInputError, UnavailableError

if TYPE_CHECKING:
    from pandas import DataFrame as DataFrame  # type: ignore[import-untyped]
else:
    DataFrame = Any  # `inspect.signature` evaluates the annotations of the client's methods.

type Documents = Iterable[str | Mapping[str, Any] | None] | DataFrame
type Dataset = str | os.PathLike[str] | IO[bytes] | Documents
FRAME_CHUNK_ROWS = 5000


def import_pandas() -> Any:
    """Import on use, because pandas is an optional dependency."""
    try:
        return import_module("pandas")
    except ModuleNotFoundError as error:
        raise UnavailableError("pandas_missing", "A DataFrame needs pandas: pip install pandas") from error


def is_frame(data: object) -> TypeGuard[DataFrame]:
    return "pandas" in sys.modules and isinstance(data, import_pandas().DataFrame)


def get_index(data: object) -> Any:
    """Return the index of a DataFrame or Series, or None for other types."""
    is_indexed = "pandas" in sys.modules and isinstance(data, import_pandas().DataFrame | import_pandas().Series)
    return getattr(data, "index", None) if is_indexed else None


def to_document(item: object) -> dict[str, Any]:
    if isinstance(item, Mapping):
        return {str(name): None if is_missing(value) else value for name, value in item.items()}
    if isinstance(item, str) or is_missing(item):
        return {"text": item if isinstance(item, str) else None}
    raise TypeError(f"A document is a string or a dict, not {type(item).__name__}.")


def resolve_existing_path(name: str | os.PathLike[str]) -> Path:
    path = Path(name).expanduser()
    if name == "" or not os.path.exists(path):  # noqa: PTH110  Path.exists raises for an overlong name.
        raise InvalidInputError("no_such_file", f"There is no file or directory {str(name)[:200]!r}.")
    return path


@contextmanager
def open_upload(data: Dataset) -> Iterator[tuple[IO[bytes], str | None]]:
    """Yield a file and its name. The file is seekable, so that the upload can be retried."""
    path = resolve_existing_path(data) if isinstance(data, str | os.PathLike) else None
    if path and path.is_file():
        with path.open("rb") as file:
            yield file, escape_control_characters(path.name)
        return
    with tempfile.TemporaryFile() as temporary_file:
        filename = _write_data(path or data, temporary_file)
        yield temporary_file, filename and escape_control_characters(filename)


def _write_data(data: Any, output_file: IO[bytes]) -> str | None:
    """Write a directory, a named pipe, a stream or documents to `output_file`, and return the upload's filename."""
    if isinstance(data, Path) and data.is_dir():
        _zip_directory(data, output_file)
        return f"{data.resolve().name}.zip"
    if isinstance(data, Path):
        with data.open("rb") as named_pipe:
            shutil.copyfileobj(named_pipe, output_file)
        return data.name
    if isinstance(data, io.BufferedIOBase | io.RawIOBase):
        shutil.copyfileobj(data, output_file)
        name = getattr(data, "name", None)
        return Path(name).name if isinstance(name, str) else None
    if isinstance(data, Mapping | bytes | io.TextIOBase):
        raise TypeError(f"Give a path, a binary file, a list of documents or a DataFrame, not {type(data).__name__}.")
    output_file.write(b'{"documents": [')
    for index, chunk in enumerate(_serialize_frame(data) if is_frame(data) else map(to_json, map(to_document, data))):
        output_file.write(b",\n" + chunk if index else chunk)
    output_file.write(b"]}")
    return "documents.json"


def _serialize_frame(frame: DataFrame) -> Iterator[bytes]:
    """Yield chunks of JSON records; Parquet would reject mixed-type columns. A named index becomes a column."""
    if index_names := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(index_names)
    for start in range(0, len(frame), FRAME_CHUNK_ROWS):
        rows = frame.iloc[start : start + FRAME_CHUNK_ROWS]
        yield rows.to_json(orient="records", date_format="iso", double_precision=15, default_handler=str)[1:-1].encode()


def _zip_directory(directory: Path, output_file: IO[bytes]) -> None:
    """Write `directory` to `output_file` as a zip, excluding hidden files and topicd data directories."""

    def raise_error(error: OSError) -> None:
        raise error

    with zipfile.ZipFile(output_file, "w", strict_timestamps=False) as archive:
        for parent, subdirectories, filenames in os.walk(directory, onerror=raise_error):
            visible_names = sorted(name for name in subdirectories if not name.startswith("."))
            subdirectories[:] = [name for name in visible_names if not Path(parent, name, "topicd.db").exists()]
            for path in (Path(parent, name) for name in sorted(filenames) if not name.startswith(".")):
                if path.is_file():
                    archive.write(path, os.fsencode(path.relative_to(directory)).decode(errors="replace"))
