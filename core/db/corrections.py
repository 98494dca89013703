"""Rows of users' corrections. A transaction that reads or writes them for another row first locks their model."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, insert, literal, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from topicd.core.db.corpus_parts import find_overlapping_corpora, translate_ids
from topicd.core.db.tables import CorpusRow, CorrectionRow, ModelRow
from topicd.models.errors import NotFoundError

NO_CORRECTIONS_MESSAGE = "The model has no corrections to learn. Add some with PUT /documents/{id}/topics."
MAX_BOUND_IDS = 10_000  # SQLite and Postgres limit the number of a statement's parameters.


class StoredCorrection(NamedTuple):
    document_id: str
    topic_keys: list[str]
    first_version: int


def read_corrections(session: Session, model_id: str, corpus_id: str) -> list[StoredCorrection]:
    query = select(CorrectionRow.document_id, CorrectionRow.topic_keys, CorrectionRow.first_version)
    rows = session.execute(query.filter_by(model_id=model_id, corpus_id=corpus_id).order_by(CorrectionRow.id))
    return [StoredCorrection(*row) for row in rows]


def list_corrected_corpora(session: Session, model_id: str) -> Sequence[CorpusRow]:
    corpus_ids = select(CorrectionRow.corpus_id).filter_by(model_id=model_id)
    return session.scalars(select(CorpusRow).where(CorpusRow.id.in_(corpus_ids)).order_by(CorpusRow.id)).all()


def write_corrections(
    session: Session, model_id: str, corpus: CorpusRow, changes: Mapping[str, list[str] | None]
) -> bool:
    """Store topic keys by document id, where None deletes a correction.

    Return False without storing any if `corpus` is stale, since an erasure may have removed one of the documents.
    """
    current_prefix = select(CorpusRow.prefix).filter_by(id=corpus.id)
    session.execute(current_prefix.with_for_update(read=True, key_share=True))
    increment = update(ModelRow).filter_by(id=model_id).values(corrections_version=ModelRow.corrections_version + 1)
    if (version := session.scalar(increment.returning(ModelRow.corrections_version))) is None:
        raise NotFoundError("unknown_model", f"Model {model_id} has just been deleted.")
    if session.scalar(current_prefix) != corpus.prefix:  # After the UPDATE, which is what locks SQLite.
        return False
    removed_ids = [document_id for document_id, keys in changes.items() if keys is None]
    delete_corrections(session, corpus.id, removed_ids, CorrectionRow.model_id == model_id)
    shared_fields = {"model_id": model_id, "corpus_id": corpus.id, "first_version": version}
    rows = [
        {"id": _hash_document_id(document_id), "document_id": document_id, "topic_keys": keys, **shared_fields}
        for document_id, keys in changes.items()
        if keys is not None
    ]
    if rows:
        upsert = (sqlite if session.get_bind().dialect.name == "sqlite" else postgresql).insert(CorrectionRow)
        new_values = {"topic_keys": upsert.excluded.topic_keys}
        session.execute(
            upsert.on_conflict_do_update(index_elements=["id", "model_id", "corpus_id"], set_=new_values), rows
        )
    return True


def copy_corrections(session: Session, parent_id: str, model: ModelRow) -> None:
    """Give the new `model` its parent's corrections of every corpus. The parent's row must be locked."""
    session.flush()
    copied = [
        CorrectionRow.__table__.c[name] for name in ("id", "created_at", "corpus_id", "document_id", "topic_keys")
    ]
    rows = select(*copied, literal(model.id), literal(0)).where(CorrectionRow.model_id == parent_id)
    session.execute(
        insert(CorrectionRow).from_select([*(each.name for each in copied), "model_id", "first_version"], rows)
    )
    corpus = session.get(CorpusRow, model.corpus_id) if model.corpus_id else None
    if corpus and corpus.parts:
        _move_corrections(session, model.id, corpus)
    model.corrections_version = int(bool(list_corrected_corpora(session, model.id)))


def _move_corrections(session: Session, model_id: str, combined: CorpusRow) -> None:
    """Move the model's corrections of documents that `combined` copies to the copies, unless those have their own."""
    corrected_ids = {each.document_id for each in read_corrections(session, model_id, combined.id)}
    for corpus_id, parts in find_overlapping_corpora(session, combined).items():
        keys_by_id = {each.document_id: each.topic_keys for each in read_corrections(session, model_id, corpus_id)}
        new_ids = translate_ids(keys_by_id, parts, combined.parts)
        delete_corrections(session, corpus_id, new_ids, CorrectionRow.model_id == model_id)
        shared_fields = {"model_id": model_id, "corpus_id": combined.id, "first_version": 0}
        session.add_all(
            CorrectionRow(
                id=_hash_document_id(new_id), document_id=new_id, topic_keys=keys_by_id[old_id], **shared_fields
            )
            for old_id, new_id in new_ids.items()
            if new_id not in corrected_ids
        )
        corrected_ids.update(new_ids.values())
    session.flush()


def lock_corpus_models(session: Session, corpus_id: str) -> None:
    """Lock the models that were trained on the corpus or have corrections of it, so that no job is copying those."""
    has_corrections = ModelRow.id.in_(select(CorrectionRow.model_id).filter_by(corpus_id=corpus_id))
    query = select(ModelRow.id).where((ModelRow.corpus_id == corpus_id) | has_corrections)
    session.execute(query.order_by(ModelRow.id).with_for_update())


def delete_corrections(
    session: Session, corpus_id: str, document_ids: Collection[str], *conditions: ColumnElement[bool]
) -> None:
    statement = delete(CorrectionRow).where(CorrectionRow.corpus_id == corpus_id, *conditions)
    for ids in batched(map(_hash_document_id, document_ids), MAX_BOUND_IDS, strict=False):
        session.execute(statement.where(CorrectionRow.id.in_(ids)), execution_options={"synchronize_session": False})


def _hash_document_id(document_id: str) -> str:
    """A document's id may be too long for a Postgres index, or contain NUL."""
    return hashlib.blake2b(document_id.encode(errors="replace"), digest_size=16).hexdigest()
