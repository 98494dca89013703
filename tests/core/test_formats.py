import datetime
import decimal
import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import upload_files
from tests.support.stored_rows import StoredUpload, seeded
from topicd.core.ingest.batches import MAX_BATCH_RECORDS
from topicd.core.limits import TooLargeError
from topicd.models.errors import InvalidInputError

ROWS = [["id", "stars", "review"], [7, 4.5, "Café was shut"], [8, 2.0, "Late again"]]
TEXTS = {"7": "Café was shut", "8": "Late again"}
A, B = ({"id": int(name), "review": text} for name, text in TEXTS.items())


@pytest.mark.parametrize("save", [upload_files.make_xlsx, upload_files.make_xls, upload_files.make_ods])
@pytest.mark.parametrize("declared_format", ["excel", "csv", None])
def test_workbook_is_detected_regardless_of_declared_format(save, declared_format):
    stored = StoredUpload(save([["Survey of May"], *ROWS, ["Total", 6.5]]), declared_format)
    assert (stored.format, stored.texts, stored.read_column("stars")) == ("excel", TEXTS, ["4.5", "2"])
    assert stored.warnings == ["title_rows", "footer_rows"]


def test_workbook_preserves_zero_padding_dates_and_decimal_point():
    rows = [["id", "day", "rate", "text"], [7, datetime.date(2024, 2, 1), 1.234, "a b"]]
    stored = StoredUpload(upload_files.make_xlsx(rows, formats={"A2": "00000"}), "excel")
    assert stored.records == [{"id": "00007", "day": "2024-02-01", "rate": "1.234", "text": "a b"}]
    assert (stored.schema.kinds["day"].kind, stored.schema.kinds["rate"].decimal) == ("date", "point")


def test_sheet_with_most_text_is_the_default():
    book = upload_files.make_xlsx(ROWS, About=[["text"], ["By us"]], Empty=[])
    assert (StoredUpload(book).texts, StoredUpload(book).warnings) == (TEXTS, ["other_sheets"])
    assert StoredUpload(book, sheet="about").texts == StoredUpload(book, sheet="1").texts == {"1": "By us"}
    with pytest.raises(InvalidInputError, match=r"\['About', 'Empty', 'Data'\]"):
        StoredUpload(book, sheet="May")


def test_parquet_preserves_types_and_tokens():
    table = pa.table(
        {
            "id": pa.array([7, 8], pa.int16()),
            "review": pa.array(TEXTS.values(), pa.large_string()),
            "price": [decimal.Decimal("1.234"), None],
            "at": pa.array([0, 10**9], pa.timestamp("ns", "Asia/Tokyo")),
            "shop": pa.array(["a", "b"]).dictionary_encode(),
            "tags": [[{"name": "x"}], []],
            "photo": [b"\xff", None],
            "tokens": [["shut"], None],
        }
    )
    stored = StoredUpload(upload_files.make_parquet(table, row_group_size=1), None)
    assert stored.documents == {"7": ("Café was shut", ["shut"]), "8": ("Late again", None)}
    for name in table.column_names[:-1]:
        expected_type = pa.string() if name in ("review", "shop") else table[name].type
        assert (stored.read_cells(name).type, stored.read_column(name)) == (expected_type, table[name].to_pylist())
    assert [stored.schema.kinds[name].kind for name in ("price", "at", "shop")] == ["number", "date", "text"]


def test_decompression_bombs_are_rejected():
    repeated = pa.DictionaryArray.from_arrays([0] * 5000, ["word " * 200_000])
    for content in (
        upload_files.make_parquet(pa.table({"text": repeated}), store_schema=False),
        upload_files.make_ods(ROWS, repeats=10**8),
    ):
        with pytest.raises(TooLargeError, match="decompresses"):
            StoredUpload(content, None)


@pytest.mark.parametrize(
    "content",
    [
        [A, B],
        {"count": 2, "errors": [], "facets": ["a"], "result": {"items": [A, B]}},
        {"id": [7, 8], "review": list(TEXTS.values())},
        {"id": {"0": 7, "1": 8}, "review": dict(enumerate(TEXTS.values()))},
        {"0": A, "1": B},
        {"7": {"review": A["review"]}, "8": {"review": B["review"]}},
        TEXTS,
        {"columns": list(A), "index": [0, 1], "data": [list(A.values()), list(B.values())]},
        {"schema": {"fields": [{"name": "id", "type": "integer"}] * 9}, "data": [A, B]},
        [list(A), list(A.values()), list(B.values())],
        [{"id": item["id"], "fields": {"body": {"plain": item["review"]}}} for item in (A, B)],
        f"{json.dumps(A)}\r\n\r\n{json.dumps(B, indent=2)}",
    ],
)
@pytest.mark.parametrize("declared_format", ["json", "jsonl"])
def test_json_layouts_yield_identical_documents(content, declared_format):
    assert StoredUpload(content if isinstance(content, str) else json.dumps(content), declared_format).texts == TEXTS


def test_json_field_may_appear_or_change_type_in_later_batch():
    items = [{"text": "word " * 40, "n": "one"}] * MAX_BATCH_RECORDS + [{"text": "a b", "n": 2, "id": "z"}]
    stored = StoredUpload(json.dumps(items), "json")
    assert [(row["n"], row["id"]) for row in (stored.records[0], stored.records[-1])] == [("one", None), (2, "z")]
    assert list(stored.texts)[-2:] == [str(MAX_BATCH_RECORDS), "z"]


