"""The topics of a supervised run: a new head, or an update of a base model's head."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from topicd.models.arrays import Array, normalize_rows
from topicd.models.errors import InvalidInputError
from topicd.models.fitted.inference import ThetaEstimator
from topicd.models.supervision.evaluation import Evaluation, cross_validate
from topicd.models.supervision.features import MAX_WORDING_FEATURES, Features
from topicd.models.supervision.head import GATE_COUNT, Gate, LinearHead
from topicd.models.supervision.learning import PSEUDO_LABEL_WEIGHT, HeadLearner
from topicd.models.supervision.objectives import SHORT_TEXT_SOFTMAX, SQUARED_HINGE, select_objective
from topicd.models.supervision.propagation import Seeds, propagate_labels
from topicd.models.supervision.provided_topics import ProvidedTopics
from topicd.models.supervision.regression import MAX_SPARSE_WEIGHTS, add_gates, fit_linear
from topicd.models.text.corpus import TrainingCorpus
from topicd.models.text.hashed_wording import NO_HASHES, select_wording
from topicd.models.training.examples import Examples, collect_examples
from topicd.models.training.run import TrainingRun

MIN_TOPIC_SIZE = 5  # The novelty scale has no centroid for a smaller topic, so its labelled documents are accepted.
MAX_UPDATE_ITERATIONS = 30
MAX_HINGE_TOKENS = 10_000_000  # bounds the memory of the bigrams


def fit_supervised_estimator(
    run: TrainingRun, provided: ProvidedTopics, topic_count: int
) -> tuple[ThetaEstimator, Evaluation | None]:
    corpus, context = run.corpus, run.context
    uses_hinge_loss = _prefers_hinge_loss(corpus, provided)
    hashes, max_count = NO_HASHES, MAX_SPARSE_WEIGHTS // topic_count if uses_hinge_loss else MAX_WORDING_FEATURES
    if uses_hinge_loss or corpus.tokens.has_short_texts:
        preprocessor = corpus.vocabulary.preprocessor
        hashes = select_wording(corpus.tokens, corpus.distinct_rows_with_oov, corpus.parents, preprocessor, max_count)
    examples = collect_examples(run, provided, context, hashes)
    unlabelled_count = np.count_nonzero(~examples.labels.any(axis=1))
    if unlabelled_count < topic_count - provided.topic_count:
        raise InvalidInputError(
            "too_many_topics",
            f"topics={topic_count} exceeds the {provided.topic_count} labels, and {unlabelled_count} different "
            "documents are unlabelled, too few to discover the other topics. Omit topics.",
        )
    objective = select_objective(is_multilabel=provided.is_multilabel)
    if len(hashes) and not provided.is_multilabel:
        objective = SQUARED_HINGE if uses_hinge_loss else SHORT_TEXT_SOFTMAX
    learner = HeadLearner(examples.features, examples.labels, examples.groups, topic_count, objective)
    fitted, evaluation = learner.fit_head()
    head = LinearHead.create_zero(
        len(context.centre), len(corpus.vocabulary), topic_count, is_multilabel=fitted.is_multilabel
    )
    head = head.add_outputs(fitted, GATE_COUNT)
    head = _accept_examples(head, examples, head.compute_logits(examples.features))
    return ThetaEstimator(None, context, np.eye(topic_count, dtype=np.float32), head), evaluation


def _prefers_hinge_loss(corpus: TrainingCorpus, provided: ProvidedTopics) -> bool:
    """Return whether the texts are long and mostly have one label each. Their bigrams then help, under a hinge loss."""
    is_mostly_labelled = bool((np.diff(provided.labels.indptr) > 0).mean() >= 0.5) and not provided.is_multilabel
    return is_mostly_labelled and not corpus.tokens.has_short_texts and len(corpus.tokens.body.ids) <= MAX_HINGE_TOKENS


def _accept_examples(head: LinearHead, examples: Examples, logits: Array, first_topic: int = 0) -> LinearHead:
    sizes = np.bincount(logits[:, GATE_COUNT:].argmax(axis=1), minlength=head.topic_count)
    is_small = (sizes < MIN_TOPIC_SIZE) & (np.arange(len(sizes)) >= first_topic)
    is_document = np.arange(len(logits)) < len(examples.rows)
    gates = logits[:, :GATE_COUNT] > 0
    gates[:, Gate.ACCEPT] |= examples.needs_acceptance
    gates[:, Gate.ACCEPT] |= is_document & examples.labels[:, is_small[: examples.labels.shape[1]]].any(axis=1)
    return add_gates(head, examples.features, gates, logits[:, :GATE_COUNT])


class HeadUpdate:
    """The base corpus is gone, so synthetic texts stand for it, with the base model's scores as their targets."""

    def __init__(self, run: TrainingRun, provided: ProvidedTopics, base: ThetaEstimator, synthetic: Features) -> None:
        """`base` has the run's vocabulary, and a head."""
        assert base.head
        self._run, self._base, self._head, self._provided = run, base, base.head, provided
        self._examples = examples = collect_examples(run, provided, base.context, base.head.wording_hashes)
        self._features = examples.features.append(synthetic)
        self._logits = base.compute_logits(self._features.tfidf, self._features)
        counts, rows = run.corpus.counts[examples.rows], slice(len(examples.rows))
        self._logits[rows] = base.compute_logits(counts, examples.features.select(rows))  # LDA reads counts.
        self._scores = base.head.compute_scores(self._logits[:, GATE_COUNT:])
        self._new_count = provided.topic_count - base.merge_matrix.shape[1]

        labels, old_count = np.pad(examples.labels, ((0, len(synthetic.context)), (0, 0))), base.merge_matrix.shape[1]
        old_labels = split_merged_labels(labels[:, :old_count], self._scores, base.merge_matrix)
        self._labels = np.hstack([old_labels, labels[:, old_count:]])
        self._memberships = self._assign_new_topics(synthetic)

    def is_explained(self, cluster: Array) -> bool:
        """Return whether most of the distinct documents in `cluster` have a label or a new provided topic."""
        rows = self._run.corpus.distinct_rows[cluster]
        is_labelled = np.diff(self._provided.labels.indptr)[self._run.corpus.parents[rows]] > 0
        return bool((is_labelled | (self._memberships[rows].sum(axis=1) > 0.5)).mean() > 0.5)

    def fit_estimator(self, clusters: list[Array], *, evaluates: bool) -> tuple[ThetaEstimator, Evaluation | None]:
        """`clusters` has each discovered topic's documents, as indexes among the distinct documents."""
        examples, old_count, document_count = self._examples, self._head.topic_count, len(self._examples.rows)
        memberships = np.pad(self._memberships, ((0, 0), (0, len(clusters))))
        for topic, members in enumerate(clusters, self._new_count):
            memberships[self._run.corpus.distinct_rows[members]] = np.arange(memberships.shape[1]) == topic
        memberships = np.pad(memberships[examples.rows], ((0, len(self._scores) - document_count), (0, 0)))
        head, labels = (
            self._head.append_topics(memberships.shape[1]),
            np.pad(self._labels, ((0, 0), (0, len(clusters)))),
        )
        targets = np.hstack([self._scores * (1 - memberships.sum(axis=1, keepdims=True)).clip(min=0), memberships])
        is_labelled = labels.any(axis=1)
        targets[is_labelled] = labels[is_labelled]
        if not head.is_multilabel:
            targets /= targets.sum(axis=1, keepdims=True)
        logits = np.pad(self._logits, ((0, 0), (0, memberships.shape[1])))
        # Synthetic texts have no wording, so a head that read it would tell them apart by that.
        features = Features.build(self._features.context, self._features.tfidf, None, NO_HASHES)

        def fit_change(held_out: Array) -> LinearHead:
            weights = np.where(is_labelled, 1, PSEUDO_LABEL_WEIGHT)
            weights[held_out] = 0
            return fit_linear(
                features,
                targets,
                weights,
                select_objective(is_multilabel=head.is_multilabel)._replace(iterations=MAX_UPDATE_ITERATIONS),
                offsets=logits[:, GATE_COUNT:],
                first_trainable=0 if labels[:, :old_count].any() else old_count,
            )

        def predict(rows: Array) -> Array:
            change = fit_change(rows).compute_logits(features.select(rows))
            scores, matrix = head.compute_scores(logits[rows, GATE_COUNT:] + change), self._base.merge_matrix
            return np.hstack([scores[:, :old_count] @ matrix, scores[:, old_count:]])

        evaluation, document_labels = None, np.pad(examples.labels[:document_count], ((0, 0), (0, len(clusters))))
        if evaluates and self._provided.labels.nnz:
            rows, scores = cross_validate(document_labels, examples.groups, predict)
            evaluation = Evaluation.from_scores(document_labels[rows] > 0, scores, is_multilabel=head.is_multilabel)
        change, rows = fit_change(np.zeros(0, int)), np.arange(len(examples.labels))
        logits[:, GATE_COUNT:] += change.compute_logits(features)
        examples = examples._replace(labels=self._labels[rows])
        head = _accept_examples(head.add_outputs(change, GATE_COUNT), examples, logits[rows], old_count)
        merge_matrix = block_diag(self._base.merge_matrix, np.eye(memberships.shape[1], dtype=np.float32))
        return replace(self._base, merge_matrix=merge_matrix, head=head), evaluation

    def _assign_new_topics(self, synthetic: Features) -> Array:
        """Return each text's membership in the new provided topics, shape (corpus_size, new_count)."""
        run, corpus, old_count = self._run, self._run.corpus, self._head.topic_count
        memberships = np.zeros((len(corpus.stream), self._new_count), np.float32)
        if self._new_count:
            graph, vectors = run.neighbor_graph, self._base.context.project(corpus.tfidf, run.embeddings.sentences)
            graph = replace(graph, points=graph.points.new_tensor(vectors[corpus.distinct_rows]))
            rows = corpus.distinct_rows[graph.sample_rows.numpy(force=True)]
            old_anchors = self._scores[-len(synthetic.context) :].T ** 2 @ synthetic.context
            anchors = normalize_rows(np.vstack([old_anchors, self._labels[:, old_count:].T @ self._features.context]))
            labels = np.zeros((len(corpus.stream), len(anchors)), np.float32)
            labels[self._examples.rows] = self._labels[: len(self._examples.rows)]
            seeds = Seeds(anchors, np.zeros((1, len(anchors)), np.float32), labels[rows])
            memberships[rows] = propagate_labels(graph, seeds, balance=0)[:, old_count:]
        return memberships


def split_merged_labels(labels: Array, scores: Array, merge_matrix: Array) -> Array:
    """Return `labels` over the latent topics. A merged topic's goes to its latent topic with the highest score."""
    latent_labels = labels @ merge_matrix.T
    for members in map(np.flatnonzero, merge_matrix.T[merge_matrix.sum(axis=0) > 1]):
        latent_labels[:, members] *= np.arange(len(members)) == scores[:, members].argmax(axis=1, keepdims=True)
    return np.asarray(latent_labels, np.float32)


def vectorize_centroids(centroids: Array, word_count: int, hashes: Array) -> Features:
    return Features.build(centroids, csr_array((len(centroids), word_count), dtype=np.float32), None, hashes)
