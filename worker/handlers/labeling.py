"""Labelling a model's topics with a language model."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from topicd.core.db.json_types import WarningRecord
from topicd.core.db.tables import CorpusRow
from topicd.core.jobs.publishers import LabelsOutput
from topicd.core.jobs.submission import require_language_model
from topicd.core.query.document_index import DocumentIndex, DocumentIndexKey
from topicd.core.query.filters import RowFilter
from topicd.core.query.representatives import select_representatives
from topicd.core.query.selection import CorpusSelection
from topicd.models.fitted.model import TopicModel
from topicd.models.results import TopicText
from topicd.worker.handlers.base import JobContext, JobSpec, ModelInput, get_elapsed_seconds
from topicd.worker.language_model.chat import LanguageModelError
from topicd.worker.language_model.labeler import LabelOutcome, TopicLabeler
from topicd.worker.language_model.privacy import find_rare_names, mask_personal_data
from topicd.worker.language_model.prompts import TopicSample
from topicd.worker.language_model.replies import to_plain_line, truncate_text
from topicd.worker.messages import MAX_WORK_PROGRESS

EXCERPT_COUNT, MAX_EXCERPT_CHARACTERS = 5, 300
MAX_WORD_COUNT, MAX_WORD_CHARACTERS = 10, 100
MAX_READ_CHARACTERS = 20_000


class LabelingSpec(JobSpec):
    source: ModelInput

    def run(self, context: JobContext) -> LabelsOutput:
        started_at = time.monotonic()
        require_language_model(context.settings)
        context.report_progress("sampling", 0)
        model = self.source.load_model(context)
        samples = self._build_samples(context, model)
        rare_names = find_rare_names((text for sample in samples for text in sample.excerpts), model.vocabulary)
        labels_in_use = [topic.label for topic in model.topics]
        labeler = TopicLabeler(context.settings, model.vocabulary.languages[0], rare_names, labels_in_use)

        def report(fraction: float) -> None:
            context.report_progress("labelling", MAX_WORK_PROGRESS * fraction)

        report(0)
        outcomes = asyncio.run(labeler.label_topics(samples, report))
        labels = {
            topic.key: outcome
            for topic, outcome in zip(model.topics, outcomes, strict=True)
            if isinstance(outcome, TopicText)
        }
        if not labels and isinstance(error := outcomes[-1], LanguageModelError):
            raise LanguageModelError(error.code, f"No label was changed. {error.detail}")
        timings = {"total": get_elapsed_seconds(started_at)}
        return LabelsOutput(labels=labels, warnings=_build_warnings(outcomes), timings=timings)

    def _build_samples(self, context: JobContext, model: TopicModel) -> list[TopicSample]:
        texts = self._read_representative_texts(context, len(model.topics))
        samples = []
        for topic in model.topics:
            words = [_prepare_text(entry.word, MAX_WORD_CHARACTERS) for entry in topic.words[:MAX_WORD_COUNT]]
            prose = filter(None, map(model.vocabulary.preprocessor.extract_prose, texts.get(topic.id, ())))
            samples.append(TopicSample(words, [_prepare_text(text, MAX_EXCERPT_CHARACTERS) for text in prose]))
        return samples

    def _read_representative_texts(self, context: JobContext, topic_count: int) -> dict[int, list[str]]:
        if self.corpus is None:
            return {}
        key = DocumentIndexKey(self.corpus.prefix, self.source.scores_prefix, tuple(self.corpus.text_columns))
        corpus, index, texts = CorpusRow(**dict(self.corpus)), DocumentIndex(context.artifacts, key), {}
        for topic in range(topic_count):
            hits = select_representatives([CorpusSelection(corpus, index, RowFilter(()), topic)], EXCERPT_COUNT)
            records = index.table.take(np.array([hit.row for hit in hits], int))
            texts[topic] = [text[:MAX_READ_CHARACTERS] for text in records["text"].to_pylist()]
        return texts


def _prepare_text(text: str, max_characters: int) -> str:
    """Mask before truncating, since a partial address matches no pattern."""
    return truncate_text(mask_personal_data(to_plain_line(text)), max_characters)


def _build_warnings(outcomes: Sequence[LabelOutcome]) -> list[WarningRecord]:
    topics_by_cause = defaultdict[str, list[int]](list)
    for topic, outcome in enumerate(outcomes):
        if isinstance(outcome, LanguageModelError):
            topics_by_cause[outcome.detail].append(topic)
    return [
        WarningRecord(
            code="topics_not_labelled",
            detail=f"No new label for topic(s) {', '.join(map(str, topics))}. {cause}",
            topics=topics,
        )
        for cause, topics in topics_by_cause.items()
    ]
