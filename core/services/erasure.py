"""Erasing records from a stored corpus.

Stored files are immutable. Copies without the records are staged under new prefixes, and one transaction switches the
rows to them if the rows still reference the copied files. Otherwise the erasure retries.
"""

import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, NamedTuple, Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from topicd.core.db import corpora, corrections, pending_deletions, tables
from topicd.core.db.corpus_parts import find_overlapping_corpora, get_parts, translate_ids
from topicd.core.db.engine import acquire_deletion_lock, vacuum_sqlite
from topicd.core.db.json_types import TopicOverrides
from topicd.core.db.tables import IS_ACTIVE, IS_RUNNING, CorpusRow, JobRow, ModelRow, ScoringRow, generate_id
from topicd.core.errors import ConflictError
from topicd.core.jobs import state
from topicd.core.jobs.garbage_collection import purge_deleted_files
from topicd.core.query.slices import Slice, find_unmatched_clauses, select_records
from topicd.core.resources import Resources
from topicd.core.services import redaction
from topicd.core.services.ambiguous_ids import check_ids_unambiguous
from topicd.core.services.corpus_upgrade import upgrade_corpus
from topicd.core.storage import scores_file
from topicd.core.storage.corpus_file import CorpusFile, copy_corpus_without_ids, get_corpus_key
from topicd.core.storage.embeddings_file import get_embeddings_key
from topicd.core.storage.model_files import load_model
from topicd.models.errors import NotFoundError, TopicdError, UnavailableError

MAX_ATTEMPTS = 10
PRUNING_POLL_SECONDS = 0.1

_erasure_lock = threading.Lock()  # Concurrent erasures within a process would only force each other to retry.


class ErasureResult(NamedTuple):
    ids: set[str]
    missing_ids: list[str]
    models: list[ModelRow]  # Those that were trained on an erased record.
    remaining_document_count: int

    @property
    def record_count(self) -> int:
        return len(self.ids)


class _ConcurrentUpdateError(Exception):
    """The corpus's files were replaced after they were read."""


class _CorpusSnapshot(NamedTuple):
    """Every row that references a corpus's records, ids or values."""

    corpus: CorpusRow
    models: Sequence[ModelRow]
    scorings: Sequence[ScoringRow]
    slices: list[Slice]

    @classmethod
    def read(cls, session: Session, corpus_id: str, *, lock: bool = False) -> Self:
        models = select(ModelRow).filter_by(corpus_id=corpus_id).order_by(ModelRow.id)
        slices = select(JobRow.slice).where(JobRow.corpus_id == corpus_id, JobRow.slice.is_not(None))
        corpus = corpora.get_corpus(session, corpus_id, lock=lock)
        if lock:
            corrections.lock_corpus_models(session, corpus_id)
        return cls(
            corpus,
            session.scalars(models).all(),
            session.scalars(select(ScoringRow).filter_by(corpus_id=corpus_id)).all(),
            list(map(Slice.model_validate, session.scalars(slices))),
        )

    @property
    def scores_prefixes(self) -> set[str]:
        return {*(model.scores_prefix for model in self.models), *(scoring.prefix for scoring in self.scorings)}

    @property
    def version(self) -> object:
        return self.corpus.prefix, self.scores_prefixes, {clause for each in self.slices for clause in each.where}


