"""Checks on a trained model: errors that prevent publishing it, and warnings about individual topics."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from pydantic import JsonValue
from scipy.optimize import linear_sum_assignment

from topicd.models.arrays import Array
from topicd.models.errors import TopicdError
from topicd.models.results import Topic

MIN_THETA_SPREAD = 0.01  # the sum of θ's standard deviations
MIN_COHERENCE = 0.05
MIN_DUPLICATE_WORDS = 7
MIN_DICE_COEFFICIENT = 0.5


def require_finite(*arrays: Array) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise TopicdError(
            "training_diverged", "Training produced NaN or infinite values. Lower learning_rate, or try another seed."
        )


def require_no_collapse(theta: Array) -> None:
    require_finite(theta)
    if len(np.unique(theta.argmax(axis=1))) < 2 or theta.std(axis=0).sum() < MIN_THETA_SPREAD:
        raise TopicdError(
            "training_collapsed",
            "Training collapsed: every document has the same topic or nearly the same θ. The documents may be too "
            "similar. If you set hyperparameters, restore their defaults.",
        )


def find_topic_warnings(topics: Sequence[Topic]) -> Iterator[dict[str, JsonValue]]:
    """Yield one warning per code, with the ids of the affected topics."""
    words = [{entry.word for entry in topic.words} for topic in topics]
    pairs = combinations(range(len(topics)), 2)
    duplicates = [(i, j) for i, j in pairs if len(words[i] & words[j]) >= MIN_DUPLICATE_WORDS]
    checks = {
        "empty_topic": ([topic.id for topic in topics if not topic.documents], "no document's largest topic"),
        "incoherent_topic": (
            [topic.id for topic in topics if topic.coherence < MIN_COHERENCE and len(topic.words) > 1],
            f"incoherent, with a mean NPMI of their top words below {MIN_COHERENCE}",
        ),
        "duplicate_topic": (
            sorted({topic_id for pair in duplicates for topic_id in pair}),
            f"near duplicates, sharing {MIN_DUPLICATE_WORDS} or more top words with another topic",
        ),
    }
    for code, (ids, problem) in checks.items():
        if ids:
            detail = f"These topics are {problem}: {', '.join(map(str, ids))}. Fewer topics may fit the corpus better."
            yield {"code": code, "detail": detail, "topics": list(ids)}


def match_topics(theta: Array, other_theta: Array) -> Array:
    """Return whether each topic's documents overlap those of its one-to-one match in another run."""
    topic_count = theta.shape[1]
    cells = theta.argmax(axis=1) * topic_count + other_theta.argmax(axis=1)
    shared = np.bincount(cells, minlength=topic_count**2).reshape(topic_count, topic_count)
    dice = 2 * shared / np.maximum(shared.sum(axis=1)[:, None] + shared.sum(axis=0), 1)
    is_matched: Array = dice[linear_sum_assignment(dice, maximize=True)] >= MIN_DICE_COEFFICIENT
    return is_matched
