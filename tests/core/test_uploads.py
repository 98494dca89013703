import csv
import hashlib
import io
import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.stored_rows import StoredUpload, seeded
from topicd.core.ingest.formats import FORMATS, get_declared_format
from topicd.core.ingest.readers import json_stream
from topicd.core.ingest.source import ReadOptions
from topicd.core.ingest.upload import Upload
from topicd.core.limits import Limits
from topicd.core.settings import Settings
from topicd.core.storage.corpus_file import ROW_GROUP_SIZE
from topicd.models.errors import InvalidInputError

TEXTS = {"007": 'Late, and "cold"; again', "008": "Café was shut\nall day"}


@pytest.mark.parametrize(
    "content",
    [
        'id,note\n007,"Late, and ""cold""; again"\n008,"Café was shut\nall day"\n',
        '\ufeffid,note\r\n007,"Late, and ""cold""; again"\r\n\r\n,\r\n008,"Café was shut\nall day"',
        'id;note\n007;"Late, and ""cold""; again"\n008;"Café was shut\nall day"\n',
        'id\tnote\r007\tLate, and "cold"; again\r008\t"Café was shut\nall day"\r',
        "id;note\n007;'Late, and \"cold\"; again'\n008;'Café was shut\nall day'\n",
        'Survey of May,\n,\n ID , Note \n007,"Late, and ""cold""; again",\n008,"Café was shut\nall day",\n',
        'sep=;\nid;note\n007;"Late, and ""cold""; again"\nid;note\n008;"Café was shut\nall day"\n',
    ],
)
def test_csv_dialects_yield_identical_documents(content):
    assert StoredUpload(content).texts == TEXTS


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_non_utf8_file_requires_encoding_option(encoding):
    content = "text\nCafé au lait\n".encode(encoding)
    assert StoredUpload(content, encoding=encoding).texts == {"1": "Café au lait"}
    with pytest.raises(InvalidInputError, match="name its encoding"):
        StoredUpload(content)


def test_first_row_of_headerless_table_is_record():
    stored = StoredUpload("Sport;'A late goal; a win'\nMoney;Rates rose again\nSport;'It''s a draw'\n")
    assert stored.texts == {"1": "A late goal; a win", "2": "Rates rose again", "3": "It's a draw"}
    assert (stored.schema.text_columns, stored.warnings) == (["column_2"], ["no_header"])


def test_double_quotes_are_literal_in_single_quoted_dialect():
    stored = StoredUpload('id;text\n1;"Fine" they said\n2;"No" again\n3;\'Late; cold\'\n')
    assert list(stored.texts.values()) == ['"Fine" they said', '"No" again', "Late; cold"]


def test_single_column_is_not_split_at_punctuation():
    assert StoredUpload('text\nGood; cheap\n"Bad, slow; dear"\n').texts == {"1": "Good; cheap", "2": "Bad, slow; dear"}


def test_text_column_inference_ignores_long_categories_and_urls():
    category = "The company has answered the customer and chooses not to give a public reply"
    rows = [
        f"{category},https://shop.example/{'x' * 90}/{n},{f'my parcel {n} is late' * (n % 4 == 0)}" for n in range(99)
    ]
    stored = StoredUpload("\n".join(["reply,link,story", *rows]))
    assert (stored.schema.text_columns, stored.document_count, len(stored.read_column("reply"))) == (["story"], 25, 99)


def test_repetitive_text_column_adds_warning():
    assert StoredUpload("product,story\n" + "Blue kettle,\n" * 5).warnings == ["text_repeats"]


def test_several_text_columns_are_joined():
    stored = StoredUpload("Title,Body\nLate,It never came\n,No title\n", text_column=["title", "Body"])
    assert stored.texts == {"1": "Late\n\nIt never came", "2": "No title"}


def test_column_with_duplicates_is_not_inferred_as_id():
    stored = StoredUpload("id,text\n7,a b\n7,c d\n")
    assert (list(stored.texts), stored.schema.id_column, stored.warnings) == (["1", "2"], None, ["duplicate_id"])
    assert list(StoredUpload("user_id,Ticket ID,text\n7,a,a b\n7,b,c d\n").texts) == ["a", "b"]


def test_long_cell_with_nul_is_preserved():
    text = "long \0 text " * 30_000
    assert StoredUpload(f"id,text\na,{text}\n").texts == {"a": text}


def test_json_preserves_tokens_metadata_and_records_without_text():
    items = [{"id": 5, "text": "a b", "tokens": ["x"], "tags": [1]}, None, "cut \ud83d", {"text": 42, "tags": "[1]"}]
    for stored in (
        StoredUpload(json.dumps({"documents": items}), "json"),
        StoredUpload("\n".join(map(json.dumps, items)), "jsonl"),
    ):
        assert stored.documents == {"5": ("a b", ["x"]), "3": ("cut \ufffd", None), "4": ("42", None)}
        assert stored.read_column("tags") == ["[1]", None, None, '"[1]"']


