"""RIS, MEDLINE and Web of Science uploads."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.stored_rows import StoredUpload, seeded
from tests.support.upload_files import make_zip
from topicd.core.limits import TooLargeError
from topicd.core.settings import Settings
from topicd.models.errors import InvalidInputError

MAX_LENGTH = Settings.model_fields["max_document_characters"].default
RIS = """Record #1 of 2
Provider: A Publisher, Ltd.
Content: text/plain; charset="UTF-8"

TY  - JOUR
ID  - 71
T1  - Tides of the Baltic
A1  - Öberg, Ann
A1  - Lee, Bo
Y1  - 2019/03/07/
JF  - Sea Letters
N2  - Tides are small
but measurable.
KW  - tide
sea
DO  - https://doi.org/10.1000/x1
ER  -

2.
TY  - BOOK
ID  - 72
TI  - Harbour ice
PY  - 2020
ER  -
"""
MEDLINE = """
PMID- 71
OWN - NLM
DP  - 2019 Mar 7
TI  - Tides of the
      Baltic
LID - S01 [pii]
LID - 10.1000/x1 [doi]
AB  - Tides are small
      but measurable.
FAU - Öberg, Ann
AU  - Öberg A
AD  - Institute of the Sea,
      Visby.
FAU - Lee, Bo
JT  - Sea Letters
OT  - tide
OT  - sea

PMID- 72
OWN - NLM
DP  - 2020 Spring
BTI - Harbour ice
"""
WEB_OF_SCIENCE = """FN Clarivate Analytics Web of Science
VR 1.0
PT J
AF Öberg, Ann
   Lee, Bo
TI Tides of the
   Baltic
SO Sea Letters
DE tide;
   sea
ID CURRENTS
AB Tides are small but measurable.
CR Kim C, 2001, SEA LETT
   Roy D, 2002, SEA LETT
PD MAR 7
PY 2019
DI 10.1000/x1
UT 71
ER

PT B
TI Harbour ice
PY 2020
UT 72
ER

