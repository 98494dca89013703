"""Browser tests of reviewing, correcting, codebooks and label columns."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import MARKUP

CORRECTIONS_URL = re.compile("/documents/corrections")
LABELS = ["Space", f"Cooking {MARKUP}", "Football", "Banking", "Medicine"]


@pytest.fixture
def get_corrections(keyed_service, model_id):
    """Return a function that returns the shared model's topic ids by corrected document. Removes them afterwards."""

    def get_corrections():
        items = keyed_service.get("/documents", model=model_id, corrected=True)["items"]
        return {item["id"]: [tag["topic"] for tag in item["topics"]] for item in items}

    yield get_corrections
    body = {"corrections": [{"id": document_id, "topics": None} for document_id in get_corrections()]}
    keyed_service.http.post("/documents/corrections", params={"model": model_id}, json=body).raise_for_status()


@pytest.fixture(scope="module")
def review_items(keyed_service, model_id):
    return keyed_service.get("/documents", model=model_id, sort="uncertainty", limit=70)["items"]


def get_topic_ids(item):
    return [tag["topic"] for tag in item["topics"]]


def rank_topics(item):
    return sorted(range(len(item["theta"])), key=lambda topic: -item["theta"][topic])


def press_keys(tab, *keys):
    for key in keys:
        tab.page.keyboard.press(key)


def open_review(tab, model_id):
    tab.open(f"/models/{model_id}/review")
    expect(tab.page.locator(".review")).to_be_focused()


def test_review_saves_each_key_and_refits(tab, keyed_service, model_id, review_items, get_corrections):
    accepted, picked, emptied, _, searched, multiple, undone, *_ = review_items
    open_review(tab, model_id)
    tab.assert_view("0 of 50 reviewed", "not a measure of its accuracy", accepted["text"])
    press_keys(tab, "Enter", "2", "0", "s", "/")
    tab.page.keyboard.type("onerror")
    tab.assert_view(f"Document {searched['id']}")
    press_keys(tab, "Enter", "m", "3", "2", "1", "2", "Enter", "4", "u")
    tab.assert_view("5 of 50 reviewed", f"Document {undone['id']}", "All saved")
    assert get_corrections() == {
        accepted["id"]: get_topic_ids(accepted),
        picked["id"]: [rank_topics(picked)[1]],
        emptied["id"]: [],
        searched["id"]: [0],
        multiple["id"]: [rank_topics(multiple)[2], rank_topics(multiple)[0]],
    }

    tab.click("Refit the model")
    tab.page.get_by_label("Name of the new model").fill("refitted")
    tab.click("Refit")
    tab.assert_view("The refit changed the main topic of", "of the 5 reviewed documents", "Move the name here")
    assert keyed_service.get("/models/refitted")["parent_id"] == model_id
    tab.click("Review this model", "link")
    tab.assert_view("5 documents reviewed earlier")


def test_review_keeps_decisions_while_requests_fail_or_are_slow(tab, model_id, review_items, get_corrections):
    page, delayed_routes = tab.page, []
    page.set_viewport_size({"width": 360, "height": 800})
    page.emulate_media(color_scheme="dark")
    tab.expected_statuses = {503}
    page.route(CORRECTIONS_URL, lambda route: route.fulfill(status=503, json={"detail": "Unavailable."}))
    open_review(tab, model_id)
    with page.expect_response(re.compile("after=")):
        press_keys(tab, *["0"] * 40)
    tab.assert_view("40 decisions not saved yet", "saving is retried")
    tab.click("Refit the model")
    tab.click("Refit")
    tab.wait_for_text("40 decisions could not be saved")
    tab.click("Cancel")
    page.unroute(CORRECTIONS_URL)
    tab.click("Topics", "link")
    tab.click("Review", "link")
    tab.wait_for_text("All saved")
    assert get_corrections() == {item["id"]: [] for item in review_items[:40]}

    page.reload()
    tab.expected_statuses = {409}
    page.route(CORRECTIONS_URL, lambda route: route.fulfill(status=409, json={"detail": "Conflict."}), times=1)
    tab.click("No topic")
    tab.wait_for_text(f"Document {review_items[40]['id']} was not saved")
    tab.click("Try again")
    tab.wait_for_text("All saved")

    page.route(CORRECTIONS_URL, lambda route: delayed_routes.append(route), times=1)
    tab.click("No topic")
    tab.click("Undo")
    press_keys(tab, "2")
    tab.wait_for_text("1 decision not saved yet")
    delayed_routes[0].continue_()
    tab.assert_view("All saved")
    assert get_corrections()[review_items[41]["id"]] == [rank_topics(review_items[41])[1]]


