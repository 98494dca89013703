"""The registry of training methods, by the value of the `method` option."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from topicd.models.adaptation.extension import ExtensionInputs, extend_gctm, extend_lda
from topicd.models.arrays import Array
from topicd.models.fitted.inference import InferenceMethod, ThetaEstimator
from topicd.models.gctm.fit import TrainingSet, fit_gctm
from topicd.models.lda.fit import fit_lda
from topicd.models.progress import ProgressCallback
from topicd.models.results import Inference
from topicd.models.supervision.evaluation import Evaluation
from topicd.models.topics.diagnostics import require_finite, require_no_collapse
from topicd.models.training.run import TrainingRun
from topicd.models.training.supervised import fit_supervised_estimator


class TopicFit(NamedTuple):
    estimator: ThetaEstimator
    scores: Inference  # of every document in the corpus
    beta: Array | None
    token_topics: Array | None  # for each token of the distinct documents, if the method samples them
    evaluation: Evaluation | None = None


class TrainingMethod(NamedTuple):
    fit: Callable[[TrainingRun, int, int, ProgressCallback], TopicFit]  # takes the topic count, then the seed
    extend: Callable[[Any, ExtensionInputs], InferenceMethod]  # takes the inference that `fit` returns
    uses_encoder: bool = False
    uses_word_graphs: bool = False
    default_steps: int | None = None  # None scales with the corpus size


def _fit_gctm(run: TrainingRun, topic_count: int, seed: int, progress: ProgressCallback) -> TopicFit:
    # Both properties draw random numbers on first use, so they must precede the seeding.
    context_vectors, memberships = run.context_vectors, None
    graph = run.neighbor_graph if run.hyperparameters.cluster_weight else None
    torch.manual_seed(seed)
    if graph and run.seed_topics:
        memberships = run.seed_topics.cluster_documents(graph, topic_count)
    elif graph:
        memberships = graph.smooth_labels(graph.assign_clusters(topic_count), topic_count)
    tfidf, core_size = run.corpus.tfidf[run.corpus.distinct_rows], run.corpus.vocabulary.core_size
    data = TrainingSet(tfidf, core_size, context_vectors, run.word_graphs, memberships)
    return _build_fit(run, topic_count, *fit_gctm(data, topic_count, run.hyperparameters, progress), None)


def _fit_lda(run: TrainingRun, topic_count: int, seed: int, progress: ProgressCallback) -> TopicFit:
    stream, word_count = run.corpus.distinct_stream, len(run.corpus.vocabulary)
    inference, token_topics = fit_lda(stream, word_count, topic_count, run.hyperparameters.steps, seed, progress)
    return _build_fit(run, topic_count, inference, None, token_topics)


def _fit_head(run: TrainingRun, topic_count: int, seed: int, _progress: ProgressCallback) -> TopicFit:
    assert run.provided
    torch.manual_seed(seed)
    estimator, evaluation = fit_supervised_estimator(run, run.provided, topic_count)
    scores = estimator.infer_latent(run.corpus.bags, run.corpus.tokens, run.embeddings.sentences)
    require_finite(scores.theta)
    return TopicFit(estimator, scores, None, None, evaluation)


def _build_fit(
    run: TrainingRun, topic_count: int, inference: InferenceMethod, beta: Array | None, token_topics: Array | None
) -> TopicFit:
    estimator = ThetaEstimator(inference, run.context, np.eye(topic_count, dtype=np.float32))
    scores = estimator.infer_latent(run.corpus.bags, run.corpus.tokens, run.embeddings.sentences)
    require_no_collapse(scores.theta[run.corpus.distinct_rows])
    return TopicFit(estimator, scores, beta, token_topics)


METHODS = {
    "gctm": TrainingMethod(_fit_gctm, extend_gctm, uses_encoder=True, uses_word_graphs=True),
    "lda": TrainingMethod(_fit_lda, extend_lda, default_steps=300),
}
SUPERVISED_METHOD = TrainingMethod(_fit_head, extend_gctm, uses_encoder=True)
"""With labels or a codebook, a linear head replaces GCTM's network."""
