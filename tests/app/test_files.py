"""Files with edge-case cells, and unreadable files, through the API."""

import io
import json

import pyarrow.parquet as pq
import pytest

from tests.support import upload_files
from tests.support.service import FAST_OPTIONS, assert_problem
from tests.support.stored_rows import to_records
from topicd.core.storage.corpus_file import CorpusFile

pytestmark = pytest.mark.embedded_only

DUPLICATE_ID_CSV = "key,text\n7,a b\n7,c d\n"


def test_edge_case_cells_keep_ids_aligned_with_text_metadata_and_theta(service, corpus):
    edge_cases = ["", None, 42, "the and of", (corpus.texts[0] + " ") * 2000, "a\0b " + corpus.texts[1], "cut \ud83d"]
    edge_cases[4] = edge_cases[4][:200_000]
    texts = [*corpus.texts[:100], *edge_cases, *corpus.texts[100:]]
    items = [{"id": f"d{n}", "text": text, "n\0": n, "day": "01/02/2024"} for n, text in enumerate(texts)]
    accepted = service.http.post(
        "/corpora", params=FAST_OPTIONS, files={"file": ("odd.json", json.dumps(items))}
    ).json()
    job = service.wait_for_job(accepted["job_id"], status="succeeded")

    record = service.get(f"/corpora/{accepted['corpus_id']}")
    assert (record["documents"], record["skipped"]) == (len(texts) - 2, 2)
    assert [kind["kind"] for kind in record["column_kinds"].values()] == ["text", "text", "number", "date"]
    assert "date_order=dmy" in record["column_kinds"]["day"]["ambiguous"]

    items[106]["text"] = "cut \ufffd"
    [group] = CorpusFile(
        io.BytesIO(service.read_stored_file(f"corpora/{record['id']}/records.parquet")), ["text"]
    ).iter_groups()
    assert to_records(group) == items
    [key] = [key for key in service.list_stored_keys(f"models/{job['id']}") if key.endswith("theta.parquet")]
    thetas = dict(
        zip(
            *pq.read_table(io.BytesIO(service.read_stored_file(key)), columns=["id", "theta"]).to_pydict().values(),
            strict=True,
        )
    )
    assert list(thetas) == [item["id"] for item in items if item["text"]]
    neighbors = [item for item in items[98:110] if item["text"]]
    for item, theta in zip(
        neighbors, service.infer_thetas(job["model_id"], [str(i["text"]) for i in neighbors]), strict=True
    ):
        assert thetas[item["id"]] == pytest.approx(theta, abs=1e-4)
    service.http.delete(f"/corpora/{record['id']}?cascade=true")


@pytest.mark.parametrize(
    ("name", "content", "options", "code", "detail_substring"),
    [
        ("a.csv", DUPLICATE_ID_CSV, {"id_column": "key"}, "duplicate_id", r"'7' occurs 2 times"),
        ("a.csv", DUPLICATE_ID_CSV, {"id_column": "key"}, "duplicate_id", "['key', 'text']"),
        (
            "a.csv",
            DUPLICATE_ID_CSV,
            {"text_column": "body"},
            "unknown_column",
            "'body', but the columns are ['key', 'text']",
        ),
        ("a.zip", upload_files.make_zip({"a.txt": "a b"})[:-30], {}, "malformed_file", "truncated"),
        ("a.xlsx", upload_files.PROTECTED_WORKBOOK, {}, "malformed_file", "password"),
        ("a.xlsx", DUPLICATE_ID_CSV, {}, "malformed_file", ".csv"),
        (
            "a.zip",
            upload_files.make_zip({"scan.pdf": upload_files.make_pdf("")}),
            {},
            "no_text",
            "scan.pdf: The file contains no text",
        ),
        ("a.pdf", upload_files.make_pdf("a b"), {}, "unsupported_format", "Send a zip"),
        ("a.docx", upload_files.make_docx("a b", "c"), {}, "unsupported_format", "Send a zip"),
        ("a.csv", upload_files.PNG, {}, "unsupported_format", "image/png"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_unreadable_file_error_names_file_and_cause(service, name, content, options, code, detail_substring):
    response = service.http.post("/corpora", params=options, files={"file": (name, content)})
    assert_problem(response, 422, code, detail_substring)
    assert response.json()["detail"].startswith(f"{name}: ")
