"""The CSV, XLSX and Parquet writers, and the join of records with their scores."""

import csv
import io
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

from topicd.core.columns.types import ColumnKind
from topicd.core.exports.csv_file import write_csv
from topicd.core.exports.table import ExportTable, deduplicate_names, write_parquet
from topicd.core.exports.xlsx_file import MAX_COLUMNS, MAX_ROWS, write_xlsx
from topicd.core.storage.scores_file import iter_aligned_scores
from topicd.models.errors import InvalidInputError

SPECIAL_STRINGS = st.sampled_from([*"=+-@\t\r\n\"',;<>& \0\x1b\ufffe😀é1", "_x0041_", "_x0041", "]]>"])
CELLS = st.none() | st.text() | st.lists(SPECIAL_STRINGS).map("".join)


def export_to_buffer(writer, columns, **kinds):
    table = pa.table(columns)
    return io.BytesIO(b"".join(writer(ExportTable(table.schema, table.to_batches(2), len(table), kinds))))


def read_csv_rows(columns):
    return list(csv.reader(io.TextIOWrapper(export_to_buffer(write_csv, columns), "utf-8-sig", newline="")))


def read_xlsx_column(cells, **kind):
    book = openpyxl.load_workbook(export_to_buffer(write_xlsx, {"a": cells}, a=ColumnKind(**kind)))
    return [cell.value for cell in book.active["A"][1:]]


@settings(max_examples=60, deadline=None)
@given(st.lists(CELLS, min_size=1, max_size=6))
@example(["_x0041\x01", "-1", "=A1", "\r\n"])
def test_cells_and_headers_round_trip_and_are_never_formulas(cells):
    header = cells[0] or "a"
    columns = {header: pa.array(cells, pa.string()), "row number": range(len(cells))}
    texts = [header, *(cell or "" for cell in cells)]
    assert pq.read_table(export_to_buffer(write_parquet, columns)) == pa.table(columns)
    for text, (actual, _) in zip(texts, read_csv_rows(columns), strict=True):
        if text.startswith(tuple("=+-@\t\r")):
            assert actual == f"'{text}" or (actual == text and re.fullmatch(r"-[\d.,eE+%$ -]+", text))
        else:
            assert actual == text
    sheet = openpyxl.load_workbook(export_to_buffer(write_xlsx, columns)).active
    for text, cell in zip(texts, sheet["A"], strict=True):
        assert cell.data_type != "f"
        assert unescape("" if cell.value is None else str(cell.value)) == text


def test_negative_numbers_are_not_escaped_as_formulas():
    cells = ["-5", "-0.25", "-1+1", "+5", "-A1", "=1"]
    assert [row[0] for row in read_csv_rows({"a": cells})[1:]] == ["-5", "-0.25", "'-1+1", "'+5", "'-A1", "'=1"]
    assert read_xlsx_column(cells) == [-5, -0.25, "-1+1", "+5", "-A1", "=1"]
    assert pd.read_csv(export_to_buffer(write_csv, {"a": [-1.5, 2e-9]}))["a"].tolist() == [-1.5, 2e-9]


def test_xlsx_converts_cells_only_if_lossless():
    numbers = ["1.234,5", "-3", "n/a", "5 €", "1e999", None, "7"]
    assert read_xlsx_column(numbers, kind="number", decimal="comma") == [1234.5, -3, "n/a", "5 €", "1e999", None, 7]
    assert read_xlsx_column(["-1,234"], kind="number", ambiguous="?") == ["-1,234"]
    assert read_xlsx_column(["00501", "12"]) == ["00501", "12"]
    assert read_xlsx_column([2**60, 3]) == [str(2**60), 3]
    assert read_xlsx_column([float("inf"), 0.5]) == ["inf", 0.5]
    assert read_xlsx_column([True, False]) == [True, False]
    dates = read_xlsx_column(["03/04/2024", "2024-04-03 10:30", "1850-01-01"], kind="date", date_order="dmy")
    assert dates == [datetime(2024, 4, 3), datetime(2024, 4, 3, 10, 30), "1850-01-01"]


@pytest.mark.parametrize(
    ("cells", "expected_xlsx_value"),
    [
        (pa.array([[1, 2], None]), "[1, 2]"),
        (pa.array([{"a": "b"}, None]), '{"a": "b"}'),
        (pa.array([b"=a", None]), "=a"),
        (pa.array(["=a", None], pa.large_string()), "=a"),
        (pa.array(["=a", None]).dictionary_encode(), "=a"),
        (pa.array([Decimal("-1.50"), None]), -1.5),
        (pa.array([1.5, float("nan")], pa.float16()), 1.5),
        (pa.array([date(2024, 4, 3), None]), datetime(2024, 4, 3)),
        (pa.array([datetime(2024, 4, 3, 9, tzinfo=UTC), None], pa.timestamp("ns", "UTC")), datetime(2024, 4, 3, 9)),
        (pa.array([time(9), None], pa.time32("ms")), "09:00:00.000"),
        (pa.nulls(2), None),
    ],
)
def test_every_writer_supports_parquet_column_types(cells, expected_xlsx_value):
    columns = {"a": cells, "b": [1, 2]}
    assert pq.read_table(export_to_buffer(write_parquet, columns))["a"][0].as_py() == cells[0].as_py()
    assert openpyxl.load_workbook(export_to_buffer(write_xlsx, columns)).active["A2"].value == expected_xlsx_value
    assert read_csv_rows(columns)[2] == ["", "2"]


def test_xlsx_lists_truncated_cells():
    book = openpyxl.load_workbook(export_to_buffer(write_xlsx, {"a": ["é" * 32_767, "ok", "😀" * 20_000]}))
    intact, _, truncated = (cell.value for cell in book.active["A"][1:])
    assert intact == "é" * 32_767
    assert truncated.endswith("😀 [cut at Excel's limit]")
    assert len(truncated.encode("utf-16-le")) <= 2 * 32_767
    assert [row[:2] for row in book["Cut cells"].values] == [("cell", "characters"), ("A4", 20_000)]


@pytest.mark.parametrize(("rows", "columns", "cause"), [(MAX_ROWS + 1, 1, "rows"), (1, MAX_COLUMNS + 1, "columns")])
def test_oversized_xlsx_is_rejected_before_first_chunk(rows, columns, cause):
    schema = pa.schema({str(number): pa.string() for number in range(columns)})
    with pytest.raises(InvalidInputError, match=f"{cause}; Excel's limit is"):
        next(write_xlsx(ExportTable(schema, [], rows)))


def test_deduplicated_names_do_not_collide_with_other_names():
    names = deduplicate_names(["Topic", "topic_original", "topic", "x"], ["topic"], "_original", str.casefold)
    assert names == ["Topic_original2", "topic_original", "topic_original3", "x"]


@settings(max_examples=60, deadline=None)
@given(st.sets(st.integers(0, 20), min_size=1), st.sets(st.integers(0, 20)), st.integers(1, 5), st.integers(1, 5))
def test_scores_align_with_records_when_either_file_lacks_ids(records, scored, record_group, score_group):
    def make_parquet_file(numbers, group):
        numbers, content = pa.array(sorted(numbers), pa.int64()), io.BytesIO()
        pq.write_table(pa.table({"id": numbers.cast(pa.string()), "topic": numbers}), content, row_group_size=group)
        return content

    groups = iter_aligned_scores(
        make_parquet_file(records, record_group), make_parquet_file(scored, score_group), ["topic"]
    )
    expected = [{"id": str(number), "topic": number if number in scored else None} for number in sorted(records)]
    assert pa.concat_tables(groups).to_pylist() == expected
