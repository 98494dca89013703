"""The settings and conversions that the peers in both environments share."""

from typing import Any

import numpy as np

VECTORIZER_OPTIONS: dict[str, Any] = {"stop_words": "english", "token_pattern": r"(?u)\b[^\W\d_]{3,}\b"}
MIN_DF = 5


def select_top_words(weights: np.ndarray, words: np.ndarray) -> list[list[str]]:
    return words[np.argsort(-weights, axis=1)[:, :10]].tolist()


def normalize_rows(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
