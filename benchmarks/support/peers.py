"""The other topic models that topicd is compared with, in their usual configurations."""

import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from benchmarks.isolated.common import MIN_DF, VECTORIZER_OPTIONS, normalize_rows, select_top_words
from benchmarks.support.cache import get_cache_path
from benchmarks.support.peer_environment import call_peer
from topicd.models.arrays import Array
from topicd.models.options import DEFAULT_ENCODER

CORE_COUNT = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)

PeerResult = tuple[list[list[str]], list[Array]]
"""The top words of each topic, and θ for each of `inference_sets`."""


class FittedPeer(NamedTuple):
    top_words: list[list[str]]
    infer: Callable[[list[str]], Array]


def tokenize_texts(texts: list[str]) -> list[list[str]]:
    return list(map(CountVectorizer(**VECTORIZER_OPTIONS).build_analyzer(), texts))


def fit_tomotopy_lda(texts: list[str], topic_count: int, seed: int, iteration_count: int = 1000) -> FittedPeer:
    """Return an LDA model fitted by Gibbs sampling on all cores."""
    import tomotopy

    model = tomotopy.LDAModel(k=topic_count, min_df=MIN_DF, seed=seed)
    for words in filter(None, tokenize_texts(texts)):
        model.add_doc(words)
    model.train(iteration_count, workers=CORE_COUNT)

    def infer(texts: list[str]) -> Array:
        documents = [model.make_doc(words or ["_"]) for words in tokenize_texts(texts)]
        return np.nan_to_num(np.array(model.infer(documents, workers=CORE_COUNT)[0]))

    return FittedPeer([[word for word, _ in model.get_topic_words(topic, 10)] for topic in range(topic_count)], infer)


def fit_sklearn_nmf(texts: list[str], topic_count: int, seed: int) -> FittedPeer:
    from sklearn.decomposition import NMF

    tfidf = TfidfVectorizer(min_df=MIN_DF, max_df=0.7, sublinear_tf=True, **VECTORIZER_OPTIONS)
    model = NMF(topic_count, init="nndsvda", random_state=seed).fit(tfidf.fit_transform(texts))
    top_words = select_top_words(model.components_, tfidf.get_feature_names_out())
    return FittedPeer(top_words, lambda texts: normalize_rows(model.transform(tfidf.transform(texts))))


def _fit_in_process(
    fit: Callable[..., FittedPeer], texts: list[str], inference_sets: list[list[str]], topic_count: int, seed: int
) -> PeerResult:
    fitted = fit(texts, topic_count, seed)
    return fitted.top_words, list(map(fitted.infer, inference_sets))


def _fit_in_subprocess(
    function_name: str, texts: list[str], inference_sets: list[list[str]], topic_count: int | None, seed: int
) -> PeerResult:
    top_words, thetas = call_peer(
        function_name,
        encoder_name=DEFAULT_ENCODER,
        train=_encode_texts(texts),
        inference_sets=list(map(_encode_texts, inference_sets)),
        topic_count=topic_count,
        seed=seed,
    )
    return top_words, list(map(np.array, thetas))


PEERS = {
    "tomotopy LDA": partial(_fit_in_process, fit_tomotopy_lda),
    "scikit-learn NMF": partial(_fit_in_process, fit_sklearn_nmf),
    "BERTopic": partial(_fit_in_subprocess, "topic_models.fit_bertopic"),
    "KeyNMF": partial(_fit_in_subprocess, "topic_models.fit_keynmf"),
}


def time_bertopic(texts: list[str], topic_count: int) -> float:
    return call_peer("topic_models.time_bertopic", encoder_name=DEFAULT_ENCODER, texts=texts, topic_count=topic_count)


@cache
def load_encoder(name: str = DEFAULT_ENCODER) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name)


def _encode_texts(texts: list[str]) -> dict[str, Any]:
    """Return an `EncodedTexts` of `benchmarks.isolated.topic_models`. All peers and seeds share the embeddings."""
    path = get_cache_path(texts, ".npz")
    if not path.exists():
        np.savez(path, vectors=load_encoder().encode(texts))
    return {"texts": texts, "vectors_path": str(path.resolve())}
