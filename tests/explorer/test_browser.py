import csv
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import KEY, MARKUP
from tests.support.service import LONG_RUNNING_OPTIONS
from tests.support.synthetic import create_synthetic_corpus

FILE_MARKUP = "<img src=x onerror=alert(1)>.csv"


def test_enter_key_upload_train_and_download(tab, keyed_service, write_table):
    page, texts = tab.page, create_synthetic_corpus(topic_count=3, document_count=90).texts
    tab.expected_statuses = {401}
    tab.open("/", key=None)
    tab.assert_view("This service needs a key")
    page.keyboard.type("wrong\n")
    tab.assert_view("This is not one of the service's keys")
    page.get_by_label("Key", exact=True).fill(KEY)
    page.keyboard.press("Enter")
    tab.assert_view("Find the topics in your text")

    tab.expected_statuses = set()
    page.locator("[type=file]").set_input_files(write_table(texts, "tickets"))
    tab.assert_view("90 documents", FILE_MARKUP, f"source {MARKUP}", texts[0][:40])
    expect(page.get_by_label("Text column")).to_have_value("message")
    page.get_by_label("Name", exact=True).fill("tickets")
    page.get_by_label("Granularity").select_option("fine")
    page.get_by_label("Number of topics").fill("3")
    assert page.get_by_label("Granularity").input_value() == ""
    page.get_by_label("Reading").select_option("static")
    page.get_by_label("Topics that you expect").fill("oven, butter\n")
    page.get_by_text("Columns to ignore").click()
    page.get_by_role("checkbox", name="source").check()
    tab.click("Find topics")
    tab.wait_for_text("% done")
    tab.click("Topics", "link")
    expect(page.locator(".topics > li", has_text="Too few documents")).to_have_count(3)
    options = keyed_service.get("/models/tickets")["options"]
    assert (options["seed_topic"], options["ignore_column"]) == (["oven, butter"], [f"source {MARKUP}"])

    tab.click("Downloads", "link")
    download = tab.download("Download documents.csv")
    assert download.suggested_filename == "tickets-documents.csv"
    with download.path().open(encoding="utf-8-sig") as file:
        assert [row["topic"] for row in csv.DictReader(file)][1::3] == ["0"] * 30

    corpus_id = keyed_service.get("/models/tickets")["corpus_id"]
    tab.click("Models", "link")
    tab.click("Delete tickets")
    page.get_by_label("Also delete its upload").check()
    tab.click("Delete")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert keyed_service.http.get(f"/corpora/{corpus_id}").status_code == 404


def test_rejected_upload_shows_error_and_accepts_encoding_option(tab):
    tab.expected_statuses = {422}
    tab.open("/new")
    content = "text\nThe café was closed\nThe crème was sour\n".encode("cp1252")
    tab.page.locator("[type=file]").set_input_files({"name": "old.csv", "mimeType": "text/csv", "buffer": content})
    tab.assert_view("This file cannot be used")
    expect(tab.page.get_by_role("alert")).to_contain_text(re.compile("old.csv.*“Encoding”"))
    expect(tab.page.get_by_role("button", name="Find topics")).to_be_hidden()
    tab.page.get_by_label("Encoding").select_option("cp1252")
    tab.wait_for_text("The café was closed")
    tab.click("Find topics")
    tab.assert_view("Topics need at least 10 documents", "New model")


def test_rename_hide_and_merge(tab, keyed_service, model_id):
    page = tab.page
    tab.open(f"/models/{model_id}/topics")
    for index in (0, 1):
        page.get_by_role("checkbox").nth(index).press("Space")
    tab.click("Merge")
    page.get_by_label("Name of the new model").fill("merged")
    tab.assert_view("Merge topics")
    tab.click("Merge")
    tab.assert_view("Merged (1)", "4 topics")

    tab.open("/models/merged/topics/1")
    tab.click("Merge with…")
    expect(page.get_by_role("dialog")).to_contain_text("Merge topics")
    tab.click("Cancel")
    tab.click("Rename")
    page.keyboard.type("Refunds")
    page.get_by_label("Parent").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Refunds")
    assert keyed_service.get("/topics/1", model="merged")["label"] == "Refunds"
    tab.wait_for_text(f"In {MARKUP}")
    tab.click("Hide")
    tab.wait_for_text("This topic is hidden")
    tab.click("Topics", "link")
    expect(page.locator(".topics > li")).to_have_count(3)
    page.get_by_text("1 hidden topic").click()
    tab.click("Unhide")
    expect(page.locator(".topics > li:not(.parent-row)")).to_have_count(4)
    tab.assert_view("Other topics", "1 topic, ")
    tab.click("Tree", "link")
    expect(page.locator(".parent-heading + li", has_text="Refunds")).to_have_count(1)
    tab.assert_view("Tree of the topics")


