"""The interface of job kinds, and the operations that they share."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

from topicd.core.columns.names import find_name
from topicd.core.db.json_types import ModelSummary, TopicOverrides
from topicd.core.jobs.publishers import AnyOutput, ModelOutput
from topicd.core.services.topic_edits import split_edits
from topicd.core.settings import Settings
from topicd.core.storage.artifacts import ArtifactStore
from topicd.core.storage.corpus_file import ROW_GROUP_SIZE, CorpusDocuments
from topicd.core.storage.model_files import load_model, save_model
from topicd.core.storage.scores_file import build_scores_table, read_topic_sizes
from topicd.models.adaptation.merging import replace_topics
from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.fitted.model import TopicModel
from topicd.models.labels.llm_layer import revert_llm_text
from topicd.models.topics.diagnostics import find_topic_warnings
from topicd.worker.messages import MAX_WORK_PROGRESS, ShardPlan

MAX_CHUNK_CHARACTERS = 2**22
STORE_RETRY_SECONDS = 120  # Long enough for a bucket to restart, so that a finished training is not lost.


class CorpusInput(BaseModel):
    prefix: str
    columns: list[str]
    column_kinds: dict[str, Any]
    text_columns: list[str]
    documents: int
    parts: dict[str, str] = {}

    def find_labelled(self, documents: CorpusDocuments, label_column: str | None) -> Array | None:
        """Return whether each of `documents` has a cell in `label_column`, or None without that column."""
        if not (name := label_column and find_name(label_column, self.columns)):
            return None
        cells = documents.read_columns([name], np.ones(self.documents, bool), max_length=1)[name]
        is_labelled: Array = pc.not_equal(cells, "").to_numpy()
        return is_labelled


class ModelInput(BaseModel):
    prefix: str
    scores_prefix: str
    topic_overrides: TopicOverrides

    def load_model(self, context: JobContext) -> TopicModel:
        """A language model's texts are only in each topic's `llm`, so that they are not inherited as users' edits."""
        model = context.load_model(self.prefix).apply_edits(self.topic_overrides)
        return replace(model, topics=[revert_llm_text(topic) for topic in model.topics])


class JobSpec(BaseModel):
    """A job's inputs and computation. The job process has no database, so a subclass declares what it needs."""

    model_config = ConfigDict(frozen=True)

    job_id: str
    output_prefix: str
    corpus: CorpusInput | None

    @abstractmethod
    def run(self, context: JobContext) -> AnyOutput | ShardPlan:
        """Write the job's files under `output_prefix`, and return their description."""


class JobContext:
    """The resources of a job process, shared by consecutive jobs."""

    def __init__(self, settings: Settings, report_progress: Callable[[str, float], None]) -> None:
        self.settings, self.report_progress = settings, report_progress
        self.artifacts = ArtifactStore(settings, retry_seconds=STORE_RETRY_SECONDS)
        self.encoders = EncoderRegistry(settings.encoder_dir, settings.encoders)
        self.load_model = partial(load_model, self.artifacts, encoders=self.encoders)
        self.load_cached_model = lru_cache(maxsize=1)(self.load_model)

    def update_topic_sizes(self, model: TopicModel, scores_prefix: str) -> tuple[int, TopicModel]:
        """Return the number of documents in the scores file, and `model` with topic sizes computed from it."""
        document_count, sizes = read_topic_sizes(self.artifacts, model, scores_prefix)
        return document_count, replace_topics(model, model.apply_edits(sizes).topics)

    def save_model(self, model: TopicModel, prefix: str, warnings: Iterable[object] = (), **fields: Any) -> ModelOutput:
        """Write the model's files. `fields` are additional fields of the output's `ModelSummary`."""
        self.report_progress("saving", MAX_WORK_PROGRESS)
        model, edits = split_edits(_drop_codebook_examples(model))
        save_model(self.artifacts, prefix, model)
        summary = ModelSummary.from_model(model, warnings=[*warnings, *find_topic_warnings(model.topics)], **fields)
        return ModelOutput(summary=summary, edits=edits)

    def score_documents(
        self, model: TopicModel, documents: CorpusDocuments, total_count: int, outlier_threshold: float | None = None
    ) -> Iterator[pa.Table]:
        """Yield a scores table per chunk, and report progress up to MAX_WORK_PROGRESS."""
        scored_count = 0
        for chunk in iter_chunks(documents.iter_with_ids()):
            self.report_progress("scoring", MAX_WORK_PROGRESS * scored_count / total_count)
            yield build_scores_table(list(chunk), model.infer(list(chunk.values()), outlier_threshold))
            scored_count += len(chunk)


def _drop_codebook_examples(model: TopicModel) -> TopicModel:
    """Examples may be copies of documents. A model's files outlive erasures, and a read key sees its options."""
    options = model.manifest.options
    codebook = [entry.model_copy(update={"examples": []}) for entry in options.codebook]
    options = options.model_copy(update={"codebook": codebook})
    return replace(model, manifest=model.manifest.model_copy(update={"options": options}))


def iter_chunks(documents: Iterable[tuple[str, Document]]) -> Iterator[dict[str, Document]]:
    """Yield documents by id in chunks of bounded size: at least one chunk, which may be empty."""
    chunk: dict[str, Document] = {}
    character_count = 0
    for record_id, document in documents:
        if len(chunk) == ROW_GROUP_SIZE or character_count >= MAX_CHUNK_CHARACTERS:
            yield chunk
            chunk, character_count = {}, 0
        chunk[record_id] = document
        character_count += document.character_count
    yield chunk


def get_elapsed_seconds(started_at: float) -> float:
    return round(time.monotonic() - started_at, 3)
