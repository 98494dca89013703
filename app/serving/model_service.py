"""Resolves a model reference (an id, a name or an alias) to a loaded model with its users' edits."""

import sqlite3
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import NamedTuple, cast

from sqlalchemy import Engine

from topicd.app.schemas.models import ComparisonResponse
from topicd.app.schemas.topics import TopicPatch
from topicd.app.serving.cache import LoadingCache
from topicd.core.db.models import ModelVersion, find_model_version, resolve_model, set_llm_texts
from topicd.core.db.tables import ModelRow
from topicd.core.resources import Resources
from topicd.core.services.topic_edits import edit_topic
from topicd.core.storage.artifacts import FILE_MISSING
from topicd.core.storage.model_files import get_weights_size, load_model
from topicd.models.analysis.comparison import compare_models
from topicd.models.errors import InvalidInputError, TopicdError
from topicd.models.fitted.model import TopicModel


class ResolvedModel(NamedTuple):
    id: str
    model: TopicModel


class _CacheEntry:
    def __init__(self, resources: Resources, prefix: str) -> None:
        self.stored_model = model = load_model(resources.artifacts, prefix, resources.encoders)
        self.nbytes = model.nbytes
        # An edited model shares the stored model's arrays, so an edit loads nothing.
        self.apply_edits = lru_cache(maxsize=1)(lambda version: model.apply_edits(version.parse_overrides()))


class _ModelVersionCache:
    """For SQLite, whose readers never block the event loop. Cleared when `data_version` shows any process's commit."""

    def __init__(self, engine: Engine) -> None:
        connection = engine.connect()  # Dedicated, so that a lookup never waits for the pool.
        self._sqlite = cast(sqlite3.Connection, connection.connection.driver_connection)
        # Not cachetools, whose hits are several times slower: this runs on each inference request.
        self._find_version = lru_cache(maxsize=256)(partial(find_model_version, connection))
        self._data_version: object = None

    def find_version(self, reference: str | None) -> ModelVersion | None:
        try:
            data_version = self._sqlite.execute("PRAGMA data_version").fetchall()
        except sqlite3.Error:
            return None  # The uncached path then reports the error.
        if data_version != self._data_version:
            self._data_version = data_version
            self._find_version.cache_clear()
        return self._find_version(reference)


class ModelService:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._cache = LoadingCache(
            partial(_CacheEntry, resources),
            max_bytes=resources.settings.model_cache_mb * 2**20,
            estimate_bytes=partial(get_weights_size, resources.artifacts),
        )

    @cached_property
    def _versions(self) -> _ModelVersionCache | None:
        """Lazy, because it opens a connection."""
        return _ModelVersionCache(self._resources.engine) if self._resources.engine.dialect.name == "sqlite" else None

    def get_row(self, reference: str | None) -> ModelRow:
        """Query on each call, so that no process serves a deleted model or an alias's former target."""
        with self._resources.transaction() as session:
            return resolve_model(session, reference)

    def load_model(self, row: ModelRow) -> TopicModel:
        return self._cache.get(row.prefix).apply_edits(ModelVersion.from_row(row))

    def run_with_model[T](self, reference: str | None, operation: Callable[[ModelRow], T]) -> T:
        """Return `operation(row)`. Retry if meanwhile the reference changed target or an erasure replaced a file."""
        row, is_first_attempt = self.get_row(reference), True
        while True:
            try:
                return operation(row)
            except TopicdError as error:
                previous_id, row = row.id, self.get_row(reference)
                if row.id == previous_id and not (is_first_attempt and error.code == FILE_MISSING):
                    raise
                is_first_attempt = False

    def resolve(self, reference: str | None) -> ResolvedModel:
        with self._resources.engine.connect() as connection:
            cached = self._find_cached(find_model_version(connection, reference))
        return cached or self.run_with_model(reference, lambda row: ResolvedModel(row.id, self.load_model(row)))

    def resolve_without_blocking(self, reference: str | None) -> ResolvedModel | None:
        """Return the model if it is loaded and the database is SQLite. Call only from the event loop."""
        return self._find_cached(self._versions.find_version(reference)) if self._versions else None

    def get_model(self, reference: str | None) -> TopicModel:
        return self.resolve(reference).model

    def edit_topic(self, reference: str | None, topic_id: int, patch: TopicPatch) -> str:
        """Return the id of the edited model."""
        model_id, entry = self.run_with_model(reference, lambda row: (row.id, self._cache.get(row.prefix)))
        with self._resources.transaction() as session:
            edit_topic(session, model_id, entry.stored_model, topic_id, patch.model_dump(exclude_unset=True))
        return model_id

    def delete_llm_texts(self, reference: str) -> None:
        model_id, model = self.resolve(reference)
        with self._resources.transaction() as session:
            set_llm_texts(session, model_id, {topic.key: {} for topic in model.topics})

    def compare_models(self, reference: str, other_reference: str | None) -> ComparisonResponse:
        """Return the topic pairings with `other_reference`, which defaults to the model's parent."""
        row, model = self.run_with_model(reference, lambda row: (row, self.load_model(row)))
        if not (other_reference := other_reference or row.summary.parent_id):
            raise InvalidInputError("model_required", f"Model {row.id} has no parent. Pass with=<id or name>.")
        other = self.resolve(other_reference)
        return ComparisonResponse(items=compare_models(model, other.model), model_id=row.id, other_model_id=other.id)

    def _find_cached(self, version: ModelVersion | None) -> ResolvedModel | None:
        entry = version and self._cache.get_if_cached(version.prefix)
        return ResolvedModel(version.id, entry.apply_edits(version)) if version and entry else None