@dataclass
class _Erasure:
    """One attempt to erase records from `snapshot`."""

    resources: Resources
    snapshot: _CorpusSnapshot
    ids: set[str] = field(default_factory=set)
    document_count: int = 0
    new_prefixes: dict[str, str] = field(default_factory=dict)  # Of the files that contain `ids`, by current prefix.
    erased_clauses: set[str] = field(default_factory=set)  # They match no record now, and may quote an erased one.
    sizes_by_model: dict[str, tuple[int, TopicOverrides]] = field(default_factory=dict)

    def find_records(self, file: IO[bytes], ids: Collection[str], selection: Slice, is_copy: bool) -> None:
        corpus = self.snapshot.corpus
        row_filter, requested_ids = selection.parse_filter(corpus), set(ids) or None
        records = CorpusFile(file, corpus.text_columns)
        if not is_copy:  # A copy's ids are exact.
            check_ids_unambiguous(records, corpus, ids, row_filter)
        for group in records.iter_groups(row_filter.columns):
            mask = select_records(group, row_filter, requested_ids)
            self.ids.update(group.ids.filter(mask).to_pylist())
            self.document_count += group.is_document.filter(mask).true_count
        self.new_prefixes[corpus.prefix] = f"corpora/{generate_id('copy')}"
        for prefix in self.snapshot.scores_prefixes if self.ids else ():
            groups = scores_file.read_scores(self.resources.artifacts, prefix, ["id"])
            if any(not self.ids.isdisjoint(rows["id"].to_pylist()) for rows in groups):
                self.new_prefixes[prefix] = f"scores/{generate_id('copy')}"

    def replace_files(self, file: IO[bytes]) -> None:
        with self.resources.transaction() as session:
            pending_deletions.register_staged_files(session, self.snapshot.corpus.id, self.new_prefixes.values())
        try:
            self._write_staged_files(file)
            with self.resources.transaction() as session:
                self._switch_to_staged_files(session)
        except _ConcurrentUpdateError, TopicdError:  # After any other error, the commit may have succeeded.
            for prefix in self.new_prefixes.values():
                self.resources.artifacts.try_delete(prefix)
            raise

    def _write_staged_files(self, file: IO[bytes]) -> None:
        artifacts, corpus = self.resources.artifacts, self.snapshot.corpus
        with artifacts.open_writer(get_corpus_key(self.new_prefixes[corpus.prefix])) as copy:
            copy_corpus_without_ids(file, copy, self.ids, unique_columns=[corpus.id_column, *corpus.text_columns])
            remaining = CorpusFile(copy, corpus.text_columns)
            for job_slice in self.snapshot.slices:
                update = {"where": [clause for clause in job_slice.where if clause != redaction.ERASED_CLAUSE]}
                self.erased_clauses |= find_unmatched_clauses(remaining, corpus, job_slice.model_copy(update=update))
        for prefix in self.snapshot.scores_prefixes & self.new_prefixes.keys():
            groups = scores_file.read_scores_without_ids(artifacts, prefix, self.ids)
            scores_file.write_scores(artifacts, self.new_prefixes[prefix], groups)
        for row in self.snapshot.models:
            if new_prefix := self.new_prefixes.get(row.scores_prefix):
                model = load_model(artifacts, row.prefix, self.resources.encoders)
                self.sizes_by_model[row.id] = scores_file.read_topic_sizes(artifacts, model, new_prefix)

    def _switch_to_staged_files(self, session: Session) -> None:
        acquire_deletion_lock(session)
        current = _CorpusSnapshot.read(session, self.snapshot.corpus.id, lock=True)
        corpus, new_prefixes = current.corpus, self.new_prefixes
        is_unchanged = current.version == self.snapshot.version
        if not (is_unchanged and pending_deletions.commit_staged_files(session, new_prefixes.values())):
            raise _ConcurrentUpdateError
        pending_deletions.expire_staged_files(session, corpus.id)
        model_prefixes = {model.prefix for model in current.models}
        old_paths = [scores_file.get_scores_key(old) if old in model_prefixes else old for old in new_prefixes]
        # A model of a slice has no scores of a record outside it, but may have embedded it as a codebook's example.
        old_paths += map(get_embeddings_key, model_prefixes)
        pending_deletions.schedule_deletion(session, old_paths)
        corpus.prefix = new_prefixes[corpus.prefix]
        corpus.documents -= self.document_count
        corpus.skipped -= len(self.ids) - self.document_count
        for scoring in current.scorings:
            scoring.prefix = new_prefixes.get(scoring.prefix, scoring.prefix)
        for model in current.models:
            if model.id in self.sizes_by_model:
                document_count, model.topic_sizes = self.sizes_by_model[model.id]
                model.summary = model.summary.replace_sizes(document_count, model.topic_sizes)
                model.rewritten_prefix = new_prefixes[model.scores_prefix]
        corrections.delete_corrections(session, corpus.id, self.ids)
        _restart_jobs(session, corpus, self.erased_clauses)
        redaction.redact_corpus_rows(session, corpus, self.erased_clauses.__contains__)


def erase_records(
    resources: Resources, corpus_id: str, ids: Collection[str], selection: Slice, *, dry_run: bool = False
) -> ErasureResult:
    """Erase the records that match both `ids` and `selection.where`. Either may be empty, and is then ignored.

    Their copies in overlapping corpora are erased first, so that a retry after a crash still finds the records.
    """
    assert ids or selection.where
    resources.artifacts.check_available()
    with _erasure_lock:
        with resources.transaction() as session:
            corpus = corpora.get_corpus(session, corpus_id)
            has_copies = bool(find_overlapping_corpora(session, corpus))
        models_by_corpus: dict[str, list[ModelRow]] = {}
        if has_copies:
            matched = _erase_with_retries(resources, corpus_id, ids, selection, dry_run=True)
            _erase_copies(resources, corpus, matched.ids, models_by_corpus, dry_run)
        result = _erase_with_retries(resources, corpus_id, ids, selection, dry_run=dry_run)
        _erase_copies(resources, corpus, result.ids, models_by_corpus, dry_run)  # Those that were combined meanwhile.
    return result._replace(models=[*result.models, *chain.from_iterable(models_by_corpus.values())])


