"""The client against a real service."""

import contextlib

import numpy as np
import pandas as pd
import pytest

import topicd
from tests.client.conftest import READ_KEY
from tests.support.service import FAST_OPTIONS
from topicd.app.client import connection, inference, schemas


@pytest.fixture
def topic(model, corpus):
    """The id of the model's topic that matches the first synthetic topic."""
    [topic] = model.infer(" ".join(corpus.words[0])).topic
    return topic


@pytest.fixture(scope="module")
def directory_model(client, corpus, tmp_path_factory):
    root = tmp_path_factory.mktemp("upload") / "notes"
    for directory in ("deep", ".git", "topicd-data"):
        (root / directory).mkdir(parents=True)
    for excluded in (".git/config.txt", ".secret.txt", "topicd-data/topicd.db"):
        (root / excluded).write_text("private")
    for index, text in enumerate(corpus.texts[:100]):
        (root / "deep" / f"{index}.txt").write_text(text)
    with contextlib.chdir(root.parent):
        return client.train("notes", name="notes", **FAST_OPTIONS)


@pytest.fixture(scope="module")
def directory_corpus(directory_model):
    """The corpus's metadata before any erasure."""
    return directory_model.corpus()


def get_error_code(function, *arguments, **options):
    with pytest.raises(topicd.TopicdError) as exception_info:
        function(*arguments, **options)
    return exception_info.value.code


def test_client_schemas_match_openapi_fields(keyed_service):
    api_schemas = keyed_service.get("/openapi.json")["components"]["schemas"].values()
    for name, schema in vars(schemas).items():
        if isinstance(schema, type) and issubclass(schema, schemas.ResponseSchema):
            # Matched by fields, because the names of OpenAPI schemas are not part of the API.
            assert any(schema.model_fields.keys() <= item.get("properties", {}).keys() for item in api_schemas), name


def test_dataframe_upload_preserves_index_and_dates(client, model, frame):
    assert client.preview(frame).time_column == "day"
    corpus = model.corpus()
    assert (corpus.text_column, corpus.id_column, corpus.column_kinds["day"]["kind"]) == ("body", "id", "date")
    table = model.to_frame()
    assert list(table["id"]) == list(frame.index) and list(table["body"]) == list(frame["body"])
    assert len(model.trends("day", period="month").items) == 14


def test_topics_words_and_neighbors(model, corpus, topic):
    assert model.topics()[topic] == model.topic(topic)
    assert model.words(topic, 3)[0].word in corpus.words[0]
    assert len(model.neighbors(topic, 4)) == 4 and model.neighbors("rocket", kind="topic")[0].topic == topic


def test_document_map_matches_region_documents(model):
    points = model.document_map("day")
    assert len(points.groups.indices) == points.total == 400
    documents = model.documents_in_region([(-1, -1), (5000, -1), (5000, 10_001), (-1, 10_001)])
    expected_ids = {document_id for document_id, x in zip(points.ids, points.x, strict=True) if x < 5000}
    assert {document.id for document in documents} == expected_ids


def test_documents_paginates_and_filters(model, topic, monkeypatch):
    monkeypatch.setattr(connection, "PAGE_SIZE", 30)
    assert len({document.id for document in model.documents()}) == 400
    assert len(list(model.documents(limit=70))) == 70
    assert len(list(model.documents(topic))) == model.topic(topic).documents
    assert [document.id for document in model.documents(id="t7")] == ["t7"]


def test_search_and_examples_return_the_topics_documents(model, corpus, topic, monkeypatch):
    monkeypatch.setattr(connection, "PAGE_SIZE", 30)
    hits = model.search(" ".join(corpus.words[0]), 35)
    assert len(hits) == 35 and {document.topic for document in [*model.examples(topic), hits[0]]} == {topic}


def test_tree_and_map(model):
    assert len(model.tree()) == 9 and len(model.map(n=2)) > 5


def test_path_segments_are_percent_encoded(model):
    assert get_error_code(model.neighbors, "..") == get_error_code(model.neighbors, "a/b?c") == "unknown_word"


def test_infer_splits_dataframe_by_count_and_bytes(keyed_service, model, frame, monkeypatch):
    shuffled = frame.sample(frac=1, random_state=0)
    shuffled.iloc[0, 0] = None
    assert shuffled["body"].str.len().sum() > 0.05 * 2**20  # The service's limit.
    scored = shuffled.join(model.infer(shuffled, outlier_threshold=1).to_frame())
    assert scored["topic"].isna().tolist() == [True] + [False] * 399
    theta = scored.filter(like="theta_").to_numpy()
    np.testing.assert_allclose(
        theta[1:50], keyed_service.infer_thetas(model.id, list(shuffled["body"][1:50])), atol=1e-5
    )
    monkeypatch.setattr(inference, "MAX_BATCH_DOCUMENTS", 70)
    np.testing.assert_allclose(model.infer(shuffled["body"]).theta, theta, atol=1e-5)


