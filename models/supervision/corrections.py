"""Spreading corrections to similar texts, and teaching them to a head."""

import numpy as np

from topicd.models.arrays import Array
from topicd.models.supervision.features import Features
from topicd.models.supervision.head import GATE_COUNT, LinearHead
from topicd.models.supervision.objectives import select_objective
from topicd.models.supervision.regression import fit_linear

KERNEL_SCALE, KERNEL_RIDGE = 3.0, 0.3  # The kernel is exp(KERNEL_SCALE × (cosine - 1)).
MAX_KERNEL_SIZE = 2000
SPREAD_GAINS = (0.7, 2.0)  # The larger applies only if it makes the corrections predict each other better.
MIN_DOUBT, DOUBT_EXPONENT = 0.1, 0.3
MIN_TARGET, MAX_SHARPENING = 1e-7, 2
MIN_DUPLICATE_COSINE = 0.95
CORRECTION_WEIGHT, OTHER_WEIGHT = 4.0, 0.5
MAX_ROUNDS, WEIGHT_GROWTH, MAX_CORRECTION_ERROR = 4, 8, 0.3
_BLOCK_SIZE = 2048


def find_duplicates(context: Array, corrected: Array) -> Array:
    """Return, for each text, the index in `corrected` of a near-duplicate or of itself, or -1."""
    sources, points = np.full(len(context), -1), context[corrected[:MAX_KERNEL_SIZE]]
    for start in range(0, len(context) if len(points) else 0, _BLOCK_SIZE):
        cosines = context[start : start + _BLOCK_SIZE] @ points.T
        is_duplicate = cosines.max(axis=1) >= MIN_DUPLICATE_COSINE
        sources[start : start + _BLOCK_SIZE] = np.where(is_duplicate, cosines.argmax(axis=1), -1)
    sources[corrected] = np.arange(len(corrected))
    return sources


def spread_corrections(context: Array, scores: Array, corrected: Array, expected: Array) -> Array:
    """Return the change of each text's `scores`: the kernel regression of the corrected texts' errors."""
    corrected, expected = corrected[:MAX_KERNEL_SIZE], expected[:MAX_KERNEL_SIZE]
    top = np.partition(np.pad(scores, ((0, 0), (1, 0))), -2, axis=1)[:, -2:]
    amplitudes = (1 + MIN_DOUBT - np.diff(top)) ** DOUBT_EXPONENT  # A confident score changes less.
    points, errors = context[corrected], (expected - scores[corrected]) / amplitudes[corrected]

    def compute_kernel(rows: Array) -> Array:
        return np.asarray(np.exp(KERNEL_SCALE * (rows @ points.T - 1)))

    inverse = np.linalg.inv(compute_kernel(points) + KERNEL_RIDGE * np.eye(len(points), dtype=np.float32))
    coefficients = inverse @ errors
    leave_one_out = (errors - coefficients / inverse.diagonal()[:, None]) * amplitudes[corrected]

    def count_correct(gain: float) -> int:
        predictions = (scores[corrected] + gain * leave_one_out).argmax(axis=1)
        return int((expected[np.arange(len(points)), predictions] > 0).sum())

    blocks = np.array_split(context, len(context) // _BLOCK_SIZE + 1)
    changes = np.vstack([compute_kernel(block) @ coefficients for block in blocks])
    return np.asarray(max(SPREAD_GAINS, key=count_correct) * amplitudes * changes)


def apply_changes(scores: Array, changes: Array, *, is_multilabel: bool) -> Array:
    """Return the targets of a refit. Changed ones are sharpened, since a linear head cannot follow a narrow lead."""
    targets: Array = (scores + changes).clip(MIN_TARGET, 1)
    if not is_multilabel:
        targets **= 1 + MAX_SHARPENING * abs(changes).max(axis=1, keepdims=True).clip(max=0.5) * 2
        targets /= targets.sum(axis=1, keepdims=True)
    return targets


def fit_corrections(
    head: LinearHead, features: Features, logits: Array, targets: Array, corrected: Array
) -> LinearHead:
    """Return `head` fitted to `targets` from the current `logits`. The weight of a correction that it misses grows."""
    weights = np.full(len(targets), OTHER_WEIGHT)
    weights[corrected] = CORRECTION_WEIGHT
    for _ in range(MAX_ROUNDS):
        change = fit_linear(
            features, targets, weights, select_objective(is_multilabel=head.is_multilabel), offsets=logits
        )
        head, logits = head.add_outputs(change, GATE_COUNT), logits + change.compute_logits(features)
        scores, expected = head.compute_scores(logits[corrected]), targets[corrected]
        is_missed = (abs(scores - expected) > MAX_CORRECTION_ERROR * expected.max(axis=1, keepdims=True)).any(axis=1)
        if not is_missed.any():
            break
        weights[corrected[is_missed]] *= WEIGHT_GROWTH
    return head
