"""A topic's representative documents: typical ones, without near-duplicates."""

from collections.abc import Sequence
from itertools import batched, pairwise

import numpy as np
import regex

from topicd.core.query.selection import CorpusSelection, Hit
from topicd.core.storage.scores_file import to_matrix
from topicd.models.arrays import Array
from topicd.models.languages.segmentation import UNSPACED_CHARACTER

CANDIDATE_BATCH_SIZE = 200
MAX_CANDIDATES = 2000
MAX_COMPARED_CHARACTERS = 2000
DUPLICATE_JACCARD = 0.5
DUPLICATE_COSINE = 0.995
# Excludes numbers, in which templated documents differ. In unspaced scripts, each character is a word.
_WORD = regex.compile(UNSPACED_CHARACTER.pattern + r"|[\p{L}\p{M}]+")


def select_representatives(selections: Sequence[CorpusSelection], count: int) -> list[Hit]:
    """Return `count` high-θ documents nearest to their mean vector, without near-duplicates, by descending θ."""
    selected: list[tuple[Hit, Array, set[tuple[str, str]]]] = []
    for hits in batched(_find_candidates(selections), CANDIDATE_BATCH_SIZE, strict=False):
        records = [selections[hit.selection_index].index.table.take(np.array([hit.row])) for hit in hits]
        vectors = np.concatenate([to_matrix(record["vector"]) for record in records]).astype(np.float32)
        for index in np.argsort(-vectors @ vectors.mean(axis=0), kind="stable").tolist():
            bigrams = _extract_bigrams(records[index]["text"][0].as_py())
            if not any(_is_near_duplicate(vectors[index] @ vector, bigrams, other) for _, vector, other in selected):
                selected.append((hits[index], vectors[index], bigrams))
            if len(selected) == count:
                break
        if len(selected) == count:
            break
    return sorted((hit for hit, _, _ in selected), key=_negate_score)


def _find_candidates(selections: Sequence[CorpusSelection]) -> list[Hit]:
    hits = []
    for index, selection in enumerate(selections):
        rows, weights = selection.rows, selection.topic_weights
        order = np.lexsort((selection.index.id_digests[rows], -weights))
        _, first_occurrences = np.unique(selection.index.text_digests[rows[order]], return_index=True)
        positions = order[np.sort(first_occurrences)[:MAX_CANDIDATES]].tolist()
        hits += [Hit(index, int(rows[position]), float(weights[position])) for position in positions]
    return sorted(hits, key=_negate_score)[:MAX_CANDIDATES]


def _negate_score(hit: Hit) -> float:
    return -(hit.score or 0)


def _extract_bigrams(text: str) -> set[tuple[str, str]]:
    return set(pairwise(["", *_WORD.findall(text[:MAX_COMPARED_CHARACTERS].casefold()), ""])) if text else set()


def _is_near_duplicate(cosine: float, first: set[tuple[str, str]], second: set[tuple[str, str]]) -> bool:
    return cosine >= DUPLICATE_COSINE or len(first & second) > DUPLICATE_JACCARD * len(first | second)
