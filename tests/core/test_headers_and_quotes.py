import csv
import io

import pytest

from tests.support.stored_rows import StoredUpload

TEXTS = [f"The parcel for order {number} came late and was wet" for number in range(8)]


def build_table(first_row, template):
    return "\n".join([first_row, *(template.format(number=10 + index, text=text) for index, text in enumerate(TEXTS))])


@pytest.mark.parametrize(
    "text",
    [
        "The delivery driver left the box out in the rain",
        "App keeps crashing",
        "No response from support",
        "Why was my card declined?",
        "Please block my card",
        "Die Lieferung kam viel zu spät.",
        "快递太慢了等了一个星期才到",
    ],
)
@pytest.mark.parametrize(
    ("first_row", "template"),
    [
        ("feedback,{}", "bug,{text}"),
        ("1,comment,{}", "{number},bug,{text}"),
        ("pending,{}", "{number},{text}"),
        ("{},review", "{text},bug"),
        ("{}", "{text}"),
    ],
)
def test_first_record_resembling_header_is_not_dropped(first_row, template, text):
    stored = StoredUpload(build_table(first_row.format(text), template))
    assert list(stored.texts.values()) == [text, *TEXTS]
    assert all(name.startswith("column_") for name in stored.records[0])
    assert "no_header" in stored.warnings


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("Timestamp,What should we improve first?", "2025-01-{number},{text}"),
        ("Timestamp,One thing that would make the service better", "2025-01-{number},{text}"),
        ("id,Please tell us what we could do better next time.", "{number},{text}"),
        ("The staff were friendly and helpful,Please explain your answer", "{number},{text}"),
        ("How likely are you to recommend us?,Why? (optional)", "{number},{text}"),
        ("Zeitstempel,Was können wir verbessern?", "2025-01-{number},{text}"),
        ("Filiale,Bitte beschreiben Sie Ihr Anliegen", "Nord,{text}"),
        ("Branch,Description of the problem", "north,{text}"),
        ("Branch,Consumer complaint narrative", "north,{text}"),
        ("Branch,What went wrong?", "north,{text}"),
        ("Betrag,Freie Antwort", "{number},{text}"),
        ("feedback,text", "bug,{text}"),
        ("text,2023,2024", "{text},{number},{number}"),
        ("text,0,1,2", "{text},0,1,{number}"),
        ("门店,评论内容", "north,{text}"),
        ("What should we improve first?", "{text}"),
        ("Customer feedback", "{text}"),
    ],
)
def test_header_is_detected_without_option(header, template):
    stored = StoredUpload(build_table(header, template))
    assert (list(stored.records[0]), list(stored.texts.values())) == (header.split(","), TEXTS)


@pytest.mark.parametrize(
    ("headers", "names"),
    [
        (
            "Respondent ID,Which do you use?,,Why?\n,Bus,Train,Open-Ended Response",
            "Respondent ID,Which do you use?,Train,Why?",
        ),
        ("Progress,Q1,Q2,Q3\nProgress,How likely?,How likely?,Why?", "Progress,Q1,Q2,Q3"),
    ],
)
def test_survey_export_subheader_is_skipped(headers, names):
    stored = StoredUpload(build_table(headers, "{number},{number},{number},{text}"))
    assert (list(stored.records[0]), list(stored.texts.values())) == (names.split(","), TEXTS)


def test_common_name_below_sentence_is_not_header():
    assert StoredUpload("My parcel is late.\nFeedback\nThe box was wet.\n").document_count == 3


@pytest.mark.parametrize("preceding_count", [0, 250])
@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize(
    "texts",
    [
        ['"I never got it', "Late again", 'The screen is 5"'],
        ['"I never got it', 'The screen is 5"', '"Quoted in full"'],
        ['"Reserved" spaces are taken', "Late again"],
        ["Late again", '"I never got it'],
        ["'Tis late again", '"I never got it', "It was the neighbours'", 'The screen is 5"'],
    ],
)
def test_unquoted_file_preserves_every_record(texts, separator, preceding_count):
    texts = ["All fine here"] * preceding_count + texts
    for template in ("{0}\t{1}", "{1}\t{0}", "{0}\t{1}\tnorth"):
        rows = [template.format(*row).replace("\t", separator) for row in [("id", "text"), *enumerate(texts)]]
        assert StoredUpload("\n".join(rows).replace("north", "shop", 1)).read_column("text") == texts


@pytest.mark.parametrize("separator", ",;")
def test_unbalanced_quotes_do_not_join_numbered_records(separator):
    texts = ['"I never got it', "Late again", 'The screen is 5"']
    rows = [f"{key}{separator}{text}" for key, text in [("id", "text"), *enumerate(texts)]]
    assert StoredUpload("\n".join(rows)).read_column("text") == texts


def test_unbalanced_quotes_do_not_join_fields():
    stored = StoredUpload('id\ttext\tsize\n1\t"Too small\t5"\n2\tToo large\t9\n')
    assert stored.records[0] == {"id": "1", "text": '"Too small', "size": '5"'}


@pytest.mark.parametrize("separator", "\t|,;")
@pytest.mark.parametrize("text", ["Late again\nand wet", "Late again\nThanks, Ann", 'Said "no"\n\nthen\tleft\nagain'])
def test_quoted_field_preserves_line_breaks(separator, text):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("id", "text"), (1, text), (2, "All fine here")])
    assert StoredUpload(file.getvalue()).read_column("text") == [text, "All fine here"]