def test_correct_one_document_and_a_selection(tab, keyed_service, model_id, get_corrections):
    page = tab.page
    first, second = keyed_service.get("/topics/1/documents", model=model_id, limit=2)["items"]
    tab.open(f"/models/{model_id}/topics/1?list=all")
    for item in (first, second):
        page.get_by_label(f"Select document {item['id']}", exact=True).check()
    tab.click("Correct topics")
    page.get_by_role("combobox", name="Find a topic").fill("onerror")
    page.get_by_role("dialog").get_by_role("option").click()
    tab.assert_view("Correct 2 documents", f"Saves: {MARKUP}")
    tab.click("Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert get_corrections() == {first["id"]: [0], second["id"]: [0]}

    tab.open(f"/models/{model_id}/document?id={first['id']}")
    tab.assert_view("Corrected", "The model's own result")
    tab.click("Correct topics")
    page.get_by_role("checkbox", name=MARKUP).uncheck()
    tab.click("Save")
    tab.wait_for_text("It was corrected to have no topic")
    tab.open(f"/models/{model_id}/topics/none")
    expect(page.locator(".excerpts li", has=page.locator(".corrected"))).to_contain_text(f"Document {first['id']}")
    page.go_back()
    tab.click("Remove correction")
    expect(page.locator(".corrected")).to_have_count(0)
    assert get_corrections() == {second["id"]: [0]}


def test_codebook_trains_topics_grouped_by_parent(tab, keyed_service, corpus, write_table, tmp_path):
    page, path = tab.page, tmp_path / "codes.csv"
    parents = [f"Leisure {MARKUP}"] * 3 + [""]
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = zip(LABELS, map(" ".join, corpus.words), parents, strict=False)
        csv.writer(file).writerows([["label", "description", "parent"], *rows])
    tab.open("/new")
    page.locator("[type=file]").set_input_files(write_table(corpus.texts[:100], "coded"))
    page.get_by_label("Where topics come from").select_option("codebook")
    page.get_by_label("Name", exact=True).fill("coded")
    page.get_by_label("Reading").select_option("static")
    tab.expected_statuses = {422}
    duplicates = {"name": "codes.json", "mimeType": "application/json", "buffer": b'[{"label": "a"}, {"label": "A"}]'}
    page.get_by_label("Codebook", exact=True).set_input_files(duplicates)
    expect(page.get_by_role("alert")).to_contain_text("repeats the label")
    assert page.locator("[type=file]:invalid").count() == 1
    page.get_by_label("Codebook", exact=True).set_input_files(path)
    tab.assert_view("4 topics in the codebook", LABELS[1], parents[0])
    tab.click("Find topics")
    tab.click("Topics", "link")
    expect(page.locator(".parent-row h2")).to_have_text([parents[0], "Other topics"])
    [parent] = keyed_service.get("/topics", model="coded")["parents"]
    tab.assert_view(f"3 topics, {parent['documents']} documents")

    tab.click("Add a topic")
    page.get_by_label("Label", exact=True).fill(LABELS[4])
    page.get_by_label("Examples").fill(f"{corpus.texts[4]}\n\n{corpus.texts[9]}\n")
    page.get_by_label("Parent").fill("Health")
    page.get_by_label("Name of the new model").fill("extended")
    tab.assert_view("One text to a line")
    with page.expect_request(re.compile("base_model=")) as request:
        tab.click("Add")
    assert request.value.post_data_json["codebook"][0]["examples"] == [corpus.texts[4], corpus.texts[9]]
    tab.wait_for_text("Changes since")
    tab.click("Tree", "link")
    tab.assert_view("Tree of the topics", parents[0], "Health")
    tab.click("Downloads", "link")
    codebook = json.loads(tab.download("Download codebook.json").path().read_text())
    assert [entry["label"] for entry in codebook] == LABELS
    assert codebook[4]["parent"] == "Health"


def test_label_column_trains_model_with_evaluation(tab, keyed_service, corpus, tmp_path):
    page, path = tab.page, tmp_path / "labelled.csv"
    cells = [LABELS[label] for label in corpus.labels[:150]]
    cells[:30:5] = [LABELS[1]] * 6  # Wrong labels, so that two topics are confused.
    cells[2] += f"|{LABELS[3]}"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text", "category"], *zip(corpus.texts, cells, strict=False)])
    tab.open("/new")
    page.locator("[type=file]").set_input_files(path)
    page.get_by_label("Where topics come from").select_option("column")
    page.get_by_label("Label column").select_option("category")
    page.get_by_label("Between labels").fill("|")
    page.get_by_label("Reading").select_option("static")
    expect(page.get_by_label("Granularity")).to_be_hidden()
    tab.assert_view("the rest are discovered")
    tab.click("Find topics")
    tab.click("Accuracy", "link")
    evaluation = keyed_service.get("/models/labelled")["metrics"]["evaluation"]
    tab.assert_view(f"{evaluation['accuracy']:.1%} accuracy", f"On {evaluation['held_out']} labelled documents")
    assert sorted(page.locator(".scores tbody th").all_text_contents()) == sorted(LABELS)
    expect(page.locator(".bars li").first).to_contain_text(f"{LABELS[1]} → {LABELS[0]}")


def test_read_key_is_offered_no_review(tab, model_id):
    tab.expected_statuses = {403}
    tab.open(f"/models/{model_id}/review", key="reader")
    tab.wait_for_text("A review needs")
    tab.click("Topics", "link")
    tab.wait_for_text("that no topic fits")
    assert not tab.page.get_by_text(re.compile("^(Review|Add a topic)$")).count()
