"""Recognizing the documents of an update's corpus that its base model has learned."""

from collections.abc import Iterable

import numpy as np

from topicd.core.db.tables import CorpusRow
from topicd.core.query.filters import RowFilter
from topicd.core.query.slices import SliceDocuments
from topicd.core.storage.artifacts import ArtifactStore, suppress_missing_file
from topicd.core.storage.corpus_file import get_corpus_key
from topicd.core.storage.scores_file import read_scores
from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.worker.handlers.base import CorpusInput


def mark_learned_documents(
    artifacts: ArtifactStore,
    documents: Iterable[Document],
    base_corpus: CorpusInput | None,
    base_scores_prefix: str,
    base_document_count: int,
) -> Array:
    """Return whether each of `documents` has the text and tokens of one that the base model has scores for.

    `base_document_count` is the number that it learned from. If that is a sample, its members are unknown, and no
    document is marked.
    """
    base_hashes = np.zeros(0, np.int64)
    if base_corpus:
        # A concurrent erasure may have replaced both files.
        with suppress_missing_file(), artifacts.open_local_copy(get_corpus_key(base_corpus.prefix)) as file:
            tables = read_scores(artifacts, base_scores_prefix, ["id"])
            ids = {record_id for table in tables for record_id in table["id"].to_pylist()}
            if len(ids) <= base_document_count:
                base_hashes = _hash_documents(SliceDocuments(file, CorpusRow(**dict(base_corpus)), RowFilter(()), ids))
    return np.isin(_hash_documents(documents), base_hashes)


def _hash_documents(documents: Iterable[Document]) -> Array:
    """Duplicates get different hashes, so that each of the base model's documents matches only one."""
    hashes = np.fromiter((hash((text, *(tokens or ()))) for text, tokens in documents), np.int64)
    order = np.argsort(hashes, kind="stable")
    sorted_hashes = hashes[order]
    hashes[order] += np.arange(len(hashes)) - sorted_hashes.searchsorted(sorted_hashes)
    return hashes
