"""Finding the words and phrases that name a column's values, or that nearly determine them."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import rel_entr

from topicd.models.arrays import Array
from topicd.models.groups import DocumentGroups
from topicd.models.text.ignored_terms import MAX_TERM_WORDS, IgnoredTerms
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenized_corpus import drop_separators
from topicd.models.text.tokenizer import Tokenizer

MIN_TERM_DOCUMENTS = 5  # The terms are stored in the model's files, which may be shared.
# The minimum ratio of a term's document frequency inside its groups to that outside. A value's later words,
# as in "Norvik Bank", are often ordinary, so they need more than its start.
MIN_NAME_RATIO, MIN_LATER_WORD_RATIO, MIN_MARKER_RATIO = 3, 10, 10
# The minimum log-likelihood ratio. Every word is tested as a marker, so that threshold is higher.
MIN_NAME_EVIDENCE, MIN_MARKER_EVIDENCE = 6, 12
MIN_MARKER_PRECISION = 0.9
# Above this fraction of a group's words, its markers are its language, and without them its texts would be empty.
MAX_MARKER_SHARE = 0.6
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


class ColumnTermFinder:
    """A name is a part of a value that is much more frequent in that value's documents than in the others.

    A marker is any other word that occurs almost only in one value's documents, such as a brand's abbreviation.
    """

    def __init__(self, groups: DocumentGroups, words: Sequence[str], tokenizer: Tokenizer, min_df: int) -> None:
        self._words, self._membership, self._sizes = words, groups.membership, groups.sizes
        self._min_df = max(min_df, MIN_TERM_DOCUMENTS)
        self._spellings = [
            (group, tokenizer.split_entry(spelling)[:MAX_TERM_WORDS])
            for group, value in enumerate(groups.values)
            for spelling in {value, _CAMEL_CASE_BOUNDARY.sub(" ", value)}
        ]

    def find_terms(self, stream: TokenStream) -> tuple[set[str], set[str]]:
        """Return the names and the markers. `stream` has the documents of `groups`, and its ids index `words`."""
        names, candidates = set[str](), self._list_candidates()
        # Longer names go first, so that "Bank of America" does not count as evidence against "bank".
        for length in sorted(candidates, reverse=True):
            stream = drop_separators(stream)
            selected = self._select_names(stream, candidates[length], is_phrase=length > 1)
            stream = IgnoredTerms(frozenset(selected)).mask_stream(stream, self._words)
            names |= selected
        return names, self._select_markers(drop_separators(stream))

    def _list_candidates(self) -> dict[int, dict[str, set[int]]]:
        """Return, by word count, each run of a value's words with the groups whose value contains it."""
        candidates = defaultdict[int, dict[str, set[int]]](lambda: defaultdict(set))
        for group, words in self._spellings:
            for run in (words[start:end] for end in range(len(words) + 1) for start in range(end)):
                candidates[len(run)][" ".join(run)].add(group)
                candidates[1]["".join(run)].add(group)
        return candidates

    def _select_names(self, stream: TokenStream, candidates: dict[str, set[int]], *, is_phrase: bool) -> set[str]:
        terms = list(candidates)
        counts = self._count_documents(self._find_occurrences(stream, terms, is_phrase=is_phrase), len(terms))
        pairs = np.array([(group, index) for index, term in enumerate(terms) for group in candidates[term]])
        is_named = csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=counts.shape)
        inside_counts, inside_sizes = (counts * is_named).sum(axis=0), is_named.T @ self._sizes
        ratios, evidence = self._compare_frequencies(inside_counts, inside_sizes, counts.sum(axis=0))
        prefixes = {" ".join(words[: end + 1]) for _, words in self._spellings for end in range(len(words))}
        min_ratios = np.array([MIN_NAME_RATIO if term in prefixes else MIN_LATER_WORD_RATIO for term in terms])
        is_name = (inside_counts >= self._min_df) & (ratios >= min_ratios) & (evidence >= MIN_NAME_EVIDENCE)
        return {terms[index] for index in np.flatnonzero(is_name)}

    def _find_occurrences(self, stream: TokenStream, terms: list[str], *, is_phrase: bool) -> TokenStream:
        """Return each document's occurrences of `terms`, as indexes into it."""
        index = {term: position for position, term in enumerate(terms)}
        if not is_phrase:
            return stream.remap_ids(np.array([index.get(word, -1) for word in self._words], np.int32))
        matches = list(IgnoredTerms(frozenset(terms)).find_phrases(stream, self._words))
        ids = np.array([index[phrase] for _, _, phrase in matches], np.int32)
        return TokenStream(ids, np.searchsorted([start for start, _, _ in matches], stream.offsets))

    def _select_markers(self, stream: TokenStream) -> set[str]:
        counts = self._count_documents(stream, len(self._words)).tocoo()
        (groups, word_ids), totals = counts.coords, counts.sum(axis=0)[counts.col]
        ratios, evidence = self._compare_frequencies(counts.data, self._sizes[groups], totals)
        is_frequent = totals >= self._min_df
        is_exclusive = is_frequent & (counts.data >= MIN_MARKER_PRECISION * totals) & (ratios >= MIN_MARKER_RATIO)
        exclusive_counts, frequent_counts = (
            np.bincount(groups, counts.data * mask) for mask in (is_exclusive, is_frequent)
        )
        is_language = exclusive_counts > MAX_MARKER_SHARE * frequent_counts
        is_marker = is_exclusive & (evidence >= MIN_MARKER_EVIDENCE) & ~is_language[groups]
        return {self._words[word_id] for word_id in word_ids[is_marker]}

    def _count_documents(self, stream: TokenStream, term_count: int) -> csr_array:
        """Return the number of each group's documents that contain each term, shape (group_count, term_count)."""
        return self._membership @ stream.count_words(term_count).sign()

    def _compare_frequencies(self, inside_counts: Array, inside_sizes: Array, totals: Array) -> tuple[Array, Array]:
        """Return the ratio of the document frequencies inside and outside some groups, and its log-likelihood ratio."""
        size = self._sizes.sum()
        outside_counts, outside_sizes = totals - inside_counts, size - inside_sizes
        evidence = np.zeros(len(totals))
        for counts, sizes in ((inside_counts, inside_sizes), (outside_counts, outside_sizes)):
            evidence += rel_entr(counts, sizes * totals / size) + rel_entr(sizes - counts, sizes * (1 - totals / size))
        return inside_counts * outside_sizes / np.maximum(outside_counts * inside_sizes, 1e-9), evidence
