"""`train`: the sequence of stages from documents to a fitted model."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
import torch
from pydantic import JsonValue

from topicd.models.arrays import Array
from topicd.models.clustering.topic_count import select_topic_count
from topicd.models.codebook import ParsedLabels
from topicd.models.context.encoding import CorpusEmbeddings, DocumentEmbedder, encode_corpus, resolve_context
from topicd.models.device import select_device, translate_gpu_memory_errors
from topicd.models.document import Columns, Document
from topicd.models.document_count import check_topic_count
from topicd.models.encoders.base import Encoder, EncoderIdentity
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.errors import TopicdError
from topicd.models.fitted.model import Manifest, TopicModel
from topicd.models.gctm.graphs import compute_negative_cosine
from topicd.models.hyperparameters import HYPERPARAMETER_OPTIONS, resolve_hyperparameters
from topicd.models.options import (
    APPLIED_OPTIONS,
    DEFAULT_ENCODER,
    MAX_TOPICS,
    TrainingOptions,
    check_new_model_options,
    find_update_warnings,
    resolve_update_options,
)
from topicd.models.progress import ProgressCallback, StageTracker, scale_progress
from topicd.models.results import Inference, Topic
from topicd.models.supervision.evaluation import mark_inherited
from topicd.models.supervision.provided_topics import ProvidedTopics, select_codebook_entries
from topicd.models.text.corpus import TrainingCorpus, read_corpus
from topicd.models.topic2vec.fit import count_topic_words, fit_topic2vec, sample_token_topics
from topicd.models.topics.diagnostics import match_topics, require_finite
from topicd.models.topics.ranking import Ranking, rank_terms
from topicd.models.topics.summary import compute_model_metrics, describe_topics
from topicd.models.topics.terms import CandidateTerms
from topicd.models.training.methods import METHODS, SUPERVISED_METHOD, TopicFit, TrainingMethod
from topicd.models.training.run import TrainingRun
from topicd.models.training.scoring import score_training_documents
from topicd.models.training.units import ClauseSplitter
from topicd.models.training.update import UPDATE_STEPS, ModelUpdate

_LIBRARIES = ("topicd", "numpy", "scipy", "torch", "torch-geometric", "sentence-transformers", "tomotopy")
_INHERITED_METRICS = ("negative_cosine", "evaluation")
NEGATIVE_COSINE_SAMPLE_SIZE = 250

type Warnings = list[dict[str, JsonValue]]


class TrainingResult(NamedTuple):
    model: TopicModel
    scores: Inference  # of the training documents
    timings: dict[str, float]
    warnings: Warnings  # without topic diagnostics, which need the scores of the whole corpus
    boilerplate_report: dict[str, JsonValue]  # quotes the corpus, so it is not stored in the model's files


def preload_default_encoder(encoders: EncoderRegistry) -> None:
    with suppress(TopicdError):
        encoders.load(EncoderIdentity(name=DEFAULT_ENCODER), download=False).list_words()


@translate_gpu_memory_errors()
def train(
    documents: Iterable[Document],
    options: TrainingOptions,
    *,
    encoders: EncoderRegistry,
    report: Callable[[str, float], None],
    base: TopicModel | None = None,
    columns: Columns | None = None,
    is_learned: Array | None = None,
) -> TrainingResult:
    """Train a new model, or an update of `base`. `documents` must be re-iterable, for the encoder.

    `columns` has the cells of `options.column_names`. An update's corpus may lack an inherited column.
    `is_learned` marks the documents that `base` has learned, whose words an update does not count again.
    """
    if base:
        options = resolve_update_options(options, base.manifest.options)
    else:
        check_new_model_options(options)
    method = SUPERVISED_METHOD if options.is_supervised else METHODS[options.method]
    tracker = StageTracker(report)
    with tracker.track("tokenizing"):
        corpus = read_corpus(documents, options, base.vocabulary if base else None, columns)
    check_topic_count(options.min_topic_count, len(corpus.distinct_rows), len(base.topics) if base else 0)
    provided = _find_provided_topics(options, corpus, base)
    texts, embedder, embeddings = documents, None, CorpusEmbeddings()
    if method.uses_encoder:
        with tracker.track("encoding") as progress:
            encoder = _load_encoder(encoders, options, corpus, base)
            embedder = DocumentEmbedder(corpus.vocabulary.preprocessor, encoder)
            context = resolve_context(options.context, corpus, encoder.device)
            splitter = ClauseSplitter(documents, corpus)
            if options.unit == "auto":
                may_split = options.preset != "paper" and not (base or options.label_column)
                uses_clauses = may_split and splitter.has_several_aspects(embedder)
                options = options.model_copy(update={"unit": "clause" if uses_clauses else "document"})
            if options.unit == "clause":
                texts, corpus = splitter.read_clauses(options, base.vocabulary if base else None)
            del splitter  # Releases its copy of the documents.
            embeddings = encode_corpus(
                texts, corpus, context, embedder, progress, options, base.inference.context if base else None
            )

    document_count, token_count = len(corpus.distinct_rows), len(corpus.distinct_stream.ids)
    default_steps = method.default_steps or (UPDATE_STEPS if base else None)
    hyperparameters = resolve_hyperparameters(options, document_count, token_count, default_steps)
    run = TrainingRun(
        texts, corpus, encoders, embedder, embeddings, options, hyperparameters, select_device(), provided
    )
    torch.manual_seed(options.seed)
    model, warnings = _update_model(run, base, is_learned, tracker) if base else _train_model(run, method, tracker)
    with tracker.track("scoring") as progress:
        model, scores = score_training_documents(model, documents, run, progress)
    return TrainingResult(model, scores, tracker.timings, warnings, corpus.boilerplate_report)


def _find_provided_topics(
    options: TrainingOptions, corpus: TrainingCorpus, base: TopicModel | None
) -> ProvidedTopics | None:
    """Return None for a run that trains no head."""
    if not options.is_supervised and not (base and base.inference.head):
        return None
    labels, is_update = ParsedLabels([], [()] * len(corpus.stream)), base is not None
    if options.label_column and (options.label_column in corpus.columns or not is_update):
        labels = options.parse_label_column(corpus.columns[options.label_column], is_update=is_update)
    provided = ProvidedTopics.build(options.codebook, labels, base.topics if base else ())
    options.resolve_topic_count(provided.topic_count, is_update=is_update)
    return provided


def _train_model(run: TrainingRun, method: TrainingMethod, tracker: StageTracker) -> tuple[TopicModel, Warnings]:
    corpus, encoders, topic_count, metrics = run.corpus, run.encoders, run.options.topics, dict[str, JsonValue]()
    if run.provided:
        topic_count = run.options.resolve_topic_count(run.provided.topic_count)
    elif topic_count == "auto":
        with tracker.track("counting"):
            best_count, candidates = select_topic_count(run.neighbor_graph, run.options.granularity)
            topic_count = max(best_count, min(len(run.options.seed_topic) + 1, len(corpus.distinct_rows), MAX_TOPICS))
            metrics["topic_candidates"] = [candidate._asdict() for candidate in candidates]
    if method.uses_word_graphs:
        with tracker.track("graphs"):
            rows = corpus.distinct_rows[:: max(1, len(corpus.distinct_rows) // NEGATIVE_COSINE_SAMPLE_SIZE)]
            core_tfidf = corpus.tfidf[rows][:, : corpus.vocabulary.core_size]
            metrics["negative_cosine"] = compute_negative_cosine(run.word_graphs.negative, core_tfidf)
    with tracker.track("topics") as progress:
        fit, recurrence = _fit_topics(run, method, topic_count, progress)
        scores, novelty = fit.scores, run.fit_novelty(fit.scores)
        segmenter = None if run.options.preset == "paper" else run.fit_segmenter(scores.theta)
    with tracker.track("ranking"):
        ranking, topics = _rank_topic_terms(run, fit, recurrence)
        topics = run.label_topics(run.provided.apply_texts(topics) if run.provided else topics, scores.theta)
    with tracker.track("topic2vec") as progress:
        word_counts, vectors = _fit_vectors(run, fit, progress)

    metrics["learned_from"] = int(corpus.parents[-1]) + 1
    if fit.evaluation:
        metrics["evaluation"] = fit.evaluation.model_dump()
    options = _resolve_options(run, topic_count)
    if segmenter and options.outlier_threshold is None:
        threshold = novelty.select_outlier_threshold(has_sentences=run.embeddings.sentences is not None)
        options = options.apply_resolved_values({"outlier_threshold": threshold})
    manifest = _build_manifest(run, options, topics, metrics)
    model = TopicModel(
        manifest,
        topics,
        corpus.vocabulary,
        fit.estimator,
        novelty,
        ranking,
        word_counts,
        vectors,
        encoders,
        fit.beta,
        segmenter=segmenter,
    )
    warnings = run.seed_topics.find_warnings(scores.theta[corpus.distinct_rows]) if run.seed_topics else []
    return model, warnings


def _update_model(
    run: TrainingRun, base: TopicModel, is_learned: Array | None, tracker: StageTracker
) -> tuple[TopicModel, Warnings]:
    update, base_options = ModelUpdate(base, run, is_learned), base.manifest.options
    with tracker.track("counting"):
        clusters = update.find_new_clusters()
    with tracker.track("topics"):
        estimator, evaluation = update.extend_estimator(METHODS[base_options.method], clusters)
        latent = estimator.infer_latent(run.corpus.bags, run.corpus.tokens, run.embeddings.sentences)
        novelty = run.fit_novelty(latent, base.novelty)
        segmenter = base.segmenter and base.segmenter.extend(run.fit_segmenter(latent.theta))
        scores = latent._replace(theta=latent.theta @ estimator.merge_matrix)
    with tracker.track("ranking"):
        ranking, topics = update.update_ranking(scores)
    with tracker.track("topic2vec") as progress:
        word_counts, vectors = update.extend_vectors(scores.theta, progress)

    applied = _resolve_options(run, len(topics)).model_dump(include=APPLIED_OPTIONS | {"seed_topic"})
    applied["codebook"] = select_codebook_entries([*base_options.codebook, *run.options.codebook], topics)
    metrics = mark_inherited(
        {name: value for name, value in base.manifest.metrics.items() if name in _INHERITED_METRICS}
    )
    if evaluation:
        metrics["evaluation"] = evaluation.model_dump()
    metrics["learned_from"] = update.pooled_document_count
    manifest = _build_manifest(run, base_options.apply_resolved_values(applied | {"runs": 1}), topics, metrics)
    vocabulary, beta, fractions = update.alignment.vocabulary, update.extend_beta(word_counts), update.pool_fractions()
    model = TopicModel(
        manifest,
        topics,
        vocabulary,
        estimator,
        novelty,
        ranking,
        word_counts,
        vectors,
        run.encoders,
        beta,
        fractions,
        segmenter,
    )
    return model, list(find_update_warnings(run.options, base_options, len(topics)))


def _load_encoder(
    encoders: EncoderRegistry, options: TrainingOptions, corpus: TrainingCorpus, base: TopicModel | None
) -> Encoder:
    identity = EncoderIdentity(name=options.select_encoder(corpus.vocabulary.languages))
    if base and base.manifest.encoder and base.inference.context.sentence_weights is not None:
        identity = base.manifest.encoder  # The base model scores these embeddings, so they need its prompt.
    encoders.require_allowed(identity.name)
    # Importing a model with a student does not verify its revision, which therefore must not select a download.
    return encoders.load(identity, use_revision=not (base and base.inference.context.student))


def _resolve_options(run: TrainingRun, topic_count: int) -> TrainingOptions:
    values = {name: getattr(run.hyperparameters, name) for name in HYPERPARAMETER_OPTIONS}
    values |= run.corpus.limits | {"topics": topic_count, "granularity": "auto"}
    # Several languages stay `auto`, so that the resolved options reproduce this model.
    if len(languages := run.corpus.vocabulary.languages) == 1:
        values["language"] = languages[0]
    if run.encoder:
        values |= {"context": run.embeddings.context, "encoder": run.encoder.identity.name}
    return run.options.apply_resolved_values(values)


def _build_manifest(
    run: TrainingRun, options: TrainingOptions, topics: Sequence[Topic], metrics: dict[str, JsonValue]
) -> Manifest:
    return Manifest(
        options=options,
        stop_words=[*run.corpus.vocabulary.stop_words],
        corpus_hash=run.corpus.digest,
        encoder=run.encoder.identity if run.encoder and options.encoder else None,
        libraries={name: version(name) for name in _LIBRARIES},
        device=run.device.type,
        metrics=compute_model_metrics(topics) | metrics | {"languages": [*run.corpus.vocabulary.languages]},
    )


def _fit_topics(
    run: TrainingRun, method: TrainingMethod, topic_count: int, progress: ProgressCallback
) -> tuple[TopicFit, Array | None]:
    """Return the fit for `options.seed` and, with several runs, the number of runs that contain each of its topics."""
    rows, seed, run_count = run.corpus.distinct_rows, run.options.seed, run.options.runs
    fit = method.fit(run, topic_count, seed, scale_progress(progress, 0, run_count))
    recurrence = np.ones(topic_count, dtype=int)
    for index in range(1, run_count):
        with suppress(TopicdError):  # A collapsed run matches no topic.
            other = method.fit(run, topic_count, seed + index, scale_progress(progress, index, run_count))
            recurrence += match_topics(fit.scores.theta[rows], other.scores.theta[rows])
    return fit, recurrence if run_count > 1 else None


def _rank_topic_terms(run: TrainingRun, fit: TopicFit, recurrence: Array | None) -> tuple[Ranking, list[Topic]]:
    """Return the ranking, by the vocabulary's term ids, and the topics."""
    corpus, theta = run.corpus, fit.scores.theta
    terms = CandidateTerms.from_corpus(corpus, fit.scores.vectors, run.embeddings.words)
    ranking = rank_terms(terms, theta[corpus.distinct_rows], run.hyperparameters.term_selection)
    topics = describe_topics(ranking, terms, theta[corpus.stream.lengths > 0], recurrence)
    return ranking._replace(words=terms.term_ids[ranking.words]), topics


def _fit_vectors(run: TrainingRun, fit: TopicFit, progress: ProgressCallback) -> tuple[Array, Array]:
    """Return the word counts, shape (topic_count, word_count), and the Topic2Vec vectors."""
    corpus, token_topics, topic_count = run.corpus, fit.token_topics, fit.scores.theta.shape[1]
    torch.manual_seed(run.options.seed)
    if token_topics is None:
        token_topics = sample_token_topics(corpus, fit.scores.theta, run.device)
    tokens = corpus.phrases.insert_into(corpus.distinct_stream, token_topics, len(corpus.vocabulary))
    term_count = len(corpus.vocabulary.terms)
    vectors = fit_topic2vec(*tokens, term_count, topic_count, run.hyperparameters, run.device, progress)
    require_finite(vectors, *([] if fit.beta is None else [fit.beta]))
    return count_topic_words(corpus, token_topics, topic_count), vectors
