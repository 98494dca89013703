"""Topic model metrics, computed from top words and θ only, independently of topicd's own implementation."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.support.corpora import BenchmarkCorpus, Record
from topicd.models.arrays import Array

TopWords = Sequence[Sequence[str]]


class WordIndex:
    """A binary word-document matrix, built from each record's `tokens` or else from its text."""

    def __init__(self, records: list[Record]) -> None:
        vectorizer = CountVectorizer(analyzer=self._extract_words, binary=True, dtype=np.float32)
        self._occurrences = vectorizer.fit_transform(records).T.tocsr()
        self._word_indices, self._records = vectorizer.vocabulary_, records

    @staticmethod
    def _extract_words(record: Record) -> list[str]:
        return record["tokens"] if "tokens" in record else re.findall(r"[^\W_]+", record["text"].lower())

    def get_occurrences(self, terms: Sequence[str]) -> Array:
        """Return 1 where a document contains a word or phrase and 0 elsewhere, shape (term_count, document_count)."""
        return np.array([self._get_term_occurrences(term) for term in terms]).reshape(len(terms), len(self._records))

    def _get_term_occurrences(self, term: str) -> Array:
        words = term.split()
        if not all(word in self._word_indices for word in words):
            return np.zeros(len(self._records), dtype=np.float32)
        occurrences = self._occurrences[[self._word_indices[word] for word in words]].toarray().min(axis=0)
        for index in np.flatnonzero(occurrences) if len(words) > 1 else ():
            occurrences[index] = f" {term} " in f" {' '.join(self._extract_words(self._records[index]))} "
        return occurrences

    def compute_median_document_frequency(self, topics: TopWords) -> float:
        return float(np.median([self.get_occurrences(words).sum(axis=1) for words in topics]))

    def compute_npmi(self, topics: TopWords) -> float:
        """Return the mean NPMI of each topic's word pairs. A pair that never co-occurs counts as 0."""
        values = []
        for words in topics:
            occurrences = self.get_occurrences(words)
            probabilities = occurrences @ occurrences.T / occurrences.shape[1]
            for a, b in combinations(range(len(words)), 2):
                joint = float(probabilities[a, b])
                independent = probabilities[a, a] * probabilities[b, b]
                values.append(np.log(independent) / np.log(joint) - 1 if 0 < joint < 1 else 0)
        return float(np.mean(values))

    def compute_support(self, topics: TopWords, assignments: Array) -> float:
        """Return the mean fraction of its dominant topic's top words that a document contains."""
        total = sum(
            self.get_occurrences(words)[:, assignments == topic].sum() / max(len(words), 1)
            for topic, words in enumerate(topics)
        )
        return float(total / len(assignments))


@cache
def build_word_indexes(corpus: BenchmarkCorpus) -> tuple[WordIndex, WordIndex]:
    return WordIndex(corpus.train), WordIndex(corpus.test)


def compute_diversity(topics: TopWords) -> float:
    return len({word for words in topics for word in words}) / sum(map(len, topics))


def compute_scores(
    corpus: BenchmarkCorpus, topics: TopWords, train_theta: Array | None, test_theta: Array
) -> dict[str, float]:
    """Return the metrics by name. Accuracy, the slowest to compute, is omitted if `train_theta` is None."""
    train, test = build_word_indexes(corpus)
    assignments = test_theta.argmax(axis=1)
    scores = {
        "npmi_train": train.compute_npmi(topics),
        "diversity": compute_diversity(topics),
        "quality": test.compute_npmi(topics) * compute_diversity(topics),
        "support": test.compute_support(topics, assignments),
    }
    if "label" in corpus.test[0]:
        train_labels, test_labels = ([record["label"] for record in split] for split in (corpus.train, corpus.test))
        scores["nmi"] = normalized_mutual_info_score(test_labels, assignments)
        if train_theta is not None:
            forest = RandomForestClassifier(100, random_state=42, n_jobs=-1).fit(train_theta, train_labels)
            scores["accuracy"] = forest.score(test_theta, test_labels)
    return scores


def compute_stability(runs: Sequence[TopWords]) -> float:
    """Return the mean fraction of top words that one-to-one matched topics share, over all pairs of runs."""
    overlaps = []
    for first, second in combinations(runs, 2):
        overlap_matrix = np.array([[len(set(a) & set(b)) / max(len(a), 1) for b in second] for a in first])
        overlaps.append(overlap_matrix[linear_sum_assignment(overlap_matrix, maximize=True)].mean())
    return float(np.mean(overlaps))
