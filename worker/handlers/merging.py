"""Merging a model's topics."""

import time

import numpy as np
from pydantic import BaseModel

from topicd.core.jobs.publishers import ModelOutput
from topicd.core.storage.corpus_file import CorpusDocuments, get_corpus_key
from topicd.core.storage.embeddings_file import copy_embeddings
from topicd.core.storage.scores_file import read_merged_scores, read_scores, to_matrix, write_scores
from topicd.models.adaptation.merging import build_merge_matrix, map_merged_ids, merge_topics, replace_ranking
from topicd.models.fitted.archive import count_documents
from topicd.models.fitted.model import TopicModel
from topicd.models.topics.recount import recount_topics
from topicd.worker.handlers.base import JobContext, JobSpec, ModelInput, get_elapsed_seconds, iter_chunks


class MergeOptions(BaseModel):
    groups: list[list[int]]
    label_from: list[int] = []


class MergeSpec(JobSpec):
    parent: ModelInput
    options: MergeOptions

    def run(self, context: JobContext) -> ModelOutput:
        started_at, parent = time.monotonic(), self.parent.load_model(context)
        context.report_progress("merging", 0)
        topic_map = map_merged_ids(self.options.groups, len(parent.topics))
        model = merge_topics(parent, topic_map, self.options.label_from)
        document_count = count_documents(model)
        if self.corpus:
            # Copy the corpus first, since an erasure may replace the stored file.
            with context.artifacts.open_local_copy(get_corpus_key(self.corpus.prefix)) as file:
                tables = read_merged_scores(context.artifacts, self.parent.scores_prefix, build_merge_matrix(topic_map))
                write_scores(context.artifacts, self.output_prefix, tables)
                copy_embeddings(context.artifacts, self.parent.scores_prefix, self.output_prefix)
                document_count, model = context.update_topic_sizes(model, self.output_prefix)
                model = self._recount_words(context, CorpusDocuments(file, self.corpus.text_columns), model, topic_map)
        output = context.save_model(model, self.output_prefix, document_count=document_count, topic_map=topic_map)
        output.inherits_documents, output.summary.timings = True, {"total": get_elapsed_seconds(started_at)}
        return output

    def _recount_words(
        self, context: JobContext, documents: CorpusDocuments, model: TopicModel, topic_map: list[int]
    ) -> TopicModel:
        """Return `model` with the merged topics' top words and coherence recomputed from `documents`."""
        context.report_progress("recounting", 0.3)
        # The scores identify a sliced model's documents, even if its clauses were erased.
        topic_by_id: dict[str, int] = {}
        for table in read_scores(context.artifacts, self.output_prefix, ["id", "theta", "has_known_words"]):
            rows = table.filter(table["has_known_words"])  # With the outliers, as in training.
            topic_ids = to_matrix(rows["theta"]).argmax(axis=1).tolist()
            topic_by_id.update(zip(rows["id"].to_pylist(), topic_ids, strict=True))
        assignments = (
            (list(chunk.values()), np.fromiter(map(topic_by_id.get, chunk), np.int64))
            for chunk in iter_chunks(pair for pair in documents.iter_with_ids() if pair[0] in topic_by_id)
        )
        merged_ids = np.flatnonzero(np.bincount(topic_map) > 1)
        return replace_ranking(model, *recount_topics(model.vocabulary, model.ranking, merged_ids, assignments))
