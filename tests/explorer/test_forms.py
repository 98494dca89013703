"""The forms that upload, train, merge, name and delete, and their messages."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import API_SYNTAX, KEY
from tests.support.service import LONG_RUNNING_OPTIONS

TWO_TEXTS_CSV = "title,body\n" + "".join(
    f"Late parcel {n},The parcel {n} came a week late and wet\n" for n in range(12)
)


def choose_file(tab, content, name="table.csv"):
    buffer = content if isinstance(content, bytes) else content.encode()
    tab.page.locator("[type=file]").first.set_input_files({"name": name, "mimeType": "text/csv", "buffer": buffer})


def merge_topics(service, model, group, name):
    accepted = service.http.post(f"/models/{model}/merges", json={"groups": [group], "name": name}).json()
    return service.wait_for_job(accepted["job_id"], status="succeeded")


def test_train_again_keeps_options_until_upload_is_deleted(tab, keyed_service, corpus):
    tab.expected_statuses = {404}
    job_id = keyed_service.submit_training(corpus.texts, filename="cancelled.json", **LONG_RUNNING_OPTIONS)
    job = keyed_service.http.post(f"/jobs/{job_id}/cancel").json()
    tab.open(f"/jobs/{job_id}")
    tab.click("Train again")
    expect(tab.page.get_by_label("Number of topics")).to_have_value("5")
    with tab.page.expect_response(re.compile("/corpora/.*/models")) as accepted:
        tab.click("Find topics")
    assert keyed_service.get(f"/jobs/{accepted.value.json()['job_id']}")["options"] == job["options"]

    tab.wait_for_text("% done")
    tab.click("Uploads", "link")
    tab.assert_view("400 documents")
    tab.click("Delete cancelled.json")
    tab.assert_view("1 unfinished job will be cancelled")
    tab.click("Delete")
    expect(tab.page.get_by_text("cancelled.json")).to_have_count(0)
    assert keyed_service.http.get(f"/corpora/{job['corpus_id']}").status_code == 404
    tab.open(f"/jobs/{job_id}")
    tab.wait_for_text("Choose another file")
    assert not tab.page.get_by_role("button", name="Train again").count()


def test_chosen_text_column_survives_read_options(tab):
    page, tab.expected_statuses = tab.page, {422}
    tab.open("/new")
    choose_file(tab, TWO_TEXTS_CSV)
    expect(page.get_by_label("Text column")).to_have_value("body")
    expect(page.get_by_label("Id column")).to_have_value("")
    page.get_by_label("Text column").select_option("title")
    expect(page.locator("th.selected")).to_have_text("title")
    page.locator("details", has=page.get_by_label("Dates")).evaluate("details => details.open = true")
    with page.expect_response(re.compile("preview.*date_order=dmy")):
        page.get_by_label("Dates").select_option("dmy")
    expect(page.get_by_role("button", name="Find topics")).to_be_visible()
    expect(page.get_by_label("Text column")).to_have_value("title")

    page.get_by_label("First row").select_option("false")
    tab.wait_for_text("There is no column 'title'")
    page.get_by_label("Text column").select_option("")
    expect(page.get_by_label("Text column")).to_have_value("column_2")


def test_dropping_two_files_shows_message(tab):
    tab.open("/")
    files = tab.page.evaluate_handle("""() => {
        const transfer = new DataTransfer();
        for (const name of ["a.txt", "b.txt"]) transfer.items.add(new File(["some text"], name));
        return transfer;
    }""")
    tab.page.locator(".drop-zone").dispatch_event("drop", {"dataTransfer": files})
    tab.assert_view("2 files were dropped", "Find the topics in your text")


@pytest.mark.parametrize(("key", "cause"), [(None, "This service needs a key"), ("reader", "This needs a full key")])
def test_upload_without_full_key_shows_key_form(tab, key, cause):
    tab.expected_statuses = {401, 403}
    tab.open("/new", key=key)
    choose_file(tab, TWO_TEXTS_CSV)
    tab.wait_for_text(cause)
    assert not tab.page.get_by_text("This file cannot be used").count()
    tab.page.get_by_label("Key", exact=True).fill(KEY)
    tab.click("Use this key")
    tab.wait_for_text("12 documents")


def test_upload_to_unreachable_service_can_be_retried(tab):
    tab.open("/new")
    tab.wait_for_text("New model")
    tab.page.context.set_offline(True)
    choose_file(tab, TWO_TEXTS_CSV)
    tab.wait_for_text("The service did not answer")
    tab.page.context.set_offline(False)
    tab.click("Try again")
    tab.wait_for_text("12 documents")
    tab.errors = [error for error in tab.errors if "ERR_INTERNET_DISCONNECTED" not in error]


def test_upload_messages_name_visible_controls(tab):
    tab.expected_statuses = {422}
    text = "The parcel came a week late"
    contents_by_control = {
        "Encoding": "text\nThe café was closed\n".encode("cp1252"),
        "First row": f"1,{text}\n2,{text} again\n3,{text} too\n",
        "Dates": f"day,text\n01/02/2024,{text}\n03/04/2024,{text} again\n",
        "Decimal mark": f'price,text\n"1,234",{text}\n"2,345",{text} again\n',
        "Id column": f"order_id,ticket_id,text\n1,7,{text}\n2,8,{text} again\n",
        "Text column": "a,b\n1,2\n3,4\n",
    }
    tab.open("/new")
    for control, content in contents_by_control.items():
        choose_file(tab, content)
        notice = tab.page.locator(".notice", has_text=f"“{control}”")
        expect(notice).not_to_contain_text(API_SYNTAX)
        expect(tab.page.get_by_label(control)).to_be_visible()


def test_messages_have_no_api_syntax_and_keep_quoted_values(tab):
    tab.open("/new")
    model_id = "model_" + "0" * 22
    expected_by_detail = {
        f"The name 'a=b' belongs to {model_id}. Choose another, or release it first.": (
            "The name 'a=b' belongs to another model. Enter another name."
        ),
        "The upload is over 5 MB. Split it, or raise TOPICD_MAX_UPLOAD_MB.": (
            "The upload is over 5 MB. Split it, or ask the service's operator to raise the limit."
        ),
        "label_column is 'text_column', which is the text column.": (
            "“Label column” is 'text_column', which is the text column."
        ),
        "No topic has that parent. GET /topics lists them.": "No topic has that parent.",
        "It is unreachable. Check that the worker can reach TOPICD_LLM_URL.": (
            "It is unreachable. Ask the service's operator to check its settings."
        ),
    }
    script = (
        "async (details) => details.map((detail) => ({ detail })).map((await import('lib/messages.js')).formatNotice)"
    )
    assert tab.page.evaluate(script, list(expected_by_detail)) == list(expected_by_detail.values())


def test_drill_down_with_too_few_documents_is_refused(tab, model_id):
    tab.expected_statuses = {422}
    tab.open(f"/models/{model_id}/topics/2")
    tab.click("Drill down")
    tab.page.get_by_label("Number of topics").fill("900")
    tab.click("Find subtopics")
    expect(tab.page.get_by_role("dialog")).to_contain_text("Lower “Number of topics”")


def test_merge_label_choice_and_moving_names(tab, keyed_service, model_id):
    page, service, tab.expected_statuses = tab.page, keyed_service, {404}
    first = merge_topics(service, model_id, [3, 4], "orders")
    for topic, label in ((2, "Refunds"), (3, "Returns")):
        service.http.patch(f"/topics/{topic}", params={"model": "orders"}, json={"label": label}).raise_for_status()
    tab.open("/models/orders/topics/1")
    tab.click("Rename")
    tab.click("Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
    tab.click("Merge with…")
    page.get_by_label("Join").select_option("2")
    expect(page.get_by_label("Label to keep")).to_have_count(0)
    expect(page.get_by_label("Name of the new model")).to_have_value("orders-2")
    tab.click("Merge")
    tab.wait_for_text("Changes since")
    assert service.get("/topics/1", model="orders-2")["label"] == "Refunds"

    tab.open("/models/orders-2/topics/1")
    tab.click("Merge with…")
    page.get_by_label("Join").select_option("2")
    page.get_by_label("Label to keep").select_option(label="Returns")
    expect(page.get_by_label("Name of the new model")).to_have_value("orders-3")
    tab.click("Merge")
    tab.wait_for_text("Changes since")
    assert service.get("/topics/1", model="orders-3")["label"] == "Returns"

    expect(page.get_by_label("Name", exact=True)).to_have_value("orders")
    tab.click("Move the name here")
    tab.assert_view("which will lose it")
    assert service.get("/models/orders")["id"] == first["model_id"]
    tab.click("Move the name")
    tab.wait_for_text("This model answers to “orders”")
    tab.open("/")
    tab.assert_view(re.compile(r"Before Model of \d+ \w+ 20\d\d.*4 topics"))
    tab.click("Move back orders")
    tab.click("Move the name")
    tab.wait_for_text("Before orders-3")
    assert service.get("/models/orders")["id"] == first["model_id"]

    service.http.put("/names/obsolete", json={"model": "orders-3"}).raise_for_status()
    tab.click("Delete orders")
    tab.wait_for_text("Programs that ask for “orders” will get an error")
    tab.click("Delete")
    tab.wait_for_text("Now orders-3")
    tab.click("Remove obsolete")
    tab.click("Remove")
    expect(page.get_by_text("obsolete")).to_have_count(0)
    assert service.get("/models/orders-3")["names"] == []
    tab.open(f"/jobs/{first['id']}")
    tab.assert_view("This job's model has been deleted")
    assert not page.get_by_role("link", name="See the result").count()
