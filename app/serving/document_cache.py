"""This process's local copies of stored documents."""

import threading
from collections.abc import Sequence
from functools import partial
from weakref import WeakKeyDictionary

from sqlalchemy import select, union
from sqlalchemy.exc import SQLAlchemyError

from topicd.app.serving.cache import LoadingCache
from topicd.core.db.corpora import ScoredCorpus
from topicd.core.db.corrections import read_corrections
from topicd.core.db.tables import PREFIX_COLUMNS, ModelRow
from topicd.core.query.document_index import DocumentIndex, DocumentIndexKey
from topicd.core.query.overlay import CorrectionOverlay
from topicd.core.resources import Resources
from topicd.models.results import Topic

EVICTION_INTERVAL_SECONDS = 2


class DocumentCache:
    def __init__(self, resources: Resources, stopping: threading.Event) -> None:
        self._resources, self._stopping = resources, stopping
        max_bytes = resources.settings.document_cache_mb * 2**20
        self._cache = LoadingCache(partial(DocumentIndex, resources.artifacts), max_bytes=max_bytes)
        self._overlays = WeakKeyDictionary[DocumentIndex, CorrectionOverlay]()
        self._start_once = threading.Lock()

    def get_index(self, scored: ScoredCorpus) -> DocumentIndex:
        if self._start_once.acquire(blocking=False):
            threading.Thread(target=self._evict_until_stopped, daemon=True).start()
        return self._cache.get(DocumentIndexKey(scored.corpus.prefix, scored.prefix, tuple(scored.corpus.text_columns)))

    def get_overlay(
        self, index: DocumentIndex, model: ModelRow, corpus_id: str, topics: Sequence[Topic]
    ) -> CorrectionOverlay | None:
        """Return the corrections of `index`, at least as recent as `model`, whose scores it contains."""
        if not (version := model.corrections_version):
            return None
        if (overlay := self._overlays.get(index)) is None or overlay.version < version:
            with self._resources.transaction() as session:
                stored = read_corrections(session, model.id, corpus_id)
            self._overlays[index] = overlay = CorrectionOverlay(index, version, stored, topics)
        return overlay

    def evict_stale(self) -> None:
        """Evict the indexes whose files no row references, whichever process erased or deleted them."""
        if not (entries := self._cache.list_items()):
            return
        prefixes = {prefix for key, _ in entries for prefix in (key.corpus_prefix, key.scores_prefix)}
        queries = (select(column).where(column.in_(prefixes)) for column in PREFIX_COLUMNS)
        try:
            with self._resources.transaction() as session:
                referenced: set[str | None] = set(session.scalars(union(*queries)))
        except SQLAlchemyError:
            referenced = set()  # The indexes cannot be validated, and can be rebuilt.
        for key, index in entries:
            index.table.release_pages()
            if not referenced >= {key.corpus_prefix, key.scores_prefix}:
                self._cache.evict(key)

    def _evict_until_stopped(self) -> None:
        while not self._stopping.wait(EVICTION_INTERVAL_SECONDS):
            self.evict_stale()