def test_score_new_data_and_update_model(tab, keyed_service, model_id, corpus, write_table):
    tab.open(f"/models/{model_id}/data")
    tab.page.locator("[type=file]").set_input_files(write_table(corpus.texts[::5] + corpus.texts[:40], "february"))
    tab.click("Score this file")
    tab.assert_view("Fitting badly", "Novelty", "→", FILE_MARKUP)
    expect(tab.page.locator(".card", has_text="Rising")).to_contain_text("→")
    tab.click("Update the model")
    tab.page.get_by_label("Keep the earlier documents").uncheck()
    tab.wait_for_text("Its counts and trends will cover only “february")
    tab.page.get_by_label("Keep the earlier documents").check()
    tab.assert_view("will cover the 400 earlier documents and “february")
    tab.click("Update")
    tab.wait_for_text("Changes since")
    tab.wait_for_text("520 documents")
    tab.page.get_by_label("Name", exact=True).fill("live")
    tab.click("Move the name here")
    tab.wait_for_text("This model answers to “live”")
    assert keyed_service.get("/models/live")["parent_id"] == model_id


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_each_view_has_url_and_escapes_markup(tab, keyed_service, model_id, corpus, width, scheme):
    page = tab.page
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    views = {
        "/topics": ("Open a topic", "that no topic fits", MARKUP, FILE_MARKUP),
        "/topics/0": ("Nearest words", "Split by source </script>", "this topic"),
        "/topics/none": ("of all documents",),
        "/map": ("Zoom in",),
        "/tree": ("Tree of the topics", MARKUP),
        "/search?q=rocket": ("Match", MARKUP),
        "/document?id=1": ("Mixture of topics", f"source {MARKUP}"),
        "/downloads": ("model.zip",),
    }
    for path, texts in views.items():
        tab.open(f"/models/{model_id}{path}")
        tab.assert_view(*texts)
    tab.open(f"/models/{model_id}/try")
    sentences = [" ".join(words) for words in corpus.words[:2]]
    text = f"🚀🚀 {sentences[0]}. 🍳 {sentences[1]}. {MARKUP}"
    page.get_by_label("Your text").fill(text)
    tab.assert_view("Mixture of topics")
    [result] = keyed_service.infer(model_id, [text])
    spans = sorted((start, end, tag["label"]) for tag in result["topics"] for start, end in tag["spans"])
    assert page.locator(".tagged mark").all_text_contents() == [text[start:end] for start, end, _ in spans]
    assert page.locator(".span-label").all_text_contents() == [f" Topic: {label}" for _, _, label in spans]
    assert page.locator(".words mark").all_text_contents()[:2] == ["rocket", "orbit"]


def test_job_view_shows_stage_and_cancels(tab, keyed_service, corpus):
    job_id = keyed_service.submit_training(corpus.texts, name="endless", **LONG_RUNNING_OPTIONS)
    tab.open("/jobs")
    tab.assert_view("Training endless")
    tab.click("Training endless", "link")
    expect(tab.page.locator(".steps .current")).to_have_text("Learning the topics")
    tab.click("Cancel")
    tab.assert_view("This job was cancelled")
    assert keyed_service.get(f"/jobs/{job_id}")["status"] == "cancelled"
    tab.click("Train again")
    expect(tab.page.get_by_label("Name of the new model")).to_have_value("endless")
    tab.click("Find topics")
    tab.wait_for_text("% done")
    tab.click("Cancel")
    tab.wait_for_text("This job was cancelled")


def test_language_model_labels_are_text_and_can_be_removed(tab, model_id, chat_mock):
    chat_mock.respond = lambda request: f"Label: <b>{request.keyword}</b>\nDescription: See {MARKUP}"
    tab.open(f"/models/{model_id}/topics")
    tab.click("Label with a language model")
    tab.assert_view("will be sent to mock at 127.0.0.1")
    tab.click("Send and label")
    tab.assert_view(f"See {MARKUP}")
    tab.click("Restore automatic labels")
    expect(tab.page.get_by_text(f"See {MARKUP}")).to_have_count(0)


def test_read_key_shows_topics_without_documents_or_buttons(tab, model_id):
    tab.expected_statuses = {403}
    tab.open(f"/models/{model_id}/topics/0", key="reader")
    tab.assert_view("Nearest words")
    assert not tab.page.locator("button, .excerpts, [role=alert]").count()
    tab.open(f"/models/{model_id}", key="reader")
    tab.assert_view("that no topic fits")


def test_report_opens_from_file_without_network_requests(tab, model_id, tmp_path):
    tab.open(f"/models/{model_id}/downloads")
    tab.page.get_by_label("Quote five").check()
    tab.download("Download report.html").save_as(tmp_path / "report.html")
    tab.url = "nowhere"
    tab.page.goto((tmp_path / "report.html").as_uri())
    tab.assert_view("Report of", "Nothing stands out")
    tab.click("Topics", "link")
    expect(tab.page.locator(".topics .sparkline")).to_have_count(5)
    tab.click(MARKUP, "link")
    tab.assert_view("Nearest words", "Trend")
    expect(tab.page.locator(".excerpts li").first).to_contain_text(MARKUP)
    assert not tab.page.locator(".excerpts input, .tabs [href*=review]").count()
    tab.click("Topics", "link")
    tab.click("No topic", "link")
    tab.assert_view("of all documents")
    for name in ("Map", "Tree"):
        tab.click(name, "link")
        tab.assert_view(f"{name} of the topics")
    assert not tab.page.get_by_role("checkbox").count()


def test_drill_down_submits_job_for_one_topic(tab, keyed_service, model_id):
    tab.open(f"/models/{model_id}/topics/2")
    tab.click("Drill down")
    tab.page.get_by_label("Number of topics").fill("2")
    with tab.page.expect_response(re.compile("/corpora/.*/models")) as accepted:
        tab.click("Find subtopics")
    job = keyed_service.http.post(f"/jobs/{accepted.value.json()['job_id']}/cancel").json()
    assert (job["slice"]["model_id"], job["slice"]["topic"], job["options"]) == (model_id, 2, {"topics": 2})


def test_api_docs_request_no_other_host(tab):
    tab.page.goto(f"{tab.url}/docs")
    tab.wait_for_text("/corpora/preview")
