import numpy as np
import pytest
import torch

from tests.support.token_streams import build_token_stream
from topicd.models.arrays import normalize_rows
from topicd.models.hyperparameters import Hyperparameters
from topicd.models.progress import ignore_progress
from topicd.models.topic2vec.fit import fit_topic2vec


@pytest.mark.parametrize("vectors", ["skipgram", "cbow"])
@pytest.mark.parametrize(("word_count", "window", "negatives"), [(10, 5, 5), (90, 5, 5), (90, 15, 50), (400, 1, 1)])
def test_tiny_vocabulary_and_extreme_options_embed_words_near_their_topics(vectors, word_count, window, negatives):
    """Every step then updates every row many times, so batched updates could overshoot."""
    topics = np.arange(400).repeat(30) % 2
    ids = topics + 2 * np.random.default_rng(0).integers(word_count // 2, size=len(topics))
    stream = build_token_stream(ids.reshape(400, 30).tolist())
    config = Hyperparameters(
        steps=1, vector_epochs=20, vectors=vectors, vector_window=window, vector_negatives=negatives
    )
    torch.manual_seed(0)
    rows = normalize_rows(fit_topic2vec(stream, topics, word_count, 2, config, torch.device("cpu"), ignore_progress))
    assert np.isfinite(rows).all()
    assert (rows[:word_count] @ rows[word_count:].T).argmax(axis=1).tolist() == [word % 2 for word in range(word_count)]


def test_corpus_smaller_than_one_chunk_trains():
    stream = build_token_stream([[0, 1], [2, 3]] * 6)
    config = Hyperparameters(steps=1, vector_epochs=20, vectors="cbow")
    rows = fit_topic2vec(stream, stream.ids // 2, 4, 2, config, torch.device("cpu"), ignore_progress)
    assert np.abs(rows[4:]).sum(axis=1).min() > 0
