"""The filter bar, the summary, trends, segments and drivers, and the view state that Back restores."""

import csv
import io
import re
from collections import Counter
from statistics import mean
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import MARKUP, BrowserTab
from tests.support.service import FAST_OPTIONS
from tests.support.synthetic import create_synthetic_corpus

TOPIC_COUNT, ROWS_PER_MONTH = 5, 100
RISING, SPIKING, REGIONAL, LOW_RATED, APP_ONLY = range(TOPIC_COUNT)
REGIONS = [MARKUP, *(f"Region {letter}" for letter in "ABCDEFGHIJK")]
COLUMNS = ["ticket", "day", "region", "stars", "outcome", "message"]
PHONE_VIEWPORT = {"width": 360, "height": 740}


class PlantedModel(NamedTuple):
    id: str
    batch_corpus_id: str
    topic_ids: list[int]
    """The model's topic for each planted one."""
    labels: list[str]
    """By the model's topic id."""

    def build_path(self, path="", **query):
        return f"/models/{self.id}{path}?{urlencode(query, doseq=True)}"

    def get_label(self, planted_topic):
        return self.labels[self.topic_ids[planted_topic]]


def create_planted_files():
    """Return a CSV with a rise, a spike, a segment, a driver and a small last month, and one with a changing mix."""
    rng = np.random.default_rng(0)
    corpus = create_synthetic_corpus(TOPIC_COUNT, document_count=3000, document_length=15)
    texts = [iter(corpus.texts[topic::TOPIC_COUNT]) for topic in range(TOPIC_COUNT)]

    def create_row(day, region, topic_weights):
        weights = np.ones(TOPIC_COUNT)
        weights[list(topic_weights)] = list(topic_weights.values())
        topic = rng.choice(TOPIC_COUNT, p=weights / weights.sum())
        stars = rng.integers(1, 3) if topic == LOW_RATED else rng.integers(2, 6)
        outcome = "refund" if stars <= 2 else "kept"
        return [f"T-{rng.integers(10**9)}", day, region, stars, outcome, f"{next(texts[topic])} {MARKUP}"]

    training_rows = [
        create_row(
            f"2024-{month:02}-{index % 28 + 1:02}",
            region := REGIONS[index % len(REGIONS)],
            {RISING: month / 5, SPIKING: 5 if month == 6 else 0.7, REGIONAL: 8 if region == MARKUP else 0.7},
        )
        for month in range(1, 13)
        for index in range(ROWS_PER_MONTH)
    ]
    training_rows += [create_row("2025-01-02", REGIONS[1], {LOW_RATED: 10**6}) for _ in range(3)]
    batch_rows = [
        create_row(f"2025-{month:02}-15", region, {APP_ONLY: 25 if region == "App" else 0.5})
        for month in range(1, 9)
        for region in (["Shop", "App"] if month > 4 else ["Shop"])
        for _ in range(40)
    ]
    files = [io.StringIO(), io.StringIO()]
    for file, rows in zip(files, [training_rows, batch_rows], strict=True):
        csv.writer(file).writerows([COLUMNS, *rows])
    return [file.getvalue().encode() for file in files]


@pytest.fixture(scope="module")
def planted(keyed_service):
    def run_job(path, filename, content, **params):
        accepted = keyed_service.http.post(path, params=params, files={"file": (filename, content)}).json()
        return keyed_service.wait_for_job(accepted["job_id"], status="succeeded")

    training_file, batch_file = create_planted_files()
    model_id = run_job("/corpora", "2024.csv", training_file, **FAST_OPTIONS)["model_id"]
    batch_corpus_id = run_job("/documents/batches", "2025.csv", batch_file, model=model_id)["corpus_id"]
    topic_texts = [" ".join(words) for words in create_synthetic_corpus(TOPIC_COUNT, document_count=0).words]
    topic_ids = [result["topic"] for result in keyed_service.infer(model_id, topic_texts)]
    assert len(set(topic_ids)) == TOPIC_COUNT
    keyed_service.http.patch(f"/topics/{topic_ids[LOW_RATED]}", params={"model": model_id}, json={"label": MARKUP})
    labels = [topic["label"] for topic in keyed_service.get("/topics", model=model_id)["items"]]
    return PlantedModel(model_id, batch_corpus_id, topic_ids, labels)


@pytest.fixture(scope="module")
def exported_rows(keyed_service, planted):
    response = keyed_service.http.get(f"/models/{planted.id}/exports/documents.csv", params={"indicators": True})
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def select_rows(rows, **cells):
    """Return the `rows` that have a topic and the given `cells`."""
    return [row for row in rows if row["topic"] and all(row[name] == str(value) for name, value in cells.items())]


