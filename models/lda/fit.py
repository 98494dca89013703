"""LDA training, by tomotopy's collapsed Gibbs sampler."""

import numpy as np
import tomotopy

from topicd.models.arrays import Array
from topicd.models.lda.inference import LdaInference
from topicd.models.progress import ProgressCallback
from topicd.models.text.token_stream import TokenStream

_SWEEPS_PER_REPORT = 10


def fit_lda(
    stream: TokenStream, word_count: int, topic_count: int, sweep_count: int, seed: int, progress: ProgressCallback
) -> tuple[LdaInference, Array]:
    """Return the inference weights, and the last sampled topic of each token."""
    model = tomotopy.LDAModel(k=topic_count, seed=seed)
    names = np.arange(word_count).astype(str).astype(object)
    for ids in np.split(stream.ids, stream.offsets[1:-1]):
        model.add_doc(names[ids].tolist())
    for sweep in range(0, sweep_count, _SWEEPS_PER_REPORT):
        model.train(min(_SWEEPS_PER_REPORT, sweep_count - sweep), workers=1)  # Only one worker is deterministic.
        progress(min(1, (sweep + _SWEEPS_PER_REPORT) / sweep_count))

    probabilities = np.full((word_count, topic_count), 1e-12, dtype=np.float32)
    distributions = [model.get_topic_word_dist(topic) for topic in range(topic_count)]
    probabilities[list(map(int, model.used_vocabs))] = np.transpose(distributions)
    token_topics = np.concatenate([document.topics for document in model.docs]).astype(np.int16)
    return LdaInference(probabilities, np.asarray(model.alpha, dtype=np.float32)), token_topics
