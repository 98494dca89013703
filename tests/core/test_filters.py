import datetime
import json

import numpy as np
import pyarrow as pa
import pytest

from tests.support import upload_files
from tests.support.stored_rows import StoredUpload
from topicd.core.columns.dates import parse_dates
from topicd.core.db.tables import CorpusRow
from topicd.core.query.filters import get_column, parse_where
from topicd.core.query.grouping import group_values
from topicd.models.errors import InvalidInputError

KINDS = {
    "day": {"kind": "date"},
    "n": {"kind": "number"},
    "ambiguous_day": {"kind": "date", "ambiguous": "Add date_order."},
}
CORPUS = CorpusRow(columns=["q", "q: why", "day", "n", "ambiguous_day"], column_kinds=KINDS)
CELLS = {
    "q": pa.array(["a..b", "12:30", " x ", None]),
    "q: why": pa.array(["x", "", "y", "x"]),
    "day": pa.array(["2024-03-31 23:59", "2024-04-01", "2021-01-03", "n/a"]),
    "n": pa.array(["-1", "2.5", "1,000", ""]),
    "ambiguous_day": pa.array(["01/02/2024"] * 4),
}


@pytest.mark.parametrize(
    ("clauses", "rows"),
    [
        (["q:a..b", "q:12:30"], [0, 1]),
        (["Q:x"], [2]),
        (["q: why:x", "n:..0"], [0]),
        (["q: why:"], [1]),
        (["day:2024-Q1"], [0]),
        (["day:..2024-03"], [0, 2]),
        (["day:2020-W53", "day:"], [2, 3]),
        (["day:1 April 2024"], [1]),
        (["n:-1..2.5"], [0, 1]),
        (["n:-1..<2.5", "n:1,000"], [0, 2]),
    ],
)
def test_clauses_select_rows(clauses, rows):
    assert np.flatnonzero(parse_where(clauses, CORPUS).compute_mask(CELLS)).tolist() == rows


@pytest.mark.parametrize("clause", ["q", "size:1", "n:many", "n:5..1", "day:2024-13", "day:2023-W53", "day:0000"])
def test_invalid_clause_error_lists_columns(clause):
    with pytest.raises(InvalidInputError, match=rf"{clause.partition(':')[0]}.*'q: why'"):
        parse_where([clause], CORPUS)


def test_ambiguous_column_requires_date_order():
    with pytest.raises(InvalidInputError, match="date_order"):
        parse_where(["ambiguous_day:2024-01"], CORPUS)
    assert parse_where(["ambiguous_day:2024-01"], CORPUS, date_order="mdy").compute_mask(CELLS).all()


DAYS = np.datetime64("2020-12-20") + np.arange(0, 400, 9).astype("timedelta64[D]")
NUMBERS = [np.arange(-30, 70) / 10, np.arange(100), [*range(300), 1e9, -1e300], [0.1, 0.25], 1 + np.arange(40) * 3e-16]
NUMBERS += [[2**62 + offset for offset in range(count)] for count in (3, 400)] + [["1e999", "-1e-999", *range(30)]]


@pytest.mark.parametrize(
    ("name", "values", "period"),
    [
        *(("day", DAYS, period) for period in (None, "week", "month", "quarter", "year")),
        ("day", ["1000-01-01", "2024-02-29", "2999-12-31"], "day"),
        *(("n", numbers, None) for numbers in NUMBERS),
        ("q", ["a", " a", "b:c", "1..2"], None),
    ],
)
def test_group_value_selects_exactly_that_group(name, values, period):
    cells = pa.array([*map(str, values), ""])
    groups = group_values(pa.chunked_array([get_column(CORPUS, name, "by", None, None).parse_values(cells)]), period)
    assert groups.values[-1] is None
    for number, value in enumerate(groups.values):
        mask = parse_where([f"{name}:{value or ''}"], CORPUS).compute_mask({name: cells})
        assert (mask == (groups.group_indices == number)).all(), value


def upload_column(cells, name="c", file_format="csv"):
    """Return the corpus row and the stored cells of an upload with this column."""
    texts = [f"story number {row}" for row in range(len(cells))]
    if isinstance(cells, pa.Array):
        stored = StoredUpload(upload_files.make_parquet(pa.table({"text": texts, name: cells})), None)
    elif file_format == "json":
        stored = StoredUpload(json.dumps({"text": texts, name: cells}), "json")
    else:
        rows = [("text", name), *zip(texts, map(str, cells), strict=True)]
        stored = (
            StoredUpload(upload_files.make_xlsx(rows), None)
            if file_format == "excel"
            else StoredUpload("\n".join(map("|".join, rows)))
        )
    kinds = {name: stored.schema.kinds[name].model_dump()}
    return CorpusRow(columns=[name], column_kinds=kinds), stored.read_cells(name).combine_chunks()


def select_rows(cells, value, name="c", file_format="csv", **options):
    corpus, stored = upload_column(cells, name, file_format)
    return np.flatnonzero(parse_where([f"{name}:{value}"], corpus, **options).compute_mask({name: stored})).tolist()


ACCOUNTS = [1234567890123456200 + offset for offset in range(4)]
NANOSECONDS = pa.array([-1, 0, 1, 1000, 10**8], pa.timestamp("ns", "Asia/Tokyo"))
FLOATS = pa.array([0.1, 0.7, 2**24, float("nan")], pa.float32())


