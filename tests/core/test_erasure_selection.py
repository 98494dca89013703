"""An erasure removes exactly the selected records, and leaves none of their values."""

import io
import json
import random
import re
import uuid
import zipfile
from compression import zstd
from datetime import date, timedelta
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic_core import to_json

from tests.support import upload_files
from tests.support.stored_rows import StoredUpload
from topicd.core.db import corpora
from topicd.core.db.corpora import ScoredCorpus
from topicd.core.exports import documents
from topicd.core.exports.csv_file import write_csv
from topicd.core.exports.table import write_parquet
from topicd.core.exports.xlsx_file import write_xlsx
from topicd.core.ingest import corpus_writer
from topicd.core.ingest.source import ReadOptions
from topicd.core.ingest.upload import Upload
from topicd.core.query.document_index import DocumentIndex, DocumentIndexKey
from topicd.core.query.filters import get_column, parse_where
from topicd.core.query.grouping import group_values
from topicd.core.query.selection import CorpusSelection, Hit, read_documents
from topicd.core.query.slices import Slice
from topicd.core.services.erasure import erase_records
from topicd.core.storage.corpus_file import get_corpus_key
from topicd.core.storage.scores_file import build_scores_table, write_scores
from topicd.models.errors import InvalidInputError
from topicd.models.results import Inference, Tag

ROW_COUNT = 40
CATEGORY = pa.dictionary(pa.int32(), pa.string())


def make_secret(key):
    return f"secret-{key:03}"


def make_time(key):
    return f"2024-01-01T00:00:00.{key:09}"


def make_json_list(key):
    return json.dumps([make_secret(key)])


# Each column's type, its value for an integer key, and that value in a clause. Values rise with their keys.
ORDERED_COLUMNS = {
    "int8": (pa.int8(), lambda key: key - 50, None),
    "int64": (pa.int64(), lambda key: -(2**63) + key, None),
    "uint64": (pa.uint64(), lambda key: 2**64 - 100 + key, None),
    "float16": (pa.float16(), lambda key: key / 10, None),
    "float32": (pa.float32(), lambda key: key / 10, None),
    "float64": (pa.float64(), lambda key: 1 + key * 2**-52, None),
    "decimal32": (pa.decimal32(9, 9), lambda key: Decimal(key).scaleb(-9), None),
    "decimal256": (pa.decimal256(60, 30), lambda key: Decimal(f"{10**25}.{key:030}"), None),
    "digits": (pa.string(), lambda key: str(10**22 + key), None),
    "date": (pa.date32(), lambda key: date(1969, 12, 1) + timedelta(key), None),
    "timestamp": (pa.timestamp("ns", "Europe/Paris"), lambda key: 1_704_067_200 * 10**9 + key, make_time),
    "time_text": (pa.string(), make_time, None),
}
COLUMNS = ORDERED_COLUMNS | {
    "string": (pa.string(), make_secret, None),
    "dotted": (pa.string(), lambda key: f"1.{key}", None),
    "large_string": (pa.large_string(), make_secret, None),
    "string_view": (pa.string_view(), make_secret, None),
    "dictionary": (CATEGORY, make_secret, None),
    "binary": (pa.binary(), lambda key: bytes([128 + key]), lambda key: f"\\x{128 + key:x}"),
    "binary_view": (pa.binary_view(), lambda key: make_secret(key).encode(), make_secret),
    "fixed_binary": (pa.binary(10), lambda key: make_secret(key).encode(), make_secret),
    "uuid": (pa.uuid(), lambda key: uuid.UUID(int=key).bytes, lambda key: uuid.UUID(int=key)),
    "json": (pa.json_(), lambda key: json.dumps(make_secret(key)), make_secret),
    "duration": (pa.duration("ns"), lambda key: key, None),
    "time": (pa.time64("ns"), lambda key: key, lambda key: f"00:00:00.{key:09}"),
    "list": (pa.list_(CATEGORY), lambda key: [make_secret(key)], make_json_list),
    "large_list": (pa.large_list(pa.string_view()), lambda key: [make_secret(key)], make_json_list),
    "list_view": (pa.list_view(pa.string()), lambda key: [make_secret(key)], make_json_list),
    "times": (pa.list_(pa.duration("ns")), lambda key: [key], lambda key: f'["{key}"]'),
    "struct": (
        pa.struct({"a": CATEGORY}),
        lambda key: {"a": make_secret(key)},
        lambda key: json.dumps({"a": make_secret(key)}),
    ),
    "map": (
        pa.map_(pa.string(), CATEGORY),
        lambda key: [("a", make_secret(key))],
        lambda key: json.dumps([["a", make_secret(key)]]),
    ),
}


def store_corpus(resources, content, file_format=None, **options):
    upload = Upload(io.BytesIO(content), file_format, options=ReadOptions(**options))
    corpus = corpus_writer.store_upload(resources.artifacts, upload)
    with resources.transaction() as session:
        session.add(corpus)
    return corpus


