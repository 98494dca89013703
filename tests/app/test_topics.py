"""Explanations, the map, the tree and labels."""

import csv
import io

import numpy as np
import pytest

from tests.support.service import FAST_OPTIONS, assert_problem


def test_explain_returns_span_and_topic_of_each_known_word(service, model_id, corpus):
    space, food = (result["topic"] for result in service.infer(model_id, [" ".join(w) for w in corpus.words[:2]]))
    text = "🚀 The <b>ROCKET</b> and its orbit, launch;\nthen garlic-butter in the oven. Zzz"
    [result] = service.get("/documents/infer", model=model_id, text=text, explain=True)["results"]
    spans = [(text[word["start"] : word["end"]], word["topic"]) for word in result["words"]]
    assert spans == [(w, space) for w in ("ROCKET", "orbit", "launch")] + [
        (w, food) for w in ("garlic", "butter", "oven")
    ]
    assert len(spans) == result["known_words"]

    body = {"model": model_id, "explain": True, "documents": ["", {"text": "A Moon", "tokens": ["moon", "lunar"]}]}
    empty, tokens = service.http.post("/documents/infer", json=body).json()["results"]
    assert empty["words"] == [] and [(word["start"], word["end"]) for word in tokens["words"]] == [(2, 6), (None, None)]
    assert "words" not in service.infer(model_id, [text])[0]


@pytest.mark.parametrize("query", [{}, {"rank": "probability"}])
def test_map_words_are_nearest_to_their_topic(service, model_id, query):
    items = service.get("/topics/map", model=model_id, **query)["items"]
    topics = np.array([[item["x"], item["y"]] for item in items if item["kind"] == "topic"])
    words = [item for item in items if item["kind"] == "word"]
    nearest = [np.linalg.norm(topics - [word["x"], word["y"]], axis=1).argmin() for word in words]
    assert len(topics) == 5 and len({word["word"] for word in words}) == len(words) >= 45
    assert np.mean(np.equal(nearest, [word["topic"] for word in words])) > 0.9


def test_tree_merges_closest_topics_first_and_ends_with_root(service, model_id):
    nodes = service.get("/topics/tree", model=model_id)["items"]
    closest = [service.get(f"/topics/{n}/neighbors", model=model_id, kind="topic")["items"][0] for n in range(5)]
    assert [node["id"] for node in nodes] == list(range(9))
    assert nodes[5]["similarity"] == pytest.approx(max(neighbor["similarity"] for neighbor in closest), abs=1e-5)
    assert sorted(nodes[-1]["topics"]) == list(range(5)) and nodes[-1]["share"] == pytest.approx(1)
    assert len({node["label"].casefold() for node in nodes}) == len(nodes)


def test_edited_label_applies_to_all_routes_and_must_be_unique(service, corpus):
    model = service.train(corpus.texts, **FAST_OPTIONS)["model_id"]
    topic = service.infer(model, [corpus.texts[0]])[0]["topic"]
    before, other = service.get(f"/topics/{topic}", model=model), (topic + 1) % 5

    def patch_topic(topic, **change):
        return service.http.patch(f"/topics/{topic}", params={"model": model}, json=change)

    assert patch_topic(topic, label=" Space ").json() == before | {"label": "Space", "edited": True}
    assert service.infer(model, [corpus.texts[0]])[0]["label"] == "Space"
    assert service.get("/topics/tree", model=model)["items"][topic]["label"] == "Space"
    assert_problem(patch_topic(other, label="space"), 409, "label_taken")
    assert_problem(patch_topic(other, label="a\x1b[2J"), 422, "invalid_request")
    assert_problem(patch_topic(5, label="x"), 404, "unknown_topic")
    assert patch_topic(topic, label=None).json() == before

    assert patch_topic(topic, description="=Rockets").json() == before | {"description": "=Rockets"}
    rows = list(csv.DictReader(io.StringIO(service.http.get(f"/models/{model}/exports/topics.csv").text)))
    assert (rows[topic]["label"], rows[topic]["description"]) == (before["label"], "'=Rockets")
    assert_problem(patch_topic(topic, description="two\nlines"), 422, "invalid_request")
    assert patch_topic(topic, description=None).json() == before
