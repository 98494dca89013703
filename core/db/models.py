"""Model rows, and their names and aliases. An alias can be atomically reassigned from one model to another."""

import json
from collections.abc import Mapping
from types import EllipsisType
from typing import NamedTuple, Self

from sqlalchemy import Connection, Text, bindparam, cast, delete, func, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, aliased
from sqlalchemy.orm.exc import StaleDataError

from topicd.core.db.engine import acquire_deletion_lock
from topicd.core.db.json_types import TopicOverrides, merge_overrides
from topicd.core.db.tables import IS_ACTIVE, AliasRow, JobRow, ModelRow, Now
from topicd.core.errors import ConflictError
from topicd.models.errors import InvalidInputError, NotFoundError

MAX_MODELS_IN_ERROR = 20

_REFERENCE, _NamedModel = bindparam("reference", type_=ModelRow.id.type), aliased(ModelRow)
# A single statement, so that resolution is atomic while an alias is reassigned.
_MATCHES_REFERENCE = ModelRow.id == func.coalesce(
    select(AliasRow.model_id).where(AliasRow.id == _REFERENCE).scalar_subquery(),
    select(_NamedModel.id).where(_NamedModel.name == _REFERENCE).scalar_subquery(),
    _REFERENCE,
)
_VERSIONS = select(ModelRow.id, ModelRow.prefix, cast(ModelRow.edits, Text), cast(ModelRow.topic_sizes, Text)).limit(2)
_MODEL_BY_REFERENCE = select(ModelRow).where(_MATCHES_REFERENCE)
_VERSION_BY_REFERENCE = _VERSIONS.where(_MATCHES_REFERENCE)


class ModelVersion(NamedTuple):
    """A hashable key for a model's files and topic overrides."""

    id: str
    prefix: str
    edits_json: str
    topic_sizes_json: str

    @classmethod
    def from_row(cls, row: ModelRow) -> Self:
        return cls(row.id, row.prefix, json.dumps(row.edits), json.dumps(row.topic_sizes))

    def parse_overrides(self) -> TopicOverrides:
        return merge_overrides(json.loads(self.edits_json), json.loads(self.topic_sizes_json))


def find_model_version(connection: Connection, reference: str | None) -> ModelVersion | None:
    """Return the version of the model that `resolve_model` would return, without loading its row."""
    rows = connection.execute(_VERSIONS if reference is None else _VERSION_BY_REFERENCE, {"reference": reference}).all()
    return ModelVersion(*rows[0]) if len(rows) == 1 else None


def find_model(session: Session, reference: str) -> ModelRow | None:
    return session.scalar(_MODEL_BY_REFERENCE, {"reference": reference})


def get_model(session: Session, reference: str) -> ModelRow:
    model = find_model(session, reference)
    if model is None:
        raise NotFoundError("unknown_model", f"There is no model {reference!r}. GET /models lists them.")
    return model


def resolve_model(session: Session, reference: str | None) -> ModelRow:
    """Return the model that `reference` identifies, or the only model if `reference` is None."""
    if reference is not None:
        return get_model(session, reference)
    models = session.scalars(select(ModelRow).order_by(ModelRow.id.desc()).limit(MAX_MODELS_IN_ERROR + 1)).all()
    if not models:
        raise NotFoundError("no_model", "No model exists yet. Upload a corpus to POST /corpora and wait for its job.")
    if len(models) > 1:
        listed = [f"{model.id} ({model.name})" if model.name else model.id for model in models[:MAX_MODELS_IN_ERROR]]
        hint = " GET /models lists the rest." if len(models) > MAX_MODELS_IN_ERROR else ""
        raise InvalidInputError(
            "model_required", f"Several models exist, so choose one with model=<id or name>: {', '.join(listed)}.{hint}"
        )
    return models[0]


def lock_overrides(session: Session, model_id: str) -> tuple[TopicOverrides, TopicOverrides] | None:
    """Lock the model's row, and return its `edits` and `topic_sizes`, or None if it has been deleted."""
    # A no-op write locks the row on both SQLite and Postgres.
    statement = update(ModelRow).where(ModelRow.id == model_id).values(prefix=ModelRow.prefix)
    row = session.execute(statement.returning(ModelRow.edits, ModelRow.topic_sizes)).one_or_none()
    return None if row is None else (row.edits, row.topic_sizes)


def set_llm_texts(session: Session, model_id: str, texts: Mapping[str, Mapping[str, str]]) -> None:
    """Store a language model's `texts`, by topic key. An empty one also overrides a text in the model's files."""
    if overrides := lock_overrides(session, model_id):
        edits, _ = overrides
        edits |= {key: edits.get(key, {}) | {"llm": text} for key, text in texts.items()}
        session.execute(update(ModelRow).where(ModelRow.id == model_id).values(edits=edits))


def _build_name_taken_error(name: str | None, owner: str) -> ConflictError:
    return ConflictError("name_taken", f"The name {name!r} belongs to {owner}. Choose another, or release it first.")


def check_name_available(session: Session, name: str | None) -> None:
    if name is None:
        return
    owner = find_model(session, name) or session.scalar(select(JobRow).where(JobRow.model_name == name, IS_ACTIVE))
    if owner:
        raise _build_name_taken_error(name, owner.id)


def rename_model(session: Session, model: ModelRow, name: str | None) -> None:
    if name == model.name:
        return
    check_name_available(session, name)
    model.name = name
    try:
        session.flush()
    except IntegrityError as error:
        raise _build_name_taken_error(name, "another model") from error
    except StaleDataError as error:
        raise NotFoundError("unknown_model", "The model has just been deleted.") from error


def get_alias(session: Session, name: str) -> AliasRow:
    row = session.scalar(select(AliasRow).where(AliasRow.id == name))
    if row is None:
        raise NotFoundError("unknown_name", f"There is no alias {name!r}. GET /names lists them, and PUT creates one.")
    return row


def set_alias(session: Session, name: str, reference: str, expected: str | EllipsisType | None = ...) -> AliasRow:
    """Point `name` at a model. `expected`, if provided, is its required current target, or None for no target."""
    acquire_deletion_lock(session)  # Also excludes a concurrent deletion of the target.
    target, current = get_model(session, reference), find_model(session, name)
    if expected is not ...:
        expected_model = None if expected is None else find_model(session, expected)
        if expected_model is not current or (expected is not None and expected_model is None):
            actual = current.id if current else "no model"
            raise ConflictError("name_moved", f"The name {name!r} refers to {actual}, but `from` is {expected!r}.")
    session.execute(update(ModelRow).where(ModelRow.name == name).values(name=None))
    row = session.get(AliasRow, name) or AliasRow(id=name)
    if row.model_id != target.id:  # A repeated request preserves `previous_model_id`.
        row.model_id, row.previous_model_id, row.moved_at = target.id, current.id if current else None, Now()
        session.add(row)
        session.flush()
        session.refresh(row)
    return row


def delete_alias(session: Session, name: str) -> None:
    acquire_deletion_lock(session)
    session.execute(delete(AliasRow).where(AliasRow.id == get_alias(session, name).id))