def read_stored_file(resources, corpus_id):
    with resources.transaction() as session:
        return resources.artifacts.read(get_corpus_key(corpora.get_corpus(session, corpus_id).prefix))


def decode_parquet(content):
    """Return the footer, and every page after decompression: dictionary pages and their unused values too."""
    parquet = pq.ParquetFile(io.BytesIO(content))
    chunks = [content, str(parquet.metadata.to_dict()).encode()]
    frames = content.split(b"\x28\xb5\x2f\xfd")[1:]  # zstd's magic number
    chunks += [zstd.ZstdDecompressor().decompress(b"\x28\xb5\x2f\xfd" + frame) for frame in frames]
    for index in range(parquet.num_row_groups):
        sink = io.BytesIO()
        table = parquet.read_row_group(index)
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        chunks.append(sink.getvalue())
    return b"".join(chunks)


def create_table(generator):
    """Return a table with a column of each type, and its rows' keys. All columns of a row have one key, or are null."""
    keys = [generator.choice([None, *range(1, 30)]) for _ in range(ROW_COUNT)]
    columns = {
        name: pa.array([key and make_value(key) for key in keys], data_type)
        for name, (data_type, make_value, _) in COLUMNS.items()
    }
    columns |= {
        "null": pa.nulls(ROW_COUNT),
        "bool8": pa.array([1] * ROW_COUNT, pa.bool8()),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((ROW_COUNT, 2, 2))),
        "text": pa.array([f"about {make_secret(key or 0)}" for key in keys], pa.string_view()),
    }
    return pa.table(columns), keys


def create_clauses(generator, name, keys):
    """Return random clauses on a column, and the keys that they select."""
    _, make_value, make_literal = COLUMNS[name]
    make_literal = make_literal or make_value
    key = generator.choice(keys)
    clauses, selected = [f"{name}:{make_literal(key) if key else ''}"], {key}
    if name in ORDERED_COLUMNS:
        low, is_open = generator.randrange(1, 30), generator.randrange(2)
        clauses.append(f"{name}:{make_literal(low)}..{'<' * is_open}{make_literal(low + 2)}")
        selected.update(range(low, low + 3 - is_open))
    return clauses, selected


def score_corpus(resources, corpus):
    theta = np.full((ROW_COUNT, 2), 0.5, np.float32)
    scores = Inference(theta, [[Tag(1, 1, [])]] * ROW_COUNT, [True] * ROW_COUNT, theta, theta[:, 0])
    write_scores(
        resources.artifacts, "scores/all", [build_scores_table([str(row + 1) for row in range(ROW_COUNT)], scores)]
    )
    return ScoredCorpus(corpus, "scores/all")


def export_documents(resources, scored, where, write):
    model = SimpleNamespace(topics=[SimpleNamespace(id=index, label="label", parent=None) for index in range(2)])
    with documents.open_scored_documents(
        resources.artifacts, model, scored, where, documents.TagOptions()
    ) as scored_documents:
        return b"".join(write(scored_documents.build_documents_table()))


def find_secret_keys(content):
    return {int(key) for key in re.findall(rb"secret-(\d{3})", content)} - {0}


@pytest.mark.parametrize("seed", range(3))
def test_erasure_removes_exactly_the_selected_records_of_any_type(resources, seed):
    generator = random.Random(seed)
    table, keys = create_table(generator)
    content = upload_files.make_parquet(table, row_group_size=generator.randrange(15, 40))
    corpus = store_corpus(resources, content)
    remaining = dict(enumerate(keys, 1))
    names = generator.sample(list(COLUMNS), len(COLUMNS))
    for name in names:
        clauses, selected = create_clauses(generator, name, list(remaining.values()) or keys)
        is_dry_run = name not in names[-4:]
        expected = {str(row) for row, key in remaining.items() if key in selected}
        all_ids = [str(row) for row in remaining]
        erased = erase_records(resources, corpus.id, all_ids, Slice(where=clauses), dry_run=is_dry_run)
        assert set(all_ids) - set(erased.missing_ids) == expected, clauses
        if not is_dry_run:
            remaining = {row: key for row, key in remaining.items() if key not in selected}

    stored = read_stored_file(resources, corpus.id)
    original = StoredUpload(content, None).parquet.read()
    assert pq.read_table(io.BytesIO(stored)) == original.take([row - 1 for row in remaining])
    with resources.transaction() as session:
        corpus = corpora.get_corpus(session, corpus.id)
    assert set(resources.artifacts.list_prefixes("corpora")) == {corpus.prefix}
    exported = export_documents(resources, score_corpus(resources, corpus), parse_where([], corpus), write_parquet)
    for parquet in (stored, exported):
        assert find_secret_keys(decode_parquet(parquet)) == set(remaining.values()) - {None}
        metadata = pq.read_metadata(io.BytesIO(parquet)).to_dict()
        assert not any(column["statistics"] for each in metadata["row_groups"] for column in each["columns"])


