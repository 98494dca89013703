"""The database schema, and keyset pagination by id. A change to a table needs a migration."""

import re
import secrets
import time
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    ColumnElement,
    Dialect,
    Double,
    ForeignKey,
    MetaData,
    String,
    TypeDecorator,
    false,
    func,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, column_property, mapped_column
from sqlalchemy.sql.functions import FunctionElement

from topicd.core.db.json_types import ModelSummary, TopicOverrides, WarningRecord, merge_overrides


class Now(FunctionElement[float]):
    """Seconds since the epoch by the database's clock, so that hosts need not agree on the time."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _compile_sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _compile_postgres_now(*_: Any, **__: Any) -> str:
    return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS DOUBLE PRECISION)"


class SanitizedText(TypeDecorator[str]):
    """Replaces NUL (invalid in Postgres) and lone surrogates (invalid in UTF-8) in every bound parameter."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and re.sub("[\0\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", value)


class SummaryJson(TypeDecorator[ModelSummary]):
    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: ModelSummary | None, dialect: Dialect) -> Any:
        return value and value.model_dump()

    def process_result_value(self, value: Any, dialect: Dialect) -> ModelSummary:
        return ModelSummary.model_validate(value)


# Ids compare bytewise, as in SQLite, regardless of the database's locale.
ID_TYPE = SanitizedText().with_variant(SanitizedText(collation="C"), "postgresql")


def generate_id(prefix: str) -> str:
    """Return an id that sorts by creation time, so that it can serve as a pagination cursor."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(4)}"


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE_STATUSES = (Status.QUEUED, Status.RUNNING)


class Kind(StrEnum):
    TRAIN = "train"
    BATCH = "batch"
    MERGE = "merge"
    LABEL = "label"
    REFIT = "refit"


class BaseRow(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        float: Double,
        str: SanitizedText,
        list[str]: JSON,
        dict[str, str]: JSON,
        dict[str, Any]: JSON(none_as_null=True),
        list[WarningRecord]: JSON,
        TopicOverrides: JSON(none_as_null=True),
    }

    id: Mapped[str] = mapped_column(ID_TYPE, primary_key=True, sort_order=-2)
    created_at: Mapped[float] = mapped_column(default=Now(), sort_order=-1)


CORPUS_FORMAT_VERSION = 2


class CorpusRow(BaseRow):
    __tablename__ = "corpora"

    prefix: Mapped[str]
    filename: Mapped[str | None]
    format: Mapped[str]
    columns: Mapped[list[str]]
    column_kinds: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")
    """A `ColumnKind` by column name. Empty for a corpus stored before revision 0003."""
    text_columns: Mapped[list[str]]
    id_column: Mapped[str | None]
    ambiguous_id_columns: Mapped[list[str]] = mapped_column(default=list, server_default="[]")
    """Columns whose values may be mistaken for the ids of other records."""
    format_version: Mapped[int] = mapped_column(default=CORPUS_FORMAT_VERSION, server_default="1")
    parts: Mapped[dict[str, str]] = mapped_column(default=dict, server_default="{}")
    """For a combined corpus: the id prefix of each upload that it copies, by corpus id. See `corpus_parts`."""
    documents: Mapped[int]
    skipped: Mapped[int]
    warnings: Mapped[list[WarningRecord]]

    @property
    def scored_by(self) -> list[str]:
        return _get_id_list(self, "scoring_ids")


class JobRow(BaseRow):
    __tablename__ = "jobs"

    kind: Mapped[str] = mapped_column(default=Kind.TRAIN)
    # Plain ids, not foreign keys: a job's row outlives its corpus and its model.
    corpus_id: Mapped[str | None] = mapped_column(index=True)  # None for the merge of an imported model.
    model_id: Mapped[str | None]
    model_name: Mapped[str | None]
    source_model_id: Mapped[str | None]  # The model of a batch or a labelling, or whose topic is the slice.
    parent_id: Mapped[str | None]  # The model that the job updates, merges or refits.
    batch_id: Mapped[str | None] = mapped_column(index=True)
    """Set for a shard, which the API never lists. Only the batch's row references the corpus and the model."""
    options: Mapped[dict[str, Any]]
    slice: Mapped[dict[str, Any] | None]
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    request_hash: Mapped[str | None]

    status: Mapped[str] = mapped_column(default=Status.QUEUED, index=True)
    stage: Mapped[str] = mapped_column(default="queued")
    progress: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[dict[str, Any] | None]
    result: Mapped[dict[str, Any] | None]
    warnings: Mapped[list[WarningRecord]] = mapped_column(default=list)
    timings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]

    attempt: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)
    restarted_by_erasure: Mapped[bool] = mapped_column(default=False, server_default=false())
    """Later erasures do not restart the job again, so that frequent ones cannot starve it."""
    lease_expires_at: Mapped[float | None]
    publishes: Mapped[int] = mapped_column(default=0)
    republish_at: Mapped[float]


