"""The tokens on which an update trains Topic2Vec. Only the vectors of new terms and new topics can change."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from topicd.models.arrays import Array
from topicd.models.hyperparameters import Hyperparameters

TARGET_TOKEN_VISITS = 300_000  # over all epochs
MIN_TERM_WINDOWS, MIN_TOPIC_WINDOWS = 8, 300
# Past this multiple of those minimums, random windows are preferred. They train the output vectors, which start at 0.
MAX_WINDOW_FACTOR = 5


def select_token_windows(
    term_ids: Array, topic_ids: Array, is_new_term: Array, base_topic_count: int, config: Hyperparameters, seed: int
) -> Array:
    """Return a mask of the tokens in windows around a sample of each new term's and each new topic's tokens."""
    width = 2 * config.vector_window + 1
    if len(term_ids) * config.vector_epochs <= TARGET_TOKEN_VISITS:
        return np.ones(len(term_ids), bool)
    # A token's priority is its expected rank among those of its term or topic, relative to the minimum.
    draws = np.random.default_rng(seed).random(len(term_ids), np.float32)
    term_ranks = np.where(is_new_term[term_ids], draws * np.bincount(term_ids)[term_ids], np.inf)
    topic_ranks = np.where(topic_ids >= base_topic_count, draws * np.bincount(topic_ids)[topic_ids], np.inf)
    priorities = np.minimum(term_ranks / MIN_TERM_WINDOWS, topic_ranks / MIN_TOPIC_WINDOWS)
    priorities = np.minimum(priorities, MAX_WINDOW_FACTOR + draws)
    window_count = TARGET_TOKEN_VISITS // (config.vector_epochs * width)
    is_centre = priorities <= max(np.partition(priorities, window_count)[window_count], 1)
    return np.asarray(maximum_filter1d(is_centre, width))