EF
"""
EXPORTS = {"ris": RIS, "medline": MEDLINE, "wos": WEB_OF_SCIENCE}
TEXTS = {"71": "Tides of the Baltic\n\nTides are small but measurable.", "72": "Harbour ice"}
COLUMNS = {
    "date": ["2019-03-07", "2020-01-01"],
    "year": ["2019", "2020"],
    "authors": ["Öberg, Ann; Lee, Bo", None],
    "journal": ["Sea Letters", None],
    "keywords": ["tide; sea", None],
    "doi": ["10.1000/x1", None],
}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize(
    ("declared_format", "line_ending", "encoding"),
    [("text", "\n", "utf-8"), (None, "\r\n", "utf-16"), ("ris", "\r", "cp1252"), ("text", " \r\r\n", "utf-8-sig")],
)
def test_export_is_detected_and_yields_papers(name, declared_format, line_ending, encoding):
    content = EXPORTS[name].replace("\n", line_ending).encode(encoding)
    stored = StoredUpload(content, declared_format, encoding=encoding.removesuffix("-sig"))
    assert (stored.format, stored.texts, stored.warnings) == (name, TEXTS, [])
    assert {column: stored.read_column(column) for column in COLUMNS} == COLUMNS
    assert stored.schema.kinds["date"].kind == "date"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("PY  - 2019///", "2019-01-01"),
        ("PY  - 2019\nDA  - Nov 30", "2019-11-30"),
        ("PY  - 2019\nDA  - 2021/05/06", "2019-01-01"),
        ("DA  - 2019-05-06T10:00", "2019-05-06"),
        ("DA  - 6 May 2019", "2019-05-06"),
        ("DA  - May 2019", "2019-05-01"),
        ("PY  - 2019 Nov-Dec", "2019-11-01"),
        ("PY  - 2019/02/31", "2019-02-01"),
        ("PY  - 2019-2020", "2019-01-01"),
        ("DA  - 05/06/2019", "2019-01-01"),
    ],
)
def test_publication_date_is_normalized(fields, expected):
    assert StoredUpload(f"TY  - JOUR\nTI  - Ice\n{fields}\nER  -\n", "ris").read_column("date") == [expected]


@pytest.mark.parametrize(
    "content",
    [
        "TY - thank you\nBR - best regards\n",
        "PMID- 12\nPMID- 13\n",
        "PT A\nOK then\n",
        "FN keys are stuck\nVR headset is late\n",
        "A record looks like this\nTY  - JOUR\nTI  - Ice\nER  -\n",
    ],
)
def test_text_that_resembles_an_export_is_read_by_line(content):
    assert list(StoredUpload(content, "text").texts.values()) == content.splitlines()


def test_missing_end_tags_and_stray_lines_lose_no_paper():
    stored = StoredUpload("My notes\n" + RIS.replace("ER  -\n", "").replace("2.\n", ""), "ris")
    assert (stored.texts, stored.warnings) == (TEXTS, ["lines_left_out", "incomplete_record"])


@pytest.mark.parametrize("content", [RIS, MEDLINE])
def test_tag_may_have_en_dash_and_no_break_space(content):
    assert StoredUpload(content.replace("  - Tides are", "\xa0 \u2013\xa0Tides are"), "text").texts == TEXTS


def test_text_column_overrides_declared_columns():
    assert StoredUpload(RIS, "ris", text_column=["keywords"]).texts == {"71": "tide; sea"}


@pytest.mark.parametrize(
    ("content", "error_type", "message"),
    [
        ("Some words\n", InvalidInputError, "no RIS record"),
        ("TY  - JOUR\nAU  - Lee, Bo\nER  -\n", InvalidInputError, "No record has text"),
        (RIS.encode("utf-16"), InvalidInputError, "not valid utf-8"),
        pytest.param(
            "TY  - JOUR\nAB  - " + ("word " * 1000 + "\n") * (MAX_LENGTH // 4000),
            TooLargeError,
            "record on line",
            id="long",
        ),
    ],
)
def test_invalid_export_is_rejected_with_cause(content, error_type, message):
    with pytest.raises(error_type, match=message):
        StoredUpload(content, "ris")


def test_zip_combines_exports_and_documents():
    members = {"a.txt": WEB_OF_SCIENCE, "b.ris": RIS.replace("- 7", "- 8"), "c.txt": "A note", "README.md": "About"}
    stored = StoredUpload(make_zip(members), "zip")
    assert stored.texts == {**TEXTS, "81": TEXTS["71"], "82": TEXTS["72"], "c.txt": "A note"}
    assert stored.read_column("file") == ["a.txt", "a.txt", "b.ris", "b.ris", None]
    assert stored.warnings == ["files_left_out"]


def test_wrongly_encoded_export_in_zip_is_named_in_warning():
    stored = StoredUpload(make_zip({"a.nbib": MEDLINE, "b.ris": RIS.encode("cp1252")}), "zip")
    assert (stored.texts, stored.warnings) == (TEXTS, ["wrong_encoding"])
    assert stored.details.startswith("b.ris: ")


TEMPLATES = {
    "ris": "TY  - JOUR\nTI  - {}\nAB  - {}\nER  - \n",
    "medline": "PMID- 1\nTI  - {}\nAB  - {}\n\n",
    "wos": "\ufeffFN Export\nVR 1.0\nPT J\nTI {}\nAB {}\nER\nEF\n",
}
words = st.sampled_from(["ER", "TY", "PT", "PMID-", "-"]) | st.text(
    st.characters(categories=["L", "N", "P"]), min_size=1
)
sentences = st.lists(words, min_size=1, max_size=12).map(" ".join)


@seeded
@given(st.sampled_from(list(TEMPLATES)), st.lists(st.tuples(sentences, sentences), min_size=1), st.integers(1, 40))
def test_wrapped_fields_round_trip(name, papers, width):
    wrapper = textwrap.TextWrapper(width, subsequent_indent=" " * 6, break_long_words=False, break_on_hyphens=False)
    content = "".join(TEMPLATES[name].format(*map(wrapper.fill, paper)) for paper in papers)
    stored = StoredUpload(content, "text")
    assert list(zip(stored.read_column("title"), stored.read_column("abstract"), strict=True)) == papers
