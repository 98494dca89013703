import io
import json

import numpy as np
import openpyxl
import pytest

from topicd.core.ingest.codebook.reader import read_codebook
from topicd.core.ingest.conversion import ColumnHints
from topicd.core.ingest.corpus_writer import preview_upload
from topicd.core.ingest.formats import get_declared_format
from topicd.core.ingest.source import ReadOptions
from topicd.core.ingest.upload import Upload
from topicd.models.codebook import parse_labels
from topicd.models.document import Document
from topicd.models.errors import InvalidInputError
from topicd.models.options import TrainingOptions
from topicd.models.training.sampling import TrainingSample


def read_entries(content, filename="codes.csv", **options):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    entries, _ = read_codebook(Upload(file, get_declared_format(filename), filename, ReadOptions(**options)))
    return [entry.model_dump(exclude_defaults=True) for entry in entries]


LABELS = [{"label": "Refunds"}, {"label": "Late fees"}, {"label": "Lost parcel"}]
GROUPED = [entry | {"parent": parent} for entry, parent in zip(LABELS, ["Billing", "Billing", "Delivery"], strict=True)]


@pytest.mark.parametrize(
    ("filename", "content"),
    [
        ("a.csv", "Refunds\nLate fees\nLost parcel\n"),
        ("a.csv", "\ufeffCODE\r\nRefunds\r\n\r\n Late  fees \r\nLost parcel"),
        ("a.csv", "Our codebook\nLabel\nRefunds\nLate fees\nLost parcel\n"),
        ("a.csv", "Category,Owner\nRefunds,Ann\nLate fees,Bo\nLost parcel,Cy\n"),
        ("a.csv", "Code;Name\nA1;Refunds\nA2;Late fees\nB1;Lost parcel\n"),
        ("a.csv", "Code,Description\n101,Refunds\n102,Late fees\n201,Lost parcel\n"),
        ("a.csv", "1,Refunds\n2,Late fees\n3,Lost parcel\n"),
        ("a.csv", "```csv\nLabel\nRefunds\nLate fees\nLost parcel\n```\n"),
        ("a.txt", "Refunds\nLate fees\n\nLost parcel\n"),
        (
            "a.json",
            '["Refunds", {"id": 7, "Name": "Late fees"}, {"label": "Lost parcel", "parent": null, "examples": null}]',
        ),
        ("a.json", json.dumps({"codebook": LABELS})),
        ("a.jsonl", "\n".join(map(json.dumps, LABELS))),
    ],
)
def test_labels_are_read_from_each_layout(filename, content):
    assert read_entries(content, filename) == LABELS


@pytest.mark.parametrize(
    "content",
    [
        "Label,Parent\nRefunds,Billing\nLate fees,billing\nLost parcel,Delivery\n",
        "Theme,Code\nBilling,Refunds\n,Late fees\nDelivery,Lost parcel\n",
        "Theme,Code\nBilling,\n,Refunds\n,Late fees\nDelivery,\n,Lost parcel\n",
        "Version 2\n\nCategory,Sub-category\nBilling,Refunds\nBilling,Late fees\nDelivery,Lost parcel\n",
        "Theme\tCategory\nBilling\tRefunds\nBilling\tLate fees\nDelivery\tLost parcel\n",
        "Code,Subcode\nBilling,Refunds\n,Late fees\nDelivery,Lost parcel\n",
        "Net,Code,Description\nBilling,1,Refunds\n,2,Late fees\nDelivery,3,Lost parcel\n",
    ],
)
def test_parents_are_read_from_each_layout(content):
    assert read_entries(content) == GROUPED


def test_blank_parent_stays_blank_if_other_parents_repeat():
    content = "Theme,Code\nBilling,Refunds\nBilling,Late fees\nDelivery,Lost parcel\n,Other\n"
    assert read_entries(content) == [*GROUPED, {"label": "Other"}]


