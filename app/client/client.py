"""Access to a service's models, jobs, corpora and aliases."""

import os
from collections.abc import Iterable
from pathlib import Path
from types import EllipsisType
from typing import Any, Self

import httpx2

from topicd.app.client.codebooks import CodebookFile, read_codebook
from topicd.app.client.connection import Connection, build_path
from topicd.app.client.inputs import Dataset, open_upload
from topicd.app.client.jobs import JobClient
from topicd.app.client.model import Model
from topicd.app.client.schemas import Alias, Codebook, CorpusInfo, Erasure, Job, LanguageModel, Preview

DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """A topicd service. `url` and `key` default to TOPICD_URL and TOPICD_API_KEY.

    `timeout` is the read and write timeout of each request, in seconds. It does not limit a job's duration.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        progress: bool = True,
        timeout: float = 600,
        retries: int = 3,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        key = (os.environ.get("TOPICD_API_KEY", "") if key is None else key).strip()
        url = url or os.environ.get("TOPICD_URL") or DEFAULT_URL
        self._connection = Connection(url, key, timeout, retries, transport)
        self._jobs = JobClient(self._connection, progress)
        self.url = self._connection.url

    def __repr__(self) -> str:
        return f"topicd.Client({self.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def preview(self, data: Dataset, **options: Any) -> Preview:
        """Return how `train` would parse `data`, with its first rows. Nothing is stored."""
        with open_upload(data) as (file, filename):
            files = {"file": (filename or "upload", file, "application/octet-stream")}
            return Preview(**self._connection.send("POST", "/corpora/preview", options, files=files, read_only=True))

    def read_codebook(self, file: CodebookFile, **options: Any) -> Codebook:
        """Return how `codebook=` would parse a file or a DataFrame. `options` are such as `sheet` and `encoding`."""
        return read_codebook(self._connection, file, options)

    def train(self, data: Dataset | CorpusInfo, **options: Any) -> Model:
        """Train on a file, a directory, a list of texts, a DataFrame or a stored corpus. Ctrl-C cancels the job.

        `options` are those of `POST /corpora`, such as `topics=20`, `name="reviews"` and `text_column="body"`.
        `codebook` is a list of labels or of dicts, a DataFrame, or the path of a spreadsheet or a JSON file.
        """
        return self.model(self._jobs.run_training(data, options).model_id)

    def submit(self, data: Dataset | CorpusInfo, **options: Any) -> Job:
        """Queue a training job as `train` does, and return it without waiting."""
        return self._jobs.run_training(data, options, wait=False)

    def model(self, reference: str | None = None) -> Model:
        """Return the model that an id, name or alias resolves to. Without `reference`, return the only model."""
        if reference is None:
            records = list(self._connection.iterate_items("/models", limit=2))
            if len(records) == 1:
                return self._build_model(records[0])
            # The service raises an error that lists the available models.
            reference = self._connection.send("POST", "/documents/infer", body={"documents": []})["model_id"]
        return self._build_model(self._connection.get(build_path("models", reference)))

    def models(self) -> list[Model]:
        return [self._build_model(record) for record in self._connection.iterate_items("/models")]

    def import_model(self, path: str | os.PathLike[str], name: str | None = None) -> Model:
        """Import a `model.zip` that any topicd exported."""
        with Path(path).expanduser().open("rb") as file:
            files = {"file": ("model.zip", file)}
            return self._build_model(self._connection.send("POST", "/models", {"name": name}, files=files))

    def language_model(self) -> LanguageModel | None:
        """Return the language model that `Model.label_with_llm` sends text to, if the service has one."""
        info = LanguageModel(**self._connection.get("/language-model"))
        return info if info.model else None

    def jobs(self, *status: str) -> list[Job]:
        return [Job(**record) for record in self._connection.iterate_items("/jobs", status=status)]

    def job(self, job: Job | str) -> Job:
        return self._jobs.get(_get_id(job))

    def wait(self, job: Job | str) -> Job:
        """Wait for the job and return it. Raises ServiceError unless it succeeds. Ctrl-C does not cancel it."""
        return self._jobs.wait(_get_id(job))

    def cancel(self, job: Job | str) -> Job:
        return self._jobs.cancel(_get_id(job))

    def corpora(self) -> list[CorpusInfo]:
        return [CorpusInfo(**record) for record in self._connection.iterate_items("/corpora")]

    def corpus(self, corpus_id: str) -> CorpusInfo:
        return CorpusInfo(**self._connection.get(build_path("corpora", corpus_id)))

    def delete_corpus(self, corpus: CorpusInfo | str, *, cascade: bool = False, force: bool = False) -> None:
        """`cascade` also deletes its models and cancels its jobs, and `force` deletes those models' aliases."""
        self._connection.send("DELETE", build_path("corpora", _get_id(corpus)), {"cascade": cascade, "force": force})

    def erase(
        self,
        corpus: CorpusInfo | str,
        ids: str | Iterable[str | int] | None = None,
        where: str | Iterable[str] = (),
        *,
        dry_run: bool = False,
        **options: Any,
    ) -> Erasure:
        """Erase documents from every stored copy. If both are set, a document must match `ids` and `where`."""
        body = {"where": _to_string_list(where), "dry_run": dry_run, **options}
        if ids is not None:
            body["ids"] = _to_string_list(ids)
        return Erasure(**self._connection.send("POST", build_path("corpora", _get_id(corpus), "erasures"), body=body))

    def names(self) -> list[Alias]:
        return [Alias(**record) for record in self._connection.iterate_items("/names")]

    def point(self, name: str, model: Model | str, *, expected: Model | str | EllipsisType | None = ...) -> Alias:
        """Point an alias at a model. With `expected`, only if it resolves to that model now (None: to no model)."""
        body: dict[str, str | None] = {"model": _get_id(model)}
        if not isinstance(expected, EllipsisType):
            body["from"] = None if expected is None else _get_id(expected)
        return Alias(**self._connection.send("PUT", build_path("names", name), body=body))

    def delete_name(self, name: str) -> None:
        self._connection.send("DELETE", build_path("names", name))

    def _build_model(self, record: dict[str, Any]) -> Model:
        return Model(self._connection, self._jobs, record)


def _get_id(resource: Job | CorpusInfo | Model | str) -> str:
    return resource if isinstance(resource, str) else resource.id


def _to_string_list(values: str | Iterable[str | int]) -> list[str]:
    return [values] if isinstance(values, str) else [str(value) for value in values]