@pytest.mark.parametrize(
    ("cells", "value", "expected"),
    [
        (pa.array(ACCOUNTS), ACCOUNTS[1], [1]),
        (pa.array(ACCOUNTS), f"{ACCOUNTS[1]}..<{ACCOUNTS[3]}", [1, 2]),
        (pa.array([float(2**62)]), 2**62, [0]),
        (pa.array([float(2**62)]), 2**62 + 1, []),
        (FLOATS, "0.1", [0]),
        (FLOATS, "0.10000000149011612", [0]),
        (FLOATS, "..<0.7", [0]),
        (FLOATS, 2**24 + 1, []),
        (FLOATS, "", [3]),
        (pa.array([0.1, 0.2], pa.float16()), "0.1", [0]),
        (["0.1", "0.10000000000000000001"], "0.1", [0]),
        (["1.1", "1.10", "1.2"], "1.10", [1]),
        (["1.1", "1.10", "1.2"], "1.1", [0]),
        (["1.1", "1.10", "2.0"], "2", [2]),
        (["1.5", "1.50", "2.25"], "1..2", [0, 1]),
        (["$1.5", "$1.50", "$2.25"], "1.5", [0, 1]),
        (["1.50", "2.25"], "1.5", [0]),
        (["4", "4.0", "4.5"], "4", [0, 1]),
        (["1e3", "1000"], "1000", [1]),
        (["1e3", "1000"], "1e3", [0]),
        (["007", "7"], "7", [1]),
        (NANOSECONDS, "1970-01-01T00:00:00", [1]),
        (NANOSECONDS, "1970-01-01 09:00:00.000000001+0900", [2]),
        (NANOSECONDS, "1969", [0]),
        (NANOSECONDS, "1970-01-01T00:00:00.000000001..<1970-01-01T00:00:00.1", [2, 3]),
        (["2024-01-01 10:00:00.999999998", "2024-01-01 10:00:00.999999999"], "2024-01-01 10:00:00.999999999", [1]),
        (pa.array([2**63 - 1, 0], pa.timestamp("ms")), "", [0]),
        (["2024-03-04", "2024-03-25"], "03/25/2024", [1]),
        (["13/04/2024", "03/04/2024"], "03/04/2024", [1]),
        (["12/31/60", "12/31/24"], "1960", [0]),
        (["12/31/60", "12/31/24"], "12/31/60", [0]),
    ],
)
def test_values_compare_exactly(cells, value, expected):
    assert select_rows(cells, value) == expected


@pytest.mark.parametrize("file_format", ["csv", "json", "excel"])
@pytest.mark.parametrize("first", [2**53, 10**25])
def test_long_integers_compare_exactly(file_format, first):
    cells = [first + offset for offset in range(4)]
    assert select_rows(cells, first + 1, file_format=file_format) == [1]
    assert select_rows(cells, f"{first + 1}..{first + 2}", file_format=file_format) == [1, 2]


def test_column_name_determines_whether_trailing_zeros_are_significant():
    assert select_rows(["1.5", "1.50", "2"], "1.5", name="Unit price") == [0, 1]
    assert select_rows(["1.10", "1.11"], "1.1", name="app_version") == []


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("version", ["1.1", "1.10", "1.2"], ["1.1", "1.10", "1.2"]),
        ("c", ["1.1", "1.10", "1.2"], ["1.1", "1.10", "1.2"]),
        ("price", ["1.1", "1.10", "1.2"], ["1.1", "1.2"]),
        ("c", pa.array(ACCOUNTS), list(map(str, ACCOUNTS))),
        ("c", FLOATS, ["0.1", "0.7", "16777216", None]),
    ],
)
def test_distinct_values_form_separate_groups(name, cells, expected):
    corpus, stored = upload_column(cells, name)
    column = get_column(corpus, name, "by", None, None)
    values = pa.chunked_array([column.parse_values(stored)])
    assert group_values(values, None, exact_spelling=column.kind.exact_spelling).values == expected


def test_ambiguous_date_in_clause_requires_date_order():
    cells = ["2024-03-04", "2024-04-03"]
    for value in ("03/04/2024", "2024-01..03/04/2024"):
        with pytest.raises(InvalidInputError, match="2024-04-03 with date_order=dmy and 2024-03-04 with"):
            select_rows(cells, value)
    assert [select_rows(cells, "03/04/2024", date_order=order) for order in ("mdy", "dmy")] == [[0], [1]]


def test_max_year_is_year_after_upload():
    corpus, _ = upload_column(["12/31/60"])
    assert corpus.column_kinds["c"]["max_year"] == datetime.datetime.now(datetime.UTC).year + 1


def test_two_digit_year_resolves_to_latest_year_up_to_max_year():
    dates = parse_dates(pa.array(["12/31/28", "12/31/29", "1-Jan-00"]), "mdy", max_year=2028)
    assert [date.year for date in dates.to_pylist()] == [2028, 1929, 2000]


def test_clauses_are_matched_independently():
    matched = {"n:2.5", "n:..0", "n:", "q:x", "day:2021"}
    where = parse_where([*matched, "n:3..999", "q:y", "day:2022"], CORPUS)
    assert where.find_matched_clauses(CELLS) == matched


def test_too_many_filter_columns_are_rejected():
    columns = [f"c{index}" for index in range(101)]
    with pytest.raises(InvalidInputError, match="101 columns, and the limit is 100"):
        parse_where([f"{name}:1" for name in columns], CorpusRow(columns=columns, column_kinds={}))
