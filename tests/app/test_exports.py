"""Other programs read what the service exports."""

import io
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.support.service import FAST_OPTIONS, assert_problem

pytestmark = pytest.mark.embedded_only

THETA_COLUMNS = [f"theta_{topic}" for topic in range(5)]
READERS = {"csv": pd.read_csv, "xlsx": partial(pd.read_excel, engine="openpyxl"), "parquet": pd.read_parquet}
BLANK_ROW = 3


@pytest.fixture(scope="module")
def records(corpus):
    return [
        {"text": "" if n == BLANK_ROW else text, "Topic": "=1+1", "zip": f"{n:05}", "change": -n, "shop": "ab"[n % 2]}
        for n, text in enumerate(corpus.texts)
    ]


@pytest.fixture(scope="module")
def job(service, records):
    job = service.train(records, **FAST_OPTIONS, outlier_threshold=1, name='Grüße "2024"; x')
    service.http.patch("/topics/0", params={"model": job["model_id"]}, json={"label": "@risk"}).raise_for_status()
    return job


@pytest.fixture(scope="module")
def theta(service, job, records):
    return np.array(service.infer_thetas(job["model_id"], [record["text"] for record in records]))


@pytest.fixture
def get_export(service, job):
    return lambda file, **query: service.http.get(f"/models/{job['model_id']}/exports/{file}", params=query)


def open_body(response):
    assert response.status_code == 200, response.text
    return io.BytesIO(response.content)


@pytest.mark.parametrize("file_format", READERS)
def test_documents_export_has_every_record_with_its_topic(service, job, get_export, records, theta, file_format):
    table = READERS[file_format](open_body(get_export(f"documents.{file_format}")))
    assert list(table) == [
        "text",
        "Topic_original",
        "zip",
        "change",
        "shop",
        "id",
        "topic",
        "label",
        "novelty",
        "topics",
        *THETA_COLUMNS,
    ]
    assert table["id"].astype(int).tolist() == list(range(1, len(records) + 1))
    assert table["change"].tolist() == [record["change"] for record in records]
    assert table.loc[BLANK_ROW, ["topic", "label", *THETA_COLUMNS]].isna().all()
    table, theta = table.drop(BLANK_ROW), np.delete(theta, BLANK_ROW, axis=0)
    np.testing.assert_allclose(table[THETA_COLUMNS], theta, atol=1e-5, rtol=0)
    exact = pd.read_parquet(open_body(get_export("documents.parquet"))).drop(BLANK_ROW)
    assert np.array_equal(table[THETA_COLUMNS].to_numpy(np.float32), exact[THETA_COLUMNS])
    escape = "'" if file_format == "csv" else ""
    labels = [
        f"{escape}@risk",
        *(topic["label"] for topic in service.get("/topics", model=job["model_id"])["items"][1:]),
    ]
    assert table["topic"].tolist() == theta.argmax(axis=1).tolist()
    assert table["label"].tolist() == [labels[topic] for topic in theta.argmax(axis=1)]
    assert set(table["Topic_original"]) == {f"{escape}=1+1"}


def test_xlsx_export_keeps_codes_and_formulas_as_text(get_export):
    cells = openpyxl.load_workbook(open_body(get_export("documents.xlsx"))).active[3][1:4]
    assert [cell.value for cell in cells] == ["=1+1", "00001", -1]
    assert cells[0].data_type != "f"


@pytest.mark.parametrize("file_format", READERS)
def test_filtered_export_has_only_matching_records(get_export, file_format):
    table = READERS[file_format](open_body(get_export(f"documents.{file_format}", where=["shop:b", "change:-6..0"])))
    assert table["change"].tolist() == [-1, -3, -5]
    empty = READERS[file_format](open_body(get_export(f"documents.{file_format}", where="shop:none")))
    assert (len(empty), list(empty)) == (0, list(table))