def test_plain_text_yields_document_per_line():
    assert StoredUpload("\ufeffone, two\r\n\r\n three\u2028four \n", "text").texts == {
        "1": "one, two",
        "2": " three\u2028four ",
    }


def test_large_corpus_is_stored_in_row_groups():
    stored = StoredUpload("".join(f"line {number}\n" for number in range(ROW_GROUP_SIZE + 1)), "text")
    assert stored.parquet.num_row_groups == 2
    assert stored.texts == {str(number + 1): f"line {number}" for number in range(ROW_GROUP_SIZE + 1)}


@pytest.mark.parametrize(
    ("content", "file_format", "options", "message"),
    [
        ("id,text\n1,a b\n2,c, d\n", "csv", {}, "line 3 has 3 field"),
        ("id,text\n1,a b\nand more\n", "csv", {}, "line 3 has 1 field"),
        ('id;text\n1;a b\n2;"cut off', "csv", {}, "line 3 has a quote"),
        ("id,text\n1,a b\n".encode("utf-16-le"), "csv", {}, "utf-16"),
        ("id,text\n", "csv", {}, "no records"),
        ("a,b\n1,2\n", "csv", {}, "No column contains free text"),
        ("key,text\n7,a b\n7,c d\n", "csv", {"id_column": "key"}, "'7' occurs 2 times"),
        ('"a b"\n\n{"text": \n', "jsonl", {}, "Line 3"),
        ('{"text": "a b", "tokens": 2}', "jsonl", {}, "list of strings"),
        ('["a b"]\n["c d"]', "json", {}, "More follows the list"),
        ('[["a b"]]', "json", {}, "Document 1 is a list"),
        pytest.param("[" * 100_000, "json", {}, "nested too deeply", id="deep"),
    ],
)
def test_malformed_upload_is_rejected_with_cause(content, file_format, options, message):
    with pytest.raises(InvalidInputError, match=message):
        StoredUpload(content, file_format, **options)


def test_filename_takes_precedence_over_media_type():
    assert get_declared_format("A.CSV", "text/plain") == "csv"
    assert get_declared_format("export", "Application/JSON; charset=utf-8") == "json"


@seeded
@given(st.lists(st.tuples(st.text(), st.text()), min_size=1), st.sampled_from(",;\t|"), st.sampled_from([0, 1]))
def test_arbitrary_table_round_trips_through_csv(rows, separator, quoting):
    file = io.StringIO()
    table = [("id", "text", "note"), *((number, f"word {text}", note) for number, (text, note) in enumerate(rows))]
    csv.writer(file, delimiter=separator, quoting=quoting).writerows(table)
    stored = StoredUpload(file.getvalue())
    assert stored.texts == {str(number): text for number, text, _ in table[1:]}
    assert stored.read_column("note") == [note for _, note in rows]


@seeded
@given(st.text(min_size=1).filter(lambda name: name != "tokens"), st.lists(st.text() | st.integers() | st.none()))
def test_any_json_field_can_be_text_column(name, values):
    items = [{name: value} for value in ["first text", *values]]
    texts = StoredUpload(json.dumps(items), "json", text_column=[name]).texts
    assert list(texts.values()) == [str(i[name]) for i in items if i[name] is not None and str(i[name]).strip()]


@seeded
@given(st.binary() | st.text("ab ,;'\"\n\r\t[]{}:1\0").map(str.encode), st.sampled_from(list(FORMATS)))
def test_arbitrary_bytes_parse_or_raise_invalid_input(content, file_format):
    try:
        assert StoredUpload(content, file_format).document_count > 0
    except InvalidInputError as error:
        assert error.detail


json_values = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@seeded
@given(st.lists(json_values), st.integers(1, 9), st.sampled_from([None, 1]), st.booleans())
def test_json_stream_is_independent_of_chunk_size(values, chunk, indent, ensure_ascii):
    text = json.dumps(values, indent=indent, ensure_ascii=ensure_ascii)
    with mock.patch.object(json_stream, "CHUNK_CHARACTERS", chunk):
        stream = json_stream.JsonStream(io.StringIO(text), Limits(Settings()))
        assert stream.peek() == "[" and [item for items in stream.iter_list_chunks() for item in items] == values


def compute_fingerprint(**options):
    return Upload(io.BytesIO(b"a b"), "text", options=ReadOptions(**options)).compute_fingerprint()


def test_fingerprint_matches_stored_jobs_unless_newer_option_is_changed():
    digest = hashlib.sha256(b"a b").hexdigest()
    expected = (
        f"('{digest}', 'text', {{'text_column': [], 'id_column': None, 'encoding': 'utf-8', "
        "'sheet': None, 'header': None, 'delimiter': None, 'date_order': None, 'decimal': None})"
    )
    assert compute_fingerprint() == compute_fingerprint(encoding_errors="strict") == expected
    assert len({expected, compute_fingerprint(encoding_errors="replace"), compute_fingerprint(header=True)}) == 3
