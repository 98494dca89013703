"""Deleting a corpus or a model, with everything that depends on it."""

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from topicd.core.db.corpora import get_corpus
from topicd.core.db.corrections import lock_corpus_models
from topicd.core.db.engine import acquire_deletion_lock, vacuum_sqlite
from topicd.core.db.models import get_model
from topicd.core.db.pending_deletions import expire_staged_files, schedule_deletion
from topicd.core.db.tables import IS_RUNNING, AliasRow, CorrectionRow, JobRow, ModelRow, ScoringRow
from topicd.core.errors import ConflictError
from topicd.core.jobs import state
from topicd.core.jobs.garbage_collection import purge_deleted_files
from topicd.core.resources import Resources
from topicd.core.services.disk_space import release_reserved_space
from topicd.core.services.redaction import redact_corpus_rows


def delete_corpus(resources: Resources, corpus_id: str, *, cascade: bool, force: bool = False) -> None:
    resources.artifacts.check_available()  # Fail early, so that text that is still stored is not reported as deleted.
    with release_reserved_space(resources):
        with resources.transaction() as session:
            _delete_corpus_rows(session, corpus_id, cascade=cascade, force=force)
        purge_deleted_files(resources)
        vacuum_sqlite(resources.engine)


def delete_model(resources: Resources, reference: str, *, force: bool = False) -> None:
    resources.artifacts.check_available()
    with release_reserved_space(resources):
        with resources.transaction() as session:
            acquire_deletion_lock(session)
            model = get_model(session, reference)
            _delete_model_rows(session, ModelRow.id == model.id, force=force)
        purge_deleted_files(resources)
        if model.corrections_version:
            vacuum_sqlite(resources.engine)


def _delete_corpus_rows(session: Session, corpus_id: str, *, cascade: bool, force: bool) -> None:
    acquire_deletion_lock(session)
    # The row lock waits for transactions that add a job, model or scoring, so that the statements below see them.
    corpus = get_corpus(session, corpus_id, lock=True)
    is_trained_on, reads_corpus = ModelRow.corpus_id == corpus_id, JobRow.corpus_id == corpus_id
    lock_corpus_models(session, corpus_id)
    model_ids = session.scalars(select(ModelRow.id).where(is_trained_on)).all()
    attempts = state.list_attempts(session, reads_corpus, IS_RUNNING)
    schedule_deletion(session, [corpus.prefix, *(attempt.prefix for attempt in attempts)])
    cancelled_ids = state.cancel_active_jobs(session, reads_corpus)
    if (cancelled_ids or model_ids) and not cascade:
        raise ConflictError(
            "corpus_in_use",
            f"Corpus {corpus_id} has {len(model_ids)} model(s) and {len(cancelled_ids)} unfinished job(s). "
            "Add cascade=true to delete the models and cancel the jobs with it.",
        )
    _delete_model_rows(session, is_trained_on, force=force)
    _delete_scorings(session, ScoringRow.corpus_id == corpus_id)
    session.execute(delete(CorrectionRow).filter_by(corpus_id=corpus_id))
    expire_staged_files(session, corpus_id)
    redact_corpus_rows(session, corpus, lambda _clause: True)
    session.execute(update(JobRow).where(reads_corpus).values(idempotency_key=None))
    session.delete(corpus)


def _delete_model_rows(session: Session, condition: ColumnElement[bool], *, force: bool) -> None:
    # The row locks wait for transactions that add a job or scoring, so that the statements below see them.
    models = session.scalars(select(ModelRow).where(condition).order_by(ModelRow.id).with_for_update()).all()
    ids = [model.id for model in models]
    aliases = session.scalars(delete(AliasRow).where(AliasRow.model_id.in_(ids)).returning(AliasRow.id)).all()
    if aliases and not force:
        raise ConflictError(
            "model_in_use",
            f"Clients may be calling a model that this would delete, as {', '.join(map(repr, sorted(aliases)))}. "
            "Move the alias with PUT /names/{name}, or add force=true to delete it too.",
        )
    detail = "The model that this job needs was deleted. Submit it again with another."
    reads_model = JobRow.source_model_id.in_(ids) | JobRow.parent_id.in_(ids)
    state.fail_active_jobs(session, reads_model, code="unknown_model", detail=detail)
    _delete_scorings(session, ScoringRow.model_id.in_(ids))
    schedule_deletion(session, {prefix for model in models for prefix in (model.prefix, model.scores_prefix)})
    session.execute(delete(ModelRow).where(ModelRow.id.in_(ids)))


def _delete_scorings(session: Session, condition: ColumnElement[bool]) -> None:
    schedule_deletion(session, session.scalars(delete(ScoringRow).where(condition).returning(ScoringRow.prefix)).all())
