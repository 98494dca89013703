import csv
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.browser import KEY, MARKUP, BrowserTab
from tests.support.service import FAST_OPTIONS, Service


@pytest.fixture(scope="session")
def keyed_service(tmp_path_factory, chat_server):
    settings = {"TOPICD_API_KEYS": KEY, "TOPICD_READ_KEYS": "reader", **chat_server.environment}
    with Service(tmp_path_factory.mktemp("keyed_service"), **settings) as service:
        yield service


@pytest.fixture(scope="package")
def browser():
    """Closed after this directory's tests, since `asyncio.run` fails while Playwright's event loop is running."""
    # The headless shell has the same engine, but does not render a browser window's interface for each context.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert chromium, "chromium-headless-shell or chromium is not on PATH. .ci/servers installs the former."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser, keyed_service):
    """A new tab. The test fails if the page logs an error or requests another host."""
    with browser.new_context() as context:
        tab = BrowserTab(context.new_page(), str(keyed_service.http.base_url))
        yield tab
        assert tab.errors == []


@pytest.fixture(scope="session")
def write_table(tmp_path_factory):
    """Return a function that writes a CSV with markup in its filename, a column name, a category and every text."""

    def write_csv(texts, name):
        path = tmp_path_factory.mktemp("table") / f"{name} <img src=x onerror=alert(1)>.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            rows = (
                [f"2024-{index % 12 + 1:02}-15", [MARKUP, "shop"][index % 2], f"🚀 {text} {MARKUP}"]
                for index, text in enumerate(texts)
            )
            csv.writer(file).writerows([["day", f"source {MARKUP}", "message"], *rows])
        return path

    return write_csv


@pytest.fixture(scope="session")
def model_id(keyed_service, corpus, write_table):
    """The id of a model whose topic 0 has markup as its label. Shared: tests must not modify it."""
    path = write_table(corpus.texts, "shared")
    files = {"file": (path.name, path.read_bytes())}
    accepted = keyed_service.http.post("/corpora", params=FAST_OPTIONS, files=files).json()
    model_id = keyed_service.wait_for_job(accepted["job_id"], status="succeeded")["model_id"]
    keyed_service.http.patch("/topics/0", params={"model": model_id}, json={"label": MARKUP}).raise_for_status()
    return model_id
