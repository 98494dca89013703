"""Scoring a batch: a small one directly, and a large one in shards that are then concatenated."""

import time
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa

from topicd.core.jobs.publishers import ScoresOutput, ShardOutput
from topicd.core.storage.corpus_file import CorpusDocuments, CorpusFile, get_corpus_key
from topicd.core.storage.scores_file import read_shard, write_scores, write_shard
from topicd.models.results import HIGH_NOVELTY
from topicd.worker.handlers.base import CorpusInput, JobContext, JobSpec, get_elapsed_seconds
from topicd.worker.messages import MAX_WORK_PROGRESS, ShardPlan

# Approximate single-core inference time in seconds: per record, and per byte of text.
STATIC_CONTEXT_COST = 1e-5, 1.2e-7
FULL_CONTEXT_COST = 3e-3, 3e-5
MAX_SHARDS = 1000


class BatchSpec(JobSpec):
    corpus: CorpusInput
    source_prefix: str
    restarted_by_erasure: bool
    outlier_threshold: float | None

    def run(self, context: JobContext) -> ScoresOutput | ShardPlan:
        started_at, artifacts, columns = time.monotonic(), context.artifacts, self.corpus.text_columns
        model = context.load_cached_model(self.source_prefix)
        # A further erasure deletes the stored file and shifts record offsets, so a restarted batch uses a local copy.
        open_file = artifacts.open_local_copy if self.restarted_by_erasure else artifacts.open_range_reader
        with open_file(get_corpus_key(self.corpus.prefix)) as file:
            if not self.restarted_by_erasure:
                cost = FULL_CONTEXT_COST if model.manifest.options.context == "full" else STATIC_CONTEXT_COST
                ranges = compute_shard_ranges(CorpusFile(file, columns), *cost, context.settings.batch_part_seconds)
                if len(ranges) > 1:
                    return ShardPlan(ranges=ranges)
            documents = CorpusDocuments(file, columns)
            tables = context.score_documents(model, documents, self.corpus.documents, self.outlier_threshold)
            output = store_scores(context, self.output_prefix, tables)
        return output.model_copy(update={"timings": {"total": get_elapsed_seconds(started_at)}})


class ShardSpec(JobSpec):
    corpus: CorpusInput
    source_prefix: str
    options: dict[Literal["records"], tuple[int, int]]
    outlier_threshold: float | None

    def run(self, context: JobContext) -> ShardOutput:
        model, record_range = context.load_cached_model(self.source_prefix), range(*self.options["records"])
        with context.artifacts.open_range_reader(get_corpus_key(self.corpus.prefix)) as file:
            documents = CorpusDocuments(file, self.corpus.text_columns, record_range)
            tables = context.score_documents(model, documents, len(record_range), self.outlier_threshold)
            write_shard(context.artifacts, self.output_prefix, tables)
        return ShardOutput()


class ShardJoinSpec(JobSpec):
    shard_prefixes: list[str]

    def run(self, context: JobContext) -> ScoresOutput:
        context.report_progress("saving", MAX_WORK_PROGRESS)
        tables = (read_shard(context.artifacts, prefix) for prefix in self.shard_prefixes)
        return store_scores(context, self.output_prefix, tables)


def compute_shard_ranges(
    corpus: CorpusFile, record_seconds: float, byte_seconds: float, shard_seconds: float
) -> list[tuple[int, int]]:
    """Return (start, stop) record ranges of about equal cost. They may split a row group, which can take minutes."""
    offsets = np.cumsum([0, *corpus.group_sizes])
    seconds = record_seconds * offsets + byte_seconds * np.cumsum([0, *corpus.estimate_text_bytes()])
    shard_count = int(np.clip(seconds[-1] / shard_seconds, 1, MAX_SHARDS))
    bounds = np.interp(np.linspace(0, seconds[-1], shard_count + 1), seconds, offsets)
    return list(pairwise(np.unique(bounds.round().astype(int)).tolist()))


def store_scores(context: JobContext, prefix: str, tables: Iterable[pa.Table]) -> ScoresOutput:
    output = ScoresOutput()

    def count_rows(table: pa.Table) -> pa.Table:
        output.document_count += len(table)
        output.outlier_count += table["topic"].null_count
        output.high_novelty_count += int(np.count_nonzero(table["novelty"].to_numpy() > HIGH_NOVELTY))
        return table

    write_scores(context.artifacts, prefix, map(count_rows, tables))
    return output
