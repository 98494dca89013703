"""The stages of an update, in order. They freeze the base model, and extend it with new words and topics."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.linalg import block_diag

from topicd.models.adaptation.alignment import VocabularyAlignment
from topicd.models.adaptation.extension import ExtensionInputs, extend_context, sample_synthetic_documents
from topicd.models.adaptation.new_topics import NewTopicDetector
from topicd.models.adaptation.token_windows import select_token_windows
from topicd.models.arrays import Array, normalize_rows, top_k_indices
from topicd.models.fitted.inference import ThetaEstimator
from topicd.models.fitted.model import TopicModel
from topicd.models.hyperparameters import TOP_WORDS
from topicd.models.labels.derivation import drop_phrases, is_label_stale
from topicd.models.options import MAX_TOPICS
from topicd.models.progress import ProgressCallback
from topicd.models.results import Inference, Topic, build_weighted_words
from topicd.models.supervision.evaluation import Evaluation
from topicd.models.supervision.features import Features
from topicd.models.text.hashed_wording import NO_HASHES
from topicd.models.text.vocabulary import Vocabulary
from topicd.models.topic2vec.fit import count_topic_words, fit_topic2vec, sample_token_topics
from topicd.models.topics.diagnostics import require_finite
from topicd.models.topics.overlap import select_non_overlapping
from topicd.models.topics.ranking import RANKED_WORDS, DocumentFrequencies, Ranking, rank_terms
from topicd.models.topics.summary import describe_topics
from topicd.models.topics.terms import CandidateTerms
from topicd.models.training.methods import METHODS, TrainingMethod
from topicd.models.training.run import TrainingRun
from topicd.models.training.supervised import HeadUpdate, vectorize_centroids

UPDATE_STEPS = 400  # the default of `steps`, which limits the L-BFGS iterations for new topics
BETA_SMOOTHING = 0.1
HYSTERESIS = 2.0  # A term replaces one of the base model's top words if its pooled weight is this many times as large.
_INHERITED_FIELDS = (
    "key",
    "merged_keys",
    "label",
    "description",
    "generated",
    "llm",
    "phrases",
    "edited",
    "hidden",
    "parent",
    "label_values",
)


class ModelUpdate:
    def __init__(self, base: TopicModel, run: TrainingRun, is_learned: Array | None) -> None:
        """`is_learned` marks the documents that the counts of `base` already include."""
        self._base, self._run, self._corpus = base, run, run.corpus
        is_new = np.ones(run.corpus.parents[-1] + 1, bool) if is_learned is None else ~is_learned
        self._is_new_text = is_new[run.corpus.parents]
        self.pooled_document_count = base.training_document_count + int(np.count_nonzero(is_new))
        self.alignment = VocabularyAlignment.build(base.vocabulary, run.corpus, keep_phrases=run.options.phrases)
        self._synthetic = sample_synthetic_documents(base, run.options.seed)
        # An update freezes the IDF, after which it no longer gives the share of documents that contain a word.
        shares = np.exp(1 - base.vocabulary.idf) if base.document_fractions is None else base.document_fractions
        self._base_shares = self.alignment.remap_rows(shares)

    def find_new_clusters(self) -> list[Array]:
        """Return each discovered topic's documents, as indexes among the distinct documents."""
        base, run, corpus = self._base, self._run, self._corpus
        bags = self.alignment.to_base_bags(corpus.bags)
        base_scores = base.inference.infer_latent(bags, corpus.tokens, run.embeddings.sentences)
        novelty = base.novelty.rank_segments(base.novelty.compute_distances(base_scores, bags.oov_rates))
        base_scores = base_scores._replace(novelty=np.where(bags.stream.lengths > 0, novelty, 1))
        detector = NewTopicDetector(base, base_scores, self._base_shares, corpus, run.neighbor_graph)
        if run.options.topics != "auto":
            clusters = self._drop_explained(detector.select_best_clusters(run.options.topics - len(base.topics)))
            return clusters[: run.options.topics - self._known_topic_count]
        base_mean = self.alignment.remap_rows(self._synthetic.tfidf.mean(axis=0)) @ run.context.table
        word_offsets = normalize_rows(corpus.tfidf[corpus.distinct_rows] @ run.context.table - base_mean)
        offsets = np.hstack([base_scores.vectors[corpus.distinct_rows], word_offsets], dtype=np.float32)
        return self._drop_explained(detector.find_new_clusters(offsets))[: MAX_TOPICS - self._known_topic_count]

    def _drop_explained(self, clusters: list[Array]) -> list[Array]:
        return [cluster for cluster in clusters if not (self._run.provided and self._head_update.is_explained(cluster))]

    @property
    def _known_topic_count(self) -> int:
        return self._run.provided.topic_count if self._run.provided else len(self._base.topics)

    @cached_property
    def _head_update(self) -> HeadUpdate:
        assert self._run.provided
        base, alignment = self._base, self.alignment
        estimator = self._extend_method(METHODS[base.manifest.options.method], [])
        if head := base.inference.head:
            estimator = replace(estimator, head=replace(head, word_weights=alignment.remap_rows(head.word_weights)))
        hashes = head.wording_hashes if head else NO_HASHES
        synthetic = Features.build(
            self._synthetic.contexts, self._synthetic.tfidf @ alignment.word_matrix.T, None, hashes
        )
        centroids = vectorize_centroids(base.novelty.centroids, len(alignment.vocabulary), hashes)
        return HeadUpdate(self._run, self._run.provided, estimator.ensure_head(), synthetic.append(centroids))

    def extend_estimator(
        self, method: TrainingMethod, clusters: list[Array]
    ) -> tuple[ThetaEstimator, Evaluation | None]:
        """The head learns the new topics of a supervised or refitted model, and the method those of any other."""
        if not self._run.provided:
            return self._extend_method(method, clusters), None
        # The corpus may include documents whose labels the base model has learned, so they cannot evaluate it.
        has_learned_labels = "evaluation" in self._base.manifest.metrics or bool(
            self._base.inference.method and self._base.inference.head
        )
        return self._head_update.fit_estimator(clusters, evaluates=not has_learned_labels)

    def _extend_method(self, method: TrainingMethod, clusters: list[Array]) -> ThetaEstimator:
        base, run, corpus, alignment = self._base.inference, self._run, self._corpus, self.alignment
        identity = np.eye(len(clusters), dtype=np.float32)
        memberships = np.zeros((len(corpus.distinct_rows), len(clusters)), dtype=np.float32)
        for topic, members in enumerate(clusters):
            memberships[members] = identity[topic]
        context = extend_context(base.context, run.context, alignment, corpus)
        vectors = context.project(corpus.tfidf, run.embeddings.sentences)[corpus.distinct_rows]
        token_count, max_steps = float(self._base.topic_token_counts.sum()), run.hyperparameters.steps
        inputs = ExtensionInputs(alignment, corpus, vectors, memberships, self._synthetic, token_count, max_steps)
        return ThetaEstimator(
            base.method and method.extend(base.method, inputs), context, block_diag(base.merge_matrix, identity)
        )

    def update_ranking(self, scores: Inference) -> tuple[Ranking, list[Topic]]:
        """Return the pooled ranking and the topics. Base topics retain their keys and users' edits."""
        base, corpus, vocabulary = self._base, self._corpus, self.alignment.vocabulary
        terms = CandidateTerms.from_corpus(corpus, scores.vectors, self._run.embeddings.words)
        theta, base_count = scores.theta[corpus.distinct_rows], len(base.topics)
        new = self._rank_new_corpus(terms, theta)
        topics = describe_topics(new, terms, scores.theta[corpus.stream.lengths > 0], None)

        base_ids = self.alignment.term_ids[base.ranking.words]
        inherited = Ranking(base_ids, base.ranking.weights).filter((base_ids >= 0) & (base.ranking.weights > 0))
        new_tokens = np.bincount(theta.argmax(axis=1), corpus.distinct_stream.lengths, len(topics))[:base_count]
        new_shares = [*(new_tokens / (new_tokens + base.topic_token_counts + 1)), *[1.0] * (len(topics) - base_count)]
        ranking = _pool_rankings(inherited, new._replace(words=terms.term_ids[new.words]), new_shares, vocabulary)
        for topic, share in enumerate(new_shares):
            ids, weights = ranking.get_top(topic)
            coherence = terms.occurrences.compute_coherence(np.flatnonzero(np.isin(terms.term_ids, ids)))
            changes = {"words": build_weighted_words(vocabulary.terms, ids, weights), "coherence": coherence}
            if topic < base_count:
                changes |= {name: getattr(base.topics[topic], name) for name in _INHERITED_FIELDS}
                changes["coherence"] = float(share * coherence + (1 - share) * base.topics[topic].coherence)
            topics[topic] = topics[topic].model_copy(update=changes)
        if self._run.provided:
            topics = self._run.provided.apply_texts(topics, base_count)
        return ranking, self._update_labels(topics, scores.theta)

    def _update_labels(self, topics: list[Topic], theta: Array) -> list[Topic]:
        """Return `topics`, with new labels for the new ones and for those whose automatic label is stale."""
        base, vocabulary = self._base, self.alignment.vocabulary
        removed_words = set(base.vocabulary.words).difference(vocabulary.words)
        stale_ids = [
            old.id for old in base.topics if is_label_stale(old, topics[old.id].words, removed_words, vocabulary)
        ]
        topics[: len(base.topics)] = (drop_phrases(topics[old.id], removed_words, vocabulary) for old in base.topics)
        return self._run.label_topics(topics, theta, [*stale_ids, *range(len(base.topics), len(topics))])

    def _rank_new_corpus(self, terms: CandidateTerms, theta: Array) -> Ranking:
        base_count, selection = len(self._base.topics), self._run.hyperparameters.term_selection
        ranking = rank_terms(terms, theta, selection)
        if theta.shape[1] > base_count:
            # A new topic may be all of the new corpus, so it is contrasted with the base model's documents too.
            background = self._estimate_base_frequencies(terms, theta.argmax(axis=1) < base_count)
            contrasted = rank_terms(terms, theta, selection, background)
            ranking.words[base_count:], ranking.weights[base_count:] = (array[base_count:] for array in contrasted)
        return ranking

    def _estimate_base_frequencies(self, terms: CandidateTerms, in_base_topic: Array) -> DocumentFrequencies:
        """A term that the base model lacks is assumed to be as frequent as in the base topics' new documents."""
        shares = terms.occurrences.term_documents @ in_base_topic.astype(np.float64) / max(in_base_topic.sum(), 1)
        known_ids = np.flatnonzero(~self.alignment.is_new_word[: terms.word_count])
        shares[known_ids] = self._base_shares[known_ids]
        base_phrases, document_count = set(self._base.vocabulary.phrases), self._base.training_document_count
        for term, word_ids in enumerate(self._corpus.phrases.word_ids, terms.word_count):
            if terms.names[term] in base_phrases:
                shares[term] = self._base_shares[list(word_ids)].min()  # an upper bound
        return DocumentFrequencies(shares[None] * document_count, np.array([[document_count]]))

    def extend_vectors(self, theta: Array, progress: ProgressCallback) -> tuple[Array, Array]:
        """Return both corpora's word counts, and the vectors, of which only new terms' and topics' are trained."""
        base, run, corpus, alignment = self._base, self._run, self._corpus, self.alignment
        topic_count, term_count = theta.shape[1], len(alignment.vocabulary.terms)
        base_counts = np.pad(alignment.remap_rows(base.word_counts.T), ((0, 0), (0, topic_count - len(base.topics))))
        token_topics = sample_token_topics(corpus, theta, run.device, base_counts)
        rows = np.append(alignment.term_ids, term_count + np.arange(len(base.topics)))
        frozen = rows[rows >= 0], _resize_vectors(base.vectors, run.hyperparameters.vector_size)[rows >= 0]
        # Only skip-gram stores its input vectors, so it also extends a space that CBOW trained.
        hyperparameters = replace(run.hyperparameters, vectors="skipgram")
        stream, topic_ids = corpus.phrases.insert_into(corpus.distinct_stream, token_topics, len(corpus.vocabulary))
        is_new_term = np.isin(np.arange(term_count), alignment.term_ids, invert=True)
        mask = select_token_windows(
            stream.ids, topic_ids, is_new_term, len(base.topics), hyperparameters, run.options.seed
        )
        tokens = stream.filter_tokens(mask), topic_ids[mask]
        vectors = fit_topic2vec(*tokens, term_count, topic_count, hyperparameters, run.device, progress, frozen)
        require_finite(vectors, theta)
        return base_counts.T + self._count_new_tokens(token_topics, topic_count), vectors

    def _count_new_tokens(self, token_topics: Array, topic_count: int) -> Array:
        """Return shape (topic_count, word_count). A learned document counts only for new words and new topics."""
        corpus, stream = self._corpus, self._corpus.distinct_stream
        is_new = self._is_new_text[corpus.distinct_rows].repeat(stream.lengths)
        is_new |= self.alignment.is_new_word[stream.ids] | (token_topics >= len(self._base.topics))
        return count_topic_words(corpus, np.where(is_new, token_topics, topic_count), topic_count + 1)[:-1]

    def extend_beta(self, word_counts: Array) -> Array | None:
        """Return β, shape (topic_count, core_size). A new topic's row is its words' log-ratio to the background."""
        base, core_size = self._base, self.alignment.vocabulary.core_size
        if base.beta is None:
            return None
        base_beta = np.pad(base.beta.T, ((0, len(base.vocabulary) - base.vocabulary.core_size), (0, 0)))
        totals, new_counts = word_counts[:, :core_size].sum(axis=0) + 1, word_counts[len(base.topics) :, :core_size]
        ratios = new_counts / (new_counts.sum(axis=1, keepdims=True) + 1) / (totals / totals.sum())
        new_beta = np.log((1 - BETA_SMOOTHING) * ratios + BETA_SMOOTHING)
        return np.vstack([self.alignment.remap_rows(base_beta)[:core_size].T, new_beta]).astype(np.float32)

    def pool_fractions(self) -> Array:
        """Return the fraction of both corpora's documents that contain each word."""
        base_count, corpus = self._base.training_document_count, self._corpus
        occurrences = corpus.counts.sign()
        counts = self._base_shares * base_count + occurrences[self._is_new_text].sum(axis=0)
        counts = np.where(self.alignment.is_new_word, occurrences.sum(axis=0), counts)
        fractions: Array = (counts / (base_count + np.count_nonzero(self._is_new_text))).clip(max=1).astype(np.float32)
        return fractions


