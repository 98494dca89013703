"""Labelling jobs, on a real service whose language model is a mock."""

import json
import threading

import pytest
from typer.testing import CliRunner

import topicd
from tests.support.chat_mock import LLM_API_KEY, Response, reply_with_keyword
from tests.support.service import FAST_OPTIONS, wait_until
from tests.support.synthetic import create_synthetic_corpus
from topicd.app.cli.main import cli


@pytest.fixture(scope="module")
def client(service):
    with topicd.Client(str(service.http.base_url), progress=False) as client:
        yield client


@pytest.fixture(scope="module")
def texts():
    corpus = create_synthetic_corpus(topic_count=4, document_count=120, document_length=60)
    return [f"ann{index}@acme.test {text}" for index, text in enumerate(corpus.texts)]


@pytest.fixture(scope="module")
def trained_model(client, texts):
    model = client.train(texts, **FAST_OPTIONS | {"topics": 4})
    yield model
    client.delete_corpus(model.info.corpus_id, cascade=True)


@pytest.fixture
def model(trained_model):
    yield trained_model
    trained_model.delete_llm_labels()
    for topic in trained_model.topics():
        trained_model.label(topic.id, None)
        trained_model.describe(topic.id, None)


@pytest.fixture
def gate(chat_mock):
    """The mock responds only while this event is set."""
    gate = threading.Event()
    chat_mock.respond = lambda request: gate.wait(180) and reply_with_keyword(request)
    yield gate
    gate.set()


def list_labels(model):
    return [topic.label for topic in model.topics()]


def list_mock_labels(model):
    return [f"News of {topic.words[0].word}" for topic in model.topics()]


def test_edits_during_job_take_precedence_and_revert_to_llm_text(client, model, chat_mock, gate, texts):
    automatic, expected = list_labels(model), list_mock_labels(model)
    job = model.label_with_llm(wait=False)
    wait_until(lambda: client.job(job).stage == "labelling")
    model.label(0, "Mine")
    model.describe(1, "My description")
    model.label(2, expected[3])
    gate.set()
    job = client.wait(job)
    assert (job.kind, job.result, job.warnings) == ("label", {"model_id": model.id, "labelled_topics": 4}, [])
    assert list_labels(model) == ["Mine", expected[1], expected[3], automatic[3]]
    assert model.topic(0).description.startswith("Reports") and model.topic(1).description == "My description"

    assert not model.label(0, None).edited and not model.label(2, None).edited
    assert model.describe(1, None).description.startswith("Reports")
    assert list_labels(model) == expected
    assert model.infer(texts[0]).label[0] in expected
    for label in (expected[1], automatic[1]):
        with pytest.raises(topicd.ServiceError, match="label_taken"):
            model.label(0, label)

    assert len(chat_mock.requests) == 4
    for request in chat_mock.requests:
        excerpts = [line[2:] for line in request.prompt.splitlines() if line.startswith("- ")]
        assert len(excerpts) == 5 and max(map(len, excerpts)) <= 300 and "acme" not in request.prompt
        assert all(any(excerpt[10:-1] in text for text in texts) for excerpt in excerpts)


def test_llm_labels_survive_merge_update_and_import(client, model, chat_mock, texts, tmp_path):
    automatic, expected = list_labels(model), list_mock_labels(model)
    model.label_with_llm()
    model.label(0, "Mine")
    path = model.export("model.zip", tmp_path / "model.zip")
    assert [topic.label for topic in topicd.load(path).topics] == ["Mine", *expected[1:]]

    merged, imported = model.merge([2, 3]), client.import_model(path)
    assert merged.topic(2).llm is None and "Reports" not in merged.topic(2).description
    for derived in (merged, model.update(model.corpus(), topics=4, steps=20, vector_epochs=1), imported):
        assert list_labels(derived)[:2] == ["Mine", expected[1]]
        assert derived.topic(1).description.startswith("Reports")
        assert derived.label(0, None).label == expected[0]
        derived.delete_llm_labels()
        assert derived.topic(1).description == derived.topic(1).generated.description
        assert list_labels(derived)[:2] == [topic.generated.label for topic in derived.topics()[:2]]
    assert list_labels(imported) == automatic

    chat_mock.reset()
    imported.label_with_llm()
    assert list_labels(imported) == expected
    assert all(request.prompt.startswith("Keywords: ") for request in chat_mock.requests)
    imported.delete()


def test_failures_keep_labels_and_log_no_secret(service, model, chat_mock):
    model.label_with_llm()
    labels, keyword = list_labels(model), model.topic(1).words[0].word
    chat_mock.respond = lambda request: Response(401, [repr(request).encode()])
    with pytest.raises(topicd.ServiceError, match=r"TOPICD_LLM_API_KEY.*language_model_rejected"):
        model.label_with_llm()
    assert list_labels(model) == labels

    chat_mock.respond = lambda request: "" if request.keyword == keyword else f"Label: All {request.keyword}"
    [warning] = model.label_with_llm().warnings
    assert (warning.code, warning.topics) == ("topics_not_labelled", [1])
    assert [label.startswith("All ") for label in list_labels(model)] == [True, False, True, True]
    assert model.topic(1).label == labels[1] and model.topic(0).description
    assert LLM_API_KEY not in service.log and "Keywords" not in service.log


def test_each_erasure_restarts_job(client, model, chat_mock, gate):
    job = model.label_with_llm(wait=False)
    for attempt in (1, 2):
        wait_until(lambda attempt=attempt: len(chat_mock.requests) == 4 * attempt)
        document = model.examples(0)[0]
        assert any(document.text[30:200] in request.prompt for request in chat_mock.requests[-4:])
        client.erase(model.info.corpus_id, [document.id])
    wait_until(lambda: len(chat_mock.requests) == 12)
    assert not any(document.text[30:200] in request.prompt for request in chat_mock.requests[-4:])
    client.cancel(job)
    gate.set()
    assert client.job(job).status == "cancelled"


def test_command_labels_and_undoes(client, model, chat_mock):
    def run_command(*arguments):
        result = CliRunner().invoke(cli, ["llm-label", "-m", model.id, "--url", client.url, *arguments])
        assert result.exit_code == 0, result.stderr
        return result

    automatic, result = list_labels(model), run_command()
    assert "mock at 127.0.0.1" in result.stderr and all(label in result.stdout for label in list_mock_labels(model))
    assert [topic["label"] for topic in json.loads(run_command("--undo", "--json").stdout)] == automatic
