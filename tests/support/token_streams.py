import numpy as np

from topicd.models.text.token_stream import TokenStream


def build_token_stream(documents):
    ids = np.array([token_id for document in documents for token_id in document], dtype=np.int32)
    return TokenStream(ids, np.cumsum([0, *map(len, documents)]))
