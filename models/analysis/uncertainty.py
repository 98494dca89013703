"""The order in which documents are most worth reviewing.

The closest calls alone teach little, since they are atypical and come from a few topics. So documents are grouped by
their two largest topics, each group gets turns in proportion to its total doubt, and typical documents go first.
"""

import numpy as np

from topicd.models.arrays import Array

DOUBT_EXPONENT, RANK_EXPONENT = 0.3, 1.5
_BLOCK_SIZE = 16_384


def compute_uncertainty(theta: Array, novelty: Array) -> Array:
    """Return a priority from 0 to 1 for each document, higher first, shape (document_count,).

    It depends on the other documents, so pass all of them at once. `theta` is read in blocks.
    """
    doubts, pairs = np.empty(len(theta), np.float32), np.empty(len(theta), np.int64)
    for start in range(0, len(theta), _BLOCK_SIZE):
        block, rows = np.array(theta[start : start + _BLOCK_SIZE], np.float32), slice(start, start + _BLOCK_SIZE)
        first, largest = block.argmax(axis=1), block.max(axis=1)
        block[np.arange(len(block)), first] = 0
        doubts[rows] = (1 - largest + block.max(axis=1)).clip(min=0)
        pairs[rows] = first * block.shape[1] + block.argmax(axis=1)
    doubts *= novelty < 1  # A non-answer has no topic to learn.
    # The random factor keeps near-duplicates apart.
    merits = doubts**DOUBT_EXPONENT * (1 - novelty) * np.random.default_rng(0).random(len(theta))
    order, ranks = np.argsort(pairs - merits / 2, kind="stable"), np.empty(len(theta))
    ranks[order] = np.arange(len(theta)) - pairs[order].searchsorted(pairs[order])
    priorities = np.bincount(pairs, doubts)[pairs] / (1 + ranks) ** RANK_EXPONENT * (doubts > 0)
    return np.asarray(priorities / priorities.max(initial=1e-9), np.float32)
