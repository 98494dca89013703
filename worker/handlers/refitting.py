"""Refitting a model to its corrections."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from topicd.core.columns.names import find_name
from topicd.core.db.corrections import NO_CORRECTIONS_MESSAGE, StoredCorrection
from topicd.core.db.tables import CorpusRow
from topicd.core.errors import ConflictError
from topicd.core.jobs.publishers import ModelOutput
from topicd.core.query.corrections import Corrections, resolve_topic_keys
from topicd.core.query.filters import RowFilter
from topicd.core.query.slices import SliceDocuments
from topicd.core.storage.corpus_file import CorpusDocuments, get_corpus_key
from topicd.core.storage.embeddings_file import copy_embeddings
from topicd.core.storage.scores_file import build_scores_table, read_scores, to_matrix, write_scores
from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.fitted.model import TopicModel
from topicd.worker.handlers.base import CorpusInput, JobContext, JobSpec, ModelInput, get_elapsed_seconds, iter_chunks
from topicd.worker.handlers.refit_changes import NO_TOPIC_ID, count_agreements, count_topic_changes
from topicd.worker.messages import MAX_WORK_PROGRESS


@dataclass
class _TrainingSet:
    """The arguments of `refit`, concatenated from several corpora. Iterating it streams the documents."""

    columns: dict[str, list[str]]
    sources: list[CorpusDocuments] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    vectors: list[Array] = field(default_factory=list)
    old_topics: list[int] = field(default_factory=list)  # Each document's first topic in the parent, or NO_TOPIC_ID.
    corrections: dict[int, Sequence[int]] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Document]:
        return chain.from_iterable(self.sources)

    def add_scores(
        self, ids: Iterable[str], vectors: Array, topics: Iterable[int | None], corrections: Corrections
    ) -> None:
        for document_id in ids:
            if document_id in corrections:
                self.corrections[len(self.ids)] = corrections[document_id]
            self.ids.append(document_id)
        self.vectors.append(vectors)
        self.old_topics += _to_topic_ids(topics)

    def add_source(self, corpus: CorpusInput, source: CorpusDocuments) -> None:
        """Add the documents whose scores were added since the last source."""
        self.sources.append(source)
        other_columns = [name for name in corpus.columns if name not in corpus.text_columns]
        for name, cells in self.columns.items():
            is_selected = np.ones(len(self.ids) - len(cells), bool)
            if stored_name := find_name(name, other_columns):
                cells += source.read_columns([stored_name], is_selected)[stored_name].to_pylist()
            else:
                cells += [""] * len(is_selected)


class RefitSpec(JobSpec):
    corpus: CorpusInput
    corpus_id: str
    parent: ModelInput
    corrected_corpora: dict[str, tuple[CorpusInput, list[StoredCorrection]]]  # By corpus id.

    def run(self, context: JobContext) -> ModelOutput:
        from topicd.models.training.refit import refit

        started_at, parent = time.monotonic(), self.parent.load_model(context)
        context.report_progress("reading", 0)
        with ExitStack() as stack:
            data, document_count = self._read_training_set(context, stack, parent)
            if not data.corrections:
                raise ConflictError("no_corrections", NO_CORRECTIONS_MESSAGE)
            data.vectors = [np.concatenate(data.vectors)]  # Frees the blocks.
            trained = refit(
                parent,
                data,
                data.vectors[0],
                data.corrections,
                report=lambda stage, fraction: context.report_progress(stage, fraction * MAX_WORK_PROGRESS),
                columns=data.columns,
            )
        scores = build_scores_table(data.ids, trained.scores)[:document_count]
        write_scores(context.artifacts, self.output_prefix, [scores])
        copy_embeddings(context.artifacts, self.parent.scores_prefix, self.output_prefix)
        _, model = context.update_topic_sizes(trained.model, self.output_prefix)
        fields = {"document_count": document_count, "is_refit": True}
        output = context.save_model(model, self.output_prefix, trained.warnings, **fields)
        new_topics = _to_topic_ids(trained.scores.topic)
        own_topics = (np.array(topics[:document_count], int) for topics in (data.old_topics, new_topics))
        output.result = count_topic_changes(model.topics, *own_topics) | {
            "corrections": len(data.corrections),
            "corrections_predicted_before": count_agreements(data.corrections, data.old_topics),
            "corrections_predicted": count_agreements(data.corrections, new_topics),
        }
        timings = {stage: round(seconds, 3) for stage, seconds in trained.timings.items()}
        output.inherits_documents, output.summary.timings = True, timings | {"total": get_elapsed_seconds(started_at)}
        return output

    def _read_training_set(self, context: JobContext, stack: ExitStack, parent: TopicModel) -> tuple[_TrainingSet, int]:
        """Return the parent's own documents followed by the other corrected ones, and the number of the former."""

        def open_documents(corpus: CorpusInput, ids: set[str]) -> CorpusDocuments:
            file = stack.enter_context(context.artifacts.open_local_copy(get_corpus_key(corpus.prefix)))
            return SliceDocuments(file, CorpusRow(**dict(corpus)), RowFilter(()), ids)

        corrections = {
            corpus_id: resolve_topic_keys(stored, parent.topics)
            for corpus_id, (_, stored) in self.corrected_corpora.items()
        }
        data = _TrainingSet({name: [] for name in parent.manifest.options.column_names})
        for table in read_scores(context.artifacts, self.parent.scores_prefix, ["id", "vector", "topic"]):
            ids, topics = table["id"].to_pylist(), table["topic"].to_pylist()
            data.add_scores(ids, to_matrix(table["vector"]), topics, corrections.get(self.corpus_id, {}))
        own_ids = set(data.ids)  # They identify a sliced model's documents, even if its clauses were erased.
        data.add_source(self.corpus, open_documents(self.corpus, own_ids))
        for corpus_id, (corpus, _) in self.corrected_corpora.items():
            if other_ids := set(corrections[corpus_id]).difference(own_ids if corpus_id == self.corpus_id else ()):
                documents = open_documents(corpus, other_ids)
                for chunk in iter_chunks(documents.iter_with_ids()):  # An inherited correction may have no scoring.
                    scores = parent.infer(list(chunk.values()))
                    data.add_scores(chunk, scores.vectors, scores.topic, corrections[corpus_id])
                data.add_source(corpus, documents)
        return data, len(own_ids)


def _to_topic_ids(topics: Iterable[int | None]) -> list[int]:
    return [NO_TOPIC_ID if topic is None else topic for topic in topics]
