"""The main path in Firefox, through Selenium: Playwright cannot drive a distribution's build of it."""

import shutil

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.support.browser import KEY
from tests.support.synthetic import create_synthetic_corpus

pytestmark = pytest.mark.production

TIMEOUT_SECONDS = 90


@pytest.fixture
def firefox():
    executable, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    assert executable and driver, "firefox-esr or geckodriver is not on PATH. .ci/servers installs them."
    options = webdriver.FirefoxOptions()
    options.binary_location = executable
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:
        yield firefox


def test_upload_train_read_topics_and_infer(firefox, keyed_service, write_table):
    def find_element(selector, text=""):
        """Wait for a visible element that contains `text`, in a view that has finished loading."""

        def find_match(_):
            elements = firefox.find_elements(By.CSS_SELECTOR, f"main:not([aria-busy]) {selector}")
            return next((each for each in elements if each.is_displayed() and text in each.text), None)

        wait = WebDriverWait(firefox, TIMEOUT_SECONDS, 0.1, [StaleElementReferenceException])
        return wait.until(find_match, f"no {selector} with the text {text!r}")

    corpus = create_synthetic_corpus(topic_count=3, document_count=90)
    firefox.get(str(keyed_service.http.base_url))
    find_element("[name=key]").send_keys(KEY)
    find_element("button", "Use this key").click()
    find_element(".drop-zone").find_element(By.TAG_NAME, "input").send_keys(str(write_table(corpus.texts, "firefox")))
    find_element("[role=status]", "90 documents")
    find_element("[name=topics]").send_keys("3")
    Select(find_element("[name=context]")).select_by_value("static")
    find_element("button", "Find topics").click()

    find_element(".tabs a", "Topics").click()
    find_element(".topics .trend-cell:not([aria-busy])")
    assert len(firefox.find_elements(By.CSS_SELECTOR, ".topics > li")) == 3
    find_element(".topics > li a").click()
    find_element("h2", "Nearest words")

    find_element(".tabs a", "Try a text").click()
    find_element("textarea").send_keys("rocket orbit launch")
    find_element(".tagged mark", "rocket orbit launch")
    assert not firefox.find_elements(By.CSS_SELECTOR, "[role=alert]")
