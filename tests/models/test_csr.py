import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.token_streams import build_token_stream
from topicd.models.text.csr import add_matrices

VOCABULARY_SIZE = 6
documents = st.lists(st.integers(0, VOCABULARY_SIZE - 1), max_size=8)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(documents, documents), min_size=1, max_size=5))
def test_count_matrices_and_their_sums_are_valid_csr(pairs):
    first, second = (build_token_stream(side).count_words(VOCABULARY_SIZE) for side in zip(*pairs, strict=True))
    total = add_matrices(first, second)
    total.check_format(full_check=True)
    assert total.toarray().tolist() == [
        np.bincount(np.array(a + b, int), minlength=VOCABULARY_SIZE).tolist() for a, b in pairs
    ]
    assert total.nnz == (first + second).nnz == np.count_nonzero(total.toarray())
