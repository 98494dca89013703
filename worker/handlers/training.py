"""Training a new model, or updating a parent model."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from topicd.core.columns.names import find_name
from topicd.core.db.corrections import StoredCorrection
from topicd.core.db.tables import CorpusRow
from topicd.core.jobs.publishers import ModelOutput
from topicd.core.query.corrections import resolve_topic_keys
from topicd.core.query.slices import Slice, open_slice_documents
from topicd.core.storage.corpus_file import CorpusDocuments, get_corpus_key
from topicd.core.storage.embeddings_file import read_embeddings, write_embeddings
from topicd.core.storage.scores_file import build_scores_table, write_scores
from topicd.models.arrays import Array
from topicd.models.document import Columns
from topicd.models.encoders.cache import CachingEncoderRegistry, EmbeddingCache
from topicd.models.fitted.model import TopicModel
from topicd.models.options import TrainingOptions, resolve_update_options
from topicd.models.results import Inference
from topicd.models.training.sampling import TrainingSample
from topicd.models.training.update_selection import select_update_documents
from topicd.worker.handlers.base import CorpusInput, JobContext, JobSpec, ModelInput, get_elapsed_seconds, iter_chunks
from topicd.worker.handlers.column_warnings import find_column_warnings, read_topics
from topicd.worker.handlers.learned_documents import mark_learned_documents
from topicd.worker.messages import MAX_WORK_PROGRESS

_JOB_OPTIONS = ("base_model", "keep_documents")


class TrainingSpec(JobSpec):
    corpus: CorpusInput
    options: dict[str, Any]
    parent: ModelInput | None
    parent_corpus: CorpusInput | None
    slice: Slice | None
    source_scores_prefix: str | None
    source_prefix: str | None
    source_corrections: list[StoredCorrection]

    def run(self, context: JobContext) -> ModelOutput:
        from topicd.models.training.pipeline import train

        started_at, artifacts = time.monotonic(), context.artifacts
        options = TrainingOptions(**{name: value for name, value in self.options.items() if name not in _JOB_OPTIONS})
        cache = read_embeddings(artifacts, self.parent.scores_prefix) if self.parent else EmbeddingCache()
        encoders = CachingEncoderRegistry(context.encoders.directory, context.encoders.allowed, cache)
        base = replace(self.parent.load_model(context), encoders=encoders) if self.parent else None
        resolved = resolve_update_options(options, base.manifest.options) if base else options
        other_columns = [name for name in self.corpus.columns if name not in self.corpus.text_columns]
        # An update's corpus may lack an inherited column.
        stored_names = {name: match for name in resolved.column_names if (match := find_name(name, other_columns))}
        with artifacts.open_local_copy(get_corpus_key(self.corpus.prefix)) as file:
            if self.slice is None:
                documents = CorpusDocuments(file, self.corpus.text_columns)
            else:
                corpus, corrections = CorpusRow(**dict(self.corpus)), None
                if self.source_prefix and self.source_corrections:
                    source_topics = context.load_model(self.source_prefix).topics
                    corrections = resolve_topic_keys(self.source_corrections, source_topics)
                documents = open_slice_documents(
                    artifacts, file, corpus, self.slice, self.source_scores_prefix, corrections
                )
            is_labelled = self.corpus.find_labelled(documents, resolved.label_column)
            is_learned = is_eligible = None
            if base and self.parent:
                is_learned = mark_learned_documents(
                    artifacts, documents, self.parent_corpus, self.parent.scores_prefix, base.training_document_count
                )
                if self.options.get("keep_documents"):
                    is_eligible = self._mark_last_part(documents)
                else:
                    is_eligible = select_update_documents(base, documents, is_learned, resolved)
            sample = TrainingSample.draw(documents, options, is_labelled, is_eligible)
            training_share = MAX_WORK_PROGRESS if sample.is_complete else MAX_WORK_PROGRESS / 2
            trained = train(
                sample,
                options,
                encoders=encoders,
                report=lambda stage, fraction: context.report_progress(stage, fraction * training_share),
                base=base,
                columns=_read_columns(documents, stored_names, sample.is_selected),
                is_learned=None if is_learned is None else is_learned[sample.is_selected],
            )
            model, document_count, trained_at = trained.model, len(sample.is_selected), time.monotonic()
            if sample.is_complete:
                ids = [record_id for record_id, _ in documents.iter_with_ids()]
                write_scores(artifacts, self.output_prefix, [build_scores_table(ids, trained.scores)])
            else:
                tables = _complete_scores(context, model, documents, sample.is_selected, trained.scores, training_share)
                write_scores(artifacts, self.output_prefix, tables)
            _, model = context.update_topic_sizes(model, self.output_prefix)
            unused_columns = [name for name in other_columns if name not in stored_names.values()]
            topics = read_topics(artifacts, self.output_prefix)
            warnings = [
                *trained.warnings,
                *find_column_warnings(documents, topics, unused_columns, self.corpus.text_columns),
            ]
        timings = {stage: round(seconds, 3) for stage, seconds in trained.timings.items()}
        timings["scoring"] = round(timings["scoring"] + get_elapsed_seconds(trained_at), 3)
        scored_at = time.monotonic()
        fields = {"document_count": document_count, "boilerplate_report": trained.boilerplate_report}
        output = context.save_model(model, self.output_prefix, warnings, **fields)
        write_embeddings(artifacts, self.output_prefix, cache)
        timings |= {"saving": get_elapsed_seconds(scored_at), "total": get_elapsed_seconds(started_at)}
        output.summary.timings = timings
        return output

    def _mark_last_part(self, documents: CorpusDocuments) -> Array:
        *_, id_prefix = self.corpus.parts.values()
        return np.fromiter((record_id.startswith(id_prefix) for record_id, _ in documents.iter_with_ids()), bool)


def _complete_scores(
    context: JobContext,
    model: TopicModel,
    documents: CorpusDocuments,
    is_scored: Array,
    scores: Inference,
    initial_progress: float,
) -> Iterator[pa.Table]:
    """Yield a scores table per chunk. `scores` covers the documents in `is_scored`, and `model` infers the rest."""
    start = scored_start = 0
    for chunk in iter_chunks(documents.iter_with_ids()):
        fraction = start / len(is_scored)
        context.report_progress("scoring", initial_progress + (MAX_WORK_PROGRESS - initial_progress) * fraction)
        mask = is_scored[start : start + len(chunk)]
        rows = slice(scored_start, scored_start + int(np.count_nonzero(mask)))
        tables = [build_scores_table([*compress(chunk, mask)], Inference._make(values[rows] for values in scores))]
        if not mask.all():
            inferred = model.infer([*compress(chunk.values(), ~mask)])
            tables.append(build_scores_table([*compress(chunk, ~mask)], inferred))
        yield pa.concat_tables(tables).take(np.argsort(~mask, kind="stable").argsort())
        start, scored_start = start + len(chunk), rows.stop


def _read_columns(documents: CorpusDocuments, stored_names: dict[str, str], is_selected: Array) -> Columns:
    """Return the selected documents' cells by the keys of `stored_names`, which are the options' spellings."""
    cells = documents.read_columns([*stored_names.values()], is_selected)
    return {name: cells[stored_name].to_pylist() for name, stored_name in stored_names.items()}