IS_SHARD = JobRow.batch_id.is_not(None)
IS_ACTIVE = JobRow.status.in_(ACTIVE_STATUSES)
IS_RUNNING = JobRow.status == Status.RUNNING
IS_SUCCEEDED = JobRow.status == Status.SUCCEEDED


class ModelRow(BaseRow):
    __tablename__ = "models"

    name: Mapped[str | None] = mapped_column(unique=True)
    corpus_id: Mapped[str | None] = mapped_column(ForeignKey("corpora.id"), index=True)  # None if imported.
    job_id: Mapped[str | None] = mapped_column(unique=True)
    prefix: Mapped[str]
    summary: Mapped[ModelSummary] = mapped_column(SummaryJson)
    edits: Mapped[TopicOverrides] = mapped_column(default=dict, server_default="{}")
    """Users' labels, descriptions and hidden flags, and in `llm` a language model's texts."""
    topic_sizes: Mapped[TopicOverrides] = mapped_column(default=dict, server_default="{}")
    """Each topic's counts and `share` after an erasure. Empty while those in the model's files are current."""
    rewritten_prefix: Mapped[str | None]  # Of the training corpus's scores, once an erasure has rewritten them.
    corrections_version: Mapped[int] = mapped_column(default=0, server_default="0")
    """Incremented by each write of its corrections, to invalidate caches. 0 if it has never had one."""

    @property
    def topic_overrides(self) -> TopicOverrides:
        return merge_overrides(self.edits, self.topic_sizes)

    @property
    def scores_prefix(self) -> str:
        return self.rewritten_prefix or self.prefix

    @property
    def scored_corpora(self) -> list[str]:
        return _get_id_list(self, "scoring_ids")

    @property
    def names(self) -> list[str]:
        return _get_id_list(self, "alias_ids")


class AliasRow(BaseRow):
    """A reassignable name for a model. The name is the row's id."""

    __tablename__ = "names"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    previous_model_id: Mapped[str | None]
    moved_at: Mapped[float]


class ScoringRow(BaseRow):
    """A batch's scores of a corpus. Those of a model's training corpus are at its `scores_prefix`, and have no row."""

    __tablename__ = "scorings"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    corpus_id: Mapped[str] = mapped_column(ForeignKey("corpora.id"), index=True)
    job_id: Mapped[str] = mapped_column(unique=True)
    prefix: Mapped[str]


class CorrectionRow(BaseRow):
    """The topics that a user has set for a document. `id` is a hash of `document_id`."""

    __tablename__ = "corrections"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), primary_key=True, index=True)
    # Not a foreign key: copying a row to a derived model would then lock its corpus after a model, out of order.
    corpus_id: Mapped[str] = mapped_column(ID_TYPE, primary_key=True, index=True)
    document_id: Mapped[str] = mapped_column(JSON)  # JSON preserves NUL.
    topic_keys: Mapped[list[str]]
    first_version: Mapped[int]
    """The model's `corrections_version` when the document was first corrected."""


def _map_id_list(table: type[BaseRow], name: str, column: Mapped[str], foreign_key: Mapped[str]) -> None:
    """Load the related `column` values in the same query as `table`'s rows. No id or alias contains a slash."""
    query = select(func.aggregate_strings(column, "/")).where(foreign_key == table.id).correlate(table)
    table.__mapper__.add_property(name, column_property(query.scalar_subquery(), expire_on_flush=False))


def _get_id_list(row: BaseRow, name: str) -> list[str]:
    """Return the sorted values that `_map_id_list` loaded: none for a row that has just been inserted."""
    return sorted(set((vars(row).get(name) or "").split("/")) - {""})


_map_id_list(CorpusRow, "scoring_ids", ScoringRow.model_id, ScoringRow.corpus_id)
_map_id_list(ModelRow, "scoring_ids", ScoringRow.corpus_id, ScoringRow.model_id)
_map_id_list(ModelRow, "alias_ids", AliasRow.id, AliasRow.model_id)

PREFIX_COLUMNS = (CorpusRow.prefix, ModelRow.prefix, ModelRow.rewritten_prefix, ScoringRow.prefix)


class PendingDeletionRow(BaseRow):
    __tablename__ = "discards"

    path: Mapped[str]  # A prefix or a file's key.
    corpus_id: Mapped[str | None]  # Set for a staged file.
    due_at: Mapped[float]


class WorkerRow(BaseRow):
    __tablename__ = "workers"

    host: Mapped[str]
    seen_at: Mapped[float]


class DeploymentRow(BaseRow):
    """A single row, inserted by a migration. The artifact store records its id as its owner."""

    __tablename__ = "deployment"


def fetch_page[RowT: BaseRow](
    session: Session, table: type[RowT], *conditions: ColumnElement[bool], after: str | None, limit: int
) -> tuple[Sequence[RowT], str | None]:
    """Return up to `limit` rows, oldest first, and the cursor of the next page if there is one."""
    query = select(table).where(table.id > (after or ""), *conditions).order_by(table.id).limit(limit + 1)
    rows = session.scalars(query).all()
    return rows[:limit], rows[limit - 1].id if len(rows) > limit else None
