import csv
import io
import random

import pytest

from tests.support.stored_rows import StoredUpload
from topicd.core.columns.time_columns import list_time_columns

WORDS = "the parcel driver left a wet box near our gate and support never sent any refund for that late order".split()  # noqa: SIM905
SURNAMES = ["Abara", "Lindqvist", "Moreau", "Okafor", "Petrov", "Quispe", "Tanaka", "Varga"]
ROW_COUNT = 24


def generate_sentences(word_count, step=1):
    """Return a column with a sentence in every `step`-th row."""
    generator = random.Random(word_count)
    sentences = (" ".join(generator.choices(WORDS, k=word_count)).capitalize() for _ in range(ROW_COUNT))
    return ["" if index % step else sentence for index, sentence in enumerate(sentences)]


def generate_lists(template, item_count, separator="; "):
    generator = random.Random(item_count)
    return [
        separator.join(
            template.format(*generator.sample(SURNAMES, 2), generator.randrange(999)) for _ in range(item_count)
        )
        for _ in range(ROW_COUNT)
    ]


def generate_series(template):
    return [template.format(index + 1) for index in range(ROW_COUNT)]


def upload_columns(columns, file_format="csv", separator=",", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([columns, *zip(*columns.values(), strict=True)])
    return StoredUpload(file.getvalue(), file_format, **options)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("developerResponse", generate_sentences(40)),
        ("Reply Text", generate_sentences(40, step=3)),
        ("c2", generate_series("Thank you for writing to us. Please open the help page so that we can assist you {}")),
        ("c2", generate_lists("{} A., {} B., Notes on soil, J Soil Res, pp. {}, (2001)", 60)),
        ("c2", generate_lists("{} AB", 12, ", ")),
        ("c2", generate_lists("{} theory", 9)),
    ],
)
def test_text_is_preferred_to_longer_replies_and_lists(name, cells):
    stored = upload_columns({"id": generate_series("{}"), name: cells, "c1": generate_sentences(6)})
    assert stored.schema.text_columns == ["c1"]


def test_sparse_text_is_preferred_to_names_and_titles():
    columns = {"who": generate_lists("{} {}", 1), "title": generate_sentences(5), "c1": generate_sentences(60, step=4)}
    assert upload_columns(columns).schema.text_columns == ["c1"]


def test_other_open_questions_are_named():
    columns = {
        "Which branch?": ["The one near the central station"] * ROW_COUNT,
        "What went well?": generate_sentences(8, step=3),
        "What went wrong?": generate_sentences(12),
    }
    stored = upload_columns(columns, header=True)
    assert stored.warnings == ["other_text_columns"]
    assert "is 'What went wrong?'. Also plausible: 'What went well?'." in stored.details
    assert upload_columns(columns, header=True, text_column=["What went well?"]).warnings == []


@pytest.mark.parametrize("name", ["ID", "Author(s) ID"])
def test_list_column_is_not_inferred_as_id(name):
    stored = upload_columns({name: generate_lists("{2}", 3), "text": generate_sentences(6)})
    assert (stored.schema.id_column, stored.schema.ambiguous_id_columns, stored.warnings) == (None, [], [])


def test_record_id_is_preferred_to_foreign_key():
    stored = upload_columns(
        {"userId": generate_series("u{}"), "postId": generate_series("p{}"), "text": generate_sentences(6)}
    )
    assert stored.warnings == ["other_id_columns"]
    assert "is 'postId'. Also plausible: 'userId'." in stored.details


def test_time_of_text_is_preferred_to_time_of_other_event():
    dates = generate_series("2025-01-{:02}")
    stored = upload_columns({"repliedAt": dates, "at": dates, "text": generate_sentences(6)})
    assert list_time_columns(stored.schema.kinds) == ["at", "repliedAt"]
    assert "The time column is 'at'. Also plausible: 'repliedAt'." in stored.details