def _resize_vectors(vectors: Array, size: int) -> Array:
    """Return `vectors` with `size` columns: padded with zeros, or projected on their leading singular vectors."""
    if size >= vectors.shape[1]:
        return np.pad(vectors, ((0, 0), (0, size - vectors.shape[1])))
    projected: Array = vectors @ np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -size:]
    return projected


def _pool_rankings(base: Ranking, new: Ranking, new_shares: Sequence[float], vocabulary: Vocabulary) -> Ranking:
    """Return the mean of two rankings over `vocabulary`, weighted by the new corpus's share of each topic's tokens.

    Only a term of positive weight in either ranking is ranked, so each is distinctive in real documents of its topic.
    """
    shape = len(new.words), min(RANKED_WORDS, len(vocabulary.terms))
    pooled = Ranking(np.zeros(shape, np.int32), np.zeros(shape, np.float32))
    for topic, new_share in enumerate(new_shares):
        weights, priorities = np.zeros((2, len(vocabulary.terms)))
        sources = [(new, new_share, 1.0), (base, 1 - new_share, HYSTERESIS)][: 1 + (topic < len(base.words))]
        for ranking, share, priority in sources:
            ids, source_weights = ranking.get_top(topic, RANKED_WORDS)
            # The tiny slope keeps the order of terms with equal weights.
            weights[ids] += share * source_weights * (1 - 1e-9 * np.arange(len(ids)))
            priorities[ids[:TOP_WORDS]] = priority
        scores = weights * priorities
        candidates = top_k_indices(scores, 2 * TOP_WORDS)
        candidates = candidates[scores[candidates] > 0]
        indexes = select_non_overlapping((vocabulary.terms[term] for term in candidates), vocabulary.languages)
        top = candidates[list(islice(indexes, TOP_WORDS))]
        ranked = top[np.argsort(-weights[top], kind="stable")]
        if len(top) == TOP_WORDS:
            others = top_k_indices(weights, shape[1])
            ranked = np.append(ranked, others[~np.isin(others, top)])[: shape[1]]
        pooled.words[topic, : len(ranked)] = ranked
        pooled.weights[topic, : len(ranked)] = np.minimum.accumulate(weights[ranked])
    return pooled