def approximate_rate(rows, topic_id):
    return pytest.approx(100 * len(select_rows(rows, topic=topic_id)) / len(select_rows(rows)), abs=0.051)


def read_numbers(text):
    return [float(number.replace(",", "")) for number in re.findall(r"-?\d[\d,]*(?:\.\d+)?", text.replace("−", "-"))]


def read_table(page):
    """Return the texts of the cells of each row of the table's body, by the text of the row's header."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return {header: cells for header, *cells in page.locator("tbody tr").evaluate_all(script)}


def find_finding(page, kind, text):
    return page.locator(".finding", has=page.locator(".kind", has_text=kind), has_text=text).first


def test_summary_figures_equal_export_and_link_to_documents(tab, planted, exported_rows):
    page = tab.page
    tab.open(planted.build_path())
    tab.assert_view("Rising", "Spike", "Segment", "Driver", MARKUP)
    assert not page.locator("blockquote").count()
    expect(find_finding(page, "Rising", planted.get_label(RISING)).locator(".small-trend")).to_be_visible()

    topic_id = planted.topic_ids[LOW_RATED]
    stars = mean(int(row["stars"]) for row in select_rows(exported_rows, **{f"has_{topic_id}": 1}))
    driver_bar = find_finding(page, "Driver", MARKUP).locator(".bars li:not(.muted) .numeric")
    assert read_numbers(driver_bar.inner_text()) == [pytest.approx(stars, abs=0.0051)]

    june_rows = [row for row in exported_rows if row["day"].startswith("2024-06")]
    spike = find_finding(page, "Spike", planted.get_label(SPIKING))
    spike_rate = len(select_rows(june_rows, topic=planted.topic_ids[SPIKING])) / len(select_rows(june_rows))
    assert pytest.approx(100 * spike_rate, abs=0.51) in read_numbers(spike.locator(".sentence").inner_text())

    topic_id, region_rows = planted.topic_ids[REGIONAL], select_rows(exported_rows, region=MARKUP)
    segment = find_finding(page, "Segment", planted.get_label(REGIONAL))
    segment_bar = segment.locator(".bars li:not(.muted) .numeric")
    assert read_numbers(segment_bar.inner_text()) == [approximate_rate(region_rows, topic_id)]
    segment.get_by_role("link", name="Read the documents").click()
    tab.assert_view(f"Main topic of {len(select_rows(region_rows, topic=topic_id))} documents", f"region: {MARKUP}")


def test_summary_options_and_message_when_nothing_stands_out(tab, planted, model_id):
    page = tab.page
    tab.open(planted.build_path())
    page.get_by_label("Rating or outcome").select_option("outcome")
    page.get_by_label("Value to count").select_option("refund")
    page.get_by_label("Quotes").check()
    page.reload()
    expect(find_finding(page, "Driver", "refund").locator("blockquote").first).to_contain_text(MARKUP)
    tab.assert_view()

    tab.open(f"/models/{model_id}")
    expect(page.locator(".summary .notice")).to_contain_text("Nothing stands out")
    tab.click("Topics", "link")
    expect(page.locator(".topics > li")).to_have_count(TOPIC_COUNT)


def test_released_topic_list_url_opens_topic_list(tab, planted):
    tab.open(planted.build_path(sort="rising"))
    expect(tab.page.locator(".topics > li").first).to_contain_text(planted.get_label(RISING))
    expect(tab.page.locator(".tabs [aria-current]")).to_have_text("Topics")


def test_report_starts_with_summary_and_prints_on_two_pages(tab, planted, tmp_path):
    tab.open(planted.build_path(quotes="true", where="stars:1..4"))
    tab.assert_view("Driver")
    sentences = tab.page.locator(".sentence").all_inner_texts()
    tab.download("Download as a report").save_as(tmp_path / "report.html")
    tab.url = "nowhere"
    tab.page.goto((tmp_path / "report.html").as_uri())
    tab.assert_view("Report of", "stars: from 1 to 4")
    assert tab.page.locator(".sentence").all_inner_texts() == sentences
    # The worst case is ten findings, each with a long quote.
    tab.page.locator(".findings").evaluate("""list => {
        while (list.children.length < 10) list.append(list.firstChild.cloneNode(true));
        for (const quote of list.querySelectorAll("blockquote")) quote.textContent = "A long quote. ".repeat(50);
    }""")
    for paper_format in ("A4", "Letter"):
        assert 1 <= len(re.findall(rb"/Type /Page\b", tab.page.pdf(format=paper_format))) <= 2
    for name, text in {"Trends": "Spike in 2024-06", "Drivers": "What moves stars"}.items():
        tab.click(name, "link")
        tab.assert_view(text)


def test_filter_applies_to_every_view_and_is_kept_in_url(tab, planted, exported_rows):
    page = tab.page
    tab.expected_statuses = {422}
    tab.open(planted.build_path("/topics"))
    tab.click("Add a filter")
    page.get_by_role("dialog").get_by_label("Column").select_option("region")
    page.get_by_role("dialog").get_by_role("checkbox", name=MARKUP).check()
    tab.assert_view("Filter the documents")
    tab.click("Apply")
    tab.wait_for_text(f"region: {MARKUP}")
    tab.click("Add a filter")
    page.get_by_role("dialog").get_by_label("Column").select_option("day")
    page.get_by_label("From", exact=True).fill("summer")
    tab.click("Apply")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("contains dates")
    page.get_by_label("From", exact=True).fill("2024-07")
    tab.click("Apply")
    tab.wait_for_text("day: from 2024-07")

    page.reload()
    rows = [row for row in exported_rows if row["region"] == MARKUP and row["day"] >= "2024-07"]
    count_text = f"{len(rows)} of {len(exported_rows):,} documents"
    tab.assert_view(count_text)
    counts = Counter(row["topic"] for row in rows)
    for item in page.locator(".topics > li").all():
        assert read_numbers(item.locator(".documents").first.inner_text()) == [
            counts[item.locator(".number").inner_text()]
        ]
    for name in ("Summary", "Trends", "Segments", "Drivers", "Tree", "Search", "Downloads"):
        tab.click(name, "link")
        expect(page.locator(".tabs [aria-current]")).to_have_text(name)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        expect(page.get_by_role("group", name="Filter")).to_contain_text(count_text)
        assert page.get_by_role("alert").all_inner_texts() == []
    with tab.download("Download documents.csv").path().open(encoding="utf-8-sig") as file:
        assert [row["ticket"] for row in csv.DictReader(file)] == [row["ticket"] for row in rows]

    tab.open(planted.build_path("/topics/0", where="missing:1"))
    tab.assert_view("missing: 1")
    tab.click("Remove the filter missing: 1")
    tab.assert_view("Nearest words")


def test_heatmap_equals_pivot_of_export(tab, planted, exported_rows):
    page = tab.page
    tab.open(planted.build_path("/segments", by="region", where="day:2024"))
    tab.assert_view("More common than in the other groups")
    assert "ticket" not in page.get_by_label("Column to split by").locator("option").all_inner_texts()
    rows = [row for row in exported_rows if row["day"] < "2025"]
    regions = page.locator("thead bdi").all_text_contents()
    assert sorted(regions) == sorted(REGIONS)
    assert {label: read_numbers(" ".join(cells)) for label, cells in read_table(page).items()} == {
        label: [
            approximate_rate(rows, topic),
            *(approximate_rate(select_rows(rows, region=name), topic) for name in regions),
        ]
        for topic, label in enumerate(planted.labels)
    }
    marked_cell = page.locator("tr", has_text=planted.get_label(REGIONAL)).locator("td", has_text="▲")
    marked_cell.get_by_role("link").click()
    count = len(select_rows(rows, region=MARKUP, topic=planted.topic_ids[REGIONAL]))
    tab.assert_view(f"Main topic of {count} documents", "day: 2024")


@pytest.mark.parametrize("target", ["stars", "outcome:refund"])
def test_drivers_equal_pivot_of_export(tab, planted, exported_rows, target):
    tab.page.set_viewport_size(PHONE_VIEWPORT)
    tab.page.emulate_media(color_scheme="dark" if target == "stars" else "light")
    tab.open(planted.build_path("/drivers", target=target))
    tab.assert_view(f"What moves {target}")
    table = read_table(tab.page)
    for topic_id, label in enumerate(planted.labels):
        rows = select_rows(exported_rows, **{f"has_{topic_id}": 1})
        values = [int(row["stars"]) if target == "stars" else 100 * (row["outcome"] == "refund") for row in rows]
        (count,), (value, low, high), _ = map(read_numbers, table[label])
        assert (count, value) == (len(rows), pytest.approx(mean(values), abs=0.0051 if target == "stars" else 0.051))
        assert low <= value <= high
    assert ("▼" if target == "stars" else "▲") in table[MARKUP][2]
    expect(tab.page.locator(".drivers-chart circle")).to_have_count(TOPIC_COUNT)


def test_tapping_trend_shows_figures_of_export(browser, tab, planted, exported_rows):
    topic_id = planted.topic_ids[LOW_RATED]
    with browser.new_context(viewport=PHONE_VIEWPORT, has_touch=True, is_mobile=True) as context:
        phone = BrowserTab(context.new_page(), tab.url)
        phone.open(planted.build_path(f"/topics/{topic_id}", period="month"))
        phone.assert_view("The line leaves out 1 period with too few documents")
        chart = phone.page.locator(".trend svg")
        chart.tap(position={"x": chart.bounding_box()["width"] - 2, "y": 100})
        readout = phone.page.locator(".readout", has_text="2024-12:")
        rows = select_rows(row for row in exported_rows if row["day"].startswith("2024-12"))
        share = 100 * mean(float(row[f"theta_{topic_id}"]) for row in rows)
        expect(readout).to_contain_text(f"of {len(rows)} documents")
        assert read_numbers(readout.locator("strong").inner_text())[-1] == pytest.approx(share, abs=0.06)
        readout.get_by_role("link").tap()
        phone.assert_view(f"Main topic of {len(select_rows(rows, topic=topic_id))} documents")
        assert phone.errors == []


def test_trends_name_column_that_explains_apparent_rise(tab, planted):
    page, label = tab.page, planted.get_label(APP_ONLY)
    tab.open(planted.build_path("/trends"))
    page.get_by_label("Documents of").select_option(label="2025.csv")
    tab.assert_view("No topic is rising by more than chance", "Explained by the mix")
    expect(page.locator(".finding", has_text=label).first).to_contain_text("a change in the mix of region")
    page.get_by_label("Adjust for the mix of").select_option("none")
    expect(page.locator(".finding", has_text=label).first).to_contain_text(re.compile(r"Rising from .*\(\+.* points\)"))


def test_rising_topic_of_scored_file_opens_its_documents(tab, planted):
    page = tab.page
    tab.open(planted.build_path(f"/data/{planted.batch_corpus_id}"))
    page.locator(".card", has_text="Rising").get_by_role("link", name=planted.get_label(APP_ONLY)).click()
    tab.assert_view("Nearest words")
    expect(page.get_by_label("Documents of")).to_have_value(planted.batch_corpus_id)
    page.locator(".excerpts").get_by_role("link", name="Document").first.click()
    expect(page.locator("dl")).to_contain_text(re.compile("2025-0.-15.*(App|Shop)"))


def test_hidden_rising_topic_and_order_without_rising_topic_are_stated(tab, keyed_service, planted):
    def set_hidden(planted_topic, hidden):
        path = f"/topics/{planted.topic_ids[planted_topic]}"
        keyed_service.http.patch(path, params={"model": planted.id}, json={"hidden": hidden}).raise_for_status()

    tab.open(planted.build_path("/topics", corpus=planted.batch_corpus_id))
    tab.page.get_by_label("Order").select_option("rising")
    tab.assert_view("No topic is rising by more than chance. The list is in order of size.")
    paths = {
        planted.build_path("/topics", sort="rising"): RISING,
        planted.build_path(f"/data/{planted.batch_corpus_id}"): APP_ONLY,
    }
    for path, planted_topic in paths.items():
        set_hidden(planted_topic, True)
        try:
            tab.open(path)
            tab.assert_view(f"1 hidden topic is rising: “{planted.get_label(planted_topic)}”")
        finally:
            set_hidden(planted_topic, False)


def test_show_all_keeps_counts_of_split(tab, planted, exported_rows):
    tab.open(planted.build_path("/topics/0", by="region"))
    tab.click(f"Show all {len(REGIONS)}")
    labels = tab.page.locator(".card", has_text="Split by").locator(".bars li > :first-child").all_text_contents()
    assert sorted(labels) == sorted(f"{name} ({len(select_rows(exported_rows, region=name))})" for name in REGIONS)


@pytest.mark.parametrize("path", ["/topics/0?list=all", "/search"])
def test_back_restores_list_and_scroll_position(tab, planted, path):
    page = tab.page
    tab.open(f"/models/{planted.id}{path}")
    if path == "/search":
        page.get_by_label("What to look for").fill("rocket")
        page.keyboard.press("Enter")
    tab.click("Show more")
    link = page.locator(".excerpts > li").nth(17).get_by_role("link", name="Document")
    link.scroll_into_view_if_needed()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    link_text, link_top = link.inner_text(), link.bounding_box()["y"]
    link.click()
    tab.wait_for_text("Other columns")
    assert page.evaluate("scrollY") == 0
    page.go_back()
    expect(link).to_have_text(link_text)
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert link.bounding_box()["y"] == pytest.approx(link_top, abs=1)
    if path == "/search":
        expect(page.get_by_label("What to look for")).to_have_value("rocket")


def test_back_restores_tried_text_without_storing_it_in_url(tab, planted):
    page, text = tab.page, f"\nrocket orbit launch {MARKUP}"
    tab.open(planted.build_path("/try"))
    page.get_by_label("Your text").fill(text)
    page.locator(".bars a").first.click()
    tab.wait_for_text("Nearest words")
    page.go_back()
    tab.assert_view("Mixture of topics")
    expect(page.get_by_label("Your text")).to_have_value(text)
    assert "rocket" not in page.url
