"""Upgrading a corpus stored by 0.1.0 removes erased values, and makes filters behave as on a new upload."""

import io
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sqlalchemy import select

from tests.core.test_erasure_selection import decode_parquet, read_stored_file, store_corpus
from tests.support import upload_files
from topicd.core.db import corpora
from topicd.core.db.migrate import migrate_database
from topicd.core.db.tables import CorpusRow
from topicd.core.query.slices import Slice
from topicd.core.resources import Resources
from topicd.core.services import corpus_upgrade
from topicd.core.services.erasure import erase_records
from topicd.core.settings import Settings
from topicd.core.storage.corpus_file import get_corpus_key
from topicd.models.errors import InvalidInputError


@pytest.fixture
def resources(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "fixtures/0.1.0/data.tar.xz", tmp_path, filter="data")
    resources = Resources(Settings(data_dir=tmp_path / "data", database_url=None, storage_url=None))
    migrate_database(resources.engine)
    yield resources
    resources.engine.dispose()


def get_corpus(resources, filename):
    with resources.transaction() as session:
        return session.scalars(select(CorpusRow).filter_by(filename=filename)).one()


def decode_all_files(resources):
    """Return the decoded corpus files, except that of tickets.csv, from which the customer was never erased."""
    prefixes = resources.artifacts.list_prefixes("corpora").keys() - {get_corpus(resources, "tickets.csv").prefix}
    return b"".join(decode_parquet(resources.artifacts.read(get_corpus_key(prefix))) for prefix in prefixes)


@pytest.mark.parametrize("failing_function", [None, "_switch_prefix", "purge_deleted_files"])
def test_upgrade_removes_erased_values_even_after_a_crash(resources, monkeypatch, failing_function):
    corpus = get_corpus(resources, "later.parquet")
    expected = pq.read_table(io.BytesIO(read_stored_file(resources, corpus.id))).to_pylist()
    assert b"erased-customer" in decode_all_files(resources)
    if failing_function:
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(corpus_upgrade, failing_function, lambda *_: 1 / 0)
            corpus_upgrade.upgrade_corpus(resources, corpus)
    corpus_upgrade.upgrade_corpora(resources)
    corpus_upgrade.upgrade_corpora(resources)
    assert b"erased-customer" not in decode_all_files(resources)
    assert pq.read_table(io.BytesIO(read_stored_file(resources, corpus.id))).to_pylist() == expected
    assert len(resources.artifacts.list_prefixes("corpora")) == 2


def test_late_upgrade_does_not_restore_an_erased_record(resources):
    outdated = get_corpus(resources, "later.parquet")
    content = read_stored_file(resources, outdated.id)
    erase_records(resources, outdated.id, ["T-9"], Slice())
    # Simulates an upgrade that downloaded the file before the erasure.
    resources.artifacts.write(get_corpus_key(outdated.prefix), content)
    corpus_upgrade.upgrade_corpus(resources, outdated)
    assert "T-9" not in pq.read_table(io.BytesIO(read_stored_file(resources, outdated.id)))["id"].to_pylist()
    assert len(resources.artifacts.list_prefixes("corpora")) == 3


def test_stored_versions_stay_distinct(resources):
    corpus = get_corpus(resources, "tickets.csv")
    assert corpus.column_kinds["version"]["kind"] == "number"
    assert erase_records(resources, corpus.id, [], Slice(where=["version:1.10"]), dry_run=True).record_count == 49


def test_upgrade_handles_views_duplicate_ids_and_two_digit_years(resources):
    columns = {"ticket_id": ["2", "1", "1"], "born": ["12/31/60", "12/31/20", "12/31/22"], "text": ["a b"] * 3}
    corpus = store_corpus(resources, upload_files.make_parquet(pa.table(columns)))
    table = pq.read_table(io.BytesIO(read_stored_file(resources, corpus.id)))
    schema = pa.schema([*list(table.schema)[:2], *((name, pa.string_view()) for name in table.column_names[2:])])
    resources.artifacts.write(get_corpus_key(corpus.prefix), upload_files.make_parquet(table.cast(schema)))
    with resources.transaction() as session:
        row = corpora.get_corpus(session, corpus.id)
        row.column_kinds = {"born": {"kind": "date", "date_order": "mdy"}}
        row.format_version, row.ambiguous_id_columns = 1, []
        row.created_at = datetime(2020, 6, 1, tzinfo=UTC).timestamp()

    with pytest.raises(InvalidInputError, match="'2' is ambiguous"):
        erase_records(resources, corpus.id, ["2"], Slice())
    assert erase_records(resources, corpus.id, [], Slice(where=["born:1922", "born:1960"])).record_count == 2
