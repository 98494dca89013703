import re
from urllib.parse import parse_qs

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import MARKUP, BrowserTab

READ_CANVAS = "canvas => canvas.toDataURL()"
READ_POSITION = "text => [text.getCTM().e, text.getCTM().f]"
READ_VERTICES = "polygon => [...polygon.points].flatMap(({x, y}) => [x, y])"
LASSO = [(0.02, 0.03), (0.6, 0.03), (0.75, 0.5), (0.6, 0.97), (0.02, 0.97)]


def get_pixels(tab, fractions):
    """Return the viewport coordinates of `fractions` of the map's size."""
    chart = tab.page.locator(".map-viewport")
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in fractions]


def drag_mouse(tab, fractions):
    first, *others = get_pixels(tab, fractions)
    tab.page.mouse.move(*first)
    tab.page.mouse.down()
    for pixel in others:
        tab.page.mouse.move(*pixel)
    tab.page.mouse.up()


def assert_selection_matches_api(tab, service, model_id):
    """Assert that the page lists the documents in the URL's region, and return their number."""
    tab.wait_for_text("documents selected")
    [region] = parse_qs(tab.page.url.partition("?")[2])["region"]
    expected = service.get("/document-map/documents", model=model_id, region=region, limit=10)
    expect(tab.page.get_by_text(f"{expected['total']} documents selected")).to_be_visible()
    links = tab.page.locator(".excerpts").get_by_role("link", name=re.compile("^Document"))
    expect(links).to_have_text([f"Document {item['id']}" for item in expected["items"]])
    # The page highlights the same points that the API lists.
    points = service.get("/document-map", model=model_id)
    vertices = np.array(region.split(","), int).reshape(-1, 2).tolist()
    script = "([region, {x, y}]) => x.filter((_, index) => d3.polygonContains(region, [x[index], y[index]])).length"
    assert tab.page.evaluate(script, [vertices, points]) == expected["total"]
    return expected["total"]


@pytest.mark.parametrize(("query", "kind"), [("", "topic"), ("?show=topics", "topic"), ("?show=topics", "word")])
def test_label_click_opens_topic_and_back_restores_zoom(tab, model_id, query, kind):
    tab.open(f"/models/{model_id}/map{query}")
    label = tab.page.locator(f".map text.{kind}").filter(visible=True).first
    initial_transform = label.get_attribute("transform")
    # The button zooms into the centre, where there may be no label.
    label.scroll_into_view_if_needed()
    box = label.bounding_box()
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] - 8)
    tab.page.keyboard.down("Control")
    tab.page.mouse.wheel(0, -20)
    tab.page.keyboard.up("Control")
    expect(tab.page).to_have_url(re.compile("zoom="))
    expect(label).not_to_have_attribute("transform", initial_transform)
    href, text, box = label.locator("..").get_attribute("href"), label.text_content(), label.evaluate(READ_POSITION)
    assert re.search(r"/topics/\d+$", href)
    label.click()
    tab.wait_for_text("Related topics")
    assert tab.page.url.endswith(href)
    tab.page.go_back()
    expect(label).to_have_text(text)
    assert label.evaluate(READ_POSITION) == pytest.approx(box, abs=0.1)


def test_back_from_document_restores_colors_zoom_and_selection(tab, keyed_service, model_id):
    page = tab.page
    tab.open(f"/models/{model_id}/map")
    canvas = page.locator(".map canvas")
    tab.wait_for_text("400 documents")
    page.get_by_label("Colour of the points").select_option(f"source {MARKUP}")
    expect(page.locator(".map-legend li")).to_have_text([MARKUP, "shop"])
    tab.click("Zoom in")
    drag_mouse(tab, [(0.02, 0.02), (0.9, 0.9)])
    unselected_image = canvas.evaluate(READ_CANVAS)
    tab.click("Box")
    drag_mouse(tab, [(0.01, 0.01), (0.9, 0.9)])
    assert 0 < assert_selection_matches_api(tab, keyed_service, model_id) < 400
    tab.assert_view("Map of the documents")
    url, outline = page.url, page.locator(".region").evaluate(READ_VERTICES)
    assert canvas.evaluate(READ_CANVAS) != unselected_image

    page.locator(".excerpts a").first.click()
    tab.wait_for_text("Other columns")
    page.go_back()
    assert_selection_matches_api(tab, keyed_service, model_id)
    expect(page.locator(".map-legend li")).to_have_text([MARKUP, "shop"])
    assert page.url == url
    assert page.locator(".region").evaluate(READ_VERTICES) == pytest.approx(outline, abs=0.1)
    tab.click("Deselect")
    tab.wait_for_text("Click a point")
    tab.click("Show all")
    tab.click("All in view")
    assert assert_selection_matches_api(tab, keyed_service, model_id) == 400


def test_touch_opens_label_and_draws_lasso(browser, keyed_service, model_id):
    with browser.new_context(viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True) as context:
        tab = BrowserTab(context.new_page(), str(keyed_service.http.base_url))
        tab.open(f"/models/{model_id}/map")
        tab.page.locator(".map text.topic").filter(visible=True).first.tap()
        tab.wait_for_text("Related topics")
        tab.page.go_back()
        tab.page.get_by_role("button", name="Lasso").tap()
        session = context.new_cdp_session(tab.page)
        for index, (x, y) in enumerate(get_pixels(tab, LASSO)):
            event = {"type": "touchMove" if index else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            session.send("Input.dispatchTouchEvent", event)
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert 0 < assert_selection_matches_api(tab, keyed_service, model_id) < 400
        assert tab.errors == []


def test_filter_applies_to_points_and_selection(tab, model_id):
    tab.open(f"/models/{model_id}/map?where=day:2024-01")
    tab.click("All in view")
    tab.wait_for_text("34 documents selected")
    expect(tab.page.locator(".map-readout")).to_have_text("34 documents.")


def test_read_key_gets_only_topic_map(tab, model_id):
    tab.expected_statuses = {403}
    tab.open(f"/models/{model_id}/map", key="reader")
    tab.wait_for_text("Zoom in")
    expect(tab.page.get_by_role("heading", level=2)).to_have_text(["Map of the topics"])
