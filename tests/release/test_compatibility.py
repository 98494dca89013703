"""Data that a release stored loads without loss, and no released public name is removed."""

import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest

import topicd
from tests.release.interfaces import list_api_names, list_cli_names, list_client_names, list_required_parameters
from tests.release.state import TEXTS, read_state
from tests.support.service import Service

RELEASES = sorted((Path(__file__).parent / "fixtures").iterdir())
TOLERANCE = 1e-4


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def upgraded_service(release, tmp_path_factory):
    directory = tmp_path_factory.mktemp("upgraded")
    shutil.unpack_archive(release / "data.tar.xz", directory, filter="data")
    with Service(directory) as service:
        yield service


@pytest.fixture(scope="module")
def client(upgraded_service):
    with topicd.Client(str(upgraded_service.http.base_url), progress=False) as client:
        yield client


def read_snapshot(release, name):
    return json.loads(lzma.decompress((release / f"{name}.json.xz").read_bytes()))


def wrap_floats_in_approx(value):
    """Return `value` with every nested float wrapped in `pytest.approx`."""
    if isinstance(value, dict):
        return {key: wrap_floats_in_approx(item) for key, item in value.items()}
    if isinstance(value, list):
        return [wrap_floats_in_approx(item) for item in value]
    return pytest.approx(value, abs=TOLERANCE) if isinstance(value, float) else value


def test_stored_data_matches_snapshot(release, upgraded_service):
    expected = read_snapshot(release, "state")
    assert {model["name"] for model in expected["models"]} >= {"static", "full", "lda", "merged", "imported"}
    assert read_state(upgraded_service.http) == wrap_floats_in_approx(expected)


def test_stored_documents_have_one_tag_that_inference_reproduces(client):
    for model in (model for model in client.models() if model.info.corpus_id):
        documents, topics = list(model.documents()), model.topics(include_hidden=True)
        assert [topic.mentions for topic in topics] == [topic.documents for topic in topics]
        assert topics.without_topic == sum(document.topic is None for document in documents)
        inferred = model.infer([{"text": document.text, "tokens": document.tokens} for document in documents])
        for document, inferred_tags in zip(documents, inferred.topics, strict=True):
            score, spans = pytest.approx(max(document.theta), abs=TOLERANCE), [(0, len(document.text))]
            expected = [] if document.topic is None else [(document.topic, score, spans)]
            for tags in (document.topics, inferred_tags):
                assert [(tag.topic, tag.score, tag.spans) for tag in tags] == expected


def test_api_keeps_released_names(release, upgraded_service):
    released, current = read_snapshot(release, "openapi"), upgraded_service.get("/openapi.json")
    assert list_api_names(released) - list_api_names(current) == set()
    newly_required = list_required_parameters(current) - list_required_parameters(released)
    assert [name for method, path, name in newly_required if method in released["paths"].get(path, {})] == []


def test_cli_keeps_released_names(release):
    assert set((release / "cli.txt").read_text().splitlines()) - list_cli_names() == set()


def test_client_keeps_released_names(release, client):
    released = set((release / "client.txt").read_text().splitlines())
    assert released - list_client_names(client, release / "model.zip") == set()


def test_model_zip_loads_and_imports(release, client):
    [expected] = (model for model in read_snapshot(release, "state")["models"] if model["name"] == "full")
    labels = [topic["label"] for topic in expected["topic_list"]]
    loaded, imported = topicd.load(release / "model.zip"), client.import_model(release / "model.zip")
    assert loaded.labels == [topic.label for topic in imported.topics()] == labels
    for model in (loaded, imported):
        np.testing.assert_allclose(model.infer(TEXTS).theta, expected["theta"], atol=TOLERANCE)


def test_stored_models_export_score_and_update(client):
    for name in ("static", "full", "lda", "merged"):
        assert len(client.model(name).to_frame()) == 149
    model = client.model("current")
    assert model.batch(client.model("updated").corpus()).result["documents"] == 58
    assert model.update(model.corpus()).topic(0).label == "Édited label 🚀"
