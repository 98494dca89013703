"""The time to lay out the map of documents from synthetic vectors, and the browser's time per frame.

python -m benchmarks.speed.document_map    # needs chromium on PATH
"""

import argparse
import json
import shutil
import tempfile
import time
from typing import Any

import numpy as np
from playwright.sync_api import Browser, sync_playwright
from threadpoolctl import threadpool_limits

from benchmarks.support.corpora import create_records_with_metadata
from benchmarks.support.service import start_service
from topicd.models.analysis import document_map
from topicd.models.arrays import normalize_rows

DOCUMENT_COUNTS = 100_000, 1_000_000
TOPIC_COUNT, DIMENSION, BLOCK_SIZE = 200, 320, 12_500
# The intervals between animation frames, in milliseconds, with one step of a zoom in and out in each.
ZOOM_SCRIPT = """async (chart) => {
  const { x, y, width, height } = chart.getBoundingClientRect();
  const times = [];
  for (let step = 0; step < 120; step++) {
    const wheel = { deltaY: step % 60 < 30 ? -3 : 3, clientX: x + width / 2, clientY: y + height / 2 };
    chart.dispatchEvent(new WheelEvent("wheel", { ...wheel, ctrlKey: true, cancelable: true }));
    await new Promise(requestAnimationFrame);
    times.push(performance.now());
  }
  return d3.pairs(times, (start, end) => end - start);
}"""


def measure_layout(document_count: int) -> dict[str, Any]:
    """Print the layout's times, and return a response body with its points."""
    rng = np.random.default_rng(0)
    centers, noise = (rng.standard_normal((size, DIMENSION), np.float32) for size in (TOPIC_COUNT, BLOCK_SIZE))
    # One block of vectors is repeated, to bound the memory.
    block_topics = rng.integers(TOPIC_COUNT, size=BLOCK_SIZE)
    vectors, topics = normalize_rows(centers[block_topics] + noise), np.resize(block_topics, document_count)
    digests = rng.integers(-(2**63), 2**63, document_count)
    start = time.perf_counter()
    rows = document_map.select_landmark_rows(topics, digests)
    landmarks = document_map.fit_landmarks(vectors[rows % BLOCK_SIZE], topics[rows])
    fitted = time.perf_counter()
    blocks = digests.reshape(-1, BLOCK_SIZE)
    positions = np.vstack([document_map.compute_positions(landmarks, vectors, block_topics, each) for each in blocks])
    print(f"{document_count:,} documents: t-SNE {fitted - start:.1f} s, the rest {time.perf_counter() - fitted:.1f} s")
    x, y = positions.T.tolist()
    labels = [
        {"topic": topic, "label": f"Label of topic {topic}", "x": x[topic], "y": y[topic]}
        for topic in range(TOPIC_COUNT)
    ]
    return {"total": document_count, "x": x, "y": y, "topics": topics.tolist(), "labels": labels}


def measure_frames(browser: Browser, url: str, body: dict[str, Any], width: int, pixel_ratio: int) -> None:
    with browser.new_context(viewport={"width": width, "height": 900}, device_scale_factor=pixel_ratio) as context:
        page = context.new_page()
        page.route("**/document-map?*", lambda route: route.fulfill(body=json.dumps(body)))
        page.goto(url)
        median, p95 = np.percentile(page.locator(".map-viewport").evaluate(ZOOM_SCRIPT), [50, 95])
        print(f"{width} px at {pixel_ratio}×: a frame takes {median:.0f} ms, and {p95:.0f} ms at the 95th percentile")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with threadpool_limits(1):
        body, *_ = map(measure_layout, DOCUMENT_COUNTS)
    # The map's response is replaced, so the page needs only a small model.
    with tempfile.TemporaryDirectory() as directory, start_service(directory) as service, sync_playwright() as driver:
        records = create_records_with_metadata(200, 5)
        model = service.train(records, topics=5, context="static", steps=60, vector_epochs=1).model_id
        body["topics"] = [topic % 5 for topic in body["topics"]]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for width, pixel_ratio in (1280, 1), (1280, 2), (390, 2):
            measure_frames(browser, f"{service.url}/#/models/{model}/map", body, width, pixel_ratio)


if __name__ == "__main__":
    main()
