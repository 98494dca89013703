"""An embedding of each word of the vocabulary, for static context on long texts."""

from collections.abc import Sequence

import numpy as np

from topicd.models.arrays import Array, center_rows, normalize_rows
from topicd.models.encoders.base import Encoder
from topicd.models.progress import ProgressCallback
from topicd.models.text.corpus import TrainingCorpus

ALIGNMENT_WORDS = 700
COOCCURRENCE_WEIGHT = 0.5


def embed_words(corpus: TrainingCorpus, encoder: Encoder, progress: ProgressCallback, *, is_exact: bool) -> Array:
    """Return centered embeddings. A word outside the core gets the mean of the documents that contain it.

    If `is_exact`, a core word has the encoder's output. Otherwise every word moves toward its documents' mean.
    """
    core_words = corpus.vocabulary.words[: corpus.vocabulary.core_size]
    if is_exact:
        core = center_rows(encoder.encode(core_words, progress))
    else:
        core = _estimate_embeddings(core_words, encoder, progress)
    words = _average_documents(corpus, core)
    words[: len(core)] = core
    return words if is_exact else normalize_rows(words + COOCCURRENCE_WEIGHT * _average_documents(corpus, words))


def _estimate_embeddings(words: Sequence[str], encoder: Encoder, progress: ProgressCallback) -> Array:
    """A word of one token gets its input embedding, rotated into the output space. That clusters at least as well."""
    single_tokens = set(encoder.list_words())
    is_single = np.array([word in single_tokens for word in words])
    anchors = np.flatnonzero(is_single)[:: max(1, is_single.sum() // ALIGNMENT_WORDS)]
    encoded = np.union1d(anchors, np.flatnonzero(~is_single))
    outputs = center_rows(encoder.encode([words[index] for index in encoded.tolist()], progress))
    embeddings = np.empty((len(words), outputs.shape[1]), np.float32)
    embeddings[encoded] = outputs
    if len(encoded) < len(words):
        inputs = center_rows(encoder.look_up_words(words))
        left, _, right = np.linalg.svd(inputs[anchors].T @ embeddings[anchors], full_matrices=False)  # Procrustes
        embeddings[is_single] = inputs[is_single] @ (left @ right)
    return embeddings


def _average_documents(corpus: TrainingCorpus, embeddings: Array) -> Array:
    """Return each word's mean over its documents, which are embedded by the first len(embeddings) words."""
    documents = normalize_rows(corpus.tfidf[:, : len(embeddings)] @ embeddings)
    return normalize_rows(corpus.tfidf.T @ (documents - documents.mean(axis=0)))