def test_comprehend_tables_match_api_responses(service, job, get_export, theta):
    terms, shares = get_export("topic-terms.csv"), get_export("doc-topics.csv")
    assert terms.text.startswith("topic,term,weight\n000,")
    assert shares.text.startswith("docname,topic,proportion\n1,00")
    topics = service.get("/topics", model=job["model_id"])["items"]
    expected = [[topic["id"], word["word"]] for topic in topics for word in topic["words"]]
    assert pd.read_csv(open_body(terms))[["topic", "term"]].to_numpy().tolist() == expected
    wide = pd.read_csv(open_body(shares)).pivot(index="docname", columns="topic", values="proportion")
    np.testing.assert_allclose(wide, np.delete(theta, BLANK_ROW, axis=0), atol=1e-5, rtol=0)


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_topic_word_matrix_contains_probabilities(service, job, get_export, file_format):
    matrix = READERS[file_format](open_body(get_export(f"topic-words.{file_format}"))).set_index("word")
    np.testing.assert_allclose(matrix.sum(), 1, atol=1e-5)
    for word in service.get("/topics/2/words", model=job["model_id"], rank="probability")["items"]:
        assert matrix.loc[word["word"], "topic_2"] == pytest.approx(word["weight"])


def read_unit_vectors(data):
    """Parses the word2vec text format strictly: `ROW_COUNT DIMENSION`, then a unique key and its values per line."""
    header, *lines, remainder = data.decode("utf-8").split("\n")
    row_count, dimension = map(int, header.split(" "))
    rows = {key: np.array(values, dtype=np.float32) for key, *values in (line.split(" ") for line in lines)}
    assert (len(lines), len(rows), remainder) == (row_count, row_count, "")
    for key, vector in rows.items():
        assert key.split() == [key]
        assert vector.shape == (dimension,)
        assert np.isfinite(vector).all()
    return {key: vector / np.linalg.norm(vector) for key, vector in rows.items()}


def test_exported_vectors_reproduce_neighbors(service, job, get_export):
    vectors = read_unit_vectors(open_body(get_export("vectors.txt")).read())
    for key, path in (("<topic_1>", "/topics/1"), ("rocket", "/words/rocket")):
        actual = service.get(f"{path}/neighbors", model=job["model_id"], kind="all")["items"]
        names = [(item.get("word") or f"<topic_{item['topic']}>").replace(" ", "_") for item in actual]
        similarities = [item["similarity"] for item in actual]
        cosines = {name: float(vector @ vectors[key]) for name, vector in vectors.items() if name != key}
        assert [cosines[name] for name in names] == pytest.approx(similarities, abs=1e-5)
        assert sorted(cosines.values(), reverse=True)[:10] == pytest.approx(similarities, abs=1e-5)


def test_batch_result_has_layout_of_documents_export(service, job, get_export, records, theta):
    query = {"model": job["model_id"]}
    batch = service.http.post("/documents/batches", params=query, json={"documents": records[5:9]})
    batch = service.wait_for_job(batch.raise_for_status().json()["job_id"], status="succeeded")
    result = service.http.get(f"/jobs/{batch['id']}/result")
    assert result.content == get_export("documents.csv", corpus=batch["corpus_id"]).content
    for file_format, read in READERS.items():
        table = read(open_body(service.http.get(f"/jobs/{batch['id']}/result", params={"format": file_format})))
        np.testing.assert_allclose(table[THETA_COLUMNS], theta[5:9], atol=1e-5, rtol=0)
    service.http.delete(f"/corpora/{batch['corpus_id']}", params={"cascade": True}).raise_for_status()
    assert_problem(service.http.get(f"/jobs/{batch['id']}/result"), 409, "no_result", "deleted")


def test_download_filename_is_sanitized(get_export):
    assert get_export("vectors.txt").headers["content-disposition"] == (
        "attachment; filename=\"Gr__e_2024_x-vectors.txt\"; filename*=UTF-8''Gr%C3%BC%C3%9Fe_2024_x-vectors.txt"
    )


def test_invalid_export_request_fails_before_streaming(service, job, get_export):
    assert_problem(get_export("documents.pdf"), 404, "unknown_export", "documents.csv")
    assert_problem(get_export("documents.csv", where="colour:red"), 422, "unknown_column")
    assert_problem(get_export("documents.csv", corpus="none"), 404, "unknown_corpus")
    assert_problem(get_export("documents.csv", corpus=["a", "b"]), 422, "invalid_option")
    assert_problem(get_export("model.zip", where="shop:a"), 422, "invalid_option")
    assert_problem(service.http.get(f"/jobs/{job['id']}/result"), 409, "no_result", "not a batch")
