"""gensim: its skip-gram, and its reader of the word2vec text format."""

import time

import numpy as np
from gensim.models import KeyedVectors, Word2Vec
from gensim.test.utils import datapath


def _score_word_pairs(vectors: KeyedVectors) -> list[float]:
    """Return Spearman's correlation with WordSim-353 and with SimLex-999, over the in-vocabulary pairs."""
    filenames = ("wordsim353.tsv", "simlex999.txt")
    return [float(vectors.evaluate_word_pairs(datapath(filename))[1].statistic) for filename in filenames]


def score_vectors_file(vectors_path: str) -> list[float]:
    return _score_word_pairs(KeyedVectors.load_word2vec_format(vectors_path))


def time_skipgram(
    vocabulary: list[str], tokens_path: str, vector_size: int, window: int, epochs: int, workers: int, repeats: int
) -> tuple[list[float], list[float]]:
    """Return the seconds of each `train` call, and the last model's scores. `tokens_path` has `ids` and `offsets`."""
    tokens, words = np.load(tokens_path), np.array(vocabulary, dtype=object)
    sentences = [words[ids].tolist() for ids in np.split(tokens["ids"], tokens["offsets"][1:-1])]
    durations = []
    for _ in range(repeats):
        model = Word2Vec(sg=1, vector_size=vector_size, window=window, min_count=1, workers=workers)
        model.build_vocab(sentences)
        start = time.perf_counter()
        model.train(sentences, total_examples=len(sentences), epochs=epochs)
        durations.append(time.perf_counter() - start)
    return durations, _score_word_pairs(model.wv)


def compute_similarities(vectors_path: str, neighbors: dict[str, list[str]]) -> dict[str, dict[str, list[float]]]:
    """Return each key's cosine similarities to its `neighbors`, and to the nearest keys that gensim finds."""
    vectors = KeyedVectors.load_word2vec_format(vectors_path)
    return {
        key: {
            "similarity": [float(vectors.similarity(key, name)) for name in names],
            "most_similar": [cosine for _, cosine in vectors.most_similar(key)],
        }
        for key, names in neighbors.items()
    }
