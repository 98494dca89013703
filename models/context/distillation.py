"""Fitting a `Student` to the encoder's embeddings of a sample, by ridge regression.

Frequent words and bigrams get their own weights. Every word also gets a linear map of the encoder's input embedding,
so the student reads words that the sample, or the whole corpus, lacks.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array, diags_array

from topicd.models.arrays import Array, center_rows
from topicd.models.context.student import Student
from topicd.models.encoders.base import Encoder
from topicd.models.text.boilerplate import hash_words
from topicd.models.text.corpus import TrainingCorpus
from topicd.models.text.hashed_wording import MIN_DOCUMENT_COUNT, select_wording, vectorize_hashed_wording
from topicd.models.text.vocabulary import Vocabulary

MAX_SAMPLE_TEXTS, MAX_SAMPLE_TOKENS = 8000, 100_000
MAX_FITTED_FEATURES = 4000  # The time of the solution is cubic in this.
RIDGE = 3.75
# Feature scales, relative to a word's IDF.
BIGRAM_SCALE, INPUT_EMBEDDING_SCALE, BIAS_SCALE = 0.5, 0.7, 1.0


def sample_rows(corpus: TrainingCorpus) -> Array:
    """Return the ascending rows of the texts that the encoder reads."""
    rows = np.random.default_rng(0).permutation(corpus.distinct_rows_with_oov)[:MAX_SAMPLE_TEXTS]
    return np.sort(rows[: corpus.tokens.body.lengths[rows].cumsum().searchsorted(MAX_SAMPLE_TOKENS) + 1])


def fit_student(corpus: TrainingCorpus, rows: Array, targets: Array, encoder: Encoder) -> Student:
    """`targets` has the encoder's embeddings of the texts in `rows`."""
    preprocessor, words = corpus.vocabulary.preprocessor, _list_words(corpus.vocabulary, encoder)
    fitted_hashes = select_wording(corpus.tokens, rows, corpus.parents, preprocessor, MAX_FITTED_FEATURES)
    word_hashes = hash_words(words).view(np.int64)
    hashes = np.union1d(fitted_hashes, word_hashes)
    fitted_ids, word_ids = hashes.searchsorted(fitted_hashes), hashes.searchsorted(word_hashes)

    wording = vectorize_hashed_wording(
        preprocessor.stop_terms.mask_corpus(corpus.tokens.select_documents(rows)), hashes
    )
    # All rarer words have one IDF, so that the table does not tell which of them the corpus contains.
    frequencies = np.where(np.isin(hashes, fitted_hashes), np.bincount(wording.indices, minlength=len(hashes)), 0)
    idf = 1 + np.log((1 + len(rows)) / frequencies.clip(min=MIN_DOCUMENT_COUNT), dtype=np.float32)
    scales = np.where(np.isin(fitted_ids, word_ids), np.float32(1), BIGRAM_SCALE) * idf[fitted_ids]
    inputs = np.zeros((len(hashes), (embeddings := encoder.look_up_words(words)).shape[1]), np.float32)
    inputs[word_ids] = center_rows(embeddings)
    inputs *= INPUT_EMBEDDING_SCALE * idf[:, None]

    mean = targets.mean(axis=0)
    dense = np.pad(wording @ inputs, ((0, 0), (0, 1)), constant_values=BIAS_SCALE)
    weights = _solve_ridge(csr_array(wording[:, fitted_ids] @ diags_array(scales)), dense, targets - mean)
    table = inputs @ weights[len(fitted_ids) : -1]
    table[fitted_ids] += scales[:, None] * weights[: len(fitted_ids)]
    return Student.quantize(hashes, table, mean + BIAS_SCALE * weights[-1])


def _list_words(vocabulary: Vocabulary, encoder: Encoder) -> list[str]:
    """Return the encoder's words and the corpus's, without those that the user ignores."""
    preprocessor = vocabulary.preprocessor
    words = {*map(preprocessor.tokenizer.normalize_word, encoder.list_words()), *vocabulary.words}
    ignored = preprocessor.stop_terms.words | preprocessor.column_terms.words
    return sorted(words.union(vocabulary.stop_words) - ignored)


def _solve_ridge(sparse: csr_array, dense: Array, targets: Array) -> Array:
    """Return the weights of the columns of `sparse`, and then of `dense`."""
    products = sparse.T @ dense
    gram = np.block([[(sparse.T @ sparse).toarray(), products], [products.T, dense.T @ dense]])
    gram[np.diag_indices_from(gram)] += RIDGE
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    weights: Array = cho_solve(factor, np.vstack([sparse.T @ targets, dense.T @ targets]), check_finite=False)
    return weights
