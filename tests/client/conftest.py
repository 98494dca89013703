import json
import re

import pytest
from typer.testing import CliRunner

import topicd
from tests.support.service import FAST_OPTIONS, Service
from topicd.app.cli.main import cli

KEY, READ_KEY = "full-key", "read-key"
CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
CONTROL_TEXT = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e[bold red]x[/nothing]"


@pytest.fixture(scope="package")
def keyed_service(tmp_path_factory):
    """A service with API keys, and a request size limit that makes the client split its batches."""
    settings = {"TOPICD_API_KEYS": KEY, "TOPICD_READ_KEYS": READ_KEY, "TOPICD_MAX_REQUEST_MB": "0.05"}
    with Service(tmp_path_factory.mktemp("keyed"), **settings) as service:
        yield service


@pytest.fixture(scope="package")
def client(keyed_service):
    with topicd.Client(str(keyed_service.http.base_url), KEY, progress=False) as client:
        yield client


@pytest.fixture(scope="package")
def frame(corpus):
    import pandas as pd

    frame = pd.DataFrame({"body": [f"{CONTROL_TEXT} {text}" for text in corpus.texts], CONTROL_TEXT: CONTROL_TEXT})
    frame["day"] = pd.date_range("2024-01-01", periods=len(frame))
    frame.index = pd.Index([f"t{index}" for index in range(len(frame))], name="id")
    return frame


@pytest.fixture(scope="package")
def model(client, frame):
    """Shared: tests must not modify it."""
    return client.train(frame, name="synthetic", **FAST_OPTIONS)


@pytest.fixture
def run_cli(client, model):
    def run_cli(*arguments, status=0, stdin=None, key=KEY):
        env = {"TOPICD_URL": client.url, "TOPICD_API_KEY": key}
        result = CliRunner().invoke(cli, list(map(str, arguments)), input=stdin, env=env, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        assert not CONTROL_CHARACTERS.search(result.stdout + result.stderr)
        return json.loads(result.stdout) if "--json" in arguments and not status else result

    return run_cli


def test_corrections_by_command_and_client_are_invisible_to_a_read_key(run_cli, client, model, tmp_path):
    model = model.merge([0, 1])  # A copy, since the shared model must not change.
    flags, original_topics = ("--model", model.id, "--json"), model.topics()
    first, second, third, fourth = (document.id for document in model.documents(0, limit=4))
    (tmp_path / "labels.csv").write_text(f"id,label\n{third},1\n")
    assert run_cli("correct", first, original_topics[1].label, 0, *flags)["topic"] == 1
    assert run_cli("correct", second, "--accept", *flags)["corrected"]
    assert run_cli("correct", "--file", tmp_path / "labels.csv", *flags)["total"] == 3
    assert not run_cli("correct", second, "--undo", *flags)["corrected"]
    run_cli("correct", first, *flags, status=2)
    frame = model.to_frame()
    frame.loc[frame["id"] == fourth, "topic"] = 1
    assert model.correct_from(frame).corrected == model.correct_many({second: []}).corrected == 1
    assert {each["id"] for each in run_cli("documents", "--corrected", *flags)} == {first, second, third, fourth}
    assert not any(each["corrected"] for each in run_cli("documents", "--sort", "uncertainty", *flags))
    assert model.topic(0).documents == original_topics[0].documents - 4
    with topicd.Client(client.url, READ_KEY) as reader:
        assert reader.model(model.id).topics() == original_topics
    assert "of the 4 corrections" in run_cli("refit", "--model", model.id, "--name", "refitted").stdout
    client.model("refitted").delete()
    model.delete()
