"""Upgrade of format 1 corpora, which may retain erased values in Parquet dictionaries and treat 1.1 and 1.10 as equal.

As in an erasure, a file is copied under a new prefix, and one transaction switches the row to it.
"""

import logging
from datetime import UTC, datetime
from typing import IO, Any

import pyarrow as pa
from sqlalchemy import select
from sqlalchemy.orm import Session

from topicd.core.columns.cells import to_nonblank_text, to_plain_array
from topicd.core.columns.text_pool import pool_columns
from topicd.core.columns.type_inference import NotationProfile
from topicd.core.columns.types import ColumnKind, is_date_type, is_number_type
from topicd.core.db import corpora, pending_deletions
from topicd.core.db.engine import acquire_deletion_lock
from topicd.core.db.tables import CORPUS_FORMAT_VERSION, IS_RUNNING, CorpusRow, JobRow, generate_id
from topicd.core.ingest.schema_inference import find_ambiguous_id_columns, list_id_candidates
from topicd.core.jobs import state
from topicd.core.jobs.garbage_collection import purge_deleted_files
from topicd.core.resources import Resources
from topicd.core.storage.corpus_file import CorpusFile, copy_corpus_without_ids, get_corpus_key, has_plain_types
from topicd.models.errors import NotFoundError, UnavailableError

log = logging.getLogger(__name__)


def upgrade_corpora(resources: Resources) -> None:
    """Upgrade every outdated corpus; the next call retries failures. Safe to run in concurrent processes."""
    with resources.transaction() as session:
        outdated = session.scalars(select(CorpusRow).where(CorpusRow.format_version < CORPUS_FORMAT_VERSION)).all()
    for corpus in outdated:
        log.info("Upgrading %s", corpus.id)
        try:
            upgrade_corpus(resources, corpus)
        except NotFoundError:
            continue  # It was deleted meanwhile.
        except (UnavailableError, pa.ArrowException) as error:  # Arrow's message may quote a cell.
            cause = error.detail if isinstance(error, UnavailableError) else type(error).__name__
            log.warning("Could not upgrade %s, so the next sweep retries: %s", corpus.id, cause)


def upgrade_corpus(resources: Resources, corpus: CorpusRow) -> None:
    """Upgrade the corpus, unless another process has changed its row since `corpus` was read."""
    with resources.artifacts.open_local_copy(get_corpus_key(corpus.prefix)) as file:
        records = CorpusFile(file, corpus.text_columns)
        kinds, ambiguous_id_columns = _refine_kinds(records, corpus), _find_ambiguous_id_columns(records, corpus)
        new_prefix = None if has_plain_types(file) else _write_staged_copy(resources, file, corpus)
    with resources.transaction() as session:
        acquire_deletion_lock(session)
        row = corpora.get_corpus(session, corpus.id, lock=True)
        is_unchanged = (row.prefix, row.format_version) == (corpus.prefix, corpus.format_version)
        if is_unchanged and (new_prefix is None or pending_deletions.commit_staged_files(session, [new_prefix])):
            row.column_kinds, row.ambiguous_id_columns = kinds, ambiguous_id_columns
            row.format_version = CORPUS_FORMAT_VERSION
            if new_prefix:
                _switch_prefix(session, row, new_prefix)
        elif new_prefix:
            pending_deletions.schedule_deletion(session, [new_prefix])
    purge_deleted_files(resources)


def _write_staged_copy(resources: Resources, file: IO[bytes], corpus: CorpusRow) -> str:
    prefix = f"corpora/{generate_id('copy')}"
    with resources.transaction() as session:
        pending_deletions.register_staged_files(session, corpus.id, [prefix])
    with resources.artifacts.open_writer(get_corpus_key(prefix)) as copy:
        copy_corpus_without_ids(file, copy, set(), unique_columns=[corpus.id_column, *corpus.text_columns])
    return prefix


def _switch_prefix(session: Session, corpus: CorpusRow, prefix: str) -> None:
    pending_deletions.expire_staged_files(session, corpus.id)
    pending_deletions.schedule_deletion(session, [corpus.prefix])
    corpus.prefix = prefix
    # A running job may be about to open the old file.
    state.requeue_jobs(session, (JobRow.corpus_id == corpus.id) & IS_RUNNING)


def _refine_kinds(records: CorpusFile, corpus: CorpusRow) -> dict[str, Any]:
    kinds = {name: ColumnKind.model_validate(kind) for name, kind in corpus.column_kinds.items()}
    profiles = {name: NotationProfile(name) for name, kind in kinds.items() if kind.kind != "text"}
    for index in range(len(records.group_sizes)):
        for name, cells in records.read_cells(index, list(profiles)).items():
            if not (is_number_type(cells.type) or is_date_type(cells.type)):
                profiles[name].add_cells(*pool_columns([to_plain_array(cells)]))
    upload_year = datetime.fromtimestamp(corpus.created_at, UTC).year
    kinds |= {name: profile.refine_kind(kinds[name], upload_year) for name, profile in profiles.items()}
    return {name: kind.model_dump(exclude_none=True) for name, kind in kinds.items()}


def _find_ambiguous_id_columns(records: CorpusFile, corpus: CorpusRow) -> list[str]:
    names = list_id_candidates(corpus.columns)
    if corpus.id_column and corpus.id_column not in names:  # Only the id_column option can have chosen it.
        names = [corpus.id_column]
    candidates = {}
    for name in names:
        chunks = (records.read_cells(index, [name])[name] for index in range(len(records.group_sizes)))
        candidates[name] = pa.chunked_array((to_nonblank_text(to_plain_array(cells)) for cells in chunks), pa.string())
    return find_ambiguous_id_columns(candidates, corpus.id_column)
