"""Words and bigrams by their hashes, as a stored model reads them. Stop words are included."""

from functools import reduce

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array
from topicd.models.text.boilerplate import hash_words
from topicd.models.text.csr import add_matrices, replace_data, scale_rows
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenized_corpus import TokenizedCorpus, drop_separators

MIN_DOCUMENT_COUNT = 3  # The wording of fewer documents would disclose them.
MAX_SAMPLED_TOKENS = 4_000_000  # from which the wording is selected
NO_HASHES = np.zeros(0, np.int64)
_BIGRAM_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def select_wording(
    tokens: TokenizedCorpus, rows: Array, parents: Array, preprocessor: Preprocessor, max_count: int
) -> Array:
    """Return the sorted hashes of the most frequent words and bigrams of the texts in the ascending `rows`.

    `parents` has each text's document. Quoted lines are not counted, since they repeat another document.
    """
    stream = preprocessor.stop_terms.mask_stream(tokens.body.select_documents(rows), tokens.words)
    wording = _hash_wording(stream, hash_words(tokens.words))
    document_starts = np.flatnonzero(np.diff(parents[rows], prepend=-1, append=-1))
    wording = TokenStream(wording.ids, wording.offsets[document_starts]).sample_documents(2 * MAX_SAMPLED_TOKENS)
    hashes, columns = np.unique(wording.ids, return_inverse=True)
    frequencies = np.bincount(TokenStream(columns, wording.offsets).count_words(len(hashes)).indices)
    frequent = np.argsort(-frequencies, kind="stable")[:max_count]
    return np.sort(hashes[frequent[frequencies[frequent] >= MIN_DOCUMENT_COUNT]])


def _hash_wording(stream: TokenStream, word_hashes: Array) -> TokenStream:
    """Return each word's hash, followed by that of the word and its predecessor, or the start of the text."""
    stream = drop_separators(stream)
    unigrams = word_hashes[stream.ids]
    previous = np.roll(unigrams, 1)
    previous[stream.offsets[:-1][stream.lengths > 0]] = 1
    hashes = np.column_stack([unigrams, previous * _BIGRAM_MULTIPLIER + unigrams])
    return TokenStream(hashes.ravel().view(np.int64), 2 * stream.offsets)


def vectorize_hashed_wording(tokens: TokenizedCorpus, hashes: Array) -> csr_array:
    """Return shape (text_count, len(hashes)). A row's scale depends on its text's length, and not on `hashes`."""
    word_hashes, streams = hash_words(tokens.words), [s for s in (tokens.subject, tokens.quoted) if len(s.ids)]
    fields = [_hash_wording(stream, word_hashes) for stream in (tokens.body, *streams)]
    counts = reduce(add_matrices, (_count_hashes(field, hashes) for field in fields))
    scales = np.sum([field.lengths for field in fields], axis=0).clip(min=1).astype(np.float32) ** -0.5
    return scale_rows(replace_data(counts, np.ones_like(counts.data)), scales)


def _count_hashes(wording: TokenStream, hashes: Array) -> csr_array:
    columns = hashes.searchsorted(wording.ids).clip(max=len(hashes) - 1).astype(np.int32)
    return TokenStream(columns, wording.offsets).filter_tokens(hashes[columns] == wording.ids).count_words(len(hashes))