def test_zip_yields_record_per_member_and_warns_for_members_without_text():
    readable = {
        "a/Café.txt": "Plain words",
        "a/b.HTML": "<script>x()</script><p>Fish &amp; <b>ch</b>ips</p><p>Tea</p>",
        "c.pdf": upload_files.make_pdf("A printed page"),
        "d.docx": upload_files.make_docx("A letter", "A cell"),
    }
    unreadable = {
        "scan.pdf": upload_files.make_pdf(""),
        "cut.pdf": b"%PDF-1",
        "cut.docx": b"PK",
        "old.txt": b"caf\xe9",
        "e.png": upload_files.PNG,
    }
    stored = StoredUpload(
        upload_files.make_zip({**readable, **unreadable, "__MACOSX/a/._b.txt": "x", ".DS_Store": "x", "a/": ""}), None
    )
    texts = ["Plain words", "Fish & chips\nTea", "A printed page", "A letter\nA cell"]
    assert stored.texts == dict(zip(readable, texts, strict=True))
    assert stored.read_column("id") == [*readable, *unreadable]
    assert stored.warnings == ["no_text", "malformed_file", "malformed_file", "wrong_encoding", "unsupported_format"]
    assert all(f"{name}: " in stored.details for name in unreadable)


def test_zip_member_name_is_decoded_without_utf8_flag():
    content = upload_files.make_zip({"cafxx.txt": "a b"}).replace(b"cafxx", "café".encode())
    assert StoredUpload(content, "zip").texts == {"café.txt": "a b"}


def test_zip_with_single_table_is_read_as_that_table():
    stored = StoredUpload(
        upload_files.make_zip({"export/a.xlsx": upload_files.make_xlsx(ROWS), "README.md": "About it"}), "zip"
    )
    assert (stored.format, stored.texts, stored.warnings) == ("excel", TEXTS, ["files_left_out"])


TSV_HEADER = "id\tyear\tabstract\r\n"
TSV_ROWS = ["a1\t2019\tTides are small but measurable\r\n", "a2\t2020\tIce closes the harbour in winter\r\n"]
TSV = TSV_HEADER + "".join(TSV_ROWS)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TSV, {}),
        (TSV.encode("utf-16"), {"encoding": "utf-16"}),
        (TSV.replace("\t", ";"), {"delimiter": ";"}),
        ("".join(TSV_ROWS), {}),
    ],
)
def test_zipped_txt_table_equals_unzipped(content, options):
    expected = StoredUpload(content, "text", **options)
    actual = StoredUpload(upload_files.make_zip({"export.txt": content}), "zip", **options)
    assert len(actual.texts) == len(TSV_ROWS)
    assert (actual.texts, actual.records, actual.warnings) == (expected.texts, expected.records, expected.warnings)


@pytest.mark.parametrize("suffix", ["txt", "tsv"])
def test_zipped_tables_with_same_header_form_one_table(suffix):
    parts = {f"part{index}.{suffix}": "\ufeff" + TSV_HEADER + row for index, row in enumerate(TSV_ROWS)}
    stored = StoredUpload(upload_files.make_zip({**parts, "README.txt": "About it"}), "zip")
    assert stored.texts == StoredUpload(TSV).texts
    assert (stored.read_column("file"), stored.warnings) == (list(parts), ["files_left_out"])


def test_error_in_zipped_table_part_names_member():
    content = upload_files.make_zip({"a.tsv": TSV, "b.tsv": TSV.encode() + b"a3\t2021\tcaf\xe9 noir"})
    with pytest.raises(InvalidInputError, match=r"b\.tsv: .* on line 4"):
        StoredUpload(content, "zip")


@pytest.mark.parametrize(
    "members",
    [{"a.txt": "One note\nof two lines\n"}, {"a.txt": TSV, "b.txt": "A note"}, {"a.txt": "Hi\na", "b.txt": "Hi\nb"}],
)
def test_zipped_txt_documents_are_not_split_into_records(members):
    assert list(StoredUpload(upload_files.make_zip(members), "zip").texts) == list(members)


def test_text_with_short_binary_signature_is_read_as_text():
    assert StoredUpload("BMW makes cars\n", "text").texts == {"1": "BMW makes cars"}


BINARIES = [
    upload_files.make_xlsx(ROWS),
    upload_files.make_ods(ROWS),
    upload_files.make_parquet(pa.Table.from_pylist([A, B])),
    upload_files.make_zip({"a.txt": "a b", "b.pdf": upload_files.make_pdf("c d")}),
]


@seeded
@given(st.sampled_from(BINARIES), st.floats(0, 1), st.binary(max_size=4))
def test_corrupt_file_parses_or_raises_invalid_input(content, relative_offset, noise):
    offset = int(relative_offset * len(content))
    try:
        assert (
            StoredUpload(
                content[:offset] + noise + (content[offset + len(noise) :] if noise else b""), None
            ).document_count
            > 0
        )
    except InvalidInputError as error:
        assert error.detail


@seeded
@given(st.lists(st.tuples(st.text(), st.none() | st.integers(-(2**62), 2**62)), min_size=1, max_size=5))
def test_records_round_trip_through_json_and_parquet(rows):
    records = [{"text": f"word {number}", "note": note, "n": n} for number, (note, n) in enumerate(rows)]
    assert StoredUpload(json.dumps(records), "json").records == records
    assert StoredUpload("\n".join(map(json.dumps, records)), "jsonl").records == records
    assert StoredUpload(upload_files.make_parquet(pa.Table.from_pylist(records)), "parquet").records == records


names = st.sampled_from(["text", "id", "data", "columns", "documents", "tokens", "0", "a.b", "a", "b", "\ud800"])
leaves = st.sampled_from([None, 1, 1.5, True, "", "a b", "\ud800 c d"])


@seeded
@given(st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner), max_leaves=12))
def test_arbitrary_json_parses_or_raises_invalid_input(value):
    try:
        assert StoredUpload(json.dumps(value), "json").document_count > 0
    except InvalidInputError as error:
        assert error.detail.encode()
