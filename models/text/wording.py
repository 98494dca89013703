"""Word and bigram features of short documents, whose function words carry meaning: "was charged", "not working"."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenized_corpus import FIRST_WORD_ID

MIN_DOCUMENT_COUNT = 2


def vectorize_wording(stream: TokenStream) -> csr_array:
    """Return unit-length TF-IDF rows of the words and bigrams of `stream`, shape (document_count, feature_count)."""
    ids, rows = stream.ids.astype(np.int64), np.arange(len(stream)).repeat(stream.lengths)
    is_word = ids >= FIRST_WORD_ID
    is_bigram = is_word[:-1] & is_word[1:] & (rows[:-1] == rows[1:])
    keys = np.append(ids[is_word], ((ids[:-1] << 32) + ids[1:])[is_bigram])
    cells = np.append(rows[is_word], rows[1:][is_bigram]), np.unique(keys, return_inverse=True)[1]
    counts = csr_array((np.ones(len(keys), dtype=np.float32), cells), shape=(len(stream), len(keys)))
    frequencies = np.bincount(counts.indices, minlength=len(keys))
    is_shared = frequencies >= MIN_DOCUMENT_COUNT
    idf = 1 + np.log((1 + len(stream)) / (1 + frequencies[is_shared]), dtype=np.float32)
    features = counts[:, is_shared].sign() @ diags_array(idf)
    return csr_array(diags_array(1 / np.sqrt(features.power(2).sum(axis=1) + 1e-12)) @ features)
