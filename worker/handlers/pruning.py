"""Removing the documents that were erased during an attempt from its unpublished scores."""

import pyarrow.parquet as pq

from topicd.core.db.json_types import WarningRecord
from topicd.core.jobs.publishers import AnyOutput, ModelOutput, ScoresOutput
from topicd.core.storage.corpus_file import get_corpus_key
from topicd.core.storage.embeddings_file import get_embeddings_key
from topicd.core.storage.scores_file import read_scores, read_scores_without_ids, read_topic_sizes
from topicd.worker.handlers.base import CorpusInput, JobContext, JobSpec
from topicd.worker.handlers.scoring import store_scores

TRAINED_ON_ERASED = WarningRecord(
    code="trained_on_erased_documents",
    detail="Documents were erased while this job ran. The model has no scores of them, but its weights and "
    "vocabulary were learned with them. To remove that too, train again and delete this model.",
)


class PruningSpec(JobSpec):
    corpus: CorpusInput
    output: ModelOutput | ScoresOutput

    def run(self, context: JobContext) -> AnyOutput:
        artifacts, prefix = context.artifacts, self.output_prefix
        with artifacts.open_local_copy(get_corpus_key(self.corpus.prefix)) as file:
            tables = read_scores(artifacts, prefix, ["id"])
            erased_ids = {record_id for table in tables for record_id in table["id"].to_pylist()}
            for batch in pq.ParquetFile(file).iter_batches(columns=["id"]):
                erased_ids.difference_update(batch["id"].to_pylist())
        if not erased_ids:
            return self.output
        scores = store_scores(context, prefix, read_scores_without_ids(artifacts, prefix, erased_ids))
        if isinstance(self.output, ScoresOutput):
            return scores.model_copy(update={"timings": self.output.timings})
        artifacts.delete(get_embeddings_key(prefix))
        document_count, sizes = read_topic_sizes(artifacts, context.load_model(prefix), prefix)
        summary = self.output.summary.replace_sizes(document_count, sizes)
        if TRAINED_ON_ERASED not in summary.warnings:
            summary.warnings = [*summary.warnings, TRAINED_ON_ERASED]
        return self.output.model_copy(update={"summary": summary, "topic_sizes": sizes})
