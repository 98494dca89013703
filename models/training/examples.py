"""The examples of a supervised run: its different documents with their labels, and its codebook's texts."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from topicd.models.arrays import Array, normalize_rows, top_k_indices
from topicd.models.context.projection import ContextProjection
from topicd.models.document import Document
from topicd.models.supervision.features import Features
from topicd.models.supervision.provided_topics import ProvidedTopics, build_indicators
from topicd.models.text.corpus import hash_bags
from topicd.models.text.non_answers import mark_non_answers
from topicd.models.text.tokenized_corpus import drop_separators
from topicd.models.training.run import TrainingRun

MAX_TARGET_CELLS = 20_000_000  # documents × topics, which bounds the memory of a fit
MAX_UNLABELLED_DOCUMENTS = 30_000
EXPANSION_WORDS, EXPANSION_SHARPNESS, CENTERING_WORDS = 10, 10, 200


class Examples(NamedTuple):
    rows: Array
    """The documents, as rows of the corpus, in random order."""
    features: Features
    """Of the documents, and then of the codebook's texts."""
    labels: Array
    """The fraction of each text's labelled copies that have each provided topic."""
    groups: Array
    """Equal for near-duplicate documents."""
    needs_acceptance: Array
    """Whether each text has a label, but no topic under the rules of tagging."""


def collect_examples(run: TrainingRun, provided: ProvidedTopics, context: ContextProjection, hashes: Array) -> Examples:
    corpus, tokens, sentences = run.corpus, run.corpus.tokens, run.embeddings.sentences
    _, rows, copies = np.unique(hash_bags(tokens.body, 1), return_index=True, return_inverse=True)
    labels = provided.labels[corpus.parents]
    copy_matrix = csr_array((np.ones(len(copies), np.float32), (copies, np.arange(len(copies)))))
    counts, totals = copy_matrix @ labels, copy_matrix @ (np.diff(labels.indptr) > 0).astype(np.float32)

    texts, text_topics = provided.list_codebook_texts()
    text_labels = build_indicators([[topic] for topic in text_topics], provided.topic_count).toarray()
    is_text_non_answer = np.zeros(0, bool)
    if texts:
        is_text_non_answer = mark_non_answers(corpus.vocabulary.preprocessor.tokenize(texts), corpus.vocabulary)
    is_non_answer = mark_non_answers(tokens, corpus.vocabulary)[rows]
    has_words = drop_separators(tokens.body).lengths[rows] + corpus.tfidf[rows].sum(axis=1) > 0
    is_unreadable = (corpus.stream.lengths[rows] == 0) & (sentences is None)
    is_usable = (totals > 0) | np.where(is_non_answer, is_text_non_answer.any(), ~is_unreadable)
    selected = _sample_documents(counts, has_words & is_usable, run.options.seed)

    rows, document_labels = rows[selected], counts[selected].toarray() / totals[selected, None].clip(min=1)
    features = Features.build(context.project(corpus.tfidf, sentences), corpus.tfidf, tokens, hashes).select(rows)
    if texts:
        text_features = _vectorize_texts(run, texts, context, hashes)
        if is_text_non_answer.any():  # An entry such as "Don't know" takes the non-answers.
            indexes = np.flatnonzero(is_non_answer[selected] & (totals[selected] == 0))
            cosines = features.context[indexes] @ text_features.context[is_text_non_answer].T
            document_labels[indexes] = text_labels[is_text_non_answer][cosines.argmax(axis=1)]
        features = features.append(text_features)
    needs_acceptance = np.append((is_non_answer | is_unreadable)[selected], is_text_non_answer)
    groups = np.unique(hash_bags(tokens.body, 2)[rows], return_inverse=True)[1]
    groups[(totals[selected] == 0) & document_labels.any(axis=1)] = -1  # These labels are not the user's.
    return Examples(rows, features, np.vstack([document_labels, text_labels]), groups, needs_acceptance)


def _sample_documents(labels: csr_array, is_usable: Array, seed: int) -> Array:
    """Return indexes in random order. If the labelled ones are sampled, those of a rare label are kept."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(is_usable))
    is_labelled, limit = np.diff(labels.indptr)[order] > 0, MAX_TARGET_CELLS // labels.shape[1]
    labelled = order[is_labelled]
    if len(labelled) > limit:
        rarities = labels[labelled].sign() @ (1 / labels.sign().sum(axis=0).clip(min=1))
        labelled = labelled[np.sort(top_k_indices(rarities * np.random.default_rng(seed).random(len(labelled)), limit))]
    return np.append(labelled, order[~is_labelled][: min(limit, MAX_UNLABELLED_DOCUMENTS)])


def _vectorize_texts(run: TrainingRun, texts: list[Document], context: ContextProjection, hashes: Array) -> Features:
    assert run.embedder
    vocabulary, words = run.corpus.vocabulary, run.embeddings.words
    tokens, sentences = vocabulary.preprocessor.tokenize(texts), run.embedder.embed(texts)
    tfidf = vocabulary.vectorize_tokens(tokens).tfidf
    if words is not None:  # Static context reads only known words, so those nearest to each text are added to it.
        core_words = vocabulary.words[: vocabulary.core_size]
        centre = run.embedder.encoder.encode(core_words[:: len(core_words) // CENTERING_WORDS + 1]).mean(axis=0)
        cosines = normalize_rows(sentences - centre) @ words[: len(core_words)].T
        ids = top_k_indices(cosines, EXPANSION_WORDS)
        weights = normalize_rows(softmax(EXPANSION_SHARPNESS * np.take_along_axis(cosines, ids, axis=1), axis=1))
        tfidf = tfidf + csr_array((weights.ravel(), ids.ravel(), np.arange(len(ids) + 1) * ids.shape[1]), tfidf.shape)
        tfidf = csr_array(tfidf.multiply(tfidf.power(2).sum(axis=1)[:, None] ** -0.5), dtype=np.float32)
    return Features.build(context.project(tfidf, sentences), tfidf, tokens, hashes)
