import zipfile

import pandas as pd

import topicd
from tests.client.conftest import READ_KEY
from tests.support.service import FAST_OPTIONS

NAMES = ["Space", "Cooking", "Football", "Banking", "Health"]
EXAMPLE = "Mrs Quillfeather launched a rocket"
OPTIONS = {name: value for name, value in FAST_OPTIONS.items() if name != "topics"}


def test_codebook_trains_and_extends_a_model_without_exposing_examples(
    keyed_service, client, corpus, run_cli, tmp_path
):
    codebook = pd.DataFrame({"Code": NAMES[:4], "Theme": ["Science", "Leisure", "Leisure", None]})
    codebook["Examples"] = [[EXAMPLE, "A comet"], None, None, None]
    assert client.read_codebook(codebook).items[0].examples == [EXAMPLE, "A comet"]
    model = client.train(corpus.texts, codebook=codebook, **OPTIONS)
    assert [topic.label for topic in model.topics()] == NAMES[:4]

    added = run_cli("add-topic", "Health", "--parent", "Science", "-m", model.id, "--json")
    assert [topic["label"] for topic in added["topics"]] == NAMES
    assert [(parent["label"], parent["topics"]) for parent in added["parents"]] == [
        ("Science", [0, 4]),
        ("Leisure", [1, 2]),
    ]
    lines = run_cli("topics", "-m", added["model_id"]).stdout.splitlines()
    grouped = ["Science", "Space", "Health", "Leisure", "Cooking", "Football", "Banking"]
    assert all(label in line for label, line in zip(grouped, lines[1:], strict=False))
    exported = run_cli("codebook", model.export("codebook.json", tmp_path / "codebook.json"), "--json")
    assert [(entry["label"], entry["parent"]) for entry in exported] == [(t.label, t.parent) for t in model.topics()]

    archive = model.export("model.zip", tmp_path / "model.zip")
    assert topicd.load(archive).parents == {"Science": (0,), "Leisure": (1, 2)}
    with zipfile.ZipFile(archive) as files, topicd.Client(client.url, READ_KEY) as reader:
        texts = [files.read(name).decode() for name in ("manifest.json", "topics.json")]
        texts += [reader.model(model.id).info.model_dump_json(), repr(reader.model(model.id).topics())]
    texts += [client.job(model.info.job_id).model_dump_json(), keyed_service.log]
    assert not any("quillfeather" in text.lower() for text in texts)
    client.delete_corpus(model.info.corpus_id, cascade=True)


def test_train_command_learns_sparse_labels_and_prints_the_evaluation(client, corpus, run_cli, tmp_path):
    teams = [f"{NAMES[label]};{NAMES[label].upper()}" for label in corpus.labels[:100]]
    frame = pd.DataFrame({"text": corpus.texts, "team": teams + [None] * (len(corpus.texts) - len(teams))})
    frame.to_csv(tmp_path / "tickets.csv", index=False)
    flags = "--label-column Team --label-separator ; --sample 150 --context static --steps 60 --vector-epochs 1"
    result = run_cli("train", tmp_path / "tickets.csv", "--name", "tagger", *flags.split())
    model = client.model("tagger")
    assert sorted(topic.label.title() for topic in model.topics()) == sorted(NAMES)
    assert "topic_mirrors_column" not in [warning.code for warning in model.info.warnings]
    evaluation = run_cli("evaluation", "-m", "tagger", "--json")
    assert evaluation["accuracy"] > 0.8
    assert f"accuracy {evaluation['accuracy']:.1%}" in result.stdout and "Precision" in result.stdout
    client.delete_corpus(model.info.corpus_id, cascade=True)