@pytest.mark.parametrize(
    ("name", "template", "expected"),
    [
        ("appCreatedVersion", "4.1.2{}", "text"),
        ("Versión", "{}.1.22", "text"),
        ("build", "2024.3.{}", "text"),
        ("Version date", "{}.1.22", "date"),
        ("conversion", "{}.1.22", "date"),
        ("release", "{}.01.2022", "date"),
    ],
)
def test_version_is_not_date(name, template, expected):
    cells = generate_series(template)[:9] + [""] * (ROW_COUNT - 9)
    assert upload_columns({name: cells, "text": generate_sentences(6)}).schema.kinds[name].kind == expected


def test_tab_delimited_txt_is_table_only_with_header():
    texts = generate_sentences(9)
    stored = upload_columns({"PY": generate_series("20{:02}"), "AB": texts}, "text", "\t")
    assert (stored.format, list(stored.texts.values())) == ("csv", texts)
    assert StoredUpload("".join(f"spam\t{text}\n" for text in texts), "text").warnings == ["looks_like_table"]


QUALTRICS_IDS = '"{""ImportId"":""a""}","{""ImportId"":""b""}","{""ImportId"":""c""}","{""ImportId"":""d""}"'


@pytest.mark.parametrize("record_count", [1, 12])
@pytest.mark.parametrize("repeat_count", [1, 2])
@pytest.mark.parametrize(
    ("headers", "template", "names"),
    [
        (f"Key,Q1,Q2,Q3\nKey,1. Age,2. Town,I would change this.\n{QUALTRICS_IDS}", "R_{0},old,Oslo,{1}", None),
        (f"Key,Q1,Q2,Q3\n{QUALTRICS_IDS}", "R_{0},{0},Oslo,{1}", None),
        ("ID du répondant,Ville ?,Mode ?,Pourquoi ?\n,Réponse,Réponse,Réponse ouverte", "{0},Lyon,Bus,{1}", None),
        (
            "Respondent ID,Mode,,\n,Bus,Train,Other (specify)",
            "{0},Bus,,{1}",
            "Respondent ID,Mode,Train,Other (specify)",
        ),
    ],
)
def test_survey_header_rows_are_never_records(headers, template, names, record_count, repeat_count):
    texts = generate_sentences(7)[:record_count]
    lines = []
    for part in range(repeat_count):
        lines += [headers, *(template.format(100 * part + index, text) for index, text in enumerate(texts))]
    stored = StoredUpload("\n".join(lines))
    assert list(stored.texts.values()) == texts * repeat_count
    assert stored.warnings.count("subheader_rows") == 1
    assert list(stored.records[0]) == (names or headers.partition("\n")[0]).split(",")


@pytest.mark.parametrize("title", ["", "sep=,\n", "Travel survey\nExported,2025-02-01\n"])
def test_answer_options_are_skipped_below_title_and_in_any_column_order(title):
    headers = "Why?,Rate these,,,Respondent ID\nOpen-Ended Response,Bus,Train,Car,\n"
    texts = generate_sentences(7)
    stored = StoredUpload(
        title + headers + "".join(f"{text},Poor,Good,Fair,{index}\n" for index, text in enumerate(texts))
    )
    assert (list(stored.texts.values()), stored.schema.id_column) == (texts, "Respondent ID")


def test_question_row_without_import_ids_is_not_record():
    rows = [f"2025-01-1{index},100,{index},{text}" for index, text in enumerate(generate_sentences(7)[:9])]
    stored = StoredUpload("\n".join(["StartDate,Progress,Q1,Q2", "Start Date,Progress,1. Your age,2. Why?", *rows]))
    assert (stored.document_count, stored.schema.text_columns) == (9, ["Q2"])


def test_first_record_without_id_is_not_subheader():
    assert StoredUpload("id,day,type,text\n,2025-01-13,comment,a b\n2,2025-01-14,bug,c d\n").document_count == 2


@pytest.mark.parametrize("answer", ['"Reserved" spaces are taken', '"Never closed', "'Tis late", '5" screen'])
@pytest.mark.parametrize("index", [0, 5, 220])
def test_unquoted_tsv_keeps_quotes_in_any_row(answer, index):
    texts = [answer if row == index else f"Order {row} came late" for row in range(230)]
    stored = StoredUpload("Timestamp\tWhy?\n" + "".join(f"1/13/2025 9:00:00\t{text}\n" for text in texts))
    assert list(stored.texts.values()) == texts