def test_infer_accepts_empty_input_and_token_arrays(model):
    assert model.infer([]).to_frame().shape == (0, 9)
    assert model.infer([{"text": "x", "tokens": np.array(["rocket"])}], explain=True).words[0][0].word == "rocket"


def test_infer_rejects_missing_text_column_and_oversized_text(model):
    assert get_error_code(model.infer, pd.DataFrame({"a": ["x"], "b": ["y"]})) == "unknown_column"
    with pytest.raises(topicd.ServiceError, match="Text 2 is too large"):
        model.infer(["short", "long " * 50_000])


def test_reassigning_alias_during_inference_does_not_change_model(client, model, corpus, monkeypatch):
    merged = model.merge([0, 1], name="merged")
    client.point("live", model, expected=None)
    aliased_model, split_batches = client.model("live"), inference._split_batches

    def split_and_reassign(documents):
        for batch in split_batches(documents):
            yield batch
            client.point("live", merged)

    monkeypatch.setattr(inference, "MAX_BATCH_DOCUMENTS", 10)
    monkeypatch.setattr(inference, "_split_batches", split_and_reassign)
    result = aliased_model.infer(corpus.texts[:30])
    assert (result.model_id, result.theta.shape) == (model.id, (30, 5))
    assert client.model("live").id == merged.id and [alias.name for alias in client.names()] == ["live"]
    assert [pair.status for pair in merged.compare()].count("merged") == 2
    assert get_error_code(client.point, "live", model, expected=model) == "name_moved"
    assert get_error_code(client.model) == "model_required" and get_error_code(merged.delete) == "model_in_use"
    client.delete_name("live")
    merged.delete()


def test_directory_upload_excludes_hidden_files_and_data_directories(directory_corpus):
    assert (directory_corpus.filename, directory_corpus.documents, directory_corpus.skipped) == ("notes.zip", 100, 0)


def test_batch_keeps_a_row_for_a_missing_text(directory_model, corpus):
    documents = [corpus.texts[0], None, {"text": corpus.texts[1], "when": pd.Timestamp("2024-01-01")}]
    job = directory_model.batch(documents)
    assert directory_model.to_frame(corpus=job.corpus_id)["topic"].isna().tolist() == [False, True, False]


def test_topic_edits_survive_export_and_import(client, directory_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = directory_model
    assert model.describe(0, "One line").description == "One line"
    assert model.label(0, "Mine").label == "Mine" and model.hide(1).hidden and len(model.topics()) == 4
    assert get_error_code(model.export, "nothing.csv") == "unknown_export"
    copy = client.import_model(model.export("model.zip"))
    assert {path.name for path in tmp_path.iterdir()} == {"notes-model.zip"}
    copy.rename("copy")
    assert client.model("copy").topic(0).label == "Mine"
    copy.delete()


def test_erase_validates_filters_and_removes_document(client, directory_corpus):
    assert get_error_code(client.erase, directory_corpus, [], where="a:b") == "invalid_request"
    assert get_error_code(client.erase, directory_corpus, where="a:b") == "unknown_column"
    assert client.erase(directory_corpus, "deep/7.txt").documents == 99


def test_errors_carry_service_code_and_detail(client):
    with pytest.raises(topicd.ServiceError, match="'topcs' is not an option") as exception_info:
        client.train(["a"], topcs=3)
    assert (exception_info.value.code, exception_info.value.status) == ("unknown_option", 422)
    with pytest.raises(topicd.ServiceError) as exception_info:
        client.train(["too few"] * 10)
    assert exception_info.value.code == client.job(exception_info.value.job_id).error.code == "corpus_too_small"
    assert get_error_code(client.train, "a text, not a path " * 100) == "no_such_file"
    assert get_error_code(topicd.Client(client.url, "wrong").models) == "wrong_key"


def test_read_key_can_infer_but_not_export(client, model):
    read_only_model = topicd.Client(client.url, READ_KEY).model("synthetic")
    assert read_only_model.infer(pd.DataFrame({"text": ["rocket"], "other": [1]})).known_words == [1]
    assert get_error_code(read_only_model.to_frame) == "read_key"