def test_every_type_works_in_previews_documents_trends_and_exports(resources):
    generator = random.Random(0)
    table, keys = create_table(generator)
    content = upload_files.make_parquet(table, row_group_size=25)
    assert len(corpus_writer.preview_upload(Upload(io.BytesIO(content), None))[1]) == 5
    corpus = store_corpus(resources, content)
    scored = score_corpus(resources, corpus)
    document_index = DocumentIndex(resources.artifacts, DocumentIndexKey(corpus.prefix, scored.prefix, ("text",)))
    listed = read_documents(
        [CorpusSelection(corpus, document_index, parse_where([], corpus))], [Hit(0, row) for row in range(ROW_COUNT)]
    )
    metadata = orjson.loads(to_json([document["metadata"] for document in listed], bytes_mode="base64"))
    for name in COLUMNS:
        clauses, selected = create_clauses(generator, name, keys)
        assert document_index.get_mask(parse_where(clauses, corpus)).tolist() == [key in selected for key in keys], (
            clauses
        )
        assert len({str(row[name]) for row in metadata}) == len(set(keys)), name
        column = get_column(corpus, name, "by", None, None)
        groups = group_values(document_index.get_column_values(column), None, exact_spelling=column.kind.exact_spelling)
        for index, value in list(enumerate(groups.values))[:3]:
            assert (
                document_index.get_mask(parse_where([f"{name}:{value or ''}"], corpus))
                == (groups.group_indices == index)
            ).all()

    key = next(filter(None, keys))
    where = parse_where([f"dictionary:{make_secret(key)}"], corpus)
    assert find_secret_keys(decode_parquet(export_documents(resources, scored, where, write_parquet))) == {key}
    assert find_secret_keys(export_documents(resources, scored, where, write_csv)) == {key}
    workbook = zipfile.ZipFile(io.BytesIO(export_documents(resources, scored, where, write_xlsx)))
    assert find_secret_keys(b"".join(map(workbook.read, workbook.namelist()))) == {key}


@pytest.mark.parametrize("cells", [pa.array(["{"], pa.json_()), pa.array([0], pa.timestamp("ms", "Mars/Olympus"))])
def test_invalid_parquet_values_are_rejected_at_upload(cells):
    with pytest.raises(InvalidInputError, match="Column 'odd' has values that are invalid"):
        StoredUpload(upload_files.make_parquet(pa.table({"text": ["a b"], "odd": cells})), None)


def test_categorical_column_is_stored_in_linear_space():
    names = pa.array([uuid.UUID(int=random.Random(row).getrandbits(128)).hex for row in range(10_000)])
    content = upload_files.make_parquet(pa.table({"text": ["a b"] * len(names), "customer": names.dictionary_encode()}))
    groups = StoredUpload(content, None).parquet.metadata.to_dict()["row_groups"]
    assert sum(each["total_byte_size"] for each in groups) < 2 * names.nbytes


def store_tickets(resources, columns, **options):
    rows = [[*columns, "text"], *([*cells, "my parcel is late"] for cells in zip(*columns.values(), strict=True))]
    return store_corpus(resources, "\n".join(",".join(map(str, row)) for row in rows).encode(), "csv", **options)


TICKETS = list(range(30, 10, -1))


@pytest.mark.parametrize(
    ("columns", "record_id", "clause"),
    [
        ({"ticket_id": [*TICKETS, 30]}, "17", "ticket_id:14"),
        ({"ticket_id": [*TICKETS, ""]}, "17", "ticket_id:14"),
        ({"ticket_id": [*TICKETS, 30]}, "10", "ticket_id:21"),
        ({"id": [f"{ticket}.0" for ticket in [*TICKETS, 30]]}, "17", "id:14.0"),
        ({"id": [5, "", 7]}, "2", "id:"),
        ({"ticket_id": [*TICKETS, 30], "user_id": range(21)}, "17", "user_id:17"),
    ],
)
def test_ambiguous_id_is_rejected_until_a_clause_confirms_it(resources, columns, record_id, clause):
    corpus = store_tickets(resources, columns)
    stored = read_stored_file(resources, corpus.id)
    with pytest.raises(InvalidInputError, match=f"'{record_id}' is ambiguous.*where={next(iter(columns))}:{record_id}"):
        erase_records(resources, corpus.id, [record_id], Slice())
    assert read_stored_file(resources, corpus.id) == stored
    assert erase_records(resources, corpus.id, [record_id], Slice(where=[clause])).record_count == 1


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"ticket_id": ["T-1", "T-2", "T-2"]}, {}),
        ({"ticket_id": [1001, 1002, 1002]}, {}),
        ({"ticket_id": [1, 2, 3, 3]}, {}),
        ({"id": [3, "", 4, 5], "key": [1, 2, 3, 4]}, {"id_column": "key"}),
        ({"shop_id": [2, 2, 1], "ticket_id": [3, 1, 2]}, {}),
    ],
)
def test_unambiguous_id_is_erased(resources, columns, options):
    assert erase_records(resources, store_tickets(resources, columns, **options).id, ["2"], Slice()).record_count == 1