@pytest.mark.parametrize(
    "content",
    [
        'Label,Examples\nRefunds,"Pay me, please\nWhere is it?"\n',
        'Label,Example quotes\nRefunds,"- Pay me, please\n- Where is it?"\n',
        'Label,Examples\nRefunds,"Pay me, please; Where is it?"\n',
        'Label,Examples\nRefunds,"Pay me, please | Where is it?"\n',
        'Label,Examples\nRefunds,"“Pay me, please”, “Where is it?”"\n',
        'Label,Examples\nRefunds,"[""Pay me, please"", ""Where is it?""]"\n',
        'Label,Example 1,example2,Counter-example\nRefunds,"Pay me, please",Where is it?,Nice\n',
        'Label,Example\nRefunds,"Pay me, please"\n,Where is it?\n',
        'Label,Example\nRefunds,"Pay me, please"\nRefunds,Where is it?\n',
    ],
)
def test_examples_are_read_from_each_layout(content):
    assert read_entries(content) == [{"label": "Refunds", "examples": ["Pay me, please", "Where is it?"]}]


def test_entries_that_resemble_headers_or_totals_are_kept():
    labels = ["Name change", "Code of conduct", "Group", "Total"]
    assert read_entries("\n".join(labels)) == [{"label": label} for label in labels]


def test_workbook_with_merged_cells_is_read():
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    rows = [["Theme", "Code", "Definition"], ["Billing", "Refunds", "Money\nback"], [None, "Late fees"]]
    for row in [["Survey codes"], [], *rows, ["Delivery", "Lost parcel"]]:
        workbook.active.append(row)
    workbook.active.merge_cells("A4:A5")
    workbook.save(file)
    assert read_entries(file.getvalue(), "a.xlsx") == [GROUPED[0] | {"description": "Money back"}, *GROUPED[1:]]


def test_header_option_assigns_columns_by_position():
    expected = [{"label": "Erstattung", "description": "Geld zurück"}]
    assert read_entries("Thema,Beschreibung\nErstattung,Geld zurück\n", header=True) == expected
    assert read_entries("Erstattung,Geld zurück\n", header=False) == expected


@pytest.mark.parametrize(
    ("filename", "content", "cause"),
    [
        ("a.csv", "", "no entry"),
        ("a.csv", "Label,Description\n", "no entry"),
        ("a.csv", "Label\nRefunds\nFees\n refunds\n", "Line 4 repeats the label 'refunds' of Line 2"),
        ("a.csv", "Label,Description\nRefunds,a\n,b\n", "Line 3 has no label"),
        ("a.csv", "Thema,Beschreibung\nErstattung,Geld\n", "none is named Label"),
        ("a.csv", f"Label,Example\nRefunds,{'secret ' * 300}\n", "Line 2: examples"),
        ("a.txt", "\n".join(f"word {index} a" for index in range(1001)), "over 1,000 entries"),
        ("a.json", '[{"label": "a", "descripton": "b"}]', "unexpected key 'descripton'"),
        ("a.json", '[{"parent": "a"}]', r"codebook\[0\] has no label"),
        ("a.json", '[{"label": ["a"]}]', "nested"),
        ("a.json", "5", "list of entries"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_codebook_is_rejected_with_its_cause(filename, content, cause):
    with pytest.raises(InvalidInputError, match=cause) as raised:
        read_entries(content, filename)
    assert "secret" not in raised.value.detail


def test_label_column_is_not_detected_as_text_or_ids():
    def detect_columns(label_column):
        content = "id,text,note\n" + "".join(f"{i},Late delivery,it came {i} days late\n" for i in range(9))
        corpus, _ = preview_upload(Upload(io.BytesIO(content.encode()), "csv"), ColumnHints(label_column=label_column))
        return corpus.id_column, *corpus.text_columns

    assert detect_columns(None) == ("id", "text")
    assert detect_columns("Text") == ("id", "note")
    assert detect_columns("id") == (None, "text")


def test_numbers_booleans_and_lists_are_labels():
    cells = ["1", "1.0", "1", "true", "TRUE", "true", '["a, b", 1]', "['a, b', \"c's\"]", "[]", "[urgent]", "", ""]
    labels = parse_labels(cells, None)
    expected = [["1"]] * 3 + [["true"]] * 3 + [["a, b", "1"], ["a, b", "c's"], [], ["[urgent]"], [], []]
    assert [[labels.names[index] for index in ids] for ids in labels.ids] == expected


def test_labelled_documents_are_sampled_first():
    is_labelled = np.arange(1000) % 20 == 0
    sample = TrainingSample.draw([Document("text")] * 1000, TrainingOptions(sample=100), is_labelled)
    assert sample.is_selected[is_labelled].all() and sample.is_selected.sum() == 100
