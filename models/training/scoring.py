"""Scoring the training documents with the finished model, without tokenizing or encoding them again."""

from collections.abc import Iterable
from itertools import batched, chain

import numpy as np

from topicd.models.adaptation.merging import replace_topics
from topicd.models.document import Document
from topicd.models.fitted.model import TopicModel
from topicd.models.fitted.scoring import score_documents
from topicd.models.progress import ProgressCallback
from topicd.models.results import Inference
from topicd.models.topics.summary import TopicSizes
from topicd.models.topics.tag_matrix import TagMatrix
from topicd.models.training.run import TrainingRun

BLOCK_SIZE = 2048


def score_training_documents(
    model: TopicModel, documents: Iterable[Document], run: TrainingRun, progress: ProgressCallback
) -> tuple[TopicModel, Inference]:
    """Return `model` with its topics' sizes, and the scores that its inference gives `documents`."""
    blocks, embed = [], run.embedder.embed if run.embedder else model.embed_documents
    for index, block in enumerate(batched(documents, BLOCK_SIZE, strict=False)):
        if model.manifest.options.unit == "clause":
            tokens = model.vocabulary.preprocessor.tokenize(block)
        else:
            tokens = run.corpus.tokens.slice_documents(index * BLOCK_SIZE, index * BLOCK_SIZE + len(block))
        blocks.append(score_documents(model, block, tokens, embed))
        progress((index * BLOCK_SIZE + len(block)) / (run.corpus.parents[-1] + 1))
    return collect_scores(model, blocks)


def collect_scores(model: TopicModel, blocks: Iterable[Inference]) -> tuple[TopicModel, Inference]:
    """Return `model` with its topics' sizes in `blocks`, and their concatenation."""
    theta, topics, known_words, vectors, novelty = zip(*blocks, strict=True)
    scores = Inference(
        np.vstack(theta), [*chain(*topics)], [*chain(*known_words)], np.vstack(vectors), np.concatenate(novelty)
    )
    tags = TagMatrix.from_tags(scores.topics, len(model.topics))
    sizes = TopicSizes.from_scores(tags, [scores.theta[tags.has_topic]]).to_overrides(model.topics)
    return replace_topics(model, model.apply_edits(sizes).topics), scores