def _erase_copies(
    resources: Resources, corpus: CorpusRow, ids: set[str], models_by_corpus: dict[str, list[ModelRow]], dry_run: bool
) -> None:
    """Erase `ids` from each overlapping corpus that is not yet in `models_by_corpus`, and add its affected models."""
    while ids:
        with resources.transaction() as session:
            overlapping = find_overlapping_corpora(session, corpus)
        if not (pending_ids := overlapping.keys() - models_by_corpus.keys()):
            return
        for corpus_id in sorted(pending_ids):
            models_by_corpus[corpus_id] = []
            if copy_ids := list(translate_ids(ids, get_parts(corpus), overlapping[corpus_id]).values()):
                with suppress(NotFoundError):  # The corpus has just been deleted.
                    result = _erase_with_retries(resources, corpus_id, copy_ids, Slice(), dry_run=dry_run, is_copy=True)
                    models_by_corpus[corpus_id] = result.models


def _erase_with_retries(
    resources: Resources,
    corpus_id: str,
    ids: Collection[str],
    selection: Slice,
    *,
    dry_run: bool,
    is_copy: bool = False,
) -> ErasureResult:
    for _ in range(MAX_ATTEMPTS):
        _wait_for_pruning(resources, corpus_id)
        try:
            result = _attempt_erasure(resources, corpus_id, ids, selection, dry_run, is_copy)
        except _ConcurrentUpdateError:
            continue
        if not dry_run:  # Even if nothing matched: this may be the retry of an erasure that crashed here.
            purge_deleted_files(resources)
            vacuum_sqlite(resources.engine)
        return result
    detail = f"Corpus {corpus_id} changed during each of {MAX_ATTEMPTS} attempts, so nothing was erased. Try again."
    raise ConflictError("corpus_busy", detail)


def _wait_for_pruning(resources: Resources, corpus_id: str) -> None:
    """Each erasure makes a job prune its scores again, so consecutive erasures would otherwise starve it."""
    is_pruning = (JobRow.stage == state.PRUNING_STAGE) & IS_RUNNING & (JobRow.lease_expires_at > tables.Now())
    while True:
        with resources.transaction() as session:
            if not state.list_attempts(session, JobRow.corpus_id == corpus_id, is_pruning):
                return
        time.sleep(PRUNING_POLL_SECONDS)


def _attempt_erasure(
    resources: Resources, corpus_id: str, ids: Collection[str], selection: Slice, dry_run: bool, is_copy: bool
) -> ErasureResult:
    with resources.transaction() as session:
        snapshot = _CorpusSnapshot.read(session, corpus_id)
    erasure = _Erasure(resources, snapshot)
    try:
        if snapshot.corpus.format_version < tables.CORPUS_FORMAT_VERSION:  # Its column kinds could match other records.
            upgrade_corpus(resources, snapshot.corpus)
            raise _ConcurrentUpdateError
        with resources.artifacts.open_local_copy(get_corpus_key(snapshot.corpus.prefix)) as file:
            erasure.find_records(file, ids, selection, is_copy)
            if erasure.ids and not dry_run:
                erasure.replace_files(file)
    except UnavailableError as error:
        with resources.transaction() as session:
            # An erasure that commits first deletes the old files and this one's staged files, even during a write.
            if _CorpusSnapshot.read(session, corpus_id).version != snapshot.version:
                raise _ConcurrentUpdateError from error
        raise
    return ErasureResult(
        ids=erasure.ids,
        missing_ids=[record_id for record_id in dict.fromkeys(ids) if record_id not in erasure.ids],
        models=[model for model in snapshot.models if model.scores_prefix in erasure.new_prefixes],
        remaining_document_count=snapshot.corpus.documents - erasure.document_count,
    )


def _restart_jobs(session: Session, corpus: CorpusRow, erased_clauses: set[str]) -> None:
    """A running job has read the erased records, so it restarts, once. Afterwards it prunes its scores instead."""
    reads_corpus = JobRow.corpus_id == corpus.id
    attempts = set(state.list_attempts(session, reads_corpus, IS_RUNNING))
    if not corpus.documents:
        state.fail_active_jobs(session, reads_corpus, code="no_documents", detail=corpora.ALL_ERASED_MESSAGE)
    jobs = session.execute(select(JobRow.id, JobRow.slice).where(reads_corpus, IS_ACTIVE)).all()
    unmatched_ids = [job.id for job in jobs if job.slice and erased_clauses.intersection(job.slice["where"])]
    detail = "After an erasure, one of the clauses in where matches no record. Train again without it."
    state.fail_active_jobs(session, JobRow.id.in_(unmatched_ids), code="slice_erased", detail=detail)
    # A labelling restarts each time, since it would otherwise send erased text to the language model.
    must_restart = ~JobRow.restarted_by_erasure | (JobRow.kind == tables.Kind.LABEL)
    state.requeue_jobs(session, reads_corpus & IS_RUNNING & must_restart, restarted_by_erasure=True)
    stale_attempts = attempts.difference(state.list_attempts(session, reads_corpus, IS_RUNNING))
    pending_deletions.schedule_deletion(session, [attempt.prefix for attempt in stale_attempts])
    state.delete_shards(session, [job.id for job in jobs])
