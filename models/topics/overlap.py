"""Overlapping terms: a plural and its singular, or a word and a phrase that contains it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import regex

from topicd.models.arrays import Array
from topicd.models.languages.segmentation import SEGMENTED_CHARACTER
from topicd.models.languages.stemming import stem_word

_MAX_NGRAM_LENGTH = 12  # A user-provided token may be of any length.
_Key = tuple[str, ...]
# A word, or one character of a script in which words contain shorter words.
_UNIT = regex.compile(rf"{SEGMENTED_CHARACTER.pattern}|(?:(?!{SEGMENTED_CHARACTER.pattern})\S)+")


def find_overlaps(terms: Sequence[str], languages: Sequence[str]) -> Array:
    """Return whether term i is an inflection or a component of term j, shape (term_count, term_count)."""
    terms_by_ngram = defaultdict[_Key, list[int]](list)
    keys = [_get_stem_keys(term, tuple(languages)) for term in terms]
    for index, (_, ngrams) in enumerate(keys):
        for ngram in ngrams:
            terms_by_ngram[ngram].append(index)
    is_within = np.zeros((len(terms), len(terms)), dtype=bool)
    for index, (sequences, _) in enumerate(keys):
        is_within[index, [other for sequence in sequences for other in terms_by_ngram[sequence]]] = True
    np.fill_diagonal(is_within, False)
    return is_within


def select_non_overlapping(terms: Iterable[str], languages: Sequence[str]) -> Iterator[int]:
    """Yield the index of each term that overlaps no previously selected term."""
    selected_sequences, selected_ngrams = set[_Key](), set[_Key]()
    for index, term in enumerate(terms):
        sequences, ngrams = _get_stem_keys(term, tuple(languages))
        if selected_ngrams.isdisjoint(sequences) and selected_sequences.isdisjoint(ngrams):
            selected_sequences |= sequences
            selected_ngrams |= ngrams
            yield index


@lru_cache(maxsize=20_000)
def _get_stem_keys(term: str, languages: tuple[str, ...]) -> tuple[frozenset[_Key], frozenset[_Key]]:
    """Return the term's sequence of stems in each language, and all n-grams of those sequences."""
    sequences = {tuple(stem_word(unit, language) for unit in _UNIT.findall(term)) for language in languages}
    spans = ((key, end) for key in sequences for end in range(1, min(len(key), _MAX_NGRAM_LENGTH) + 1))
    return frozenset(sequences), frozenset(key[start:end] for key, end in spans for start in range(end)) | sequences
