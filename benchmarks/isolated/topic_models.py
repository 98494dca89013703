"""BERTopic and turftopic's KeyNMF. A `fit_*` function returns the top words, and θ for each of `inference_sets`."""

import time
from typing import Any, TypedDict

import numpy as np
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.isolated.common import MIN_DF, VECTORIZER_OPTIONS, normalize_rows, select_top_words

FitResult = tuple[list[list[str]], list[list[list[float]]]]


class EncodedTexts(TypedDict):
    texts: list[str]
    vectors_path: str
    """An npz file whose array `vectors` has one row for each text."""


def _load_vectors(encoded: EncodedTexts) -> np.ndarray:
    return np.load(encoded["vectors_path"])["vectors"]


def _create_bertopic(encoder_name: str, topic_count: int | None, seed: int | None) -> Any:
    """With `topic_count`, k-means replaces HDBSCAN, which selects its own count and leaves outliers."""
    from bertopic import BERTopic
    from sklearn.cluster import KMeans
    from umap import UMAP

    return BERTopic(
        embedding_model=SentenceTransformer(encoder_name),
        umap_model=UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=seed),
        hdbscan_model=KMeans(topic_count, random_state=seed) if topic_count else None,
        vectorizer_model=CountVectorizer(**VECTORIZER_OPTIONS),
    )


def time_bertopic(encoder_name: str, texts: list[str], topic_count: int) -> float:
    """Return the seconds that `fit` takes, excluding imports and encoder loading. Unseeded, UMAP uses every core."""
    model = _create_bertopic(encoder_name, topic_count, seed=None)
    start = time.perf_counter()
    model.fit(texts)
    return time.perf_counter() - start


def fit_bertopic(
    encoder_name: str, train: EncodedTexts, inference_sets: list[EncodedTexts], topic_count: int | None, seed: int
) -> FitResult:
    model = _create_bertopic(encoder_name, topic_count, seed).fit(train["texts"], _load_vectors(train))
    topic_ids = np.arange(max(model.topics_) + 1)
    top_words = [[word for word, _ in model.get_topic(topic)] for topic in topic_ids.tolist()]
    assignments = (model.transform(encoded["texts"], _load_vectors(encoded))[0] for encoded in inference_sets)
    return top_words, [np.equal.outer(topics, topic_ids).astype(float).tolist() for topics in assignments]


def fit_keynmf(
    encoder_name: str, train: EncodedTexts, inference_sets: list[EncodedTexts], topic_count: int, seed: int
) -> FitResult:
    from turftopic import KeyNMF

    vectorizer = CountVectorizer(min_df=MIN_DF, **VECTORIZER_OPTIONS)
    model = KeyNMF(topic_count, encoder=SentenceTransformer(encoder_name), vectorizer=vectorizer, random_state=seed)
    model.fit(train["texts"], embeddings=_load_vectors(train))
    top_words = select_top_words(model.components_, model.get_vocab())
    weights = (model.transform(encoded["texts"], embeddings=_load_vectors(encoded)) for encoded in inference_sets)
    return top_words, [normalize_rows(matrix).tolist() for matrix in weights]
