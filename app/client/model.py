"""One model on a service."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from topicd.app.client import schemas
from topicd.app.client.codebooks import CodebookInput
from topicd.app.client.connection import Connection, build_path
from topicd.app.client.inference import InferenceTable, infer_documents
from topicd.app.client.inputs import (
    DataFrame,
    Dataset,
    Documents,
    get_index,
    import_pandas,
    is_frame,
    open_upload,
    to_document,
)
from topicd.app.client.jobs import JobClient
from topicd.app.client.schemas import CorpusInfo, Job, ModelInfo
from topicd.models.document import is_missing
from topicd.models.errors import InvalidInputError, TopicdError
from topicd.models.results import (
    Neighbor,
    NeighborKind,
    Topic,
    TopicNeighbor,
    TopicSelector,
    WeightedWord,
    WordNeighbor,
    WordRank,
)

type TopicReferences = int | str | Iterable[int | str]


def _list_topics(topics: TopicReferences) -> list[int | str]:
    return list(topics) if isinstance(topics, Iterable) and not isinstance(topics, str) else [topics]


class TopicList(list[Topic]):
    without_topic = 0
    """The number of outliers, which `Model.documents("none")` yields."""
    parents: Sequence[schemas.Parent] = ()
    """The parent themes, in each of which a document counts once."""


class Model:
    """Requests use the model's id, so reassigning a name or alias does not affect this object.

    `**options` and `**filters` are the API's query parameters, such as `where=["year:2024"]` and `corpus=`.
    """

    def __init__(self, connection: Connection, jobs: JobClient, record: Mapping[str, Any]) -> None:
        self._connection, self._jobs = connection, jobs
        self.info = ModelInfo(**record)
        """The model's metadata at the time it was fetched."""
        self.id = self.info.id

    def __repr__(self) -> str:
        return f"<topicd model {self.name or self.id!r}: {self.info.topics} topics, {self.info.documents:,} documents>"

    @property
    def name(self) -> str | None:
        """The model's name, or else its first alias."""
        return self.info.name or next(iter(self.info.names), None)

    def topics(self, **filters: Any) -> TopicList:
        """Return the topics. Hidden ones need `include_hidden=True`, so a topic's index may differ from its `id`."""
        page = self._fetch("topics", **filters)
        topics = TopicList(Topic(**item) for item in page["items"])
        topics.without_topic = page["without_topic"]
        topics.parents = [schemas.Parent(**item) for item in page.get("parents", ())]
        return topics

    def topic(self, topic: int, **filters: Any) -> Topic:
        return Topic(**self._fetch("topics", topic, **filters))

    def words(self, topic: int, n: int = 10, rank: WordRank = "distinctive") -> list[WeightedWord]:
        return [WeightedWord(**item) for item in self._fetch("topics", topic, "words", n=n, rank=rank)["items"]]

    def neighbors(self, of: int | str, n: int = 10, kind: NeighborKind = "word") -> list[Neighbor]:
        """Return the nearest neighbours of `of`, which is a topic id or a word."""
        items = self._fetch("words" if isinstance(of, str) else "topics", of, "neighbors", n=n, kind=kind)["items"]
        return [WordNeighbor(**item) if item["kind"] == "word" else TopicNeighbor(**item) for item in items]

    def map(self, **options: Any) -> list[schemas.MapPoint]:
        return [schemas.MapPoint(**item) for item in self._fetch("topics", "map", **options)["items"]]

    def document_map(self, by: str | None = None, *, ids: bool = True, **filters: Any) -> schemas.DocumentMap:
        """Return the documents' positions and topics as parallel lists, and their groups in the column `by`."""
        return schemas.DocumentMap(**self._fetch("document-map", by=by, ids=ids, **filters))

    def documents_in_region(
        self, vertices: Iterable[tuple[float, float]], *, limit: int | None = None, **filters: Any
    ) -> Iterator[schemas.StoredDocument]:
        """Yield the documents inside the polygon `vertices`, in the coordinates of `document_map`."""
        region = ",".join(f"{x:.0f},{y:.0f}" for x, y in vertices)
        items = self._connection.iterate_items(
            "/document-map/documents", limit, model=self.id, region=region, **filters
        )
        return (schemas.StoredDocument(**item) for item in items)

    def tree(self) -> list[schemas.TreeNode]:
        return [schemas.TreeNode(**item) for item in self._fetch("topics", "tree")["items"]]

    def infer(
        self,
        texts: str | Documents,
        *,
        text_column: str | Sequence[str] | None = None,
        explain: bool = False,
        outlier_threshold: float | None = None,
    ) -> InferenceTable:
        """Return the topics and θ of one or more texts. Nothing is stored. A missing value counts as an empty text."""
        items = [texts] if isinstance(texts, str) else texts
        if is_frame(texts):
            items = self._iterate_frame_documents(texts, text_column)
        documents = [{key: item[key] for key in item.keys() & {"text", "tokens"}} for item in map(to_document, items)]
        show_progress, options = self._jobs.show_progress, {"explain": explain, "outlier_threshold": outlier_threshold}
        table = infer_documents(self._connection, self.info, documents, show_progress=show_progress, **options)
        table.index = get_index(texts)
        return table

    def documents(
        self, topic: TopicSelector | None = None, *, limit: int | None = None, **filters: Any
    ) -> Iterator[schemas.StoredDocument]:
        """Yield stored documents in upload order, or those of `topic` by descending θ, unless `sort=` is set.

        The topic "none" selects the outliers, and `match="any"` the documents that have `topic` among their topics.
        """
        needs_list = any(map(filters.get, ("sort", "id", "parent"))) or filters.get("corrected") is not None
        if topic is not None and not needs_list:
            path = build_path("topics", topic, "documents")
        else:
            path, filters = "/documents", {"topic": topic, **filters}
        items = self._connection.iterate_items(path, limit, model=self.id, **filters)
        return (schemas.StoredDocument(**item) for item in items)

    def examples(self, topic: TopicSelector, n: int = 5, **filters: Any) -> list[schemas.StoredDocument]:
        """Return representative documents of a topic, without near-duplicates."""
        return list(self.documents(topic, limit=n, representative=True, **filters))

    def search(self, query: str, limit: int = 10, **filters: Any) -> list[schemas.SearchHit]:
        """Return the stored documents that contain the query's words or are semantically closest to it."""
        items = self._connection.iterate_items("/documents/search", limit, model=self.id, q=query, **filters)
        return [schemas.SearchHit(**item) for item in items]

    def trends(self, by: str, **filters: Any) -> schemas.Trends:
        """Return topic shares grouped by the column `by`, and the topics that rise, fall or spike."""
        return schemas.Trends(**self._fetch("topics", "trends", by=by, **filters))

    def segments(self, by: str, **filters: Any) -> schemas.Segments:
        """Return each topic's count and rate in each group of the column `by`, and the cells that stand out."""
        return schemas.Segments(**self._fetch("topics", "segments", by=by, **filters))

    def split_columns(self, **filters: Any) -> list[schemas.SplitColumn]:
        """Return the columns that suit `segments(by)` and `trends(adjust_by=)`."""
        return [schemas.SplitColumn(**item) for item in self._fetch("topics", "splits", **filters)["items"]]

    def drivers(self, target: str, **filters: Any) -> schemas.Drivers:
        """Return each topic's mean and effect for a number column, or for a clause such as `sentiment:negative`."""
        return schemas.Drivers(**self._fetch("topics", "drivers", target=target, **filters))

    def summary(self, **options: Any) -> schemas.Summary:
        """Return at most ten findings, most important first. Takes `where`, `corpus`, `by`, `target` and `quotes`."""
        return schemas.Summary(**self._connection.get(build_path("models", self.id, "summary"), **options))

    def compare(self, other: Model | str | None = None) -> list[schemas.TopicPairing]:
        """Return this model's topics paired with those of `other`, by default its parent."""
        query = {"with": other.id if isinstance(other, Model) else other}
        items = self._connection.get(build_path("models", self.id, "compare"), **query)["items"]
        return [schemas.TopicPairing(**item) for item in items]

    def label(self, topic: int, label: str | None) -> Topic:
        """Rename a topic. None restores the generated label."""
        return self._edit_topic(topic, label=label)

    def describe(self, topic: int, description: str | None) -> Topic:
        """Set a topic's description. None restores the generated one."""
        return self._edit_topic(topic, description=description)

    def set_parent(self, topic: int, parent: str | None) -> Topic:
        """Group a topic under a parent theme. None removes its parent."""
        return self._edit_topic(topic, parent=parent)

    def label_with_llm(self, *, wait: bool = True) -> Job:
        """Send top words and excerpts to the service's language model, which writes labels and descriptions."""
        return self._jobs.run(build_path("models", self.id, "labelings"), {}, wait=wait)

    def delete_llm_labels(self) -> None:
        """Restore the automatic labels and descriptions. Users' own remain."""
        self._connection.send("DELETE", build_path("models", self.id, "labelings"))

    def hide(self, topic: int, hidden: bool = True) -> Topic:
        return self._edit_topic(topic, hidden=hidden)

    def correct(
        self, document_id: str | int, topics: TopicReferences, *, corpus: str | None = None
    ) -> schemas.StoredDocument:
        """Set a document's topics, by number, key or label, the main one first. `[]` means no topic."""
        return self._send_correction("PUT", document_id, corpus, {"topics": _list_topics(topics)})

    def accept(self, document_id: str | int, *, corpus: str | None = None) -> schemas.StoredDocument:
        """Store a document's present topics as its correction."""
        items = self._fetch("documents", id=str(document_id), corpus=corpus, max_characters=0)["items"]
        # For an unknown id, the service reports the error.
        return self.correct(document_id, [tag["topic"] for item in items for tag in item["topics"]], corpus=corpus)

    def delete_correction(self, document_id: str | int, *, corpus: str | None = None) -> schemas.StoredDocument:
        return self._send_correction("DELETE", document_id, corpus)

    def correct_many(
        self, topics_by_id: Mapping[Any, TopicReferences | None], *, corpus: str | None = None
    ) -> schemas.CorrectionResult:
        """Store all of the corrections, or none. The value None removes a document's correction."""
        items = [
            {"id": str(document_id), "topics": None if topics is None else _list_topics(topics)}
            for document_id, topics in topics_by_id.items()
        ]
        query, body = {"model": self.id, "corpus": corpus}, {"corrections": items}
        return schemas.CorrectionResult(**self._connection.send("POST", "/documents/corrections", query, body=body))

    def correct_from(self, data: Dataset, **options: Any) -> schemas.CorrectionResult:
        """Store the corrections in a table of ids and labels, or the edited rows of an export or of `to_frame()`."""
        with open_upload(data) as (file, filename):
            query = {"filename": filename, **options, "model": self.id}
            file.seek(0)
            result = self._connection.send("POST", "/documents/corrections/uploads", query, content=file)
        return schemas.CorrectionResult(**result)

    def refit(self, *, name: str | None = None) -> Model:
        """Return a new model that has learned the corrections. The result of its `info.job_id` says what changed."""
        return self._fetch_job_model(self._jobs.run(build_path("models", self.id, "refits"), {}, body={"name": name}))

    def merge(self, *groups: Iterable[int], name: str | None = None, label_from: Iterable[int] = ()) -> Model:
        """Return a new model in which each group is one topic, as in `merge([0, 3], [5, 7])`.

        A group with several custom labels keeps that of its topic in `label_from`.
        """
        body = {"groups": [list(group) for group in groups], "name": name, "label_from": list(label_from)}
        return self._fetch_job_model(self._jobs.run(build_path("models", self.id, "merges"), {}, body=body))

    def update(self, data: Dataset | CorpusInfo, **options: Any) -> Model:
        """Return a new model trained on `data`, whose topics keep their ids and labels."""
        return self._fetch_job_model(self._jobs.run_training(data, {**options, "base_model": self.id}))

    def add_topics(self, codebook: CodebookInput, **options: Any) -> Model:
        """Return a new model on the same documents, with `codebook`'s entries as its last topics."""
        slice_options = {name.removesuffix("_id"): value for name, value in (self.info.slice or {}).items()}
        return self.update(self.corpus(), codebook=codebook, **slice_options | options)

    def retrain(self, topic: TopicSelector | None = None, **options: Any) -> Model:
        """Return a new model trained on the same corpus, or on one topic's documents."""
        if topic is not None:
            options |= {"model": self.id, "topic": topic}
        return self._fetch_job_model(self._jobs.run_training(self.corpus(), options))

    def batch(self, data: Dataset | CorpusInfo, *, wait: bool = True, **options: Any) -> Job:
        """Score a whole file as a job. It is stored as a corpus: pass the job's `corpus_id` as `corpus=`."""
        if isinstance(data, CorpusInfo):
            return self._jobs.run("/documents/batches", {**options, "model": self.id, "corpus": data.id}, wait=wait)
        return self._jobs.run("/documents/batches", {**options, "model": self.id}, data=data, wait=wait)

    def export(self, file: str, path: str | os.PathLike[str] | None = None, **filters: Any) -> Path:
        """Save an export, such as `documents.xlsx`, and return its path, by default `./<model name>-<file>`."""
        path = path or Path(f"./{self.name or self.id}-{file}").name
        return self._connection.download(build_path("models", self.id, "exports", file), filters, path)

    def to_frame(self, **filters: Any) -> DataFrame:
        """Return every record of the upload, in order, with its topics and θ."""
        read_parquet = import_pandas().read_parquet
        with tempfile.TemporaryDirectory() as directory:
            return read_parquet(self.export("documents.parquet", Path(directory, "documents.parquet"), **filters))

    def corpus(self) -> CorpusInfo:
        """Return the training corpus's metadata."""
        if self.info.corpus_id is None:
            raise InvalidInputError("no_documents", "An imported model has no corpus. Give the documents themselves.")
        return CorpusInfo(**self._connection.get(build_path("corpora", self.info.corpus_id)))

    def rename(self, name: str | None) -> None:
        self.info = ModelInfo(**self._connection.send("PATCH", build_path("models", self.id), body={"name": name}))

    def delete(self, *, force: bool = False) -> None:
        """Delete the model but not its corpus. `force` also deletes its aliases."""
        self._connection.send("DELETE", build_path("models", self.id), {"force": force})

    def _fetch(self, *segments: object, **query: Any) -> Any:
        return self._connection.get(build_path(*segments), model=self.id, **query)

    def _send_correction(
        self, method: str, document_id: str | int, corpus: str | None, body: Any = None
    ) -> schemas.StoredDocument:
        path, query = build_path("documents", document_id, "topics"), {"model": self.id, "corpus": corpus}
        return schemas.StoredDocument(**self._connection.send(method, path, query, body=body))

    def get_text_columns(self) -> list[str]:
        """Return the training corpus's text columns. Empty for an imported model, and with a read key."""
        with suppress(TopicdError):
            return self.corpus().text_columns
        return []

    def _edit_topic(self, topic: int, **changes: Any) -> Topic:
        return Topic(**self._connection.send("PATCH", build_path("topics", topic), {"model": self.id}, body=changes))

    def _fetch_job_model(self, job: Job) -> Model:
        return Model(self._connection, self._jobs, self._connection.get(build_path("models", job.model_id)))

    def _iterate_frame_documents(
        self, frame: DataFrame, text_column: str | Sequence[str] | None
    ) -> Iterator[dict[str, Any]]:
        requested = [text_column] if isinstance(text_column, str) else text_column
        columns = list(requested or self._infer_text_columns(frame))
        if not set(columns) <= set(frame.columns):
            raise InvalidInputError("unknown_column", f"Give text_column=, as one of {list(frame.columns)}.")
        tokens = frame["tokens"] if "tokens" in frame and frame["tokens"].dtype == object else [None] * len(frame)
        for cells, row_tokens in zip(frame[columns].itertuples(index=False), tokens, strict=True):
            text = "\n\n".join(str(cell) for cell in cells if not is_missing(cell))
            yield {"text": text, "tokens": row_tokens if import_pandas().api.types.is_list_like(row_tokens) else None}

    def _infer_text_columns(self, frame: DataFrame) -> list[str]:
        if len(frame.columns) == 1:
            return list(frame.columns)
        text_columns = self.get_text_columns()
        return text_columns if text_columns and set(text_columns) <= set(frame.columns) else ["text"]
