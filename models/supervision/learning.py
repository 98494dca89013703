"""A new head from labelled texts, codebook texts and unlabelled texts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import log_softmax

from topicd.models.arrays import Array, normalize_rows
from topicd.models.clustering.partition import MAX_GRAPH_DOCUMENTS, NeighborGraph
from topicd.models.device import select_device
from topicd.models.supervision.evaluation import Evaluation, cross_validate
from topicd.models.supervision.features import Features
from topicd.models.supervision.head import LinearHead
from topicd.models.supervision.objectives import SOFTMAX, SQUARED_HINGE, Objective
from topicd.models.supervision.propagation import Seeds, discover_clusters, propagate_labels
from topicd.models.supervision.regression import fit_linear
from topicd.models.text.csr import compute_row_norms, replace_data, scale_rows

MAX_LABELLED_GRAPH_TEXTS = 6000
PSEUDO_LABEL_WEIGHT = 0.3
SEED_ITERATIONS = 8
TEMPERATURES, MIN_CALIBRATION_TEXTS = (0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.5), 100


@dataclass(frozen=True)
class HeadLearner:
    features: Features
    """Of different documents in random order, and then of the codebook's texts."""
    labels: Array
    """The fraction of each text's copies that have each provided topic, shape (text_count, provided_count)."""
    groups: Array
    """Equal for near-duplicate documents, and -1 if the label is not the user's, shape (document_count,)."""
    topic_count: int
    objective: Objective

    def fit_head(self) -> tuple[LinearHead, Evaluation | None]:
        """Return a head without gates, and its evaluation if documents have labels."""
        targets, weights = self._labels.copy(), self._is_labelled.astype(np.float32)
        has_examples = self._labels[: len(self.groups)][self.groups >= 0].any(axis=0)
        is_sparse = self._is_labelled[: len(self.groups)].mean() < 0.5 and not self.objective.is_multilabel
        if (is_sparse or not has_examples.all()) and not self._is_labelled.all():
            memberships = self._propagate(self._labels)
            # With plenty of labels, unlabelled texts add nothing to the topics that have some.
            is_used = ~self._is_labelled[self._graph_rows] & (is_sparse | ~has_examples[memberships.argmax(axis=1)])
            rows = self._graph_rows[is_used]
            targets[rows], weights[rows] = memberships[is_used], PSEUDO_LABEL_WEIGHT
        head = self._fit(targets, weights)
        if not has_examples.any():
            return head, None
        if is_sparse:
            return head, self._evaluate_propagation()

        def predict(rows: Array) -> Array:
            fold_weights = np.where(np.isin(np.arange(len(weights)), rows), 0, weights)
            return self._fit(targets, fold_weights).compute_logits(self.features.select(rows))

        rows, logits = cross_validate(self._labels[: len(self.groups)], self.groups, predict)
        evaluation = Evaluation.from_scores(
            targets[rows] > 0, head.compute_scores(logits), is_multilabel=self.objective.is_multilabel
        )
        if not self.objective.is_multilabel and len(rows) >= MIN_CALIBRATION_TEXTS:
            temperature = max(TEMPERATURES, key=lambda t: (log_softmax(logits / t, axis=1) * targets[rows]).sum())
            head = head.scale_outputs(1 / temperature)
        return head, evaluation

    def _fit(self, targets: Array, weights: Array) -> LinearHead:
        rows = np.flatnonzero(weights)
        head = fit_linear(self.features.select(rows), targets[rows], weights[rows], self.objective)
        return head.scale_outputs(self.objective.logit_scale)

    def _evaluate_propagation(self) -> Evaluation:
        """The head imitates the propagated labels, so those are scored, which saves a head for each fold."""

        def predict(nodes: Array) -> Array:
            labels = self._labels.copy()
            labels[: len(self.groups)][np.isin(self.groups, groups[nodes])] = 0
            return self._propagate(labels)[nodes]

        labels, groups = self._labels[self._graph_rows], self.groups[self._graph_rows]
        nodes, scores = cross_validate(labels, groups, predict)
        return Evaluation.from_scores(labels[nodes] > 0, scores, is_multilabel=False)

    def _propagate(self, labels: Array) -> Array:
        examples = labels + self._discovered_examples
        rows = np.flatnonzero(examples.any(axis=1))
        features, targets = self.features.select(rows), examples[rows] / examples[rows].sum(axis=1, keepdims=True)
        logits = np.zeros((len(self._graph_rows), self.topic_count), np.float32)
        if len(rows):
            head = fit_linear(features, targets, np.ones(len(rows)), SOFTMAX._replace(iterations=SEED_ITERATIONS))
            logits = head.compute_logits(self._graph_features)
        anchors = normalize_rows(targets.T @ features.context)
        return propagate_labels(self._graph, Seeds(anchors, logits, labels[self._graph_rows]))

    @cached_property
    def _labels(self) -> Array:
        return np.pad(self.labels, ((0, 0), (0, self.topic_count - self.labels.shape[1])))

    @cached_property
    def _is_labelled(self) -> Array:
        return np.asarray(self.labels.any(axis=1))

    @cached_property
    def _discovered_examples(self) -> Array:
        """The most central texts of each discovered topic, as many as a provided topic has, marked like labels."""
        examples, provided_count = np.zeros_like(self._labels), self.labels.shape[1]
        if count := self.topic_count - provided_count:
            anchors = normalize_rows(self.labels.T @ self.features.context)
            clusters = discover_clusters(self._graph, anchors, self.labels[self._graph_rows], count)
            size = int(np.ceil(np.median(self.labels.sum(axis=0))))
            for cluster in range(count):
                points = self.features.context[rows := self._graph_rows[clusters == cluster]]
                examples[rows[np.argsort(-points @ points.sum(axis=0))[:size]], provided_count + cluster] = 1
        return examples

    @cached_property
    def _graph_rows(self) -> Array:
        is_labelled = self._is_labelled[: len(self.groups)]
        labelled = np.flatnonzero(is_labelled)[:MAX_LABELLED_GRAPH_TEXTS]
        return np.append(labelled, np.flatnonzero(~is_labelled))[:MAX_GRAPH_DOCUMENTS]

    @cached_property
    def _graph_features(self) -> Features:
        return self.features.select(self._graph_rows)

    @cached_property
    def _graph(self) -> NeighborGraph:
        features = self._graph_features
        uses_wording = len(features.wording_hashes) and self.objective is not SQUARED_HINGE  # which is for long texts
        lexical = _weight_by_idf(features.wording) if uses_wording else features.tfidf
        return NeighborGraph.from_points(torch.from_numpy(features.context).to(select_device()), lambda _: lexical)


def _weight_by_idf(rows: csr_array) -> csr_array:
    idf = 1 + np.log((1 + rows.shape[0]) / (1 + np.bincount(rows.indices)), dtype=np.float32)
    rows = replace_data(rows, idf[rows.indices])
    return scale_rows(rows, 1 / compute_row_norms(rows))
